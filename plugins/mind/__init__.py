"""Conversation and memory: the commands, tasks, checks and tables of `bridge.mind`."""

from plugins.mind import checks, commands, tasks
from plugins.mind.declaration import plugin

__all__ = ["checks", "commands", "plugin", "tasks"]
