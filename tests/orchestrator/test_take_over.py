from orchestrator.doctor import examine
from tests.support.old_runtime import OldRuntime
from tests.support.worker import until


async def test_taking_over_from_4626_going_back_and_taking_over_again(
    make_deployment, database_url, xmtp_node, anvil
):
    deployment = make_deployment(xmtp_node.url, database_url)
    deployment.env |= anvil.env | {"AGENT_RUNTIME_LOCK_STALE_MS": "600000"}
    old = OldRuntime(deployment)
    await old.set_up()
    rows = await deployment.sql("select * from creator_xmtp_agents")
    assert await old.take_lease()
    installation = await old.open()
    talk = await deployment.talk(old.address)
    assert await old.answer(talk, "/ping one") == "4626 answers /ping one"

    worker = deployment.start()
    await until(lambda: "waiting_for_lease" in worker.log)
    await worker.answers("/readyz", 503)
    assert await old.answer(talk, "/ping two") == "4626 answers /ping two"

    old.close()
    await talk.send("/ping gap")
    await old.release()
    await worker.ready()
    assert (await talk.next()).text == "pong gap"
    assert not await old.take_lease()
    report = await examine(worker.env, pinging=True, seconds=60)
    assert report.ok and "answered /ping in" in report.findings[-1].message, report.as_text()
    assert "held by this directory's worker" in report.as_text()
    assert await talk.ask("/ping three") == "pong three"

    assert await worker.stop() == 0
    assert await old.take_lease()
    assert await old.open() == installation
    assert await old.answer(talk, "/ping back") == "4626 answers /ping back"

    old.close()
    await old.release()
    await worker.start().ready()
    assert await talk.ask("/ping again") == "pong again"
    assert await talk.receive(sync=True) == []
    inbox = await talk.user.inbox_of(old.address)
    assert [item.id for item in await talk.user.network.installations(inbox)] == [installation]
    assert await deployment.sql("select * from creator_xmtp_agents") == rows
