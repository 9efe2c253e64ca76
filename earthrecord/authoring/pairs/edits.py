"""How a pair view differs from its site's."""

import csv
import io
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np

from earthrecord.authoring.pairs.band_statistics import restate_aux_xml
from earthrecord.authoring.pairs.rewrite import Change, check_can_be_rewritten, rewrite_pixels
from earthrecord.errors import InputError
from earthrecord.rasters.files import open_record_file, sidecars_of, store_of
from earthrecord.rasters.identify import Clues, identify
from earthrecord.rasters.layers import Layer, Scene, stored_number
from earthrecord.rasters.layers_table import LAYERS_FILE, file_key
from earthrecord.rasters.products import Pixels
from earthrecord.support.links import link_or_copy
from earthrecord.support.machine import usable_cores
from earthrecord.support.sheets import read_sheet
from earthrecord.views.checksums import scan

Writer = Callable[[Path], object]
"""Writes one new file."""

_IMAGERS = ("Landsat", "Sentinel")
_COPIES_OF_PIXELS = (".ovr", ".aux", ".rrd", ".sta", ".stx")
"""Overviews and statistics in files of their own, in formats that we do not write."""


@dataclass
class Edits:
    """The plan of a pair view: which of the site's files it rewrites, and which it leaves out."""

    rewritten: dict[str, dict[int, Change]] = field(default_factory=dict)
    """The changes, by the file's path and the band's number."""
    dropped: set[str] = field(default_factory=set)
    effect: str = ""
    """What the edits do, in words for the benchmark's author."""
    warning: str | None = None

    def change(self, layer: Layer, change: Change) -> None:
        """Plan to apply `change` to the layer's pixels."""
        self.rewritten.setdefault(layer.path, {})[layer.index] = change

    def drop(
        self, scenes: Collection[Scene], layers: Iterable[Layer], paths: Iterable[str]
    ) -> None:
        """Plan to leave out `scenes` with all their files. In a stack, their bands are blanked."""
        layers = list(layers)
        days = {(scene.day, scene.satellite) for scene in scenes}
        # These satellites' products of one day are all made from one picture.
        scenes = set(scenes) | {
            layer.scene
            for layer in layers
            if (layer.day, layer.satellite) in days and layer.satellite.startswith(_IMAGERS)
        }
        kept = {layer.path for layer in layers if layer.scene not in scenes}
        for layer in layers:
            if layer.scene not in scenes:
                continue
            if layer.path in kept:
                self.change(layer, partial(_filled, _blank_of(layer)))
            else:
                self.dropped.add(layer.path)

        # Then the files that have no layer: a raster's header, or a scene's metadata.
        paths = set(paths)
        rasters = {layer.path for layer in layers}
        owners = {file: raster for raster in rasters for file in sidecars_of(raster, paths)}
        collections = {layer.collection for layer in layers}
        for path in paths - rasters:
            if owner := owners.get(path) or store_of(path):
                is_dropped = owner in self.dropped
            else:
                named = identify(Clues(path))
                is_dropped = (named.day, named.collection, named.satellite) in scenes
                if named.collection and named.collection not in collections:
                    is_dropped = (named.day, named.satellite) in days
            if is_dropped:
                self.dropped.add(path)


def _blank_of(layer: Layer) -> float:
    """Choose the number that blanks a layer. Raise InputError if it would read as a value."""
    if not layer.band and layer.storage.nodata is not None:
        return layer.storage.nodata
    number = stored_number(layer.fill, layer.storage.dtype)
    coding = layer.coding
    if layer.band and coding and coding.is_valid(np.array([number]))[0]:
        raise InputError(
            f"A scene must be blanked in {layer.path}, and nothing says which number stands for "
            "no data there. Give it in a rule, as `nodata`."
        )
    return number


def _filled(number: float, stored: Pixels, _nodata: float | None) -> Pixels:
    return np.full_like(stored, number)


def plan_changed_files(site: Path, paths: Collection[str], edits: Edits) -> dict[str, Writer]:
    """Plan each file that a pair view has with other content than its site."""
    writers: dict[str, Writer] = {}
    for path, changes in edits.rewritten.items():
        check_can_be_rewritten(site / path)
        writers[path] = partial(rewrite_pixels, site / path, changes=changes)
        for sidecar in sidecars_of(path, paths):
            if sidecar.lower().endswith(_COPIES_OF_PIXELS):
                raise InputError(f"{sidecar} would keep the old values. `exclude` it.")
            if sidecar.lower().endswith(".aux.xml"):
                writers[sidecar] = partial(_write_aux_xml, site / path, site / sidecar, changes)
    for table in paths:
        if os.path.basename(table) == LAYERS_FILE and edits.dropped:
            folder = table.removesuffix(LAYERS_FILE)
            gone = {file_key(path.removeprefix(folder)) for path in edits.dropped}
            if text := _without_rows_of(site / table, gone):
                writers[table] = partial(Path.write_bytes, data=text.encode())
    return writers


def _write_aux_xml(raster: Path, source: Path, changes: Mapping[int, Change], target: Path) -> None:
    with open_record_file(raster, located=False) as original:

        def read(index: int) -> tuple[Pixels, float | None]:
            nodata = original.storages[index - 1].nodata
            return changes[index](original.read([index])[0], nodata), nodata

        try:
            target.write_bytes(restate_aux_xml(source.read_bytes(), set(changes), read))
        except (ParseError, ValueError) as error:
            raise InputError(f"{source.name} is damaged ({error}). `exclude` it.") from None


def _without_rows_of(table: Path, file_keys: set[str]) -> str | None:
    """Write a layers.csv anew without the rows of some files. None if it has no such row."""
    sheet = read_sheet(table, ["date"])
    rows = [row.cells for row in sheet.rows]
    kept = [cells for cells in rows if file_key(cells.get("file") or "") not in file_keys]
    if len(kept) == len(rows):
        return None
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=sheet.delimiter or ",", lineterminator="\n")
    writer.writeheader()
    writer.writerows(kept)
    return text.getvalue()


def write_view(site: Path, view: Path, edits: Edits) -> list[Path]:
    """Write the edited site to the new folder `view`, and return the paths that differ.

    Unchanged files become hard links where possible.
    """
    # In a folder that exists, a rewritten file could be a link to the site's own.
    if view.exists():
        raise InputError(f"{view} exists already. Remove it, or name a new folder.")
    paths = scan(site).keys()
    writers = plan_changed_files(site, paths, edits)

    def write(path: str) -> None:
        (view / path).parent.mkdir(parents=True, exist_ok=True)
        if path in writers:
            writers[path](view / path)
        else:
            link_or_copy(site / path, view / path)

    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(write, paths - edits.dropped))
    return sorted(map(Path, [*writers, *(edits.dropped & paths)]))
