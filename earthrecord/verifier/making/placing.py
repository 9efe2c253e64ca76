"""Putting the samples' files into a task folder, and finding those that are there twice."""

import hashlib
import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.files import lacks_links
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.verifier.making.samples import SPLITS, Content, Sample
from earthrecord.verifier.task import HARNESS, SEALED
from earthrecord.views.checksums import hash_file


def split_folder(task: Path, split: str | None) -> Path:
    return task / (SEALED if split in ("validation", "test") else HARNESS) / str(split)


class Placer:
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
        """Gives those that stay. Two samples are the same if all their inputs are."""
        firsts: dict[tuple[str, ...], Sample] = {}
        kept, twins = [], []
        with progress.bar("Writing", len(samples), unit="samples") as bar:
            for sample in sorted(samples, key=lambda sample: SPLITS.index(str(sample.split))):
                folder = split_folder(self._task, sample.split)
                own = folder / "inputs" / sample.id
                hashes = tuple(self.place(file, own / name) for name, file in sample.inputs.items())
                first = firsts.setdefault(hashes, sample)
                if first.split != sample.split and first.split in SPLITS[:2]:
                    twins.append(f"{first.id} ({first.split}) is {sample.id} ({sample.split})")
                    shutil.rmtree(own)
                else:
                    kept.append(sample)
                    if sample.label and sample.split != "pool":
                        self.place(
                            sample.label, folder / "labels" / f"{sample.id}{sample.label_suffix}"
                        )
                bar.advance()
        if twins and not drop_duplicates:
            raise InputError(
                f"The same input is in two splits: {format_list(twins, 3)}. Remove one of each "
                "pair, or let --drop-duplicates keep the more sealed one."
            )
        if twins:
            progress.note(f"Dropped {pluralize(len(twins), 'duplicate')}: {format_list(twins, 3)}.")
        return kept

    def place(self, content: Content, path: Path) -> str:
        """Gives its hash."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            source, sha256 = self._placed.get(content, (content.resolve(), ""))
            _link_or_copy(source if source.exists() else content.resolve(), path)
            self._placed[content] = path, (sha256 := sha256 or hash_file(path).sha256)
        else:
            path.write_bytes(made := content())
            sha256 = hashlib.sha256(made).hexdigest()
        self._digest.update(os.fsencode(f"{sha256} {path.relative_to(self._task)}\n"))
        return sha256


def _link_or_copy(source: Path, path: Path) -> None:
    """A link keeps its mode, which must let the sandbox's user read it."""
    if source.stat().st_mode & stat.S_IROTH:
        try:
            return os.link(source, path)
        except OSError as error:
            if not lacks_links(error):
                raise
    shutil.copyfile(source, path)
    path.chmod(0o644)
    return None
