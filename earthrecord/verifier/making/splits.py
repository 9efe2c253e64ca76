"""Dividing samples into splits, in the same way for the same seed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from earthrecord.errors import InputError
from earthrecord.support.formatting import format_list
from earthrecord.verifier.making.options import MakeOptions
from earthrecord.verifier.making.samples import LABELLED_SPLITS, Dataset, Sample, shuffled
from earthrecord.verifier.making.selection import select_few

TEST_SHARE = 0.2


def split_samples(dataset: Dataset, options: MakeOptions) -> list[Sample]:
    """Give each sample its split. A held-out split that is lacking is drawn from `train`."""
    _check_ids(dataset.samples)
    samples = [replace(sample, split=sample.split or "train") for sample in dataset.samples]
    samples.sort(key=lambda sample: sample.id)
    for split, share in (("test", TEST_SHARE), ("validation", dataset.validation_share)):
        if not _in_split(samples, split):
            drawn = _draw(_in_split(samples, "train"), share, options.seed)
            samples = _move(samples, drawn, split)
    unlabelled = [sample.id for sample in samples if sample.split != "pool" and not sample.label]
    if unlabelled:
        raise InputError(
            f"These have no label, so they can only be in the pool: {format_list(unlabelled)}."
        )
    if options.few is not None:
        default_method = "k-center" if options.features else dataset.select
        training = _in_split(samples, "train")
        kept = select_few(training, options.select or default_method, options)
        samples = _move(samples, {sample.id for sample in training} - kept, "pool")
    elif options.select or options.features:
        raise InputError("--select and --features go with --few N.")
    check_filled(samples)
    return samples


def check_filled(samples: Sequence[Sample]) -> None:
    """Raise if any split but the pool is empty."""
    for split in LABELLED_SPLITS:
        if not _in_split(samples, split):
            raise InputError(
                f"There are too few samples, or groups of them: {split} would be empty."
            )


def _in_split(samples: Sequence[Sample], split: str) -> list[Sample]:
    return [sample for sample in samples if sample.split == split]


def _move(samples: Sequence[Sample], ids: set[str], split: str) -> list[Sample]:
    return [replace(sample, split=split) if sample.id in ids else sample for sample in samples]


def _check_ids(samples: Sequence[Sample]) -> None:
    """Raise unless the ids can be names of files, also where case is ignored."""
    seen: dict[str, Sample] = {}
    for sample in samples:
        if not sample.id or Path(sample.id).name != sample.id or sample.id[0] == ".":
            raise InputError(f"The id {sample.id!r:.60} cannot be a file's name.")
        other = seen.setdefault(sample.id.casefold(), sample)
        if other is not sample:
            where = f"in {other.split or 'train'} and in {sample.split or 'train'}"
            raise InputError(f"The sample {sample.id} is there twice, {where}. Remove one.")


def _draw(samples: Sequence[Sample], share: float, seed: int) -> set[str]:
    """Draw whole groups until they hold the share of the samples. Return their samples' ids."""
    sizes = Counter(sample.group or sample.id for sample in samples)
    groups, total = set(), 0
    for group in shuffled(sizes, seed):
        if total >= max(1, round(share * len(samples))):
            break
        groups.add(group)
        total += sizes[group]
    return {sample.id for sample in samples if (sample.group or sample.id) in groups}
