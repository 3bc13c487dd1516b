"""Stand-ins for Etherscan, Blockscout, DeBank and WalletLabels, each after its own reference."""

from collections import defaultdict

import pytest

from tests.support.stand_in import StandIn, route

KEY = "s3cret-key"


class Explorer(StandIn):
    """Errors and empty lists are HTTP 200 with status 0."""

    chain_parameter, prefix = "chainid", "ETHERSCAN"

    def __init__(self):
        super().__init__()
        self.transfers = defaultdict(list)  # by chain and action
        self.tags, self.tokens, self.logs = {}, defaultdict(list), []
        self.free = False  # then only Ethereum, and no name tags

    @property
    def env(self):
        return {f"{self.prefix}_API_URL": f"{self.url}/v2/api", f"{self.prefix}_API_KEY": KEY}

    def transfer(self, chain_id, sender, to, wei, block, *, internal=False, **more):
        """Block N is N days into 2024."""
        row = {"blockNumber": block, "timeStamp": 1_704_067_200 + 86_400 * block, "value": wei}
        row |= {"from": sender.lower(), "to": to.lower(), "contractAddress": "", "isError": 0}
        action = "txlistinternal" if internal else "txlist"
        self.transfers[chain_id, action].append({k: str(v) for k, v in (row | more).items()})

    @staticmethod
    def error(text):
        return {"status": "0", "message": "NOTOK", "result": text}

    def throttle(self, times=1):
        self.fail(200, self.error("Max calls per sec rate limit reached (3/sec)"), times=times)

    @route("GET", "/v2/api")
    async def api(self, request):
        query = request.query
        if query.get("apikey") != KEY:
            return self.error(f"Invalid API Key (#err2)|{query.get('apikey')}")
        if self.chain_parameter not in query:
            return self.error("Missing or unsupported chainid parameter (required for v2 api)")
        chain_id, action = int(query[self.chain_parameter]), query["action"]
        if self.free and (chain_id != 1 or action == "getaddresstag"):
            return self.error("Free API access is not supported. Please upgrade your api plan.")
        if (rows := self._rows(chain_id, f"{query['module']}.{action}", query)) is None:
            return self.error("Error! Missing Or invalid Action name")
        size, page = int(query.get("offset", 1000)), int(query.get("page", 1))
        if rows := rows[(page - 1) * size : page * size]:
            return {"status": "1", "message": "OK", "result": rows}
        what = "transactions" if action.startswith("txlist") else "records"
        return {"status": "0", "message": f"No {what} found", "result": []}

    def _rows(self, chain_id, action, query):
        address = query.get("address", "").lower()
        if action in ("account.txlist", "account.txlistinternal"):
            rows = self.transfers[chain_id, query["action"]]
            rows = [r for r in rows if address in (r["from"], r["to"], r["contractAddress"])]
            return sorted(rows, key=lambda r: int(r["blockNumber"]), reverse=query["sort"] != "asc")
        if action == "logs.getLogs" and query["topic0_1_opr"] == "and":
            return [
                log
                for log in self.logs
                if log["topics"][:2] == [query["topic0"], query["topic1"]]
                and int(log["blockNumber"], 16) >= int(query["fromBlock"])
            ]
        if (self.prefix, action) == ("ETHERSCAN", "nametag.getaddresstag"):
            return self.tags.get(address, [])
        if (self.prefix, action) == ("BLOCKSCOUT", "account.tokenlist"):
            return self.tokens[address]
        return None


class Blockscout(Explorer):
    chain_parameter, prefix = "chain_id", "BLOCKSCOUT"


class DeBank(StandIn):
    def __init__(self):
        super().__init__()
        self.tokens, self.protocols = [], []

    @property
    def env(self):
        return {"DEBANK_API_URL": f"{self.url}/v1", "DEBANK_ACCESS_KEY": KEY}

    def token(self, chain, id, symbol, amount, price, **more):
        row = {"id": id, "chain": chain, "symbol": symbol, "amount": amount, "price": price}
        self.tokens.append(row | {"is_verified": True, "is_core": True} | more)

    @route("GET", "/v1/{path:.*}")
    async def api(self, request):
        if request.headers.get("AccessKey") != KEY:
            return self.reply({"message": "You are not authorized to access the URL"}, 401)
        everything = request.query.get("is_all") != "false"
        return {
            "account/units": {"balance": 1000, "stats": []},
            "user/all_token_list": [t for t in self.tokens if everything or t["is_core"]],
            "user/all_simple_protocol_list": self.protocols,
        }[request.match_info["path"]]


class WalletLabels(StandIn):
    def __init__(self):
        super().__init__()
        self.labels = {}

    @property
    def env(self):
        return {"WALLET_LABELS_API_URL": self.url, "WALLET_LABELS_API_KEY": KEY}

    @route("GET", "/base/label")
    async def label(self, request):
        if request.headers.get("x-api-key") != KEY:
            return self.reply({"message": "Unauthorized"}, 401)
        if not request.query.get("address"):
            return {"message": "Bad request: 'address' parameter missing"}
        return {"data": self.labels.get(request.query["address"].lower(), [])}


def _fixture(name, kind):
    @pytest.fixture(name=name)
    async def running():
        async with kind() as server:
            yield server

    return running


etherscan = _fixture("etherscan", Explorer)
blockscout = _fixture("blockscout", Blockscout)
debank = _fixture("debank", DeBank)
wallet_labels = _fixture("wallet_labels", WalletLabels)
