"""The places of a lineage's marks, in percent of a plot."""

from typing import Any

from matplotlib.ticker import MaxNLocator

from earthrecord.verifier.lineage import Submission


class _Axis:
    def __init__(self, low: float, high: float, *, whole: bool = False) -> None:
        ends = (low, high) if high - low > 1e-6 else (low - (not whole), high + 1)
        self._values = list(MaxNLocator(5, integer=whole).tick_values(*ends))
        self.ticks = {f"{value:g}": self.place(value) for value in self._values}

    def place(self, value: float) -> float:
        return round(
            float(100 * (value - self._values[0]) / (self._values[-1] - self._values[0])), 2
        )


def lineage_charts(
    submissions: list[Submission], elapsed_s: float, test_score: float | None
) -> dict[str, Any] | None:
    scores = [each.score for each in submissions if each.score is not None]
    if not scores:
        return None
    scores += [] if test_score is None else [test_score]
    end_s = max(elapsed_s, submissions[-1].elapsed_s, 1)
    unit, unit_s = next(
        (u, s)
        for u, s in (("hours", 3600), ("minutes", 60), ("seconds", 1))
        if end_s >= 2 * s or s == 1
    )
    height, time = _Axis(min(scores), max(scores)), _Axis(0, end_s / unit_s)
    depth = _Axis(0, max(each.generation for each in submissions), whole=True)
    marks, steps, best = {}, list[str](), None
    for each in submissions:
        marks[each.n] = {
            "submission": each,
            "time": time.place(each.elapsed_s / unit_s),
            "depth": depth.place(each.generation),
            "y": 100 if each.score is None else 100 - height.place(each.score),
            "kind": "failed"
            if each.score is None
            else "kept"
            if each.best_so_far != best
            else "worse",
        }
        if marks[each.n]["kind"] == "kept":
            x, y = marks[each.n]["time"], marks[each.n]["y"]
            steps.append(f"H{x}V{y}" if steps else f"M{x} {y}")
        best = each.best_so_far
    return {
        "marks": marks,
        "steps": "".join(steps) + f"H{time.place(end_s / unit_s)}",
        "test_y": None if test_score is None else 100 - height.place(test_score),
        "unit": unit,
        "ticks": {"score": height.ticks, "time": time.ticks, "depth": depth.ticks},
    }
