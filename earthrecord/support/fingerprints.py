"""Telling that files have changed, without reading gigabytes."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path


def fingerprint_file(path: Path, sample_bytes: int) -> bytes:
    """Hash a file's size, and so many bytes from its middle."""
    with path.open("rb") as file:
        size_bytes = file.seek(0, os.SEEK_END)
        file.seek(max(0, size_bytes - sample_bytes) // 2)
        return hashlib.sha256(b"%d %b" % (size_bytes, file.read(sample_bytes))).digest()


def fingerprint_paths(folder: Path, names: Iterable[str], sample_bytes: int = 4096) -> str:
    """Hash the names and the fingerprints of some files of a folder, and of all below them."""
    hasher = hashlib.sha256()
    for name in sorted(names):
        for path in files_below(folder / name):
            hasher.update(os.fsencode(path.relative_to(folder)) + b"\0")
            hasher.update(fingerprint_file(path, sample_bytes))
    return hasher.hexdigest()


def files_below(path: Path) -> Iterator[Path]:
    """List a file itself, or a folder's files in order, without hidden ones and Python's cache."""
    if not path.is_dir():
        yield path
        return
    for inner in sorted(path.iterdir()):
        if not inner.name.startswith(".") and inner.name != "__pycache__":
            yield from files_below(inner)
