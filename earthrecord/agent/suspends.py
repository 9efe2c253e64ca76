"""Notices when the host sleeps or this process is stopped, which robs a run of its time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_TICK_S = 0.25


class SuspendDetector:
    def __init__(self) -> None:
        self._gaps_s: list[float] = []
        self._ticked_at = time.time()

    def mark(self) -> int:
        return len(self._gaps_s)

    def longest_since(self, mark: int) -> float:
        """Give the longest suspension since `mark`, also one that has only just ended."""
        return max([time.time() - self._ticked_at, *self._gaps_s[mark:]])

    def _tick(self, done: threading.Event) -> None:
        while not done.wait(_TICK_S):
            # The wall clock: the monotonic one stands still while the host sleeps.
            if (gap_s := time.time() - self._ticked_at) > 4 * _TICK_S:
                self._gaps_s.append(gap_s)
            self._ticked_at = time.time()

    @classmethod
    @contextmanager
    def watching(cls) -> Iterator["SuspendDetector"]:
        suspends, done = cls(), threading.Event()
        threading.Thread(target=suspends._tick, args=(done,), daemon=True).start()
        try:
            yield suspends
        finally:
            done.set()
