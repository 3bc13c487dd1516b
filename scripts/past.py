"""Giving a stopped agent a long past, for the history benchmark."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path


async def invite(deployment, inbox, count):
    """Add the agent to that many real groups."""
    for number in range(count):
        if number % 100 == 0:
            client = (await deployment.user()).client
            print(f"{number} chats", file=sys.stderr, flush=True)
        await client.create_group("", [inbox])
        if number % 100 == 99:
            client.close()


async def store(deployment, agent, inbox, chat, numbers):
    """Add old, answered messages. Every tenth is in `chat`."""
    await deployment.sql(
        """with numbers as (
               select n, case when n % 10 = 0 then :chat else md5((n % 999)::text) end as chat
               from generate_series(cast(:first as int), cast(:last as int)) n),
           handled as (
               insert into vaultline.handled (mailbox, message_id, agent, chat, status, sent_ns)
               select :inbox, md5(n::text), :agent, chat, 'answered', n from numbers)
           insert into vaultline.memory
               (agent, chat, role, speaker, message_id, text, is_command)
           select :agent, chat, 'user', 'one', md5(n::text), '/ping ' || n, true from numbers""",
        chat=chat,
        first=numbers[0],
        last=numbers[-1],
        inbox=inbox,
        agent=agent,
    )
    await deployment.sql("analyze")
    [path] = Path(deployment.env["XMTP_DB_DIRECTORY"]).glob("*.db3")
    with closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("pragma cache_size = -1000000")
        groups = [row["id"] for row in db.execute("select id from groups")]
        sql = "select * from group_messages where kind = 1 and sender_inbox_id != ? limit 1"
        model = dict(db.execute(sql, [inbox]).fetchone())
        copies = (
            model
            | {
                "id": n.to_bytes(32),
                "group_id": groups[n % len(groups)] if n % 10 else bytes.fromhex(chat),
                "sent_at_ns": n + 1,
            }
            for n in numbers
        )
        names = ", ".join(f":{name}" for name in model)
        db.executemany(f"insert into group_messages ({', '.join(model)}) values ({names})", copies)
