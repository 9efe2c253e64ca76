"""A study's caps on cost and tokens, held against its ledger."""

from collections.abc import Sequence

from earthrecord.agent.models import ModelEntry
from earthrecord.errors import InputError, PrerequisiteError, some_of
from earthrecord.records import StudyFolder
from earthrecord.records.ledger import Ledger, Spending
from earthrecord.study.options import StudyOptions
from earthrecord.units import format_dollars


class Budget:
    """Counts every request of every model and process, those of faults and killed runs too."""

    def __init__(self, options: StudyOptions, models: Sequence[ModelEntry]) -> None:
        self._max_cost_usd, self._max_tokens = options.max_cost_usd, options.max_tokens
        self._prices = {model.id: model.price for model in models if model.price}
        self._ledger = Ledger(StudyFolder(options.out))
        self._unpriced: set[str] = set()
        self.tokens = 0
        self.known_cost_usd = 0.0
        for cap in (self._max_cost_usd, self._max_tokens):
            if cap is not None and not cap > 0:
                raise InputError(f"A cap must be above 0, not {cap}.")
        unpriced = [model.name for model in models if not model.price]
        if self._max_cost_usd and unpriced:
            raise InputError(
                f"--max-cost needs a price, and none is known for {some_of(unpriced)}. Give "
                "--price INPUT,OUTPUT in dollars for a million tokens, or `price` in models.yaml."
            )

    @property
    def cost_usd(self) -> float | None:
        return None if self._unpriced else self.known_cost_usd

    def add(self, spending: Spending, *, is_known: bool) -> None:
        self._ledger.add(spending)
        if not is_known and (self._max_cost_usd or self._max_tokens):
            raise PrerequisiteError(
                f"The provider of {spending.key.model} reports no tokens, so no cap can be held."
            )

    def update(self) -> None:
        for key, tokens, cost_usd, other_model in self._ledger.news():
            self.tokens += sum(tokens)
            price = None if other_model else self._prices.get(key.model)
            if cost_usd is None and not price:
                self._unpriced.add(other_model or key.model)
            elif price and cost_usd is None:
                cost_usd = price.of(tokens)  # spent before a price was given
            self.known_cost_usd += cost_usd or 0

    def reached_cap(self) -> str | None:
        if not (self._max_cost_usd or self._max_tokens):
            return None
        self.update()
        if self._max_tokens and self.tokens >= self._max_tokens:
            return f"--max-tokens {self._max_tokens:,}"
        if self._max_cost_usd and self._unpriced:
            raise InputError(
                f"--max-cost counts the whole study, which has spent on "
                f"{some_of(sorted(self._unpriced))} at no known price. Name that model too, with a "
                "`price` in models.yaml, or use --max-tokens."
            )
        if self._max_cost_usd and self.known_cost_usd >= self._max_cost_usd * (1 - 1e-12):
            return f"--max-cost {format_dollars(self._max_cost_usd)}"
        return None
