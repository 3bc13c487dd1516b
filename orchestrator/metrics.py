"""Prometheus metrics. No label names a user."""

from prometheus_client import Counter, Histogram

_MESSAGES = Counter("vaultline_messages", "Messages handled.", ["channel", "status"])
_REPLY = Histogram(
    "vaultline_reply_seconds", "From a message's arrival on the network to its reply's commit."
)
_RECONNECTS = Counter("vaultline_stream_reconnects", "XMTP streams that had to be opened again.")


def handled(channel: str, status: str, seconds: float) -> None:
    _MESSAGES.labels(channel, status).inc()
    if status == "answered":
        _REPLY.observe(max(0, seconds))


def reconnected() -> None:
    _RECONNECTS.inc()
