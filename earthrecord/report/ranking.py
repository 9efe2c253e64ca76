"""Who may stand among the published figures, and how their runs departed from that protocol."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from earthrecord.analysis import StrictResults, controls_table, main_table
from earthrecord.analysis.comparability import Comparability, Setup, comparability
from earthrecord.analysis.results import Line
from earthrecord.data import Benchmark
from earthrecord.records import Conditions, RunLimits
from earthrecord.records.protocol import Protocol
from earthrecord.render.blocks import format_number
from earthrecord.report.sources import Sources
from earthrecord.study.protocol import whose_phrasing
from earthrecord.support.files import StrPath
from earthrecord.support.places import bundled
from earthrecord.views.published import PUBLISHED_FOLDER


@cache
def published_figures() -> dict[str, Any]:
    figures: dict[str, Any] = json.loads((bundled("configs") / "published.json").read_bytes())
    return figures


def comparability_of(
    results: StrictResults,
    model: str,
    protocol: Protocol,
    benchmark: Benchmark,
    *,
    questions_have_changed: bool,
) -> Comparability:
    runs = [run for cell, runs in results.runs.items() if cell[0] == model for run in runs]
    answerable = {q.id for q in benchmark.questions if q.answerable and q.version == "original"}
    sandboxes = [Conditions.model_validate(each) for each in _distinct(runs, "sandbox") if each]
    setup = Setup(
        benchmark=benchmark,
        protocol=protocol,
        phrasing=whose_phrasing(protocol),
        questions_short_of_runs=sum(not results.is_run(model, question) for question in answerable),
        questions_have_changed=questions_have_changed,
        limits=[each and RunLimits.model_validate(each) for each in _distinct(runs, "limits")],
        sandboxes=sandboxes,
        has_unverified_views=any(run.get("view_verified") is False for run in runs),
        shows_view_names=any(run.get("view_name_hidden") is False for run in runs),
        runs_with_fitted_images=sum(
            bool(run.get("images_shrunk") or run.get("images_dropped")) for run in runs
        ),
    )
    return comparability(setup)


def _distinct(runs: list[Line], name: str) -> list[Any]:
    return list({repr(run.get(name)): run.get(name) for run in runs}.values())


def check_published(data_dir: StrPath = "data") -> tuple[int, list[str]]:
    """Score the published runs by this folder's references.

    Gives the number of published figures compared, and each that differs.
    """
    benchmark, sources = Benchmark.load(data_dir), Sources()
    sources.add_published(benchmark.folder / PUBLISHED_FOLDER)
    questions = (question.model_dump(by_alias=True) for question in benchmark.questions)
    results = StrictResults(sources.runs, questions, benchmark.references)
    main, controls, published = main_table(results), controls_table(results), published_figures()
    compared, mismatches = 0, []
    for group, key in (("models", "id"), ("baselines", "name")):
        for row in published[group]:
            ours = main[group].get(row[key], {}) | controls[group].get(row[key], {})
            found = dict(_leaves(ours))
            for place, figure in _leaves(row):
                if place not in ("name", "id", "solved"):
                    compared += 1
                    if format_number(found.get(place)) != format_number(figure):
                        mismatches.append(
                            f"{row['name']}, {place}: {format_number(found.get(place))}, published "
                            f"{figure}"
                        )
    return compared, mismatches


def _leaves(value: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        value = dict(zip(("low", "high"), value, strict=True))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{place} {name}".strip())
    else:
        yield place, value
