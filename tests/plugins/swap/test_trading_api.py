import json

import pytest

from plugins import swap
from tests.support.trade_apis import ZERO, TradingApi

USDC, ETHER = 10**6, 10**18
OTHER = "0x" + "77" * 20


@pytest.fixture
async def api(v4):
    v4.add_pool("USDC", 2_600_000 * USDC, 1000 * ETHER)  # v3 has ETH at 2,500
    async with TradingApi(v4) as server:
        yield server


@pytest.fixture
def connect(customer, api, edited_book):
    book = edited_book(contracts={"uniswap_universal_router": api.v4.router.address})
    return lambda **variables: customer(swap.plugin, ADDRESS_BOOK=book, **api.env | variables)


async def test_the_better_offer_wins_and_runs_with_exact_approvals(connect, api, chain):
    user = await connect()
    assert "Route: Uniswap's trading API" in await user.say("/swap quote 1 ETH USDC")
    assert "Route: Uniswap's trading API" in (await user.do("/swap 1 ETH USDC")).preview
    assert user.balance("USDC") > 2580 * USDC
    assert "Route: Uniswap v3" in (await user.do("/swap all USDC ETH")).preview

    rare = chain.deploy("Oddities.sol", "FeeToken")  # with no fee, and no pool on v3
    api.v4.add_pool(rare.address, 1000 * ETHER, 1000 * ETHER)
    chain.mint(rare, user.address, 5 * ETHER)
    before, quoted = user.balance("ETH"), api.v4.quote(rare.address, ZERO, 2 * ETHER)
    assert len((await user.do(f"/swap 2 {rare.address} ETH")).calls) == 3
    assert (user.balance("ETH") - before, user.balance(rare)) == (quoted, 3 * ETHER)
    assert user.allowance(rare, chain.book["contracts"]["permit2"]) == 0


async def test_calldata_that_is_not_what_was_quoted_loses_to_the_chain(connect, api, chain, relay):
    user = await connect(BASE_RPC_URL=relay.url)

    async def passed_over():
        request = await user.ask("/swap 1 ETH USDC")
        assert request.calls[-1].to == chain.book["contracts"]["uniswap_v3_router"].lower()
        assert api.key not in request.preview
        return request.preview

    for api.twist, cause in [
        ({"to": OTHER}, "not a swap on Uniswap's router"),
        ({"least": 1}, "too low a minimum"),
        ({"recipient": OTHER}, "too low a minimum"),
        ({"claim": 9000 * USDC}, "past the slippage limit"),
    ]:
        assert cause in await passed_over()
    api.twist = {}
    api.fail(401)
    assert "refused my key" in await passed_over()
    api.fail(429, headers={"Retry-After": "0"})
    assert "Route: Uniswap's trading API" in (await user.ask("/swap 1 ETH USDC")).preview
    api.fail(200, {"routing": "CLASSIC", "quote": {}})
    assert "cannot read" in await passed_over()
    relay.refuse("eth_simulateV1")
    assert "cannot check the calls" in await passed_over()
    api.routing = "DUTCH_V2"
    assert "cannot carry" in await passed_over()
    assert "No quotes available" in await user.say(f"/swap 1 ETH {chain.vault.address}")


async def test_the_seven_skills_and_their_lists(connect, api, chain, customer):
    usdc = chain.token("USDC").address
    asked = {"type": "EXACT_INPUT", "amount": str(ETHER), "tokenIn": ZERO, "tokenOut": usdc}
    asked |= {"tokenInChainId": 31337, "tokenOutChainId": 31337, "swapper": OTHER}
    user = await connect()
    curly = json.dumps(asked).replace('"', "”")
    quote = {"quote": json.loads(await user.say(f"/uniswap uniswap_quote {curly}"))["quote"]}
    for skill, body, path in [
        ("check_approval", {"token": usdc, "amount": "1", "chainId": 31337}, "check_approval"),
        ("build_swap", quote, "swap"),
        ("batch_swap_5792", quote | {"deadline": 1}, "swap_5792"),
        ("delegated_swap_7702", quote | {"smartContractDelegationAddress": OTHER}, "swap_7702"),
        ("crosschain_plan", quote, "plan"),
        ("liquidity", {"token0": usdc}, "liquidity/quote"),
    ]:
        assert "requestId" in await user.say(f"/uniswap uniswap_{skill} {json.dumps(body)}")
        assert (api.requests[-1].path, api.requests[-1].json) == (f"/v1/{path}", body)
    assert "is required" in await user.say("/uniswap quote")
    bound = await connect(UNISWAP_ALLOWED_ROUTE_TYPES="BRIDGE")
    assert "only these routes" in await bound.say(f"/uniswap quote {json.dumps(asked)}")

    sent = len(api.requests)
    for variables, skill, body, cause in [
        ({}, "fly", {}, "do not know that skill"),
        ({}, "quote", [], "not a JSON object"),
        ({}, "quote", asked | {"tokenOutChainId": 1}, "tokenOutChainId must be one of 31337"),
        ({}, "quote", asked | {"amount": 5}, "amount must be a string"),
        ({}, "quote", asked | {"swapper": "me"}, "swapper must be an address"),
        ({}, "build_swap", {}, "needs the quote"),
        ({}, "batch_swap_5792", quote, "needs a deadline"),
        ({}, "delegated_swap_7702", quote, "needs a smartContractDelegationAddress"),
        ({"UNISWAP_TOKEN_DENYLIST": usdc}, "build_swap", quote, "does not allow"),
        ({"UNISWAP_TOKEN_ALLOWLIST": usdc}, "quote", asked, "does not allow"),
        ({"UNISWAP_ALLOWED_ROUTE_TYPES": "BRIDGE"}, "build_swap", quote, "only these routes"),
        ({"UNISWAP_MAX_INPUT_BASE_UNITS": "9"}, "build_swap", quote, "at most 9"),
        ({"ELIZA_UNISWAP_REQUIRE_CONFIRMATION": "1"}, "build_swap", quote, '"confirm": true'),
        ({"ELIZA_UNISWAP_SKILLS_ENABLED": "0"}, "quote", asked, "is off"),
        ({"UNISWAP_API_KEY": ""}, "quote", asked, "UNISWAP_API_KEY"),
    ]:
        user = await connect(**variables)
        assert cause in await user.say(f"/uniswap {skill} {json.dumps(body)}")
    assert len(api.requests) == sent
