import asyncio
import time
import traceback
from dataclasses import replace
from email.utils import formatdate

import pytest
from pydantic import BaseModel

from bridge import SettingError, Settings
from bridge.http import BaseUrl, Http, Source, SourceFailed
from tests.support.stand_in import StandIn, route

KEY = "hunter2"


class Count(BaseModel):
    count: int


class Counter(StandIn):
    count = 0

    @route("*", "/count")
    async def next_count(self, request):
        self.count += 1
        return {"count": self.count, "padding": "x" * int(request.query.get("padding", 0))}


@pytest.fixture
async def server():
    async with Counter() as counter:
        yield counter


@pytest.fixture
async def http():
    client = Http(None)
    yield client
    await client.aclose()


@pytest.fixture
def source(server):
    return Source(name="Counter", url=server.url, query={"apikey": KEY}, per_second=1000)


async def failure(call):
    with pytest.raises(SourceFailed) as raised:
        await call
    assert KEY not in "".join(traceback.format_exception(raised.value))
    return raised.value


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (401, f"bad key {KEY}", "Counter refused my key (HTTP 401)."),
        (302, None, "Counter refused the request (HTTP 302)."),
        (200, f"<html>{KEY}", "Counter sent a reply that I cannot read."),
        (200, {"count": KEY}, "Counter sent a reply that I cannot read."),
    ],
)
async def test_a_failure_names_the_source_and_is_not_kept(http, server, source, status, body, said):
    server.fail(status, body, {"Location": f"{server.url}/count"})
    assert str(await failure(http.get(source, "/count", Count, cache=60))) == said
    assert await http.get(source, "/count", Count, cache=60) == Count(count=1)
    assert [seen.query for seen in server.requests] == [{"apikey": KEY}] * 2


async def test_a_read_is_tried_three_times(http, server, source):
    server.fail(503, headers={"Retry-After": "0"}, times=5)
    assert (await failure(http.get(source, "/count", Count))).status == 503
    assert (await http.get(source, "/count", Count)).count == 1
    assert len(server.requests) == 6


async def test_retry_after_is_waited_out(http, server, source):
    server.fail(429, headers={"Retry-After": "0.4"})
    start = time.monotonic()
    assert (await http.get(source, "/count", Count)).count == 1
    assert time.monotonic() - start >= 0.4


@pytest.mark.parametrize("as_date", [False, True])
async def test_a_long_retry_after_holds_back_every_caller(http, server, source, as_date):
    pause = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    server.fail(429, headers={"Retry-After": pause})
    for _ in range(2):
        assert "limiting" in str(await failure(http.get(source, "/count", Count)))
    assert len(server.requests) == 1


async def test_a_post_is_sent_once_and_says_whether_it_may_have_counted(http, server, source):
    server.drop()
    assert (await failure(http.post(source, "/count", Count, json={}))).maybe_done
    server.fail(500)
    assert (await failure(http.post(source, "/count", Count, json={}))).maybe_done
    server.fail(429)
    assert not (await failure(http.post(source, "/count", Count, json={}))).maybe_done
    assert (server.count, len(server.requests)) == (1, 3)


async def test_a_server_that_is_gone_did_nothing(http):
    async with Counter() as gone:
        source = Source(name="Counter", url=gone.url, query={"apikey": KEY})
    failed = await failure(http.post(source, "/count", Count))
    assert (str(failed), failed.maybe_done) == ("Counter could not be reached.", False)


async def test_time_and_size_are_bounded(http, server, source):
    long = http.get(replace(source, max_bytes=999), "/count", Count, query={"padding": 1000})
    assert "too long" in str(await failure(long))
    server.hang()
    assert "in time" in str(await failure(http.get(replace(source, timeout=0.1), "/count", Count)))


async def test_callers_share_one_rate_limit(http, source):
    start = time.monotonic()
    await asyncio.gather(
        *(http.get(replace(source, per_second=20), "/count", Count) for _ in range(5))
    )
    assert time.monotonic() - start >= 0.2


async def test_one_question_is_asked_once_for_each_key(http, server, source):
    await asyncio.gather(*(http.get(source, "/count", Count, cache=60) for _ in range(10)))
    assert server.count == 1
    other = replace(source, query={"apikey": "other"})
    assert (await http.get(other, "/count", Count, cache=1e-9)).count == 2
    assert (await http.get(other, "/count", Count, cache=1e-9)).count == 3


async def test_the_cache_forgets_the_oldest_when_full(http, source):
    async def ask(number):
        query = {"padding": 1_900_000 + number}
        return (await http.get(source, "/count", Count, query=query, cache=60)).count

    assert [await ask(number) for number in (1, 2, 3, 4, 5, 5, 1)] == [1, 2, 3, 4, 5, 5, 6]


@pytest.mark.parametrize("url", ["api.example", "ftp://a", "https://a:x", f"https://a?k={KEY}"])
def test_a_bad_base_url_names_its_variable(url):
    class Urls(Settings):
        some_url: BaseUrl

    with pytest.raises(SettingError, match=r"^SOME_URL should be an http"):
        Urls.read({"SOME_URL": url})
