"""`vaultline run`: serve the probes, wait for the lease, and consume while it is held."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import AsyncExitStack, closing, suppress

import structlog

from bridge import Database, Host, Outage, describe
from bridge.registry import Registry
from orchestrator import health, hosting, legacy, logs, postgres, resources
from orchestrator.directory import Directory, is_full
from orchestrator.lease import Lease
from orchestrator.plan import Plan
from orchestrator.status import WorkerStatus
from orchestrator.waiting import first_of, outlast, pause

log = structlog.get_logger()


async def run(env: Mapping[str, str]) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    plan = Plan(env)
    registry = hosting.checked_plugins(plan) if plan.process.consumes else None
    plan.require()
    legacy.refuse_unsupported(env)
    logs.configure(env)
    for finding in plan.findings:
        log.warning("setting_ignored", variable=finding.variable, detail=finding.message)
    status = WorkerStatus(plan)
    async with health.serve(status):
        log.info("worker_started", mode=plan.mode, port=plan.process.port, shard=plan.lease.shard)
        if registry is None:
            await stop.wait()
        else:
            if not plan.xmtp.xmtp_suppress_log_noise:
                os.environ.setdefault("RUST_LOG", "info")
            resources.prepare()
            await first_of(work(status, registry, stop), resources.return_freed_memory())
    log.info("worker_stopped")


async def work(status: WorkerStatus, registry: Registry, stop: asyncio.Event) -> None:
    plan = status.plan
    async with AsyncExitStack() as stack:
        directory = Directory(plan.directory, plan.process.max_concurrent_turns)
        stack.enter_context(closing(directory))
        url = await stack.enter_async_context(hosting.database_url(plan))
        status.host = host = await stack.enter_async_context(hosting.open_host(plan, registry, url))
        # The lease has connections of its own, so that busy turns cannot make it lapse.
        lease_db = postgres.connect(url, plan.postgres, size=2)
        stack.push_async_callback(lease_db.aclose)
        await first_of(
            _serve(host, lease_db, status, directory, stop), _watch(lease_db, status, stop)
        )


async def _watch(db: Database, status: WorkerStatus, stop: asyncio.Event) -> None:
    """Keep readiness true to the database and the disk."""
    while True:
        status.stopping = stop.is_set()
        # Not cancelled when slow: cancelling a query on a dead link takes longer still.
        ping = asyncio.ensure_future(db.value("select 1"))
        try:
            if not (await asyncio.wait([ping], timeout=3))[0]:
                status.db_error = "the database does not answer"
            await ping
            status.db_error = None
        except Outage as error:
            if status.db_error != describe(error):
                log.warning(
                    "db_unavailable", variable=status.plan.database_variable, error=describe(error)
                )
            status.db_error = describe(error)
        if not (directory := status.plan.directory).exists():
            status.storage_error = "XMTP_DB_DIRECTORY is gone"
        else:
            status.storage_error = "XMTP_DB_DIRECTORY is full" if is_full(directory) else None
        await (asyncio.sleep(0.5) if stop.is_set() else pause(stop, 0.5))


async def _serve(
    host: Host, lease_db: Database, status: WorkerStatus, directory: Directory, stop: asyncio.Event
) -> None:
    from orchestrator.tenure import consume  # loads libxmtp, which a standby does without

    async def prepare() -> None:
        if applied := await outlast(lambda: hosting.upgrade(host)):
            log.info("migrated", owners=applied)
        if not directory.try_lock():
            log.info("waiting_for_directory", detail="another worker is using XMTP_DB_DIRECTORY")
            while not directory.try_lock():
                await asyncio.sleep(0.1)

    await first_of(prepare(), stop.wait())
    while not stop.is_set():
        status.lease = lease = Lease(lease_db, status.plan.lease, status.plan.process.role)
        dead = directory.succeed(lease.owner)
        try:
            await first_of(_take(lease, dead), stop.wait())
            if not stop.is_set():
                log.info("lease_taken", owner=lease.owner)
                await first_of(lease.keep(), consume(host, status, directory, lease, dead, stop))
        finally:
            if lease.lost.is_set():
                log.warning("lease_lost", owner=lease.owner)
            with suppress(Outage, TimeoutError):
                await asyncio.wait_for(lease.release(), 2)


async def _take(lease: Lease, dead: list[str]) -> None:
    if not await outlast(lambda: lease.take(dead)):
        log.info("waiting_for_lease", detail="another worker holds it")
        while not await outlast(lambda: lease.take(dead)):
            await asyncio.sleep(0.25)
