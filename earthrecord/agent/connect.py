"""From a model's entry to an Inspect model, with every cause of failure named before a call."""

import asyncio
import difflib
import os
import re
import sys
from typing import Any

from dotenv import find_dotenv, load_dotenv
from inspect_ai.model import GenerateConfig, Model, get_model
from rich.text import Text

import earthrecord.agent.baseline_provider  # noqa: F401  (registers `baseline/`)
from earthrecord.agent.meter import MeteredModel
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.prices import quote
from earthrecord.agent.rates import ListPrice
from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.support.checks import require_extra, unknown_name_error
from earthrecord.support.text import validated

REQUEST_TIMEOUT_S = 1800

_MOST_CONNECTIONS = 1000  # the number of runs at once is the real bound

_COMMON_PROVIDERS = (
    *("anthropic", "azureai", "baseline", "bedrock", "google", "grok", "groq", "hf"),
    *("llama-cpp-python", "mistral", "ollama", "openai", "openai-api", "openrouter"),
    *("together", "vllm"),
)


def connect(entry: ModelEntry, server_wait_s: float = 0) -> MeteredModel:
    """Make a model ready, without a request.

    Keys come from the environment or, as in Inspect, a .env file.

    Args:
        server_wait_s: How long to wait for an endpoint that has not answered yet.
    """
    _check_event_loop()
    load_dotenv(find_dotenv(usecwd=True))
    if strays := entry.generate.keys() - GenerateConfig.model_fields.keys():
        raise unknown_name_error("generate option", min(strays), GenerateConfig.model_fields)
    settings = {
        "reasoning_effort": entry.reasoning_effort,
        "attempt_timeout": REQUEST_TIMEOUT_S,
        "max_connections": _MOST_CONNECTIONS,
        **entry.generate,
    }
    config = validated(GenerateConfig, settings, entry.name)
    try:
        model = get_model(entry.model, config=config, memoize=False, **entry.model_args)
    except Exception as error:  # each provider has its own kinds
        raise _explained(entry, error) from error
    return metered(model, _with_price_that_holds_here(entry), server_wait_s)


def metered(model: Model, entry: ModelEntry, server_wait_s: float = 0) -> MeteredModel:
    """Wrap an Inspect model so that each of its requests passes through a `Meter`."""
    api: Any = model.api
    # Strict schemas forbid optional arguments, and Inspect's editor has them.
    if hasattr(api, "strict_tools") and "strict_tools" not in entry.model_args:
        api.strict_tools = False
    return MeteredModel(model, entry, server_wait_s)


def _with_price_that_holds_here(entry: ModelEntry) -> ModelEntry:
    """Drop a list price if this machine, a cluster's worker, sends the requests elsewhere."""
    if not isinstance(entry.price, ListPrice) or quote(entry).provider:
        return entry
    if entry.price.is_required:
        raise PrerequisiteError(
            f"This machine sends the requests of {entry.name} to a server whose prices are not "
            "listed, so --max-cost and --cost-limit cannot use the list price. Give --price."
        )
    return entry.model_copy(update={"price": None})


def _check_event_loop() -> None:
    """Refuse to start inside an event loop. Inspect can nest its own only in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return
    if "ipykernel" not in sys.modules:
        raise PrerequisiteError(
            "Runs cannot start inside a running event loop. Use `await asyncio.to_thread(...)`."
        )
    require_extra("notebook", "ipywidgets")


def _explained(entry: ModelEntry, error: Exception) -> Exception:
    """Turn a provider's failure to start into an error that names the remedy."""
    said = " ".join(Text.from_markup(str(getattr(error, "message", error))).plain.split())
    provider, _, rest = entry.model.partition("/")
    if "not recognized" in said:
        near = difflib.get_close_matches(provider.lower(), _COMMON_PROVIDERS, n=1)
        hint = (
            f"Did you mean {near[0]}/{rest}?"
            if near
            else f"Common ones: {', '.join(_COMMON_PROVIDERS)}."
        )
        return InputError(f"Unknown model provider {provider!r} in {entry.model!r}. {hint}")
    variables = re.findall(r"\b[A-Z][A-Z0-9_]*_(?:API_KEY|BASE_URL)\b", said)
    if unset := [name for name in variables if not os.environ.get(name)]:
        return PrerequisiteError(
            f"{entry.name} needs {unset[0]}, which is not set. "
            f"Run `export {unset[0]}=...`, or put that line in a .env file."
        )
    return PrerequisiteError(f"Cannot use {entry.model}: {said}")
