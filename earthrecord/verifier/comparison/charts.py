"""Where the marks of a comparison's charts go, in percent of an axis."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from earthrecord.render.axes import LinearAxis, LogAxis
from earthrecord.render.blocks import format_number
from earthrecord.verifier.charts import time_unit
from earthrecord.verifier.comparison.figures import Row

Item = TypeVar("Item")


class Bar(NamedTuple):
    name: str
    kind: str
    """`own`, `baseline` or `published`."""
    length: float
    text: str


class BarChart(NamedTuple):
    title: str
    note: str
    bars: list[Bar]
    axis_end: float


class Point(NamedTuple):
    model: str
    x: float
    y: float
    """From the top."""
    text: str


class Plot(NamedTuple):
    title: str
    note: str
    caption: str
    """What the x axis shows."""
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    points: list[Point]
    lines: list[list[Point]]
    has_diagonal: bool = False


def score_bars(rows: Sequence[Row]) -> Iterator[BarChart]:
    """For each task, its agents between the starter and the best published score."""
    for task, own in _grouped(rows, lambda row: row.task_name).items():
        rules = own[0].result.task.rules
        # Another sandbox may give the same starter a slightly different score.
        starters = {format_number(r.result.starter_score, rules.decimals): r for r in own}
        scores = [
            *(("Starter", "baseline", row.result.starter_score) for row in starters.values()),
            *((row.result.model, "own", row.result.test_score) for row in own),
            ("Best published", "published", own[0].published),
        ]
        note = f"{rules.figure} on the test split. {_direction(own[0])}"
        yield from _bar_chart(task, note, scores, rules.decimals)


def share_bars(rows: Sequence[Row]) -> Iterator[BarChart]:
    shares = [(row.name, "own", row.few_label_share) for row in rows]
    note = "In percent of the same model's score with the most labels."
    yield from _bar_chart("Share of the full score", note, shares, 1)


def budget_plots(rows: Sequence[Row]) -> Iterator[Plot]:
    """For each dataset with several numbers of labels, the test score against that number."""
    for own in _grouped(rows, lambda row: row.dataset).values():
        scored = [(row, score) for row in own if (score := row.result.test_score) is not None]
        scored.sort(key=lambda pair: pair[0].labels)
        counts, scores = [row.labels for row, _ in scored], [score for _, score in scored]
        if len(set(counts)) < 2:
            continue
        x, y = (
            LogAxis.covering(counts[0], counts[-1]),
            LinearAxis.covering(min(scores), max(scores)),
        )
        points = [_point(row, x.position(row.labels), y.position(score)) for row, score in scored]
        lines = list(_grouped(points, lambda point: point.model).values())
        tasks = ", ".join(dict.fromkeys(row.task_name for row, _ in scored))
        note = f"{own[0].result.task.rules.figure} on {tasks}. {_direction(own[0])}"
        yield Plot(
            "Score against labels", note, "Labelled samples", x.ticks, y.ticks, points, lines
        )


def gain_plots(rows: Sequence[Row]) -> Iterator[Plot]:
    """When each run reached half of its gain, and 90% of it."""
    times = [
        (row, half_s, most_s)
        for row in rows
        if (half_s := row.result.time_to(0.5)) is not None
        and (most_s := row.result.time_to(0.9)) is not None
    ]
    if not times:
        return
    end_s = max(most_s for _, _, most_s in times)
    unit, unit_s = time_unit(end_s)
    x, y = LinearAxis.covering(0, end_s / unit_s), LinearAxis((0, 25, 50, 75, 100))
    lines = [
        [_point(row, x.position(half_s / unit_s), 50), _point(row, x.position(most_s / unit_s), 90)]
        for row, half_s, most_s in times
    ]
    points = [point for line in lines for point in line]
    note = "Each line is a run, from 50% of its gain to 90%."
    yield Plot(
        "Time to the gain", note, f"Working time, in {unit}", x.ticks, y.ticks, points, lines
    )


def gap_plots(rows: Sequence[Row]) -> Iterator[Plot]:
    """For each metric, the test score against the verifier's best."""
    for figure, own in _grouped(rows, lambda row: row.result.task.rules.figure).items():
        pairs = [
            (row, best, test)
            for row in own
            if (best := row.result.best_score) is not None
            and (test := row.result.test_score) is not None
        ]
        if not pairs:
            continue
        scores = [score for _, *both in pairs for score in both]
        axis = LinearAxis.covering(min(scores), max(scores))
        points = [
            _point(row, axis.position(best), axis.position(test)) for row, best, test in pairs
        ]
        side = "Below" if own[0].result.task.rules.sign > 0 else "Above"
        note = f"{figure} on the test split. {side} the line, the verifier promised too much."
        title, caption = "Test against verifier", "The verifier's best score"
        yield Plot(title, note, caption, axis.ticks, axis.ticks, points, [], has_diagonal=True)


def _bar_chart(
    title: str, note: str, values: Iterable[tuple[str, str, float | None]], decimals: int
) -> Iterator[BarChart]:
    """Make a chart of the values that are known, if any is."""
    known = [(name, kind, value) for name, kind, value in values if value is not None]
    if known:
        end = LinearAxis.covering(0, max(value for _, _, value in known) or 1).tick_values[-1]
        bars = [Bar(n, kind, 100 * v / end, format_number(v, decimals)) for n, kind, v in known]
        yield BarChart(title, note, bars, end)


def _point(row: Row, x: float, height: float) -> Point:
    return Point(row.result.model, round(x, 2), round(100 - height, 2), row.name)


def _direction(row: Row) -> str:
    return "Higher is better." if row.result.task.rules.sign > 0 else "Lower is better."


def _grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
