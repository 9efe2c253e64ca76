"""What a provider's error means, by the table in wordings.py."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from earthrecord.agent.wordings import ERRORS, Meaning

_SHOWN_CHARACTERS = 500
_SEARCHED_CHARACTERS = 10_000
_STATUSES_THAT_CLEAR = (408, 409, 425)


@dataclass(frozen=True)
class ProviderError:
    meaning: Meaning
    words: str
    """What the server said, on one line."""
    status: int | None = None
    retry_after_s: float | None = None

    def shown(self, secrets: Iterable[str]) -> str:
        """Give the status and the words as a sentence, without any key."""
        words = without_keys(self.words, secrets)
        if len(words) > _SHOWN_CHARACTERS:
            words = words[:_SHOWN_CHARACTERS].rsplit(" ", 1)[0] + " [...]"
        status = "" if self.status in (None, 200) else f"HTTP {self.status}: "
        return f"{status}{words.rstrip('.')}."


def error_in_body(status: int, body: Any, headers: Mapping[str, str]) -> ProviderError:
    """Read an error's body. Under HTTP 200, the code that it states counts as its status."""
    details = body.get("error") or body if isinstance(body, dict) else body
    words = details
    if isinstance(details, dict):
        words = details.get("message") or details
        if metadata := details.get("metadata"):  # a router's own message says little
            words = f"{words} {metadata}"
        codes = (str(details.get(name)) for name in ("code", "status", "status_code"))
        if status == 200:
            status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), status)
    return _classified(status, str(words) or "The reply has no body.", str(body), headers)


def error_in_exception(error: BaseException) -> ProviderError:
    # Inspect wraps some in an error that quotes the whole request.
    inner = error.__cause__ if hasattr(error, "provider_message") and error.__cause__ else error
    statuses = (getattr(inner, name, None) for name in ("status_code", "code"))
    status = next((value for value in statuses if isinstance(value, int)), None)
    words = str(inner) or type(inner).__name__
    # An SDK says "Connection error." of a refused connection and of a bad certificate alike.
    if (cause := str(_root_cause(inner))) not in words:
        words = f"{words} {cause}"
    headers = getattr(getattr(inner, "response", None), "headers", None) or {}
    return _classified(
        status, words, f"{type(inner).__name__} {getattr(inner, 'body', '')}", headers
    )


def without_keys(text: str, secrets: Iterable[str] = ()) -> str:
    """Replace the given secrets, and the keys in this process's environment."""
    values = (v for name, v in os.environ.items() if name.endswith(("_KEY", "_TOKEN", "_SECRET")))
    for value in (*values, *secrets):
        if len(value) >= 8:
            text = text.replace(value, "[key]")
    return text


def _classified(
    status: int | None, words: str, context: str, headers: Mapping[str, str]
) -> ProviderError:
    words = " ".join(words.encode(errors="replace").decode().split())
    said = f"{context[:_SEARCHED_CHARACTERS]} {words[:_SEARCHED_CHARACTERS]}"
    return ProviderError(_meaning(status, said), words, status, _retry_after_s(headers, said))


def _meaning(status: int | None, said: str) -> Meaning:
    for row in ERRORS:
        if row.matches(status, said):
            return row.meaning
    if status is None:
        return "unknown"
    return "rejected" if 300 <= status < 500 and status not in _STATUSES_THAT_CLEAR else "outage"


def _root_cause(error: BaseException) -> BaseException:
    while error.__cause__:
        error = error.__cause__
    return error


def _retry_after_s(headers: Mapping[str, str], said: str) -> float | None:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * seconds)
    delay = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", said)
    return float(delay[1]) if delay else None
