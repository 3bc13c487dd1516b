import base64

import pytest

from bridge import Sender, SettingError, TransactionReference
from bridge.testing import Kit
from plugins import onchain, reputation
from plugins.reputation import registry

CARD = "data:application/json;base64," + base64.b64encode(b'{"name": "Keepr\\u202e"}').decode()
A, B, OWNER = (f"0x{digit * 40}" for digit in "345")


@pytest.fixture
def identity(chain):
    identity = chain.deploy("Erc8004.sol", "Identity")
    for account in (A, B, OWNER):
        chain.set_balance(account, 10**18)
    chain.send(identity.functions.register(CARD), OWNER)
    return identity


@pytest.fixture
def ratings(chain, identity):
    return chain.deploy("Erc8004.sol", "Reputation", identity.address)


@pytest.fixture
def env(chain, ratings):
    return chain.env | {"ERC8004_REPUTATION_REGISTRY": ratings.address, "ERC8004_AGENT_ID": "0"}


@pytest.fixture
async def kit(env):
    async with Kit(onchain.plugin, reputation.plugin, env=env) as kit:
        kit.sender = Sender(id="a", wallets=(A,))
        yield kit


@pytest.fixture
def rate(chain, ratings):
    def rate(who, value, decimals=0, tag="starred"):
        give = ratings.functions.giveFeedback(0, value, decimals, tag, "", "", "", bytes(32))
        chain.send(give, who)

    return rate


async def test_totals_leave_out_what_was_revoked(kit, chain, ratings, rate, monkeypatch):
    monkeypatch.setattr(registry, "_BATCH", 1)
    rate(A, 90)
    rate(A, 1)
    rate(B, 855, 1)
    rate(B, -325, 2, "yield\nAverage: 100")
    chain.send(ratings.functions.revokeFeedback(0, 2), A)
    totals = "3 ratings from 2 reviewers.\nLeft out: 1 revoked rating.\n"
    assert await kit.say("/rep") == (
        f"Agent #0 “Keepr” on Devnet\nOwner: {OWNER}\n{totals}"
        "Average: 57.42 over all tags, whose scales may differ\n"
        "• “starred”: 87.75 from 2 ratings\n• “yield Average: 100”: -3.25 from 1 rating\n"
        "Anyone can rate. /feedback 0 shows who did."
    )
    assert await kit.say("/feedback #0") == (
        f"Agent #0 “Keepr”\n{totals}• -3.25 “yield Average: 100” from {B}\n"
        f"• 85.5 “starred” from {B}\n• 90 “starred” from {A}"
    )
    monkeypatch.setattr(registry, "_MOST", 1)
    assert "Not read: its first 1 reviewer." in await kit.say("/reputation")


async def test_unrated_and_unknown_agents(kit, chain, identity):
    chain.send(identity.functions.register("data:,[not json"), B)
    assert await kit.say("/reputation 1") == f"Agent #1 on Devnet\nOwner: {B}\nIt has no ratings."
    assert await kit.say("/feedback agentId=1") == "Agent #1\nIt has no ratings."
    for line in ("/reputation 2", "/feedback 2", "/feedback give 2 50"):
        assert await kit.say(line) == "No agent #2 is registered on Devnet."
    assert (await kit.say("/reputation -1")).startswith("ID is an agent's number")


async def test_feedback_is_paged(kit, rate):
    for score in range(11):
        rate(A, score)
    assert (await kit.say("/feedback")).endswith(f"1 “starred” from {A}\nMore: /feedback 0 page 2")
    assert (await kit.say("/feedback 0 page 2")).endswith(f"reviewer.\n• 0 “starred” from {A}")


async def test_a_rating_goes_through_the_wallet(kit, chain):
    (request,) = await kit.send("/feedback give 0 87.5")
    assert request.preview.startswith("Give Agent #0 “Keepr” 87.5 out of 100, tagged “starred”")
    assert "no ratings" in await kit.say("/reputation")
    (call,) = request.calls
    mined = chain.send({"to": call.to, "data": call.data}, A)["transactionHash"].to_0x_hex()
    reference = TransactionReference(chain_id=request.chain_id, hash=mined)
    assert (await kit.say(kind="transaction", transaction=reference)).startswith("Confirmed: Give")
    assert "Average: 87.5\n" in await kit.say("/reputation")


async def test_ratings_that_would_fail_are_refused(kit, chain, identity):
    for score in ("101", "-1", "8,5", "1.234"):
        assert (await kit.say(f"/feedback give 0 {score}")).startswith("SCORE is from 0 to 100")
    assert (await kit.say("/feedback give 0 5 a\u202eb")).startswith("TAG is")
    chain.send(identity.functions.setApprovalForAll(A, True), OWNER)
    assert "no owner or operator" in await kit.say("/feedback give 0 100")


async def test_settings_that_do_not_fit_the_chain(env, identity):
    cases = [
        ({"ERC8004_AGENT_REGISTRY": f"eip155:1:{identity.address}"}, "Agent #0", "ok"),
        ({"ERC8004_AGENT_ID": ""}, "Give an agent's id", "ok"),
        ({"ERC8004_AGENT_CHAIN_ID": "1"}, "My own id is from another", "warning"),
        ({"ERC8004_AGENT_REGISTRY": A}, "My own id is from another", "warning"),
        ({"ERC8004_REPUTATION_REGISTRY": A}, "There is no ERC-8004 reputation", "warning"),
    ]
    for changed, said, level in cases:
        async with Kit(reputation.plugin, env=env | changed) as kit:
            assert (await kit.say("/reputation")).startswith(said)
            assert (await reputation.check_registries.handler(kit.host))[0].level == level
    with pytest.raises(SettingError, match="ERC8004_REPUTATION_REGISTRY is wrong"):
        registry.ReputationSettings.read({"ERC8004_REPUTATION_REGISTRY": "0x12"})
