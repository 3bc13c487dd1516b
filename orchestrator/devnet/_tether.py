"""Run a program, and stop it when nobody needs it any more, even if they were killed.

Usage: python _tether.py SETTINGS_JSON PROGRAM [ARGUMENT ...]

It runs without site packages, so it imports only the standard library.
"""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
from typing import Any


def main(settings: dict[str, Any], command: list[str]) -> int:
    user = settings["user"]
    child = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        pass_fds=settings["keep"],
        user=user and user[0],
        group=user and user[1],
        extra_groups=user and [],
    )

    main_thread = threading.get_ident()

    def stop_when_unneeded() -> None:
        if settings["users"]:
            # Held until this process ends, so that a new user waits for the stop to finish.
            fcntl.flock(os.open(settings["users"], os.O_RDONLY), fcntl.LOCK_EX)
        else:
            os.read(0, 1)  # the parent holds the other end, and never writes
        signal.pthread_kill(main_thread, signal.SIGTERM)

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, settings["grace"])
        child.send_signal(settings["signal"])

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGALRM, lambda *_: child.kill())
    signal.signal(signal.SIGUSR1, lambda *_: child.kill())
    with contextlib.suppress(BrokenPipeError):  # the parent is dead already
        os.write(settings["report"], str(child.pid).encode())
    os.close(settings["report"])
    threading.Thread(target=stop_when_unneeded, daemon=True).start()
    code = child.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1]), sys.argv[2:]))
