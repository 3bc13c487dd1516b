"""Which vault a command means."""

from typing import Annotated

from bridge import Arg, Plugin, Refusal, Turn, clean
from plugins.onchain import Chain, Names, Who
from plugins.onchain.erc4626 import Erc4626, find_vault

plugin = Plugin("vault", "Deposit into and withdraw from vaults.")
Named = Annotated[str, Arg("VAULT", rest=True)]
_FILLERS = ("of", "in", "into", "to", "from", "the", "vault")
_USED = "vault.used"


async def choose(turn: Turn, text: str, example: str, *, in_shares: bool = False) -> Erc4626:
    """People write `20 USDC into 0x…`, so a unit may come first. It must be the right one."""
    words = [word for word in text.split() if word.lower() not in _FILLERS]
    symbols = turn.use(Chain).book.tokens
    unit = None
    if words and (words[0].upper() in symbols or words[0].lower() in ("share", "shares")):
        unit = words.pop(0)
    address = None
    if words:
        if len(words) > 1 or not ("." in words[0] or words[0].lower().startswith("0x")):
            raise Refusal(
                f'I do not know "{clean(" ".join(words), 50)}" as a token or a vault. '
                f"Name a vault by its address: {example} 0x…"
            )
        try:
            address = (await turn.use(Names).find(Who.parse(words[0]))).address
        except ValueError as error:
            raise Refusal(str(error)) from None
    vault = await find_vault(turn, address, example)
    said = symbols.get(unit.upper(), vault.shares) if unit else None
    if said and said != (vault.shares if in_shares else vault.asset):
        if in_shares:
            raise Refusal("/vault redeem counts shares. For an amount, use /vault withdraw.")
        raise Refusal(f"{vault.title} counts in {vault.asset.label}, not {said.label}.")
    return vault


async def used(turn: Turn) -> list[str]:
    """The vaults that this sender has asked to deposit into in this chat, newest first."""
    return list(await turn.state(_USED).get(turn.seat, []))


async def remember(turn: Turn, vault: Erc4626) -> None:
    addresses = list(dict.fromkeys([vault.address, *await used(turn)]))
    turn.state(_USED).set(turn.seat, addresses[:8])
