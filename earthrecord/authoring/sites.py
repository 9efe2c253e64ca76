"""The files of a site's view: the user's, the catalogue's, and the two that we write."""

import os
import shutil
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from earthrecord.authoring.area import AREA_FILE, Area
from earthrecord.authoring.assemble import Part
from earthrecord.authoring.edits import link_or_copy
from earthrecord.authoring.readme import view_readme
from earthrecord.errors import InputError
from earthrecord.rasters.layers import LAYERS_FILE, Layer, find_layers, is_raster, label_of
from earthrecord.views.checksums import path_in_view

_README = "README.md"
_RASTERS_MEASURED = 20


@dataclass(frozen=True)
class SiteFiles:
    parts: dict[str, Part]
    layers: list[Layer]
    area: Area
    unplaced: list[str]


def files_in(folder: Path, exclude: list[str]) -> list[str]:
    """Links are followed. Hidden files and folders are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    paths, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            n for n in folders if n[0] != "." and os.path.realpath(f"{parent}/{n}") not in seen
        ]
        prefix = os.path.relpath(parent, folder)
        paths += [path_in_view(f"{prefix}/{name}", str(folder)) for name in files if name[0] != "."]
    patterns = [
        form.format(each.rstrip("/")) for each in exclude for form in ("{}", "{}/*", "*/{}")
    ]
    return sorted(path for path in paths if not any(fnmatch(path, each) for each in patterns))


def site_files(
    own: tuple[Path, list[str]] | None,
    clipped: tuple[Path, list[str]] | None,
    area: Area | None,
    credit: str,
) -> SiteFiles:
    """`own` and `clipped` are folders with the paths to take from them."""
    files, parts, layers = {}, {}, []
    for folder, paths in filter(None, (clipped, own)):
        # The user's are copied: a link would share the view's mode and time with their file.
        is_own = own is not None and folder == own[0]
        for path in paths:
            state = (source := folder / path).stat()
            if not source.is_file() or path in files:
                raise InputError(
                    f"{source} is no plain file, or the catalogue has one of its name."
                )
            if source.name == "references.jsonl":
                raise InputError(f"{source} would be shown to the agent. Move it, or `exclude` it.")
            files[path] = source
            inputs = f"{state.st_size} {state.st_ino} {state.st_ctime_ns if is_own else ''}"
            parts[path] = Part(inputs, partial(shutil.copyfile if is_own else link_or_copy, source))
        layers += find_layers(folder, paths)
    if not files:
        raise InputError("It has no file.")
    layers.sort(key=lambda layer: (layer.scene, layer.path, layer.index))
    placed = {layer.path for layer in layers} | {_README, AREA_FILE}
    unplaced = [
        path
        for path in files
        if path not in placed and os.path.basename(path) != LAYERS_FILE
        if is_raster(path) or not label_of(path).collection  # not a scene's metadata
    ]
    rasters = sorted({layer.path for layer in layers}) or list(filter(is_raster, files))
    spread = [files[path] for path in rasters[:: 1 + len(rasters) // _RASTERS_MEASURED]]
    area = area or (Area.read(files[AREA_FILE]) if AREA_FILE in files else Area.covering(spread))
    if area is None:
        raise InputError("No raster says where it lies. Give the site an `area`.")
    texts = {AREA_FILE: area.geojson(), _README: view_readme(layers, files, unplaced, credit)}
    for name, text in texts.items():
        parts.setdefault(
            name, Part(text, partial(Path.write_bytes, data=text.encode(errors="replace")))
        )
    return SiteFiles(parts, layers, area, unplaced)
