"""Bring one view from whatever state it is in to what its checksum list says.

Fetching, resuming, repairing, adopting and moving to another commit are this one procedure.
"""

import os
import secrets
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from earthrecord.download.index import Index
from earthrecord.download.manifest import Manifest
from earthrecord.download.plan import DownloadOptions
from earthrecord.download.source import Source
from earthrecord.download.unpack import KeptArchive, Unpacker, UnpackJob
from earthrecord.download.writer import Writer
from earthrecord.errors import Fault
from earthrecord.progress import Progress
from earthrecord.support.files import lacks_links, write_whole
from earthrecord.support.formatting import pluralize
from earthrecord.views.checksums import (
    Checksums,
    FileStates,
    OnBytes,
    compare,
    has_size,
    hash_files,
    is_clutter,
    scan,
    without_clutter,
)
from earthrecord.views.disguise import is_marked_verified, mark_unverified, mark_verified
from earthrecord.views.store import Receipt, Store


def is_ready(store: Store, view: str, commit: str, *, verify: bool) -> bool:
    """Say whether a view is whole, unchanged and of this commit, and if asked for, verified."""
    receipt = store.installed(view)
    return bool(
        receipt
        and receipt.commit == commit
        and (receipt.hashed or not verify)
        and store.is_intact(receipt)
    )


class Installer:
    """Puts views of one commit in place. `on_bytes` hears of progress, and may raise to stop it."""

    def __init__(
        self,
        source: Source,
        commit: str,
        options: DownloadOptions,
        progress: Progress,
        on_bytes: OnBytes,
    ) -> None:
        self._store, self._unpacker = Store(options.data_dir), Unpacker(source, commit, on_bytes)
        self._commit, self._options = commit, options
        self._progress, self._on_bytes = progress, on_bytes

    def close(self) -> None:
        self._unpacker.close()

    def install(self, manifest: Manifest, site_checksums: Checksums) -> None:
        """Make one view and give it its name.

        The caller holds the site's lock, and has put the site's view in place first.
        """
        listed, shared = manifest.contents(site_checksums)
        drafts = self._store.drafts(manifest.site)
        with self._store.changing(manifest.view):
            shutil.rmtree(drafts, ignore_errors=True)
            drafts.mkdir(parents=True)
            try:
                receipt = self._fill(manifest, listed, shared)
            finally:
                shutil.rmtree(drafts, ignore_errors=True)
            states = without_clutter(scan(self._store.folder(receipt)), listed)
            if differences := compare(listed, states):
                raise Fault(f"{manifest.view} changed while it was put together ({differences}).")
            self._store.publish(receipt, listed)

    def _fill(self, manifest: Manifest, listed: Checksums, shared: set[str]) -> Receipt:
        """Keep the files that are right, unpack the view's own, and link or copy the `shared`."""
        store = self._store
        receipt = store.withdraw(manifest.view, manifest.site)
        verify = self._options.verify or receipt.hashed  # other views may rely on its files
        folder, site = store.folder(receipt), store.views / manifest.site
        aside = store.data_dir / "set-aside" / f"{manifest.view}-{secrets.token_hex(3)}"
        present = _clear_unlisted(folder, listed, store.checksums(manifest.view) or {}, aside)
        write_whole(store.list_path(manifest.view), manifest.packed_list, flush=False)
        linked = shared if shared and self._can_link(manifest.site, min(shared)) else set()
        if verify and not receipt.hashed:
            for path in present.keys() - linked:
                mark_unverified(f"{folder}/{path}")
        receipt = store.save(receipt, hashed=verify, commit=self._commit)
        right = present.keys() - linked
        for path in self._wrong_files(folder, listed, right, verify=verify):
            _move(folder / path, aside / path)
            right.remove(path)
        if aside.exists():
            moved = pluralize(len(scan(aside)), "extra or changed file")
            self._progress.note(f"Moved {moved} from {manifest.view} to {aside}.")

        writer = Writer(folder, store.drafts(manifest.site), listed, verify=verify)
        own = listed.keys() - shared
        writer.want(own - right)
        if writer.wanted or not receipt.was_whole:
            archive = manifest.archive
            index = Index(store.index_path(manifest.view), archive)
            kept = KeptArchive(store.data_dir, archive) if self._options.keep_archives else None
            # Without hashes, only the archive's end shows which copy of a file is the last.
            to_the_end = not (receipt.was_whole and verify)
            self._unpacker.unpack(UnpackJob(archive, index, writer, own, to_the_end, kept))
        writer.want(shared - right)
        if linked:
            self._link(site, folder, linked, present, store.drafts(manifest.site))
        elif writer.wanted:
            self._progress.note(f"{manifest.view} is a full copy: {site} cannot be linked to.")
            self._copy(site, writer)
        return receipt

    def _wrong_files(
        self, folder: Path, listed: Checksums, paths: Collection[str], *, verify: bool
    ) -> list[str]:
        """Hash the files not yet verified. Mark those that are right, and return the others."""
        unverified = sorted(
            path for path in paths if not is_marked_verified(os.stat(f"{folder}/{path}"))
        )
        if verify:
            checksums = hash_files(folder, unverified, self._on_bytes)
        else:
            checksums = ((path, listed[path]) for path in unverified)
        wrong = []
        for path, checksum in checksums:
            if checksum == listed[path]:
                mark_verified(f"{folder}/{path}")
            else:
                wrong.append(path)
        return wrong

    def _can_link(self, site: str, path: str) -> bool:
        """Say whether a pair may share its site's files, by trying it with one.

        A link to another user's file would have another owner than the files beside it.
        """
        file = self._store.views / site / path
        if not self._store.installed(site) or os.geteuid() not in (0, file.stat().st_uid):
            return False
        probe = self._store.drafts(site) / "probe"
        try:
            os.link(file, probe)
        except OSError as error:
            if not lacks_links(error):
                raise
            return False
        probe.unlink()
        return True

    def _link(
        self, site: Path, folder: Path, paths: set[str], present: FileStates, drafts: Path
    ) -> None:
        for path in sorted(paths):
            source, target = f"{site}/{path}", f"{folder}/{path}"
            if path not in present:
                os.link(source, target)
            elif not os.path.samestat(present[path], os.stat(source)):
                os.link(source, drafts / "link")
                os.replace(drafts / "link", target)

    def _copy(self, site: Path, writer: Writer) -> None:
        for path in sorted(writer.wanted):
            self._on_bytes(0)  # it raises once the download is called off
            writer.copy(path, site / path)
        if writer.rejected:
            raise Fault(f"{writer.mismatch(str(site))}. `earthrecord verify` checks that view.")


def _clear_unlisted(folder: Path, listed: Checksums, before: Checksums, aside: Path) -> FileStates:
    """Take out the files of a wrong name or size, or of the list before. Return the rest."""
    states = scan(folder)
    for path, state in list(states.items()):
        checksum, old = listed.get(path), before.get(path)
        if old and old != checksum and has_size(state, old) and is_marked_verified(state):
            os.unlink(folder / path)
        elif checksum and has_size(state, checksum):
            continue
        elif is_clutter(path):
            (folder / path).unlink(missing_ok=True)  # macOS removes `._x` together with `x`
        else:
            _move(folder / path, aside / path)  # it may be someone's work
        del states[path]
    for parent, _, _ in os.walk(folder, topdown=False):
        if Path(parent) != folder:
            with suppress(OSError):
                os.rmdir(parent)  # if empty: it may stand where a file belongs
    return states


def _move(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(file, target)
