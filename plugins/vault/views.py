"""Reading vaults."""

import asyncio

from bridge import Refusal, Turn, Unavailable
from plugins.onchain import Chain, Function, checksum, sender_wallet
from plugins.onchain.erc4626 import (
    TO_ASSETS,
    TOTAL_ASSETS,
    Erc4626,
    own_vault,
    read_vault,
)
from plugins.onchain.tokens import BALANCE_OF
from plugins.vault.choice import Named, choose, plugin, used
from plugins.vault.history import recent_yield

MAX_WITHDRAW = Function[int]("maxWithdraw(address)", "uint256")


async def holding(chain: Chain, vault: Erc4626, wallet: str) -> tuple[int, int]:
    """A wallet's shares, and their worth in the asset."""
    shares = await chain.read(BALANCE_OF(vault.address, wallet))
    return shares, await chain.read(TO_ASSETS(vault.address, shares)) if shares else 0


async def _position(turn: Turn, vault: Erc4626) -> str:
    """Over all of the sender's wallets."""
    if not turn.sender.wallets:
        return "unknown, as I do not know your wallet here"
    chain = turn.use(Chain)
    held = await asyncio.gather(*(holding(chain, vault, w) for w in turn.sender.wallets))
    shares, assets = map(sum, zip(*held, strict=True))
    return f"{vault.asset.show(assets)} ({vault.shares.show(shares)})" if shares else "none"


async def _facts(chain: Chain, vault: Erc4626) -> list[str]:
    total, price = await chain.multicall(
        [TOTAL_ASSETS(vault.address), TO_ASSETS(vault.address, 10**vault.shares.decimals)]
    )
    silent = "unknown, as the vault does not answer"
    return [
        f"{vault.title} on {chain.name}",
        f"Address: {checksum(vault.address)}",
        f"Asset: {vault.asset.label}",
        f"Total assets: {silent if total is None else vault.asset.show(total)}",
        f"Share price: {silent if price is None else vault.asset.show(price)}",
    ]


@plugin.command()
async def vault_status(turn: Turn, vault: Named = "") -> str:
    """Show a vault's assets, share price and recent yield, and your position.

    vault: The vault's address. Leave it out for this chat's vault.
    """
    chain, target = turn.use(Chain), await choose(turn, vault, "/vault status")
    facts, earned, position = await asyncio.gather(
        _facts(chain, target), recent_yield(chain, target), _position(turn, target)
    )
    return "\n".join([*facts, earned, f"Your position: {position}"])


@plugin.command(aliases=["vault balance"])
async def vault_position(turn: Turn, vault: Named = "") -> str:
    """Show what you hold in a vault, and how much you can withdraw now.

    vault: The vault's address. Leave it out for this chat's vault.
    """
    sender_wallet(turn)
    chain, target = turn.use(Chain), await choose(turn, vault, "/vault position")
    lines = []
    for wallet in turn.sender.wallets:
        shares, assets = await holding(chain, target, wallet)
        if shares:
            free = await chain.read(MAX_WITHDRAW(target.address, wallet))
            lines += [
                f"{checksum(wallet)} holds {target.shares.show(shares)}",
                f"Worth: {target.asset.show(assets)}",
                f"Can withdraw now: {target.asset.show(free)}",
            ]
    if not lines:
        return f"You hold no shares of {target.title}."
    return "\n".join([f"Your position in {target.title}", *lines])


@plugin.command()
async def vault_list(turn: Turn) -> str:
    """List this chat's vault and the others that you have used here."""
    own, default = await own_vault(turn), turn.use(Chain).book.default_vault

    async def entry(address: str) -> str:
        try:
            vault = await read_vault(turn, address, address in (own, default))
            position = await _position(turn, vault)
        except Unavailable:
            raise
        except Refusal:
            return f"{checksum(address)} does not answer as a vault."
        where = f", {checksum(address)}" if vault.trusted else ""
        mark = " (the default here)" if address == own else ""
        return f"{vault.title}{where}{mark}\nAsset: {vault.asset.label}. Your position: {position}"

    addresses = dict.fromkeys(filter(None, [own, default, *await used(turn)]))
    if not addresses:
        return "This chat has no vault. Any ERC-4626 vault works by address: /vault status 0x…"
    return "\n\n".join(await asyncio.gather(*map(entry, addresses)))


@plugin.provider(timeout=1.5, tokens=150)
async def vault(turn: Turn) -> str | None:
    try:
        if not (address := await own_vault(turn)):
            return None
        facts = await _facts(turn.use(Chain), await read_vault(turn, address, trusted=True))
    except Refusal as refusal:
        return f"This chat's vault could not be read just now. {refusal}"
    return "\n".join(["This chat's vault, which vault commands use unless given another:", *facts])
