"""Ways to hold a process still at each step of a transfer, all from outside it."""

import asyncio
import threading
from contextlib import asynccontextmanager
from functools import partial

from tests.support.worker import until


class Traps:
    """`async with traps.at(STEP) as reached`, then `await reached()` and kill or pause."""

    def __init__(self, db, rpc, privy):
        self.db, self.rpc, self.privy = db, rpc, privy

    def at(self, step):
        return STEPS[step][1](self)

    @asynccontextmanager
    async def _rpc(self, method, forwarded=False):
        reached, over = asyncio.Event(), asyncio.Event()

        async def hold(forward, body):
            if forwarded:
                await forward()
            reached.set()
            await over.wait()

        self.rpc.on[method] = hold
        try:
            yield partial(until, reached.is_set)
        finally:
            del self.rpc.on[method]
            over.set()

    @asynccontextmanager
    async def _signer(self):
        """Holds the first signature only, and hands it over at the end."""
        reached, over, answer = threading.Event(), threading.Event(), self.privy.answer

        def hold(*request):
            reply = answer(*request)
            if not reached.is_set():
                reached.set()
                over.wait()
            return reply

        self.privy.answer = hold
        try:
            yield partial(until, reached.is_set)
        finally:
            del self.privy.answer
            over.set()

    @asynccontextmanager
    async def _write(self, event, table, when="true"):
        await self.db.rows(
            f"""create or replace function hold() returns trigger language plpgsql
                as 'begin perform pg_advisory_xact_lock_shared(7); return new; end';
                create trigger hold after {event} on vaultline.{table}
                for each row when ({when}) execute function hold()"""
        )
        waiting = """select count(*) from pg_locks l join pg_database d on d.oid = l.database
                     where objid = 7 and not granted and datname = current_database()"""
        async with self.db.transaction() as tx:
            await tx.rows("set local idle_in_transaction_session_timeout = 0")
            await tx.rows("select pg_advisory_xact_lock(7)")
            yield partial(until, lambda: self.db.value(waiting))
        await self.db.rows(f"drop trigger hold on vaultline.{table}")


def _state(state):
    return lambda t: t._write("update", "transfers", f"new.state = '{state}'")


# Each step's phase, and its trap.
STEPS = {
    "simulating": ("ask", lambda t: t._rpc("eth_simulateV1")),
    "storing the proposal": ("ask", lambda t: t._write("insert", "transfers")),
    "reserving the cap": ("confirm", lambda t: t._write("insert or update", "spending")),
    "storing the confirmation": ("confirm", _state("confirmed")),
    "choosing the nonce": ("job", lambda t: t._rpc("eth_getTransactionCount")),
    "signing": ("job", lambda t: t._signer()),
    "storing the signature": ("job", lambda t: t._write("insert", "transfer_signatures")),
    "before the broadcast": ("job", lambda t: t._rpc("eth_sendRawTransaction")),
    "before the broadcast's reply": ("job", lambda t: t._rpc("eth_sendRawTransaction", True)),
    "recording the broadcast": ("job", _state("broadcast")),
    "reading the receipt": ("job", lambda t: t._rpc("eth_getTransactionReceipt", True)),
    "recording the receipt": ("job", _state("mined")),
    "posting the outcome": ("job", lambda t: t._write("update", "transfers", "new.announced")),
}
