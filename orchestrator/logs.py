"""Logging that cannot leak: our records hold ids, and other libraries' lose their text."""

import logging
import sys
from collections.abc import Mapping

import structlog

from bridge import Settings, describe


class LogSettings(Settings):
    log_level: str = "info"
    """`debug`, `info`, `warn` or `error`."""


class _Foreign(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        structlog.get_logger().warning(
            "library_warning",
            source=f"{record.name}:{record.lineno}",
            error=describe(error) if error else None,
        )


def configure(env: Mapping[str, str], *, quiet: bool = False) -> None:
    name = "warning" if quiet else LogSettings.read(env).log_level
    level = logging.getLevelNamesMapping().get(name.upper(), logging.INFO)
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.dev.ConsoleRenderer()
            if sys.stderr.isatty()
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.basicConfig(handlers=[_Foreign()], level=logging.WARNING, force=True)
