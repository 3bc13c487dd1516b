"""ERC-4626 vaults, from the sender's own wallet."""

from plugins.vault import moves, views
from plugins.vault.choice import plugin

__all__ = ["moves", "plugin", "views"]
