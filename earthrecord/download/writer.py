"""Bytes go through the hash into a draft, which becomes the file only if the hash is right."""

import hashlib
import itertools
import os
import secrets
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from earthrecord.views.checksums import Checksum, Checksums, folders_of
from earthrecord.views.disguise import mark_verified


class Writer:
    """Fills one view. Any thread may write."""

    def __init__(self, folder: Path, drafts: Path, listed: Checksums, *, verify: bool) -> None:
        self.listed, self.folder, self._drafts, self._verify = listed, folder, drafts, verify
        self._name, self._numbers = secrets.token_hex(8), itertools.count()
        self.wanted: set[str] = set()
        """The paths that are still to be written."""
        self.rejected: dict[str, Checksum] = {}
        """What came last for each path that did not match."""

    def want(self, paths: Iterable[str]) -> None:
        """Set the paths that are to be written, and make their folders."""
        self.wanted = set(paths)
        for parent in sorted(folders_of(self.wanted)):
            (self.folder / parent).mkdir(exist_ok=True)

    def want_again(self, path: str) -> None:
        """Remove a file, since the archive holds a later copy of it."""
        (self.folder / path).unlink(missing_ok=True)
        self.wanted.add(path)

    def copy(self, path: str, original: Path) -> None:
        """Write a file from another on disk."""
        with original.open("rb", buffering=0) as file:
            self.write(path, iter(partial(file.read, 1 << 20), b""))

    def write(self, path: str, parts: Iterable[bytes | memoryview]) -> None:
        """Write a file if it has the listed size and hash. Otherwise note it as rejected."""
        draft, listed = f"{self._drafts}/{self._name}-{next(self._numbers)}", self.listed[path]
        hasher, size_bytes = hashlib.sha256(), 0
        # A file object would double the system calls of a small file.
        file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
        try:
            for part in parts:
                if self._verify:
                    hasher.update(part)
                size_bytes += len(part)
                while part:
                    written = os.write(file, part)
                    part = part[written:]
        finally:
            os.close(file)
        found = Checksum(size_bytes, hasher.hexdigest() if self._verify else listed.sha256)
        if found != listed:
            self.rejected[path] = found
            os.unlink(draft)
            return
        mark_verified(draft)
        # A rename, so that a file of the same name that another view shares is never written to.
        os.replace(draft, f"{self.folder}/{path}")
        self.wanted.discard(path)
        self.rejected.pop(path, None)

    def mismatch(self, origin: str) -> str:
        """Describe the first rejected file, which came from `origin`."""
        path, found = min(self.rejected.items())
        listed, others = self.listed[path], len(self.rejected) - 1
        if found.size_bytes != listed.size_bytes:
            problem = f"ends after {found.size_bytes:,} of its {listed.size_bytes:,} bytes"
        else:
            problem = (
                f"failed its SHA-256 check (expected {listed.sha256[:12]}..., "
                f"got {found.sha256[:12]}...)"
            )
        if others:
            problem += f", and {others:,} more did too"
        return f"{path} in {origin} {problem}"
