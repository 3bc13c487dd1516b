"""A kit for testing plugins: a chat that runs the real pipeline with no transport."""

import asyncio
import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self

from bridge import core, migrate
from bridge.database import Database
from bridge.host import Host
from bridge.messages import Agent, Chat, Message, Reply, Sender, Text
from bridge.pipeline import Outcome, Pipeline
from bridge.plugin import Plugin
from bridge.postgres import PostgresStore
from bridge.registry import Registry
from bridge.store import Deferred, Effects, MemoryStore, Post
from bridge.turn import Job, post_memory


def shown(reply: Reply) -> str:
    return reply.text if isinstance(reply, Text) else f"[wallet request] {reply.preview}"


class Kit:
    """`async with Kit(plugin) as kit`. With `db`, it migrates that database and stores there."""

    def __init__(
        self, *plugins: Plugin, env: Mapping[str, str] | None = None, db: Database | None = None
    ) -> None:
        variables = {"ELIZA_RATE_LIMIT_MAX_MESSAGES": "100000", **(env or {})}
        store = PostgresStore(db) if db else MemoryStore()
        self.host = Host(variables, Registry([core.plugin, *plugins]), store, db)
        self.agent = Agent(id="0x" + "c0" * 20, address="0x" + "a9" * 20, name="agent")
        self.chat = Chat(id="chat")
        self.sender = Sender(id="member", wallets=("0x" + "11" * 20,))
        self.jobs: dict[tuple[str, str, str], Deferred] = {}
        self.posts: dict[tuple[str, str], Post] = {}
        self.error: str | None = None  # why the last message was set aside

    async def __aenter__(self) -> Self:
        if self.host.has_db:
            await migrate.upgrade(self.host.db, self.host.registry.migrations)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.host.aclose()

    async def send(self, text: str = "", **fields: Any) -> list[Reply]:
        """Handle one message. `fields` replace those of `Message`, such as `sender` or `chat`."""
        message = Message(
            id=uuid.uuid4().hex,
            chat=self.chat,
            sender=self.sender,
            sent_at=datetime.now(UTC),
            text=text,
        )

        async def commit(outcome: Outcome) -> None:
            await self._commit(outcome.effects)

        pipeline = self.host.use(Pipeline)
        outcome = await pipeline.handle(self.agent, replace(message, **fields), commit)
        self.error = outcome.error
        return outcome.replies

    async def say(self, text: str = "", **fields: Any) -> str:
        """Like `send`, with the replies as one text."""
        return "\n".join(shown(reply) for reply in await self.send(text, **fields))

    async def confirm(self, preview: str, **fields: Any) -> str:
        """Send the `/confirm CODE` that a preview asks for."""
        found = re.search(r"/confirm \w+", preview)
        assert found, f"no code in {preview!r}"
        return await self.say(found[0], **fields)

    async def run_jobs(self) -> list[str]:
        """Run each waiting job once, whatever its delay, and return what they posted."""
        before, tasks = len(self.posts), self.host.registry.tasks
        for key, waiting in list(self.jobs.items()):
            agent = replace(self.agent, id=waiting.agent)
            job = Job(self.host, agent, json.loads(waiting.args), waiting.key)
            async with asyncio.timeout(tasks[waiting.task].timeout):
                await tasks[waiting.task].handler(job)
            del self.jobs[key]
            await self._commit(job.effects)
        return [shown(r) for post in list(self.posts.values())[before:] for r in post.replies]

    async def _commit(self, effects: Effects) -> None:
        fresh = {(p.agent, p.key): p for p in effects.posts if (p.agent, p.key) not in self.posts}
        memory = [entry for post in fresh.values() for entry in post_memory(post)]
        await self.host.store.apply(replace(effects, memory=effects.memory + memory, jobs=[]))
        self.jobs |= {(job.task, job.agent, job.key): job for job in effects.jobs}
        self.posts |= fresh
