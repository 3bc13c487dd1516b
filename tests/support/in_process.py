"""A worker on the test's own loop: quicker than a process, where none has to be killed."""

import asyncio
from contextlib import asynccontextmanager

from tests.support.worker import free_port, until


@asynccontextmanager
async def running(deployment, ready=True, **env):
    """Give the worker's status. Leaving the block stops it as SIGTERM does."""
    from orchestrator import hosting, worker
    from orchestrator.plan import Plan
    from orchestrator.status import WorkerStatus

    plan = Plan(deployment.env | {"PORT": str(free_port())} | env)
    registry = hosting.checked_plugins(plan)
    plan.require()
    status, stop = WorkerStatus(plan), asyncio.Event()
    task = asyncio.create_task(worker.work(status, registry, stop))
    try:
        if ready:
            await until(lambda: task.done() or not status.obstacles())
        yield status
    finally:
        stop.set()
        await task
