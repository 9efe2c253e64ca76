"""Which provider a model's requests go to, found without a key and without a request."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from dotenv import find_dotenv, load_dotenv

from earthrecord.agent.models import ModelEntry


class Provider(NamedTuple):
    listed_as: str
    """Its id in genai-prices."""
    host: str
    variables: tuple[str, ...]
    """The environment variables that send its requests elsewhere."""


PROVIDERS = {
    "anthropic": Provider("anthropic", "api.anthropic.com", ("ANTHROPIC_BASE_URL",)),
    "deepseek": Provider("deepseek", "api.deepseek.com", ("DEEPSEEK_BASE_URL",)),
    "fireworks": Provider("fireworks", "api.fireworks.ai", ("FIREWORKS_BASE_URL",)),
    "google": Provider(
        "google", "generativelanguage.googleapis.com", ("GOOGLE_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
    ),
    "grok": Provider("x-ai", "api.x.ai", ("XAI_BASE_URL", "GROK_BASE_URL")),
    "groq": Provider("groq", "api.groq.com", ("GROQ_BASE_URL",)),
    "mistral": Provider("mistral", "api.mistral.ai", ("MISTRAL_BASE_URL",)),
    "moonshot": Provider("moonshotai", "api.moonshot.ai", ("MOONSHOT_BASE_URL",)),
    "openai": Provider("openai", "api.openai.com", ("OPENAI_BASE_URL",)),
    "openrouter": Provider("openrouter", "openrouter.ai", ("OPENROUTER_BASE_URL",)),
    "together": Provider("together", "api.together.xyz", ("TOGETHER_BASE_URL",)),
}
"""By Inspect's names. Clouds such as Azure and Vertex are not here: they price by region."""

_ANY_SERVICE = "openai-api"
_VARIABLE_OF_ALL_PROVIDERS = "INSPECT_EVAL_MODEL_BASE_URL"
_ADDRESS_NAME = re.compile(r"url|endpoint", re.IGNORECASE)


def split_name(model: str) -> tuple[str, str]:
    """Split an Inspect name into its provider or service, and the name that is sent to that."""
    service, _, name = model.removeprefix(f"{_ANY_SERVICE}/").partition("/")
    return service, name


def provider_of(entry: ModelEntry) -> Provider | None:
    """Find the provider that this process would send the model's requests to, if it is known."""
    load_dotenv(find_dotenv(usecwd=True))
    service, _ = split_name(entry.model)
    if entry.model.startswith(f"{_ANY_SERVICE}/"):
        default, variables = None, [f"{service.upper().replace('-', '_')}_BASE_URL"]
    elif service in PROVIDERS:
        default, variables = PROVIDERS[service], list(PROVIDERS[service].variables)
    else:
        return None
    if service == "google" and os.environ.get("GOOGLE_GENAI_USE_VERTEXAI", "").lower() == "true":
        return None
    given = [value for name, value in options_in(entry.model_args) if _ADDRESS_NAME.search(name)]
    from_variables = map(os.environ.get, [*variables, _VARIABLE_OF_ALL_PROVIDERS])
    address = next(filter(None, [*given, *from_variables]), None)
    return _provider_at(str(address)) if address else default


def options_in(options: object) -> Iterator[tuple[str, object]]:
    """List the names and values that options hold at any depth."""
    if isinstance(options, dict):
        for name, value in options.items():
            yield name, value
            yield from options_in(value)


def _provider_at(address: str) -> Provider | None:
    try:
        host = urlsplit(address).hostname
    except ValueError:
        return None
    return next((provider for provider in PROVIDERS.values() if provider.host == host), None)
