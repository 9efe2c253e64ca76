"""The tables and the page of a comparison, and what its reader must know."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from statistics import median
from typing import Any

from earthrecord.errors import InputError
from earthrecord.records import StudyFolder
from earthrecord.records.protocol import AGENT, AGENT_VERSION, read_protocol
from earthrecord.render.blocks import MISSING, Block, Table, format_count, format_number
from earthrecord.render.page import render_page
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath, write_whole
from earthrecord.support.formatting import format_duration, format_list, pluralize
from earthrecord.verifier.comparison import charts
from earthrecord.verifier.comparison.figures import PUBLISHED, Row, rows_of
from earthrecord.verifier.lineage import study_path
from earthrecord.verifier.result import VerifierResult, load_result, protocols_by_model
from earthrecord.verifier.task import Task

# The fields of a protocol that give one run an advantage over another, apart from the model.
_TERMS = (
    AGENT,
    AGENT_VERSION,
    "budget (s)",
    "calls",
    "message limit",
    "pipeline time-out (s)",
    "environment",
    "sandbox gpus",
    "sandbox cpus",
    "sandbox memory_bytes",
    "WordNet",
)


class Comparison:
    """The runs of several models at several tasks."""

    def __init__(self, results: Sequence[VerifierResult]) -> None:
        self.results = list(results)
        self._rows = list(rows_of(results))
        self.warnings = [*_run_warnings(self._rows), *dict.fromkeys(_differences(self._rows))]

    def to_dict(self) -> dict[str, Any]:
        """Give the comparison as `--json` writes it."""
        runs = [
            row.result.to_dict()
            | {
                "labels": row.labels,
                "pool": row.result.task.facts.samples.get("pool"),
                "gain_over_starter": row.gain_over_starter,
                "best_published": row.published,
                "few_label_share": row.few_label_share,
                "share_of": row.with_most_labels.task.facts.name if row.with_most_labels else None,
            }
            for row in self._rows
        ]
        return {
            "runs": runs,
            "median_time_to_half_s": self._median_time_to(0.5),
            "median_time_to_90_s": self._median_time_to(0.9),
            "warnings": self.warnings,
        }

    def blocks(self) -> Iterator[Block]:
        """Give the paragraphs and tables that the command prints."""
        yield "\n".join([self._lead, *self.warnings])
        yield from self._tables()

    def write_html(self, path: StrPath) -> None:
        """Write the comparison as a page, with charts."""
        rows = self._rows
        page = render_page(
            Path(__file__).with_name("comparison.html"),
            private=False,
            lead=self._lead,
            warnings=self.warnings,
            tables=list(self._tables()),
            models=list(dict.fromkeys(result.model for result in self.results)),
            bar_charts=[*charts.score_bars(rows), *charts.share_bars(rows)],
            plots=[*charts.budget_plots(rows), *charts.gain_plots(rows), *charts.gap_plots(rows)],
        )
        write_whole(Path(path), page)

    @property
    def _lead(self) -> str:
        models = pluralize(len({result.model for result in self.results}), "model")
        tasks = pluralize(len({row.task_name for row in self._rows}), "task")
        return (
            f"{models} on {tasks}. Each score is from one run, so small differences may be chance."
        )

    def _median_time_to(self, share: float) -> float | None:
        times = [time for result in self.results if (time := result.time_to(share)) is not None]
        return median(times) if times else None

    def _tables(self) -> Iterator[Table]:
        yield self._score_table()
        compared = {(r.dataset, r.result.model) for r in self._rows if r.with_most_labels}
        if rows := [row for row in self._rows if (row.dataset, row.result.model) in compared]:
            yield _label_table(rows)
        yield self._progress_table()

    def _score_table(self) -> Table:
        rows = [
            [
                row.task_name,
                row.result.model,
                row.result.task.rules.figure,
                *_scores(row, row.result.starter_score, row.result.test_score),
                *_scores(row, row.gain_over_starter, row.published),
            ]
            for row in self._rows
        ]
        header = ["Task", "Model", "Metric", "Starter", "Agent", "Better by", "Best published"]
        if not any(row.published for row in self._rows):
            return Table(header[:-1], [cells[:-1] for cells in rows], "Test scores")
        notes = ["The published scores are those that RSI4EO's paper lists, with all labels."]
        if any(row.result.task.rules.name == "open-canopy" for row in self._rows):
            notes.append(
                "Open-Canopy's script masks every year by the first tile's year, and we mask each "
                "by its own, so its published figure may rest on other pixels."
            )
        return Table(header, rows, "Test scores", " ".join(notes))

    def _progress_table(self) -> Table:
        rows = [
            [
                row.task_name,
                row.result.model,
                _duration(row.result.time_to(0.5)),
                _duration(row.result.time_to(0.9)),
                *_scores(row, row.result.best_score, row.result.test_score, row.result.gap),
            ]
            for row in self._rows
        ]
        note = "The gap is by how much the verifier's best score is better than the test score."
        if gained := sum(result.time_to(1) is not None for result in self.results):
            half, most = (_duration(self._median_time_to(share)) for share in (0.5, 0.9))
            note += (
                f" Of {pluralize(gained, 'run')} with a gain, the medians are {half} and {most}."
            )
        header = ["Task", "Model", "To half the gain", "To 90%", "Verifier", "Test", "Gap"]
        return Table(header, rows, "Time, and verifier against test", note)


def compare_runs(
    tasks: Iterable[StrPath], models: Sequence[str] = (), out: StrPath = "results"
) -> Comparison:
    """Read the runs at these tasks, of the named models or else of all."""
    results, known = [], set()
    for folder in {Path(task).resolve(): task for task in tasks}.values():
        recorded = protocols_by_model(StudyFolder(study_path(Task.load(folder), out)))
        known |= set(recorded)
        # A model may be named with its provider.
        named = [name if name in recorded else name.rpartition("/")[2] for name in models]
        chosen = [name for name in dict.fromkeys(named or recorded) if name in recorded]
        results += [load_result(folder, name, out) for name in chosen]
    for name in models:
        if name not in known and name.rpartition("/")[2] not in known:
            raise unknown_name_error(f"model in {out}:", name, sorted(known))
    if not results:
        raise InputError("Name at least one task.")
    # Copies of a task share its study, and would count its runs twice.
    return Comparison(list({result.folder: result for result in results}.values()))


def _label_table(rows: Sequence[Row]) -> Table:
    cells = [
        [
            row.task_name,
            row.result.model,
            format_count(row.labels),
            format_count(row.result.task.facts.samples.get("pool")),
            *_scores(row, row.result.test_score),
            MISSING if row.few_label_share is None else f"{row.few_label_share:.1f}%",
            row.with_most_labels.task.facts.name if row.with_most_labels else MISSING,
        ]
        for row in sorted(rows, key=lambda row: (row.dataset, row.result.model, row.labels))
    ]
    header = ["Task", "Model", "Labels", "Pool", "Test", "Share", "Of the score on"]
    note = (
        "Tasks are compared if they have the same test split. For an error, the share is inverted."
    )
    return Table(header, cells, "Score against labels", note)


def _scores(row: Row, *scores: float | None) -> list[str]:
    return [format_number(score, row.result.task.rules.decimals) for score in scores]


def _duration(seconds: float | None) -> str:
    return MISSING if seconds is None else format_duration(seconds)


def _run_warnings(rows: Sequence[Row]) -> Iterator[str]:
    """Give each warning once, with the runs that it is about unless those are all."""
    runs_with = defaultdict(list)
    for row in rows:
        task, warnings = row.result.task, list(row.result.warnings)
        if task.rules.name in PUBLISHED and not row.published:
            warnings.append(
                "The test split is not the benchmark's, so no published score is shown."
            )
        if row.result.tested and row.result.starter_score is None:
            warnings.append("The starter has no score. `verifier run` tries it, and asks no model.")
        for warning in warnings:
            runs_with[warning].append(row)
    for warning, concerned in runs_with.items():
        spared_tasks = {row.task_name for row in rows if row not in concerned}
        # A task's name stands for all of its runs.
        names = dict.fromkeys(
            row.name if row.task_name in spared_tasks else row.task_name for row in concerned
        )
        yield f"{', '.join(names)}: {warning}" if spared_tasks else warning


def _differences(rows: Sequence[Row]) -> Iterator[str]:
    """Name the terms, besides the model and the labels, in which runs on one dataset differ."""
    terms = {row.name: _terms_of(row.result) for row in rows}
    differing: dict[str, dict[str, None]] = defaultdict(dict)
    for one, other in combinations(rows, 2):
        if one.dataset == other.dataset:
            ours, theirs = terms[one.name], terms[other.name]
            names = [name for name in ours if ours[name] != theirs.get(name, ours[name])]
            differing[one.dataset] |= dict.fromkeys(names)
    for dataset, names_found in differing.items():
        if names_found:
            tasks = list(dict.fromkeys(row.task_name for row in rows if row.dataset == dataset))
            yield f"The runs on {format_list(tasks)} also differ in: {', '.join(names_found)}."


def _terms_of(result: VerifierResult) -> dict[str, Any]:
    protocol = read_protocol(StudyFolder(result.folder.parents[1]), result.model)
    terms = {name: protocol[name] for name in _TERMS if name in protocol}
    return terms | {"encoder": result.task.facts.encoder}
