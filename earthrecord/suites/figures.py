"""Figures are functions of counts summed over items, so that any of them can be resampled."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from earthrecord.analysis.bootstrap import BOOTSTRAP_SAMPLES, BOOTSTRAP_SEED

Counts = Mapping[str, float]
Metric = Callable[[Counts], float | None]
"""Computes a figure from summed counts, in which an unknown name is 0. None: it does not apply."""

FEWEST_SCENES = 10
"""With fewer, a resampled interval is far too narrow."""
ITEMS = "items"
"""The name of the count that is 1 for every item."""


@dataclass
class Grading:
    """What `Suite.grade` returns: counts for each item, and the metrics to compute from them."""

    counts: dict[str, dict[str, float]]
    """Each item's counts, by its id."""
    metrics: dict[str, Metric]
    unreadable: list[str] = field(default_factory=list)
    """Items whose prediction is there but holds no answer."""
    awaiting_judge: list[str] = field(default_factory=list)
    """Metrics that cannot be given, since a verdict is lacking."""
    broken_down: Sequence[str] | None = None
    """The metrics that printed breakdowns show. None shows all."""
    missing_rule: str = "counted as wrong"
    """What becomes of missing predictions. It ends the sentence "They are ..."."""
    notes: list[str] = field(default_factory=list)
    partly_read: set[str] = field(default_factory=set)
    """Unreadable items of whose row something else was read, such as its tool calls."""
    details: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Why an item scored as it did, by its id. It must fit into JSON."""


def ratio_of(part: str, whole: str, scale: float = 1) -> Metric:
    """Make a metric that divides the sum of one count by the sum of another."""
    return lambda sums: scale * sums[part] / sums[whole] if sums[whole] else None


def mean_of(name: str, scale: float = 1) -> Metric:
    """Make a metric that averages a count over all items."""
    return ratio_of(name, ITEMS, scale)


def summed(counts: Iterable[Counts]) -> defaultdict[str, float]:
    """Add up the counts of several items, and count the items themselves as `ITEMS`."""
    sums = defaultdict[str, float](float)
    for own in counts:
        sums[ITEMS] += 1
        for name, value in own.items():
            sums[name] += value
    return sums


def intervals(
    metrics: Mapping[str, Metric], scenes: Sequence[Counts]
) -> dict[str, tuple[float, float]]:
    """Compute each metric's 95% percentile interval, by resampling the scenes' summed counts.

    A figure that never varies has none.
    """
    if len(scenes) < FEWEST_SCENES:
        return {}
    names = list(dict.fromkeys(name for scene in scenes for name in scene))
    table = np.array([[scene.get(name, 0) for name in names] for scene in scenes], float)
    random = np.random.default_rng(BOOTSTRAP_SEED)
    resampled = defaultdict(list)
    for _ in range(BOOTSTRAP_SAMPLES):
        drawn = random.integers(len(table), size=len(table))
        times_drawn = np.bincount(drawn, minlength=len(table))
        sums = defaultdict(float, zip(names, (times_drawn @ table).tolist(), strict=True))
        for name, metric in metrics.items():
            value = metric(sums)
            if value is not None and np.isfinite(value):
                resampled[name].append(value)

    found = {}
    for name, values in resampled.items():
        low, high = np.percentile(values, [2.5, 97.5]).tolist()
        if high - low > 1e-9:
            found[name] = (low, high)
    return found
