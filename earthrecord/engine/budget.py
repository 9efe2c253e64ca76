"""A study's caps on cost and tokens, held against its ledger and its records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from earthrecord.agent.models import ModelEntry
from earthrecord.agent.prices import quote, require_prices
from earthrecord.agent.rates import ListPrice, Price
from earthrecord.engine.options import EngineOptions
from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import FaultRecord, Run, RunKey, StudyFolder
from earthrecord.records.ledger import Ledger, Spending
from earthrecord.records.prices import PriceNote, add_price_note
from earthrecord.support.formatting import format_dollars, format_list, pluralize


@dataclass
class _Sum:
    tokens: int = 0
    cost_usd: float = 0.0


class Budget:
    """Counts every request of every model and process, those of faults and killed runs too."""

    def __init__(self, options: EngineOptions, models: Sequence[ModelEntry]) -> None:
        self._max_cost_usd, self._max_tokens = options.max_cost_usd, options.max_tokens
        self._models = models
        self._quotes = {model.id: quote(model) for model in models}
        self._prices_to_note = {model.id for model in models if not model.is_baseline}
        self._study = StudyFolder(options.out)
        self._ledger = Ledger(self._study)
        self._is_read = False
        self._total = _Sum()
        self._unpriced: set[str] = set()
        self._unknown_requests = 0
        self._tokens_not_in_ledger = 0
        for cap in (self._max_cost_usd, self._max_tokens):
            if cap is not None and not cap > 0:
                raise InputError(f"A cap must be above 0, not {cap}.")
        if self._max_cost_usd:
            require_prices(models, "--max-cost", "--max-tokens")

    @property
    def tokens(self) -> int:
        return self._total.tokens

    @property
    def cost_usd(self) -> float | None:
        return None if self._unpriced or self._unknown_requests else self._total.cost_usd

    def price_lines(self) -> list[str]:
        """Say at which price each model's tokens are counted."""
        paid = [model for model in self._models if not model.is_baseline]
        return [f"Price of {model.name}: {self._quotes[model.id]}." for model in paid]

    def warnings(self) -> list[str]:
        """Say what the count rests on: the prices, and any gap that was found in the ledger."""
        found = self.price_lines()
        if self._tokens_not_in_ledger:
            found.append(
                f"The ledger in {self._study.path / 'spending'} lacks "
                f"{pluralize(self._tokens_not_in_ledger, 'token')} that the records show. They are "
                "counted from the records; what killed runs spent may be missing."
            )
        if self._unknown_requests:
            found.append(
                f"{pluralize(self._unknown_requests, 'request')} of this study reported no usage, "
                "which no cap can count."
            )
        return found

    def add(self, spending: Spending) -> None:
        """Enter a request of this process."""
        self._ledger.add(spending)
        self._note_price(spending.key.model)
        if not self._is_read:  # or its run's record would later be taken for the past
            self.update()
        # A request that a worker left without a cost did not go to the listed provider.
        price = self._price_of(spending)
        self._count(spending, self._total, None if isinstance(price, ListPrice) else price)
        if not spending.is_known and (self._max_cost_usd or self._max_tokens):
            raise PrerequisiteError(
                f"The provider of {spending.key.model} reports no tokens, so no cap can be held. "
                "Have it report its usage, or run without --max-cost and --max-tokens."
            )

    def update(self) -> None:
        """Count what other processes, past or present, have spent."""
        if not self._is_read:
            self._count_the_past()
            self._is_read = True
        for spending in self._ledger.news():
            self._count(spending, self._total, self._price_of(spending))

    def reached_cap(self) -> str | None:
        if not (self._max_cost_usd or self._max_tokens):
            return None
        self.update()
        if self._max_tokens and self.tokens >= self._max_tokens:
            return f"--max-tokens {self._max_tokens:,}"
        if self._max_cost_usd and self._unpriced:
            raise InputError(
                f"--max-cost counts the whole study, which has spent on "
                f"{format_list(sorted(self._unpriced))} at no known price. Name that model too, "
                "with a `price` in models.yaml, or use --max-tokens."
            )
        if self._max_cost_usd and self._total.cost_usd >= self._max_cost_usd * (1 - 1e-12):
            return f"--max-cost {format_dollars(self._max_cost_usd)}"
        return None

    def _count_the_past(self) -> None:
        """Count for each run what its records or its ledger lines show, whichever is more."""
        recorded, entered = defaultdict[RunKey, _Sum](_Sum), defaultdict[RunKey, _Sum](_Sum)
        study = self._study
        # The records first: a run that another process ends meanwhile is then in the ledger.
        records: Iterable[Run | FaultRecord]
        records = chain(study.runs(), study.runs_set_aside(), study.faults())
        for record in records:
            if any(record.tokens):
                spending = Spending(
                    record.key, record.tokens, record.cost_usd, None, record.cache_write_1h_tokens
                )
                self._count(spending, recorded[record.key], self._price_of(spending))
        for spending in self._ledger.news():
            self._count(spending, entered[spending.key], self._price_of(spending))
        for key in recorded.keys() | entered.keys():
            lacking = max(0, recorded[key].tokens - entered[key].tokens)
            self._tokens_not_in_ledger += lacking
            self._total.tokens += entered[key].tokens + lacking
            self._total.cost_usd += max(recorded[key].cost_usd, entered[key].cost_usd)

    def _note_price(self, model: str) -> None:
        """Store a model's price with its first request."""
        if model in self._prices_to_note:
            self._prices_to_note.discard(model)
            price, source, provider = self._quotes[model]
            words = price.describe() if price else None
            note = PriceNote(model=model, price=words, source=source, provider=provider)
            add_price_note(self._study, note)

    def _price_of(self, spending: Spending) -> Price | None:
        found = None if spending.other_model else self._quotes.get(spending.key.model)
        return found.price if found else None

    def _count(self, spending: Spending, total: _Sum, price: Price | None) -> None:
        """Add spending to a total. `price` is for what was spent before any price was known."""
        total.tokens += sum(spending.tokens)
        if not spending.is_known:
            self._unknown_requests += 1
        elif spending.cost_usd is not None:
            total.cost_usd += spending.cost_usd
        elif isinstance(price, ListPrice) and spending.at:
            total.cost_usd += price.at(spending.at, spending.tokens, spending.cache_write_1h_tokens)
        elif price:
            total.cost_usd += min(price.bounds(spending.tokens, spending.cache_write_1h_tokens))
        else:
            self._unpriced.add(spending.other_model or spending.key.model)
