"""From votes to a reference, or to the reason why there is none."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy as np

from earthrecord.drafting.case import Case
from earthrecord.drafting.evidence import Answer, Vote
from earthrecord.drafting.template import Field, Template
from earthrecord.scoring.conclusion import OPPOSITES

NO_CLEAR_ANSWER = "the record shows no clear answer"
NEAR_THE_THRESHOLD = "it is too near the threshold"

_LEAST_VOTES = 6
_LEAST_AGREEMENT = 0.75
_LEAST_SHARE_OF_NOISY_TRIALS = 0.9
_STANDARD_ERRORS = 2.5
_MOST_HALF_WIDTH = 0.25

_TOO_FEW = "too few methods can be applied"
_METHODS = "the methods disagree"
_SATELLITES = "the satellites disagree"
_NOISE = "it is within the record's noise"

Scoring = dict[str, Any]
"""The keys of a field in benchmark.yaml that say how it is scored."""


class Rejected(Exception):
    """A candidate gives no question. The message is the reason, in a few words."""


@dataclass(frozen=True)
class Trials:
    """What the plainest reading answers under some strain."""

    plain: Answer = field(default_factory=dict)
    """Under none."""
    margins: Sequence[Answer] = ()
    """With the question's thresholds moved."""
    noisy: Sequence[Answer] = ()
    """With errors as large as the satellites' own."""


def verdict(template: Template, votes: Sequence[Vote]) -> Answer:
    """Reduce votes to one answer: the commonest of each choice, and the median of each number."""
    answer: Answer = {}
    for each in template.fields:
        own = _votes_on(each, votes, answer.get(each.depends_on or ""))
        if not own:
            answer[each.name] = None
        elif each.kind == "num":
            answer[each.name] = _median(own, each.name) if _has_numbers(own, each.name) else None
        else:
            answer[each.name] = _shares(own, each.name).most_common(1)[0][0]
    return answer


def settle(
    template: Template, case: Case, votes: Sequence[Vote], trials: Trials
) -> dict[str, Scoring]:
    """Find each field's reference. Raise Rejected unless every one of them is beyond doubt."""
    deciding = _votes_on(template.fields[0], votes)
    if len(deciding) < _LEAST_VOTES or len({vote.family for vote in deciding}) < 2:
        raise Rejected(_TOO_FEW)
    settled: dict[str, Scoring] = {}
    for each in template.fields:
        if each.kind != "num":
            settled[each.name] = _settle_choice(each, _votes_on(each, votes), trials)
        elif each.depends_on is None:
            settled[each.name] = _settle_number(each, case, votes, trials)
        else:
            year = settled[each.depends_on]
            years = year.get("accept", [year["reference"]])
            by_year = {str(y): _settle_number(each, case, votes, trials, y) for y in years}
            settled[each.name] = by_year[str(year["reference"])] | {"depends_on": each.depends_on}
            if len(years) > 1:
                settled[each.name] |= {
                    "by_year": {y: own["reference"] for y, own in by_year.items()},
                    "by_year_range": {y: own["range"] for y, own in by_year.items()},
                }
    return settled


def _votes_on(asked: Field, votes: Sequence[Vote], year: object = None) -> list[Vote]:
    return [vote for vote in votes if _speaks_of(asked, vote.answer, year)]


def _speaks_of(asked: Field, answer: Answer, year: object) -> bool:
    if asked.depends_on and answer.get(asked.depends_on) != year:
        return False
    return asked.name in answer


def _grouped(votes: Sequence[Vote], key: Callable[[Vote], str]) -> list[list[Vote]]:
    groups = defaultdict(list)
    for vote in votes:
        groups[key(vote)].append(vote)
    return list(groups.values())


def _families(votes: Sequence[Vote]) -> list[list[Vote]]:
    return _grouped(votes, lambda vote: vote.family)


def _sources(votes: Sequence[Vote]) -> list[list[Vote]]:
    return _grouped(votes, lambda vote: vote.source)


def _shares(votes: Sequence[Vote], name: str) -> Counter[Any]:
    """Measure each value's share of the votes, with every family weighing the same."""
    families = _families(votes)
    shares: dict[Any, float] = defaultdict(float)
    for family in families:
        for vote in family:
            shares[vote.answer[name]] += 1 / len(family) / len(families)
    return Counter({value: round(share, 9) for value, share in shares.items()})


def _share_of(values: Collection[Any], votes: Sequence[Vote], name: str) -> float:
    shares = _shares(votes, name)
    return round(sum(shares[value] for value in values), 6)


def _settle_choice(asked: Field, votes: Sequence[Vote], trials: Trials) -> Scoring:
    if not votes:
        raise Rejected(_TOO_FEW)
    ranked = [value for value, _ in _shares(votes, asked.name).most_common()]
    best = ranked[0]
    if best is None and not asked.may_not_apply:
        raise Rejected(NO_CLEAR_ANSWER)
    doubt = _doubt_about([best], asked.name, votes, trials)
    if doubt is None:
        return {"reference": best}
    in_trials = Counter(answer[asked.name] for answer in (*trials.margins, *trials.noisy))
    for second in [*ranked, *(value for value, _ in in_trials.most_common())]:
        may_be_second = _may_be_runner_up(asked, best, second)
        if may_be_second and not _doubt_about([best, second], asked.name, votes, trials):
            return {"reference": best, "accept": sorted([best, second])}
    raise Rejected(doubt)


def _may_be_runner_up(asked: Field, best: Any, second: Any) -> bool:
    if asked.runner_up == "none" or None in (best, second) or best == second:
        return False
    neighbours = (1, 11) if asked.kind == "month" else (1,)
    return asked.runner_up == "any" or abs(best - second) in neighbours


def _doubt_about(values: list[Any], name: str, votes: Sequence[Vote], trials: Trials) -> str | None:
    """Say why `values` cannot be taken as the right ones. None if they can."""
    sources = _sources(votes)
    shares_by_source = [_share_of(values, own, name) for own in sources]
    if min(shares_by_source) <= 0.5 and max(shares_by_source) >= _LEAST_AGREEMENT:
        return _SATELLITES
    if _share_of(values, votes, name) < _LEAST_AGREEMENT or min(shares_by_source) <= 0.5:
        return _METHODS
    for given in {vote.answer[name] for vote in votes}:
        if (given, values[0]) in OPPOSITES or (values[0], given) in OPPOSITES:
            return _METHODS
    # One family in four may find no clear answer, but none may find another.
    families = _families(votes)
    unsure = sum(_share_of(values, family, name) <= 0.5 for family in families)
    if unsure > (1 - _LEAST_AGREEMENT) * len(families):
        return _METHODS
    if any(_share_of({*values, None}, family, name) <= 0.5 for family in families):
        return _METHODS
    if any(answer[name] not in values for answer in trials.margins):
        return NEAR_THE_THRESHOLD
    holding = sum(answer[name] in values for answer in trials.noisy)
    if holding < _LEAST_SHARE_OF_NOISY_TRIALS * len(trials.noisy):
        return _NOISE
    return None


def _numbers(votes: Sequence[Vote], name: str) -> list[float]:
    return [vote.answer[name] for vote in votes if vote.answer[name] is not None]


def _has_numbers(votes: Sequence[Vote], name: str) -> bool:
    return _share_of([None], votes, name) <= 1 - _LEAST_AGREEMENT


def _median(votes: Sequence[Vote], name: str) -> float:
    by_family = (_numbers(family, name) for family in _families(votes))
    return median(median(numbers) for numbers in by_family if numbers)


def _settle_number(
    asked: Field, case: Case, all_votes: Sequence[Vote], trials: Trials, year: object = None
) -> Scoring:
    """Take the median, with a range that holds each family, each satellite and each trial."""
    name, votes = asked.name, _votes_on(asked, all_votes, year)
    if not votes:
        raise Rejected(_NOISE if year else _TOO_FEW)
    if not _has_numbers(votes, name):
        raise Rejected(NO_CLEAR_ANSWER)
    if any(_share_of([None], family, name) >= 0.5 for family in _families(votes)):
        raise Rejected(_METHODS)
    if not all(_numbers(own, name) for own in _sources(votes)):
        raise Rejected(_SATELLITES)
    reference = _median(votes, name)
    tolerance = asked.tolerance(case, reference) if callable(asked.tolerance) else asked.tolerance

    margins, noisy = (
        [answer[name] for answer in answers if _speaks_of(asked, answer, year)]
        for answers in (trials.margins, trials.noisy)
    )
    if None in margins:
        raise Rejected(NEAR_THE_THRESHOLD)
    if noisy.count(None) > (1 - _LEAST_SHARE_OF_NOISY_TRIALS) * len(noisy):
        raise Rejected(_NOISE)
    centre = trials.plain[name] if _speaks_of(asked, trials.plain, year) else None
    errors = [value - (centre or reference) for value in noisy if value is not None]
    noise = _STANDARD_ERRORS * math.sqrt(np.mean(np.square(errors))) if errors else 0

    by_family = filter(None, (_numbers(family, name) for family in _families(votes)))
    by_preparation = _grouped(votes, lambda vote: f"{vote.mask} {vote.composite}")
    to_hold = {
        _SATELLITES: [_median(own, name) for own in _sources(votes)],
        _METHODS: [
            *(end for numbers in by_family for end in np.percentile(numbers, (10, 90))),
            *(_median(own, name) for own in by_preparation if _numbers(own, name)),
        ],
        NEAR_THE_THRESHOLD: margins,
        _NOISE: [reference - noise, reference + noise],
    }
    widest = max(_MOST_HALF_WIDTH * abs(reference), 2 * tolerance)
    for reason, values in to_hold.items():
        if any(abs(value - reference) > widest for value in values):
            raise Rejected(reason)
    ends = [reference * (1 - asked.least_spread), reference * (1 + asked.least_spread)]
    ends += [value for values in to_hold.values() for value in values]
    unit = 10**asked.decimals
    return {
        "reference": round(reference, asked.decimals) + 0.0,  # never -0.0
        "range": [math.floor(unit * min(ends)) / unit, math.ceil(unit * max(ends)) / unit],
        "abs_tol": round(tolerance, asked.decimals),
    }
