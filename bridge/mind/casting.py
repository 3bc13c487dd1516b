"""Giving an agent a character, and all that comes with one."""

from bridge.characters.files import Loaded
from bridge.characters.store import Characters
from bridge.memory.knowledge import Knowledge
from bridge.memory.search import Shelf
from bridge.memory.vectors import embed_later
from bridge.mind import autonomy
from bridge.turn import Context


async def cast(context: Context, loaded: Loaded | None) -> None:
    """Store the character, or remove it with None. The caller commits the staged jobs."""
    host = context.host
    agent, character = context.agent.id, loaded.character if loaded else None
    await host.use(Characters).put(agent, character, loaded.secrets if loaded else None)
    await host.use(Knowledge).replace(agent, loaded.documents if loaded else [], "character")
    if host.has_db:
        embed_later(context, Shelf("passages", agent), delay=2)
    if character and character.autonomy:
        autonomy.schedule(context, autonomy.ROOM, delay=2)  # once every worker has seen it
