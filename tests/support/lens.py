"""A stand-in for Lens's API, after the schema in lens-protocol/lens-sdk."""

import re
from collections import defaultdict

import pytest

from tests.support.stand_in import StandIn, route


class LensApi(StandIn):
    def __init__(self):
        super().__init__()
        self.accounts, self.follows, self.posts = [], [], defaultdict(list)

    @property
    def env(self):
        return {"LENS_API_URL": f"{self.url}/graphql"}

    def add(self, handle, owner="0x" + "0e" * 20, score=0, **metadata):
        account = {
            "address": f"0x{7_000_000 + len(self.accounts):040d}",
            "owner": owner,
            "score": score,
            "createdAt": "2025-04-04T10:00:00+00:00",
            "username": handle and {"value": f"lens/{handle}"},
            "metadata": {"name": None, "bio": None} | metadata if metadata else None,
        }
        self.accounts.append(account)
        return account

    @route("POST", "/graphql")
    async def graphql(self, http):
        body = await http.json()
        field = re.search(r"value: (\w+)\(", body["query"])[1]
        return {"data": {"value": self._resolve(field, body["variables"]["request"])}}

    def _resolve(self, field, request):
        if field == "account":
            wanted = {"value": f"lens/{request['username']['localName']}"}
            return next((a for a in self.accounts if a["username"] == wanted), None)
        if field == "accountsBulk":
            key, name = ("owner", "ownedBy") if "ownedBy" in request else ("address", "addresses")
            return [a for a in self.accounts if a[key].lower() in map(str.lower, request[name])]
        if field == "posts":
            return _page(self.posts[request["filter"]["authors"][0]], request)
        lists = {
            "followers": [
                {"follower": a} for a, b in self.follows if b["address"] == request["account"]
            ],
            "following": [
                {"following": b} for a, b in self.follows if a["address"] == request["account"]
            ],
        }
        if field == "accountStats":
            return {"graphFollowStats": {name: len(items) for name, items in lists.items()}}
        return _page(lists[field], request)


def _page(items, request):
    start = int(request.get("cursor") or 0)
    stop = start + {"TEN": 10, "FIFTY": 50}[request["pageSize"]]
    return {"items": items[start:stop], "pageInfo": {"next": str(stop) if items[stop:] else None}}


@pytest.fixture
async def lens_api():
    async with LensApi() as server:
        yield server
