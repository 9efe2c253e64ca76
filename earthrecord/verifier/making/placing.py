"""Putting the samples' files into a task folder, and finding those that are there twice."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.links import link_or_copy
from earthrecord.verifier.making.samples import HELD_OUT_SPLITS, SPLITS, Content, Sample
from earthrecord.verifier.task import AGENT_DATA_FOLDER, TESTS_FOLDER
from earthrecord.views.checksums import hash_file


def split_folder(task: Path, split: str | None) -> Path:
    """Give the folder of a split. Held-out splits lie where the agent cannot see them."""
    parent = TESTS_FOLDER if split in HELD_OUT_SPLITS else AGENT_DATA_FOLDER
    return task / parent / str(split)


class SampleWriter:
    """Puts files into a task folder, and keeps one hash of them all."""

    def __init__(self, task: Path) -> None:
        self._task = task
        self._placed: dict[Path, tuple[Path, str]] = {}
        self._digest = hashlib.sha256()

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def place_samples(
        self, samples: Sequence[Sample], progress: Progress, *, drop_duplicates: bool
    ) -> list[Sample]:
        """Write the samples, and return those that are kept.

        A sample is a duplicate if all its inputs equal those of a held-out sample in another split.
        """
        firsts: dict[tuple[str, ...], Sample] = {}
        kept, duplicates = [], []
        with progress.bar("Writing", len(samples), unit="samples") as bar:
            for sample in sorted(samples, key=lambda sample: SPLITS.index(str(sample.split))):
                folder = split_folder(self._task, sample.split)
                inputs = folder / "inputs" / sample.id
                hashes = tuple(
                    self.place(file, inputs / name) for name, file in sample.inputs.items()
                )
                first = firsts.setdefault(hashes, sample)
                if first.split != sample.split and first.split in HELD_OUT_SPLITS:
                    duplicates.append(f"{first.id} ({first.split}) is {sample.id} ({sample.split})")
                    shutil.rmtree(inputs)
                else:
                    kept.append(sample)
                    if sample.label and sample.split != "pool":
                        self.place(
                            sample.label, folder / "labels" / f"{sample.id}{sample.label_suffix}"
                        )
                bar.advance()
        if duplicates and not drop_duplicates:
            raise InputError(
                f"The same input is in two splits: {format_list(duplicates, 3)}. Remove one of "
                "each pair, or let --drop-duplicates keep the held-out one."
            )
        if duplicates:
            how_many = pluralize(len(duplicates), "duplicate")
            progress.note(f"Dropped {how_many}: {format_list(duplicates, 3)}.")
        return kept

    def place(self, content: Content, path: Path) -> str:
        """Write one file, and return its hash."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            sha256 = self._link(content, path)
        else:
            made = content()
            path.write_bytes(made)
            sha256 = hashlib.sha256(made).hexdigest()
        self._digest.update(os.fsencode(f"{sha256} {path.relative_to(self._task)}\n"))
        return sha256

    def _link(self, original: Path, path: Path) -> str:
        """Link or copy a file, and return its hash.

        A file that several samples share is copied and hashed only once.
        """
        earlier, sha256 = self._placed.get(original, (None, None))
        source = earlier if earlier and earlier.exists() else original.resolve()
        link_or_copy(source, path, readable_by_all=True)
        sha256 = sha256 or hash_file(path).sha256
        self._placed[original] = (path, sha256)
        return sha256
