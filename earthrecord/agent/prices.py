"""Which price holds for a model: the one that was given, else its provider's list price."""

import sys
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import NamedTuple

from earthrecord.agent.hosts import options_in, provider_of, split_name
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.rates import ListPrice, Price
from earthrecord.errors import InputError

_OPTIONS_THAT_CHANGE_THE_PRICE = {
    *("service_tier", "speed", "inference_geo", "batch", "azure", "vertexai"),
    *("model", "models", "fallback_models", "provider"),  # another model or host may answer
}


class Quote(NamedTuple):
    """A model's price and where it comes from, or the reason why it has none."""

    price: Price | None
    source: str
    provider: str | None = None
    """The id in genai-prices of the provider whose list applies to the model, if one does."""

    def __str__(self) -> str:
        if self.price is None:
            return f"none, since {self.source}"
        return f"{self.price.describe()} ({self.source})"


def quote(entry: ModelEntry) -> Quote:
    """Find the price of a model's requests from this process."""
    provider = provider_of(entry)
    options = {name for name, value in options_in(entry.model_args | entry.generate) if value}
    special = min(options & _OPTIONS_THAT_CHANGE_THE_PRICE, default=None)
    listed_as = provider.listed_as if provider and not special else None
    if entry.price:
        source = entry.price.source if isinstance(entry.price, ListPrice) else "as given"
        return Quote(entry.price, source, listed_as)
    if provider is None:
        return Quote(None, "its server is not one whose prices are listed")
    if special:
        return Quote(None, f"its option {special} may change the list price")
    found = quote_from_list(provider.listed_as, entry.model, datetime.now(UTC).date())
    if found.price and (given := _given_to_inspect(entry)):
        return Quote(given, "as given to Inspect", listed_as)
    return found


def quote_from_list(provider: str, model: str, day: date) -> Quote:
    """Look up the model of an Inspect name in a provider's list, as it was on a day."""
    from earthrecord.agent.list_prices import list_price  # the lists take half a second to load

    name = split_name(model)[1]
    if price := list_price(provider, name, day):
        return Quote(price, price.source, provider)
    return Quote(None, f"genai-prices has no sure price for {name} at {provider}", provider)


def with_price(entry: ModelEntry, *, is_required: bool = False) -> ModelEntry:
    """Copy an entry with its price, if it has one.

    Args:
        is_required: A cap or a limit in dollars rests on the price.
    """
    price = quote(entry).price
    if is_required and isinstance(price, ListPrice):
        price = price.model_copy(update={"is_required": True})
    return entry.model_copy(update={"price": price})


def require_prices(entries: Iterable[ModelEntry], flag: str, other_flag: str) -> None:
    """Refuse a flag in dollars if a model has no price. `other_flag` does the same in tokens."""
    for entry in entries:
        if (found := quote(entry)).price is None:
            raise InputError(
                f"{flag} needs a price, and none is known for {entry.name}: {found.source}. Give "
                "--price INPUT,OUTPUT in dollars for a million tokens, or `price` in models.yaml, "
                f"or use {other_flag}."
            )


def _given_to_inspect(entry: ModelEntry) -> Price | None:
    """Find the price that a program has set with Inspect's `set_model_cost`."""
    if "inspect_ai" not in sys.modules:  # then none has, and importing it takes seconds
        return None
    from inspect_ai.model import get_model_info

    info = get_model_info(entry.model)
    if info is None or (cost := info.cost) is None:
        return None
    cached = {"cache_read": cost.input_cache_read, "cache_write": cost.input_cache_write}
    return Price(input=cost.input, output=cost.output, **cached)
