"""Checksum lists: every file of a view, with its size and SHA-256."""

import gzip
import hashlib
import io
import json
import os
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from pydantic import BaseModel, Field, ValidationError

from earthrecord.errors import InputError
from earthrecord.support.formatting import format_list
from earthrecord.support.machine import usable_cores
from earthrecord.support.text import validated

_CHUNK_BYTES = 1 << 20
_LONGEST_LINE_BYTES = 1 << 16
_MOST_LINES = 2_000_000


class Checksum(NamedTuple):
    """The size and the hash of one file."""

    size_bytes: int
    sha256: str


Checksums = Mapping[str, Checksum]
"""By path, relative to the view and with forward slashes."""

FileStates = Mapping[str, os.stat_result]
OnBytes = Callable[[int], None]


class _ListedFile(BaseModel, strict=True):
    path: str
    size_bytes: int = Field(alias="bytes", ge=0)
    sha256: str = Field(pattern="^[0-9a-fA-F]{64}$")


def path_in_view(name: str, place: str) -> str:
    """Normalise a path inside a view, or raise if it leads out. The view itself is ""."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or "\\" in name or "\0" in name:
        raise InputError(f"{place}: {name!r} is not a path inside the view.")
    return "/".join(parts)


def parse_checksums(packed: bytes, place: str) -> dict[str, Checksum]:
    """Read a checksum list from the bytes of its `.jsonl.gz` file."""
    checksums: dict[str, Checksum] = {}
    for number, text in _unpacked_lines(packed, place):
        where = f"{place}, line {number}"
        try:
            line = _ListedFile.model_validate_json(text)
        except ValidationError:
            try:
                line = validated(_ListedFile, json.loads(text), where)
            except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
                raise InputError(f"{where}: not valid JSON.") from None
        path = path_in_view(line.path, where)
        checksum = Checksum(line.size_bytes, line.sha256.lower())
        if not path or checksums.setdefault(path, checksum) != checksum:
            raise InputError(f"{where}: {line.path!r} is no file name, or is listed twice.")
    if not checksums:
        raise InputError(f"{place} lists no file.")
    if both := folders_of(checksums) & checksums.keys():
        raise InputError(f"{place}: {min(both)!r} is listed as a file and used as a folder.")
    return checksums


def folders_of(paths: Iterable[str]) -> set[str]:
    """Collect every folder above the paths, with "" for the view itself."""
    folders: set[str] = set()
    for path in paths:
        folder = path.rpartition("/")[0]
        while folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders


def _unpacked_lines(packed: bytes, place: str) -> Iterator[tuple[int, bytes]]:
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            lines = iter(lambda: file.readline(_LONGEST_LINE_BYTES), b"")
            for number, text in enumerate(lines, start=1):
                if number > _MOST_LINES or len(text) == _LONGEST_LINE_BYTES:
                    raise InputError(
                        f"{place}, line {number}: a checksum list may have {_MOST_LINES:,} lines "
                        f"of {_LONGEST_LINE_BYTES:,} bytes at most."
                    )
                if text.strip():
                    yield number, text
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{place} is not a whole gzip file ({error}).") from None


def pack_checksums(checksums: Checksums) -> bytes:
    """Write a checksum list as a `.jsonl.gz` file. The same list always gives the same bytes."""
    lines = (
        json.dumps({"path": path, "bytes": size_bytes, "sha256": sha256}) + "\n"
        for path, (size_bytes, sha256) in sorted(checksums.items())
    )
    return gzip.compress("".join(lines).encode(), compresslevel=6, mtime=0)


def digest(checksums: Checksums) -> str:
    """Make one hash of a whole list, whatever its order or compression."""
    lines = (f"{path}\0{size}\0{sha256}\n" for path, (size, sha256) in sorted(checksums.items()))
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


def scan(folder: Path, prefix: str = "") -> dict[str, os.stat_result]:
    """Find the state of everything below `folder` but its folders. Links are not followed."""
    states = {}
    with os.scandir(folder / prefix) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                states.update(scan(folder, f"{prefix}{entry.name}/"))
            else:
                states[prefix + entry.name] = entry.stat(follow_symlinks=False)
    return states


def is_clutter(path: str) -> bool:
    """Say whether this is one of the files that macOS leaves in any folder or archive."""
    name = path.rpartition("/")[2]
    return name == ".DS_Store" or name.startswith("._")


def without_clutter(states: FileStates, listed: Container[str] = ()) -> dict[str, os.stat_result]:
    """Leave out the files from macOS, unless they are `listed`."""
    return {path: s for path, s in states.items() if path in listed or not is_clutter(path)}


def signature(states: FileStates) -> str:
    """Hash the files' names, sizes and times, to notice any change without reading them."""
    lines = (f"{path}\0{s.st_size}\0{s.st_mtime_ns}\n" for path, s in sorted(states.items()))
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


def has_size(state: os.stat_result | None, checksum: Checksum) -> bool:
    """Say whether there is a plain file, of the listed size."""
    return state is not None and S_ISREG(state.st_mode) and state.st_size == checksum.size_bytes


def hash_file(path: str | Path, on_bytes: OnBytes | None = None) -> Checksum:
    """Hash one file. `on_bytes` is told the size of each chunk that is read."""
    hasher, size_bytes = hashlib.sha256(), 0
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK_BYTES):
            hasher.update(chunk)
            size_bytes += len(chunk)
            if on_bytes:
                on_bytes(len(chunk))
    return Checksum(size_bytes, hasher.hexdigest())


def hash_files(
    folder: Path, paths: Iterable[str], on_bytes: OnBytes | None = None
) -> Iterator[tuple[str, Checksum]]:
    """Hash files on several cores, and yield each path with its checksum, in order."""
    pool = ThreadPoolExecutor(min(8, usable_cores()))
    try:
        yield from pool.map(lambda path: (path, hash_file(f"{folder}/{path}", on_bytes)), paths)
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Differences:
    """How a folder departs from its list."""

    missing: list[str]
    extra: list[str]
    changed: list[str]

    def __bool__(self) -> bool:
        return bool(self.missing or self.extra or self.changed)

    def __str__(self) -> str:
        return "; ".join(
            f"{kind}: {format_list(paths, 3)}" for kind, paths in vars(self).items() if paths
        )


def compare(listed: Checksums, states: FileStates, hashed: Checksums | None = None) -> Differences:
    """Compare a folder with its list: by name and size, and by content for those in `hashed`."""
    hashed = hashed or {}
    changed = []
    for path in listed.keys() & states.keys():
        has_other_hash = path in hashed and hashed[path] != listed[path]
        if has_other_hash or not has_size(states[path], listed[path]):
            changed.append(path)
    return Differences(
        missing=sorted(listed.keys() - states.keys()),
        extra=sorted(states.keys() - listed.keys()),
        changed=sorted(changed),
    )
