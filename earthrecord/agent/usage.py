"""The tokens that a reply reports, all of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from inspect_ai.model import ModelUsage

from earthrecord.agent.http_replies import Document
from earthrecord.records import Tokens

# The names of each count, in the dialects of OpenAI (two), Anthropic and Google.
_PROMPT = ("prompt_tokens", "input_tokens", "promptTokenCount")
_CACHED_IN_PROMPT = ("cached_tokens", "cachedContentTokenCount")
_OUTPUT = ("completion_tokens", "output_tokens", "candidatesTokenCount")
_REASONING = ("reasoning_tokens", "thoughtsTokenCount")
_TOTAL = ("total_tokens", "totalTokenCount")


@dataclass(frozen=True)
class Usage:
    tokens: Tokens
    reasoning_tokens: int | None = None
    cache_write_1h_tokens: int = 0
    cost_usd: float | None = None
    """As the provider states it."""

    @property
    def is_known(self) -> bool:
        """Zeros are what a server sends that does not count."""
        return any(self.tokens) or self.cost_usd is not None


@dataclass
class UsageTotal:
    """Of one attempt."""

    tokens: Tokens = field(default_factory=Tokens)
    reasoning_tokens: int | None = None
    cache_write_1h_tokens: int = 0
    cost_usd: float | None = 0.0
    """None once a request has no cost: a part must not pass for the whole."""
    unknown_replies: int = 0

    def add(self, usage: Usage, cost_usd: float | None) -> None:
        self.tokens = self.tokens.plus(usage.tokens)
        self.cache_write_1h_tokens += usage.cache_write_1h_tokens
        if usage.reasoning_tokens is not None:
            self.reasoning_tokens = (self.reasoning_tokens or 0) + usage.reasoning_tokens
        if cost_usd is None or self.cost_usd is None:
            self.cost_usd = None
        else:
            self.cost_usd += cost_usd
        if not usage.is_known:
            self.unknown_replies += 1


def usage_beyond(whole: ModelUsage, part: ModelUsage) -> Usage:
    """Count what Inspect's total holds beyond a part of it."""
    names = ModelUsage.model_fields.keys() - {"total_cost"}
    rest = {name: (getattr(whole, name) or 0) - (getattr(part, name) or 0) for name in names}
    return usage_of(ModelUsage(**{name: count for name, count in rest.items() if count > 0}))


def usage_of(
    parsed: ModelUsage | None, documents: Iterable[Document] = (), cache_ttl: str | None = None
) -> Usage:
    """Count a reply's tokens, from its documents if Inspect could not parse it.

    Args:
        cache_ttl: How long the request asked for its cache writes to be kept.
    """
    counts: dict[str, int] = {}
    for document in documents:
        counts |= _counts_in(document.get("usage") or document.get("usageMetadata"))
    usage = parsed or _as_inspect_reads(counts)
    cache_read = max(0, usage.input_tokens_cache_read or 0)
    cache_write = max(0, usage.input_tokens_cache_write or 0)
    input_tokens, output_tokens = usage.input_tokens, max(0, usage.output_tokens)
    if input_tokens < 0:  # the cached tokens were taken from a count that never held them
        input_tokens = max(0, input_tokens + cache_read + cache_write)
    # Some servers leave reasoning out of the output. It is billed all the same.
    if (usage.reasoning_tokens or 0) > output_tokens:
        output_tokens += usage.reasoning_tokens or 0
    output_tokens = max(output_tokens, usage.total_tokens - input_tokens - cache_read - cache_write)
    for_an_hour = counts.get("ephemeral_1h_input_tokens", cache_write if cache_ttl == "1h" else 0)
    return Usage(
        Tokens(input_tokens, output_tokens, cache_read, cache_write),
        usage.reasoning_tokens,
        min(for_an_hour, cache_write),
        usage.total_cost,
    )


def _counts_in(usage: Any) -> dict[str, int]:
    """Flatten a usage object and the details in it to their counts."""
    if not isinstance(usage, dict):
        return {}
    counts: dict[str, int] = {}
    for details in usage.values():
        counts |= _counts_in(details)
    return counts | {name: n for name, n in usage.items() if type(n) is int and n >= 0}


def _as_inspect_reads(counts: dict[str, int]) -> ModelUsage:
    def count(names: tuple[str, ...]) -> int:
        return max(counts.get(name, 0) for name in names)

    cached = count(_CACHED_IN_PROMPT)
    return ModelUsage(
        input_tokens=count(_PROMPT) - cached,
        output_tokens=count(_OUTPUT),
        total_tokens=count(_TOTAL),
        input_tokens_cache_read=cached or counts.get("cache_read_input_tokens"),
        input_tokens_cache_write=counts.get("cache_creation_input_tokens"),
        reasoning_tokens=count(_REASONING) or None,
    )
