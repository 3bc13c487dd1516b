import pytest

from bridge.testing import Kit
from plugins import share


@pytest.mark.parametrize("line", ["/share", "/share metadata 0xabc", "/ShareOFT metadata 0xabc"])
async def test_it_says_that_it_is_out_of_scope(line):
    async with Kit(share.plugin) as kit:
        assert (await kit.say(line)).startswith("/share metadata is out of scope")
        assert "/share" not in await kit.say("/help")
