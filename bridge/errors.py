"""What can go wrong, by who must hear of it."""


class VaultlineError(Exception):
    """A fault whose message is safe to print: it holds no key, token or message text."""


class SettingError(VaultlineError):
    """A variable is missing or malformed. The message names it."""


class Outage(VaultlineError):
    """The database is out of reach. The turn waits and runs again, and is not blamed."""


class Refusal(VaultlineError):
    """Ends a command with this text as its reply. What the turn had staged is dropped."""


class Unavailable(Refusal):
    """An outside source failed, so the answer is unknown rather than empty."""


def describe(error: BaseException) -> str:
    """Name an error for a log or a probe. Other libraries' messages may quote secrets."""
    if isinstance(error, VaultlineError) and not isinstance(error, Refusal):
        return str(error)
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    where = f" at {frame.tb_frame.f_globals.get('__name__')}:{frame.tb_lineno}" if frame else ""
    return type(error).__name__ + where
