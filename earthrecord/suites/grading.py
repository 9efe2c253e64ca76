"""From predictions to a result, for any suite."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from earthrecord.agent.models import ModelEntry, resolve_models
from earthrecord.engine.options import (
    CapOptions,
    EngineOptions,
    ModelOptions,
    ScheduleOptions,
    with_groups,
)
from earthrecord.engine.shards import groups_in_shard
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records.folder import file_name
from earthrecord.suites.figures import Grading, intervals, summed
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.registry import SYNTHETIC_MARK, load_items, open_suite
from earthrecord.suites.result import Group, SuiteResult
from earthrecord.suites.suite import AskedSuite, Item
from earthrecord.support.checks import unknown
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_list, pluralize


@dataclass(frozen=True, kw_only=True)
class SuiteOptions(ModelOptions, CapOptions, ScheduleOptions):
    data_dir: StrPath | None = None
    """None is data/NAME."""
    out: StrPath = "results"
    """Replies and verdicts are kept in a study of their own, in its folder suites/NAME."""
    ids: Sequence[str] | None = None
    limit: int | None = None
    """Only this many items, drawn the same way each time. A larger draw holds a smaller one."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """The suite's own options."""
    judge: str | ModelEntry | None = None


class Scope:
    """A suite with its data loaded, and the items that the options choose."""

    def __init__(
        self, name: str, options: SuiteOptions, progress: Progress, *, asks: bool = False
    ) -> None:
        self.name = name
        self.suite = open_suite(name, options.data_dir, options.settings, progress)
        if asks and not isinstance(self.suite, AskedSuite):
            raise InputError(
                f"{name} can only be scored here, since its tools and data live elsewhere. "
                f"Run it with the authors' code, then: earthrecord suite score {name} PREDICTIONS"
            )
        out = Path(options.out, "suites", file_name(name))
        self.study_options = with_groups(EngineOptions(out=out), options)
        self.judge = None
        if options.judge:
            entry = resolve_models([options.judge], options.config)[0]
            self.judge = Judge(entry, self.study_options, progress)
        self.all_items = load_items(self.suite)
        self.items = _chosen(self.all_items, options, self.suite.folder)

    def result(self, subject: str) -> SuiteResult:
        """One that has no figures yet."""
        suite, warnings = self.suite, []
        if (suite.folder / SYNTHETIC_MARK).exists():
            warnings.append(f"The data are synthetic: these are not {suite.title} scores.")
        if len(self.items) < len(self.all_items):
            warnings.append(
                f"These are {len(self.items):,} of {pluralize(len(self.all_items), 'item')}: "
                "not the benchmark's score."
            )
        return SuiteResult(
            suite=self.name,
            title=suite.title,
            credit=suite.credit,
            subject=subject,
            items=len(self.items),
            full_scale=suite.full_scale,
            settings=suite.settings.model_dump(mode="json"),
            conventions=suite.conventions,
            warnings=warnings,
        )

    def graded(self, result: SuiteResult, predictions: Predictions) -> SuiteResult:
        grading = self.suite.grade(self.items, predictions, self.judge)
        missing = [item.id for item in self.items if item.id not in predictions.rows]
        warnings = [*result.warnings, *predictions.notes]
        for state, ids, rule in (
            ("Missing", missing, grading.missing_rule),
            ("Unreadable", grading.unreadable, "counted as wrong"),
        ):
            if ids:
                share = f"{len(ids):,} of {pluralize(len(self.items), 'prediction')}"
                warnings.append(f"{state}: {share} ({format_list(ids, 3)}). They are {rule}.")
        if self.judge and self.judge.lacking:
            warnings.append(
                f"The judge gave {pluralize(self.judge.lacking, 'verdict')} too few, so these are "
                f"not known: {format_list(grading.awaiting_judge)}. The same command asks again."
            )
        overall = _figures(grading, self.items)
        known = {name: grading.metrics[name] for name in overall if overall[name] is not None}
        scenes = _grouped((item.scene or item.id, item) for item in self.items).values()
        return replace(
            result,
            overall=overall,
            intervals=intervals(known, [summed(grading.counts[i.id] for i in s) for s in scenes]),
            breakdowns=_breakdowns(grading, self.items),
            broken_down=grading.broken_down,
            missing=missing,
            unreadable=grading.unreadable,
            judge=self.judge.model.name if self.judge and self.judge.was_asked else None,
            is_complete=not grading.awaiting_judge,
            warnings=[*warnings, *grading.notes],
        )


def score_suite(
    name: str,
    predictions: StrPath,
    options: SuiteOptions | None = None,
    progress: Progress | None = None,
) -> SuiteResult:
    """Score predictions that were made elsewhere. Only a judge is ever asked anything."""
    path = Path(predictions)
    if not path.exists():
        raise InputError(f"There is no {path}.")
    scope = Scope(name, options or SuiteOptions(), progress or Progress())
    read = scope.suite.read_predictions(path, scope.all_items)
    return scope.graded(scope.result(path.resolve().name), read)


def _chosen(items: Sequence[Item], options: SuiteOptions, folder: Path) -> list[Item]:
    named = _grouped((item.id, item) for item in items)
    if twice := [name for name in named if len(named[name]) > 1]:
        raise InputError(f"The dataset in {folder} has these ids twice: {format_list(twice)}.")
    for name in set(options.ids or ()) - named.keys():
        raise unknown("item", name, named)
    ids = list(named if options.ids is None else dict.fromkeys(options.ids))
    if options.limit is not None:
        # The first items of a file are all of one kind.
        ids.sort(key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
        del ids[max(0, options.limit) :]
    kept = set(ids)
    chosen = [item for item in items if item.id in kept]
    if options.shard:
        scenes = groups_in_shard((item.scene or item.id for item in chosen), options.shard)
        chosen = [item for item in chosen if (item.scene or item.id) in scenes]
    if not chosen:
        raise InputError(f"No item of {folder} is chosen.")
    return chosen


def _grouped(pairs: Iterable[tuple[str, Item]]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for name, item in pairs:
        groups[name].append(item)
    return dict(groups)


def _figures(grading: Grading, items: Sequence[Item]) -> dict[str, float | None]:
    sums = summed(grading.counts[item.id] for item in items)
    values = {name: metric(sums) for name, metric in grading.metrics.items()}
    figures = {name: round(value, 6) for name, value in values.items() if value is not None}
    return figures | dict.fromkeys(grading.awaiting_judge)


def _breakdowns(grading: Grading, items: Sequence[Item]) -> dict[str, dict[str, Group]]:
    breakdowns = {}
    for kind in dict.fromkeys(kind for item in items for kind in item.groups):
        groups = _grouped((item.groups[kind], item) for item in items if kind in item.groups)
        breakdowns[kind] = {n: Group(len(own), _figures(grading, own)) for n, own in groups.items()}
    return breakdowns
