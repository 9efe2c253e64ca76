"""The folders that a site's files come from, and what the rules make of each."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from earthrecord.errors import InputError
from earthrecord.rasters.checking import ReadingCheck, check_reading
from earthrecord.rasters.folders import read_folder
from earthrecord.rasters.rules import Rule
from earthrecord.rasters.samples import describe_samples
from earthrecord.rasters.survey import Survey
from earthrecord.render.blocks import Block
from earthrecord.render.terminal import render
from earthrecord.views.checksums import path_in_view

_ZARR_METADATA = (".zarray", ".zattrs", ".zgroup", ".zmetadata")
"""Hidden files, without which a Zarr store does not open."""


@dataclass(frozen=True)
class Source:
    """A folder, the paths to take from it, and what they hold."""

    folder: Path
    paths: list[str]
    survey: Survey
    is_the_users: bool
    """Otherwise we wrote its files, and a view may link to them."""

    @cached_property
    def check(self) -> ReadingCheck:
        """What a sample of the pixels says of how they are read."""
        return check_reading(self.folder, self.survey)


def read_source(
    folder: Path, paths: list[str], rules: Sequence[Rule], *, is_the_users: bool
) -> Source:
    """Find out what a folder's rasters hold, from the header of each."""
    return Source(folder, paths, read_folder(folder, paths, rules, opens_each=True), is_the_users)


def require_right_reading(source: Source) -> None:
    """Raise InputError if the pixels contradict how they are read."""
    check = source.check
    if check.errors:
        parts: list[Block] = [*check.errors]
        parts.append("A rule goes into the list `rules` of its site, as in `rules: [{nodata: 0}]`.")
        if check.samples:
            parts = [*parts, "This is how the files were read:", *describe_samples(check.samples)]
        raise InputError(render(parts).rstrip())


def files_in(folder: Path, exclude: list[str]) -> list[str]:
    """List a folder's files, following links, without the hidden and the excluded ones."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    paths = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and os.path.realpath(f"{parent}/{name}") not in visited
        ]
        prefix = os.path.relpath(parent, folder)
        for name in names:
            if name in _ZARR_METADATA or not name.startswith("."):
                paths.append(path_in_view(f"{prefix}/{name}", str(folder)))
    paths = [path for path in paths if not _is_excluded(path, exclude)]
    for path in paths:
        _check_is_for_the_agent(folder / path)
    return sorted(paths)


def _is_excluded(path: str, exclude: list[str]) -> bool:
    """Say whether a pattern matches the path, a top folder that holds it, or the path's end."""
    for given in exclude:
        pattern = given.rstrip("/")
        if fnmatch(path, pattern) or fnmatch(path, f"{pattern}/*") or fnmatch(path, f"*/{pattern}"):
            return True
    return False


def _check_is_for_the_agent(file: Path) -> None:
    if not file.is_file():
        raise InputError(f"{file} is not a plain file. Remove it, or `exclude` it.")
    if file.name == "references.jsonl":
        raise InputError(f"{file} would be shown to the agent. Move it, or `exclude` it.")
