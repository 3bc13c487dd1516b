"""Alerts on a vault's share price, a token's price or an address's balance."""

from plugins.watch import commands
from plugins.watch.alerts import plugin

__all__ = ["commands", "plugin"]
