from datetime import UTC, datetime, timedelta

import pytest

from bridge import Chat, Plugin
from bridge.testing import Kit

GROUP = Chat(id="group", is_group=True)
plugin = Plugin("echo", "Repeats what is meant for the agent.")


@plugin.rule
async def echo(turn):
    return f"heard {turn.text}"


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("@agent how are you", "heard how are you"),
        ("@AGENT, /ping", "pong"),
        ("@keepr: gm", "heard gm"),
        ("what now, @bot?", "heard what now, @bot?"),
        ("@0x" + "A9" * 20 + " gm", "heard gm"),
        ("/ping", "pong"),
        *((text, "") for text in ("help", "send 5 to bob", "me@agent.org", "@agents gm")),
        *((text, "") for text in ("@agent.eth gm", "https://x.example/@agent", "/2 of us", "")),
    ],
)
async def test_in_a_group_only_commands_and_mentions_are_answered(text, reply):
    assert await Kit(plugin).say(text, chat=GROUP) == reply


async def test_a_direct_message_or_a_reply_needs_no_mention():
    kit = Kit(plugin)
    assert await kit.say("and you") == "heard and you"
    assert await kit.say("and you", chat=GROUP, for_agent=True) == "heard and you"


async def test_chatter_and_long_messages_are_not_remembered():
    kit = Kit(plugin, env={"ELIZA_MAX_INBOUND_CHARS": "10"})
    assert await kit.say("chatter", chat=GROUP) == await kit.say("x" * 11, chat=GROUP) == ""
    assert await kit.say("/ping 12345") == "That is too long. I read up to 10 characters."
    assert kit.host.store.memory == []
    assert await kit.say("/ping 1234") == "pong 1234"


async def test_a_flood_gets_one_notice_and_costs_only_its_sender():
    transcript = """
        ada: chatter is free
        ada: /ping 1
        agent: pong 1
        ada: /ping 2
        agent: pong 2
        ada: /ping 3
        agent: You are sending messages too fast. ...
        ada: /ping 4
        bob: /ping 5
        agent: pong 5
    """
    kit = Kit(env={"ELIZA_RATE_LIMIT_MAX_MESSAGES": "2"})
    await kit.plays(transcript, group=True)
    assert await kit.say("/ping", sender=kit.person("ada")) == "pong"
    later = datetime.now(UTC) + timedelta(seconds=61)
    assert await kit.say("/ping", sender=kit.person("ada"), chat=GROUP, sent_at=later) == "pong"


async def test_a_backlog_is_not_a_flood():
    kit = Kit(env={"ELIZA_RATE_LIMIT_MAX_MESSAGES": "2"})
    for age in range(20, 0, -1):
        assert await kit.say("/ping", sent_at=datetime.now(UTC) - timedelta(minutes=age)) == "pong"
