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
from earthrecord.render.blocks import MISSING, Block, Table, fixed
from earthrecord.render.page import render_page
from earthrecord.sandbox.choice import describe
from earthrecord.support.checks import unknown
from earthrecord.support.files import StrPath, write_whole
from earthrecord.support.formatting import format_duration, pluralize
from earthrecord.verifier.charts import lineage_charts
from earthrecord.verifier.lineage import Final, Lineage, Submission, Tested, best_of, study_path
from earthrecord.verifier.task import Task


def run_key(task: Task, model: str) -> RunKey:
    return RunKey(model, "verifier", "original", task.facts.name, 1)


@dataclass(frozen=True)
class VerifierResult:
    task: Task
    model: str
    folder: Path
    submissions: list[Submission]
    elapsed_s: float
    final: Final | None
    tested: Tested | None
    """None until the agent has ended and the test is done."""
    warnings: list[str]
    endings: Endings | None = None

    @property
    def best(self) -> Submission | None:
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
        """How much better the verifier's best looked than the test."""
        if self.best_score is None or self.test_score is None:
            return None
        return self.task.rules.sign * (self.best_score - self.test_score)

    def time_to(self, share: float) -> float | None:
        """When this share of the gain from the first score to the best was reached, in seconds."""
        first, best = self.first_score, self.best_score
        if first is None or best is None or best == first:
            return None
        return next(
            each.elapsed_s
            for each in self.submissions
            if each.score is not None and (each.score - first) / (best - first) >= share - 1e-12
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "task": self.task.facts.name,
            "model": self.model,
            "metric": self.task.rules.figure,
            "complete": self.tested is not None,
            "test_score": self.test_score,
            "test_status": self.tested and self.tested.status,
            "first_score": self.first_score,
            "best_score": self.best_score,
            "gap": self.gap,
            "time_to_half_s": self.time_to(0.5),
            "time_to_90_s": self.time_to(0.9),
            "elapsed_s": self.elapsed_s,
            "final": self.final and self.final.model_dump(),
            "submissions": [each.model_dump() for each in self.submissions],
            "endings": self.endings and asdict(self.endings),
            "warnings": self.warnings,
        }

    def blocks(self) -> Iterator[Block]:
        yield "\n".join([self._lead, *self.warnings])
        yield from [self._log] * bool(self.submissions)
        yield self._figures
        if self.final and self.final.submission_sha256:
            path = self.folder / "pipelines" / self.final.submission_sha256
            yield f"The final pipeline is in {path}"

    def write_html(self, path: StrPath) -> None:
        page = render_page(
            Path(__file__).with_name("lineage.html"),
            result=self,
            private=False,
            lead=self._lead,
            warnings=self.warnings,
            figures=self._figures,
            log=self._log,
            charts=lineage_charts(self.submissions, self.elapsed_s, self.test_score),
        )
        write_whole(Path(path), page)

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
    def _log(self) -> Table:
        rows = [
            [
                str(each.n),
                format_duration(each.elapsed_s),
                str(each.parent or MISSING),
                each.status.replace("_", " ") if each.score is None else fixed(each.score, 2),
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
    def _figures(self) -> Table:
        times = [
            MISSING if (s := self.time_to(share)) is None else format_duration(s)
            for share in (0.5, 0.9)
        ]
        rows = [
            ("Test, scored once", fixed(self.test_score, 2)),
            ("Verifier, best", fixed(self.best_score, 2)),
            ("Verifier, first", fixed(self.first_score, 2)),
            ("Gap: verifier better than test by", fixed(self.gap, 2)),
            ("Time to half of the gain", times[0]),
            ("Time to 90% of the gain", times[1]),
        ]
        return Table(["Figure", "Value"], rows, "Result")


def load_result(
    task: StrPath, model: str | None = None, out: StrPath = "results"
) -> VerifierResult:
    """Also while the agent is at work. `model` may be left out if the study has only one."""
    loaded = Task.load(task)
    study = StudyFolder(study_path(loaded, out))
    protocols = {
        p["recorded as"]: p
        for p in map(read_record, sorted(study.path.glob("protocols/[!.]*.json")))
    }
    if not protocols:
        raise InputError(f"{study.path} has no run. Start one with `earthrecord verifier run`.")
    if model is None and len(protocols) > 1:
        raise InputError(f"Name one with --model: {', '.join(protocols)}.")
    name = model or next(iter(protocols))
    name = name if name in protocols else name.rpartition("/")[2]
    if name not in protocols:
        raise unknown(f"model in {study.path}:", name, protocols)
    made, metric = protocols[name]["task"].partition(",")[0], protocols[name]["metric"]["name"]
    if not loaded.facts.data_sha256.startswith(made) or metric != loaded.rules.name:
        raise InputError(
            f"{study.path} is a study of another task of that name. Give its own --out."
        )
    lineage, run = Lineage(study.path, name), study.run(run_key(loaded, name))
    attempts = [attempt for attempt in unscored_attempts(study) if attempt.key.model == name]
    endings = count_endings([run.model_dump()] if run else [], attempts)
    warnings = list(_warnings(loaded, lineage, run, endings.faults, protocols[name]))
    warnings += ending_warnings(endings, can_redo=False)
    return VerifierResult(
        loaded,
        name,
        lineage.path,
        lineage.submissions(),
        lineage.elapsed_s,
        lineage.final,
        lineage.tested,
        warnings,
        endings,
    )


def _warnings(
    task: Task, lineage: Lineage, run: Run | None, faults: int, protocol: dict[str, Any]
) -> Iterator[str]:
    if task.facts.synthetic:
        yield "The data are synthetic: the scores mean nothing beyond this sample."
    if not (tested := lineage.tested):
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
    if tested and not run and lineage.elapsed_s < protocol["budget (s)"] - 1:
        yield "The run was finished by hand, before its budget was spent."
    if run and run.sandbox:
        yield f"Sandbox: {describe(run.sandbox)}" + " The labels were within reach." * (
            not run.sandbox.isolated
        )
    if (
        faults
        or (run and run.limits.working_time_s < protocol["budget (s)"])
        or (tested and not run)
    ):
        yield "The agent was interrupted, which cost it its conversation and its unverified files."
    if protocol.get("WordNet") is False:
        yield "WordNet was absent, so only equal texts counted."
    yield from [task.rules.convention] * bool(task.rules.convention)
