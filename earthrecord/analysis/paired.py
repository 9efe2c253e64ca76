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
    questions: int
    both: int
    only_a: list[str]
    only_b: list[str]

    @property
    def percents(self) -> tuple[float, float]:
        a, b = (
            100.0 * (self.both + len(only)) / self.questions for only in (self.only_a, self.only_b)
        )
        return a, b

    @property
    def difference(self) -> float:
        """A minus B, in points."""
        return 100.0 * (len(self.only_a) - len(self.only_b)) / self.questions

    @property
    def interval(self) -> tuple[float, float]:
        """95%, by Agresti and Min. Unlike a bootstrap's, it does not shrink to nothing on ties."""
        a, b, n = len(self.only_a) + 0.5, len(self.only_b) + 0.5, self.questions + 2
        middle, half = (a - b) / n, _Z * sqrt(a + b - (a - b) ** 2 / n) / n
        return 100 * max(-1, middle - half), 100 * min(1, middle + half)

    @property
    def p_value(self) -> float:
        """McNemar's exact test, two-sided."""
        a, b = len(self.only_a), len(self.only_b)
        return min(1.0, 2 * sum(comb(a + b, i) for i in range(min(a, b) + 1)) / (1 << a + b))


def paired(res: StrictResults, a: str, b: str, questions: Sequence[str]) -> Paired:
    of_a, of_b = ({q for q in questions if res.pass3(model, q)} for model in (a, b))
    return Paired(len(questions), len(of_a & of_b), sorted(of_a - of_b), sorted(of_b - of_a))


def site_interval(
    res: Results, questions: Sequence[str], shares: Sequence[float]
) -> list[float] | None:
    """Questions on one site rise and fall together. None with too few sites to resample."""
    sites = [res.questions[q].get("site") or res.questions[q].get("view") or q for q in questions]
    return Resampler().grouped_interval(shares, sites) if len(set(sites)) >= _FEWEST_SITES else None
