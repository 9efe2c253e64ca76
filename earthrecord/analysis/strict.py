"""Scored runs for partial studies: what missing runs could change is None, or "not_run"."""

import copy
from collections.abc import Collection, Iterable, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Self

from earthrecord.analysis.results import PASSES, Cell, Line, Results
from earthrecord.analysis.tally import PassScore, Tally, pass_score


class Duplicate(NamedTuple):
    """A pass that was recorded more than once."""

    cell: Cell
    pass_: int
    agrees: bool
    """Whether its copies are all right or all wrong. If so it counts once; if not, as missing."""

    def __str__(self) -> str:
        model, setting, version, question = self.cell
        return f"{model} on {question} ({version}, {setting}) pass {self.pass_}"


class StrictResults(Results):
    """Results that withhold any figure that missing runs could change.

    They equal `Results` on a study that has exactly three runs of everything.
    """

    def __init__(
        self,
        runs: Iterable[Mapping[str, Any]],
        questions: Iterable[Line],
        references: dict[str, Line],
    ) -> None:
        self.k = PASSES
        self.duplicates: list[Duplicate] = []
        super().__init__(runs, questions, references)

    def at(self, k: int) -> Self:
        """Make a copy that counts pass^k in place of pass^3."""
        other = copy.copy(self)
        other.k = k
        return other

    def passes(self, model: str) -> int:
        """Find the largest k, up to three, that any of the model's questions has runs for."""
        most = max((len(runs) for cell, runs in self.runs.items() if cell[0] == model), default=0)
        return min(PASSES, most) or PASSES

    def tally(
        self, model: str, question: str, setting: str = "record", version: str = "original"
    ) -> Tally:
        """Count the model's runs of a question, and the right ones."""
        runs = self.runs[model, setting, version, question]
        return Tally(len(runs), sum(run["right"] for run in runs))

    def standing(
        self, model: str, questions: Collection[str], setting: str = "record"
    ) -> PassScore | None:
        """Compute pass^k on `questions`, with the range that missing runs leave open."""
        return pass_score([self.tally(model, question, setting) for question in questions], self.k)

    def is_run(
        self, model: str, question: str, setting: str = "record", version: str = "original"
    ) -> bool:
        """Say whether the question has its k runs."""
        return len(self.runs[model, setting, version, question]) >= self.k

    def pass3(
        self, model: str, question: str, setting: str = "record", version: str = "original"
    ) -> bool:
        """Say whether the question has k runs, and the first k are right."""
        first = self.runs[model, setting, version, question][: self.k]
        return len(first) == self.k and all(run["right"] for run in first)

    def solved(self, model: str, question: str, setting: str = "record") -> float | None:
        """Compute the chance that k of the question's runs are all right. None with fewer."""
        tally = self.tally(model, question, setting)
        return tally.share(self.k) if tally.runs >= self.k else None

    def pair_case(self, model: str, question: str, version: str = "altered") -> str:
        """Say what a pair version did to the model's answer, as `Results.pair_case` does.

        Two more cases exist: "not_run" if either version lacks runs, and "not_moved" if only the
        closed book, which lacks runs, could tell "held" from "beyond".
        """
        if not (self.is_run(model, question) and self.is_run(model, question, version=version)):
            return "not_run"
        case = super().pair_case(model, question, version)
        is_open = case == "beyond" and not self.is_run(model, question, "closed_book")
        return "not_moved" if is_open else case

    def _check_runs(self) -> None:
        """Keep one copy of each pass, or none if its copies disagree."""
        for cell, runs in self.runs.items():
            kept = []
            for pass_, group in groupby(runs, itemgetter("pass")):
                first, *copies = group
                agrees = all(run["right"] == first["right"] for run in copies)
                if agrees:
                    kept.append(first)
                if copies:
                    self.duplicates.append(Duplicate(cell, pass_, agrees))
            runs[:] = kept
