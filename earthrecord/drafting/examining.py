"""Examining one case: from its votes and trials to a question, or to a rejection."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from earthrecord.authoring.spec.questions import QuestionSpec
from earthrecord.drafting.consensus import NEAR_THE_THRESHOLD, Rejected, Trials, settle, verdict
from earthrecord.drafting.evidence import Answer, Vote
from earthrecord.drafting.indices import VEGETATION_INDICES
from earthrecord.drafting.panel import Panel
from earthrecord.drafting.record import Record
from earthrecord.drafting.wording import answerable_question
from earthrecord.scoring import score_run
from earthrecord.support.formatting import pluralize

_NOISY_TRIALS = 12
_MOST_WATER = 0.1
_MOST_RATIO_OF_PIXELS = 1.1


@dataclass(frozen=True)
class Finding:
    """A question that passed, with what it rests on."""

    panel: Panel
    spec: QuestionSpec
    votes: list[Vote]
    checks: list[str]
    pair_proofs: dict[str, str] = field(default_factory=dict)

    @property
    def answer(self) -> Answer:
        """The reference of each field. Empty if the question is unanswerable."""
        return {each.name: each.reference for each in self.spec.fields} if self.votes else {}


def check_the_ground(panel: Panel) -> None:
    """Raise Rejected if a mean over a case's plots would say little, or could mean two things."""
    case = panel.case
    for plot in case.plots:
        is_wet = panel.record.is_often_water[plot.points].mean() > _MOST_WATER
        if is_wet and case.index in VEGETATION_INDICES:
            raise Rejected("a vegetation index is mere noise over water")
        cell_km2 = plot.site.cell_km2[plot.points]
        if cell_km2.max() > _MOST_RATIO_OF_PIXELS * cell_km2.min():
            raise Rejected("its pixels differ so much in size that their weights would matter")


def plain_answer(panel: Panel) -> Answer | None:
    """Answer a case from its plainest reading alone. None if no method can."""
    votes = panel.votes(panel.main_readings())
    return verdict(panel.template, votes) if votes else None


def examine(
    name: str, site: str, panel: Panel, plain: Answer, thinned: Sequence[Record]
) -> Finding:
    """Put a case through every check, the quicker ones first. Raise Rejected if one fails.

    Args:
        plain: What its plainest reading answers.
        thinned: The record as some placebos would leave it.
    """
    template, case = panel.template, panel.case
    margins = []
    for term, factors in template.margins.items():
        for factor in factors:
            moved = replace(case, **{term: getattr(case, term) * factor})
            margins.append(verdict(template, panel.votes(panel.main_readings(), moved)))
    conclusion = template.fields[0]
    is_torn = any(answer[conclusion.name] != plain[conclusion.name] for answer in margins)
    # This saves the full vote, unless that may show the better reason: a break between satellites.
    if is_torn and conclusion.kind == "choice" and not panel.breaks:
        raise Rejected(NEAR_THE_THRESHOLD)

    votes = panel.votes(panel.all_readings())
    settle(template, case, votes, Trials(plain, margins))

    readings = map(panel.noisy_reading, range(_NOISY_TRIALS))
    noisy = [verdict(template, own) for reading in readings if (own := panel.votes([reading]))]
    scoring = settle(template, case, votes, Trials(plain, margins, noisy))
    spec = answerable_question(name, site, panel, scoring)

    # A placebo that takes a year's only scene leaves no answer, which is not another answer.
    answers = list(filter(None, (plain_answer(Panel(each, template, case)) for each in thinned)))
    if not all(is_wholly_right(spec, answer) for answer in answers):
        raise Rejected("a placebo changes the answer")
    checks = _describe_checks(panel, votes, len(noisy), len(answers))
    return Finding(panel, spec, votes, checks)


def is_wholly_right(spec: QuestionSpec, answer: Answer) -> bool:
    """Say whether an answer is right, in its conclusion and in each other field."""
    score = score_run(spec.reference_line(), answer)
    return score["right"] and score["question_score"] == 1


def _describe_checks(panel: Panel, votes: list[Vote], noisy: int, placebos: int) -> list[str]:
    asked = sum(map(len, panel.case.periods))
    seen = ", ".join(f"{len(years)} by {each.label}" for each, years in panel.years_seen.items())
    checks = [f"It is about {pluralize(asked, 'year')}. Seen: {seen}."]
    if len(panel.years_seen) == 1:
        checks.append("No second satellite saw them, so the question asks what this record shows.")
    for satellite, year in panel.trusted_until.items():
        checks.append(
            f"{satellite.label} parts from another satellite in {year}, and the fault is its own. "
            "It was left out from then on."
        )
    for found in panel.breaks:
        if not found.faulty:
            checks.append(
                f"{found.first} shifts by {found.size:+.3f} against {found.second} from "
                f"{panel.record.years[found.onset]}. The reference holds whichever is right."
            )
    families = len({vote.family for vote in votes})
    checks.append(f"{pluralize(len(votes), 'vote')} were cast by {families} families of methods.")
    for term, (low, high) in panel.template.margins.items():
        value = getattr(panel.case, term)
        checks.append(
            f"It also holds with {value * low:g} or {value * high:g} in place of {value:g}."
        )
    checks.append(
        f"It passed {pluralize(noisy, 'trial')} with added noise, and "
        f"{pluralize(placebos, 'trial placebo')}."
    )
    return checks
