"""The figures behind the report's charts, as positions in percent of a plot."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from earthrecord.analysis.robustness import calibration
from earthrecord.analysis.tables import runs_on
from earthrecord.render.axes import LogAxis
from earthrecord.render.blocks import with_width
from earthrecord.report.ranking import published_figures
from earthrecord.report.scored_runs import ScoredRuns

CASES = {
    "moved": "moved",
    "held": "held, but guessable",
    "beyond": "held, beyond guessing",
    "not_moved": "not moved; closed book not run",
    "wrong_on_original": "wrong on the original",
    "not_run": "not run",
}

_LABEL_HEIGHT, _LABEL_WIDTH = 5.0, 22.0
_COST_FIELDS = {
    "dollars": ("cost_usd",),
    "tokens": ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"),
    "seconds of working time": ("working_time_s",),
}

Rows = list[dict[str, Any]]
"""Rows of the authors' tables, with what the template needs to draw them."""


class CostPoint(NamedTuple):
    name: str
    score: float
    x: float
    label_y: float
    """The score, or lower if the label would cover another."""


class CostChart(NamedTuple):
    unit: str
    points: list[CostPoint]
    ticks: dict[str, float]


class Charts(NamedTuple):
    """What each chart shows. One with nothing to show is empty."""

    leaderboard: Rows
    tasks: Rows
    closed_book: dict[str, Rows]
    pairs: dict[str, Rows]
    confidence: Rows
    cost: CostChart | None


def all_charts(report: ScoredRuns, *, private: bool) -> Charts:
    """Work out the charts. Unless they are `private`, none gives a reference away."""
    is_discreet = tells_too_much(report, private=private)
    bars = [
        row
        for row in _leaderboard(report)
        if (row["overall"] is not None or row.get("progress"))
        and not (is_discreet and row["kind"] == "baseline")
    ]
    return Charts(
        leaderboard=bars,
        tasks=[row for row in bars if any(score is not None for score in row["tasks"].values())],
        closed_book=_closed_book(report),
        pairs={} if is_discreet else _pairs(report),
        confidence=list(_confidence(report)),
        cost=_cost(report),
    )


def is_synthetic(report: ScoredRuns) -> bool:
    return any(question.get("synthetic") for question in report.shown.questions.values())


def tells_too_much(report: ScoredRuns, *, private: bool) -> bool:
    """Say whether baselines and pairs must be left out.

    On a few chosen questions, a baseline's score or a held pair tells what the reference is.
    """
    return report.is_subset and not private


def _leaderboard(report: ScoredRuns) -> Rows:
    """List the bars, best first, with the published ones if the models can be ranked."""
    table, rows = report.figures["table2"], []
    for model in report.models:
        progress = report.shown.standing(model, report.shown.answerable)
        kind = "published" if model in report.sources.published else "own"
        figures = table["models"][model]
        sites = report.figures["robustness"][model]["site_interval"]
        rows.append(
            {
                "name": report.name(model),
                "kind": kind,
                "sites": with_width(sites),
                "progress": progress,
                **figures,
                "interval": with_width(figures["interval"]),
            }
        )
    can_be_ranked = not any(found.obstacles for found in report.footings.values())
    if can_be_ranked and not report.sources.published:
        rows += [row | {"kind": "published"} for row in published_figures()["models"]]
    rows.sort(key=lambda row: math.inf if row["overall"] is None else -row["overall"])
    return rows + [{"name": n, "kind": "baseline", **row} for n, row in table["baselines"].items()]


def _closed_book(report: ScoredRuns) -> dict[str, Rows]:
    table, panels = report.figures["table4"]["models"], {}
    for name in ("computable", "recognition"):
        rows = [
            {"name": report.name(model), **table[model][name]}
            for model in report.models
            if any(score is not None for score in table[model][name].values())
        ]
        if rows:
            panels[f"{name} ({len(report.shown.ids(name))})"] = rows
    return panels


def _pairs(report: ScoredRuns) -> dict[str, Rows]:
    results = report.shown

    def row(model: str, version: str, ids: list[str]) -> dict[str, Any]:
        found = Counter(results.pair_case(model, question, version) for question in ids)
        return {"name": report.name(model), "cases": {c: found[c] for c in CASES if found[c]}}

    return {
        f"{title} ({len(ids)})": [row(model, version, ids) for model in report.models]
        for version, title in (("altered", "One satellite altered"), ("placebo", "Placebo"))
        if (ids := results.pair_versions(version))
    }


def _confidence(report: ScoredRuns) -> Iterator[dict[str, Any]]:
    for model in report.models:
        if bins := calibration(report.shown, model):
            total = sum(each["runs"] for each in bins)
            points = [each | {"radius": 1.2 + 6 * math.sqrt(each["runs"] / total)} for each in bins]
            auroc = report.figures["table3"][model]["auroc"]
            yield {"name": report.name(model), "points": points, "auroc": auroc}


def _cost(report: ScoredRuns) -> CostChart | None:
    """Place the models by score and cost: in dollars if all have them, else tokens or time."""
    table = report.figures["table2"]["models"]
    scores = {m: table[m]["overall"] for m in report.models if table[m]["overall"] is not None}
    for unit, fields in _COST_FIELDS.items():
        means = {model: _mean_per_run(report, model, fields) for model in scores}
        if means and all(0 < mean < math.inf for mean in means.values()):
            axis = LogAxis.covering(min(means.values()), max(means.values()))
            points: list[CostPoint] = []
            for model in sorted(scores, key=lambda model: -scores[model]):
                x = axis.position(means[model])
                near = (p for p in points if abs(p.x - x) < _LABEL_WIDTH)
                label_y = min([scores[model], *(p.label_y - _LABEL_HEIGHT for p in near)])
                points.append(CostPoint(report.name(model), scores[model], x, label_y))
            return CostChart(unit, points, axis.ticks)
    return None


def _mean_per_run(report: ScoredRuns, model: str, fields: tuple[str, ...]) -> float:
    """Average the sum of these fields over the runs that record the first. 0 if none does."""
    runs = runs_on(report.shown, model, report.shown.answerable)
    known = [run for run in runs if run.get(fields[0]) is not None]
    total: float = sum(run.get(field) or 0 for run in known for field in fields)
    return total / len(known) if known else 0
