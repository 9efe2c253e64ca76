"""What a draft found, and why. `--json` writes it as it is, and the review page shows it."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from earthrecord.authoring.spec.questions import QuestionSpec

REFERENCE_SOURCE = "method"
HOW_REFERENCES_ARE_MADE = (
    "Every reference was computed by methods that agree. No person has checked any of them."
)

Answer = dict[str, Any]
"""Values by the name of their field."""


class Vote(BaseModel, frozen=True):
    """What one method made of one reading of the record."""

    family: str
    method: str
    source: str
    """The satellites that it read, such as `Terra` or `all satellites`."""
    mask: str
    composite: str
    answer: Answer
    """A field that it has no opinion on is left out. None means that it finds no clear answer."""


class Line(BaseModel, frozen=True):
    """What one satellite saw, before any levelling. A gap in `x` is a gap in the record."""

    label: str
    x: list[int]
    y: list[float]


class Chart(BaseModel, frozen=True):
    """The series that a question is about."""

    x_label: str
    """`year` or `month`."""
    y_label: str
    lines: list[Line]
    periods: list[tuple[int, int]]
    """The first and the last year of each period that the question names. Empty by month."""


class Maps(BaseModel, frozen=True):
    """The site before and after, on one scale of colours."""

    images: dict[str, str]
    """A PNG as a data URI, by its title. Pixels that were not seen are transparent."""
    width: int
    height: int
    quantity: str
    low: float
    high: float
    colours: list[str]
    """As `#rrggbb`, evenly spaced from `low` to `high`."""
    outlines: dict[str, list[list[tuple[float, float]]]]
    """Rings of columns and rows, by what they outline: `study area`, and any plot."""


class Terms(BaseModel, frozen=True):
    """What a question's wording states, as data."""

    index: str
    months: list[int]
    years: tuple[int, int]
    earlier: tuple[int, int] | None
    plots: list[tuple[float, float, float, float]]
    """West, south, east and north of each plot. Empty for the whole study area."""
    threshold: float | None
    percent: float | None


class DraftedQuestion(BaseModel, frozen=True):
    """A question that passed every check, with the evidence for its reference."""

    spec: QuestionSpec
    """As it stands in benchmark.yaml."""
    template: str
    terms: Terms
    votes: list[Vote]
    checks: list[str]
    """Sentences on coverage, on the satellites, and on the trials that the reference passed."""
    pair_proofs: dict[str, str]
    """For `altered` and `placebo`, if it has them: a sentence on how that version was proved."""
    chart: Chart
    maps: Maps

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """Leave out the question and its reference: a notebook that shows it may be shared."""
        yield "id", self.spec.id


class SiteEvidence(BaseModel, frozen=True):
    """What was read of one site, and what became of its candidates."""

    name: str
    record: str
    """A sentence on its satellites, scenes and pixels. If it is refused, the reason."""
    is_refused: bool = False
    warnings: list[str] = []
    candidates: int = 0
    accepted: int = 0
    rejections: dict[str, dict[str, int]] = {}
    """How many candidates were rejected, by template and then by reason."""


class DraftResult(BaseModel, frozen=True):
    """The questions that were written, and how they were found."""

    references: str = HOW_REFERENCES_ARE_MADE
    seed: int
    count: int
    """How many questions were asked for."""
    shortfall: str | None
    """Why there are fewer, if there are."""
    guessing: dict[str, float]
    """What each way of guessing would score, in percent."""
    sites: list[SiteEvidence]
    questions: list[DraftedQuestion]
