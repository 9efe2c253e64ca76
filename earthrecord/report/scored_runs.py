"""Runs from anywhere, scored strictly against one benchmark."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from earthrecord import analysis
from earthrecord.agent.briefs import brief
from earthrecord.agent.models import load_models
from earthrecord.agent.rates import Price
from earthrecord.analysis import PassScore, StrictResults
from earthrecord.analysis.comparability import Comparability
from earthrecord.analysis.endings import Endings, count_endings, key_of, lower_bound, repeated_keys
from earthrecord.analysis.results import PASSES, Line
from earthrecord.analysis.robustness import no_image_table, robustness
from earthrecord.data import Benchmark
from earthrecord.engine.endings import ending_warnings, lower_bound_line
from earthrecord.errors import InputError
from earthrecord.report.coded import CodedRuns
from earthrecord.report.pricing import PriceUsed, Pricing, Stored
from earthrecord.report.ranking import comparability_of
from earthrecord.report.sources import Sources
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_list, pluralize


class ScoredRuns:
    """The figures of a report. `Report` adds the forms in which they are shown."""

    def __init__(
        self,
        sources: Sources,
        benchmark: Benchmark,
        ids: Sequence[str] | None = None,
        config: StrPath | None = None,
        *,
        prices: Mapping[str, Price] | None = None,
        list_prices: bool = False,
    ) -> None:
        """Score the runs.

        Args:
            prices: By model. They replace the recorded costs. With one model, its name may be "".
            list_prices: Price runs that have no cost as their provider did on their day.
        """
        self.sources, self.benchmark, self.coded = sources, benchmark, CodedRuns()
        chosen = benchmark.select(ids)
        self.is_subset = len(chosen) < len(benchmark.questions)
        left_out = {q.id for q in benchmark.questions} - {q.id for q in chosen}
        entries = {entry.id: entry for entry in load_models(config)}
        self._names = {model: entry.name for model, entry in entries.items()}
        runs = defaultdict[str, list[tuple[Line, Stored | None]]](list)
        for place, run in enumerate(sources.runs):
            if run["question"] not in left_out:
                runs[run["model"]].append((dict(run), sources.stored.get(place)))
        given = self._by_model(prices or {}, list(runs))
        self.prices: dict[str, list[PriceUsed]] = {}
        """For each model, the prices behind its costs, and why any of its runs have none."""
        for model, own in runs.items():
            name = sources.protocols.get(model, {}).get("model")
            entry = entries.get(model.partition(" (")[0])
            configured = entry.price if entry and entry.model == name else None
            self.prices[model] = Pricing(name, given.get(model), configured, list_prices).apply(own)
        self.results = StrictResults(
            (run for own in runs.values() for run, _ in own),
            (question.model_dump(by_alias=True) for question in chosen),
            benchmark.references,
        )
        """By pass^3."""
        self.results.all_questions = {
            q.id: q.model_dump(by_alias=True)
            for q in benchmark.questions
            if q.version == "original"
        }
        if not self.results.models:
            problem = f"No run is of a chosen question of {benchmark.folder}."
            if self.results.unknown:
                problem += f" They are of {format_list(self.results.unknown)}."
            raise InputError(problem)
        self.shown = self.results.at(max(map(self.results.passes, self.results.models)))
        """By pass^k, where no model has three passes."""

    @property
    def measure(self) -> str:
        return f"pass^{self.shown.k}"

    @cached_property
    def models(self) -> list[str]:
        """Best first; those with no score yet come last."""
        scores = {m: self.shown.score(m, self.shown.answerable) for m in self.results.models}
        return sorted(scores, key=lambda m: (scores[m] is None, -(scores[m] or 0), m))

    def name(self, model: str) -> str:
        """Give a model's name for people, from models.yaml."""
        own, space, rest = model.partition(" (")
        return self._names.get(own, own) + space + rest

    def find(self, name: str) -> str:
        """Find the model that a name in the runs, in models.yaml or in Inspect stands for."""
        return self._find(name, self.models)

    def _find(self, name: str, models: list[str]) -> str:
        names = {self.name(m).casefold(): m for m in models} | {m.casefold(): m for m in models}
        if found := names.get(name.casefold()) or names.get(name.rpartition("/")[2].casefold()):
            return found
        raise unknown_name_error("model", name, models)

    def _by_model(self, prices: Mapping[str, Price], models: list[str]) -> dict[str, Price]:
        """Key prices by the models' names in the runs."""
        own = [model for model in models if model not in self.sources.published]
        if "" in prices and len(own) != 1:
            raise InputError(
                f"Say which model the price is of, as in --price MODEL=INPUT,OUTPUT. The runs are "
                f"of {format_list(models)}."
            )
        return {self._find(name, models) if name else own[0]: prices[name] for name in prices}

    def standing(self, model: str) -> PassScore | None:
        """Score a model by the pass^k that its own runs allow."""
        return self.results.at(self.results.passes(model)).standing(model, self.results.answerable)

    @cached_property
    def footings(self) -> dict[str, Comparability]:
        """Whether each model that is not a published one can be ranked among those."""
        return {
            model: comparability_of(
                self.results,
                model,
                self.sources.protocols.get(model, {}),
                self.benchmark,
                questions_have_changed=bool(self._changed_questions),
            )
            for model in self.models
            if model not in self.sources.published
        }

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The tables that are shown, so by `measure`."""
        return self._figures(self.shown)

    def to_dict(self) -> dict[str, Any]:
        """Give the figures by pass^3, under the keys of the authors' script and a few more."""
        return self.figures if self.shown.k == PASSES else self._figures(self.results)

    def runs(self) -> Iterator[Line]:
        """Give the scored runs in order, without duplicates."""
        for cell in sorted(self.results.runs):
            yield from self.results.runs[cell]

    def warnings(self) -> Iterator[str]:
        """Say what a reader must know before quoting a figure."""
        results = self.results
        if any(question.get("synthetic") for question in results.questions.values()):
            yield "The data are synthetic: these are not EarthRecord scores."
        if self.shown.k < PASSES:
            yield f"pass^3 is unavailable: no model has three passes. These are {self.measure}."
        if results.unknown:
            yield f"Runs of unknown questions are left out: {format_list(results.unknown)}."
        if changed := self._changed_questions:
            yield f"These questions have changed since they were run: {format_list(changed)}."
        for agrees, fate in ((True, "each counts once"), (False, "they disagree, so none counts")):
            if named := [str(each) for each in results.duplicates if each.agrees == agrees]:
                yield (
                    f"{pluralize(len(named), 'run')} came twice or more; {fate}: "
                    f"{format_list(named)}."
                )
        for model, found in self._endings.items():
            lines = list(ending_warnings(found))
            if (bound := self._lower_bound(self.shown, model)) is not None:
                lines.append(lower_bound_line(self.shown.k, bound))
            yield from (f"{self.name(model)}: {line}" for line in lines)
        if self.coded.empty_rows:
            yield (
                f"The label sheets have {pluralize(self.coded.empty_rows, 'row')} with no code yet."
            )
        yield from self.benchmark.refusals
        yield from self.benchmark.doubts(self.benchmark.questions)
        yield from self.sources.notes

    @cached_property
    def _endings(self) -> dict[str, Endings]:
        """Of the models that came from study folders. No other source records them."""
        runs: dict[str, list[Line]] = {m: [] for m in self.models if m in self.sources.protocols}
        for run in self.runs():
            if run["model"] in runs:
                runs[run["model"]].append(run)
        attempts = [a for a in self.sources.attempts if a.key.question in self.results.questions]
        return {
            model: count_endings(own, [each for each in attempts if each.key.model == model])
            for model, own in runs.items()
        }

    def _lower_bound(self, results: StrictResults, model: str) -> float | None:
        verdicts = (
            {
                key_of(run): run["right"]
                for run in results.runs[model, "record", "original", question]
            }
            for question in results.answerable
        )
        return lower_bound(verdicts, repeated_keys(self.sources.attempts), results.k)

    @cached_property
    def _changed_questions(self) -> list[str]:
        lines = {(q.id, q.version): q for q in self.benchmark.questions}
        asked = {
            (run["question"], run["version"], run["setting"], sha256)
            for run in self.runs()
            if (sha256 := run.get("question_sha256")) and (run["question"], run["version"]) in lines
        }
        return sorted({q for q, v, s, sha in asked if brief(lines[q, v], s).question_sha256 != sha})

    def _figures(self, results: StrictResults) -> dict[str, Any]:
        failures, sensors = (
            [row for row in rows if row["question"] in results.questions]
            for rows in (self.coded.failures, self.coded.sensors)
        )
        leading = analysis.leading_models(results)
        return {
            "table2": analysis.main_table(results),
            "table3": analysis.behavior_table(results),
            "table4": analysis.controls_table(results),
            "figure4": analysis.reference_types(results),
            "pairs": analysis.pair_outcomes(results),
            "failure_steps": analysis.failure_steps(failures, leading) if failures else None,
            "sensor_reports": analysis.sensor_reports(sensors) if sensors else None,
            "no_image": ({} if self.is_subset else self.coded.no_image) | no_image_table(results),
            "coverage": {model: _coverage(self.standing(model)) for model in results.models},
            "robustness": {model: robustness(results, model) for model in results.models},
            "endings": {
                model: asdict(found) | {"lower_bound": self._lower_bound(results, model)}
                for model, found in self._endings.items()
            },
            "prices": {model: list(map(asdict, used)) for model, used in self.prices.items()},
            "warnings": list(self.warnings()),
        }


def _coverage(score: PassScore | None) -> dict[str, Any] | None:
    if score is None:
        return None
    return {
        "k": score.k,
        "questions": score.questions,
        "covered": score.covered,
        "score": score.percent,
        "lowest": score.percent_range[0],
        "highest": score.percent_range[1],
    }
