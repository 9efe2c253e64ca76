"""Two models on the same questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, sqrt
from statistics import NormalDist

from earthrecord.analysis.bootstrap import Resampler
from earthrecord.analysis.results import Results
from earthrecord.analysis.strict import StrictResults

_Z = NormalDist().inv_cdf(0.975)
_FEWEST_SITES = 5


@dataclass(frozen=True)
class Paired:
    """Which of the same questions two models, A and B, solved."""

    questions: int
    both: int
    only_a: list[str]
    only_b: list[str]

    @property
    def percents(self) -> tuple[float, float]:
        """The scores of A and of B."""
        solved_by_a = self.both + len(self.only_a)
        solved_by_b = self.both + len(self.only_b)
        return 100.0 * solved_by_a / self.questions, 100.0 * solved_by_b / self.questions

    @property
    def difference(self) -> float:
        """A minus B, in points."""
        return 100.0 * (len(self.only_a) - len(self.only_b)) / self.questions

    @property
    def interval(self) -> tuple[float, float]:
        """The difference's 95% interval, by Agresti and Min.

        Unlike a bootstrap's, it does not shrink to nothing when the models agree throughout.
        """
        a = len(self.only_a) + 0.5
        b = len(self.only_b) + 0.5
        n = self.questions + 2
        middle = (a - b) / n
        half_width = _Z * sqrt(a + b - (a - b) ** 2 / n) / n
        return 100 * max(-1, middle - half_width), 100 * min(1, middle + half_width)

    @property
    def p_value(self) -> float:
        """McNemar's exact test, two-sided."""
        a, b = len(self.only_a), len(self.only_b)
        as_uneven = sum(comb(a + b, count) for count in range(min(a, b) + 1))
        outcomes: int = 2 ** (a + b)
        return min(1.0, 2 * as_uneven / outcomes)


def paired(res: StrictResults, a: str, b: str, questions: Sequence[str]) -> Paired:
    """Compare the models `a` and `b` on `questions`."""
    of_a = {question for question in questions if res.pass3(a, question)}
    of_b = {question for question in questions if res.pass3(b, question)}
    return Paired(len(questions), len(of_a & of_b), sorted(of_a - of_b), sorted(of_b - of_a))


def site_interval(
    res: Results, questions: Sequence[str], shares: Sequence[float]
) -> list[float] | None:
    """Compute a score's 95% interval by resampling sites, whose questions rise and fall together.

    Returns None if there are too few sites.
    """
    sites = []
    for question in questions:
        line = res.questions[question]
        sites.append(line.get("site") or line.get("view") or question)
    if len(set(sites)) < _FEWEST_SITES:
        return None
    return Resampler().grouped_interval(shares, sites)
