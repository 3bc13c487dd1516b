"""Loads the path that agents' funds take. It has no commands, and is on for every agent."""

from plugins.onchain.custody import plugin

__all__ = ["plugin"]
