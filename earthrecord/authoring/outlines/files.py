"""Reading an outline from a vector file, and settling its layer and its CRS."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError

from earthrecord.authoring.outlines.gdal_vectors import read_layer
from earthrecord.authoring.outlines.outline import LON_LAT, Feature, Outline, are_degrees, bounds_of
from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.text import read_json, read_json_lines

_JSON_SUFFIXES = (".geojson", ".json", ".gz")
_CRS_CODE = re.compile(r"(?i)(EPSG|ESRI|IGNF|OGC)[:/](?:[\d.]*[:/])?(\w+)$")
"""The end of `EPSG:32633`, and of the URNs and addresses that mean the same."""


def read_outline(
    path: Path, *, layer: str | None = None, crs: str | None = None, column: str | None = None
) -> Outline:
    """Read the features of a vector file that have polygons.

    Args:
        layer: By default, the only one that has polygons.
        crs: The code of the CRS, for a file that names none.
        column: Where to find the label of each feature.
    """
    if not path.exists():
        raise InputError(f"Cannot read {path}: No such file or directory.")
    given = _crs_of_code(crs, "`area_crs`") if crs else None
    document = _read_geojson(path)
    if document is None:
        features, stated = read_layer(path, layer, column)
        return Outline(path, features, _settled_crs(path, _crs_of_layer(stated), given))
    if layer:
        raise InputError(f"{path} is GeoJSON, which has no layers. Remove `area_layer`.")
    return _geojson_outline(path, document, given, column)


def _read_geojson(path: Path) -> Any:
    """Read a GeoJSON file, whatever its name. None if the file is in another format.

    GDAL would turn its integers into floats, and reads fewer encodings.
    """
    try:
        document = read_json(path)
    except InputError:
        if path.suffix.lower() == ".geojsonl":  # GDAL would skip a damaged line
            features = [feature for _, feature in read_json_lines(path)]
            return {"type": "FeatureCollection", "features": features}
        if path.suffix.lower() in _JSON_SUFFIXES or not (path.is_file() or path.is_dir()):
            raise
        return None
    is_topojson = isinstance(document, dict) and document.get("type") == "Topology"
    is_esri_json = isinstance(document, dict) and "type" not in document and "features" in document
    return None if is_topojson or is_esri_json else document


def _geojson_outline(path: Path, document: Any, given: CRS | None, column: str | None) -> Outline:
    lon_lat = CRS.from_string(LON_LAT)
    try:
        polygons = list(_all_polygons(document))
        is_in_degrees = are_degrees(*bounds_of(list(filter(None, polygons))))
        if is_in_degrees and all(polygons) and not (given or column):
            return Outline(path, [Feature(1, polygons)], lon_lat, is_verbatim=True)
        features = _geojson_features(document, column)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError):
        raise InputError(f"{path} is not GeoJSON with a polygon.") from None
    # Degrees are WGS 84 by the standard, whatever a `crs` member says.
    stated = None if is_in_degrees else _crs_member(path, document.get("crs"))
    crs = _settled_crs(path, stated, given) if stated or given else lon_lat
    return Outline(path, features, crs)


def _geojson_features(document: dict[str, Any], column: str | None) -> list[Feature]:
    features = []
    columns: dict[str, None] = {}
    for number, item in enumerate(document.get("features") or [document], start=1):
        polygons = [rings for rings in _all_polygons(item) if rings and rings[0]] if item else []
        if not polygons:
            continue
        label = None
        if column:
            properties = item.get("properties") or {}
            if "id" in item:
                properties = {"id": item["id"], **properties}
            columns |= dict.fromkeys(properties)
            label = properties.get(column)
        features.append(Feature(number, polygons, label))
    if features and column and column not in columns:
        raise unknown_name_error("column", column, columns)
    return features


def _all_polygons(part: dict[str, Any]) -> Iterator[Any]:
    if part["type"] == "Polygon":
        yield part["coordinates"]
    elif part["type"] == "MultiPolygon":
        yield from part["coordinates"]
    for inner in part.get("features") or part.get("geometries") or [part.get("geometry")]:
        if inner:
            yield from _all_polygons(inner)


def _crs_member(path: Path, member: Any) -> CRS | None:
    """Read the `crs` that GeoJSON had before 2016, and that GIS programs still write."""
    match member:
        case None:
            return None
        case str(name) | {"properties": {"name": str(name)}}:
            return _crs_of_code(name, f"The `crs` of {path}")
        case {"type": "EPSG", "properties": {"code": code}}:
            return _crs_of_code(f"EPSG:{code}", f"The `crs` of {path}")
    raise InputError(f"The `crs` of {path} gives no code. Remove it, and give an `area_crs`.")


def _crs_of_code(text: str, subject: str) -> CRS:
    """Look up a CRS by its code. Other text is not given to GDAL, which would fetch an address."""
    unknown = InputError(f"{subject} is {text!r}, which is no known code such as EPSG:32633.")
    found = _CRS_CODE.search(f"EPSG:{text}" if text.isdigit() else text.strip())
    if not found:
        raise unknown
    code = f"{found[1]}:{found[2]}".upper()
    try:
        with rasterio.Env():
            return CRS.from_user_input(LON_LAT if code == "OGC:CRS84" else code)
    except (CRSError, ValueError):
        raise unknown from None


def _crs_of_layer(stated: str | None) -> CRS | None:
    """Parse what GDAL says of a layer. None if that places it nowhere on the Earth."""
    # A GeoPackage without a CRS has a stand-in of this name.
    if not stated or re.match(r'\w+\["Undefined', stated):
        return None
    crs = _crs_of_code(stated, "Its CRS") if _CRS_CODE.match(stated) else CRS.from_wkt(stated)
    return crs if crs.is_geographic or crs.is_projected else None


def _settled_crs(path: Path, stated: CRS | None, given: CRS | None) -> CRS:
    if stated and given and stated != given:
        raise InputError(
            f"{path} says that it is in {stated.to_string():.60}, but `area_crs` says {given}. "
            "Remove `area_crs`, or correct the file."
        )
    if not (stated or given):
        lacks = "has no .prj file, and so " if path.suffix.lower() == ".shp" else ""
        raise InputError(
            f"{path} {lacks}does not say which CRS it is in. Give the site an `area_crs`, "
            "such as EPSG:4326 for longitude and latitude."
        )
    return stated or given
