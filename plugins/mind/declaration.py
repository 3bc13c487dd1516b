"""The plugin, which the other modules here add to."""

from pathlib import Path

from bridge import Plugin
from bridge.memory.settings import MemorySettings
from bridge.mind.settings import MindSettings
from bridge.models.settings import ModelSettings

plugin = Plugin(
    "mind",
    "Ask me anything, and see or erase what I remember.",
    settings=[ModelSettings, MindSettings, MemorySettings],
    migrations=Path(__file__).with_name("migrations"),
    essential=True,
)
