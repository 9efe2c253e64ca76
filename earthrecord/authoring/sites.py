"""The files of a site's view: the user's, the catalogue's, and the two that we write."""

import os
import shutil
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import NamedTuple

from earthrecord.authoring.area import AREA_FILE, Area
from earthrecord.authoring.assemble import PlannedFile
from earthrecord.authoring.readme import view_readme
from earthrecord.errors import InputError
from earthrecord.rasters.layers import LAYERS_FILE, Layer, find_layers, is_raster, sort_layers
from earthrecord.rasters.names import parse_path
from earthrecord.support.links import link_or_copy
from earthrecord.views.checksums import path_in_view

_README = "README.md"
_RASTERS_MEASURED = 20


class SourceFiles(NamedTuple):
    """A folder, and the paths to take from it."""

    folder: Path
    paths: list[str]


@dataclass(frozen=True)
class SiteFiles:
    """The plan of a site's view."""

    files: dict[str, PlannedFile]
    layers: list[Layer]
    area: Area
    unidentified: list[str]
    """The files whose product and date cannot be told."""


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
            if not name.startswith("."):
                paths.append(path_in_view(f"{prefix}/{name}", str(folder)))
    return sorted(path for path in paths if not _is_excluded(path, exclude))


def _is_excluded(path: str, exclude: list[str]) -> bool:
    """Say whether a pattern matches the path, a top folder that holds it, or the path's end."""
    for given in exclude:
        pattern = given.rstrip("/")
        if fnmatch(path, pattern) or fnmatch(path, f"{pattern}/*") or fnmatch(path, f"*/{pattern}"):
            return True
    return False


def site_files(
    own_files: SourceFiles | None, clips: SourceFiles | None, area: Area | None, credit: str
) -> SiteFiles:
    """Plan a site's view from the user's own files and the clips from a catalogue."""
    sources: dict[str, Path] = {}
    planned = {}
    layers = []
    for given in (clips, own_files):
        if given is None:
            continue
        for path in given.paths:
            source = given.folder / path
            if path in sources:
                raise InputError(
                    f"{source} has the name of a file from the catalogue. "
                    "Rename it, or `exclude` it."
                )
            sources[path] = source
            planned[path] = _plan_file(source, is_the_users=given is own_files)
        layers += find_layers(given.folder, given.paths)
    if not sources:
        raise InputError("The site has no file. Check its `folder`, `exclude` and `collections`.")
    layers = sort_layers(layers)
    unidentified = _unidentified(list(sources), layers)
    area = area or _find_area(sources, layers)

    texts = {AREA_FILE: area.geojson(), _README: view_readme(layers, sources, unidentified, credit)}
    for name, text in texts.items():
        if name not in planned:
            content = text.encode(errors="replace")
            planned[name] = PlannedFile(text, partial(Path.write_bytes, data=content))
    return SiteFiles(planned, layers, area, unidentified)


def _plan_file(source: Path, *, is_the_users: bool) -> PlannedFile:
    state = source.stat()
    if not source.is_file():
        raise InputError(f"{source} is not a plain file. Remove it, or `exclude` it.")
    if source.name == "references.jsonl":
        raise InputError(f"{source} would be shown to the agent. Move it, or `exclude` it.")
    if is_the_users:
        # A copy, since a link would share the view's mode and time with the user's file.
        inputs = f"{state.st_size} {state.st_ino} {state.st_ctime_ns}"
        return PlannedFile(inputs, partial(shutil.copyfile, source))
    # Without the time of change, which each new link moves.
    return PlannedFile(f"{state.st_size} {state.st_ino} ", partial(link_or_copy, source))


def _unidentified(paths: list[str], layers: list[Layer]) -> list[str]:
    known = {layer.path for layer in layers} | {_README, AREA_FILE}
    found = []
    for path in paths:
        if path in known or os.path.basename(path) == LAYERS_FILE:
            continue
        is_scene_metadata = not is_raster(path) and parse_path(path).collection
        if not is_scene_metadata:
            found.append(path)
    return found


def _find_area(sources: dict[str, Path], layers: list[Layer]) -> Area:
    """Read the outline among the site's files, or else take the box around some of its rasters."""
    if AREA_FILE in sources:
        return Area.read(sources[AREA_FILE])
    rasters = sorted({layer.path for layer in layers}) or list(filter(is_raster, sources))
    step = 1 + len(rasters) // _RASTERS_MEASURED
    area = Area.covering(sources[path] for path in rasters[::step])
    if area is None:
        raise InputError("No raster says where it lies. Give the site an `area`.")
    return area
