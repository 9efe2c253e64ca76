"""Pairs the files, and feeds them to a metric with only a few in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

from earthrecord.errors import InputError
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.machine import usable_cores
from earthrecord.verifier.metrics.answers import Accuracy
from earthrecord.verifier.metrics.classes import MeanIoU
from earthrecord.verifier.metrics.heights import HeightError
from earthrecord.verifier.metrics.instances import MaskAP
from earthrecord.verifier.metrics.rules import (
    BadLabels,
    BadPredictions,
    Metric,
    Rules,
    Score,
    rules_of,
)

_MOST_PROBLEMS_SHOWN = 20
_MOST_THREADS = 4


def score_folders(
    name: str, predictions: StrPath, labels: StrPath, ignore: Sequence[int] | None = None
) -> Score:
    """Apply a benchmark's metric. Files match by their names without the suffix.

    Args:
        ignore: For the plain `miou`, the true values to drop in place of 255.

    Raises:
        InputError: It names the predictions that are missing, misshapen or no numbers.
    """
    return score_with(rules_of(name, ignore), Path(predictions), Path(labels))


def score_with(rules: Rules, predictions: Path, labels: Path, *, strict: bool = False) -> Score:
    """With `strict`, a predicted value that is no class is refused, and not just a miss."""
    trues = files_by_stem(labels, rules.suffixes, BadLabels)
    givens = files_by_stem(predictions, rules.suffixes, BadPredictions)
    if not trues:
        raise BadLabels(f"{labels} holds no label ({', '.join(rules.suffixes)}).")
    metric = _metric(rules, strict)

    def count(stem: str) -> Any:
        if stem not in givens:
            return f"{trues[stem]}: no prediction has that name."
        try:
            return metric.count(predictions / givens[stem], labels / trues[stem])
        except BadLabels:
            raise
        except (ValueError, OSError) as error:
            cause = str(error).removeprefix(str(predictions / givens[stem])).strip(":,. ")
            return f"{givens[stem]}: {cause}."

    problems = []
    # Only GDAL's decoding lets other threads work meanwhile.
    is_decoded = next(iter(trues.values())).lower().endswith((".tif", ".tiff", ".png"))
    for counts in _in_threads(count, trues) if is_decoded else map(count, trues):
        if isinstance(counts, str):
            problems.append(counts)
        else:
            metric.add(counts)
    if problems:
        more = len(problems) - _MOST_PROBLEMS_SHOWN
        shown = problems[:_MOST_PROBLEMS_SHOWN] + [f"and {more:,} more"] * (more > 0)
        share = f"{len(problems):,} of {pluralize(len(trues), 'prediction')}"
        raise BadPredictions(
            "\n  ".join([f"There is no score, since {share} cannot be used:", *shown])
        )
    score = metric.result()
    score.details = {
        "benchmark": rules.name,
        "metric": rules.figure,
        "files": len(trues),
    } | score.details
    if strays := [givens[stem] for stem in givens if stem not in trues]:
        score.notes.append(f"Without a label, and so not scored: {format_list(strays)}.")
    score.notes += [rules.convention] * bool(rules.convention)
    return score


def files_by_stem(
    folder: Path, suffixes: Sequence[str], error: type[InputError] = InputError
) -> dict[str, str]:
    if not folder.is_dir():
        raise error(f"{folder} is not a folder.")
    found: dict[str, str] = {}
    for name in sorted(os.listdir(folder)):
        stem, suffix = os.path.splitext(name)
        if suffix.lower() in suffixes and name[0] != "." and found.setdefault(stem, name) != name:
            raise error(f"{folder} has both {found[stem]} and {name}. Remove one.")
    return found


def _metric(rules: Rules, strict: bool) -> Metric:
    if rules.kind == "classes":
        return MeanIoU(rules, strict)
    others: dict[str, Callable[[], Metric]] = {
        "heights": HeightError,
        "instances": MaskAP,
        "answers": Accuracy,
    }
    return others[rules.kind]()


def _in_threads(function: Callable[[str], Any], items: Iterable[str]) -> Iterator[Any]:
    """In order. Unlike the pool's own `map`, it does not run far ahead."""
    threads, waiting = min(usable_cores(), _MOST_THREADS), iter(items)
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[Any]] = deque(
            pool.submit(function, i) for i in islice(waiting, 2 * threads)
        )
        while started:
            started.extend(pool.submit(function, item) for item in islice(waiting, 1))
            yield started.popleft().result()
