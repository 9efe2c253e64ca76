"""pass^k, strictly: a question that lacks runs is neither solved nor dropped."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from math import comb


@dataclass(frozen=True)
class Tally:
    """The finished runs of one question. Attempts lost to a fault are not in here."""

    runs: int = 0
    right: int = 0

    def share(self, k: int) -> float:
        """Compute the chance that k of the runs are all right. There must be at least k."""
        return comb(self.right, k) / comb(self.runs, k)

    def bounds(self, k: int) -> tuple[Fraction, Fraction]:
        """Compute the lowest and highest pass^k that the question can still reach.

        With n runs of which c are right it is C(c, k) / C(n, k): the chance that k of them are
        all right. With fewer than k it is 0, or still open if none has been wrong.
        """
        if self.runs < k:
            is_open = self.right == self.runs
            return Fraction(0), Fraction(1 if is_open else 0)
        share = Fraction(comb(self.right, k), comb(self.runs, k))
        return share, share


@dataclass(frozen=True)
class PassScore:
    """pass^k over some questions, of which some may still lack runs."""

    k: int
    questions: int
    covered: int
    """Questions with at least k runs."""
    solved: float
    most_solved: float
    """What `solved` becomes if every missing run is right."""

    @property
    def percent(self) -> float | None:
        """None until every question has its k runs: a figure would blame the model for our gap."""
        return self.percent_range[0] if self.covered == self.questions else None

    @property
    def percent_range(self) -> tuple[float, float]:
        """The lowest and the highest score that the missing runs leave possible."""
        return 100.0 * self.solved / self.questions, 100.0 * self.most_solved / self.questions


def pass_score(tallies: Collection[Tally], k: int = 3) -> PassScore | None:
    """Compute pass^k from each question's tally. None when there is no question."""
    if not tallies:
        return None
    lows, highs = zip(*(tally.bounds(k) for tally in tallies), strict=True)
    covered = sum(tally.runs >= k for tally in tallies)
    return PassScore(k, len(tallies), covered, float(sum(lows)), float(sum(highs)))
