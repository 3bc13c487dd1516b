"""Vault groups: who has which role, and who may be a member."""

from plugins.keepr import commands, doctor, founding, membership, rows
from plugins.keepr.declaration import plugin

__all__ = ["commands", "doctor", "founding", "membership", "plugin", "rows"]
