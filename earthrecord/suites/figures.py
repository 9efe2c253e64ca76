"""Figures are functions of counts summed over items, so that any of them can be resampled."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from earthrecord.analysis.bootstrap import BOOTSTRAP_SAMPLES, BOOTSTRAP_SEED

Counts = Mapping[str, float]
Metric = Callable[[Counts], float | None]
"""Gets the sums, with 0 for any name that is not among them. None where it does not apply."""

FEWEST_SCENES = 10
"""With fewer, a resampled interval is far too narrow."""
ITEMS = "items"
"""Counted for every item."""


@dataclass
class Grading:
    counts: dict[str, dict[str, float]]
    """By item id."""
    metrics: dict[str, Metric]
    unreadable: list[str] = field(default_factory=list)
    """Items whose prediction is there but holds no answer."""
    awaiting_judge: list[str] = field(default_factory=list)
    """Metrics that cannot be given, since a verdict is lacking."""
    broken_down: Sequence[str] | None = None
    """The metrics that printed breakdowns show. None shows all."""
    missing_rule: str = "counted as wrong"
    notes: list[str] = field(default_factory=list)


def ratio_of(part: str, whole: str, scale: float = 1) -> Metric:
    return lambda sums: scale * sums[part] / sums[whole] if sums[whole] else None


def mean_of(name: str, scale: float = 1) -> Metric:
    return ratio_of(name, ITEMS, scale)


def summed(counts: Iterable[Counts]) -> defaultdict[str, float]:
    sums = defaultdict[str, float](float)
    for own in counts:
        sums[ITEMS] += 1
        for name, value in own.items():
            sums[name] += value
    return sums


def intervals(
    metrics: Mapping[str, Metric], scenes: Sequence[Counts]
) -> dict[str, tuple[float, float]]:
    """95% percentile intervals, from each scene's sums. A figure that never varies has none."""
    if len(scenes) < FEWEST_SCENES:
        return {}
    names = list(dict.fromkeys(name for scene in scenes for name in scene))
    table = np.array([[scene.get(name, 0) for name in names] for scene in scenes], float)
    random, values = np.random.default_rng(BOOTSTRAP_SEED), defaultdict(list)
    for _ in range(BOOTSTRAP_SAMPLES):
        drawn = np.bincount(random.integers(len(table), size=len(table)), minlength=len(table))
        sums = defaultdict(float, zip(names, (drawn @ table).tolist(), strict=True))
        for name, metric in metrics.items():
            if (value := metric(sums)) is not None and np.isfinite(value):
                values[name].append(value)
    ends = {name: np.percentile(drawn, [2.5, 97.5]).tolist() for name, drawn in values.items()}
    return {name: (low, high) for name, (low, high) in ends.items() if high - low > 1e-9}
