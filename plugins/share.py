"""4626's `/share`, which vaultline answers but does not carry out."""

from bridge import Plugin, Rest, Turn

plugin = Plugin("share", "Share token metadata, which is out of scope.")


@plugin.command("share", aliases=["share metadata", "shareoft", "shareoft metadata"], hidden=True)
async def share(turn: Turn, token: Rest = "") -> str:
    """Say that share token metadata and uploads to Grove are out of scope."""
    return (
        "/share metadata is out of scope: I upload nothing to Grove, so nothing was published. "
        "/vault status shows a vault's details."
    )
