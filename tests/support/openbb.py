"""A stand-in for openbb-api, after openbb-core's router and exception handlers."""

import pytest

from tests.support.stand_in import StandIn, route

PROVIDERS = {
    "equity/price/quote": ["fmp", "yfinance"],
    "equity/price/historical": ["fmp", "yfinance"],
    "news/company": ["fmp", "yfinance"],
    "equity/fundamental/ratios": ["fmp", "intrinio"],
    "economy/calendar": ["fmp", "tradingeconomics"],
}


class OpenBB(StandIn):
    def __init__(self):
        super().__init__()
        self.results = {}  # by path
        self.keyed = {"yfinance", "fmp"}

    @route("GET", "/api/v1/{path:.*}")
    async def command(self, request):
        path, provider = request.match_info["path"], request.query.get("provider")
        if path not in PROVIDERS:
            return self.reply({"detail": "Not Found"}, 404)
        if provider not in PROVIDERS[path]:
            kind = "literal_error" if provider else "missing"
            return self.reply({"detail": [{"type": kind, "loc": ["query", "provider"]}]}, 422)
        if provider not in self.keyed:
            return self.reply({"detail": f"Missing credential '{provider}_api_key'."}, 400)
        if not self.results.get(path):
            return self.reply(status=204)
        return {"results": self.results[path], "provider": provider, "warnings": None}


@pytest.fixture
async def openbb():
    async with OpenBB() as server:
        yield server
