"""A template: one kind of question, as data and a few small functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from earthrecord.drafting.arrays import Floats
from earthrecord.drafting.case import Case
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.reading import Reading

Method = Callable[[Reading, Case], Answer | None]
"""Answers a case from one reading. It returns None if it cannot work on that reading.

It leaves out a field on which it has no opinion, and gives None for one that has no clear answer.
"""


@dataclass(frozen=True)
class Field:
    """One field of an answer, and how close an answer must come."""

    name: str
    kind: Literal["choice", "num", "year", "month"]
    desc: str | None = None
    options: Sequence[str] | Callable[[Case], Sequence[str]] = ()
    tolerance: float | Callable[[Case, float], float] = 0
    """For a number: how far beyond its range it is still right, perhaps by the reference."""
    least_spread: float = 0.05
    """For a number: the share of it by which its range reaches at least to each side."""
    decimals: int = 4
    runner_up: Literal["none", "adjacent", "any"] = "none"
    """For a year or a month: which second value may be accepted, if the methods are torn."""
    depends_on: str | None = None
    """For a number: the field of the year that it belongs to."""
    no_change: Any = None
    """What an agent answers here that always says that nothing changed."""
    may_not_apply: bool = False
    """Whether None is an answer, as for the year of a loss that did not happen."""


def _mean_of_the_plot(reading: Reading, years: range) -> Floats:
    return reading.means(years)


@dataclass(frozen=True, kw_only=True)
class Template:
    """A kind of question: its wording and fields, how to draw a case, and the methods that vote."""

    name: str
    task: str
    wording: str
    """With slots such as {area} and {years}, which are filled from the case."""
    fields: Sequence[Field]
    """The first is the conclusion."""
    draw: Callable[[Draws], Case | None]
    """Draws one case. It returns None if the record offers none."""
    families: Mapping[str, Sequence[Method]]
    """The methods, by the name of their family. Each family weighs the same."""
    margins: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """For `threshold` or `percent`: two factors on it, under which the answer must hold too."""
    is_signed: bool = False
    """Whether the conclusion is the sign of the first field, with the number behind it."""
    least_share_of_years: float = 0.8
    """Of each period, that must have been seen. So must its first and its last year."""
    is_by_pixel: bool = False
    """Whether the answer depends on the size of the pixels, so that only one size is read."""
    levels_satellites: bool = True
    """False where each scene is classified as it is, as for water."""
    uses_scenes: bool = False
    """Whether its methods read single scenes of the whole year, and no composites."""
    can_be_altered: bool = False
    can_be_unanswerable: bool = True
    """False if its wording asserts something about the years, as that a loss happened."""
    charted: Callable[[Reading, range], Floats] = _mean_of_the_plot
    """The yearly series that the review page draws."""
    charted_label: str = "mean {months} {index}"
