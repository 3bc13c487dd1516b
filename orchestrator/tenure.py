"""All that runs under one holding of the lease."""

import asyncio
from contextlib import suppress
from functools import partial

from bridge import Groups, Host, Outage
from bridge.pipeline import Pipeline
from orchestrator import shards
from orchestrator.directory import Directory
from orchestrator.housekeeping import Retrier
from orchestrator.jobs import Jobs
from orchestrator.lease import Lease
from orchestrator.ledger import Ledger
from orchestrator.status import WorkerStatus
from orchestrator.supervisor import Supervisor
from orchestrator.turns import Turns
from orchestrator.waiting import first_of, outlast
from orchestrator.xmtp.budget import Budget
from orchestrator.xmtp.groups import XmtpGroups
from orchestrator.xmtp.libxmtp import Network
from orchestrator.xmtp.shared import Shared

_HAS_4626_MEMORY = """select coalesce(
    has_table_privilege(to_regclass('public.agent_message_memory'), 'select'), false)"""


async def consume(
    host: Host,
    status: WorkerStatus,
    directory: Directory,
    lease: Lease,
    dead: list[str],
    stop: asyncio.Event,
) -> None:
    """Run the agents until `stop`, and then finish the turns in hand. Cancelled, it just stops."""
    plan, db = status.plan, host.db
    turns = Turns(host.use(Pipeline), directory, plan.process.max_concurrent_turns)
    await outlast(partial(turns.recall, db))
    await outlast(partial(shards.announce, db, plan))

    def committed() -> None:
        jobs.wake()
        supervisor.check_outbox()

    def stuck(change: int) -> None:
        status.stuck_commits += change

    ledger = Ledger(db, lease, committed, stuck)
    supervisor = Supervisor(
        Shared(
            plan=plan,
            host=host,
            lease=lease,
            ledger=ledger,
            turns=turns,
            network=await Network.connect(plan.xmtp.url),
            budget=Budget(plan.xmtp),
            status=status,
            has_4626_memory=await outlast(partial(db.value, _HAS_4626_MEMORY)),
        )
    )
    host.provide(Groups, XmtpGroups(supervisor.mailbox))
    host.use(Retrier).retry = supervisor.retry
    jobs = Jobs(host, lease.owner, supervisor.agent, fence=lease.fence, committed=committed)

    async def until_stopped() -> None:
        await stop.wait()
        grace = plan.process.shutdown_grace_seconds
        await asyncio.gather(
            supervisor.stop(grace),
            asyncio.wait_for(jobs.drain(), min(grace, 5)),
            return_exceptions=True,
        )
        with suppress(Outage, TimeoutError):
            await asyncio.wait_for(ledger.tidy(), 2)

    try:
        await first_of(until_stopped(), ledger.run(), supervisor.run(), jobs.run(dead))
    finally:
        await supervisor.stop(0)
        status.booted, status.agents = False, {}
