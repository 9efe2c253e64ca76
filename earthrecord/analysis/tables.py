"""The published tables, as plain dicts. A figure that cannot be computed is None."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from math import isfinite
from statistics import mean, median
from typing import Any

from earthrecord.analysis.baselines import always_no_change, majority_class
from earthrecord.analysis.bootstrap import Resampler
from earthrecord.analysis.pairs import case_counts
from earthrecord.analysis.results import Line, Results, percent

_CLASSES = ("computable", "recognition")
_REFERENCE_TYPES = {"computed from the record": "method", "mapping": "withheld_product"}


def main_table(res: Results) -> dict[str, Any]:
    """Compute pass^3 on the answerable questions, overall and by task.

    All intervals come from one random stream, so each depends on the models before it by name.
    """
    tasks = task_ids(res)
    resampler = Resampler()
    models: dict[str, Any] = {}
    for model in res.models:
        overall = res.score(model, res.answerable)
        shares = [res.solved(model, question) or 0 for question in res.answerable]
        models[model] = {
            "overall": overall,
            "interval": None if overall is None else resampler.interval(shares),
            "tasks": {task: res.score(model, ids) for task, ids in tasks.items()},
        }

    def median_score(task: str) -> float:
        scores = [row["tasks"][task] for row in models.values()]
        known = [score for score in scores if score is not None]
        return float(median(known)) if known else 0.0

    baselines = {}
    for name, right in _baselines(res).items():
        baselines[name] = {
            "overall": _share(right, res.answerable),
            "tasks": {task: _share(right, ids) for task, ids in tasks.items()},
        }
    return {
        "questions": len(res.answerable),
        "task_order": sorted(tasks, key=median_score),
        "task_questions": {task: len(ids) for task, ids in tasks.items()},
        "models": models,
        "baselines": baselines,
    }


def behavior_table(res: Results) -> dict[str, Any]:
    """Measure how each model works: its consistency, calibration, abstention and effort."""
    table = {}
    for model in res.models:
        runs = runs_on(res, model, res.answerable)
        recognition = runs_on(res, model, res.ids("recognition"))
        unanswerable = runs_on(res, model, res.ids("insufficient_evidence"))
        right_runs = Counter(run["question"] for run in runs if run["right"])
        seconds = _mean(runs, "working_time_s")
        table[model] = {
            "one_run": percent(sum(run["right"] for run in runs), len(runs)),
            "pass3": res.score(model, res.answerable),
            "right_in_one_or_two": sum(count in (1, 2) for count in right_runs.values()),
            "auroc": _auroc(runs),
            "recognition_abstention": percent(
                sum(run["abstained"] for run in recognition), len(recognition)
            ),
            "insufficient_evidence_abstained": sum(run["right"] for run in unanswerable),
            "insufficient_evidence_runs": len(unanswerable),
            "tool_calls": _mean(runs, "tool_calls"),
            "minutes": None if seconds is None else seconds / 60,
            "image_views": _mean(runs, "image_views"),
        }
    return table


def controls_table(res: Results) -> dict[str, Any]:
    """Set each model's score with the record beside its closed book, and count its pairs' cases."""
    models = {}
    for model in res.models:
        row: dict[str, Any] = {}
        for class_ in _CLASSES:
            row[class_] = {
                "closed_book": res.score(model, res.ids(class_), "closed_book"),
                "record": res.score(model, res.ids(class_), "record"),
            }
        for name, version in (("pairs", "altered"), ("placebo", "placebo")):
            cases = [res.pair_case(model, q, version) for q in res.pair_versions(version)]
            row[name] = case_counts(cases, with_reasons=version == "altered")
        models[model] = row
    baselines = {}
    for name, right in _baselines(res).items():
        row = {class_: _share(right, res.ids(class_)) for class_ in _CLASSES}
        row["pairs_right"] = sum(right.get(q, False) for q in res.pair_versions("altered"))
        row["placebo_right"] = sum(right.get(q, False) for q in res.pair_versions("placebo"))
        baselines[name] = row
    return {"models": models, "baselines": baselines}


def reference_types(res: Results) -> dict[str, Any]:
    """Compute pass^3 apart for references computed from the record and those from withheld maps."""
    ids_by_type = {}
    for label, source in _REFERENCE_TYPES.items():
        ids_by_type[label] = [
            q for q in res.answerable if res.questions[q].get("reference_source") == source
        ]
    models = {}
    for model in res.models:
        models[model] = {label: res.score(model, ids) for label, ids in ids_by_type.items()}
    return {"questions": {label: len(ids) for label, ids in ids_by_type.items()}, "models": models}


def leading_models(res: Results, n: int = 6) -> list[str]:
    """List the n models with the best pass^3. Ties go by name."""
    scores = {model: res.score(model, res.answerable) for model in res.models}
    ranked = sorted((-score, model) for model, score in scores.items() if score is not None)
    return [model for _, model in ranked[:n]]


def task_ids(res: Results) -> dict[str, list[str]]:
    """Group the ids of the answerable questions by their task."""
    tasks: dict[str, list[str]] = {}
    for question in res.answerable:
        tasks.setdefault(res.questions[question].get("task") or "Other", []).append(question)
    return tasks


def runs_on(res: Results, model: str, questions: Iterable[str]) -> list[Line]:
    """List the model's runs of the questions' original versions, with the record."""
    return [run for q in questions for run in res.runs[model, "record", "original", q]]


def counts_null_as_zero(run: Line) -> bool:
    """Say whether a run is in the authors' format, whose means take null for 0.

    In a study's records and in Inspect's logs, which state their limits, null means unknown.
    """
    return "limits" not in run


def _baselines(res: Results) -> dict[str, dict[str, bool]]:
    return {
        "Majority class": majority_class(res.all_questions, res.references),
        "Always no change": always_no_change(res.all_questions, res.references),
    }


def _share(right: Mapping[str, bool], questions: Collection[str]) -> float | None:
    return percent(sum(right.get(question, False) for question in questions), len(questions))


def _mean(runs: list[Line], name: str) -> float | None:
    """Average a field over the runs that count for it. None if no run has it."""
    known: list[float] = []
    zeros: list[float] = []
    for run in runs:
        value = run.get(name)
        if value is not None and isfinite(value):
            known.append(value)
        elif counts_null_as_zero(run):
            zeros.append(0)
    return mean(known + zeros) if known else None


def _auroc(runs: list[Line]) -> float | None:
    """Compute the chance that a right run is more confident than a wrong one. A tie is half."""
    rated = [run for run in runs if not run["abstained"] and run["confidence"] is not None]
    rights = [run["confidence"] for run in rated if run["right"]]
    wrongs = sorted(run["confidence"] for run in rated if not run["right"])
    wins = sum(bisect_left(wrongs, each) + bisect_right(wrongs, each) for each in rights) / 2
    return wins / (len(rights) * len(wrongs)) if rights and wrongs else None
