"""Carrying an agent's XMTP database to another shard, through Postgres."""

import asyncio
import os
import time
from pathlib import Path

from bridge import Database
from orchestrator.lease import Lease

_PART = 4 << 20
_SUFFIXES = ("", "-wal", ".sqlcipher_salt")


def _set_aside(database: Path) -> None:
    """Opened again, an old copy would fork the agent's groups. It is kept under another name."""
    stamp = time.time_ns() // 10**6
    for suffix in (*_SUFFIXES, "-shm"):
        if (path := Path(f"{database}{suffix}")).exists():
            path.rename(f"{path}.moved.{stamp}")


async def send(db: Database, lease: Lease, agent: str, database: Path | None) -> None:
    """Upload a closed database and hand the agent over, in one commit."""
    paths = [Path(f"{database}{suffix}") for suffix in _SUFFIXES] if database else []
    parts = {"agent": agent}
    # Parts go one by one, so that the lease's row is pinned only for the hand-over.
    if any(path.exists() for path in paths):
        async with db.transaction() as tx:
            await lease.fence(tx)
            await tx.rows("delete from vaultline.moving_files where agent = :agent", **parts)
    for path in filter(Path.exists, paths):
        with path.open("rb") as file:
            part = 0
            while data := await asyncio.to_thread(file.read, _PART):
                async with db.transaction() as tx:
                    await lease.fence(tx)
                    await tx.rows(
                        "insert into vaultline.moving_files values (:agent, :name, :part, :data)",
                        name=path.name,
                        part=part,
                        data=data,
                        **parts,
                    )
                part += 1
    async with db.transaction() as tx:
        await lease.fence(tx)
        await tx.rows(
            """update vaultline.agents set shard = moving_to, moving_to = null
               where agent = :agent and moving_to is not null""",
            **parts,
        )
    if database:
        _set_aside(database)


async def receive(db: Database, lease: Lease, agent: str, database: Path) -> None:
    """Write out the files that came for this agent, if any did, before it opens them."""
    parts = await db.rows(
        "select name, part from vaultline.moving_files where agent = :agent order by name, part",
        agent=agent,
    )
    if not parts:
        return
    _set_aside(database)
    for name, part in parts:
        data = await db.value(
            """select data from vaultline.moving_files
               where agent = :agent and name = :name and part = :part""",
            agent=agent,
            name=name,
            part=part,
        )
        await asyncio.to_thread(_append, database.with_name(Path(name).name), data)
    async with db.transaction() as tx:
        await lease.fence(tx)
        await tx.rows("delete from vaultline.moving_files where agent = :agent", agent=agent)


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
