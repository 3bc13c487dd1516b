"""`vaultline dev`."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import typer

from bridge import VaultlineError

app = typer.Typer()


@app.command()
def dev(
    directory: Path = typer.Option(
        Path(".vaultline/dev"), "--dir", metavar="DIR", help="Where its data is kept."
    ),
    character: Path | None = typer.Option(
        None, exists=True, dir_okay=False, metavar="FILE", help="A character, in JSON or YAML."
    ),
    local_model: bool = typer.Option(
        False, "--local-model", help="Answer plain text with a small model on this machine."
    ),
) -> None:
    """Start a local network with a demo agent, and chat with it.

    With piped input, it prints the replies and exits.
    """
    from orchestrator.dev import session

    code = 0
    try:
        session.run(directory, character, local_model)
    except BrokenPipeError:
        pass  # whoever read the replies has had enough
    except VaultlineError as error:
        print(f"vaultline: {error}", file=sys.stderr)
        code = 1
    with suppress(OSError):
        sys.stdout.flush()
    # libxmtp's threads call into Python, and crash an interpreter that is shutting down.
    os._exit(code)
