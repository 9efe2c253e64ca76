"""The figures behind the page's charts, as positions in percent of a plot."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from earthrecord.analysis.robustness import calibration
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

_LABEL_GAP = 5.0

Rows = list[dict[str, Any]]


def leaderboard(report: ScoredRuns) -> Rows:
    """Best first, with the published figures if a model may stand among them."""
    table, rows = report.figures["table2"], []
    for model in report.models:
        standing = report.shown.standing(model, report.shown.answerable)
        kind = "published" if model in report.sources.published else "own"
        figures = table["models"][model]
        sites = report.figures["robustness"][model]["site_interval"]
        rows.append(
            {
                "name": report.name(model),
                "kind": kind,
                "sites": sites,
                "standing": standing,
                **figures,
            }
        )
    footings = report.footings.values()
    if not report.sources.published and all(not footing.obstacles for footing in footings):
        rows += [row | {"kind": "published"} for row in published_figures()["models"]]
    rows.sort(key=lambda row: math.inf if row["overall"] is None else -row["overall"])
    return rows + [{"name": n, "kind": "baseline", **row} for n, row in table["baselines"].items()]


def closed_book(report: ScoredRuns) -> dict[str, Rows]:
    table = report.figures["table4"]["models"]
    return {
        f"{name} ({len(ids)})": [{"name": report.name(m), **table[m][name]} for m in report.models]
        for name in ("computable", "recognition")
        if (ids := report.shown.ids(name))
    }


def pairs(report: ScoredRuns) -> dict[str, Rows]:
    res = report.shown

    def row(model: str, version: str, ids: list[str]) -> dict[str, Any]:
        found = Counter(res.pair_case(model, question, version) for question in ids)
        return {"name": report.name(model), "cases": {c: found[c] for c in CASES if found[c]}}

    return {
        f"{title} ({len(ids)})": [row(model, version, ids) for model in report.models]
        for version, title in (("altered", "One satellite altered"), ("placebo", "Placebo"))
        if (ids := res.pair_versions(version))
    }


def confidence(report: ScoredRuns) -> Iterator[dict[str, Any]]:
    for model in report.models:
        if bins := calibration(report.shown, model):
            total = sum(each["runs"] for each in bins)
            points = [each | {"radius": 1.2 + 6 * math.sqrt(each["runs"] / total)} for each in bins]
            auroc = report.figures["table3"][model]["auroc"]
            yield {"name": report.name(model), "points": points, "auroc": auroc}


def cost(report: ScoredRuns) -> dict[str, Any] | None:
    """Dollars if every model has them; else tokens or time, which any run may record."""
    res, table = report.shown, report.figures["table2"]["models"]
    runs = {
        model: [r for q in res.answerable for r in res.runs[model, "record", "original", q]]
        for model in report.models
        if table[model]["overall"] is not None
    }
    for unit, names in (
        ("dollars", ("cost_usd",)),
        ("tokens", ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")),
        ("seconds of working time", ("working_time_s",)),
    ):
        means = {}
        for model, own in runs.items():
            known = [run for run in own if run.get(names[0]) is not None]
            means[model] = sum(run.get(n) or 0 for run in known for n in names) / (len(known) or 1)
        if means and all(0 < mean < math.inf for mean in means.values()):
            points = [
                {"name": report.name(m), "mean": means[m], "score": table[m]["overall"]}
                for m in means
            ]
            return {"unit": unit, **_on_log_axis(points)}
    return None


def _on_log_axis(points: Rows) -> dict[str, Any]:
    logs = [math.log10(point["mean"]) for point in points]
    low, high = min(logs) - 0.25, max(logs) + 0.45
    steps = (1, 2, 5) if high - low < 2.5 else (1,)
    values = [s * 10.0**p for p in range(math.floor(low), math.ceil(high) + 1) for s in steps]
    ticks = {
        f"{value:,.0f}" if value >= 1 else f"{value:.1g}": 100
        * (math.log10(value) - low)
        / (high - low)
        for value in values
        if low <= math.log10(value) <= high
    }
    placed: Rows = []
    for point in sorted(points, key=lambda point: -point["score"]):
        x = 100 * (math.log10(point["mean"]) - low) / (high - low)
        above = [other["label_y"] - _LABEL_GAP for other in placed if abs(other["x"] - x) < 22]
        placed.append(point | {"x": x, "label_y": min([point["score"], *above])})
    return {"points": placed, "ticks": ticks}
