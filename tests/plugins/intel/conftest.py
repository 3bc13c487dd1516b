from contextlib import AsyncExitStack

import pytest

from bridge import Sender
from bridge.testing import Kit
from plugins import intel


@pytest.fixture
def user(chain):
    return chain.account(eth=2).address


@pytest.fixture
async def start(chain, user):
    """A chat with `user`, in which the given stand-ins have their keys."""
    async with AsyncExitStack() as stack:

        async def start(*sources, db=None, **env):
            given = {name: value for source in sources for name, value in source.env.items()}
            env = chain.env | given | {"INTEL_TIMEOUT_MS": "25000"} | env
            kit = await stack.enter_async_context(Kit(intel.plugin, env=env, db=db))
            kit.sender = Sender(id="user", wallets=(user.lower(),))
            return kit

        yield start
