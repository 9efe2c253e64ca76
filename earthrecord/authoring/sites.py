"""The files of a site's view: the user's, the catalogue's, and those that we write."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from earthrecord.authoring.assemble import PlannedFile
from earthrecord.authoring.extent import area_of_rasters, check_overlap
from earthrecord.authoring.outlines.area import AREA_FILE, Area
from earthrecord.authoring.readme import view_readme
from earthrecord.authoring.sources import Source
from earthrecord.errors import InputError
from earthrecord.rasters.checking import find_doubles
from earthrecord.rasters.files import rasters_among, sidecars_of, store_of, without_raster_ending
from earthrecord.rasters.identify import Clues, identify
from earthrecord.rasters.layers import Layer, sort_layers
from earthrecord.rasters.layers_table import LAYERS_FILE
from earthrecord.rasters.products import as_words
from earthrecord.rasters.proposals import explain_unplaced
from earthrecord.rasters.rules import RULES_FILE
from earthrecord.rasters.survey import Unplaced
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.links import link_or_copy

README_FILE = "README.md"

_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_START_OF_A_TABLE_BYTES = 1 << 16


@dataclass(frozen=True)
class SiteFiles:
    """The plan of a site's view."""

    files: dict[str, PlannedFile]
    layers: list[Layer]
    unread: list[Layer]
    """The other bands of its scenes."""
    area: Area
    warnings: list[str]


def site_files(
    sources: Sequence[Source],
    area: Area | None,
    credit: str,
    rule_tables: Sequence[Mapping[str, Any]],
    *,
    is_altered: bool,
) -> SiteFiles:
    """Plan a site's view.

    Args:
        is_altered: Whether a pair scales some of its values, which nothing else may then tell.
    """
    located, planned = _plan_copies(sources)
    layers = sort_layers(layer for source in sources for layer in source.survey.layers)
    unread = [layer for source in sources for layer in source.survey.unread]
    unplaced = [each for source in sources for each in source.survey.unplaced]
    if len(sources) > 1:  # each one's own layers have been checked
        error = next(find_doubles(layers), None)
        if error:
            raise InputError(error)

    warnings = []
    if is_altered and (tables := _tables_of_values(located, layers)):
        for path in tables:
            del located[path], planned[path]
        warnings.append(
            f"{format_list(tables, 8)} would tell an altered version's original values, and "
            "no version of the site has it."
        )
    if area is None and AREA_FILE in located:
        area = Area.read(located[AREA_FILE])
    if area is None:
        area = area_of_rasters(located, layers, unplaced)
    else:
        warnings += check_overlap(area, located, layers)
    warnings += _warn_of_unplaced(unplaced, list(located), [*layers, *unread])

    others = _other_files(list(located), layers)
    readme = view_readme(layers, located, others, credit, has_rules=bool(rule_tables))
    for name, text in {AREA_FILE: area.geojson(), README_FILE: readme}.items():
        planned.setdefault(name, _plan_text(text))
    if rule_tables:
        planned[RULES_FILE] = _plan_text(json.dumps({"rules": rule_tables}, indent=1) + "\n")
    return SiteFiles(planned, layers, unread, area, warnings)


def _plan_copies(sources: Sequence[Source]) -> tuple[dict[str, Path], dict[str, PlannedFile]]:
    """Find where each path of the view can be read now, and plan its copy."""
    located, planned = {}, {}
    for source in sources:
        for path in source.paths:
            file = source.folder / path
            if path in located:
                raise InputError(
                    f"{file} has the name of a file from the catalogue. Rename it, or `exclude` it."
                )
            located[path] = file
            planned[path] = _plan_copy(file, is_the_users=source.is_the_users)
    if not located:
        raise InputError("The site has no file. Check its `folder`, `exclude` and `collections`.")
    return located, planned


def _plan_copy(source: Path, *, is_the_users: bool) -> PlannedFile:
    state = source.stat()
    if is_the_users:
        # A copy, since a link would share the view's mode and time with the user's file.
        inputs = f"{state.st_size} {state.st_ino} {state.st_ctime_ns}"
        return PlannedFile(inputs, partial(shutil.copyfile, source))
    # Without the time of change, which each new link moves.
    return PlannedFile(f"{state.st_size} {state.st_ino} ", partial(link_or_copy, source))


def _plan_text(text: str) -> PlannedFile:
    return PlannedFile(text, partial(Path.write_bytes, data=text.encode(errors="replace")))


def _tables_of_values(located: Mapping[str, Path], layers: list[Layer]) -> list[str]:
    """Find the tables that are statistics by their name, or that have rows about the rasters."""
    rasters = {_as_a_table_names_it(layer.path) for layer in layers}
    found = []
    for path, file in located.items():
        if os.path.basename(path) == LAYERS_FILE or not path.lower().endswith(_TABLE_ENDINGS):
            continue
        with file.open("rb") as table:
            start = table.read(_START_OF_A_TABLE_BYTES).decode(errors="replace")
        # Not the header: a column can well be called as a stack is, such as `ndvi`.
        cells = re.split(r'[,;\t"\r\n]', start.partition("\n")[2])
        has_rows_about_them = not rasters.isdisjoint(map(_as_a_table_names_it, cells))
        if has_rows_about_them or "statistic" in os.path.basename(path).lower():
            found.append(path)
    return found


def _as_a_table_names_it(path: str) -> str:
    return as_words(without_raster_ending(os.path.basename(path.strip())))


def _unexplained(paths: list[str], layers: list[Layer]) -> list[str]:
    known = {layer.path for layer in layers} | {README_FILE, AREA_FILE, RULES_FILE}
    return [
        path
        for path in paths
        if path not in known
        and store_of(path) not in known
        and os.path.basename(path) != LAYERS_FILE
    ]


def _other_files(paths: list[str], layers: list[Layer]) -> list[str]:
    """List the files that the README names apart: all but those named after a product."""
    rasters = set(rasters_among(paths))
    others = []
    for path in dict.fromkeys(store_of(path) or path for path in _unexplained(paths, layers)):
        if path in rasters or not identify(Clues(os.path.basename(path))).collection:
            others.append(path)
    return others


def _warn_of_unplaced(unplaced: list[Unplaced], paths: list[str], known: list[Layer]) -> list[str]:
    """Name the rasters that are not read, and the other files that belong to no scene."""
    warnings = []
    if unplaced:
        count = len({each.path for each in unplaced})
        warnings.append(
            f"{pluralize(count, 'raster')} cannot be placed. The agent gets such files, but "
            f"nothing here reads or alters them. {explain_unplaced(unplaced)}"
        )
    all_paths = set(paths)
    rasters = set(rasters_among(paths))
    sidecars = {file for raster in rasters for file in sidecars_of(raster, all_paths)}
    others = []
    for path in _unexplained(paths, known):
        if path not in rasters and path not in sidecars and not store_of(path):
            named = identify(Clues(path))
            if not (named.collection and named.day):
                others.append(path)
    if others:
        warnings.append(
            "these files are kept, though their product and date cannot be told: "
            f"{format_list(others, 8)}. The agent can read them, so `exclude` any that tells the "
            "answer."
        )
    return warnings
