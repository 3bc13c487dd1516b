"""Playing a chat that is written as its users would see it."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Protocol

from bridge.messages import Reply, Text

_LINE = re.compile(r"(\w+)( presses)?:(?: +|$)(.*)")
_SPECIAL = re.compile(r"( ?\.\.\. ?|\{[a-z_]+\})")


def shown(reply: Reply) -> str:
    return reply.text if isinstance(reply, Text) else f"[wallet request] {reply.preview}"


class Stage(Protocol):
    """Where a transcript is played: the kit, or a chat on a real transport."""

    async def say(self, speaker: str, text: str) -> None: ...

    async def press(self, speaker: str, label: str) -> None:
        """Press the newest button that has this label."""

    async def replies(self, expected: int) -> list[str]:
        """What the agent has said since the last call. A transport waits for `expected`."""


@dataclass(slots=True)
class _Step:
    speaker: str
    presses: bool
    text: str
    answers: list[str] = field(default_factory=list)


def _steps(transcript: str) -> list[_Step]:
    steps: list[_Step] = []
    for entry in re.split(r"\n(?=\S)", textwrap.dedent(transcript).strip()):
        first, *more = entry.strip().splitlines() or [""]
        if not (line := _LINE.fullmatch(first)):
            raise ValueError(f"a line is `NAME: text`, or indented to continue one: {first!r}")
        text = "\n".join([line[3], *(item.strip() for item in more)])
        if line[1] != "agent":
            steps.append(_Step(line[1], bool(line[2]), text))
        elif steps:
            steps[-1].answers.append(text)
        else:
            raise ValueError("the agent cannot speak first")
    return steps


def _match(expected: str, reply: str, words: dict[str, str]) -> bool:
    pattern, names = "", []
    for index, part in enumerate(_SPECIAL.split(" ".join(expected.split()))):
        if index % 2 == 0:
            pattern += re.escape(part)
        elif part.startswith("{"):
            pattern += r"(\S+?)(?![\w-])"
            names.append(part)
        else:
            pattern += ".*?"
    if found := re.fullmatch(pattern, " ".join(reply.split())):
        words.update(zip(names, found.groups(), strict=True))
    return found is not None


async def play(transcript: str, stage: Stage) -> None:
    """Raise `AssertionError` at the first message whose replies are not the ones written."""
    words: dict[str, str] = {}
    for step in _steps(transcript):
        text = _SPECIAL.sub(lambda found: words.get(found[0], found[0]), step.text)
        await (stage.press if step.presses else stage.say)(step.speaker, text)
        replies = await stage.replies(len(step.answers))
        if len(replies) != len(step.answers) or not all(
            _match(expected, reply, words)
            for expected, reply in zip(step.answers, replies, strict=True)
        ):
            raise AssertionError(
                f"after `{step.speaker}: {text}`\n"
                f"expected: {_listed(step.answers)}\n     got: {_listed(replies)}"
            )


def _listed(texts: list[str]) -> str:
    return "\n     and: ".join(" ".join(text.split()) for text in texts) or "(no reply)"
