"""Uniswap's Universal Router, whose calldata comes from outside APIs, and its Permit2 approvals."""

import time
from collections.abc import Sequence

from bridge import Context, Refusal, WalletCall
from plugins.onchain import abi
from plugins.onchain.abi import Function
from plugins.onchain.addresses import checksum
from plugins.onchain.book import Token
from plugins.onchain.chain import Chain
from plugins.onchain.tokens import Tokens

MINUTES = 20
EXECUTE = Function[None]("execute(bytes,bytes[],uint256)")
_EXECUTE_ANY_TIME = Function[None]("execute(bytes,bytes[])")
_ALLOW = Function[None]("approve(address,address,uint160,uint48)")
_PERMITS = (0x03, 0x0A)  # the commands that spend a signed permit
_CALLER = "0x" + "00" * 19 + "01"  # the router's word for whoever calls it
_POOL_KEY = "(address,address,uint24,int24,address)"
_V4_SWAPS = {
    0x06: f"({_POOL_KEY},bool,uint128,uint128,bytes)",
    0x07: "(address,(address,uint24,int24,address,bytes)[],uint128,uint128)",
}
Command = tuple[int, bytes]


async def deadline(chain: Chain) -> int:
    """When a swap asked for now stops being valid. An idle chain's own clock runs behind."""
    return max((await chain.header()).timestamp, int(time.time())) + MINUTES * 60


def commands(data: str) -> list[Command] | None:
    """What an `execute` call does, less any signed permit. None for any other calldata."""
    raw = abi.unhex(data)
    found = EXECUTE.arguments(raw) or _EXECUTE_ANY_TIME.arguments(raw)
    if not found or len(found[0]) != len(found[1]):
        return None
    return [pair for pair in zip(found[0], found[1], strict=True) if pair[0] & 0x3F not in _PERMITS]


def calldata(steps: Sequence[Command], deadline: int) -> str:
    codes, inputs = bytes(code for code, _ in steps), [data for _, data in steps]
    return "0x" + EXECUTE.encode(codes, inputs, deadline).hex()


async def approvals(
    context: Context, token: Token, owner: str, router: str, units: int, deadline: int
) -> list[WalletCall]:
    """Let the router take exactly `units` until `deadline`. A call does a signed permit's work."""
    if token.is_native:
        return []
    if units >= 2**160 - 1:
        raise Refusal("That amount is too large for the router.")
    permit2 = context.use(Chain).book.contract("permit2")
    words = f"Let {checksum(router)} take {token.show(units)} through Permit2"
    return [
        *await context.use(Tokens).approval(token, owner, permit2, units),
        _ALLOW(permit2, token.address, router, units, deadline).for_wallet(words),
    ]


def minimum(steps: Sequence[Command], account: str) -> int:
    """The least that the router's commands insist on paying to the account."""
    total, own = 0, (account, _CALLER)
    try:
        for code, data in steps:
            recipient, least = None, 0
            if code in (0x00, 0x08):  # an exact-input swap on v3 or v2
                recipient, _, least = abi.decode("address,uint256,uint256", data)
            elif code == 0x04:  # sweep
                _, recipient, least = abi.decode("address,address,uint256", data)
            elif code == 0x0C:  # unwrap
                recipient, least = abi.decode("address,uint256", data)
            elif code == 0x10:
                recipient, least = _v4_minimum(data)
            total += least if recipient in own else 0
    except ValueError:
        return 0
    return total


def balance_floor(token: Token, account: str, units: int) -> Command:
    """A last command that reverts them all unless the account then holds `units` of an ERC-20."""
    return 0x0E, abi.encode("address,address,uint256", account, token.address, units)


def _v4_minimum(data: bytes) -> tuple[str | None, int]:
    recipient, least = None, 0
    for action, params in zip(*abi.decode("bytes,bytes[]", data), strict=True):
        if action in _V4_SWAPS:
            least = abi.decode(_V4_SWAPS[action], params)[0][3]
        elif action == 0x0E:  # take
            recipient = abi.decode("address,address", params)[1]
        elif action == 0x0F:  # take all
            recipient, least = _CALLER, max(least, abi.decode("address,uint256", params)[1])
    return recipient, least
