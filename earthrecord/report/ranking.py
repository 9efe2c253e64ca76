"""Who may stand among the published figures, and how their runs departed from that protocol."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from earthrecord.agent.briefs import SETTING_TOOLS, system_prompt
from earthrecord.analysis import StrictResults, controls_table, main_table
from earthrecord.analysis.departures import limit_departures, sandbox_departures
from earthrecord.analysis.results import Line
from earthrecord.data import Benchmark
from earthrecord.data.published import PUBLISHED_FOLDER
from earthrecord.files import StrPath, bundled
from earthrecord.records import Conditions, RunLimits
from earthrecord.report.blocks import fixed
from earthrecord.report.sources import Sources
from earthrecord.sandbox import Resources
from earthrecord.study.own_agent import BUILT_IN
from earthrecord.units import counted


@cache
def published_figures() -> dict[str, Any]:
    figures: dict[str, Any] = json.loads((bundled("configs") / "published.json").read_bytes())
    return figures


@dataclass(frozen=True)
class Footing:
    obstacles: list[str]
    """Why the model cannot be ranked. Empty if it can."""
    differences: list[str]
    """What a reader of its rank must know."""


def footing(res: StrictResults, model: str, terms: dict[str, Any], not_real: str | None) -> Footing:
    runs = [run for cell, runs in res.runs.items() if cell[0] == model for run in runs]
    obstacles = [not_real] if not_real else []
    if lacking := sum(not res.is_run(model, question) for question in res.answerable):
        obstacles.append(f"{counted(lacking, 'answerable question')} without three runs")
    if any(not run.get("limits") for run in runs):
        obstacles.append("its limits are not recorded")
    for limits in _distinct(runs, "limits"):
        obstacles += limit_departures(RunLimits.model_validate(limits))
    if any(terms.get(f"sandbox {n}", v) != v for n, v in Resources() if n != "work_bytes"):
        obstacles.append("it asked for other CPUs or memory than the published sandbox has")
    differences = list(_differences(runs, terms))
    for conditions in map(Conditions.model_validate, _distinct(runs, "sandbox")):
        (differences if conditions.isolated else obstacles).extend(sandbox_departures(conditions))
    return Footing(list(dict.fromkeys(obstacles)), list(dict.fromkeys(differences)))


def _distinct(runs: list[Line], name: str) -> list[Any]:
    return list({repr(run[name]): run[name] for run in runs if run.get(name)}.values())


def _differences(runs: list[Line], terms: dict[str, Any]) -> Iterator[str]:
    if terms.get("agent", BUILT_IN) != BUILT_IN:
        yield "an agent of its own"
    prompts = {s: terms[name] for s in SETTING_TOOLS if (name := f"system prompt ({s})") in terms}
    if any(prompt != system_prompt(setting) for setting, prompt in prompts.items()):
        yield "a prompt of its own"
    elif prompts:
        yield "earthrecord's wording of the prompts"
    if exposed := sum(run.get("view_name_hidden") is False for run in runs):
        yield f"the view's name could be read in {counted(exposed, 'run')}"
    if fitted := sum(bool(r.get("images_shrunk") or r.get("images_dropped")) for r in runs):
        yield f"images were shrunk or dropped in {counted(fitted, 'run')}"


def check_published(data_dir: StrPath = "data") -> tuple[int, list[str]]:
    """Score the published runs by this folder's references.

    Gives the number of published figures compared, and each that differs.
    """
    benchmark, sources = Benchmark.load(data_dir), Sources()
    sources.add_published(benchmark.folder / PUBLISHED_FOLDER)
    questions = (question.model_dump(by_alias=True) for question in benchmark.questions)
    res = StrictResults(sources.runs, questions, benchmark.references)
    main, controls, published = main_table(res), controls_table(res), published_figures()
    compared, mismatches = 0, []
    for group, key in (("models", "id"), ("baselines", "name")):
        for row in published[group]:
            ours = main[group].get(row[key], {}) | controls[group].get(row[key], {})
            found = dict(_leaves(ours))
            for place, figure in _leaves(row):
                if place not in ("name", "id", "solved"):
                    compared += 1
                    if fixed(found.get(place)) != fixed(figure):
                        mismatches.append(
                            f"{row['name']}, {place}: {fixed(found.get(place))}, published {figure}"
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
