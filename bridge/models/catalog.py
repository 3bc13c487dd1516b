"""The providers, their models and prices, and the order in which a request tries them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import SecretStr

from bridge.models.settings import ModelSettings

Size = Literal["small", "medium", "large"]


class Provider(NamedTuple):
    serves: str  # a pattern for the names of its models
    small: str
    medium: str
    large: str
    assumed_price: float  # 4626's dollars a million tokens, for a model that is not in _PRICES


_OSS = ("openai/gpt-oss-20b", "openai/gpt-oss-120b", "openai/gpt-oss-120b")
PROVIDERS = {
    "groq": Provider("llama|mixtral|gemma|qwen|deepseek|openai/gpt-oss", *_OSS, 0.8),
    "openai": Provider(r"gpt-|o\d|chatgpt", "gpt-6-luna", "gpt-6-luna", "gpt-6-sol", 0.75),
    "anthropic": Provider(
        "claude-", "claude-haiku-5-5", "claude-haiku-5-5", "claude-sonnet-5-5", 1.2
    ),
    "openrouter": Provider(r"[\w.-]+/", *_OSS, 0.9),
}
# Dollars a million tokens, in and out.
_PRICES = {
    "openai/gpt-oss-20b": (0.17, 0.36),
    "openai/gpt-oss-120b": (0.33, 0.71),
    "gpt-4o-mini": (0.15, 0.6),
    "gpt-4o": (2.5, 10.0),
    "gpt-6-luna": (0.1, 0.5),
    "gpt-6-sol": (2.0, 10.0),
    "claude-haiku-4-5": (1.0, 5.0),
    "claude-haiku-5-5": (0.1, 0.5),
    "claude-sonnet-5-5": (2.0, 10.0),
    "claude-opus-5-5": (4.0, 20.0),
    "text-embedding-3-small": (0.02, 0.0),
    "text-embedding-3-large": (0.13, 0.0),
}
_COMPLEX = re.compile(r"\b(strateg(y|ies)|risks?|portfolios?|auctions?|liquidity)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: str  # one of PROVIDERS, or the class or character that brought it
    variable: str  # what an operator looks at when it fails
    url: str = field(repr=False)
    key: str = field(repr=False)
    model: str
    shared: bool = True  # False when one agent's character brought its key or URL

    def price(self, settings: ModelSettings) -> tuple[float, float]:
        known = PROVIDERS.get(self.provider)
        assumed = settings.llm_usd_per_million_tokens or (known.assumed_price if known else 0.0)
        return _PRICES.get(self.model, (assumed, assumed))


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """One agent's choices. What it leaves empty comes from the variables."""

    agent: str  # empty for the operator's own calls, which no budget counts
    provider: str | None = None
    models: Mapping[str, str] = field(default_factory=dict)  # by class
    urls: Mapping[str, str] = field(default_factory=dict, repr=False)  # by class
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    temperature: float | None = None
    daily_tokens: int | None = None
    daily_usd: float | None = None
    autonomy_tokens: int | None = None  # set while an autonomous step is what asks


def _reveal(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


def hosted(settings: ModelSettings, profile: Profile, name: str, model: str) -> Endpoint | None:
    """A provider's endpoint, if the agent or the operator has its key."""
    variable = f"{name.upper()}_API_KEY"
    own = profile.secrets.get(variable)
    key = own or _reveal(getattr(settings, variable.lower()))
    url = getattr(settings, "openai_base_url" if name == "openai" else f"llm_{name}_base_url")
    return Endpoint(name, variable, url, key, model, not own) if key else None


def dedicated(settings: ModelSettings, profile: Profile, size: str, model: str) -> Endpoint | None:
    """A class's own endpoint. The operator's keys never go to a URL that a character names."""
    prefix = f"llm_{size}"
    if url := profile.urls.get(size):
        variable = f"{prefix}_api_key".upper()
        key = profile.secrets.get(variable) or profile.secrets.get("LLM_API_KEY", "")
        return Endpoint("character", variable, url, key, model, shared=False)
    if url := getattr(settings, f"{prefix}_base_url"):
        key = _reveal(getattr(settings, f"{prefix}_api_key"))
        return Endpoint(size, f"{prefix}_base_url".upper(), url, key, model)
    return None


def listed(priority: str) -> list[str]:
    return priority.lower().replace(",", " ").split()


def _order(settings: ModelSettings, profile: Profile, text: str) -> list[str]:
    priority = settings.eliza_llm_provider_priority
    if settings.eliza_llm_intent_routing and (
        len(text) >= settings.eliza_llm_complex_input_chars or _COMPLEX.search(text)
    ):
        priority = settings.eliza_llm_complex_provider_priority
    names = dict.fromkeys([profile.provider or "", *listed(priority), *PROVIDERS])
    return [name for name in names if name in PROVIDERS]


def _fits(settings: ModelSettings, profile: Profile, name: str, model: str) -> bool:
    if re.match(PROVIDERS[name].serves, model, re.IGNORECASE):
        return True
    if name == "openai" and "openai_base_url" in settings.model_fields_set:
        return True  # a compatible server may call its models anything
    unclaimed = not any(re.match(p.serves, model, re.IGNORECASE) for p in PROVIDERS.values())
    return unclaimed and name == profile.provider


def endpoints(
    settings: ModelSettings, profile: Profile, size: Size, text: str = ""
) -> list[Endpoint]:
    """Where a request goes, in order. `text` is the message, which may change that order."""

    def named(size: str) -> list[str]:
        choices = (profile.models.get(size), getattr(settings, f"llm_{size}_model"))
        return [model for model in choices if model]

    wanted = named(size)
    model = next(iter(wanted or named("medium")), "default")
    found = [
        dedicated(settings, profile, size, model) or dedicated(settings, profile, "medium", model)
    ]
    if found[0]:
        wanted = []  # those names belong to that endpoint
    elif "openai_base_url" in settings.model_fields_set:
        wanted = wanted or named("medium")  # such a server may have only the one model
    for name in _order(settings, profile, text):
        fixed = getattr(settings, f"eliza_{name}_model")
        fitting = next((m for m in wanted if _fits(settings, profile, name, m)), None)
        choice = (fixed or fitting) if size == "medium" else (fitting or fixed)
        found.append(hosted(settings, profile, name, choice or getattr(PROVIDERS[name], size)))
    return [endpoint for endpoint in found if endpoint]
