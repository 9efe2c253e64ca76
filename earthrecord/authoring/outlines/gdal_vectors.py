"""Vector files through pyogrio, with GDAL kept off the network."""

import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from earthrecord.authoring.outlines.outline import Feature, coordinates_of, polygons_in
from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import format_list
from earthrecord.support.text import check_unpacked_size

# A file may name a server: for its data, its schema or its CRS. GDAL has no switch against that,
# but a proxy that is no address fails each request before it is sent.
_NO_ADDRESS = "offline://:"
_OFFLINE_OPTIONS = {
    "GDAL_HTTP_PROXY": _NO_ADDRESS,
    "GDAL_HTTPS_PROXY": _NO_ADDRESS,
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}
_WAYS_ROUND_A_PROXY = ("no_proxy", "NO_PROXY")
_OFFLINE_LOCK = threading.Lock()
_ZIPPED_SUFFIXES = (".shp", ".gpkg", ".kml", ".geojson", ".gml", ".tab", ".fgb")


class _Layer(NamedTuple):
    source: str | bytes
    """The path or the content that GDAL opens."""
    name: str


def read_layer(
    path: Path, name: str | None, column: str | None
) -> tuple[list[Feature], str | None]:
    """Read the layer of that name, or else the only one with polygons.

    Return its features that have polygons, and its CRS as a code or as WKT.
    """
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with _offline():
            layers = [
                _Layer(source, layer)
                for source in _sources(path)
                for layer, geometry_type in pyogrio.list_layers(source)
                if geometry_type
            ]
            layer = _choose(path, layers, name)
            crs = pyogrio.read_info(layer.source, layer=layer.name)["crs"]
            features = _features(path, layer, column)
    except (DataSourceError, DataLayerError, BadZipFile, OSError, UnicodeError) as error:
        # What follows is advice for those who call GDAL.
        cause = str(error).partition("; It might help")[0].partition(" Set SHAPE_")[0]
        raise InputError(f"Cannot read {path} as a vector file: {cause.rstrip('.')}.") from None
    if not features:
        raise _no_polygon_error(path)
    return features, crs


@contextmanager
def _offline() -> Iterator[None]:
    """Keep GDAL from the network, and put its settings back: they hold for the whole process."""
    import pyogrio

    with _OFFLINE_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pyogrio")
        options = {key: pyogrio.get_gdal_config_option(key) for key in _OFFLINE_OPTIONS}
        variables = {key: os.environ.pop(key) for key in _WAYS_ROUND_A_PROXY if key in os.environ}
        pyogrio.set_gdal_config_options(_OFFLINE_OPTIONS)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(options)
            os.environ.update(variables)


def _sources(path: Path) -> Sequence[str | bytes]:
    """List what GDAL is to open. In a zip archive, it looks into no folder by itself."""
    if "!" in str(path.absolute()):
        raise InputError(f"pyogrio cannot open {path.absolute()}, which has a ! in it. Rename it.")
    suffix = path.suffix.lower()
    if suffix in (".zip", ".kmz", ".gml"):
        check_unpacked_size(path)
    if suffix == ".gml":  # given its path, GDAL would write a schema beside it
        return [path.read_bytes()]
    if suffix == ".shp":
        _check_is_whole(path)
    if suffix != ".zip":
        return [str(path.absolute())]
    with ZipFile(path) as archive:
        members = [
            name
            for name in archive.namelist()
            if name.lower().endswith(_ZIPPED_SUFFIXES) and not Path(name).name.startswith(".")
        ]
    return [f"/vsizip/{{{path.absolute()}}}/{name}" for name in members] or [str(path.absolute())]


def _check_is_whole(shapefile: Path) -> None:
    """Compare a shapefile's size with its header. GDAL would take lost shapes for empty ones."""
    with shapefile.open("rb") as file:
        stated_bytes = 2 * int.from_bytes(file.read(28)[24:], "big")
    if shapefile.stat().st_size < stated_bytes:
        raise InputError(f"{shapefile} is cut short, or is no shapefile. Copy it again.")


def _choose(path: Path, layers: list[_Layer], name: str | None) -> _Layer:
    if name:
        names = [layer.name for layer in layers]
        if name not in names:
            raise unknown_name_error(f"layer in {path}:", name, names)
        layers = [layer for layer in layers if layer.name == name]
    if len(layers) > 1:
        layers = [layer for layer in layers if _features(path, layer, None)]
    if not layers:
        raise _no_polygon_error(path)
    if len(layers) > 1:
        listed = format_list([repr(layer.name) for layer in layers], 12)
        advice = "Unzip it, and name one file." if name else "Name one as `area_layer`."
        raise InputError(f"{path} has several layers with polygons: {listed}. {advice}")
    return layers[0]


def _features(path: Path, layer: _Layer, column: str | None) -> list[Feature]:
    import pyogrio
    import shapely

    if column:
        columns = list(pyogrio.read_info(layer.source, layer=layer.name)["fields"])
        if column not in columns:
            raise unknown_name_error("column", column, columns)
    _, _, geometries, values = pyogrio.raw.read(
        layer.source,
        layer=layer.name,
        columns=[column] if column else [],
        force_2d=True,
        datetime_as_string=True,
    )
    labels = values[0].tolist() if column else [None] * len(geometries)
    features = []
    for number, (geometry, label) in enumerate(zip(geometries, labels, strict=True), start=1):
        if geometry is None:
            continue
        shape = shapely.from_wkb(geometry, on_invalid="fix")  # closes a ring that is open
        if shape is None:
            raise InputError(f"{path}, feature {number}: its geometry is broken. Redraw it.")
        if polygons := list(map(coordinates_of, polygons_in([shape]))):
            features.append(Feature(number, polygons, label))
    return features


def _no_polygon_error(path: Path) -> InputError:
    return InputError(
        f"{path} has no polygon. Points and lines outline nothing, so draw a buffer around them."
    )
