"""Finding the layers in a folder of rasters."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import NamedTuple

from earthrecord.errors import InputError
from earthrecord.rasters.files import (
    Storage,
    is_geotiff,
    open_record_file,
    rasters_among,
    variables_of,
)
from earthrecord.rasters.gdal import record_settings
from earthrecord.rasters.identify import Clues, Identity, identify
from earthrecord.rasters.layers import Layer, sort_layers
from earthrecord.rasters.layers_table import LAYERS_FILE, LayersTable, ListedBand, PlacedCells
from earthrecord.rasters.netcdf import NO_IMAGE
from earthrecord.rasters.rules import Rule

_HOW_TO_CONVERT = {
    ".hdf": "It is HDF4, which this GDAL cannot read. With a GDAL that can, such as "
    "conda-forge's, list its layers with `gdalinfo`, and save each with `gdal_translate` as "
    "NAME_LAYER.tif.",
    ".zarr": "If it is in Zarr's format 3, save it again with `to_zarr(..., zarr_format=2)`.",
}


class Unplaced(NamedTuple):
    """A raster, or a part of one, of which the rules do not say what it is."""

    path: str
    descriptions: list[str]
    """Of the bands that are not placed. Each is empty if its band has none."""
    bands_in_file: int = 0
    problem: str = ""
    """Why it cannot be read, where that is not just its name."""
    is_a_dated_stack: bool = False
    """Whether the day of each band is known, and only what the bands measure is not."""


@dataclass
class Survey:
    """What the rasters of a folder hold."""

    layers: list[Layer] = field(default_factory=list)
    """In order of day."""
    unread: list[Layer] = field(default_factory=list)
    """The bands that belong to a known scene, and are not read."""
    unplaced: list[Unplaced] = field(default_factory=list)
    """The rasters that are not read at all."""
    half_placed: list[Unplaced] = field(default_factory=list)
    """The rasters that are known to be of a scene, and have bands that nothing names."""
    images: list[tuple[str, str, str]] = field(default_factory=list)
    """The path, variable and format of each image that opens, whether it is placed or not."""
    unused_rows: list[str] = field(default_factory=list)
    """The places of rows in layers.csv that describe no raster."""
    used_rules: set[Rule] = field(default_factory=set)
    """Those of the site's rules that applied to some band."""


class _Header(NamedTuple):
    variable: str
    format: str
    descriptions: list[str]
    days: list[date | None]
    storages: list[Storage]


def survey_folder(
    folder: Path,
    paths: Collection[str],
    site_rules: Sequence[Rule],
    read_rows: Callable[[Path], Iterable[PlacedCells]],
    *,
    opens_each: bool = False,
) -> Survey:
    """Find out what the rasters among `paths` hold.

    Args:
        read_rows: Reads a layers.csv.
        opens_each: Otherwise, of the files whose names say all and differ only in their digits,
            one is opened for all.
    """
    surveyor = _Surveyor(folder, site_rules, opens_each=opens_each)
    tables = {
        os.path.dirname(path): LayersTable(read_rows(folder / path))
        for path in paths
        if os.path.basename(path) == LAYERS_FILE
    }
    with record_settings():
        for path in sorted(rasters_among(paths)):
            surveyor.add_file(path, *_table_for(path, tables))
    for table in tables.values():
        surveyor.survey.unused_rows += table.unused_rows()
    surveyor.survey.layers = sort_layers(surveyor.survey.layers)
    return surveyor.survey


def _table_for(path: str, tables: dict[str, LayersTable]) -> tuple[LayersTable, str]:
    """Find the nearest table that names a raster, or else the one beside it, and its name there."""
    *folders, name = path.split("/")
    for depth in range(len(folders), -1, -1):
        table = tables.get("/".join(folders[:depth]))
        from_there = "/".join([*folders[depth:], name])
        if table and table.names(from_there):
            return table, from_there
    return tables.get("/".join(folders)) or LayersTable([]), name


class _Surveyor:
    def __init__(self, folder: Path, site_rules: Sequence[Rule], *, opens_each: bool) -> None:
        self.survey = Survey()
        self._folder = folder
        self._rules = site_rules
        self._opens_each = opens_each
        self._headers_by_form: dict[str, list[_Header]] = {}
        # A rule of the site's could be about the description of a file's only band.
        self._names_can_suffice = not any(rule.pattern for rule in site_rules)

    def add_file(self, path: str, table: LayersTable, name_in_table: str) -> None:
        named = identify(Clues(path), self._rules)
        if any(rule.ignore and not rule.is_limited for rule in named.site_rules):
            self.survey.used_rules.update(named.site_rules)
            return
        is_listed = table.names(name_in_table)
        name_says_all = _is_placed(named) and not is_listed and is_geotiff(path)
        form = re.sub(r"\d", "0", path)
        headers = None
        if name_says_all and self._names_can_suffice and not self._opens_each:
            headers = self._headers_by_form.get(form)
        if headers is None:
            headers = self._read_headers(path)

        if any("complex" in header.storages[0].dtype for header in headers):
            self.survey.unplaced.append(Unplaced(path, [], 0, "Its numbers are complex."))
            return
        if name_says_all and len(headers[0].storages) == 1:
            (description,) = headers[0].descriptions
            if self._names_can_suffice and not (description and named.has_rough_day):
                self._headers_by_form[form] = headers
            else:
                named = identify(Clues(path, description), self._rules)
            self._add_bands(path, headers[0], [named])
            return
        for header in headers:
            listed = table.bands_of(name_in_table, header.descriptions)
            identities = self._identify_bands(path, header, listed, has_siblings=len(headers) > 1)
            self._add_bands(path, header, identities)

    def _read_headers(self, path: str) -> list[_Header]:
        """Read the header of each image in a file. Only a damaged GeoTIFF is an error."""
        headers, problems = [], []
        try:
            variables = variables_of(self._folder / path)
        except InputError as error:
            variables, problems = [], [str(error)]
        for variable in variables:
            try:
                headers.append(self._read_header(path, variable))
            except InputError as error:
                if is_geotiff(path):
                    raise
                problems.append(f"{variable.lstrip('/')}: {error}" if variable else str(error))
        if not headers:
            self.survey.unplaced.append(Unplaced(path, [], 0, self._explain(path, problems)))
        return headers

    def _explain(self, path: str, problems: list[str]) -> str:
        """Say why a file has no image that can be read."""
        # A cube's coordinates and their bounds are variables too, and were never images.
        telling = [problem for problem in problems if NO_IMAGE not in problem] or problems[-1:]
        text = "; ".join(telling[:2]).replace(f"{self._folder}/", "").rstrip(".")
        advice = _HOW_TO_CONVERT.get(os.path.splitext(path)[1].lower(), "")
        return f"{text}. {advice}".strip() if "Cannot read" in text else f"{text}."

    def _read_header(self, path: str, variable: str) -> _Header:
        with open_record_file(self._folder / path, variable, located=False) as raster:
            if variable:
                _ = raster.grid  # raises unless the variable is an image
                descriptions = [variable.rpartition("/")[2]] * raster.count
            else:
                descriptions = [text or "" for text in raster.dataset.descriptions]
            if not raster.count:
                raise InputError("it holds several images, and not bands")
            return _Header(variable, raster.format, descriptions, raster.days, raster.storages)

    def _identify_bands(
        self, path: str, header: _Header, listed: dict[int, ListedBand], *, has_siblings: bool
    ) -> list[Identity]:
        count = len(header.descriptions)
        identities = []
        for index, description in enumerate(header.descriptions, start=1):
            day, row = listed.get(index) or (header.days[index - 1], None)
            clues = Clues(path, description, index, count, day, row, has_siblings)
            identities.append(identify(clues, self._rules))
        return identities

    def _add_bands(self, path: str, header: _Header, identities: list[Identity]) -> None:
        self.survey.images.append((path, header.variable, header.format))
        count = len(identities)
        is_stacked = len({each.day for each in identities if each.day}) > 1
        nameless = []
        for index, identity in enumerate(identities, start=1):
            self.survey.used_rules.update(identity.site_rules)
            band = "" if identity.is_ignored else identity.band
            if not identity.is_ignored and (band is None or not _has_a_scene(identity)):
                nameless.append(header.descriptions[index - 1])
            if identity.collection and identity.day:
                layer = Layer(
                    path=path,
                    variable=header.variable,
                    index=index,
                    collection=identity.collection,
                    satellite=identity.satellite,
                    day=identity.day,
                    band=band or "",
                    tile=identity.tile + identity.piece,
                    resolution_m=identity.resolution_m,
                    bands_in_file=count,
                    is_stacked=is_stacked,
                    stated=identity.stated,
                    storage=header.storages[index - 1],
                    is_guess=identity.is_guess,
                )
                if band:
                    self.survey.layers.append(layer)
                else:
                    self.survey.unread.append(layer)
        if not nameless:
            return
        unplaced = Unplaced(
            path, nameless, count, "", is_stacked and all(map(_has_a_scene, identities))
        )
        name_gives_a_band = count > 1 and _is_placed(identify(Clues(path), self._rules))
        if len(nameless) < count or name_gives_a_band:
            self.survey.half_placed.append(unplaced)
        else:
            self.survey.unplaced.append(unplaced)


def _has_a_scene(identity: Identity) -> bool:
    return bool(identity.collection and identity.day)


def _is_placed(identity: Identity) -> bool:
    return _has_a_scene(identity) and bool(identity.band)
