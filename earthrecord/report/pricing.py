"""What each model's runs cost, and at which price. Runs can be priced after they were made."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from earthrecord.agent.hosts import PROVIDERS, split_name
from earthrecord.agent.prices import Quote, quote_from_list
from earthrecord.agent.rates import ListPrice, Price
from earthrecord.analysis.results import Line
from earthrecord.errors import InputError
from earthrecord.records import Run, RunKey, StudyFolder, Tokens
from earthrecord.records.ledger import Ledger, Spending
from earthrecord.records.prices import PriceNote, price_notes, without_day
from earthrecord.support.formatting import pluralize


@dataclass(frozen=True)
class PriceUsed:
    """A price behind a model's cost in a report, or the reason why runs of it have no cost."""

    price: str | None
    """In words. None for runs that have no cost."""
    source: str

    def __str__(self) -> str:
        return f"{self.price} ({self.source})" if self.price else self.source


@dataclass
class StudySpending:
    """What a study folder holds about money. Each part is read when it is first needed."""

    study: StudyFolder
    _notes: dict[str, list[PriceNote]] = field(default_factory=dict)

    def notes(self, model: str) -> list[PriceNote]:
        if model not in self._notes:
            self._notes[model] = price_notes(self.study, model)
        return self._notes[model]

    def requests(self, key: RunKey, total: Tokens) -> list[Spending] | None:
        """Find a run's requests in the ledger, after those of its earlier attempts."""
        found: list[Spending] = []
        tokens = Tokens()
        for spending in reversed(self._ledger[key]):
            found.append(spending)
            tokens = tokens.plus(spending.tokens)
            if tokens == total:
                return found
        return None

    @cached_property
    def _ledger(self) -> dict[RunKey, list[Spending]]:
        lines = defaultdict[RunKey, list[Spending]](list)
        for spending in Ledger(self.study).news():
            lines[spending.key].append(spending)
        return lines


class Stored(NamedTuple):
    """A run that came from a study folder."""

    key: RunKey
    """As it is stored. In the report, its model may have another name."""
    run: Run
    spending: StudySpending


class _NoCost(Exception):
    """Says why a run cannot be priced."""


@dataclass(frozen=True)
class Pricing:
    """How to price the runs of one model."""

    inspect_name: str | None
    given: Price | None
    """Replaces the recorded costs."""
    configured: Price | None
    """From models.yaml, for runs that have no cost."""
    use_list: bool
    """Look up a list price for runs that still have none."""

    def apply(self, runs: Iterable[tuple[Line, Stored | None]]) -> list[PriceUsed]:
        """Set the `cost_usd` of the runs, and list the prices behind those costs."""
        used: dict[PriceUsed, None] = {}
        lacking = defaultdict[str, int](int)
        for line, stored in runs:
            if line.get("cost_usd") is not None and not self.given:
                used |= dict.fromkeys(_recorded_prices(stored) if line["cost_usd"] else ())
                continue
            try:
                line["cost_usd"], price = self._price(line, stored)
                used[price] = None
            except _NoCost as reason:
                line["cost_usd"] = None
                lacking[str(reason)] += 1
        reasons = [f"no cost for {pluralize(n, 'run')}: {why}" for why, n in lacking.items()]
        return [*_without_repeats(used), *(PriceUsed(None, reason) for reason in reasons)]

    def _price(self, line: Line, stored: Stored | None) -> tuple[float, PriceUsed]:
        if self.given:
            price, source = self.given, "given afterwards"
        elif self.configured:
            price, source = self.configured, "from models.yaml, applied afterwards"
        else:
            found = self._quote(stored)
            if found.price is None:
                raise _NoCost(found.source)
            price, source = found.price, f"{found.source}, applied afterwards"
        if stored:
            return _cost_of_record(price, stored), PriceUsed(price.describe(), source)
        if "cache_read_tokens" not in line:
            source += "; the runs do not state their cached tokens"
        return price.of(_tokens_of(line)), PriceUsed(price.describe(), source)

    def _quote(self, stored: Stored | None) -> Quote:
        """Look up the list price on the day of a run, if that is asked for and can apply."""
        if stored is None or self.inspect_name is None:
            return Quote(None, "no price was recorded or given")
        notes = stored.spending.notes(stored.key.model)
        if unlisted := [note for note in notes if not note.provider]:
            reasons = (note.source for note in unlisted if not note.price)
            return Quote(None, next(reasons, "no price was recorded or given"))
        providers = {note.provider for note in notes if note.provider}
        named = PROVIDERS.get(split_name(self.inspect_name)[0])
        if named and not notes:
            providers = {named.listed_as}
        if len(providers) != 1:
            return Quote(None, "no price was recorded or given")
        day = _finished_at(stored.run).date()
        found = quote_from_list(providers.pop(), self.inspect_name, day)
        if found.price and not self.use_list:
            # Such a study does not say whether the provider served it, or a local server.
            return Quote(None, "no price was recorded; --list-prices applies the provider's")
        return found


def parse_prices(texts: Sequence[str]) -> dict[str, Price]:
    """Read `MODEL=3,15` texts. A price with no model, `3,15`, is kept under the empty name."""
    prices = {}
    for text in texts:
        model, is_named, numbers = text.partition("=")
        if not is_named or model.strip() in Price.model_fields or _is_number(model.split(",")[0]):
            model, numbers = "", text
        if model.strip() in prices:
            raise InputError(f"--price is given twice for {model.strip() or 'the model'}.")
        prices[model.strip()] = Price.parse(numbers)
    return prices


def _is_number(text: str) -> bool:
    return text.strip().replace(".", "", 1).isdigit()


def _recorded_prices(stored: Stored | None) -> list[PriceUsed]:
    notes = stored.spending.notes(stored.key.model) if stored else []
    known = [PriceUsed(note.price, note.source) for note in notes if note.price]
    return known or [PriceUsed("a price that is not stated", "as recorded with the runs")]


def _without_repeats(prices: Iterable[PriceUsed]) -> list[PriceUsed]:
    """Keep the earliest of the list prices that differ only in the day of their look-up."""
    first: dict[tuple[str | None, str], PriceUsed] = {}
    for each in sorted(prices, key=lambda each: each.source):
        first.setdefault((each.price, without_day(each.source)), each)
    return list(first.values())


def _cost_of_record(price: Price, stored: Stored) -> float:
    run = stored.run
    if run.replies_without_usage or not any(run.tokens):
        raise _NoCost("the provider did not report all tokens")
    requests = stored.spending.requests(stored.key, run.tokens)
    if requests and any(request.other_model for request in requests):
        raise _NoCost("the agent also called another model")
    if requests and isinstance(price, ListPrice):
        return sum(
            price.at(each.at or _finished_at(run), each.tokens, each.cache_write_1h_tokens)
            for each in requests
        )
    lowest, highest = price.bounds(run.tokens, run.cache_write_1h_tokens)
    if lowest != highest:
        raise _NoCost("the price differs from request to request, and the ledger lacks them")
    return lowest


def _tokens_of(line: Mapping[str, object]) -> Tokens:
    counts = [line.get(f"{kind}_tokens") for kind in Tokens._fields]
    if None in counts[:2] or not any(counts):
        raise _NoCost("the provider did not report all tokens")
    return Tokens(*(int(count) if isinstance(count, int | float) else 0 for count in counts))


def _finished_at(run: Run) -> datetime:
    return datetime.fromisoformat(run.finished_at).astimezone(UTC)
