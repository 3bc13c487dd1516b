"""Whether the RPCs and the address book agree with each other."""

import asyncio
from typing import Literal

from bridge import Finding, Host, Unavailable
from plugins.onchain.addresses import checksum
from plugins.onchain.chain import Chain
from plugins.onchain.names import Names
from plugins.onchain.rpc import Rejected
from plugins.onchain.tokens import DECIMALS

Level = Literal["warning", "failure"]
_NEEDED = ("multicall3", "weth", "uniswap_v3_quoter", "uniswap_v3_router")


async def _reach(chain: Chain, level: Level) -> list[Finding]:
    causes = await chain.probe()
    level = level if all(causes) else "warning"
    fix = f"Set {chain.variable} to an RPC of {chain.name} (chain {chain.id})."
    findings = [
        Finding(level, chain.variable, f"RPC {index} of {len(causes)} {cause}.", fix)
        for index, cause in enumerate(causes, 1)
        if cause
    ]
    if not all(causes):
        findings.append(Finding("ok", chain.variable, f"{chain.name} (chain {chain.id}) answers."))
    return findings


async def _book(chain: Chain) -> list[Finding]:
    book = chain.book
    tokens = [token for token in book.tokens.values() if not token.is_native]
    entries = {token.symbol: token.address for token in tokens} | dict(book.contracts)
    entries |= {"default_vault": book.default_vault} if book.default_vault else {}
    findings, fix = [], "Correct the address book."
    few = asyncio.Semaphore(4)  # a public RPC throttles a burst

    async def code(address: str) -> bytes:
        async with few:
            return await chain.code(address)

    codes = await asyncio.gather(*map(code, entries.values()))
    for (name, address), held in zip(entries.items(), codes, strict=True):
        if not held:
            level: Level = (
                "failure" if name in _NEEDED or name.upper() in book.tokens else "warning"
            )
            message = f"{name} ({checksum(address)}) holds no code on {chain.name}."
            findings.append(Finding(level, "ADDRESS_BOOK", message, fix))
    found = await chain.multicall([DECIMALS(token.address) for token in tokens])
    for token, decimals in zip(tokens, found, strict=True):
        if decimals not in (None, token.decimals):
            message = f"{token.symbol} has {decimals} decimals, not {token.decimals}."
            findings.append(Finding("failure", "ADDRESS_BOOK", message, fix))
    return findings or [Finding("ok", "ADDRESS_BOOK", f"All {len(entries)} entries hold code.")]


async def check_chain(host: Host) -> list[Finding]:
    chain = host.use(Chain)
    findings = await _reach(chain, "failure")
    if findings[-1].level != "ok":
        return findings
    try:
        findings += await _book(chain)
        await chain.rpc("eth_simulateV1", {"blockStateCalls": [{"calls": []}]}, "latest")
    except Rejected:
        message = "No RPC offers eth_simulateV1, so previews cannot show balance changes."
        findings.append(Finding("warning", chain.variable, message, "Add an RPC that offers it."))
    except Unavailable as error:
        findings.append(Finding("warning", chain.variable, str(error), "Add a fallback RPC."))
    return findings


async def check_ens(host: Host) -> list[Finding]:
    chain = host.use(Names).ens_chain
    return [] if chain is host.use(Chain) else await _reach(chain, "warning")
