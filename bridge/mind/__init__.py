"""What answers plain text."""

from bridge.host import Host
from bridge.messages import Agent, Replies
from bridge.turn import Turn


class Mind:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def dress(self, agent: Agent) -> Agent:
        """The agent with its character's name and plugins. Called for every message."""
        return agent

    def overhears(self, agent: Agent) -> bool:
        """Whether group talk that is not addressed to the agent goes to `overhear`."""
        return False

    async def overhear(self, turn: Turn) -> Replies:
        return None

    async def answer(self, turn: Turn) -> Replies:
        return "I only take commands here. Send /help to see them."

    async def after(self, turn: Turn) -> None:
        """Stage background work for a turn that enters memory. Called for every such turn."""
