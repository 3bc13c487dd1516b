"""Reminders that outlive a restart. Load with PLUGIN_PATHS=examples/remind.py."""

from dataclasses import asdict

from bridge import Chat, Effect, Job, Plugin, Refusal, Rest, Turn

plugin = Plugin("remind", "Reminders.")


@plugin.task()
async def due(job: Job) -> None:
    job.post(Chat(**job.args["chat"]), f"Reminder: {job.args['text']}", key=job.key)


@plugin.command(effect=Effect.CONTROLS)
async def remind(turn: Turn, minutes: int, text: Rest) -> str:
    """Post a reminder here later.

    minutes: How many minutes from now.
    text: What to say.
    """
    if not 1 <= minutes <= 525_600:
        raise Refusal("MINUTES is from 1 to 525600, which is a year.")
    turn.defer(due, {"chat": asdict(turn.chat), "text": text}, delay=minutes * 60)
    return f"I will remind you in {minutes} min."
