import asyncio
import json
import re

import pytest
from typer.testing import CliRunner

from bridge import VaultlineError
from orchestrator.cli import tx, vault
from tests.support.funds import ADMIN, OWNER, PAYEE

GROUP = "ab" * 16


@pytest.fixture
def cli(deployment, chain, monkeypatch):
    """Runs a command in this process, which saves starting one."""
    monkeypatch.chdir(deployment.directory)
    deployment.env |= chain.env

    async def run(app, line, stdin=None):
        result = await asyncio.to_thread(
            CliRunner().invoke, app.app, line, stdin, deployment.env, catch_exceptions=False
        )
        return result.output

    return run


async def test_a_vault_gets_a_group_that_holders_join_and_a_sealed_key_that_pays(
    deployment, chain, cli
):
    agent, address = await deployment.add_agent("bursar"), chain.vault.address
    worker = deployment.start()
    owner, holder = await deployment.user(), await deployment.user()
    await worker.ready()
    added = await cli(vault, f"add {address} --owner {owner.address} --min-shares 2.5")
    group_id, wallet = re.search(r"Group: (\w{32,})[\s\S]*wallet: (\w+), sealed", added).groups()
    assert "2500000 base units" in added

    chain.deposit(holder.address, 2_500_000)
    assert "You are in." in await (await holder.direct(agent)).ask(f"/keepr join {address}")
    group = await owner.join(group_id)

    async def ask(text, expected):
        await group.send(text)
        return await hear(expected)

    async def hear(expected):
        while expected not in (heard := (await group.next()).text):
            assert not heard or "This is the group" in heard
        return heard

    async def confirmed(text, outcome):
        await ask(re.search(r"/confirm \w+", await ask(text, "/confirm"))[0], "I will say")
        await hear(outcome)

    await ask("/keepr sync", "Members: 3")
    chain.set_balance(holder, 10**18)
    chain.send(chain.vault.functions.transfer(PAYEE, 1), sender=holder)
    await confirmed("/keepr sync", "Removed: 1")
    await group.conversation.sync()
    assert holder.inbox_id not in {member.id for member in await group.conversation.members()}

    chain.set_balance(wallet, 10**18)
    await confirmed(f"/send 0.5 ETH to {PAYEE}", "Done")
    assert chain.w3.eth.get_balance(PAYEE) == 5 * 10**17
    record = json.loads(await cli(tx, "list --json"))
    assert record["asked_by"] == record["confirmed_by"] == owner.inbox_id
    assert record["state"] == "mined" and record["in_blocks"] == record["signed"]
    listed = await cli(tx, f"list --vault {address}")
    assert "Simulated: -0.5 ETH" in listed and f"In a block: {record['signed'][0]}" in listed
    await cli(tx, "freeze --reason drill")
    await ask(f"/send 0.1 ETH to {PAYEE}", "frozen")
    assert "frozen. drill" in await cli(tx, "list")
    await cli(tx, "unfreeze")
    assert "frozen" not in await cli(tx, "list")


async def test_adding_again_changes_only_what_is_given_and_mistakes_are_named(
    deployment, chain, cli
):
    _, second = await deployment.add_agents(["one", "two"])
    address, other = chain.vault.address, chain.token("USDC").address
    base = f"--owner {OWNER} --agent one --group {GROUP}"
    first = await cli(vault, f"add {address} {base} --admin {ADMIN} --min-shares 1")
    for line, cause in {
        f"add {other} --agent one": "needs --owner",
        f"add {other} --owner {OWNER}": "2 agents could be meant",
        f"add {PAYEE} {base}": "no contract at",
        f"add {other} {base}": "already belongs to",
        f"add {address} --group hello": "hex digits",
        f"add {address} --min-shares 0.0000001": "6 decimals",
        f"remove {other} --yes": "no such vault",
    }.items():
        with pytest.raises(VaultlineError, match=cause):
            await cli(vault, line)
    with pytest.raises(VaultlineError, match="no transfer #1"):
        await cli(tx, "cancel 1")
    assert "40 hex digits" in await cli(vault, "add 0x12")
    assert await cli(vault, "list") == first
    moved = await cli(vault, f"add {address} --agent two")
    assert moved == re.sub(r"Agent: \w+", f"Agent: {second}", first) != first
    assert "Admins: none\n  Gate: off" in await cli(
        vault, f"add {address} --no-admins --min-shares 0"
    )
    assert "Aborted" in await cli(vault, f"remove {address}", "n\n")
    await cli(vault, f"remove {address} --yes")
    assert "No vaults" in await cli(vault, "list")
    assert first.splitlines()[-1] in await cli(vault, f"add {address} {base}")
