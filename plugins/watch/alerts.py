"""A watch's life: a row, and a job that checks it until it has something to say."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from bridge import Chat, Count, Job, Number, Plugin, Refusal, Settings, Transaction, Turn
from plugins.watch.gauges import Gauge

DAYS = 30
_EACH = 10  # for one sender in one chat
_FAILURES = 30  # checks in a row, after which the chat hears that the watch is blind
_ONE = "agent = :agent and chat = :chat and number = :number"


class WatchSettings(Settings):
    """Watches"""

    watch_interval_seconds: Number = 60
    """How often each watch reads the chain."""
    watch_max_per_agent: Count = 200
    """The most watches that one agent keeps, over all of its chats."""


plugin = Plugin(
    "watch",
    "Hear when a price or a balance passes a threshold.",
    settings=[WatchSettings],
    migrations=Path(__file__).with_name("migrations"),
)


@dataclass(frozen=True, slots=True)
class Condition:
    gauge: Gauge
    above: Fraction | None
    below: Fraction | None

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Self:
        above, below = (Fraction(stored[k]) if stored[k] else None for k in ("above", "below"))
        return cls(Gauge(**stored["gauge"]), above, below)

    @property
    def words(self) -> str:
        limits = {"above": self.above, "below": self.below}
        sides = [f"{side} {self.gauge.show(n, None)}" for side, n in limits.items() if n]
        return f"{self.gauge.subject} goes {' or '.join(sides)}"

    def passed(self, value: Fraction) -> str | None:
        """A sentence, if the value is past a threshold."""
        if self.above and value > self.above:
            side = f"above {self.gauge.show(self.above, None)}"
        elif self.below and value < self.below:
            side = f"below {self.gauge.show(self.below, None)}"
        else:
            return None
        return f"{self.gauge.subject} is {self.gauge.show(value)}, which is {side}."


async def start(turn: Turn, condition: Condition) -> int:
    settings, counters = turn.settings(WatchSettings), turn.state("watch.numbers")
    number: int = await counters.get(turn.chat.id, 0) + 1
    counters.set(turn.chat.id, number)
    who = {"agent": turn.agent.id, "chat": turn.chat.id, "sender": turn.sender.id}

    async def store(tx: Transaction) -> None:
        await tx.rows(
            "select pg_advisory_xact_lock(hashtextextended('watch ' || :agent, 0))", **who
        )
        (counts,) = await tx.rows(
            """select count(*) total, count(*) filter (where chat = :chat and sender = :sender) own
               from vaultline.watches where agent = :agent and expires_at > now()""",
            **who,
        )
        if counts.own >= _EACH:
            raise Refusal(f"You have {_EACH} watches here, the most allowed. /unwatch one first.")
        if counts.total >= settings.watch_max_per_agent:
            raise Refusal("I keep as many watches as my operator allows, so I cannot add this one.")
        await tx.rows(
            """insert into vaultline.watches values (:agent, :chat, :number, :sender,
                   cast(:condition as jsonb), now() + make_interval(days => :days))""",
            number=number,
            condition=json.dumps(asdict(condition), default=str),
            days=DAYS,
            **who,
        )

    turn.on_commit(store)
    args = {"chat": asdict(turn.chat), "number": number, "failures": 0}
    turn.defer(check, args, key=f"{turn.chat.id}/{number}", delay=settings.watch_interval_seconds)
    return number


@plugin.task(attempts=100)
async def check(job: Job) -> None:
    chat, number = Chat(**job.args["chat"]), job.args["number"]
    which = {"agent": job.agent.id, "chat": chat.id, "number": number}
    row = await job.db.row(
        f"select condition, expires_at < now() as over from vaultline.watches where {_ONE}", **which
    )
    if not row:
        return
    condition, failures, news = Condition.restore(row.condition), 0, None
    if row.over:
        news = f"{DAYS} days have passed, and I did not see that {condition.words}."
    else:
        try:
            news = condition.passed(await condition.gauge.read(job))
        except Refusal as refusal:
            if (failures := job.args["failures"] + 1) == _FAILURES:
                text = f"Watch {number} cannot be checked for now, and I keep trying. {refusal}"
                job.post(chat, text, key=f"watch/{job.key}/blind")
    if not news:
        delay = job.settings(WatchSettings).watch_interval_seconds
        job.defer(check, job.args | {"failures": failures}, key=job.key, delay=delay)
        return

    async def forget(tx: Transaction) -> None:
        await tx.rows(f"delete from vaultline.watches where {_ONE}", **which)

    job.on_commit(forget)
    job.post(chat, f"Watch {number}: {news} This watch has ended.", key=f"watch/{job.key}")
