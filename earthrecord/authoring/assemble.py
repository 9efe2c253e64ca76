"""Putting a built view in place, with only the files redone whose inputs have changed."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from earthrecord.progress import Progress
from earthrecord.support.files import write_whole
from earthrecord.support.machine import usable_cores
from earthrecord.views.checksums import Checksum, has_size, hash_file, pack_checksums, scan
from earthrecord.views.disguise import is_marked_verified, mark_verified
from earthrecord.views.store import Store

_BAR_FROM_FILES = 500
_WHOLE_VIEW = ""
"""Among the saved inputs of a view's files, the key for those of the view itself."""


class PlannedFile(NamedTuple):
    """One file that a view should hold, and how to make it."""

    inputs: str
    """A fingerprint of what it is made from, which changes whenever the file would."""
    write: Callable[[Path], object]
    checksum: Checksum | None = None
    """Given if it is known already, to save hashing the file."""


def fingerprint(value: object) -> str:
    """Hash a plain value, to notice later whether it has changed."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def is_current(store: Store, view: str, inputs: str) -> bool:
    """Say whether the view was built from these inputs, and is still intact."""
    receipt = store.installed(view)
    if not receipt:
        return False
    return _read_inputs(store, view).get(_WHOLE_VIEW) == inputs and store.is_intact(receipt)


def assemble(
    store: Store,
    view: str,
    site: str,
    files: Mapping[str, PlannedFile],
    inputs: str,
    progress: Progress,
) -> int:
    """Make the view hold exactly `files`, and return how many of them had to be written."""
    with store.lock(site), store.changing(view):
        old_inputs = _read_inputs(store, view)
        old_checksums = store.checksums(view) or {}
        receipt = store.withdraw(view, site)
        folder = store.folder(receipt)
        checksums = {}
        for path, state in scan(folder).items():
            is_wanted = path in files and old_inputs.get(path) == files[path].inputs
            checksum = old_checksums.get(path)
            if is_wanted and checksum and has_size(state, checksum) and is_marked_verified(state):
                checksums[path] = checksum
            else:
                os.unlink(folder / path)
        # Should this be killed, no file that it writes is taken for the old one.
        _save_inputs(store, view, {path: old_inputs[path] for path in checksums})

        to_write = {path: files[path] for path in sorted(files) if path not in checksums}
        checksums |= _write_files(view, folder, store.drafts(site), to_write, progress)
        write_whole(store.list_path(view), pack_checksums(checksums))
        new_inputs = {path: file.inputs for path, file in files.items()}
        _save_inputs(store, view, {_WHOLE_VIEW: inputs, **new_inputs})
        store.publish(store.save(receipt, hashed=True, commit=None), checksums)
    return len(to_write)


def _write_files(
    view: str, folder: Path, drafts: Path, files: Mapping[str, PlannedFile], progress: Progress
) -> dict[str, Checksum]:
    """Write each file in `drafts`, move it into `folder`, and return the checksums."""
    shutil.rmtree(drafts, ignore_errors=True)
    drafts.mkdir(parents=True)

    def write(path: str) -> Checksum:
        draft = drafts / secrets.token_hex(8)
        files[path].write(draft)
        checksum = files[path].checksum or hash_file(draft)
        mark_verified(draft)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(folder / path)
        bar.advance()
        return checksum

    if len(files) < _BAR_FROM_FILES:
        progress = Progress(quiet=True)
    pool = ThreadPoolExecutor(usable_cores() + 1)
    try:
        with progress.bar(view, len(files), unit="files") as bar:
            return dict(zip(files, pool.map(write, files), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _save_inputs(store: Store, view: str, inputs: dict[str, str]) -> None:
    write_whole(store.made_path(view), json.dumps(inputs))


def _read_inputs(store: Store, view: str) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads(store.made_path(view).read_bytes()))
    return {}
