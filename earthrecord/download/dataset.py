"""Which dataset and commit a data folder holds, and its two JSON Lines files."""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from earthrecord.data.questions import QUESTIONS_FILE, Question, read_questions
from earthrecord.download.plan import DownloadOptions
from earthrecord.download.source import LATEST, METADATA_FILES, FolderSource, Source
from earthrecord.errors import InputError, MissingDataError
from earthrecord.progress import Progress
from earthrecord.support.files import write_whole
from earthrecord.views.published import PUBLISHED_DATASET
from earthrecord.views.store import Pin, Store

_REPOSITORY = re.compile(r"(?!.*(--|\.\.|\.git$))\w([\w.-]*\w)?/\w([\w.-]{0,94}\w)?", re.ASCII)


class Dataset:
    """The dataset behind a data folder. It reaches the source only for what the folder lacks."""

    def __init__(self, options: DownloadOptions, progress: Progress) -> None:
        self._options, self._progress = options, progress
        self._store = Store(options.data_dir)
        self._pin = self._store.pin()
        self.name = _source_name(options, self._pin)

    def close(self) -> None:
        """Close the source, if it was ever opened."""
        if "source" in vars(self):
            self.source.close()

    @cached_property
    def source(self) -> Source:
        return open_source(self.name, self._options.connections, self._progress)

    @cached_property
    def commit(self) -> str:
        """The commit to download: the data folder's own, unless a revision is asked for."""
        pin, revision = self._pin, self._options.revision
        if pin and pin.source == self.name and revision in (None, pin.commit):
            # Unlike a commit on the hub, a folder can change.
            is_folder = os.path.isabs(self.name) and os.path.isdir(self.name)
            return self.source.resolve(pin.commit) if is_folder else pin.commit
        commit = self.source.resolve(revision or LATEST)
        if pin and not revision and commit != pin.commit:
            raise InputError(
                f"{self._store.data_dir} holds {pin.source} at {pin.commit[:12]}, not {self.name}. "
                f"Name another --data-dir, or move this one with --revision {LATEST}."
            )
        return commit

    @cached_property
    def metadata(self) -> dict[str, bytes]:
        """The content of the two files, taken from the data folder where it is unchanged."""
        known = self._pin.metadata if self._pin and self._pin.commit == self.commit else {}
        contents = {}
        for name in METADATA_FILES:
            content = self._local(name) or b""
            if known.get(name) != _hash(content):
                content = self.source.read(self.commit, name)
            contents[name] = content
        return contents

    def questions(self) -> list[Question]:
        """Read the source's questions, and leave those in the data folder as they are."""
        content = self.metadata[QUESTIONS_FILE]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, QUESTIONS_FILE).write_bytes(content)
            try:
                return read_questions(folder)
            except InputError as error:
                raise InputError(str(error).replace(folder, self.name)) from None

    def pin(self) -> None:
        """Record the commit, and put its two files in place."""
        hashes = {name: _hash(content) for name, content in self.metadata.items()}
        pin = Pin(source=self.name, commit=self.commit, metadata=hashes)
        if pin == self._store.pin() and all(self._local(n) == c for n, c in self.metadata.items()):
            return
        with self._store.lock():
            current = self._store.pin()
            if current and current.commit != self.commit and current != self._pin:
                raise InputError(
                    f"Another download has just pinned {self._store.data_dir} to "
                    f"{current.source} at {current.commit[:12]}. Run the command again."
                )
            for name, content in self.metadata.items():
                local = self._local(name)
                if local != content:
                    self._replace(name, local, content)
            self._store.set_pin(pin)

    def _replace(self, name: str, local: bytes | None, content: bytes) -> None:
        """Write one of the two files. Set a copy aside first if the user has changed it."""
        if local and not (self._pin and self._pin.metadata.get(name) == _hash(local)):
            aside = self._store.data_dir / "set-aside" / f"{_hash(local)[:6]}-{name}"
            write_whole(aside, local)
            self._progress.note(f"Your {name} differs from the dataset's. It is now {aside}.")
        write_whole(self._store.data_dir / name, content)

    def _local(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._store.data_dir / name).read_bytes()
        return None


def open_source(name: str, connections: int, progress: Progress) -> Source:
    """Open a hub repository, or a folder that is given by its absolute path."""
    if not os.path.isabs(name):
        from earthrecord.download.hub import HubSource

        return HubSource(name, connections, progress)
    if not os.path.isdir(name):
        raise MissingDataError(f"The source folder {name} is gone. Name it with --source.")
    return FolderSource(Path(name))


def _source_name(options: DownloadOptions, pin: Pin | None) -> str:
    asked = options.source or os.environ.get("EARTHRECORD_DATASET")
    if not asked:
        return pin.source if pin else PUBLISHED_DATASET
    if os.path.isdir(asked):
        return str(Path(asked).resolve())
    if not isinstance(asked, str) or not _REPOSITORY.fullmatch(asked):
        raise InputError(
            f"The source {os.fspath(asked)!r} is neither a folder nor a repository (owner/name)."
        )
    return asked


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
