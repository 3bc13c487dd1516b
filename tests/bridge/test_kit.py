import pytest

from bridge import Chat, Plugin, Turn, WalletRequest
from bridge.testing import Kit

plugin = Plugin("sample", "Samples.")


@plugin.command()
async def twice(turn: Turn):
    return ["one\ntwo (2)", WalletRequest(preview="Pay 1", chain_id=1, account="0x", calls=[])]


@plugin.task(every=60)
async def hourly(job):
    job.post(Chat(id="chat"), "tick", key="once")


@pytest.mark.parametrize(
    ("transcript", "report"),
    [
        ("a: /ping\nagent: pang", "expected: pang\n     got: pong"),
        ("a: /ping x\nagent: pong", "got: pong x"),
        ("a: /ping", "expected: \\(no reply\\)"),
        ("a: /ping\nagent: pong\nagent: pong", "and: pong"),
        ("a: /ping\nagent: p.ng", "got: pong"),
        ("a: /ping\nagent: pong {word}", "got: pong"),
        ("a presses: Nothing", "no button says"),
    ],
)
async def test_a_transcript_fails_where_the_chat_differs(transcript, report):
    with pytest.raises(AssertionError, match=report):
        await Kit().plays(transcript)


@pytest.mark.parametrize("transcript", ["", "no speaker", "agent: first"])
async def test_a_malformed_transcript_is_not_a_pass(transcript):
    with pytest.raises(ValueError):
        await Kit().plays(transcript)


async def test_several_replies_continued_lines_and_captured_words():
    await Kit(plugin).plays("""
        ada: /twice
        agent: one
               two ({number})

        agent: [wallet request] ...
        ada: /ping {number}
        agent: pong 2
    """)


async def test_the_model_is_scripted():
    kit = Kit()
    kit.model.will_say("Fine, thanks.")
    await kit.plays("""
        member: how are you?
        agent:  Fine, thanks.
    """)
    assert "how are you?" in kit.model.prompt


async def test_a_scheduled_task_runs_on_request_and_posts_once_for_a_key():
    kit = Kit(plugin)
    assert [await kit.run_jobs(hourly), await kit.run_jobs(hourly)] == [["tick"], []]
