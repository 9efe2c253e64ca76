"""How an agent did at a task: its lineage, how fast it gained, and the test."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from earthrecord.analysis.endings import Endings, count_endings
from earthrecord.engine.endings import ending_counts, ending_warnings
from earthrecord.errors import InputError
from earthrecord.records import Run, RunKey, StudyFolder
from earthrecord.records.attempts import unscored_attempts
from earthrecord.records.folder import read_record
from earthrecord.records.protocol import Protocol
from earthrecord.render.blocks import MISSING, Block, Table, format_number
from earthrecord.render.page import render_page
from earthrecord.sandbox.choice import describe_conditions
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath, write_whole
from earthrecord.support.formatting import format_duration, pluralize
from earthrecord.verifier.charts import lineage_charts
from earthrecord.verifier.lineage import (
    FinalPipeline,
    FinalScore,
    Lineage,
    Submission,
    best_of,
    study_path,
)
from earthrecord.verifier.task import Task


def run_key(task: Task, model: str) -> RunKey:
    """Name the one run that a model has at a task."""
    return RunKey(model, "verifier", "original", task.facts.name, 1)


@dataclass(frozen=True)
class VerifierResult:
    """One model's submissions to a task, and its score on the test split."""

    task: Task
    model: str
    folder: Path
    submissions: list[Submission]
    elapsed_s: float
    final: FinalPipeline | None
    tested: FinalScore | None
    """None until the agent has ended and the test is done."""
    warnings: list[str]
    endings: Endings | None = None
    starter_score: float | None = None
    """That of the task's starter on the test split. It is scored after the final pipeline."""

    @property
    def best(self) -> Submission | None:
        """The submission with the best score on the validation split."""
        return best_of(self.submissions, self.task.rules.sign)

    @property
    def best_score(self) -> float | None:
        return self.best.score if self.best else None

    @property
    def first_score(self) -> float | None:
        return next((each.score for each in self.submissions if each.score is not None), None)

    @property
    def test_score(self) -> float | None:
        return self.tested.score if self.tested else None

    @property
    def gap(self) -> float | None:
        """By how much the best validation score is better than the test score."""
        if self.best_score is None or self.test_score is None:
            return None
        return self.task.rules.sign * (self.best_score - self.test_score)

    def time_to(self, share: float) -> float | None:
        """Say after how many seconds this share of the gain from first to best was reached."""
        first, best = self.first_score, self.best_score
        if first is None or best is None or best == first:
            return None
        return next(
            each.elapsed_s
            for each in self.submissions
            if each.score is not None and (each.score - first) / (best - first) >= share - 1e-12
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the result as `--json` writes it."""
        return {
            "task": self.task.facts.name,
            "model": self.model,
            "metric": self.task.rules.figure,
            "complete": self.tested is not None,
            "test_score": self.test_score,
            "test_status": self.tested.status if self.tested else None,
            "starter_score": self.starter_score,
            "first_score": self.first_score,
            "best_score": self.best_score,
            "gap": self.gap,
            "time_to_half_s": self.time_to(0.5),
            "time_to_90_s": self.time_to(0.9),
            "elapsed_s": self.elapsed_s,
            "final": self.final.model_dump() if self.final else None,
            "submissions": [each.model_dump() for each in self.submissions],
            "endings": asdict(self.endings) if self.endings else None,
            "warnings": self.warnings,
        }

    def blocks(self) -> Iterator[Block]:
        """Give the paragraphs and tables that the command prints."""
        yield "\n".join([self._lead, *self.warnings])
        if self.submissions:
            yield self._submission_table
        yield self._figure_table
        if self.final and self.final.submission_sha256:
            path = self.folder / "pipelines" / self.final.submission_sha256
            yield f"The final pipeline is in {path}"

    def write_html(self, path: StrPath) -> None:
        """Write the result as a page, with charts of the submissions."""
        page = render_page(
            Path(__file__).with_name("lineage.html"),
            result=self,
            private=False,
            lead=self._lead,
            warnings=self.warnings,
            figures=self._figure_table,
            log=self._submission_table,
            charts=lineage_charts(self.submissions, self.elapsed_s, self.test_score),
        )
        write_whole(Path(path), page)

    def _format(self, score: float | None) -> str:
        return format_number(score, self.task.rules.decimals)

    @property
    def _lead(self) -> str:
        rules, submissions = self.task.rules, pluralize(len(self.submissions), "submission")
        lead = (
            f"{self.model} on {self.task.facts.name}: {submissions} "
            f"in {format_duration(self.elapsed_s)}. Scores are {rules.figure}, and "
            f"{'higher' if rules.sign > 0 else 'lower'} is better."
        )
        return " ".join([lead, *ending_counts(self.endings)]) if self.endings else lead

    @property
    def _submission_table(self) -> Table:
        rows = [
            [
                str(each.n),
                format_duration(each.elapsed_s),
                str(each.parent or MISSING),
                each.status.replace("_", " ") if each.score is None else self._format(each.score),
                (each.submission_sha256 or MISSING)[:8],
                each.note,
            ]
            for each in self.submissions
        ]
        return Table(
            ["n", "Time", "Parent", "Score", "Hash", "Note"],
            rows,
            "Submissions",
            ends_in_prose=True,
        )

    @property
    def _figure_table(self) -> Table:
        def time_to(share: float) -> str:
            seconds = self.time_to(share)
            return MISSING if seconds is None else format_duration(seconds)

        rows = [
            ("Test, scored once", self._format(self.test_score)),
            ("Starter, on the test split", self._format(self.starter_score)),
            ("Verifier, best", self._format(self.best_score)),
            ("Verifier, first", self._format(self.first_score)),
            ("Gap: verifier better than test by", self._format(self.gap)),
            ("Time to half of the gain", time_to(0.5)),
            ("Time to 90% of the gain", time_to(0.9)),
        ]
        return Table(["Figure", "Value"], rows, "Result")


def load_result(
    task: StrPath, model: str | None = None, out: StrPath = "results"
) -> VerifierResult:
    """Read a model's result at a task, also while its agent is still at work.

    `model` may be left out if the study has only one.
    """
    loaded = Task.load(task)
    study = StudyFolder(study_path(loaded, out))
    name, protocol = _find_model(study, model)
    data_hash_start = protocol["task"].partition(",")[0]
    has_same_data = loaded.facts.data_sha256.startswith(data_hash_start)
    if not has_same_data or protocol["metric"]["name"] != loaded.rules.name:
        raise InputError(
            f"{study.path} is a study of another task of that name. Give its own --out."
        )
    lineage = Lineage(study.path, name)
    run = study.run(run_key(loaded, name))
    attempts = [attempt for attempt in unscored_attempts(study) if attempt.key.model == name]
    endings = count_endings([run.model_dump()] if run else [], attempts)
    warnings = list(_warnings(loaded, lineage, run, endings.faults, protocol))
    warnings += ending_warnings(endings, can_redo=False)
    return VerifierResult(
        task=loaded,
        model=name,
        folder=lineage.path,
        submissions=lineage.submissions(),
        elapsed_s=lineage.elapsed_s,
        final=lineage.final,
        tested=lineage.tested,
        warnings=warnings,
        endings=endings,
        starter_score=lineage.starter.score if lineage.starter else None,
    )


def protocols_by_model(study: StudyFolder) -> dict[str, Protocol]:
    """Read the protocol of each model that has begun a run at a task. Raise if none has."""
    protocols: dict[str, Protocol] = {}
    for path in sorted(study.path.glob("protocols/[!.]*.json")):
        protocol = read_record(path)
        protocols[protocol["recorded as"]] = protocol
    if not protocols:
        raise InputError(f"{study.path} has no run. Start one with `earthrecord verifier run`.")
    return protocols


def _find_model(study: StudyFolder, model: str | None) -> tuple[str, Protocol]:
    """Find the name under which the study has a model, and that model's protocol."""
    protocols = protocols_by_model(study)
    if model is None and len(protocols) > 1:
        raise InputError(
            f"{study.path} has several models. Name one with --model: {', '.join(protocols)}."
        )
    name = model or next(iter(protocols))
    if name not in protocols:
        name = name.rpartition("/")[2]  # without its provider
    if name not in protocols:
        raise unknown_name_error(f"model in {study.path}:", name, protocols)
    return name, protocols[name]


def _warnings(
    task: Task, lineage: Lineage, run: Run | None, faults: int, protocol: Protocol
) -> Iterator[str]:
    """Say what a reader must know before quoting the scores."""
    tested, budget_s = lineage.tested, protocol["budget (s)"]
    if task.facts.synthetic:
        yield "The data are synthetic: the scores mean nothing beyond this sample."
    yield from task.facts.notes
    if not tested:
        yield (
            "There is no test score until the agent has ended. `verifier run` goes on; with "
            "--finish, it tests the best pipeline so far."
        )
    elif tested.score is None:
        yield f"There is no test score: the final pipeline's outcome was `{tested.status}`."
    if lineage.final and lineage.final.n is None:
        yield "No submission had a score, so the final pipeline is what the agent left."
    if run and run.ending not in ("submitted", "time_limit", "no_answer"):
        yield f"The agent ended before its budget, by {run.ending.replace('_', ' ')}."
    if run and run.ending == "context_overflow":
        yield "A --compact-at below the model's context length would have let it go on."
    was_never_resumed = tested and not run
    if was_never_resumed and lineage.elapsed_s < budget_s - 1:
        yield "The run was ended with --finish, before its budget was spent."
    if run and run.sandbox:
        if run.sandbox.isolated:
            yield f"Sandbox: {describe_conditions(run.sandbox)}"
        else:
            yield f"Sandbox: {describe_conditions(run.sandbox)} The labels were within reach."
    was_resumed = run and run.limits.working_time_s < budget_s
    if faults or was_resumed or was_never_resumed:
        yield "The agent was interrupted, which cost it its conversation and its unverified files."
    if protocol.get("WordNet") is False:
        yield "WordNet was absent, so only equal texts counted."
    if task.rules.convention:
        yield task.rules.convention
