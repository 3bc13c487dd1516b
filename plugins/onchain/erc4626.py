"""Any ERC-4626 vault, as the chain tells it."""

from dataclasses import dataclass

from bridge import Context, Refusal, Turn
from plugins.onchain.abi import Function
from plugins.onchain.addresses import checksum
from plugins.onchain.book import Token
from plugins.onchain.chain import Chain
from plugins.onchain.tokens import Tokens
from plugins.onchain.vaults import chat_vault

TOTAL_ASSETS = Function[int]("totalAssets()", "uint256")
TO_ASSETS = Function[int]("convertToAssets(uint256)", "uint256")
_ASSET = Function[str]("asset()", "address")


@dataclass(frozen=True, slots=True, kw_only=True)
class Erc4626:
    address: str
    name: str
    asset: Token
    shares: Token
    trusted: bool  # the operator named it; any other chose its own name

    @property
    def title(self) -> str:
        if self.trusted:
            return self.name
        return f'"{self.name}" (unverified, {checksum(self.address)})'


async def own_vault(turn: Turn) -> str | None:
    """The address of the chat's vault, else of the address book's default one."""
    chain = turn.use(Chain)
    if not (row := await chat_vault(turn, turn.chat)):
        return chain.book.default_vault
    if row.chain_id != chain.id:
        raise Refusal(f"This chat's vault is on chain {row.chain_id}, and I am on {chain.name}.")
    return row.address


async def find_vault(turn: Turn, address: str | None, example: str) -> Erc4626:
    """The vault at `address`, or the chat's own. `example` is a command that names one."""
    try:
        own = await own_vault(turn)
    except Refusal:
        if not address:
            raise
        own = None
    if not (address := address or own):
        raise Refusal(f"This chat has no vault. Name one by its address: {example} 0x…")
    return await read_vault(turn, address, address in (own, turn.use(Chain).book.default_vault))


async def read_vault(context: Context, address: str, trusted: bool) -> Erc4626:
    chain, tokens = context.use(Chain), context.use(Tokens)
    (held,) = await chain.multicall([_ASSET(address)])
    share, asset = (await tokens.at(address), await tokens.at(held)) if held else (None, None)
    if not share or not asset:
        raise Refusal(f"{checksum(address)} is not an ERC-4626 vault on {chain.name}.")
    return Erc4626(
        address=address,
        name=share.name or share.symbol,
        asset=asset,
        shares=Token(address, "shares", share.decimals, verified=True),
        trusted=trusted,
    )
