"""Putting a `Host` together: the database, the plugins and the ports that any process has."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy.exc import DBAPIError

from bridge import Database, Host, Outage, Secrets, SettingError, VaultlineError, migrate
from bridge.postgres import PostgresStore
from bridge.registry import Registry
from orchestrator import agents, environment, housekeeping, legacy, logs, postgres
from orchestrator.loader import load_plugins, migrate_outside
from orchestrator.plan import Plan
from orchestrator.sealing import PostgresSecrets, secrets_keyring
from orchestrator.settings import KeySettings
from plugins.onchain.vaults import Roster

T = TypeVar("T")


def migrations(registry: Registry) -> dict[str, Path]:
    """In the order that they run: a plugin's may rely on the core's and the worker's tables."""
    own = Path(__file__).with_name("migrations")
    return {"core": migrate.CORE, "orchestrator": own} | registry.migrations


async def upgrade(host: Host) -> list[str]:
    try:
        applied = await migrate.upgrade(host.db, migrations(host.registry))
    except DBAPIError as error:
        # These come from our own schema statements, which hold no one's data.
        cause = str(error.orig).splitlines()[0]
        raise VaultlineError(f"the database of DATABASE_URL refused a migration: {cause}") from None
    await migrate_outside(host)
    return applied


def checked_plugins(plan: Plan) -> Registry:
    """The worker's plugins. What is wrong in their settings joins the plan's findings."""
    registry = load_plugins(plan.env)
    registry.add(housekeeping.plugin)
    for plugin in registry.plugins.values():
        for kind in plugin.settings:
            plan.read(kind)
    return registry


@asynccontextmanager
async def database_url(plan: Plan) -> AsyncIterator[str]:
    if plan.embeds_postgres:
        from orchestrator.devnet.postgres import embedded_postgres

        async with embedded_postgres(plan.directory / "postgres") as url:
            yield url
    elif chosen := plan.postgres.chosen():
        yield chosen[1]
    else:
        raise SettingError("DATABASE_URL is not set")


def make_host(plan: Plan, registry: Registry, db: Database) -> Host:
    host = Host(plan.env, registry, PostgresStore(db), db)
    host.provide(Roster, agents.PostgresRoster(db, plan))
    keys = host.settings(KeySettings)
    if keys.secrets_encryption_key or keys.xmtp_agent_key_encryption_key:
        host.provide(Secrets, PostgresSecrets(db, secrets_keyring(keys)))
    return host


@asynccontextmanager
async def open_host(
    plan: Plan, registry: Registry | None = None, url: str | None = None
) -> AsyncIterator[Host]:
    """It connects on first use, and has not been migrated."""
    async with AsyncExitStack() as stack:
        url = url or await stack.enter_async_context(database_url(plan))
        idle_ms = max(1, plan.lease.agent_runtime_lock_stale_ms // 2)
        db = postgres.connect(url, plan.postgres, idle_ms=idle_ms)
        stack.push_async_callback(db.aclose)
        host = make_host(plan, registry or load_plugins(plan.env), db)
        stack.push_async_callback(host.aclose)
        yield host


def with_host(work: Callable[[Host], Awaitable[T]], *, migrated: bool = True) -> T:
    """Run a CLI command's work on the configured database."""
    plan = Plan(environment.load())
    legacy.refuse_unsupported(plan.env)
    logs.configure(plan.env, quiet=True)

    async def main() -> T:
        async with open_host(plan) as host:
            if migrated:
                await upgrade(host)
            return await work(host)

    try:
        return asyncio.run(main())
    except Outage as error:
        raise VaultlineError(
            f"{plan.database_variable}: {error}. `vaultline doctor` finds the cause."
        ) from None
