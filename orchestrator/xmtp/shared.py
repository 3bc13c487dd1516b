"""What all of a worker's consumers share while it holds the lease."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import partial

from bridge import Host
from orchestrator.lease import Lease
from orchestrator.ledger import Ledger
from orchestrator.plan import Plan
from orchestrator.status import WorkerStatus
from orchestrator.turns import Turns
from orchestrator.xmtp.budget import Budget
from orchestrator.xmtp.libxmtp import Client, Network

_WALLET_SECONDS = 60  # how long a wallet that was taken off an inbox may still count


@dataclass(slots=True, kw_only=True)
class Shared:
    plan: Plan
    host: Host
    lease: Lease
    ledger: Ledger
    turns: Turns
    network: Network
    budget: Budget
    status: WorkerStatus
    agent_addresses: frozenset[str] = frozenset()  # on any shard; agents do not answer them
    has_4626_memory: bool = False
    started_ns: int = field(default_factory=time.time_ns)
    opening: asyncio.Semaphore = field(default_factory=partial(asyncio.Semaphore, 8))
    syncing: asyncio.Semaphore = field(default_factory=partial(asyncio.Semaphore, 32))
    _wallets: OrderedDict[str, tuple[float, tuple[str, ...]]] = field(default_factory=OrderedDict)

    async def wallets(self, agent: str, client: Client, inbox_id: str) -> tuple[str, ...]:
        now = time.monotonic()
        while self._wallets and next(iter(self._wallets.values()))[0] < now:
            self._wallets.popitem(last=False)
        if inbox_id not in self._wallets:
            await self.budget.spend(agent, 1)
            wallets = await client.wallets(inbox_id)
            self._wallets[inbox_id] = (time.monotonic() + _WALLET_SECONDS, wallets)
        return self._wallets[inbox_id][1]
