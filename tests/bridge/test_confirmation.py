from datetime import UTC, datetime, timedelta

import pytest

from bridge import Button, Chat, Effect, Plugin, Role, Text, Turn
from bridge.testing import Kit

plugin = Plugin("door", "A door.")
NOTHING = "Nothing of yours here is waiting"


@plugin.action()
async def opened(turn, args):
    return f"Opened {args['door']}."


@plugin.action(role=Role.ADMIN)
async def burned(turn, args):
    return "Burned."


@plugin.command("open", effect=Effect.PROPOSES)
async def open_(turn: Turn, door: str, seconds: int = 120):
    return turn.propose(opened, {"door": door}, f"Open {door}?", seconds=seconds)


@plugin.command(effect=Effect.PROPOSES, role=Role.ADMIN)
async def burn(turn: Turn):
    return turn.propose(burned, {}, "Burn it?")


@plugin.command()
async def pick(turn: Turn):
    return Text("Which?", [Button("A", "/ping a"), Button("B", "/ping b")])


@pytest.fixture
def kit():
    return Kit(plugin)


async def test_a_code_works_once_and_only_for_its_sender(kit):
    transcript = """
        ada: /open front
        agent: Open front? To go ahead, send /confirm {code} within 2 minutes. Or /cancel.
        bob: /confirm {code}
        agent: Nothing of yours here is waiting ...
        bob presses: Cancel
        agent: Nothing of yours here is waiting ...
        ada: /confirm OK2AAAAA
        agent: Nothing of yours here is waiting ...
        ada: /confirm {code}
        agent: Opened front.
        ada presses: Confirm
        agent: Nothing of yours here is waiting ...
    """
    await kit.plays(transcript, group=True)


async def test_a_code_works_only_in_its_chat(kit):
    preview = await kit.say("/open front")
    assert NOTHING in await kit.confirm(preview, chat=Chat(id="elsewhere"))
    assert await kit.confirm(preview.lower()) == "Opened front."


async def test_a_cancelled_or_replaced_proposal_is_gone(kit):
    first, second = await kit.say("/open front"), await kit.say("/open back")
    assert NOTHING in await kit.confirm(first)
    assert await kit.say("/cancel") == "Cancelled."
    assert NOTHING in await kit.confirm(second)


async def test_too_late(kit):
    assert NOTHING in await kit.confirm(await kit.say("/open front 0"))
    old = datetime.now(UTC) - timedelta(minutes=6)
    assert "expired" in await kit.say("/open front", sent_at=old)
    assert "expired" in await kit.confirm(await kit.say("/open front"), sent_at=old)
    assert await kit.say("/ping", sent_at=old) == "pong"


async def test_the_role_is_checked_again_at_confirmation(kit):
    kit.roles["member"] = Role.ADMIN
    preview = await kit.say("/burn")
    kit.roles.clear()
    assert (await kit.confirm(preview)).startswith("Only an admin")


async def test_a_code_never_reaches_memory(kit):
    preview = await kit.say("/open front")
    code = preview.split("/confirm ")[1].split()[0]
    for text in (f"/confrim {code}", f"/ping {code}", f"/{code}", f"/confirm {code}"):
        await kit.say(text)
    memory = " ".join(entry.text for entry in kit.host.store.memory)
    assert "Opened front." in memory
    assert code not in memory.upper()


async def test_a_number_picks_a_button_only_for_its_sender_and_only_next(kit):
    transcript = """
        ada: /pick
        agent: Which?
        bob: 1
        ada: 3
        ada: 2
        agent: pong b
        ada: 1
        ada: /open front
        agent: Open front? ...
        ada: 1.
        agent: Opened front.
    """
    await kit.plays(transcript, group=True)
