"""Scoring the runs that a study has so far, by the rules of a report."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from earthrecord.agent.briefs import brief
from earthrecord.analysis import StrictResults, Tally
from earthrecord.analysis.results import PASSES
from earthrecord.data import Benchmark
from earthrecord.errors import InputError
from earthrecord.records import Run, RunKey
from earthrecord.study.status.figures import ScoreSoFar
from earthrecord.support.formatting import format_list, pluralize


class ScoresSoFar:
    """Scores a run only if the benchmark has the very question that the run was asked."""

    def __init__(self, runs: Collection[Run], benchmark: Benchmark) -> None:
        self._folder = benchmark.folder
        self._questions = {(q.id, q.version): q for q in benchmark.questions}
        self._unmatched: list[Run] = []
        lines, sha256_of = [], cache(self._question_sha256)
        for run in runs:
            sha256 = sha256_of(run.question, run.version, run.setting)
            if sha256 and run.question_sha256 in (sha256, None):
                lines.append(run.model_dump())
            else:
                self._unmatched.append(run)
        questions = (question.model_dump(by_alias=True) for question in benchmark.questions)
        self._results = StrictResults(lines, questions, benchmark.references)

    def of(self, model: str, keys: Collection[RunKey]) -> Iterator[ScoreSoFar]:
        """Score a model in each setting and version. `keys` are its runs, done or asked for."""
        scopes = defaultdict[tuple[str, str], list[RunKey]](list)
        for key in keys:
            scopes[key.setting, key.version].append(key)
        for setting, version in sorted(scopes, key=_main_score_first):
            own = scopes[setting, version]
            answerable: list[Tally] = []
            others: list[Tally] = []
            for name in sorted({key.question for key in own}):
                if (tally := self._results.tally(model, name, setting, version)).runs:
                    group = answerable if self._questions[name, version].answerable else others
                    group.append(tally)
            if not (answerable or others):
                continue
            k = min(PASSES, max(key.pass_ for key in own))
            shares = [tally.share(k) for tally in answerable if tally.runs >= k]
            yield ScoreSoFar(
                setting=setting,
                version=version,
                runs=sum(tally.runs for tally in answerable),
                right=sum(tally.right for tally in answerable),
                k=k,
                questions=len(shares),
                solved=sum(shares),
                insufficient_evidence_runs=sum(tally.runs for tally in others),
                insufficient_evidence_right=sum(tally.right for tally in others),
            )

    def notes(self) -> Iterator[str]:
        """Say which runs are not in the scores, and what the scores are not."""
        if self._unmatched:
            names = sorted({run.question for run in self._unmatched})
            yield (
                f"The scores leave out {pluralize(len(self._unmatched), 'run')}: {self._folder} "
                f"lacks {format_list(names)}, or words them differently. Check --data-dir."
            )
        if disputed := [str(each) for each in self._results.duplicates if not each.agrees]:
            yield f"The scores leave out runs whose copies disagree: {format_list(disputed)}."
        is_synthetic = any(line.get("synthetic") for line in self._results.questions.values())
        if is_synthetic and self._results.models:
            yield "The data are synthetic: these are not EarthRecord scores."

    def _question_sha256(self, name: str, version: str, setting: str) -> str | None:
        try:
            return brief(self._questions[name, version], setting).question_sha256
        except (KeyError, InputError):
            return None


def _main_score_first(scope: tuple[str, str]) -> tuple[bool, bool, str, str]:
    setting, version = scope
    return setting != "record", version != "original", setting, version
