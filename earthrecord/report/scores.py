"""`earthrecord score`: answers that were made elsewhere, or those of a study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from earthrecord.analysis import StrictResults
from earthrecord.analysis.loading import KEY_FIELDS
from earthrecord.analysis.results import Line
from earthrecord.data import Benchmark
from earthrecord.data.answers import read_answers
from earthrecord.render.blocks import Block
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.sources import read_sources
from earthrecord.report.tables import format_score
from earthrecord.report.verdicts import reference_of, why_wrong
from earthrecord.scoring import RunScore, score_run
from earthrecord.scoring.conclusion import as_object, conclusion_fields
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_list, pluralize


@dataclass(frozen=True)
class Scored:
    runs: list[Line] = field(repr=False)
    """In the file's order, each with the keys of `score_run` and with `why_wrong`."""
    results: StrictResults
    warnings: Sequence[str] = ()

    def blocks(self) -> Iterator[Block]:
        lines = [f"{_name(run)}: {run['why_wrong']}." for run in self.runs if not run["right"]]
        if lines:
            yield "\n".join(lines)
        if twice := list(map(str, self.results.duplicates)):
            yield f"Given twice or more, and counted once if they agree: {format_list(twice)}."
        yield "\n".join(line for model in self.results.models for line in self._summary(model))
        if self.warnings:
            yield "\n".join(self.warnings)

    def _summary(self, model: str) -> Iterator[str]:
        rights = [run["right"] for run in self.runs if run["model"] == model]
        yield f"{model}: {sum(rights):,} of {pluralize(len(rights), 'run')} right."
        results = self.results.at(self.results.passes(model))
        settings = {c[1] for c in results.runs if (c[0], c[2]) == (model, "original")}
        for setting in sorted(settings, key=lambda name: (name != "record", name)):
            if score := results.standing(model, results.answerable, setting):
                scope = "" if setting == "record" else f" ({setting})"
                asked = pluralize(score.questions, "answerable question")
                yield f"  pass^{score.k} on {asked}{scope}: {format_score(score)}"
        if results.k < 3:
            yield "  pass^3 is unavailable: it needs three runs of each question."


def _name(run: Line) -> str:
    usual = ("original", "record")
    scope = "".join(f", {run[name]}" for name in ("version", "setting") if run[name] not in usual)
    return f"{run['model']} on {run['question']}{scope}, pass {run['pass']}"


def score_file(path: StrPath, data_dir: StrPath = "data") -> Scored:
    """Score a study folder, an Inspect log, or a file of answers with one row for each run."""
    benchmark = Benchmark.load(data_dir)
    if Path(path).is_dir() or Path(path).suffix == ".eval":
        return _score_runs(ScoredRuns(read_sources([path]), benchmark))
    lines = {(q.id, q.version): q for q in benchmark.questions}
    needed = {q.id: conclusion_fields(benchmark.reference(q)) for q in benchmark.questions}
    # Answers to a question that is left out must not keep the others from being scored.
    left_out = {line.id for line in benchmark.bad_lines if line.is_refused and line.id}
    runs, ignored = read_answers(Path(path), benchmark.questions, needed, left_out)
    answered = [lines[key] for key in dict.fromkeys((r["question"], r["version"]) for r in runs)]
    for run in runs:
        reference = benchmark.reference(lines[run["question"], run["version"]])
        run |= {
            **score_run(reference, run["answer"]),
            "why_wrong": why_wrong(reference, run),
        }
    warnings = []
    if ignored:
        warnings.append(f"These columns were not read: {format_list(ignored, 8)}.")
    warnings += [*benchmark.refusals, *benchmark.doubts(answered), *_unanswered(runs, needed)]
    questions = (question.model_dump(by_alias=True) for question in benchmark.questions)
    return Scored(runs, StrictResults(runs, questions, benchmark.references), warnings)


def _score_runs(report: ScoredRuns) -> Scored:
    kept = (*KEY_FIELDS, "answer", "ending", "transcript", *RunScore.__annotations__)
    runs = [
        {name: run.get(name) for name in kept}
        | {"why_wrong": why_wrong(reference_of(report.results, run), run)}
        for run in report.runs()
    ]
    return Scored(runs, report.results, list(report.warnings()))


def _unanswered(runs: list[Line], needed: dict[str, list[str]]) -> Iterator[str]:
    blank = [
        run
        for run in runs
        if all(as_object(run["answer"]).get(name) is None for name in needed[run["question"]])
    ]
    if blank:
        first = blank[0]["question"]
        yield (
            f"Without the deciding field, such as `{needed[first][0]}` for {first}: "
            f"{len(blank):,} of {pluralize(len(runs), 'run')}."
        )
    if lucky := sum(run["right"] for run in blank):
        yield f"Right all the same, since no answer counts as not recovered: {lucky:,} of those."
