"""Pairing predictions with labels, and feeding them to a metric with only a few in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from earthrecord.errors import InputError
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.machine import usable_cores
from earthrecord.verifier.metrics.answers import Accuracy, score_results_file
from earthrecord.verifier.metrics.classes import MeanIoU
from earthrecord.verifier.metrics.heights import HeightError
from earthrecord.verifier.metrics.instances import MaskAP
from earthrecord.verifier.metrics.rules import (
    BadLabels,
    BadPredictions,
    FolderMetric,
    Rules,
    Score,
    rules_of,
)
from earthrecord.verifier.metrics.values import SceneError

_MOST_PROBLEMS_SHOWN = 20
_MOST_THREADS = 4


def score_folders(
    name: str,
    predictions: StrPath,
    labels: StrPath | None = None,
    ignore: Sequence[int] | None = None,
) -> Score:
    """Apply a benchmark's metric. Files match by their names without the suffix.

    Args:
        labels: None for LRS-GRO's single file of results, whose rows have their own labels.
        ignore: For the plain `miou`, the true values to drop in place of 255.

    Raises:
        InputError: It names the predictions that are missing, misshapen or no numbers.
    """
    rules = rules_of(name, ignore)
    if labels is not None:
        return score_with(rules, Path(predictions), Path(labels))
    if rules.kind != "answers" or Path(predictions).is_dir():
        raise InputError("Name the labels' folder too. Only lrs-gro takes one file of results.")
    score = score_results_file(Path(predictions))
    score.details = {"benchmark": rules.name, "metric": rules.figure, "files": 1} | score.details
    return score


def score_with(rules: Rules, predictions: Path, labels: Path, *, strict: bool = False) -> Score:
    """Score a folder of predictions under these rules.

    With `strict`, a predicted value that is no class is refused, and not just a miss.
    """
    label_files = files_by_stem(labels, rules.suffixes, BadLabels)
    prediction_files = files_by_stem(predictions, rules.suffixes, BadPredictions)
    if not label_files:
        raise BadLabels(f"{labels} holds no label ({', '.join(rules.suffixes)}).")
    metric = _metric(rules, strict)

    def count(stem: str) -> Any:
        """Count one pair of files. Return a sentence instead if its prediction is unusable."""
        if stem not in prediction_files:
            return f"{label_files[stem]}: no prediction has that name."
        prediction = predictions / prediction_files[stem]
        try:
            return metric.count(prediction, labels / label_files[stem])
        except BadLabels:
            raise
        except (ValueError, OSError) as error:
            cause = str(error).removeprefix(str(prediction)).strip(":,. ")
            return f"{prediction.name}: {cause}."

    # Only GDAL's decoding lets other threads work meanwhile.
    uses_gdal = next(iter(label_files.values())).lower().endswith((".tif", ".tiff", ".png"))
    all_counts = _in_threads(count, label_files) if uses_gdal else map(count, label_files)
    problems = []
    for counts in all_counts:
        if isinstance(counts, str):
            problems.append(counts)
        else:
            metric.add(counts)
    if problems:
        raise _bad_predictions(problems, len(label_files))

    score = metric.result()
    heading = {"benchmark": rules.name, "metric": rules.figure, "files": len(label_files)}
    score.details = heading | score.details
    if strays := [name for stem, name in prediction_files.items() if stem not in label_files]:
        score.notes.append(f"Without a label, and so not scored: {format_list(strays)}.")
    if rules.convention:
        score.notes.append(rules.convention)
    return score


def _bad_predictions(problems: list[str], total: int) -> BadPredictions:
    share = f"{len(problems):,} of {pluralize(total, 'prediction')}"
    lines = [f"There is no score, since {share} cannot be used:", *problems[:_MOST_PROBLEMS_SHOWN]]
    if len(problems) > _MOST_PROBLEMS_SHOWN:
        lines.append(f"and {len(problems) - _MOST_PROBLEMS_SHOWN:,} more")
    return BadPredictions("\n  ".join(lines))


def files_by_stem(
    folder: Path, suffixes: Sequence[str], error: type[InputError] = InputError
) -> dict[str, str]:
    """List the names of a folder's files that have these suffixes, by their stems."""
    if not folder.is_dir():
        raise error(f"{folder} is not a folder.")
    found: dict[str, str] = {}
    for name in sorted(os.listdir(folder)):
        stem, suffix = os.path.splitext(name)
        if suffix.lower() not in suffixes or name.startswith("."):
            continue
        if stem in found:
            raise error(f"{folder} has both {found[stem]} and {name}. Remove one.")
        found[stem] = name
    return found


def _metric(rules: Rules, strict: bool) -> FolderMetric:
    if rules.kind == "classes":
        return MeanIoU(rules, strict)
    others: dict[str, Callable[[], FolderMetric]] = {
        "heights": HeightError,
        "instances": MaskAP,
        "answers": Accuracy,
        "values": SceneError,
    }
    return others[rules.kind]()


def _in_threads(function: Callable[[str], Any], items: Iterable[str]) -> Iterator[Any]:
    """Map in threads, in order. Unlike the pool's own `map`, this does not run far ahead."""
    threads = min(usable_cores(), _MOST_THREADS)
    started: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
