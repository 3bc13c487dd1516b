"""What answers plain text."""

from bridge.host import Host
from bridge.messages import Agent, Chat, Replies
from bridge.mind.prompt import Prompt
from bridge.models.catalog import Profile
from bridge.models.router import Router
from bridge.turn import Turn


class Mind:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def dress(self, agent: Agent) -> Agent:
        """The agent with its character's name and plugins. Called for every message."""
        return agent

    def serves(self, agent: Agent, chat: Chat) -> bool:
        """Whether the agent's character takes messages from this chat's channel."""
        return True

    def overhears(self, agent: Agent) -> bool:
        """Whether group talk that is not addressed to the agent goes to `overhear`."""
        return False

    async def overhear(self, turn: Turn) -> Replies:
        return None

    async def answer(self, turn: Turn) -> Replies:
        prompt = Prompt(
            instructions=f"You are {turn.agent.name}, a wallet agent in a chat. Be brief.",
            text=turn.text,
            history=[{"role": e.role, "content": e.text} for e in await turn.history()],
        )
        profile = Profile(agent=turn.agent.id)
        return (await turn.use(Router).complete(profile, prompt.build, text=turn.text)).text

    async def after(self, turn: Turn) -> None:
        """Stage background work for a turn that enters memory. Called for every such turn."""
