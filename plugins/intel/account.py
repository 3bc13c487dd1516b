"""What the chain alone says of an address."""

import asyncio

from bridge import Turn
from plugins.onchain import ZERO, Chain, Function, Names, Tokens, checksum

_DELEGATED = b"\xef\x01\x00"
_ENTRY_POINT = Function[str]("entryPoint()", "address")
_THRESHOLD = Function[int]("getThreshold()", "uint256")
_OWNERS = Function[tuple[str, ...]]("getOwners()", "address[]")
_OWNER_COUNT = Function[int]("ownerCount()", "uint256")
_ASSET = Function[str]("asset()", "address")
_RECORDS = {"com.twitter": "X", "com.github": "GitHub", "url": "Site", "description": "About"}


async def kind(turn: Turn, address: str) -> list[str]:
    chain = turn.use(Chain)
    code, nonce = await asyncio.gather(chain.code(address), chain.nonce(address))
    if code.startswith(_DELEGATED):
        said = f"a key's account that delegates to {checksum('0x' + code[3:].hex())} (EIP-7702)"
    elif code:
        said = await _contract(turn, address)
    elif nonce:
        said = "a key's account, not a contract"
    else:
        said = "not a contract: a key's account, or a smart wallet that is not deployed yet"
    return [f"Kind: {said}", f"Nonce: {nonce}"]


async def _contract(turn: Turn, address: str) -> str:
    """Any contract can answer as it likes, hence the wording."""
    probes = (_ENTRY_POINT, _OWNER_COUNT, _THRESHOLD, _OWNERS, _ASSET)
    (entry_point, owner_count, threshold, owners, asset), token = await asyncio.gather(
        turn.use(Chain).multicall([probe(address) for probe in probes]),
        turn.use(Tokens).at(address),
    )
    if token and token.verified:
        return f"a contract, the token {token.label}"
    if token:
        return f"a contract that answers as a {'vault' if asset else 'token'}, {token.label}"
    if threshold and owners:
        return f"a contract that answers as a smart wallet (Safe, {threshold} of {len(owners)})"
    if owner_count or entry_point not in (None, ZERO):
        count = f" (owners: {owner_count})" if owner_count else ""
        return f"a contract that answers as a smart wallet{count}"
    return "a contract"


async def name(turn: Turn, address: str, title: str, *, records: bool = False) -> list[str]:
    """The `ENS` name or the `Basename`, which counts only if it resolves back."""
    names = turn.use(Names)
    found = await (names.ens_name if title == "ENS" else names.basename)(address)
    if not records:
        return [f"{title}: {found}"] if found else []
    texts = await names.texts(found) if found else {}
    return [
        f"{title}: {found or 'none'}",
        *(f"• {_RECORDS.get(key, key.capitalize())}: {text}" for key, text in texts.items()),
    ]
