"""What the doctor says of models. Commands work without one, so no finding is a failure."""

import asyncio

from bridge import Finding, Host, VaultlineError
from bridge.mind.prompt import Prompt
from bridge.models import catalog, onnx
from bridge.models.catalog import PROVIDERS, Endpoint, Profile
from bridge.models.embedding import Embedder, is_local
from bridge.models.router import Router
from bridge.models.settings import ModelSettings
from bridge.models.wire import Wire, WireError
from plugins.mind.declaration import plugin

_OPERATOR = Profile(agent="")
_SECONDS = 8


def _endpoints(host: Host) -> list[Endpoint]:
    """Each provider with the model that answers messages, and those that the operator named."""
    settings = host.settings(ModelSettings)
    found = catalog.endpoints(settings, _OPERATOR, "medium")
    if settings.llm_small_model or settings.llm_small_base_url:
        found += catalog.endpoints(settings, _OPERATOR, "small")[:1]
    if settings.llm_large_model or settings.llm_large_base_url:
        found += catalog.endpoints(settings, _OPERATOR, "large")[:1]
    return list(dict.fromkeys(found))


@plugin.check("OPENAI_API_KEY", network=False)
async def providers(host: Host) -> list[Finding]:
    settings, found = host.settings(ModelSettings), _endpoints(host)
    if not found:
        keys = ", ".join(f"{name.upper()}_API_KEY" for name in PROVIDERS)
        message = "No LLM key is set, so plain text gets a pointer to /help. Commands work."
        return [Finding("warning", "OPENAI_API_KEY", message, f"Set one of {keys}.")]
    order = ", ".join(dict.fromkeys(endpoint.provider for endpoint in found))
    findings = [Finding("ok", found[0].variable, f"LLM providers, in order: {order}.")]
    for field in ("eliza_llm_provider_priority", "eliza_llm_complex_provider_priority"):
        if set(catalog.listed(getattr(settings, field))) - set(PROVIDERS):
            fix = f"Use only {', '.join(PROVIDERS)}."
            findings.append(Finding("warning", field.upper(), "It names an unknown provider.", fix))
    wanted = settings.llm_medium_model
    if wanted and all(endpoint.model != wanted for endpoint in found):
        message = f"No provider that is on takes {wanted} as its model, so it is not used."
        fix = "Set ELIZA_<PROVIDER>_MODEL or LLM_MEDIUM_BASE_URL."
        findings.append(Finding("warning", "LLM_MEDIUM_MODEL", message, fix))
    if settings.eliza_daily_llm_usd_budget and not all(any(e.price(settings)) for e in found):
        message = "A model has no known price, so the dollar budget does not count it."
        findings.append(Finding("warning", "LLM_USD_PER_MILLION_TOKENS", message, "Set it."))
    return findings


@plugin.check("OPENAI_API_KEY")
async def answers(host: Host) -> list[Finding]:
    """Ask each for one word, which tests the key and the model together."""
    if found := _endpoints(host):
        await host.use(Wire).ready()
    return await asyncio.gather(*(_try(host, endpoint) for endpoint in found))


async def _try(host: Host, endpoint: Endpoint) -> Finding:
    name, prompt = (
        f"{endpoint.provider} ({endpoint.model})",
        Prompt(instructions="Say OK.", text="Hello"),
    )
    try:
        async with asyncio.timeout(_SECONDS):
            await host.use(Router).call(endpoint, _OPERATOR, prompt.build, 16, retries=0)
    except TimeoutError:
        error = WireError("no answer in time")
    except WireError as failure:
        error = failure
    else:
        return Finding("ok", endpoint.variable, f"{name} answers.")
    hosted = endpoint.provider in PROVIDERS
    prefix = endpoint.provider.upper()
    key = endpoint.variable if hosted else f"LLM_{prefix}_API_KEY"
    url = "OPENAI_BASE_URL" if prefix == "OPENAI" else f"LLM_{prefix}_BASE_URL"
    if error.status in (401, 403):
        variable, cause, fix = key, "refuses the key", "Make a new key, and set it."
    elif error.status in (402, 429):
        variable, cause, fix = key, "is over its limit or out of credit", "Check the account."
    elif "model" in error.said:
        variable = f"{'ELIZA' if hosted else 'LLM'}_{prefix}_MODEL"
        cause, fix = "does not serve that model", "Name one that it does."
    else:
        variable, cause = url, "does not answer"
        fix = f"Check the URL, which usually ends in /v1, the network, and {key}."
    return Finding("warning", variable, f"{name} {cause}: {error}.", fix)


@plugin.check("LLM_EMBEDDING_MODEL")
async def embeddings(host: Host) -> list[Finding]:
    settings, embedder = host.settings(ModelSettings), host.use(Embedder)

    def warn(cause: str, fix: str) -> list[Finding]:
        message = f"Search goes by words alone: {cause}."
        return [Finding("warning", "LLM_EMBEDDING_MODEL", message, fix)]

    if not (model := embedder.model(_OPERATOR)):
        wanted = settings.eliza_semantic_recall_enabled
        if wanted or (wanted is None and settings.llm_embedding_model):
            fix = "Set OPENAI_API_KEY or LLM_EMBEDDING_BASE_URL, or LLM_EMBEDDING_MODEL=local."
            return warn("no endpoint serves embeddings", fix)
        return []
    if host.has_db and not await host.db.value("select to_regtype('vector') is not null"):
        fix = "Run `vaultline db upgrade`, or `create extension vector` as the database's owner."
        return warn("the database does not have pgvector", fix)
    if is_local(model):
        if not onnx.is_installed():
            return warn("the local model's libraries are missing", "Add the `embeddings` extra.")
        return [Finding("ok", "LLM_EMBEDDING_MODEL", "Embeddings come from a local model.")]
    try:
        async with asyncio.timeout(_SECONDS):
            await embedder.embed(_OPERATOR, ["check"])
    except (VaultlineError, TimeoutError) as error:
        return warn(str(error) or "no answer in time", "Check the model, its endpoint and its key.")
    return [Finding("ok", "LLM_EMBEDDING_MODEL", f"{model} gives embeddings.")]
