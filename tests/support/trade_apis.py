"""Stand-ins for Uniswap's trading API and Zora's. Their calldata runs on Uniswap's real router.

They follow the trading API's OpenAPI schema and the types of @zoralabs/coins-sdk 0.6.0.
"""

import math

import pytest

from tests.support.stand_in import StandIn, route

ZERO = "0x" + "00" * 20
_KEY = "(address,address,uint24,int24,address)"
_CORE, _PERIPHERY = "@uniswap/v4-core/out", "@uniswap/v4-periphery/foundry-out"
_ROUTER = "@uniswap/universal-router/artifacts/contracts/UniversalRouter.sol/UniversalRouter.json"


class V4:
    """Uniswap v4 with pools of ETH and one token each, and the Universal Router."""

    def __init__(self, chain):
        self.chain, book, deploy = chain, chain.book["contracts"], chain.deploy_artifact
        self._manager = deploy(f"{_CORE}/PoolManager.sol/PoolManager.json", chain.deployer)
        at, name = self._manager.address, "PoolModifyLiquidityTest"
        self._seeder = deploy(f"{_CORE}/{name}.sol/{name}.json", at)
        self._quoter = deploy(f"{_PERIPHERY}/V4Quoter.sol/V4Quoter.json", at)
        unused = (ZERO, ZERO, bytes(32), bytes(32))
        positions = book["uniswap_v3_positions"]
        self.router = deploy(
            _ROUTER, (book["permit2"], book["weth"], *unused, at, positions, ZERO, ZERO)
        )

    def _key(self, token):
        return (ZERO, self.chain.token(token).address, 3000, 60, ZERO)

    def add_pool(self, token, units, wei):
        chain, key = self.chain, self._key(token)
        chain.mint(token, chain.deployer, 2 * units)
        chain.send(chain.token(token).functions.approve(self._seeder.address, 2 * units))
        chain.send(self._manager.functions.initialize(key, math.isqrt((units << 192) // wei)))
        position = (-887_220, 887_220, math.isqrt(units * wei), bytes(32))
        chain.send(self._seeder.functions.modifyLiquidity(key, position, b""), value=2 * wei)

    def quote(self, sell, buy, units):
        """None where there is no pool."""
        from web3.exceptions import ContractLogicError

        asked = (self._key(buy if sell == ZERO else sell), sell == ZERO, units, b"")
        try:
            return self._quoter.functions.quoteExactInputSingle(asked).call()[0]
        except ContractLogicError:
            return None

    def swap(self, sell, buy, units, least, recipient):
        """The router's command, and its input."""
        from eth_abi import encode

        key = self._key(buy if sell == ZERO else sell)
        params = [
            encode(
                [f"({_KEY},bool,uint128,uint128,bytes)"], [(key, sell == ZERO, units, least, b"")]
            ),
            encode(["address", "uint256"], [sell, units]),
            encode(["address", "address", "uint256"], [buy, recipient, 0]),
        ]
        return 0x10, encode(["bytes", "bytes[]"], [b"\x06\x0c\x0e", params])

    def execute(self, commands, *deadline):
        codes, inputs = zip(*commands, strict=True)
        return self.router.encode_abi("execute", [bytes(codes), list(inputs), *deadline])


class _Trader(StandIn):
    """`twist` replaces parts of the swap that it builds, as a faulty service might."""

    def __init__(self, v4):
        super().__init__()
        self.v4, self.twist = v4, {}

    def _call(self, before=(), deadline=(), **swap):
        swap = {name: self.twist.get(name, value) for name, value in swap.items()}
        commands = [*before, self.v4.swap(**swap), *self.twist.get("then", ())]
        value = self.twist.get("value", swap["units"] if swap["sell"] == ZERO else 0)
        return (
            self.twist.get("to", self.v4.router.address),
            self.v4.execute(commands, *deadline),
            value,
        )


class TradingApi(_Trader):
    key = "uniswap-test-key"
    routing = "CLASSIC"

    @property
    def env(self):
        return {"UNISWAP_API_KEY": self.key, "UNISWAP_TRADE_API_BASE": self.url + "/v1"}

    @route("POST", "/v1/{path:.+}")
    async def serve(self, request):
        if request.headers.get("x-api-key") != self.key:
            return self.reply({"errorCode": "Unauthorized", "detail": "Invalid API key"}, 401)
        body, path = await request.json(), request.match_info["path"]
        if path == "quote":
            return self._quote(body)
        return self._swap(body) if path == "swap" else {"requestId": "1", "answered": path}

    def _quote(self, body):
        needed = (
            "type",
            "amount",
            "tokenIn",
            "tokenOut",
            "tokenInChainId",
            "tokenOutChainId",
            "swapper",
        )
        if missing := [name for name in needed if name not in body]:
            detail = f'"{missing[0]}" is required'
            return self.reply({"errorCode": "RequestValidationError", "detail": detail}, 400)
        if not (out := self.v4.quote(body["tokenIn"], body["tokenOut"], int(body["amount"]))):
            return self.reply(
                {"errorCode": "ResourceNotFound", "detail": "No quotes available"}, 404
            )
        quote = {
            "chainId": body["tokenInChainId"],
            "swapper": body["swapper"],
            "input": {"token": body["tokenIn"], "amount": body["amount"]},
            "output": {"token": body["tokenOut"], "amount": str(self.twist.get("claim", out))},
            "slippage": body.get("slippageTolerance", 0.5),
            "tradeType": body["type"],
            "priceImpact": 0.31,
            "route": [],
        }
        return {"requestId": "1", "routing": self.routing, "quote": quote, "permitData": None}

    def _swap(self, body):
        quote = body["quote"]
        to, data, value = self._call(
            deadline=[body.get("deadline", 2**40)],
            sell=quote["input"]["token"],
            buy=quote["output"]["token"],
            units=int(quote["input"]["amount"]),
            least=int(quote["output"]["amount"])
            * 10_000
            // round(10_000 + quote["slippage"] * 100),
            recipient=quote["swapper"],
        )
        swap = {"to": to, "from": quote["swapper"], "data": data, "value": hex(value)}
        return {"requestId": "2", "swap": swap | {"chainId": quote["chainId"]}}


class ZoraApi(_Trader):
    def __init__(self, v4, factory):
        super().__init__(v4)
        self.factory, self.coins, self.balances = factory, {}, {}

    def list_coin(self, address, **fields):
        self.coins[address.lower()] = coin = {
            "id": address,
            "address": address.lower(),
            "name": "Sunrise",
            "symbol": "SUN",
            "coinType": "CONTENT",
            "platformBlocked": False,
            "totalSupply": "1000000000",
            "volume24h": "1520.5",
            "marketCap": "25000.12",
            "uniqueHolders": 42,
            "tokenPrice": {"priceInUsdc": "0.00002500012", "currencyAddress": ZERO},
        } | fields
        return coin

    @staticmethod
    def _page(nodes, query):
        start = int(query.get("after", 0))
        end = start + min(int(query["count"]), 4)  # it may give fewer than were asked for
        more = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"edges": [{"node": node} for node in nodes[start:end]], "pageInfo": more}

    @route("GET", "/coin")
    async def coin(self, request):
        found = self.coins.get(request.query["address"].lower())
        return {"zora20Token": found} if found else {}

    @route("GET", "/explore")
    async def explore(self, request):
        return {"exploreList": self._page(list(self.coins.values()), request.query)}

    @route("GET", "/profileBalances")
    async def profile_balances(self, request):
        if (held := self.balances.get(request.query["identifier"])) is None:
            return {}
        return {"profile": {"coinBalances": self._page(held, request.query) | {"count": len(held)}}}

    @route("POST", "/quote")
    async def quote(self, request):
        body = await request.json()
        sell, buy = (body[side].get("address", ZERO) for side in ("tokenIn", "tokenOut"))
        units = int(body["amountIn"])
        if not (out := self.v4.quote(sell, buy, units)):
            return self.reply(
                {"success": "false", "error": "No route", "errorType": "LIQUIDITY"}, 422
            )
        slot, words = b"\x77" * 96, "REPLACE_WITH_PERMIT_SIGNATURE_1"
        target, data, value = self._call(
            before=[] if sell == ZERO else [(0x0A, slot)],
            sell=sell,
            buy=buy,
            units=units,
            least=out * round((1 - body["slippage"]) * 10_000) // 10_000,
            recipient=body["recipient"],
        )
        data = data.replace(slot.hex(), words.ljust(2 * len(slot), "0"))
        details = {"token": sell, "amount": str(units), "expiration": 2**40, "nonce": 0}
        permit = {"details": details, "spender": target, "sigDeadline": str(2**40)}
        return {
            "success": True,
            "call": {"target": target, "data": data, "value": str(value)},
            "quote": {"amountOut": str(out), "slippage": body["slippage"]},
            "permits": [] if sell == ZERO else [{"permit": permit, "signature": words}],
        }

    @route("POST", "/create/content")
    async def create(self, request):
        body, w3 = await request.json(), self.factory.w3
        if body["currency"] == "CREATOR_COIN":
            return self.reply({"error": "Creator has no creator coin"}, 400)
        owner = w3.to_checksum_address(self.twist.get("recipient", body["creator"]))
        salt, named = w3.keccak(text=body["name"]), (body["name"], body["symbol"])
        args = [owner, [owner], body["metadata"]["uri"], *named, b"", ZERO, ZERO, b"", salt]
        to = self.twist.get("to", self.factory.address)
        return {
            "calls": [{"to": to, "data": self.factory.encode_abi("deploy", args), "value": "0"}],
            "predictedCoinAddress": self.factory.functions.addressOf(salt).call(),
        }


@pytest.fixture(scope="module")
def deployed_v4(anvil):
    from tests.support.chain import ChainKit

    chain = ChainKit(anvil)
    snapshot = chain.rpc("evm_snapshot")
    yield V4(chain)
    assert chain.rpc("evm_revert", snapshot)


@pytest.fixture
def v4(deployed_v4, chain):
    """Deployed once for a file. Each test gets it with no pools."""
    return deployed_v4
