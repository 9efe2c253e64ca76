"""Bytes go through the hash into a draft, which becomes the file only if the hash is right."""

import hashlib
import itertools
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from earthrecord.data.checksums import Checksum, Checksums
from earthrecord.data.uniform import stamp


class Writer:
    """Fills one view. Any thread may write."""

    def __init__(self, folder: Path, drafts: Path, listed: Checksums, *, verify: bool) -> None:
        self.listed, self._folder, self._drafts, self._verify = listed, folder, drafts, verify
        self._name, self._numbers = secrets.token_hex(8), itertools.count()
        self.wanted: set[str] = set()
        """The paths that are still to be written."""
        self.rejected: dict[str, Checksum] = {}
        """What came last for each path that did not match."""

    def want(self, paths: Iterable[str]) -> None:
        self.wanted = set(paths)
        for parent in set(map(os.path.dirname, self.wanted)):
            (self._folder / parent).mkdir(parents=True, exist_ok=True)

    def write(self, path: str, parts: Iterable[bytes | memoryview]) -> None:
        draft, listed = f"{self._drafts}/{self._name}-{next(self._numbers)}", self.listed[path]
        hasher = hashlib.sha256()
        with open(draft, "xb") as file:
            for part in parts:
                if self._verify:
                    hasher.update(part)
                file.write(part)
            found = Checksum(file.tell(), hasher.hexdigest() if self._verify else listed.sha256)
        if found != listed:
            self.rejected[path] = found
            os.unlink(draft)
            return
        stamp(draft)
        # A rename, so that a file of the same name that another view shares is never written to.
        os.replace(draft, f"{self._folder}/{path}")
        self.wanted.discard(path)
        self.rejected.pop(path, None)

    def mismatch(self, origin: str) -> str:
        path, found = min(self.rejected.items())
        listed, others = self.listed[path], len(self.rejected) - 1
        if found.size_bytes != listed.size_bytes:
            problem = f"ends after {found.size_bytes:,} of its {listed.size_bytes:,} bytes"
        else:
            problem = (
                f"failed its SHA-256 check (expected {listed.sha256[:12]}..., "
                f"got {found.sha256[:12]}...)"
            )
        return f"{path} in {origin} {problem}" + f", and {others:,} more did too" * bool(others)
