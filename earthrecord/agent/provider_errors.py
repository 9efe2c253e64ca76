"""What a provider's error means. Most are known only by their status and wording."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

Kind = Literal["key", "quota", "model", "overflow", "images", "rate", "unreachable", "other"]

_QUOTA = (
    r"insufficient[_ ](quota|balance|credit)|credit balance is too low|exceeded_current_quota"
    r"|arrearage|billing_hard_limit|specified (api|workspace api) usage limits"
)
# Gemini words its limits for a minute as OpenAI words a spent quota.
_GEMINI_QUOTA = r"limit: 0\b|perday"
_KEY = r"api[ _]key (not valid|expired)|api_key_invalid|invalid[_ ](x-)?api[-_ ]key"
_MODEL = (
    r"model_not_found|model not exist|not a valid model|unknown model"
    r"|model \S+ (not found|does not exist)"
)
_OVERFLOW = (
    r"context[_ ](length|size|window)|maximum model length|model token limit|prompt is too long"
    r"|range of input length|input token count.*exceeds"
)
_IMAGES = r"image|payload size|request.{0,20}too[_ ]large"


@dataclass(frozen=True)
class ProviderError:
    kind: Kind
    text: str
    """On one line, and without any key."""
    retry_after_s: float | None


def classify(error: BaseException, key: str | None = None) -> ProviderError:
    # Inspect wraps some in an error that quotes the whole request.
    inner = error.__cause__ if hasattr(error, "provider_message") and error.__cause__ else error
    statuses = (getattr(inner, name, None) for name in ("status_code", "code"))
    status = next((value for value in statuses if isinstance(value, int)), None)
    said = " ".join(str(inner).split()) or type(inner).__name__
    text = without_keys(said, key)[:500]
    said += f" {getattr(inner, 'body', '')}"
    return ProviderError(_kind(inner, status, said.lower()), text, _retry_after_s(inner, said))


def keys(*known: str | None) -> set[str]:
    values = (v for name, v in os.environ.items() if name.endswith(("_KEY", "_TOKEN", "_SECRET")))
    return {value for value in (*values, *known) if value and len(value) >= 8}


def without_keys(text: str, key: str | None = None) -> str:
    for value in keys(key):
        text = text.replace(value, "[key]")
    return text


def _kind(error: BaseException, status: int | None, said: str) -> Kind:
    spent = _GEMINI_QUOTA if "resource_exhausted" in said else "exceeded your current quota"
    if status == 402 or re.search(f"{_QUOTA}|{spent}|^quota.*limit: 0", said):
        return "quota"
    is_about_content = re.search("moderation|flagged", said)
    if status == 401 or (status == 403 and not is_about_content) or re.search(_KEY, said):
        return "key"
    if status == 429:
        return "rate"
    if status == 404 or re.search(_MODEL, said):
        return "model"
    if status in (400, 413, 422) and re.search(_OVERFLOW, said):
        return "overflow"
    if status == 413 or (status in (400, 422) and re.search(_IMAGES, said)):
        return "images"
    if "Connect" in type(error).__name__ or (status == 503 and "loading" in said):
        return "unreachable"
    return "other"


def _retry_after_s(error: BaseException, said: str) -> float | None:
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * seconds)
    delay = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", said)
    return float(delay[1]) if delay else None
