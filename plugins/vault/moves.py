"""Deposits and withdrawals, each as one request to the sender's wallet."""

from fractions import Fraction
from typing import Annotated

from bridge import Arg, Effect, Refusal, Turn, WalletCall, WalletRequest
from plugins.onchain import (
    Amount,
    Chain,
    Function,
    Simulation,
    Tokens,
    checksum,
    sender_wallet,
    simulate,
    wallet_request,
)
from plugins.onchain.amounts import format_percent
from plugins.onchain.erc4626 import TO_ASSETS, Erc4626
from plugins.vault.choice import Named, choose, plugin, remember
from plugins.vault.views import MAX_WITHDRAW, holding

_MAX_DEPOSIT = Function[int]("maxDeposit(address)", "uint256")
_MAX_REDEEM = Function[int]("maxRedeem(address)", "uint256")
_PREVIEW_DEPOSIT = Function[int]("previewDeposit(uint256)", "uint256")
_PREVIEW_REDEEM = Function[int]("previewRedeem(uint256)", "uint256")
_DEPOSIT = Function[None]("deposit(uint256,address)")
_WITHDRAW = Function[None]("withdraw(uint256,address,address)")
_REDEEM = Function[None]("redeem(uint256,address,address)")
_CAPPED = "That is the most that the vault allows now."


@plugin.command(effect=Effect.PROPOSES)
async def vault_deposit(turn: Turn, amount: Amount, vault: Named = "") -> WalletRequest:
    """Deposit from your own wallet into a vault.

    amount: How much of the vault's asset, such as 12.5, $20, 50% or all.
    vault: The vault's address. Leave it out for this chat's vault.
    """
    account, chain, tokens = sender_wallet(turn), turn.use(Chain), turn.use(Tokens)
    target = await choose(turn, vault, "/vault deposit AMOUNT")
    asset, notes = target.asset, []
    units = await tokens.spendable(amount, asset, account)
    if not (limit := await chain.read(_MAX_DEPOSIT(target.address, account))):
        raise Refusal(f"{target.title} takes no deposits from your wallet now.")
    if units > limit:
        if not amount.is_all:
            raise Refusal(f"{target.title} takes at most {asset.show(limit)} from you now.")
        units, notes = limit, [_CAPPED]
    if not (shares := await chain.read(_PREVIEW_DEPOSIT(target.address, units))):
        raise Refusal(f"{asset.show(units)} is too little to get any shares, and would be lost.")
    summary = f"Deposit {asset.show(units)} into {target.title}"
    calls = [
        *await tokens.approval(asset, account, target.address, units),
        _DEPOSIT(target.address, units, account).for_wallet(summary),
    ]
    simulation = await _simulate(turn, target, calls)
    simulation.require({asset.address: units}, {target.address: 1})
    worth = await chain.read(TO_ASSETS(target.address, simulation.change(target.address) or shares))
    await remember(turn, target)
    return await _request(turn, target, calls, simulation, notes + _shortfall(worth, units))


@plugin.command(effect=Effect.PROPOSES)
async def vault_withdraw(turn: Turn, amount: Amount, vault: Named = "") -> WalletRequest:
    """Withdraw from a vault to your own wallet.

    amount: How much of the vault's asset, such as 12.5, $20, 50% or all.
    vault: The vault's address. Leave it out for this chat's vault.
    """
    account, chain = sender_wallet(turn), turn.use(Chain)
    target = await choose(turn, vault, "/vault withdraw AMOUNT")
    if amount.is_all:  # by shares, so that yield earned before it is signed leaves no dust
        return await _redeem(turn, target, amount)
    asset, (shares, worth) = target.asset, await _held(turn, target)
    if (units := amount.units(asset, worth)) > worth:
        raise Refusal(f"Your position in {target.title} is only {asset.show(worth)}.")
    if units > (limit := await chain.read(MAX_WITHDRAW(target.address, account))):
        raise Refusal(f"{target.title} lets you withdraw at most {asset.show(limit)} now.")
    summary = f"Withdraw {asset.show(units)} from {target.title}"
    calls = [_WITHDRAW(target.address, units, account, account).for_wallet(summary)]
    simulation = await _simulate(turn, target, calls)
    simulation.require({target.address: shares}, {asset.address: 1})
    notes = []
    if simulation.complete:
        given = worth * -simulation.change(target.address) // shares
        notes = _shortfall(simulation.change(asset.address), given)
    return await _request(turn, target, calls, simulation, notes)


@plugin.command(effect=Effect.PROPOSES)
async def vault_redeem(
    turn: Turn, shares: Annotated[Amount, Arg("SHARES")], vault: Named = ""
) -> WalletRequest:
    """Turn vault shares back into the asset.

    shares: How many shares, such as 12.5, 50% or all.
    vault: The vault's address. Leave it out for this chat's vault.
    """
    target = await choose(turn, vault, "/vault redeem SHARES", in_shares=True)
    return await _redeem(turn, target, shares)


async def _redeem(turn: Turn, vault: Erc4626, amount: Amount) -> WalletRequest:
    account, chain, notes = sender_wallet(turn), turn.use(Chain), []
    held, worth = await _held(turn, vault)
    if (units := amount.units(vault.shares, held)) > held:
        raise Refusal(f"You hold only {vault.shares.show(held)} of {vault.title}.")
    if not (limit := await chain.read(_MAX_REDEEM(vault.address, account))):
        raise Refusal(f"{vault.title} lets you withdraw nothing now.")
    if units > limit:
        if not amount.is_all:
            raise Refusal(f"{vault.title} lets you redeem at most {vault.shares.show(limit)} now.")
        units, notes = limit, [_CAPPED]
    if not (assets := await chain.read(_PREVIEW_REDEEM(vault.address, units))):
        raise Refusal(f"{vault.shares.show(units)} would give no {vault.asset.label}.")
    summary = (
        f"Redeem {vault.shares.show(units)} of {vault.title} for about {vault.asset.show(assets)}"
    )
    calls = [_REDEEM(vault.address, units, account, account).for_wallet(summary)]
    simulation = await _simulate(turn, vault, calls)
    simulation.require({vault.address: units}, {vault.asset.address: 1})
    notes += _shortfall(simulation.change(vault.asset.address) or assets, worth * units // held)
    return await _request(turn, vault, calls, simulation, notes)


async def _held(turn: Turn, vault: Erc4626) -> tuple[int, int]:
    account = sender_wallet(turn)
    shares, worth = await holding(turn.use(Chain), vault, account)
    if not shares:
        raise Refusal(f"Your wallet {checksum(account)} holds no shares of {vault.title}.")
    return shares, worth


def _shortfall(got: int, given: int) -> list[str]:
    """A warning, when more is lost than a unit of rounding and a tenth of a percent."""
    if (given - got - 1) * 1000 <= given:
        return []
    lost = format_percent(Fraction(given - got, given))
    return [f"Warning: {lost} of the value is lost to fees, losses or rounding."]


async def _simulate(turn: Turn, vault: Erc4626, calls: list[WalletCall]) -> Simulation:
    tokens = [vault.asset.address, vault.address]
    return await simulate(turn.use(Chain), sender_wallet(turn), calls, tokens=tokens)


async def _request(
    turn: Turn, vault: Erc4626, calls: list[WalletCall], simulation: Simulation, notes: list[str]
) -> WalletRequest:
    where = [f"Vault: {checksum(vault.address)}"] if vault.trusted else []
    return await wallet_request(
        turn,
        calls[-1].description,
        calls,
        notes=where + notes,
        tokens=[vault.asset, vault.shares],
        simulation=simulation,
    )
