"""The `vaultline` command. Each subcommand is the `app` of the module with its name."""

import importlib
import io
import sys
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

# Listed here so that `--help` imports none of them.
COMMANDS = {
    "dev": "Start a local network with a demo agent, and chat with it.",
    "devnet": "Run Postgres, an XMTP node and a chain on this machine.",
    "run": "Run the worker.",
    "doctor": "Check the set-up and name the cause of each fault.",
    "agent": "Add, list, remove and move agents.",
    "character": "Set, show and check an agent's character.",
    "knowledge": "Give an agent documents to answer from.",
    "vault": "Connect vaults to agents and groups.",
    "tx": "Audit or freeze transfers from agents' funds.",
    "messages": "List and retry messages that were set aside.",
    "keys": "Generate secrets and rotate the master key.",
    "db": "Migrate the database.",
    "import": "Bring memory across from the 4626 runtime.",
    "shard": "List the shards and their workers.",
    "telegram": "Serve an agent on Telegram.",
    "plugin": "Make and list plugins.",
}


class _Lazy(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return TyperCommand(cmd_name, help=COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, listed, rest = super().resolve_command(ctx, args)
        if name is None or listed is None:
            return name, listed, rest
        module = importlib.import_module(f"{__name__}.{'import_' if name == 'import' else name}")
        module.app.rich_markup_mode = None
        module.app._add_completion = False
        command = typer.main.get_command(module.app)
        command.name, command.help = name, command.help or COMMANDS[name]
        return name, command, rest


app = typer.Typer(cls=_Lazy, add_completion=False, no_args_is_help=True, rich_markup_mode=None)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("vaultline"))
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Wallet agents on XMTP."""


def main() -> None:
    """Run the command. A fault that the operator can mend is one line, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    try:
        typer.main.get_command(app)(prog_name="vaultline")
    except Exception as error:
        from bridge import VaultlineError

        if not isinstance(error, VaultlineError):
            raise
        print(f"vaultline: {error}", file=sys.stderr)
        sys.exit(1)
