"""A question's references in words: each field's value, and what else the scorer accepts."""

import calendar
from dataclasses import dataclass

from earthrecord.authoring.spec.questions import FieldSpec, QuestionSpec
from earthrecord.scoring.conclusion import conclusion_fields
from earthrecord.scoring.fields import accepted_range, is_number

DOES_NOT_APPLY = "does not apply"
_SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True)
class FieldReference:
    """What is shown of one field."""

    name: str
    description: str
    value: str
    is_conclusion: bool
    notes: list[str]


def describe_fields(question: QuestionSpec) -> list[FieldReference]:
    """Put the reference of each field into words."""
    conclusion = conclusion_fields(question.reference_line())
    return [
        FieldReference(
            name=field.name,
            description=field.desc or "",
            value=_format_reference(field),
            is_conclusion=field.name in conclusion,
            notes=_what_is_accepted(field),
        )
        for field in question.fields
    ]


def accepted_ranges(field: FieldSpec) -> dict[str | None, tuple[float, float]]:
    """Find the numbers that score in full: under None, and under each year that has its own."""
    if field.kind != "num" or not is_number(field.reference):
        return {}
    spec = field.model_dump()
    ranges: dict[str | None, tuple[float, float]] = {None: accepted_range(spec)}
    for year, bounds in (field.by_year_range or {}).items():
        ranges[year] = accepted_range(spec | {"range": bounds})
    return ranges


def format_answer(field: FieldSpec, value: object) -> str:
    """Write a value of a field. A month gets its name."""
    if field.kind == "month" and is_number(value) and value in range(1, 13):
        return calendar.month_name[int(value)]
    return format_value(value)


def format_value(value: object) -> str:
    """Write a value briefly. None is a method's way to say that it finds no clear answer."""
    if value is None:
        return "no clear answer"
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= 10**_SIGNIFICANT_DIGITS:
        return f"{value:.0f}"
    return f"{round(value, 6) + 0.0:.{_SIGNIFICANT_DIGITS}g}"  # Adding zero unsigns a -0.0.


def _format_reference(field: FieldSpec) -> str:
    if field.reference is None:
        return DOES_NOT_APPLY
    return format_answer(field, field.reference)


def _what_is_accepted(field: FieldSpec) -> list[str]:
    notes = []
    ranges = accepted_ranges(field)
    for year, (low, high) in ranges.items():
        bounds = f"{format_value(low)} to {format_value(high)}"
        if year is None:
            notes.append(f"accepts {bounds}")
        elif (low, high) != ranges[None]:
            notes.append(f"with {year}, accepts {bounds}")
    others = [value for value in field.accept or () if value != field.reference]
    if others:
        notes.append(f"also accepts {', '.join(format_answer(field, value) for value in others)}")
    return notes
