"""A question's votes, counted by family of method and by satellite, and scored as answers are."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from earthrecord.authoring.spec.questions import FieldSpec
from earthrecord.drafting.evidence import DraftedQuestion, Vote
from earthrecord.drafting.review.references import DOES_NOT_APPLY, accepted_ranges, format_answer
from earthrecord.render.axes import LinearAxis
from earthrecord.scoring import score_run
from earthrecord.scoring.fields import is_number

AGREES, DIFFERS, UNCLEAR = "agrees", "differs", "unclear"


@dataclass(frozen=True)
class Opinion:
    """What one vote says of one field."""

    value: object
    text: str
    verdict: str


@dataclass(frozen=True)
class Ballot:
    """A vote, with its opinion on each field that it has one on."""

    vote: Vote
    opinions: dict[str, Opinion]


@dataclass(frozen=True)
class Tally:
    """The votes of one family or one satellite on one field."""

    name: str
    agreeing: int
    total: int
    answers: list[tuple[str, str, int]]
    """The verdict, text and count of each answer that has no place on a strip."""
    dots: list[tuple[str, float]]
    """The verdict and position of each answer that has one."""


@dataclass(frozen=True)
class Strip:
    """The axis on which the votes for a number lie. Positions are in percent."""

    ticks: dict[str, float]
    accepted: list[tuple[float, float]]
    reference: float


@dataclass(frozen=True)
class FieldVotes:
    """All the votes on one field."""

    name: str
    overall: Tally
    groups: dict[str, list[Tally]]
    """The same votes, divided in two ways, by a heading for each."""
    strip: Strip | None


@dataclass(frozen=True)
class Count:
    """Every vote, and a summary for each field that has a reference and votes."""

    ballots: list[Ballot]
    fields: list[FieldVotes]


def count_votes(question: DraftedQuestion) -> Count:
    """Score each vote against the reference, and sum the votes up."""
    reference, fields = question.spec.reference_line(), question.spec.fields
    ballots = []
    for vote in question.votes:
        scores = score_run(reference, vote.answer)["field_scores"]
        opinions = {
            field.name: _opinion(field, vote.answer[field.name], scores.get(field.name, 0))
            for field in fields
            if field.name in vote.answer
        }
        ballots.append(Ballot(vote, opinions))
    summaries = [_field_votes(field, ballots) for field in fields if field.reference is not None]
    return Count(ballots, [summary for summary in summaries if summary.overall.total])


def _opinion(field: FieldSpec, value: object, score: float) -> Opinion:
    if value is None and field.reference is None:
        return Opinion(value, DOES_NOT_APPLY, AGREES)
    if value is None:
        verdict = UNCLEAR
    elif score == 1:
        verdict = AGREES
    else:
        verdict = DIFFERS
    return Opinion(value, format_answer(field, value), verdict)


def _field_votes(field: FieldSpec, ballots: list[Ballot]) -> FieldVotes:
    by_family: dict[str, list[Opinion]] = defaultdict(list)
    by_source: dict[str, list[Opinion]] = defaultdict(list)
    opinions = []
    for ballot in ballots:
        if opinion := ballot.opinions.get(field.name):
            opinions.append(opinion)
            by_family[ballot.vote.family].append(opinion)
            by_source[ballot.vote.source].append(opinion)

    axis, strip = None, None
    if ranges := sorted(set(accepted_ranges(field).values())):
        numbers = [opinion.value for opinion in opinions if is_number(opinion.value)]
        numbers += [bound for bounds in ranges for bound in bounds]
        axis = _axis_around(min(numbers), max(numbers))
        accepted = [(axis.position(low), axis.position(high)) for low, high in ranges]
        strip = Strip(_few_ticks(axis), accepted, axis.position(field.reference))

    groups = {
        heading: [_tally(name, members, axis) for name, members in group.items()]
        for heading, group in (("By family", by_family), ("By satellite", by_source))
    }
    return FieldVotes(field.name, _tally("all", opinions, axis), groups, strip)


def _axis_around(low: float, high: float) -> LinearAxis:
    """Make an axis with a margin, so that the accepted range is seen to end."""
    margin = 0.05 * (high - low)
    return LinearAxis.covering(low - margin, high + margin, plain=True)


def _few_ticks(axis: LinearAxis) -> dict[str, float]:
    """Keep every other tick, since a strip is narrow and its labels are long."""
    return dict(list(axis.ticks.items())[::2])


def _tally(name: str, opinions: list[Opinion], axis: LinearAxis | None) -> Tally:
    counts: Counter[tuple[str, str]] = Counter()
    dots = set()
    for opinion in opinions:
        if axis and is_number(opinion.value):
            dots.add((opinion.verdict, round(axis.position(opinion.value), 1)))
        else:
            counts[opinion.verdict, opinion.text] += 1
    answers = [(verdict, text, count) for (verdict, text), count in sorted(counts.items())]
    agreeing = sum(opinion.verdict == AGREES for opinion in opinions)
    return Tally(name, agreeing, len(opinions), answers, sorted(dots))
