"""The settings that really reached a model, read from the requests as they were sent.

What was asked for is no evidence: Inspect leaves out what it thinks a model cannot take.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_NAMES = {
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "seed": "seed",
    "frequency_penalty": "frequency_penalty",
    "presence_penalty": "presence_penalty",
    "verbosity": "verbosity",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "effort": "reasoning_effort",
    "reasoning_effort": "reasoning_effort",
    "thinking_level": "reasoning_effort",
    "budget_tokens": "reasoning_tokens",
    "thinking_budget": "reasoning_tokens",
    "reasoning.max_tokens": "reasoning_tokens",
    "thinking.type": "thinking",
    "enable_thinking": "thinking",
    "reasoning.enabled": "thinking",
}
"""Our name for each key of a request, which may come with the key above it."""


class SentSettings:
    """Collects the settings of one run's requests."""

    def __init__(self) -> None:
        self._distinct: list[dict[str, Any]] = []
        self._has_unknown = False

    def add(self, request: Mapping[str, Any] | None) -> None:
        """Note an answered request. None stands for one that its provider does not show."""
        if not request:
            self._has_unknown = True
        elif (settings := dict(_settings_in(request))) not in self._distinct:
            self._distinct.append(settings)

    @property
    def values(self) -> dict[str, list[Any]] | None:
        """The distinct values of each setting, with None among them if a request lacked it."""
        if self._has_unknown or not self._distinct:
            return None
        names = sorted({name for settings in self._distinct for name in settings})
        return {
            name: list(dict.fromkeys(settings.get(name) for settings in self._distinct))
            for name in names
        }


def _settings_in(part: Mapping[str, Any], parent: str = "") -> Iterator[tuple[str, Any]]:
    """Find the settings at any depth. Messages and tools are in lists, and are passed over."""
    for spelling, value in part.items():
        key = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", spelling).lower()
        name = _NAMES.get(f"{parent}.{key}") or _NAMES.get(key)
        if isinstance(value, Mapping):
            yield from _settings_in(value, key)
        elif name and isinstance(value, str):
            yield name, value.lower()
        elif name and isinstance(value, int | float):
            yield name, value
