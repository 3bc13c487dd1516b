"""Asking a model from a plugin, with the agent's providers and on its budget."""

import json
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from bridge.errors import Unavailable
from bridge.mind.prompt import Prompt
from bridge.models.catalog import Profile, Size
from bridge.models.router import Router
from bridge.text import storable
from bridge.turn import Context

M = TypeVar("M", bound=BaseModel)


async def ask(
    context: Context,
    prompt: str,
    *,
    system: str = "Follow the user's instructions.",
    size: Size = "medium",
    max_tokens: int | None = None,
) -> str:
    """A model's text. Raises `Unavailable` when none answers or the budget is spent."""
    profile = Profile(agent=context.agent.id)
    request = Prompt(instructions=storable(system), text=storable(prompt), share=1)
    router = context.use(Router)
    return (await router.complete(profile, request.build, size=size, most=max_tokens)).text


async def ask_for(
    context: Context,
    kind: type[M],
    prompt: str,
    *,
    system: str = "",
    size: Size = "medium",
    max_tokens: int | None = None,
) -> M:
    """A model's answer as a `kind`. One that does not validate is asked for once more."""
    # The schema goes in the prompt because some providers ignore or refuse `response_format`.
    schema = json.dumps(kind.model_json_schema(), separators=(",", ":"))
    system = f"{system}\nAnswer with one JSON object of this schema, and nothing else:\n{schema}"
    for _ in range(2):
        text = await ask(context, prompt, system=system.strip(), size=size, max_tokens=max_tokens)
        try:
            return kind.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc']))} {e['msg']}" for e in error.errors()[:5]]
            system += f"\nYour last answer was refused: {'; '.join(faults)}"
    raise Unavailable("My language model gave no usable answer. Please try again.")
