"""Where the marks of a lineage's two charts go, in percent of a plot from its top left."""

from typing import Literal, NamedTuple

from earthrecord.render.axes import LinearAxis
from earthrecord.verifier.lineage import Submission

_FLOOR = 100

MarkKind = Literal["failed", "kept", "worse"]


class Mark(NamedTuple):
    """One submission. Its x is `time` in one chart and `depth` in the other."""

    submission: Submission
    time: float
    depth: float
    y: float
    kind: MarkKind


class LineageCharts(NamedTuple):
    """What lineage.html needs to draw the scores over time and over generations."""

    marks: dict[int, Mark]
    """By the submission's number."""
    steps: str
    """The SVG path of the best score so far."""
    test_y: float | None
    unit: str
    """Of the time axis."""
    ticks: dict[str, dict[str, float]]
    """Those of the axes `score`, `time` and `depth`."""


def lineage_charts(
    submissions: list[Submission], elapsed_s: float, test_score: float | None
) -> LineageCharts | None:
    """Lay out both charts. Return None if no submission has a score."""
    scores = [each.score for each in submissions if each.score is not None]
    if not scores:
        return None
    if test_score is not None:
        scores.append(test_score)
    end_s = max(elapsed_s, submissions[-1].elapsed_s, 1)
    unit, unit_s = time_unit(end_s)
    last_generation = max(each.generation for each in submissions)
    score_axis = LinearAxis.covering(min(scores), max(scores))
    time_axis = LinearAxis.covering(0, end_s / unit_s)
    depth_axis = LinearAxis.covering(0, last_generation, whole_numbers=True)

    marks = {}
    steps: list[str] = []
    best_before = None
    for submission in submissions:
        score = submission.score
        mark = Mark(
            submission,
            time=time_axis.position(submission.elapsed_s / unit_s),
            depth=depth_axis.position(submission.generation),
            y=_FLOOR if score is None else _FLOOR - score_axis.position(score),
            kind=_mark_kind(submission, best_before),
        )
        marks[submission.n] = mark
        if mark.kind == "kept":
            steps.append(f"H{mark.time}V{mark.y}" if steps else f"M{mark.time} {mark.y}")
        best_before = submission.best_so_far
    steps.append(f"H{time_axis.position(end_s / unit_s)}")
    return LineageCharts(
        marks=marks,
        steps="".join(steps),
        test_y=None if test_score is None else _FLOOR - score_axis.position(test_score),
        unit=unit,
        ticks={"score": score_axis.ticks, "time": time_axis.ticks, "depth": depth_axis.ticks},
    )


def time_unit(duration_s: float) -> tuple[str, int]:
    """Choose the largest unit of which the duration has two. Return its name and its seconds."""
    for unit, unit_s in (("hours", 3600), ("minutes", 60)):
        if duration_s >= 2 * unit_s:
            return unit, unit_s
    return "seconds", 1


def _mark_kind(submission: Submission, best_before: float | None) -> MarkKind:
    if submission.score is None:
        return "failed"
    return "worse" if submission.best_so_far == best_before else "kept"
