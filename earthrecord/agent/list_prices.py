"""List prices, from the data that genai-prices ships with. Nothing here uses the network."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache

from genai_prices import __version__, types
from genai_prices.data import providers

from earthrecord.agent.rates import ListPrice, Price, Rate

_DATE_SUFFIX = re.compile(r"-20\d\d-?\d\d-?\d\d$")
_COUNTED = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}
# `Price` counts the first as twice the input. No run uses any of the others.
_NEEDS_NO_COUNT = re.compile(r"cache_write_1h|searches|audio|video")


@cache
def list_price(provider_id: str, name: str, day: date) -> ListPrice | None:
    """Look up what a provider charges on a day for the model of exactly this name.

    None if it is not listed, or if it is charged for something that runs do not count.
    """
    provider = next((each for each in providers if each.id == provider_id), None)
    model = provider.find_model(name) if provider else None
    if provider is None or model is None or not _is_named(model, name.lower()):
        return None
    rates = []
    for start in _starts_of_periods(model):
        prices = model.get_prices(datetime.combine(day, start, UTC))
        if not _can_be_counted(prices):
            return None
        rates += [
            Rate(
                from_minute=start.hour * 60 + start.minute,
                above_tokens=above_tokens,
                price=_price_above(prices, above_tokens),
            )
            for above_tokens in _starts_of_tiers(prices)
        ]
    if all(rate.price == rates[0].price for rate in rates):
        rates = rates[:1]
    return ListPrice(
        **rates[0].price.model_dump(),
        rates=rates,
        source=f"{provider.name}'s list price on {day}, from genai-prices {__version__}",
    )


def _is_named(model: types.ModelInfo, name: str) -> bool:
    """Say whether the list spells out this name, with or without a date.

    Its rules also match longer names, which may be of dearer models. And the model behind
    `latest` may have changed since the list was made.
    """
    spelled = {model.id.lower(), *_names_in(model.match)}
    return "latest" not in name and bool({name, _DATE_SUFFIX.sub("", name)} & spelled)


def _names_in(rule: types.MatchLogic) -> Iterator[str]:
    match rule:
        case types.ClauseOr(rules) | types.ClauseAnd(rules):
            for inner in rules:
                yield from _names_in(inner)
        case types.ClauseEquals(name) | types.ClauseStartsWith(name):
            yield name.lower()


def _can_be_counted(prices: types.ModelPrice) -> bool:
    charged = {name for name, price in vars(prices).items() if price is not None}
    others = charged - set(_COUNTED.values())
    return {"input_mtok", "output_mtok"} <= charged and all(map(_NEEDS_NO_COUNT.search, others))


def _starts_of_periods(model: types.ModelInfo) -> list[time]:
    """List the times of day, in UTC, at which the model's price may change."""
    starts = {time(0)}
    if isinstance(model.prices, list):
        for constraint in (each.constraint for each in model.prices):
            if isinstance(constraint, types.TimeOfDateConstraint):
                for limit in (constraint.start_time, constraint.end_time):
                    moment = datetime.combine(date(2000, 1, 1), limit, limit.tzinfo or UTC)
                    starts.add(moment.astimezone(UTC).time())
    return sorted(starts)


def _starts_of_tiers(prices: types.ModelPrice) -> list[int]:
    tiered = [price for price in vars(prices).values() if isinstance(price, types.TieredPrices)]
    return sorted({0, *(tier.start for price in tiered for tier in price.tiers)})


def _price_above(prices: types.ModelPrice, above_tokens: int) -> Price:
    def dollars(price: Decimal | types.TieredPrices | None) -> float | None:
        if isinstance(price, types.TieredPrices):
            reached = [tier for tier in price.tiers if tier.start <= above_tokens]
            price = max(reached, key=lambda tier: tier.start).price if reached else price.base
        return None if price is None else float(price)

    return Price.model_validate(
        {ours: dollars(getattr(prices, theirs)) for ours, theirs in _COUNTED.items()}
    )
