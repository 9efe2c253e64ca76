"""Scored runs for partial studies: what missing runs could change is None, or "not_run"."""

from collections.abc import Collection, Iterable, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Self

from earthrecord.analysis.results import PASSES, Cell, Line, Results
from earthrecord.analysis.tally import PassScore, Tally, pass_score


class Duplicate(NamedTuple):
    cell: Cell
    pass_: int
    agrees: bool
    """If so it counts once. If its copies differ in being right, it counts as missing."""

    def __str__(self) -> str:
        model, setting, version, question = self.cell
        return f"{model} on {question} ({version}, {setting}) pass {self.pass_}"


class StrictResults(Results):
    """Equal to `Results` on a study that has exactly three runs of everything."""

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
        """The same runs, with pass^k in place of pass^3."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), k=k)
        return other

    def passes(self, model: str) -> int:
        """The k that the model's runs allow."""
        most = max((len(runs) for cell, runs in self.runs.items() if cell[0] == model), default=0)
        return min(PASSES, most) or PASSES

    def tally(
        self, model: str, question: str, setting: str = "record", version: str = "original"
    ) -> Tally:
        runs = self.runs[model, setting, version, question]
        return Tally(len(runs), sum(run["right"] for run in runs))

    def standing(
        self, model: str, questions: Collection[str], setting: str = "record"
    ) -> PassScore | None:
        return pass_score([self.tally(model, question, setting) for question in questions], self.k)

    def is_run(
        self, model: str, question: str, setting: str = "record", version: str = "original"
    ) -> bool:
        return len(self.runs[model, setting, version, question]) >= self.k

    def pass3(
        self, model: str, question: str, setting: str = "record", version: str = "original"
    ) -> bool:
        """Where a yes or a no is needed, the first k runs decide."""
        first = self.runs[model, setting, version, question][: self.k]
        return len(first) == self.k and all(run["right"] for run in first)

    def solved(self, model: str, question: str, setting: str = "record") -> float | None:
        tally = self.tally(model, question, setting)
        return tally.share(self.k) if tally.runs >= self.k else None

    def pair_case(self, model: str, question: str, version: str = "altered") -> str:
        """Also "not_run", and "not_moved" if only the closed book could tell held from beyond."""
        if not (self.is_run(model, question) and self.is_run(model, question, version=version)):
            return "not_run"
        case = super().pair_case(model, question, version)
        is_open = case == "beyond" and not self.is_run(model, question, "closed_book")
        return "not_moved" if is_open else case

    def _review(self) -> None:
        for cell, runs in self.runs.items():
            kept = []
            for pass_, group in groupby(runs, itemgetter("pass")):
                first, *copies = group
                agrees = all(copy["right"] == first["right"] for copy in copies)
                kept += [first] * agrees
                if copies:
                    self.duplicates.append(Duplicate(cell, pass_, agrees))
            runs[:] = kept
