"""Scores in the format of the project Every Eval Ever: aggregates only, so with no reference."""

import hashlib
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import earthrecord
from earthrecord.agent.hosts import split_name
from earthrecord.analysis.bootstrap import BOOTSTRAP_SAMPLES
from earthrecord.errors import InputError
from earthrecord.records.folder import file_name
from earthrecord.render.blocks import with_width
from earthrecord.report.methods import methods
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.support.files import StrPath, write_json
from earthrecord.views.published import PUBLISHED_DATASET, why_not_published

SCHEMA_VERSION = "0.3.0"
UNKNOWN = "unknown"

_DEVELOPERS = {
    "anthropic": "anthropic",
    "deepseek": "deepseek-ai",
    "google": "google",
    "grok": "xai",
    "mistral": "mistralai",
    "moonshot": "moonshotai",
    "openai": "openai",
}
"""By Inspect's names of the providers that serve their own models."""

Json = dict[str, Any]


def export_every_eval_ever(
    report: ScoredRuns, folder: StrPath, *, organization: str = UNKNOWN, developer: str = UNKNOWN
) -> list[Path]:
    """Write a file for each model that has all its runs, and list the files.

    Args:
        organization: Who ran the evaluation.
        developer: Who made the models whose provider does not tell, such as local ones.
    """
    if report.is_subset:
        raise InputError("Scores on a few chosen questions would give references away.")
    described, paths = methods(report), []
    for model in report.models:
        if results := list(_results(report, model, described[model])):
            model_id = _model_id(report, model, developer)
            paths.append(Path(folder, _path_of(report, model, model_id)))
            write_json(paths[-1], _record(report, model, model_id, results, organization))
    if not paths:
        raise InputError("No model has all its runs yet, so there is no score to export.")
    return paths


def _model_id(report: ScoredRuns, model: str, developer: str) -> str:
    """Name a model as `developer/model`. A local model's name in Inspect may hold a path."""
    service, name = split_name(report.sources.protocols.get(model, {}).get("model", ""))
    if service in _DEVELOPERS and "/" not in name:
        developer, model = _DEVELOPERS[service], name
    return "/".join(file_name(part.lower()).replace("+", "-") for part in (developer, model))


def _path_of(report: ScoredRuns, model: str, model_id: str) -> str:
    """Place a model's file as that project's store does. A second export replaces the first."""
    digest = hashlib.sha256(ascii((model, sorted(report.results.questions))).encode()).digest()
    return f"data/{_dataset_name(report)}/{model_id}/{uuid.UUID(bytes=digest[:16], version=4)}.json"


def _record(
    report: ScoredRuns, model: str, model_id: str, results: list[Json], organization: str
) -> Json:
    now, footing = str(int(time.time())), report.footings.get(model)
    return {
        "schema_version": SCHEMA_VERSION,
        "evaluation_id": f"{_dataset_name(report)}/{file_name(model)}/{now}",
        "retrieved_timestamp": now,
        "source_metadata": {
            "source_name": "earthrecord",
            "source_type": "evaluation_run",
            "source_organization_name": organization,
            "evaluator_relationship": "other",
            "additional_details": {
                "not_comparable_because": "; ".join(footing.obstacles) if footing else "",
                "differences_from_published": "; ".join(footing.differences) if footing else "",
            },
        },
        "eval_library": {"name": "earthrecord", "version": earthrecord.__version__},
        "model_info": {
            "name": report.name(model),
            "id": model_id,
            "additional_details": {"deployment_type": UNKNOWN, "model_availability": UNKNOWN},
        },
        "evaluation_results": results,
    }


def _results(report: ScoredRuns, model: str, described: Mapping[str, str]) -> Iterator[Json]:
    """Give the model's pass^k with the record, and in the closed book if that is complete."""
    table, results = report.figures["table2"], report.shown
    overall = table["models"][model]["overall"]
    if overall is None:
        return
    questions = table["questions"]
    score = _score(overall, questions)
    if ends := with_width(table["models"][model]["interval"]):
        score["uncertainty"] |= {
            "num_bootstrap_samples": BOOTSTRAP_SAMPLES,
            "confidence_interval": {
                "lower": ends[0] / 100,
                "upper": ends[1] / 100,
                "confidence_level": 0.95,
                "method": "percentile bootstrap over questions",
            },
        }
    scores = {"": score}
    closed_book = results.standing(model, results.answerable, "closed_book")
    if closed_book and closed_book.percent is not None:
        scores[" (closed book)"] = _score(closed_book.percent, questions)
    for task, percent in table["models"][model]["tasks"].items():
        # The score on one or two questions would tell how they are to be answered.
        if percent is not None and table["task_questions"][task] > 2:
            scores[f" ({task})"] = _score(percent, table["task_questions"][task])
    for scope, details in scores.items():
        yield {
            "evaluation_name": _dataset_name(report) + scope,
            "source_data": _source(report, described["Dataset"]),
            "metric_config": _metric(results.k),
            "score_details": details,
            "generation_config": {"additional_details": dict(described)},
        }


def _score(percent: float, questions: int) -> Json:
    return {"score": percent / 100, "uncertainty": {"num_samples": questions}}


def _metric(k: int) -> Json:
    return {
        "evaluation_description": f"The share of questions on which {k} runs are all right.",
        "metric_id": "earthrecord.pass_all_k",
        "metric_name": f"pass^{k}",
        "metric_kind": "pass_rate",
        "metric_unit": "proportion",
        "metric_parameters": {"k": k},
        "lower_is_better": False,
        "score_type": "continuous",
        "min_score": 0,
        "max_score": 1,
    }


def _dataset_name(report: ScoredRuns) -> str:
    """Keep the benchmark's name for its own questions, so that no other score is taken for its."""
    return "earthrecord-custom" if why_not_published(report.benchmark.folder) else "EarthRecord"


def _source(report: ScoredRuns, described: str) -> Json:
    source = {"dataset_name": _dataset_name(report), "additional_details": {"version": described}}
    if why_not_published(report.benchmark.folder):
        return source | {"source_type": "other"}
    return source | {"source_type": "hf_dataset", "hf_repo": PUBLISHED_DATASET}
