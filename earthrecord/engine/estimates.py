"""What runs that are still to do will take, judged by runs that were done."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, Self

from earthrecord.agent.models import ModelEntry
from earthrecord.agent.rates import Price
from earthrecord.records import Run, RunKey, RunLimits, Tokens
from earthrecord.support.formatting import format_list, pluralize

_ENOUGH_MODELS = 5
"""The lowest and the highest of fewer models say little of the next, so their range is widened."""
_WIDENING = 2


class Range(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """Of all the runs to do. What cannot be judged is None."""

    tokens: Range | None
    cost_usd: Range | None
    working_time_s: Range | None
    basis: str
    """The runs on which it rests, in words."""
    is_own: bool = True
    """Those are the model's runs in this study."""
    uses_published: bool = False


UNKNOWN = Estimate(None, None, None, "no runs")


class PastRun(NamedTuple):
    key: RunKey
    tokens: Tokens | None
    """None if they were not all reported."""
    working_time_s: float | None
    cache_write_1h_tokens: int = 0
    cost_usd: float | None = None
    is_published: bool = False

    @classmethod
    def of(cls, run: Run) -> Self:
        tokens = None if run.replies_without_usage else run.tokens
        return cls(run.key, tokens, run.working_time_s, run.cache_write_1h_tokens, run.cost_usd)


def from_own_runs(model: ModelEntry, runs: Sequence[PastRun], to_do: int) -> Estimate:
    """Project from the means of the model's finished runs."""
    questions = pluralize(len({run.key.question for run in runs}), "question")
    return Estimate(
        _times(to_do, [_exactly(run.tokens and sum(run.tokens)) for run in runs]),
        _times(to_do, [_own_cost(run, model.price) for run in runs]),
        _times(to_do, [_exactly(run.working_time_s) for run in runs]),
        f"its {pluralize(len(runs), 'finished run')} of {questions}",
    )


def from_other_runs(
    model: ModelEntry, runs: Iterable[PastRun], to_do: Collection[RunKey], limits: RunLimits | None
) -> Estimate | None:
    """Span the means of other models' runs, with their tokens at this model's price.

    If the model is a published one, only its own published runs are used.
    """
    groups = defaultdict[tuple[str, bool], list[PastRun]](list)
    for run in runs:
        if run.tokens and any(run.tokens):  # which leaves out the baselines
            groups[run.key.model, run.is_published].append(run)
    published_as = (model.model.rpartition("/")[2], True)
    used = [groups[published_as]] if published_as in groups else list(groups.values())
    if not used:
        return None
    used = [_of_same_questions(own, {key.question for key in to_do}) for own in used]
    widening = _WIDENING if len(used) < _ENOUGH_MODELS else 1

    def span(values: list[list[Range | None]], limit: float | None) -> Range | None:
        means = []
        for own in values:
            widened = [_widened(value, widening, limit) for value in own if value]
            if mean := _times(len(to_do), widened):
                means.append(mean)
        return Range(min(m.low for m in means), max(m.high for m in means)) if means else None

    most_tokens, most_usd, most_s = (
        (limits.tokens, limits.cost_usd, limits.working_time_s) if limits else (None, None, None)
    )
    tokens = [[_exactly(run.tokens and sum(run.tokens)) for run in own] for own in used]
    costs = [[_cost_at(model.price, _cut(run, most_tokens)) for run in own] for own in used]
    times = [[_exactly(run.working_time_s) for run in own] for own in used]
    return Estimate(
        span(tokens, most_tokens),
        span(costs, most_usd),
        span(times, most_s),
        _basis(used, widening),
        is_own=False,
        uses_published=any(own[0].is_published for own in used),
    )


def _of_same_questions(runs: list[PastRun], questions: set[str]) -> list[PastRun]:
    """Keep the runs of these questions, if each of them has one. Otherwise keep all."""
    same = [run for run in runs if run.key.question in questions]
    return same if {run.key.question for run in same} == questions else runs


def _basis(groups: list[list[PastRun]], widening: int) -> str:
    parts = []
    for is_published, noun, place in (
        (False, "run", " in this study"),
        (True, "published run", ""),
    ):
        if own := [runs for runs in groups if runs[0].is_published == is_published]:
            names = format_list(sorted(runs[0].key.model for runs in own), most=3)
            parts.append(f"{pluralize(sum(map(len, own)), noun)} of {names}{place}")
    if widening == 1:
        span = "from the lowest model's mean to the highest"
    elif len(groups) == 1:
        span = "from half their mean to twice that mean"
    else:
        span = "from half the lowest model's mean to twice the highest"
    return f"{' and '.join(parts)}, {span}"


def _own_cost(run: PastRun, price: Price | None) -> Range | None:
    """Price a run at today's price. Where that leaves a range, its recorded cost decides."""
    possible = _cost_at(price, run)
    if possible is None or run.cost_usd is None:
        return possible or _exactly(run.cost_usd)
    return _exactly(min(max(run.cost_usd, possible.low), possible.high))


def _cost_at(price: Price | None, run: PastRun) -> Range | None:
    if price is None or run.tokens is None:
        return None
    return Range(*price.bounds(run.tokens, run.cache_write_1h_tokens))


def _cut(run: PastRun, most_tokens: int | None) -> PastRun:
    """Scale a run's tokens down to a limit."""
    if run.tokens is None or most_tokens is None or sum(run.tokens) <= most_tokens:
        return run
    share = most_tokens / sum(run.tokens)
    return run._replace(
        tokens=Tokens(*(round(count * share) for count in run.tokens)),
        cache_write_1h_tokens=round(run.cache_write_1h_tokens * share),
    )


def _widened(value: Range, widening: int, limit: float | None) -> Range:
    low, high = value.low / widening, value.high * widening
    return Range(min(low, limit / widening), min(high, limit)) if limit else Range(low, high)


def _exactly(value: float | None) -> Range | None:
    return None if value is None else Range(value, value)


def _times(count: int, values: Sequence[Range | None]) -> Range | None:
    """Multiply the mean of the known values by a count."""
    known = [value for value in values if value]
    if not known:
        return None
    return Range(count * fmean(v.low for v in known), count * fmean(v.high for v in known))
