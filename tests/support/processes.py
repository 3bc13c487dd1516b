"""Waiting on conditions, and finding what a process left behind."""

import time


def wait_for(condition, seconds=60):
    """Return the first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not true after {seconds} s"
        time.sleep(0.03)
    return result


def descendants(pid):
    import psutil

    return psutil.Process(pid).children(recursive=True)


def alive(processes):
    import psutil

    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]
