"""A plugin that raises or hangs costs only its own command."""

import asyncio

import pytest

from bridge import Chat, Effect, Outage, Plugin, Refusal, Turn
from bridge.pipeline import APOLOGY
from bridge.testing import Kit


def failing(errors, effect=Effect.READS):
    """A kit whose `/run` stages a count and then raises the next of `errors`."""
    plugin, runs = Plugin("faulty", ""), []

    @plugin.command(effect=effect)
    async def run(turn: Turn):
        runs.append(1)
        state = turn.state("faulty")
        state.set("count", await state.get("count", 0) + 1)
        if errors:
            raise errors.pop(0)
        return f"count {await state.get('count')}"

    return Kit(plugin), runs


@pytest.mark.parametrize("error", [ValueError("key sk-secret"), SystemExit(1)])
async def test_three_strikes_get_one_apology_and_leave_nothing(error):
    kit, runs = failing([error] * 3)
    assert await kit.say("/run") == APOLOGY
    assert len(runs) == 3
    assert type(error).__name__ in kit.error and "sk-secret" not in kit.error
    assert await kit.say("/run") == "count 1"


async def test_two_strikes_and_outages_are_forgiven():
    kit, runs = failing([ValueError(), Outage("down"), ValueError(), Outage("down")])
    assert await kit.say("/run") == "count 1"
    assert len(runs) == 5


@pytest.mark.parametrize("effect", [Effect.PROPOSES, Effect.CONTROLS])
async def test_a_command_that_changes_things_is_not_tried_again(effect):
    kit, runs = failing([ValueError()], effect)
    assert await kit.say("/run") == APOLOGY
    assert len(runs) == 1


async def test_a_refusal_is_the_reply_and_undoes_the_turn():
    kit, _ = failing([Refusal("No.")])
    assert [await kit.say("/run"), await kit.say("/run")] == ["No.", "count 1"]


async def test_a_hanging_command_is_cancelled_and_holds_up_no_other_chat():
    plugin, release, ended = Plugin("slow", ""), asyncio.Event(), []

    @plugin.command()
    async def wait(turn: Turn):
        await release.wait()
        return "done"

    @plugin.command(timeout=0.01)
    async def hang(turn: Turn):
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(1)

    kit = Kit(plugin)
    waiting = asyncio.create_task(kit.say("/wait", chat=Chat(id="other")))
    assert await kit.say("/hang") == APOLOGY
    assert ended == [1]
    assert await kit.say("/ping") == "pong"
    release.set()
    assert await waiting == "done"


async def test_a_broken_rule_leaves_plain_text_to_the_others():
    broken, sound = Plugin("broken", ""), Plugin("sound", "")

    @broken.rule
    async def explode(turn):
        raise KeyError("x")

    @sound.rule
    async def answer(turn):
        return "fine"

    assert await Kit(broken, sound).say("anything") == "fine"


async def test_a_reply_of_the_wrong_type_is_set_aside():
    plugin = Plugin("odd", "")

    @plugin.command()
    async def odd(turn: Turn):
        return [42]

    assert await Kit(plugin).say("/odd") == APOLOGY
