"""What tokens cost: a flat price, or a list price that depends on the request."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, Field

from earthrecord.errors import InputError
from earthrecord.records import Tokens
from earthrecord.support.text import UserWrittenModel, validated

_HOUR_OF_CACHE_OVER_INPUT = 2

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(UserWrittenModel, frozen=True, extra="forbid"):
    """US dollars for a million tokens. Cached tokens without a price cost what input does."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None

    def of(self, tokens: Tokens, cache_write_1h_tokens: int = 0) -> float:
        """Price the tokens. Cache writes that are kept for an hour cost twice what input does."""
        cache_read = self.input if self.cache_read is None else self.cache_read
        cache_write = self.input if self.cache_write is None else self.cache_write
        return (
            tokens.input * self.input
            + tokens.output * self.output
            + tokens.cache_read * cache_read
            + (tokens.cache_write - cache_write_1h_tokens) * cache_write
            + cache_write_1h_tokens * self.input * _HOUR_OF_CACHE_OVER_INPUT
        ) / 1e6

    def bounds(self, tokens: Tokens, cache_write_1h_tokens: int = 0) -> tuple[float, float]:
        """Give the least and the most that many requests with these tokens in all can cost."""
        cost_usd = self.of(tokens, cache_write_1h_tokens)
        return cost_usd, cost_usd

    def describe(self) -> str:
        return f"{self._amounts()} per million tokens"

    def _amounts(self) -> str:
        amounts = {name.replace("_", " "): getattr(self, name) for name in Price.model_fields}
        return ", ".join(
            f"${value:g} {name}" for name, value in amounts.items() if value is not None
        )

    @classmethod
    def parse(cls, text: str) -> "Price":
        """Read `3,15,0.3` or `input=3,output=15,cache_read=0.3`."""
        parts = [part.strip().rpartition("=") for part in text.split(",")]
        try:
            places = zip(list(cls.model_fields)[: len(parts)], parts, strict=True)
            values = {name.strip() or place: float(value) for place, (name, _, value) in places}
        except ValueError:
            raise InputError(
                f"Cannot read the price {text!r}. Give dollars for a million tokens, as "
                "INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]]."
            ) from None
        return validated(cls, values, "--price")


class Rate(BaseModel, frozen=True):
    from_minute: int
    """The minute of the day, in UTC, from which it holds."""
    above_tokens: int
    """It holds for the whole of a request whose prompt is longer than this."""
    price: Price


class ListPrice(Price, frozen=True):
    """A provider's price on one day. The inherited fields are those of its first rate."""

    rates: list[Rate]
    """By `from_minute`, then by `above_tokens`. The last one that applies holds."""
    source: str = Field(exclude=True)
    is_required: bool = Field(default=False, exclude=True)
    """A cap or a limit in dollars rests on it."""

    def of(self, tokens: Tokens, cache_write_1h_tokens: int = 0) -> float:
        """Price one request that is made now. For the tokens of several, use `bounds`."""
        return self.at(datetime.now(UTC), tokens, cache_write_1h_tokens)

    def at(self, moment: datetime, tokens: Tokens, cache_write_1h_tokens: int = 0) -> float:
        """Price one request that was made at a moment in UTC."""
        minute = moment.hour * 60 + moment.minute
        rates = [rate for rate in self._rates_within(tokens) if rate.from_minute <= minute]
        return rates[-1].price.of(tokens, cache_write_1h_tokens)

    def bounds(self, tokens: Tokens, cache_write_1h_tokens: int = 0) -> tuple[float, float]:
        costs = [r.price.of(tokens, cache_write_1h_tokens) for r in self._rates_within(tokens)]
        return min(costs), max(costs)

    def describe(self) -> str:
        """Write the lowest rate, and each other one with the requests for which it holds."""
        lowest = min(self.rates, key=lambda rate: rate.price.input).price
        others = {}
        for rate in self.rates:
            if rate.price != lowest:
                is_long = f"for prompts over {rate.above_tokens:,} tokens"
                others[rate.price] = is_long if rate.above_tokens else "at peak hours"
        clauses = [f"{price._amounts()} {when}" for price, when in others.items()]
        return "; ".join([lowest.describe(), *clauses])

    def _rates_within(self, tokens: Tokens) -> list[Rate]:
        """List the rates whose length of prompt these tokens reach."""
        prompt_tokens = max(1, sum(tokens) - tokens.output)
        return [rate for rate in self.rates if rate.above_tokens < prompt_tokens]
