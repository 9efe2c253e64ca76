"""Putting a built view in place, with only the files redone whose inputs have changed."""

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
from earthrecord.views.disguise import is_stamped, stamp
from earthrecord.views.store import Store

_BAR_FROM_FILES = 500


class Part(NamedTuple):
    inputs: str
    """Changes whenever the file would."""
    write: Callable[[Path], object]
    checksum: Checksum | None = None


def is_current(store: Store, view: str, inputs: str) -> bool:
    receipt = store.installed(view)
    return bool(receipt and _made(store, view).get("") == inputs and store.is_intact(receipt))


def assemble(
    store: Store, view: str, site: str, parts: Mapping[str, Part], inputs: str, progress: Progress
) -> int:
    """Gives the number of files written."""
    with store.lock(site), store.changing(view):
        made, known = _made(store, view), store.checksums(view) or {}
        receipt = store.withdraw(view, site)
        folder, drafts, checksums = store.folder(receipt), store.drafts(site), {}
        for path, state in scan(folder).items():
            is_same = path in parts and path in known and made.get(path) == parts[path].inputs
            if is_same and has_size(state, known[path]) and is_stamped(state):
                checksums[path] = known[path]
            else:
                os.unlink(folder / path)
        # Should this be killed, no file that it writes is taken for the old one.
        write_whole(store.made_path(view), json.dumps({path: made[path] for path in checksums}))
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir(parents=True)
        to_do = sorted(parts.keys() - checksums.keys())

        def write(path: str) -> None:
            parts[path].write(draft := drafts / secrets.token_hex(8))
            checksums[path] = parts[path].checksum or hash_file(draft)
            stamp(draft)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(folder / path)
            bar.advance()

        shown = progress if len(to_do) >= _BAR_FROM_FILES else Progress(quiet=True)
        pool = ThreadPoolExecutor(usable_cores() + 1)
        try:
            with shown.bar(view, len(to_do), unit="files") as bar:
                list(pool.map(write, to_do))
        finally:
            pool.shutdown(cancel_futures=True)
        write_whole(store.list_path(view), pack_checksums(checksums))
        made = {"": inputs, **{path: part.inputs for path, part in parts.items()}}
        write_whole(store.made_path(view), json.dumps(made))
        store.publish(store.save(receipt, hashed=True, commit=None), checksums)
    return len(to_do)


def _made(store: Store, view: str) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads(store.made_path(view).read_bytes()))
    return {}
