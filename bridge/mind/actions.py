"""The commands that a model may pick in one turn, and running them through the gate."""

import asyncio
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any, Self

import structlog

from bridge import gate, parsing
from bridge.commands import Command, Effect
from bridge.errors import FAULTS, Outage, Refusal, describe, reraise_cancellation
from bridge.messages import Reply, Role, Text, remembered
from bridge.mind.prompt import Skill
from bridge.mind.state import Scene
from bridge.models.protocol import ToolCall
from bridge.text import clean, storable
from bridge.turn import Turn, hide_codes

log = structlog.get_logger()
MOST_CALLS = 8
_CHECK_SECONDS = 2
_JUST_NOW = timedelta(minutes=15)
_ADDRESS = re.compile(r"(?<![0-9a-f])[0-9a-f]{40}(?![0-9a-f])")
_NAME = re.compile(r"@\S+|\S+\.[^\W\d]\S*")


async def _offered(turn: Turn, command: Command) -> bool:
    try:
        return await gate.offered(turn, command)
    except Refusal:
        return False


def _skill(command: Command) -> Skill:
    others = ", ".join(command.aliases)
    about = command.summary + (f" Also called: {others}." if others else "")
    function = {"name": command.tool_name, "description": about, "parameters": command.schema}
    return Skill({"type": "function", "function": function}, f"{command.usage} — {about}")


def _plain(number: str) -> str:
    """A JSON number as its digits. Through a float, an amount would lose some."""
    value = Decimal(number)
    return f"{value:f}" if abs(value.adjusted()) < 80 else number


def _folded(text: str) -> str:
    """As a parser of addresses and names may read it."""
    return clean(unicodedata.normalize("NFKC", text), 100_000).lower().replace("。", ".")


def _parties(value: Any) -> Iterator[str]:
    """The addresses and names among a command's arguments."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parties(item)
        return
    text = _folded(str(value))
    yield from _ADDRESS.findall(text) or ([text] if _NAME.fullmatch(text) else [])


class Actions:
    def __init__(self, scene: Scene, commands: list[Command]) -> None:
        self._scene = scene
        self._turn = scene.turn
        self._commands = commands
        self._calls = 0
        self.skills = [_skill(command) for command in commands]
        self.built: list[Reply] = []  # what goes to the user as code built it
        self.results: dict[str, str] = {}  # the rest, by command, for the model to put in words
        self.refusal = ""
        self.proposed = False

    @classmethod
    async def of(cls, scene: Scene, *effects: Effect) -> Self:
        """Those with one of these effects that the sender may use now."""
        turn = scene.turn
        commands = [c for c in turn.host.registry.commands(turn.agent) if c.effect in effects]
        role = Role.MEMBER
        if any(command.role > role for command in commands):
            try:
                async with asyncio.timeout(_CHECK_SECONDS):
                    role = await turn.role()
            except (Refusal, TimeoutError):
                pass  # an unknown role is offered the least
        commands = [command for command in commands if command.role <= role]
        asked = [command for command in commands if command.applies]
        answers = await asyncio.gather(*(_offered(turn, command) for command in asked))
        applies = dict(zip(asked, answers, strict=True))
        return cls(
            scene,
            [c for c in commands if (applies[c] if c.applies else await gate.offered(turn, c))],
        )

    async def call(self, call: ToolCall) -> str:
        """Run a tool call, and return what the model may see of the result."""
        name = re.sub(r"[ _-]+", " ", call.name.strip("/ ").lower())
        for command in self._commands:
            if name in (other.replace("-", " ") for other in (command.name, *command.aliases)):
                break
        else:
            return "There is no such tool. Only the sender can confirm or administer, by typing."
        try:
            arguments = json.loads(call.arguments, parse_float=_plain, parse_constant=str)
        except (ValueError, ArithmeticError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            return "The arguments were not a JSON object."
        return await self._run(command, {k: _storable(v) for k, v in arguments.items()})

    async def lines(self, text: str) -> str:
        """The text with each line that is a command replaced by its result."""
        kept, fenced = [], False
        for line in text.split("\n"):
            fenced ^= line.count("```") % 2 == 1
            asked = None if fenced or not self._commands else self._read(line.strip())
            if asked is None:
                kept.append(line)
            elif asked[0] not in self._commands:
                kept.append(f"To use /{asked[0].name}, type it yourself.")
            elif not self.proposed:
                before = len(self.built)
                result = await self._run(*asked)
                self.results.pop(asked[0].name, None)
                kept.append(result if len(self.built) == before else "")
        return "\n".join(kept).strip()

    def _read(self, line: str) -> tuple[Command, dict[str, Any]] | None:
        """None for a line that only talks about a command."""
        registry = self._turn.host.registry
        if not (line.startswith("/") and (found := registry.find(self._turn.agent, line[1:]))):
            return None
        command, rest = found
        if rest.split()[:1] in (["—"], ["–"], ["-"]) or line == command.usage != f"/{command.name}":
            return None
        try:
            values = parsing.assign(command.parameters, rest)
            parsing.convert(command.parameters, values)
        except parsing.BadArguments:
            return None
        return command, values

    async def _run(self, command: Command, arguments: Mapping[str, Any]) -> str:
        self._calls += 1
        try:
            if self._calls > MOST_CALLS:
                raise Refusal("That is more commands than I run for one message.")
            if command.effect is Effect.PROPOSES:
                self._require_typed(arguments)
            replies = await gate.run(self._turn, command, arguments, by_model=True)
        except Refusal as refusal:
            self.refusal = hide_codes(str(refusal))
            return self.refusal
        except Outage:
            raise
        except FAULTS as error:
            reraise_cancellation(error)
            log.warning("tool_failed", command=command.name, error=describe(error))
            self.refusal = f"/{command.name} failed."
            return self.refusal
        result = storable(hide_codes("\n".join(map(remembered, replies))))
        plain = all(isinstance(reply, Text) and reply.remembered is None for reply in replies)
        self.proposed = command.effect is Effect.PROPOSES or any(
            not isinstance(reply, Text) or hide_codes(reply.text) != reply.text for reply in replies
        )
        if self.proposed or not plain:
            self.built += [reply for reply in replies if reply not in self.built]
            return f"The sender has been shown this. Do not repeat it.\n{result}"
        self.results[command.name] = result
        return result or "Done."

    def _require_typed(self, arguments: Mapping[str, Any]) -> None:
        """Memory, documents and other people never supply a recipient, a token or a vault."""
        turn = self._turn
        own = [
            entry.text
            for entry in self._scene.history
            if (entry.role, entry.speaker) == ("user", turn.sender.id)
            and entry.created_at > turn.message.sent_at - _JUST_NOW
        ]
        typed = _folded(" ".join([*own[-3:], turn.text, *turn.sender.wallets]))
        known = {
            *_ADDRESS.findall(typed),
            *(word.strip(".,;:!?()[]<>\"'“”‘’`") for word in typed.split()),
        }
        if not known.issuperset(_parties(dict(arguments))):
            raise Refusal(
                "I use an address or a name here only when you have just typed it. "
                "Send it in your message, or leave it out."
            )


def _storable(value: Any) -> Any:
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return storable(value) if isinstance(value, str) else value
