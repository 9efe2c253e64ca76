"""Checksum lists: every file of a view, with its size and SHA-256."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

_CHUNK_BYTES = 1 << 20


class Checksum(NamedTuple):
    size_bytes: int
    sha256: str


Checksums = Mapping[str, Checksum]
"""By path, relative to the view and with forward slashes."""


def digest(checksums: Checksums) -> str:
    """One hash for a whole list, whatever its order or compression."""
    lines = (f"{path}\0{size}\0{sha256}\n" for path, (size, sha256) in sorted(checksums.items()))
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


def walk(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below `folder` but the folders themselves. Links are not followed."""
    with os.scandir(folder / prefix) as scan:
        entries = list(scan)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(folder, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry


def hash_file(path: str | Path, on_bytes: Callable[[int], None] | None = None) -> Checksum:
    hasher, size_bytes = hashlib.sha256(), 0
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK_BYTES):
            hasher.update(chunk)
            size_bytes += len(chunk)
            if on_bytes:
                on_bytes(len(chunk))
    return Checksum(size_bytes, hasher.hexdigest())


def hash_folder(folder: Path, on_bytes: Callable[[int], None] | None = None) -> dict[str, Checksum]:
    """The checksums of the regular files below `folder`."""
    paths = [path for path, entry in walk(folder) if entry.is_file()]
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        hashed = pool.map(lambda path: hash_file(folder / path, on_bytes), paths)
        return dict(zip(paths, hashed, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
