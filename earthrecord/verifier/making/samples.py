"""A dataset's samples, whatever its layout."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from earthrecord.errors import MissingDataError
from earthrecord.support.formatting import format_list

SPLITS = ("test", "validation", "train", "pool")
"""From the most sealed to the least."""

Content = Path | Callable[[], bytes]


@dataclass(frozen=True)
class Sample:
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


@dataclass(frozen=True)
class Dataset:
    samples: list[Sample]
    description: str
    """Of a sample's files, for the agent."""
    validation_share: float = 0.15
    """Of the training samples, where the dataset has no such split."""
    select: str = "stratum"
    extras: Mapping[str, Path] = field(default_factory=dict)
    """Files that hold no label, for the agent."""


def find(folder: Path, pattern: str) -> Path:
    """In the folder, or up to two below it, as an unpacked archive has it."""
    for start in ("", "*/", "*/*/"):
        if found := sorted(folder.glob(start + pattern)):
            return found[0]
    raise MissingDataError(
        f"{folder} has no {pattern}. Name the dataset's folder, as it was unpacked."
    )


def check_present(dataset: Dataset, advice: str = "") -> None:
    files = (
        f for s in dataset.samples for f in (*s.inputs.values(), s.label) if isinstance(f, Path)
    )
    if absent := [str(file) for file in dict.fromkeys(files) if not file.is_file()]:
        raise MissingDataError(f"Listed, but missing: {format_list(absent, 3)}. {advice}".strip())


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    """By hash, so that no library's generator and no file order can change a split."""
    return sorted(names, key=lambda name: hashlib.sha256(ascii((seed, name)).encode()).digest())
