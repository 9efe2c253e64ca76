"""Writing a question: its text, and its entry in benchmark.yaml."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from earthrecord.authoring.spec.questions import FieldSpec, QuestionSpec
from earthrecord.drafting.case import Case
from earthrecord.drafting.consensus import Scoring
from earthrecord.drafting.evidence import REFERENCE_SOURCE
from earthrecord.drafting.indices import INDICES
from earthrecord.drafting.months import WHOLE_YEAR
from earthrecord.drafting.panel import Panel
from earthrecord.drafting.satellites import Satellite
from earthrecord.drafting.template import Field
from earthrecord.scoring import INSUFFICIENT_EVIDENCE
from earthrecord.scoring.fields import accepted_range

_MOST_SHARE_WITHOUT_A_WITNESS = 0.25


def format_years(years: range) -> str:
    return str(years[0]) if len(years) == 1 else f"{years[0]} to {years[-1]}"


def fill_slots(text: str, case: Case) -> str:
    """Put what a case states into the slots of a text."""

    def when(years: range) -> str:
        period = format_years(years)
        return period if case.months == WHOLE_YEAR else f"{case.months} of {period}"

    earlier = case.earlier or case.years
    longitude, latitude = map(case.plot.degrees, case.plot.middle)
    return text.format(
        index=case.index,
        area="the study area" if case.plot.is_whole else "the plot",
        months=case.months,
        years=format_years(case.years),
        first=case.years[0],
        last=case.years[-1],
        earlier=format_years(earlier),
        when=when(case.years),
        when_earlier=when(earlier),
        threshold=f"{case.threshold:g}",
        percent=f"{case.percent:g}",
        longitude=longitude,
        latitude=latitude,
    )


def question_text(panel: Panel, years_seen: Mapping[Satellite, set[int]]) -> str:
    """Word a case, and add what an agent must know to compute the same thing."""
    template, case, record = panel.template, panel.case, panel.record
    sentences = [fill_slots(template.wording, case)]
    if case.other_plot:
        sentences += [case.plot.definition("Plot A"), case.other_plot.definition("Plot B")]
    elif not case.plot.is_whole:
        sentences.append(case.plot.definition("The plot"))
    if "{index}" in template.wording:
        sentences.append(INDICES[case.index].definition)
    if case.months.spans_new_year:
        sentences.append("A season that spans the new year counts for the year in which it ends.")
    if any(each.snow_months & set(case.months.numbers) for each in record.satellites):
        sentences.append("Leave out snow.")
    if record.has_unseen_ground:
        sentences.append("Leave out ground that no scene covers.")
    if template.is_by_pixel and len(record.on_own_grid) < len(record.satellites):
        sentences.append(f"Use the pixels of {float(f'{case.plot.site.pixel_m:.2g}'):g} m.")
    sentences.append(_whose_word(years_seen))
    return " ".join(filter(None, sentences))


def _whose_word(years_seen: Mapping[Satellite, set[int]]) -> str:
    """Ask what a record shows, where no second satellite can vouch that the ground did the same."""
    if len(years_seen) <= 1:
        names = [satellite.name for satellite in years_seen if satellite.name]
        return f"Go by what the {' '.join([*names, 'record'])} shows."
    witnesses = Counter(year for years in years_seen.values() for year in years)
    alone = sum(count == 1 for count in witnesses.values())
    if alone > _MOST_SHARE_WITHOUT_A_WITNESS * len(witnesses):
        return "Where only one satellite saw a year, go by its record."
    return ""


def answerable_question(
    name: str, site: str, panel: Panel, scoring: Mapping[str, Scoring]
) -> QuestionSpec:
    """Make the entry of a question whose references are settled."""
    template = panel.template
    fields = [_field_spec(each, panel.case, scoring[each.name]) for each in template.fields]
    entry: dict[str, Any] = {}
    if template.is_signed:
        entry["conclusion"] = ["sign", fields[0].name]
        signs = _signs_in_range(scoring[fields[0].name])
        if len(signs) > 1:
            entry["sign_accept"] = signs
    return QuestionSpec(
        id=name,
        site=site,
        task=template.task,
        question=question_text(panel, panel.years_seen),
        fields=fields,
        reference_source=REFERENCE_SOURCE,
        **entry,
    )


def unanswerable_question(name: str, site: str, panel: Panel) -> QuestionSpec:
    """Make the entry of a question about a time that nothing saw, worded as if it had been seen."""
    asked = {year for period in panel.case.periods for year in period}
    in_orbit = {}
    for satellite in panel.satellites:
        if years := {y for y in asked if satellite.days[0].year <= y <= satellite.days[-1].year}:
            in_orbit[satellite] = years
    unknown = {"reference": INSUFFICIENT_EVIDENCE}
    return QuestionSpec(
        id=name,
        site=site,
        task=panel.template.task,
        question=question_text(panel, in_orbit),
        fields=[_field_spec(each, panel.case, unknown) for each in panel.template.fields],
        reference_source="observations",
    )


def _field_spec(asked: Field, case: Case, scoring: Scoring) -> FieldSpec:
    options = asked.options(case) if callable(asked.options) else asked.options
    return FieldSpec(
        name=asked.name,
        kind=asked.kind,
        desc=fill_slots(asked.desc, case) if asked.desc else None,
        options=list(options) or None,
        alt=["none"] if asked.may_not_apply else None,
        **scoring,
    )


def _signs_in_range(scoring: Scoring) -> list[int]:
    """List the signs of the accepted numbers, so that none of those fails on its sign."""
    low, high = accepted_range(scoring)
    tolerance = scoring["abs_tol"]
    signs = []
    if low < -tolerance:
        signs.append(-1)
    if low <= tolerance and high >= -tolerance:
        signs.append(0)
    if high > tolerance:
        signs.append(1)
    return signs
