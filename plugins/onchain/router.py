"""Uniswap's Universal Router, whose calldata comes from outside APIs, and its Permit2 approvals."""

from collections.abc import Sequence

from bridge import Context, Refusal, WalletCall
from plugins.onchain import abi
from plugins.onchain.abi import Function
from plugins.onchain.addresses import checksum
from plugins.onchain.book import Token
from plugins.onchain.chain import Chain
from plugins.onchain.simulation import Simulation
from plugins.onchain.tokens import Tokens

EXECUTE = Function[None]("execute(bytes,bytes[],uint256)")
_EXECUTE_ANY_TIME = Function[None]("execute(bytes,bytes[])")
_ALLOW = Function[None]("approve(address,address,uint160,uint48)")
_PERMITS = (0x03, 0x0A)  # the commands that spend a signed permit
_GRANTS = (
    "Approval(address,address,uint256)",
    "ApprovalForAll(address,address,bool)",
    "Approval(address,address,address,uint160,uint48)",
    "Permit(address,address,address,uint160,uint48,uint48)",
)
Command = tuple[int, bytes]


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


def require_no_grants(chain: Chain, simulation: Simulation) -> None:
    """Refuse outside calldata, the last call, that lets anyone take the wallet's funds later."""
    own, grants = abi.address_topic(simulation.account), [abi.topic(name) for name in _GRANTS]
    permit2 = chain.book.contracts.get("permit2")
    for log in simulation.logs_by_call[-1] if simulation.complete else ():
        if len(log.topics) > 2 and log.topics[0] in grants and log.topics[1] == own:
            # Older tokens announce what is left of an approval as it is spent.
            spent = log.topics[0] == grants[0] and log.address_at(2) == permit2
            if not spent:
                raise Refusal("In simulation that grants an approval you did not ask for.")
