"""Percentile intervals, from the very draws that `random.Random(seed).choice` would make."""

import random
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

BOOTSTRAP_SEED = 20261102
BOOTSTRAP_SAMPLES = 2000

# The positions of a 95% interval's ends among the sorted resamples, as published.
_ENDS = [49, 1949]
_BATCH = 1 << 16


class Resampler:
    """One stream of draws. numpy's Mersenne Twister, given Python's state, continues it in bulk."""

    def __init__(self, seed: int = BOOTSTRAP_SEED) -> None:
        import numpy as np

        *key, position = random.Random(seed).getstate()[1]
        self._twister = np.random.MT19937()
        self._twister.state = {
            "bit_generator": "MT19937",
            "state": {"key": np.array(key, np.uint32), "pos": position},
        }
        self._unused = np.empty(0, np.uint64)

    def interval(self, shares: Sequence[float]) -> list[float]:
        """Compute the 95% interval of the percentage solved, by resampling questions."""
        import numpy as np

        totals = np.asarray(shares, float)[self._resamples(len(shares))].sum(axis=1)
        return [100.0 * total / len(shares) for total in np.sort(totals)[_ENDS].tolist()]

    def grouped_interval(self, shares: Sequence[float], groups: Sequence[Hashable]) -> list[float]:
        """Compute the same interval by resampling whole groups, such as a site's questions."""
        import numpy as np

        members = defaultdict(list)
        for share, group in zip(shares, groups, strict=True):
            members[group].append(share)
        totals = np.array([sum(group) for group in members.values()], float)
        sizes = np.array([len(group) for group in members.values()], float)
        drawn = self._resamples(len(members))
        percents = 100.0 * totals[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)
        return list(np.sort(percents)[_ENDS].tolist())

    def _resamples(self, n: int) -> Any:
        """Draw a row of n indices below n for each resample.

        Like `choice`, it takes the top bits of the next word, and skips any that are not below n.
        """
        import numpy as np

        drawn = np.empty(BOOTSTRAP_SAMPLES * n, np.intp)
        filled = 0
        while filled < len(drawn):
            words = self._unused if len(self._unused) else self._twister.random_raw(_BATCH)
            indices = words >> np.uint64(32 - n.bit_length())
            taken = np.flatnonzero(indices < n)[: len(drawn) - filled]
            drawn[filled : filled + len(taken)] = indices[taken]
            filled += len(taken)
            words_used = taken[-1] + 1 if filled == len(drawn) else len(words)
            self._unused = words[words_used:]
        return drawn.reshape(BOOTSTRAP_SAMPLES, n)
