"""Paying from a vault's agent wallet, and the record of it."""

from typing import Annotated

from bridge import Arg, Effect, Plugin, Refusal, Role, Text, Turn
from plugins.onchain import Amount, Chain, Names, Tokens, Who, checksum, custody
from plugins.onchain.custody import freeze, transfers
from plugins.onchain.custody.jobs import links
from plugins.onchain.tokens import transfer_call
from plugins.onchain.vaults import bound_vault, chat_vault, has_vault, out_of_sight, require_chain

plugin = Plugin("wallet", "Pay from the vault's agent wallet.")


@plugin.command(role=Role.ADMIN, effect=Effect.PROPOSES)
async def send(
    turn: Turn,
    amount: Amount,
    token: Annotated[str, Arg(after=("of",))],
    recipient: Annotated[Who, Arg(after=("to",))],
) -> Text:
    """Pay from the vault's agent wallet, not from your own.

    amount: How much, such as 12.5, $20, 50% or all.
    token: USDC or ETH.
    recipient: An address, ENS name or Basename.
    """
    vault = await bound_vault(turn)
    if out_of_sight(turn.chat):
        raise Refusal("/send works only in a group, where the others can see it.")
    require_chain(turn, vault)
    paid = await turn.use(Tokens).unit_of(amount, token)
    if not (paid.is_native or paid.is_dollar):
        raise Refusal("/send pays in USDC or ETH only.")
    to = await turn.use(Names).recipient(recipient)
    wallet = await custody.vault_wallet(turn, vault)
    if to.address == wallet.address:
        raise Refusal("That is the agent wallet itself.")
    units = await turn.use(Tokens).spendable(amount, paid, wallet.address)
    plan = custody.Plan(
        kind="send",
        summary=f"Send {paid.show(units)} to {to.label}",
        calls=[transfer_call(paid, to.address, units)],
        spends={paid.address: units},
        recipient=to.address,
        outside=False,
    )
    return await custody.propose(turn, vault, wallet, plan)


@plugin.command(applies=has_vault)
async def tx(turn: Turn) -> str:
    """List this chat's recent transfers from the agent's funds."""
    vault = await chat_vault(turn, turn.chat)
    found = await transfers.select(turn.db, "chat = :chat", limit=10, chat=turn.chat.id)
    lines = [freeze.FROZEN] if await freeze.is_frozen(turn.db) else []
    if wallet := vault and await custody.find_wallet(turn.host, vault):
        lines.append(f"Agent wallet: {checksum(wallet.address)}")
    for item in found:
        when = f"{item.created_at:%d %b %H:%M} UTC"
        lines.append(f"#{item.number} {item.state}, {when}: {item.plan.title}")
        lines += filter(None, [item.outcome, *links(turn.use(Chain).book, item)])
    return "\n".join(lines if found else [*lines, "No transfers in this chat yet."])
