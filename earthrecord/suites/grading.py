"""Choosing a suite's items, and turning predictions for them into a result."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from earthrecord.agent.models import ModelEntry, resolve_models
from earthrecord.engine.options import (
    CapOptions,
    EngineOptions,
    ModelOptions,
    SandboxOptions,
    ScheduleOptions,
    with_groups,
)
from earthrecord.engine.shards import groups_in_shard
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records.folder import file_name
from earthrecord.suites.figures import Counts, Grading, intervals, summed
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.registry import SYNTHETIC_MARK, AnySuite, load_items, open_suite
from earthrecord.suites.result import Group, SuiteResult
from earthrecord.suites.suite import Item
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_list, pluralize


@dataclass(frozen=True, kw_only=True)
class SuiteOptions(ModelOptions, CapOptions, ScheduleOptions, SandboxOptions):
    """Where a suite's data are, which items to use, and which model judges them."""

    data_dir: StrPath | None = None
    """The dataset's folder. By default, data/NAME."""
    out: StrPath = "results"
    """Replies and verdicts are kept in a study of their own, in its folder suites/NAME."""
    ids: Sequence[str] | None = None
    """Only the items with these ids."""
    limit: int | None = None
    """Only this many items, drawn the same way each time. A larger draw holds a smaller one."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """The suite's own options."""
    judge: str | ModelEntry | None = None


@dataclass(frozen=True)
class Selection:
    """A suite with its data loaded, and the items that the options choose."""

    name: str
    suite: AnySuite
    all_items: Sequence[Item]
    items: Sequence[Item]
    judge: Judge | None
    study_options: EngineOptions

    def empty_result(self, subject: str) -> SuiteResult:
        """Make a result that has no figures yet. `subject` names the model or the predictions."""
        suite, warnings = self.suite, []
        if (suite.folder / SYNTHETIC_MARK).exists():
            warnings.append(f"The data are synthetic: these are not {suite.title} scores.")
        if len(self.items) < len(self.all_items):
            warnings.append(
                f"These are {len(self.items):,} of {pluralize(len(self.all_items), 'item')}: "
                "not the benchmark's score."
            )
        if shard := self.study_options.shard:
            warnings.append(
                f"This is shard {shard[0]}/{shard[1]}. Once all shards are done, run the same "
                "command without --shard to score them together."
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

    def grade(self, predictions: Predictions) -> Grading:
        if not self.items:  # a shard may be empty, and its job has not failed
            return Grading({}, {})
        return self.suite.grade(self.items, predictions, self.judge)

    def add_figures(
        self, result: SuiteResult, predictions: Predictions, grading: Grading
    ) -> SuiteResult:
        """Return a copy of `result` with the figures of the graded predictions."""
        missing = [item.id for item in self.items if item.id not in predictions.rows]
        overall = _figures(grading, self.items)
        known = {name: grading.metrics[name] for name in overall if overall[name] is not None}
        scenes = _grouped((_scene_of(item), item) for item in self.items).values()
        scene_sums = [_sum_counts(grading, scene) for scene in scenes]
        notes = [
            *self._gap_warnings(grading, missing),
            *grading.notes,
            *self.suite._prompts.notes(),
        ]
        return replace(
            result,
            overall=overall,
            intervals=intervals(known, scene_sums),
            breakdowns=_breakdowns(grading, self.items),
            broken_down=grading.broken_down,
            missing=missing,
            unreadable=grading.unreadable,
            details=grading.details,
            judge=self.judge.model.name if self.judge and self.judge.was_asked else None,
            is_complete=not grading.awaiting_judge,
            warnings=[*result.warnings, *predictions.notes, *notes],
        )

    def _gap_warnings(self, grading: Grading, missing: list[str]) -> Iterator[str]:
        """Warn of missing and unreadable predictions, and of verdicts that were not given."""
        for state, ids, rule in (
            ("Missing", missing, grading.missing_rule),
            ("Unreadable", grading.unreadable, "counted as wrong"),
        ):
            if ids:
                share = f"{len(ids):,} of {pluralize(len(self.items), 'prediction')}"
                yield f"{state}: {share} ({format_list(ids, 3)}). They are {rule}."
        if self.judge and self.judge.lacking:
            yield (
                f"The judge gave {pluralize(self.judge.lacking, 'verdict')} too few, so these are "
                f"not known: {format_list(grading.awaiting_judge)}. The same command asks again."
            )


def select_items(
    name: str, suite: AnySuite, options: SuiteOptions, progress: Progress
) -> Selection:
    """Load a suite's items, fetching its dataset if need be, and choose those of the options."""
    out = Path(options.out, "suites", file_name(name))
    study_options = with_groups(EngineOptions(out=out, data_dir=suite.folder), options)
    judge = None
    if options.judge:
        entry = resolve_models([options.judge], options.config)[0]
        judge = Judge(entry, study_options, progress)
    all_items = load_items(suite)
    items = choose_items(all_items, options, suite.folder)
    return Selection(name, suite, all_items, items, judge, study_options)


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
    options, progress = options or SuiteOptions(), progress or Progress()
    suite = open_suite(name, options.data_dir, options.settings, progress)
    selection = select_items(name, suite, options, progress)
    read = suite.read_predictions(path, selection.all_items)
    grading = selection.grade(read)
    _check_some_row_is_read(path, read, grading, selection)
    return selection.add_figures(selection.empty_result(path.resolve().name), read, grading)


def _check_some_row_is_read(
    path: Path, predictions: Predictions, grading: Grading, selection: Selection
) -> None:
    """Refuse a file in which no row can be read: its form is more likely wrong than its model."""

    def has_read_a_row(graded: Grading) -> bool:
        unread = set(graded.unreadable) - graded.partly_read
        return any(name in predictions.rows and name not in unread for name in graded.counts)

    if has_read_a_row(grading):
        return
    predicted = [item for item in selection.all_items if item.id in predictions.rows]
    unchosen = [item for item in predicted if item.id not in grading.counts]
    if not predicted or (
        unchosen and has_read_a_row(selection.suite.grade(unchosen, predictions, None))
    ):
        return
    first = predictions.rows[predicted[0].id]
    raise InputError(
        f"No row of {path} can be read, so there is no score. {first.place} has "
        f"{first.cells!r:.200}\n`earthrecord suite sample {selection.name}` writes a file in the "
        "right form."
    )


def choose_items(items: Sequence[Item], options: SuiteOptions, folder: Path) -> list[Item]:
    """Apply `ids`, then `limit`, then `shard`. The items keep the dataset's order."""
    by_id = _grouped((item.id, item) for item in items)
    if repeated := [item_id for item_id, found in by_id.items() if len(found) > 1]:
        raise InputError(f"The dataset in {folder} has these ids twice: {format_list(repeated)}.")
    ids = list(by_id if options.ids is None else dict.fromkeys(options.ids))
    for item_id in ids:
        if item_id not in by_id:
            raise unknown_name_error("item", item_id, by_id)
    if options.limit is not None:
        # Drawn by hash, since the first items of a file are all of one kind.
        ids.sort(key=lambda item_id: hashlib.sha256(item_id.encode(errors="replace")).digest())
        ids = ids[: max(0, options.limit)]
    kept = set(ids)
    chosen = [item for item in items if item.id in kept]
    if not chosen:
        raise InputError(f"No item of {folder} is chosen.")
    if options.shard:
        scenes = groups_in_shard(map(_scene_of, chosen), options.shard)
        chosen = [item for item in chosen if _scene_of(item) in scenes]
    return chosen


def _scene_of(item: Item) -> str:
    return item.scene or item.id


def _sum_counts(grading: Grading, items: Sequence[Item]) -> Counts:
    return summed(grading.counts[item.id] for item in items)


def _grouped(pairs: Iterable[tuple[str, Item]]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for name, item in pairs:
        groups[name].append(item)
    return dict(groups)


def _figures(grading: Grading, items: Sequence[Item]) -> dict[str, float | None]:
    """Compute the metrics that apply to these items. Those that await a verdict are None."""
    sums = _sum_counts(grading, items)
    figures: dict[str, float | None] = {}
    for name, metric in grading.metrics.items():
        value = metric(sums)
        if value is not None:
            figures[name] = round(value, 6)
    return figures | dict.fromkeys(grading.awaiting_judge)


def _breakdowns(grading: Grading, items: Sequence[Item]) -> dict[str, dict[str, Group]]:
    """Compute the figures of each group, for each way in which the items are grouped."""
    breakdowns = {}
    for kind in dict.fromkeys(kind for item in items for kind in item.groups):
        groups = _grouped((item.groups[kind], item) for item in items if kind in item.groups)
        breakdowns[kind] = {
            name: Group(len(members), _figures(grading, members))
            for name, members in groups.items()
        }
    return breakdowns
