"""Dividing samples into splits, in the same way for the same seed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from earthrecord.errors import InputError
from earthrecord.support.formatting import format_list
from earthrecord.verifier.making.encoders import Encoder
from earthrecord.verifier.making.footprints import overlapping_pairs
from earthrecord.verifier.making.options import MakeOptions
from earthrecord.verifier.making.samples import (
    HELD_OUT_SPLITS,
    LABELLED_SPLITS,
    Dataset,
    Sample,
    shuffled,
)
from earthrecord.verifier.making.selection import select_few

TEST_SHARE = 0.2


class Splits(NamedTuple):
    """Samples that each have their split, and how that came about."""

    samples: list[Sample]
    drawn: list[str]
    """The held-out splits that the dataset did not have."""
    notes: list[str]


def split_samples(dataset: Dataset, options: MakeOptions, encoder: Encoder | None) -> Splits:
    """Give each sample its split. A held-out split that is lacking is drawn from `train`."""
    _check_ids(dataset.samples)
    samples = [replace(sample, split=sample.split or "train") for sample in dataset.samples]
    samples.sort(key=lambda sample: sample.id)
    overlaps = list(overlapping_pairs(samples))
    shares = {"test": TEST_SHARE, "validation": dataset.validation_share}
    shares = {split: share for split, share in shares.items() if not _in_split(samples, split)}
    samples = _with_drawn_splits(samples, shares, overlaps, options.seed)
    unlabelled = [sample.id for sample in samples if sample.split != "pool" and not sample.label]
    if unlabelled:
        raise InputError(
            f"These have no label, so they can only be in the pool: {format_list(unlabelled)}."
        )
    if options.few is not None:
        default_method = "k-center" if options.features else dataset.select
        training = _in_split(samples, "train")
        kept = select_few(training, options.select or default_method, options, encoder)
        samples = _move(samples, {sample.id for sample in training} - kept, "pool")
    elif options.select or options.features:
        raise InputError("--select and --features go with --few N.")
    if options.drop_pool:
        samples = [sample for sample in samples if sample.split != "pool"]
    check_filled(samples)
    notes = list(_overlap_notes(samples, overlaps, shares))
    if "test" in shares:
        notes.append(
            f"The dataset has no test split, so one was drawn from its training samples with seed "
            f"{options.seed}. Its scores cannot be set beside published ones."
        )
    return Splits(samples, list(shares), notes)


def _with_drawn_splits(
    samples: list[Sample], shares: Mapping[str, float], overlaps: list[tuple[str, str]], seed: int
) -> list[Sample]:
    """Draw the splits without parting samples that overlap, if that leaves none of them empty."""
    for ties in (overlaps, []):
        drawn = samples
        for split, share in shares.items():
            training = _in_split(drawn, "train")
            drawn = _move(drawn, _draw(_groups(training, ties), share, seed), split)
        if all(_in_split(drawn, split) for split in LABELLED_SPLITS):
            break
    return drawn


def _groups(samples: Sequence[Sample], ties: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """List the ids in each group. Two groups are one if a sample of each is tied to the other."""
    group_of = {sample.id: sample.group or sample.id for sample in samples}
    groups = defaultdict(list)
    for name, group in group_of.items():
        groups[group].append(name)
    for one, other in ties:
        if one in group_of and other in group_of and group_of[one] != group_of[other]:
            kept, merged = sorted((group_of[one], group_of[other]))
            group_of |= dict.fromkeys(groups[merged], kept)
            groups[kept] += groups.pop(merged)
    return groups


def _overlap_notes(
    samples: Sequence[Sample], overlaps: Iterable[tuple[str, str]], drawn: Collection[str]
) -> Iterator[str]:
    """Say how many held-out samples show ground of which the agent has a label."""
    labelled = {sample.id for sample in _in_split(samples, "train")}
    exposed = {one for one, other in overlaps if other in labelled}
    for split in HELD_OUT_SPLITS:
        ids = {sample.id for sample in _in_split(samples, split)}
        if count := len(ids & exposed):
            why = "no draw could keep them apart" if split in drawn else "the split was given so"
            yield (
                f"{count:,} of {len(ids):,} {split} samples overlap labelled ones of the agent, "
                f"since {why}. That flatters the {split} score."
            )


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


def _draw(groups: Mapping[str, list[str]], share: float, seed: int) -> set[str]:
    """Draw whole groups until they hold the share of the samples. Return their samples' ids."""
    wanted = max(1, round(share * sum(map(len, groups.values()))))
    # A group far larger than the whole split is taken last, or it would starve the training.
    order = sorted(shuffled(groups, seed), key=lambda name: max(len(groups[name]), 2 * wanted))
    drawn: set[str] = set()
    for name in order:
        if len(drawn) >= wanted or (drawn and len(groups[name]) > 2 * wanted):
            break
        drawn.update(groups[name])
    return drawn
