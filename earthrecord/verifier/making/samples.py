"""A dataset's samples, whatever its layout."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from earthrecord.errors import MissingDataError
from earthrecord.support.formatting import format_list

SPLITS = ("test", "validation", "train", "pool")
"""From the split that must be kept furthest from the agent to the one that it may use freely."""
HELD_OUT_SPLITS = ("test", "validation")
LABELLED_SPLITS = ("test", "validation", "train")

Content = Path | Callable[[], bytes]
"""A file of the dataset, or a function that makes one's content."""


class Footprint(NamedTuple):
    """Where a sample lies."""

    frame: str
    """Its coordinate system, or the scene that it was cut from."""
    bounds: tuple[float, ...]
    """The least x and y, and then the greatest."""


@dataclass(frozen=True)
class Sample:
    """One set of inputs and its label."""

    id: str
    inputs: Mapping[str, Content]
    """By their names in the sample's folder."""
    label: Content | None = None
    label_suffix: str = ".tif"
    split: str | None = None
    stratum: str | None = None
    group: str | None = None
    """A drawn split never parts the samples of one group."""
    lon_lat: tuple[float, float] | None = None
    footprint: Footprint | None = None
    """None for that of its first image, if that is a GeoTIFF."""


@dataclass(frozen=True)
class Dataset:
    """All samples of a dataset, and how a task is usually made of them."""

    samples: list[Sample]
    description: str
    """What a sample's files are. It goes into the agent's instruction."""
    validation_share: float = 0.15
    """The share of the training samples to hold out, if the dataset has no validation split."""
    select: str = "stratum"
    extras: Mapping[str, Path] = field(default_factory=dict)
    """Files that hold no label, for the agent."""
    notes: Sequence[str] = ()
    """What a reader of the task's scores must know."""
    units: str = ""
    """Those of the labels, if they are measurements."""


def find(folder: Path, pattern: str) -> Path:
    """Find a file in the folder, or up to two folders below it, as an unpacked archive has it."""
    for start in ("", "*/", "*/*/"):
        if found := sorted(folder.glob(start + pattern)):
            return found[0]
    raise MissingDataError(
        f"{folder} has no {pattern}. Name the dataset's folder, as it was unpacked."
    )


def check_present(dataset: Dataset, advice: str = "") -> None:
    """Raise MissingDataError if a file of any sample does not exist."""
    files = []
    for sample in dataset.samples:
        files += [
            each for each in (*sample.inputs.values(), sample.label) if isinstance(each, Path)
        ]
    if absent := [str(file) for file in dict.fromkeys(files) if not file.is_file()]:
        raise MissingDataError(f"Listed, but missing: {format_list(absent, 3)}. {advice}".strip())


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    """Shuffle names by hash, so that no library's generator or file order can change a split."""
    return sorted(names, key=lambda name: hashlib.sha256(ascii((seed, name)).encode()).digest())
