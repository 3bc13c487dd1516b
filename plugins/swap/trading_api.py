"""Uniswap's trading API, as a second bidder for a route. Nothing that it says is taken on trust."""

from fractions import Fraction
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from bridge import Http, Refusal, Source, Turn, WalletCall, clean
from plugins.onchain import Chain, router
from plugins.swap.offers import Offer, Order
from plugins.swap.settings import SwapSettings, api_address

T = TypeVar("T")
NAME = "Uniswap's trading API"
_ANYONE = "0x" + "aa" * 20  # a swapper for a quote that nobody will sign


class _Output(BaseModel):
    amount: int = Field(gt=0)


class _Classic(BaseModel):
    output: _Output
    impact: float = Field(alias="priceImpact", allow_inf_nan=False)  # in percent


class _Quoted(BaseModel):
    routing: str
    quote: dict[str, Any]


class _Transaction(BaseModel):
    to: str
    data: str = Field(pattern=r"^0x([0-9a-fA-F]{2})+$")


class _Built(BaseModel):
    swap: _Transaction


async def post(turn: Turn, path: str, body: Any, shape: type[T], timeout: float = 5) -> T:
    settings = turn.settings(SwapSettings)
    key = settings.uniswap_api_key.get_secret_value() if settings.uniswap_api_key else ""
    source = Source(
        name=NAME,
        url=settings.uniswap_trade_api_base,
        headers={"x-api-key": key, "x-universal-router-version": "2.0"},
        per_second=6,
        timeout=timeout,
    )
    response = await turn.use(Http).request(
        source, "POST", path, json=body, retry=path != "/plan", accept=(400, 404, 422)
    )
    if response.status < 300:
        return response.parse(shape)
    error = response.parse(dict[str, Any])
    fields = ("detail", "message", "error", "errorCode")
    said = str(next(filter(None, map(error.get, fields)), f"HTTP {response.status}"))
    raise Refusal(f'{NAME} says "{clean(said.replace(key, "…"), 160)}".')


async def from_api(turn: Turn, order: Order) -> Offer:
    chain = turn.use(Chain)
    target = chain.book.contract("uniswap_universal_router")
    request = {
        "type": "EXACT_INPUT",
        "amount": str(order.units),
        "tokenIn": api_address(order.sell.address),
        "tokenOut": api_address(order.buy.address),
        "tokenInChainId": chain.id,
        "tokenOutChainId": chain.id,
        "swapper": order.account or _ANYONE,
        "slippageTolerance": int(order.slippage * 10_000) / 100,
        "protocols": ["V2", "V3", "V4"],  # UniswapX takes a signed order, which is not a call
    }
    quoted = await post(turn, "/quote", request, _Quoted)
    turn.settings(SwapSettings).require_route(quoted.routing)
    if quoted.routing != "CLASSIC":
        raise Refusal(f"{NAME} offered a route that a wallet request cannot carry.")
    try:
        quote = _Classic.model_validate(quoted.quote)
    except ValidationError:
        raise Refusal(f"{NAME} sent a quote that I cannot read.") from None

    async def build(deadline: int) -> tuple[list[WalletCall], int]:
        body = {"quote": quoted.quote, "deadline": deadline}
        swap = (await post(turn, "/swap", body, _Built)).swap
        steps = router.commands(swap.data)
        if swap.to.lower() != target or not steps:
            raise Refusal(f"{NAME} sent a call that is not a swap on Uniswap's router.")
        least = router.minimum(steps, order.account)
        # The API divides by 1 + slippage, and rounds each leg of a split route down.
        if not least or least + len(steps) < order.least(quote.output.amount):
            raise Refusal(f"{NAME} sent a swap with too low a minimum.")
        data = router.calldata(steps, deadline)
        call = WalletCall(to=target, data=data, value=order.value, description=order.words)
        allow = await router.approvals(
            turn, order.sell, order.account, target, order.units, deadline
        )
        return [*allow, call], least

    impact = max(Fraction(0), Fraction(quote.impact) / 100)
    return Offer(
        route=NAME, units_out=quote.output.amount, impact=impact, build=build, outside=True
    )
