"""The path of a user's own money: simulate, preview, record, then check what comes back."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypedDict

from bridge import (
    Chat,
    Context,
    Job,
    Refusal,
    TransactionReference,
    Turn,
    Unavailable,
    WalletCall,
    WalletRequest,
)
from plugins.onchain import receipts
from plugins.onchain.addresses import NATIVE, checksum, sender_wallet
from plugins.onchain.book import ETH, Token
from plugins.onchain.chain import Chain, Log
from plugins.onchain.declaration import plugin
from plugins.onchain.receipts import Mined, Step
from plugins.onchain.simulation import Simulation, describe_changes, simulate, transfers
from plugins.onchain.tokens import Tokens

_ASKED = "onchain.requests"  # by seat or wallet: the latest requests, newest first
_REPORTED = "onchain.reported"  # by account and hash, so that one payment is confirmed once
_KEPT = 10
_DAY = 86_400
_WAITS = (2,) * 5 + (5,) * 10 + (30,) * 18 + (300,) * 10  # an hour in all


class _Asked(TypedDict):
    summary: str
    chain_id: int
    account: str
    block: int  # the head when it was asked for
    steps: list[Step]
    tokens: list[dict[str, Any]]


async def wallet_request(
    turn: Turn,
    summary: str,
    calls: Sequence[WalletCall],
    *,
    notes: Sequence[str] = (),
    tokens: Sequence[Token] = (),
    simulation: Simulation | None = None,
) -> WalletRequest:
    """Simulate `calls` from the sender's wallet, and ask it to sign them. Return this as the reply.

    `summary` is one line, such as `Pay 5 USDC to …`, and `notes` are the lines under it. `tokens`
    are those that should move. Pass `simulation` if you have already run these calls.
    """
    chain = turn.use(Chain)
    account = simulation.account if simulation else sender_wallet(turn)
    block = await chain.block_number()
    simulation = simulation or await simulate(
        chain, account, calls, tokens=[token.address for token in tokens]
    )
    logs: Sequence[Sequence[Log] | None] = simulation.logs_by_call or [None] * len(calls)
    asked = _Asked(
        summary=summary,
        chain_id=chain.id,
        account=account,
        block=block,
        steps=[receipts.step(account, call, seen) for call, seen in zip(calls, logs, strict=True)],
        tokens=[asdict(token) for token in tokens],
    )
    state = turn.state(_ASKED)
    # A request from another channel is signed in the wallet's own XMTP chat, and comes back there.
    for key in [turn.seat] + [account] * (turn.chat.channel != "xmtp"):
        state.set(key, [asked, *await state.get(key, [])][:_KEPT], seconds=_DAY)
    steps = [f"Step {index}: {call.description}" for index, call in enumerate(calls, 1)]
    lines = [
        summary,
        *notes,
        f"From your own wallet {checksum(account)} on {chain.name}",
        *(steps if len(calls) > 1 else ()),
        await simulation.summary(turn.use(Tokens), tokens),
    ]
    return WalletRequest(preview="\n".join(lines), chain_id=chain.id, account=account, calls=calls)


@plugin.on_transaction
async def check_reference(turn: Turn, reference: TransactionReference) -> str | None:
    keys = [turn.seat, *(() if turn.chat.is_group else turn.sender.wallets)]
    if not await _requests(turn, keys):
        return None
    chain, transaction = turn.use(Chain), "0x" + reference.hash.lower().removeprefix("0x")
    if reference.chain_id != chain.id:
        raise Refusal(
            f"That transaction is on chain {reference.chain_id}, "
            f"but I asked for one on {chain.name} (chain {chain.id})."
        )
    if not re.fullmatch(r"0x[0-9a-f]{64}", transaction):
        raise Refusal("That reference is not a transaction hash, so I cannot check it.")
    waiting = "That transaction is not in a block yet."
    try:
        if mined := await Mined.fetch(chain, transaction):
            outcome = await _outcome(turn, keys, transaction, mined)
            return outcome or "I have already reported on that transaction."
    except Unavailable as error:
        waiting = str(error)
    args = {"chat": asdict(turn.chat), "keys": keys, "hash": transaction, "tries": 0}
    turn.defer(follow, args, key=f"{turn.seat}/{transaction}", delay=_WAITS[0])
    return f"{waiting} I will keep checking, and tell you the outcome."


@plugin.task()
async def follow(job: Job) -> None:
    """Wait for a referenced transaction to be mined, and post its outcome."""
    chain, chat = job.use(Chain), Chat(**job.args["chat"])
    transaction, tries = job.args["hash"], job.args["tries"] + 1
    verdict = "It is still not in a block, and may have been dropped or replaced."
    try:
        if mined := await Mined.fetch(chain, transaction):
            outcome = await _outcome(job, job.args["keys"], transaction, mined)
            if outcome:
                job.post(chat, outcome, key=f"mined/{job.key}")
            return
    except Unavailable as error:
        verdict = str(error)
    if tries < len(_WAITS):
        job.defer(follow, job.args | {"tries": tries}, key=job.key, delay=_WAITS[tries])
    else:
        text = (
            f"I have stopped checking {chain.book.link(transaction)} after an hour. {verdict} "
            "Look in your wallet before you send it again."
        )
        job.post(chat, text, key=f"lost/{job.key}")


async def _requests(context: Context, keys: Sequence[str]) -> list[_Asked]:
    return [asked for key in keys for asked in await context.state(_ASKED).get(key, [])]


async def _outcome(
    context: Context, keys: Sequence[str], transaction: str, mined: Mined
) -> str | None:
    """What to say of a mined transaction, or None if it has been said."""
    chain = context.use(Chain)
    link = chain.book.link(transaction)
    found = [
        (asked, carried[-1])
        for asked in await _requests(context, keys)
        if asked["chain_id"] == chain.id
        and (
            carried := [
                index
                for index, step in enumerate(asked["steps"])
                if mined.carries(asked["account"], step)
            ]
        )
    ]
    if not found:
        return f"That transaction is not one that I asked your wallet for.\n{link}"
    if not (found := [(asked, last) for asked, last in found if asked["block"] < mined.block]):
        return f"That transaction is from before I asked, so it is not this request.\n{link}"
    # Two requests can share an approval, so prefer one that this transaction finishes.
    asked, last = max(found, key=lambda match: match[1] == len(match[0]["steps"]) - 1)
    reported, key = context.state(_REPORTED), f"{asked['account']}/{transaction}"
    if await reported.get(key):
        return None
    text = await _report(context, asked, last, mined)
    reported.set(key, True, seconds=30 * _DAY)
    return f"{text}\n{link}"


async def _report(context: Context, asked: _Asked, last: int, mined: Mined) -> str:
    chain, account, steps = context.use(Chain), asked["account"], asked["steps"]
    if not mined.succeeded:
        reason = await mined.failure(chain)
        why = f"It reverted: {reason}." if reason else "It reverted."
        return f"Failed: {asked['summary']}\n{why} Only the network fee was spent."
    if not await mined.took_effect(chain, account, steps[last]):
        return (
            f"Not confirmed: {asked['summary']}\nThe transaction was mined, but the chain does "
            "not show this call taking effect. Look in your wallet before you send it again."
        )
    if last < len(steps) - 1:
        return (
            f"Step {last + 1} of {len(steps)} is done: {steps[last]['description']}\n"
            f"Next in your wallet: {steps[last + 1]['description']}\n"
            "If your wallet does not show it, send the command again."
        )
    sent = int(steps[last]["value"])
    changes = ({NATIVE: -sent} if sent else {}) | transfers(mined.logs, account)
    known = [Token(**token) for token in asked["tokens"]]
    moved = await describe_changes(context.use(Tokens), changes, known)
    lines = [f"Confirmed: {asked['summary']}", *([f"Moved: {moved}"] if moved else [])]
    if ETH in known and not sent and (gain := await mined.ether_gained(chain, account)):
        lines.append(f"Your ETH in that block: {'+' * (gain > 0)}{ETH.show(gain)}")
    return "\n".join(lines)
