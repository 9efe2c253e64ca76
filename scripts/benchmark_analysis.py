"""The analysis beside the same with a plain bootstrap loop, on a study of the published size."""

import gzip
import json
import random
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from benchmarking import Targets

from earthrecord import analysis
from earthrecord.analysis.bootstrap import Resampler
from earthrecord.data import VERSIONS, load_questions, load_references
from support.shared import SHARED_DATA

STUDY = SHARED_DATA / "earthrecord/study"
TABLES = ("main_table", "behavior_table", "controls_table", "reference_types", "pair_outcomes")


class PlainLoop:
    """The bootstrap as the authors wrote it, with one call of `choice` for each draw."""

    def __init__(self):
        self._generator = random.Random(analysis.BOOTSTRAP_SEED)

    def interval(self, flags):
        choice = self._generator.choice
        drawn = sorted(100.0 * sum(choice(flags) for _ in flags) / len(flags) for _ in range(2000))
        return [drawn[49], drawn[1949]]


def best_of_three(work):
    """Run `work` three times. Return the shortest time, and the result."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def intervals(kind):
    resampler = kind()
    return [resampler.interval([q % 13 > model for q in range(226)]) for model in range(12)]


def everything(runs=STUDY / "runs.jsonl.gz"):
    res = analysis.Results(
        analysis.load_runs(runs), load_questions(STUDY, VERSIONS), load_references(STUDY)
    )
    return [getattr(analysis, name)(res) for name in TABLES]


def main(work: Path) -> None:
    targets = Targets()
    fast_s, fast = best_of_three(lambda: intervals(Resampler))
    plain_s, plain = best_of_three(lambda: intervals(PlainLoop))
    assert fast == plain
    targets.check(
        f"the bootstrap: {plain_s / fast_s:.1f} times as fast ({fast_s:.2f} s)",
        plain_s >= 8 * fast_s,
    )
    fast_s, fast = best_of_three(everything)
    with patch("earthrecord.analysis.tables.Resampler", PlainLoop):
        plain_s, plain = best_of_three(everything)
    assert fast == plain
    targets.check(
        f"everything: {plain_s / fast_s:.1f} times as fast ({fast_s:.2f} s)", plain_s >= 2 * fast_s
    )
    runs = analysis.load_runs(STUDY / "runs.jsonl.gz")
    with gzip.open(work / "runs.jsonl.gz", "wt", compresslevel=6) as file:
        for copy in range(10):
            file.writelines(
                json.dumps(run | {"model": f"{run['model']}{copy}"}) + "\n" for run in runs
            )
    del runs
    large_s, _ = best_of_three(lambda: everything(work / "runs.jsonl.gz"))
    targets.check(
        f"ten times the runs: {large_s / fast_s:.1f} times as long", large_s <= 12 * fast_s
    )
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
