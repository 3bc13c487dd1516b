from bridge import Job
from bridge.testing import Kit
from plugins import keeper


async def test_an_end_that_is_unknown_is_not_alerted_as_a_failure():
    async with Kit(keeper.plugin, env={"ALERT_WEBHOOK_URL": "http://127.0.0.1/unused"}) as kit:
        for mined, title in [(False, "Failed: Tend"), (None, "Outcome unknown: Tend")]:
            args = {"mined": mined, "summary": "Tend", "vault": "0x", "transaction": None}
            job = Job(kit.host, kit.agent, args, "")
            await keeper.alerts.ended.handler(job)
            (alert,) = job.effects.jobs
            assert title in alert.args
