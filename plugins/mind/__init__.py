"""Conversation and memory."""

from pathlib import Path

from bridge import Plugin
from bridge.models.settings import ModelSettings

plugin = Plugin(
    "mind",
    "Talk with me, and see or erase what I remember.",
    settings=[ModelSettings],
    migrations=Path(__file__).with_name("migrations"),
    essential=True,
)
