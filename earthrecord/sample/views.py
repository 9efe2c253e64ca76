"""A site's view: its collections, its boundaries and the README that an agent reads."""

import json
from collections.abc import Mapping
from pathlib import Path

from earthrecord.authoring.outlines.area import utm_zone
from earthrecord.sample.era5 import write_era5
from earthrecord.sample.grids import Geometry
from earthrecord.sample.landsat import write_landsat
from earthrecord.sample.modis import write_modis
from earthrecord.sample.sites import LandsatSite, Plain, SampleSite

_COMMON_README = """\
# Satellite record of the study area

**Synthetic data.** These files are simulated in their providers' formats. They say nothing about
the real place at these coordinates.

`core_area.geojson` outlines the study area in longitude and latitude; the rasters reach a little
beyond it. Each raster is a single-band Cloud Optimized GeoTIFF on its source's own grid, with the
numbers as stored: you have to scale and mask them. The record ends on 2026-09-30.
"""

_LANDSAT_README = """
## landsat-c2-l2

Landsat Collection 2 Level-2 surface reflectance: 30 m, UTM (the northern zone, with negative
northings south of the equator). The record is thinned to a few scenes from June to August for each
satellite and year. Some years may have none.

Files are `<year>/<satellite>_L2SP_<path><row>_<acquired>_<processed>_02_T1_<layer>.TIF`.

| Satellite | Green | Red | Near infrared | Shortwave infrared 1 |
|---|---|---|---|---|
| LT05 (Landsat 5 TM), LE07 (Landsat 7 ETM+) | SR_B2 | SR_B3 | SR_B4 | SR_B5 |
| LC08, LC09 (Landsat 8 and 9 OLI) | SR_B3 | SR_B4 | SR_B5 | SR_B6 |

Reflectance = value x 0.0000275 - 0.2, and 0 is fill. Landsat 7 has stripes of fill from June 2003.

`QA_PIXEL` bits: 0 fill, 1 dilated cloud, 2 cirrus, 3 cloud, 4 cloud shadow, 5 snow, 6 clear,
7 water. Bit 6 is set on shadow too.
"""

_REGION_README = """
## modis-13Q1-061

MODIS 16-day composites: 250 m, sinusoidal. MOD13Q1 is Terra (from 2000) and MYD13Q1 is Aqua (from
July 2002). The record is thinned to every second composite of each satellite.

Files are `<year>/<product>.A<year><first day>.<tile>.061.<produced>_250m_16_days_<layer>.tif`,
where the first day is a day of the year.

| Layer | Values |
|---|---|
| `NDVI` | NDVI = value x 0.0001; -3000 is fill |
| `pixel_reliability` | 0 good, 1 marginal, 2 snow or ice, 3 cloudy; -1 is fill |

## era5-land-monthly

`total_precipitation_<year>-<month>.tif`: the month's mean precipitation in metres per day, on a
0.1 degree grid. June to August only, from 1991.

## static

`geoboundaries/districts.geojson`: the districts of the study area, named by `shapeName`.
"""


def write_landsat_view(view: Path, site: LandsatSite, seed: int) -> None:
    """Write the view of the steppe, the lake or the forest."""
    _write_introduction(view, site, _LANDSAT_README)
    write_landsat(view, site, seed)


def write_region_view(view: Path, plain: Plain, seed: int) -> None:
    """Write the view of the plain: MODIS, precipitation and its districts."""
    _write_introduction(view, plain, _REGION_README)
    write_modis(view, plain, seed)
    write_era5(view, plain, seed)
    _write_features(
        view / "static" / "geoboundaries" / "districts.geojson",
        [(area, {"shapeName": name}) for name, area in plain.districts.items()],
    )


def _write_introduction(view: Path, site: SampleSite, collections_readme: str) -> None:
    zone = f"{utm_zone(site.lon)}{'N' if site.lat >= 0 else 'S'}"
    _write_features(view / "core_area.geojson", [(site.core_area, {"utm_zone": zone})])
    (view / "README.md").write_bytes((_COMMON_README + collections_readme).encode())


def _write_features(path: Path, areas: list[tuple[Geometry, Mapping[str, str]]]) -> None:
    features = [
        {"type": "Feature", "properties": properties, "geometry": geometry}
        for geometry, properties in areas
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "utf-8")
