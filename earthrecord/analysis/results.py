"""Scored runs, looked up and counted as the published analysis does."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from operator import itemgetter
from typing import Any

from earthrecord.scoring.run import pass_k, score_ended_run
from earthrecord.support.formatting import format_list

Line = dict[str, Any]
"""A question, a reference or a run, as the plain dict that the authors' package uses."""
Cell = tuple[str, str, str, str]
"""Model, setting, version and question: the runs of one cell differ only in their pass."""

PASSES = 3

cell_of = itemgetter("model", "setting", "version", "question")


class IncompleteStudyWarning(UserWarning):
    """The published arithmetic is being used on runs that it was not made for."""


class _Cells(dict[Cell, list[Line]]):
    """The runs of each cell. An unknown cell has none, and looking it up does not add it."""

    def __missing__(self, cell: Cell) -> list[Line]:
        return []


def percent(count: float, total: int) -> float | None:
    """Express `count` as a percentage of `total`. None if that is 0."""
    return 100.0 * count / total if total else None


class Results:
    """Runs, scored against their references and counted as the authors do.

    A question is solved if it has runs and all are right, however few or many they are.
    """

    def __init__(
        self,
        runs: Iterable[Mapping[str, Any]],
        questions: Iterable[Line],
        references: dict[str, Line],
    ) -> None:
        lines = list(questions)
        self.questions = {q["id"]: q for q in lines if q["version"] == "original"}
        self.pairs = {(q["id"], q["version"]): q for q in lines if q["version"] != "original"}
        self.references = references
        self.all_questions = self.questions
        """The baselines learn from these, also where `questions` are only a part."""
        self.answerable = self.ids("computable", "recognition")
        cells = defaultdict(list)
        unknown = set()
        for run in runs:
            question = run["question"]
            name = self.questions.get(question, {}).get("pair") or question
            if reference := references.get(name):
                scores = score_ended_run(reference, run["answer"], run.get("ending"))
                cells[cell_of(run)].append({**run, **scores})
            else:
                unknown.add(question)
        self.runs = _Cells({cell: sorted(cells[cell], key=itemgetter("pass")) for cell in cells})
        self.models = sorted({model for model, *_ in self.runs})
        self.unknown = sorted(unknown)
        """The ids that have runs but no reference. Those runs are left out."""
        self._check_runs()

    def ids(self, *classes: str) -> list[str]:
        """List the ids of the questions in these classes, sorted."""
        return sorted(name for name, line in self.questions.items() if line["class"] in classes)

    def pair_versions(self, version: str) -> list[str]:
        """List the ids of the questions that have this version, sorted."""
        return sorted(name for name, its_version in self.pairs if its_version == version)

    def pass3(
        self, model: str, question: str, setting: str = "record", version: str = "original"
    ) -> bool:
        """Say whether the model has runs of the question and all are right."""
        return pass_k(run["right"] for run in self.runs[model, setting, version, question])

    def solved(self, model: str, question: str, setting: str = "record") -> float | None:
        """Compute what the question adds to a score, from 0 to 1. None if that is undecided."""
        return self.pass3(model, question, setting)

    def score(
        self, model: str, questions: Collection[str], setting: str = "record"
    ) -> float | None:
        """Compute the percentage solved. None if there is no question, or one is undecided."""
        shares = [self.solved(model, question, setting) for question in questions]
        known = [share for share in shares if share is not None]
        return percent(sum(known), len(known)) if len(known) == len(shares) else None

    def pair_case(self, model: str, question: str, version: str = "altered") -> str:
        """Say what a pair version did to the model's answer.

        Returns:
            "wrong_on_original" if it did not solve the original; "moved" if it solved only that;
            "held" if it solved both but could have guessed, since the reference is "no change" or
            it solved the question in the closed book; and otherwise "beyond".
        """
        if not self.pass3(model, question):
            return "wrong_on_original"
        if not self.pass3(model, question, version=version):
            return "moved"
        is_guessable = self.questions.get(question, {}).get("no_change_reference")
        return "held" if is_guessable or self.pass3(model, question, "closed_book") else "beyond"

    def _check_runs(self) -> None:
        """Warn if runs are left out, or a model has too few or too many."""
        problems = []
        if self.unknown:
            problems.append(f"Runs of unknown questions are left out: {format_list(self.unknown)}.")
        incomplete = [model for model in self.models if not self._is_complete(model)]
        if incomplete:
            problems.append(
                f"{format_list(incomplete)}: not exactly {PASSES} runs of each question and "
                "control. Here, as published, a missing run reads as wrong or moved, and one right "
                "run can solve a question. StrictResults and `earthrecord report` do neither."
            )
        if problems:
            warnings.warn(" ".join(problems), IncompleteStudyWarning, stacklevel=3)

    def _is_complete(self, model: str) -> bool:
        """Say whether the model has three different passes of every question and control."""
        cells = [(model, "record", version, question) for question, version in self.pairs]
        for setting in ("record", "closed_book"):
            cells += [(model, setting, "original", question) for question in self.questions]
        for cell in cells:
            passes = [run["pass"] for run in self.runs[cell]]
            if len(passes) != PASSES or len(set(passes)) != PASSES:
                return False
        return True
