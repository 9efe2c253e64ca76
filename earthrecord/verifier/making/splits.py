"""Seeded splits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from earthrecord.errors import InputError
from earthrecord.support.formatting import format_list
from earthrecord.verifier.making.options import MakeOptions
from earthrecord.verifier.making.samples import SPLITS, Dataset, Sample, shuffled
from earthrecord.verifier.making.selection import select_few

TEST_SHARE = 0.2


def split_samples(dataset: Dataset, options: MakeOptions) -> list[Sample]:
    """Each has its split. A sealed split that the dataset lacks is drawn from the training one."""
    _check_ids(dataset.samples)
    samples = [
        replace(s, split=s.split or "train") for s in sorted(dataset.samples, key=lambda s: s.id)
    ]
    for split, share in (("test", TEST_SHARE), ("validation", dataset.validation_share)):
        if not any(sample.split == split for sample in samples):
            drawn = _draw([s for s in samples if s.split == "train"], share, options.seed)
            samples = [replace(s, split=split) if s.id in drawn else s for s in samples]
    if bare := [s.id for s in samples if s.split != "pool" and s.label is None]:
        raise InputError(
            f"These have no label, so they can only be in the pool: {format_list(bare)}."
        )
    if options.few is not None:
        method = options.select or ("k-center" if options.features else dataset.select)
        kept = select_few([s for s in samples if s.split == "train"], method, options)
        samples = [
            replace(s, split="pool") if s.split == "train" and s.id not in kept else s
            for s in samples
        ]
    elif options.select or options.features:
        raise InputError("--select and --features go with --few N.")
    check_filled(samples)
    return samples


def check_filled(samples: Sequence[Sample]) -> None:
    if empty := [split for split in SPLITS[:-1] if not any(s.split == split for s in samples)]:
        raise InputError(
            f"There are too few samples, or groups of them: {empty[0]} would be empty."
        )


def _check_ids(samples: Sequence[Sample]) -> None:
    seen: dict[str, Sample] = {}
    for sample in samples:
        if not sample.id or Path(sample.id).name != sample.id or sample.id[0] == ".":
            raise InputError(f"The id {sample.id!r:.60} cannot be a file's name.")
        if (other := seen.setdefault(sample.id.casefold(), sample)) is not sample:
            where = f"in {other.split or 'train'} and in {sample.split or 'train'}"
            raise InputError(f"The sample {sample.id} is there twice, {where}. Remove one.")


def _draw(samples: Sequence[Sample], share: float, seed: int) -> set[str]:
    sizes, groups, total = Counter(s.group or s.id for s in samples), set(), 0
    for group in shuffled(sizes, seed):
        if total >= max(1, round(share * len(samples))):
            break
        groups.add(group)
        total += sizes[group]
    return {sample.id for sample in samples if (sample.group or sample.id) in groups}
