"""The geometry of a question's series and outlines. Positions are in percent of the chart."""

import calendar
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import shapely

from earthrecord.drafting.evidence import Chart, DraftedQuestion, Line, Maps
from earthrecord.render.axes import LinearAxis
from earthrecord.scoring.fields import as_integer, is_number

_MOST_YEAR_TICKS = 7
_YEAR_STEPS = (1, 2, 5, 10, 20, 50, 100)
_COLOURS = 10
"""How many review.css has."""
_STUDY_AREA = "study area"

Ring = list[tuple[float, float]]


@dataclass(frozen=True)
class DrawnLine:
    """One satellite's series, as SVG paths."""

    label: str
    colour: int
    is_dashed: bool
    """Whether it is the satellite's second line: that of another plot or period."""
    path: str
    """It joins only neighbouring years or months, so that a gap stays a gap."""
    dots: str


@dataclass(frozen=True)
class Period:
    """A stretch of years that the question names."""

    label: str
    left: float
    width: float


@dataclass(frozen=True)
class Series:
    """A chart of lines over years or months."""

    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    lines: list[DrawnLine]
    periods: list[Period]
    reference_x: float | None
    """Where the reference lies, if it is a year or a month."""


@dataclass(frozen=True)
class Outline:
    """An outline on a map. `path` is in pixels, and the place of its label in percent."""

    name: str
    is_plot: bool
    path: str
    left: float
    top: float


def choose_colours(questions: Iterable[DraftedQuestion]) -> dict[str, dict[str, int]]:
    """Give each satellite of each site one colour, for all the site's questions."""
    colours: dict[str, dict[str, int]] = defaultdict(dict)
    for question in questions:
        of_site = colours[question.spec.site]
        for line in question.chart.lines:
            satellite, _ = _split_label(line)
            of_site.setdefault(satellite, len(of_site) % _COLOURS)
    return dict(colours)


def draw_series(question: DraftedQuestion, colours: dict[str, int]) -> Series | None:
    """Lay out a question's chart. Return None if no satellite saw anything."""
    chart = question.chart
    points = [point for line in chart.lines for point in _points(line)]
    if not points:
        return None
    if chart.x_label == "month":
        first, last = 1, 12
        labels = {month: calendar.month_abbr[month] for month in range(1, 13)}
    else:
        years = [x for x, _ in points] + [year for period in chart.periods for year in period]
        first, last = min(years), max(years)
        labels = {year: str(year) for year in _round_years(first, last)}
    # Each year or month has a column, and its values lie in the middle of that.
    across = LinearAxis((first - 0.5, last + 0.5))
    up = LinearAxis.covering(min(y for _, y in points), max(y for _, y in points), plain=True)
    reference = _dated_reference(question)
    is_on_axis = reference is not None and first <= reference <= last
    return Series(
        x_ticks={label: across.position(x) for x, label in labels.items()},
        y_ticks=up.ticks,
        lines=_draw_lines(chart, colours, across, up),
        periods=_draw_periods(chart, across),
        reference_x=across.position(reference) if reference and is_on_axis else None,
    )


def draw_outlines(maps: Maps) -> list[Outline]:
    """Turn the rings of each outline into a path, with a label at its top left corner."""
    outlines = []
    for name, whole_rings in maps.outlines.items():
        rings = [part for ring in whole_rings for part in _within_map(ring, maps)]
        corners = [corner for ring in rings for corner in ring]
        if not corners:
            continue
        paths = (" ".join(f"{column:.1f},{row:.1f}" for column, row in ring) for ring in rings)
        outlines.append(
            Outline(
                name=name,
                is_plot=name != _STUDY_AREA,
                path="".join(f"M{path}Z" for path in paths),
                left=round(100 * min(column for column, _ in corners) / maps.width, 1),
                top=round(100 * min(row for _, row in corners) / maps.height, 1),
            )
        )
    return outlines


def _within_map(ring: Ring, maps: Maps) -> list[Ring]:
    """Cut a ring at the map's edge, so that an outline which reaches beyond it is still closed."""
    if len(ring) < 3:
        return []
    inside = shapely.Polygon(ring).buffer(0) & shapely.box(0, 0, maps.width, maps.height)
    return [list(part.coords) for part in shapely.get_rings(shapely.get_parts(inside))]


def _points(line: Line) -> list[tuple[int, float]]:
    return sorted((x, y) for x, y in zip(line.x, line.y, strict=True) if is_number(y))


def _round_years(first: int, last: int) -> list[int]:
    step = next((s for s in _YEAR_STEPS if (last - first) / s < _MOST_YEAR_TICKS), _YEAR_STEPS[-1])
    return [year for year in range(first, last + 1) if year % step == 0]


def _split_label(line: Line) -> tuple[str, str]:
    """Split a label such as `Terra, plot A` into the satellite and the rest."""
    satellite, _, subject = line.label.partition(", ")
    return satellite, subject


def _draw_lines(
    chart: Chart, colours: dict[str, int], across: LinearAxis, up: LinearAxis
) -> list[DrawnLine]:
    first_subject = min(_split_label(line)[1] for line in chart.lines)
    lines = []
    for line in chart.lines:
        satellite, subject = _split_label(line)
        path, dots = _trace(line, across, up)
        lines.append(
            DrawnLine(line.label, colours[satellite], subject != first_subject, path, dots)
        )
    return lines


def _trace(line: Line, across: LinearAxis, up: LinearAxis) -> tuple[str, str]:
    """Make the path that joins a line's values, and the path of its dots."""
    path, dots, previous = [], [], None
    for x, y in _points(line):
        place = f"{across.position(x):g},{100 - up.position(y):.1f}"
        path.append(f"L{place}" if previous == x - 1 else f"M{place}")
        dots.append(f"M{place}h0")  # A round cap on a line of no length is a dot at any width.
        previous = x
    return "".join(path), "".join(dots)


def _draw_periods(chart: Chart, across: LinearAxis) -> list[Period]:
    periods = []
    for first, last in sorted(chart.periods):
        left, right = across.position(first - 0.5), across.position(last + 0.5)
        label = str(first) if first == last else f"{first} to {last}"
        periods.append(Period(label, left, round(right - left, 2)))
    return periods


def _dated_reference(question: DraftedQuestion) -> int | None:
    """Find the reference of the field that is named as the chart's x axis is."""
    for field in question.spec.fields:
        if field.name == question.chart.x_label:
            return as_integer(field.reference)
    return None
