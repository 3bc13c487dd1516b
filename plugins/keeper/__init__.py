"""The keeper of a 4626 vault: tending, reporting, settling its auction and running its queue."""

from plugins.keeper import commands, doctor, queue, schedule
from plugins.keeper.declaration import plugin

__all__ = ["commands", "doctor", "plugin", "queue", "schedule"]
