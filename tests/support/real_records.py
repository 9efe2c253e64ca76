"""The real records beside the checkout, as entries for the `sites` of a YAML file.

Each function takes a folder in which it may lay out rasters, and returns the entry. No entry shows
a file that tells what happened there.
"""

import json
import shutil
from functools import cache

import numpy as np
import pandas as pd
import rasterio

from support.shared import shared

INTACT = "primary_forest"

_BANDS_BY_COLOUR = ["blue", "green", "red", "nir", "swir1", "swir2"]
_TM_COLUMNS = ["SR_B1", "SR_B2", "SR_B3", "SR_B4", "SR_B5", "SR_B7"]
_OLI_COLUMNS = ["SR_B2", "SR_B3", "SR_B4", "SR_B5", "SR_B6", "SR_B7"]
_QA_FILL, _QA_NOT_CLEAR = 1, 0b111111

# For each column of the Amazon's table: the name of its layer in MOD13Q1, and its fill.
_AMAZON_LAYERS = {
    "ndvi": ("NDVI", -3000),
    "evi": ("EVI", -3000),
    "red": ("red_reflectance", -1000),
    "nir": ("NIR_reflectance", -1000),
    "blue": ("blue_reflectance", -1000),
    "mir": ("MIR_reflectance", -1000),
    "reliability": ("pixel_reliability", -1),
}
_AMAZON_GRID = {"crs": "EPSG:32722", "transform": rasterio.Affine(250, 0, 2.3e5, 0, -250, 9.35e6)}
_NOATAK_GRID = {"crs": "EPSG:32604", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 7.54e6)}


def chile(_folder):
    return _in_place("real/chile-drought", exclude=["SOURCE.md"])


def chile_with_reliability(folder):
    """Chile with every value marked as good, since the baselines read no scene without a mask.

    Each composite gets files of its own, as the baselines are slow on a stack of 929 bands.
    """
    with rasterio.open(shared("real/chile-drought/ndvi.tif")) as file:
        composites = dict(zip(file.descriptions, file.read(), strict=True))
        fill, grid = file.nodata, {"crs": file.crs, "transform": file.transform}
    folder.mkdir(parents=True)
    for name, ndvi in composites.items():
        reliability = np.where(ndvi == fill, -1, 0).astype("int8")
        start = f"{name}_250m_16_days"
        _write_stack(folder / f"{start}_NDVI.tif", ndvi[None], fill, grid)
        _write_stack(folder / f"{start}_pixel_reliability.tif", reliability[None], -1, grid)
    return {"folder": str(folder)}


def atacama(_folder):
    return _in_place("real/atacama-bloom", exclude=["SOURCE.md"])


def meke(folder):
    folder.mkdir(parents=True)
    outline = shutil.copyfile(shared("real/lake-meke/meke_aoi.geojson"), folder / "area.geojson")
    return _in_place("real/lake-meke/landsat-c2-l2", area=str(outline))


def tura(_folder):
    return _in_place("real/tura-forest/ndvi")


def romania(_folder):
    return _in_place(
        "real/romania-forest",
        exclude=["SOURCE.md", "tree_cover_density_2018_romania.tif"],
        rules=[{"product": "sentinel-2-l2a", "offset": 0}],
    )


def colorado(_folder):
    return _in_place(
        "real-events/colorado-landsat",
        exclude=["SOURCE.txt", "thermal.tif"],
        rules=[
            {"match": band, "band": band, "product": "landsat-sr"}
            for band in (*_BANDS_BY_COLOUR, "fmask")
        ],
    )


def mato_grosso(_folder):
    return _in_place("real-events/mato-grosso-crops", exclude=["SOURCE.txt", "truth_samples.csv"])


def bc_fire(_folder):
    return _in_place("real-events/bc-fire/reflectance", rules=[_yearly_composites(nodata=0)])


def bc_stretched(_folder):
    """Files that a draft must refuse: each band of each year runs from 0 to 1."""
    return _in_place("real-events/bc-fire/stretched", rules=[_yearly_composites(nodata="none")])


def noatak(folder):
    """The hundred points as 10 by 10 pixels of Landsat Collection 2, a stack for each band."""
    table = pd.read_csv(shared("real/noatak-points/observations.csv.gz"))
    table = table[table.QA_PIXEL > 0].copy()  # without the placeholders and the empty rows
    is_oli = (table.SPACECRAFT_ID == "LANDSAT_8").to_numpy()[:, None]
    table[_BANDS_BY_COLOUR] = np.where(is_oli, table[_OLI_COLUMNS], table[_TM_COLUMNS])
    table["date"] = table.DATE_ACQUIRED
    table["satellite"] = table.SPACECRAFT_ID.str.replace("LANDSAT_", "Landsat ")
    # Neighbouring scenes of one pass overlap. The clear one counts.
    table["is_flagged"] = table.QA_PIXEL.astype(int) & _QA_NOT_CLEAR > 0
    table = table.sort_values("is_flagged", kind="stable")
    table = table.drop_duplicates(["date", "satellite", "sample_id"])
    by_scene = table.set_index(["date", "satellite", "sample_id"])

    folder.mkdir(parents=True)
    for band, fill in {**dict.fromkeys(_BANDS_BY_COLOUR, 0), "QA_PIXEL": _QA_FILL}.items():
        values = by_scene[band].unstack().fillna(fill)
        stack = values.to_numpy("uint16").reshape(-1, 10, 10)
        _write_stack(folder / f"{band}.tif", stack, fill, _NOATAK_GRID)
    values.index.to_frame().to_csv(folder / "layers.csv", index=False)
    return {"folder": str(folder), "rules": [{"match": "{band}", "product": "landsat-c2-l2"}]}


def amazon(folder):
    """All 437 points as 23 by 19 pixels of MOD13Q1, sorted by label from north to south."""
    points = amazon_labels().sort_values("label", kind="stable").index
    return _amazon_site(folder, points.to_numpy().reshape(23, 19))


def amazon_intact(folder):
    """72 of the 74 points that people labelled as intact forest, as 8 by 9 pixels."""
    labels = amazon_labels()
    return _amazon_site(folder, labels.index[labels.label == INTACT].to_numpy()[:72].reshape(8, 9))


def amazon_point(folder, point):
    """One point over 3 by 3 pixels, so that every question on the site is about that point."""
    return _amazon_site(folder, np.full((3, 3), point))


def amazon_labels():
    """Read what people saw at each point: its `label`, and the `deter_date` of any alert."""
    return pd.read_csv(shared("real-events/amazon-clearing-points/truth.csv"), index_col="point")


SITES = {
    "chile": chile,
    "atacama": atacama,
    "meke": meke,
    "tura": tura,
    "romania": romania,
    "colorado": colorado,
    "mato-grosso": mato_grosso,
    "bc-fire": bc_fire,
    "bc-stretched": bc_stretched,
    "noatak": noatak,
    "amazon": amazon,
    "amazon-intact": amazon_intact,
}
MODIS_SITES = ("chile", "atacama", "mato-grosso", "amazon")


def real_sites(folder, names=SITES):
    """Make the entries of some sites, by name. What is laid out goes under `folder`."""
    return {name: SITES[name](folder / name) for name in names}


def write_sites_file(path, sites):
    """Write a YAML file of `sites` with no questions, and return its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"sites": sites}, indent=1))
    return path


def _in_place(path, **keys):
    return {"folder": str(shared(path)), **keys}


def _yearly_composites(nodata):
    return {
        "match": "{year}",
        "product": "landsat-sr",
        "satellite": "Landsat",
        "bands": _BANDS_BY_COLOUR,
        "nodata": nodata,
    }


@cache
def _amazon_series():
    """Read a table of dates by points for each column."""
    table = pd.read_csv(shared("real-events/amazon-clearing-points/observations.csv.gz"))
    return table.pivot(index="date", columns="point", values=list(_AMAZON_LAYERS))


def _amazon_site(folder, points):
    """Lay out an array of the names of points as pixels."""
    folder.mkdir(parents=True)
    series = _amazon_series()
    for column, (layer, fill) in _AMAZON_LAYERS.items():
        values = series[column][points.ravel()].fillna(fill).to_numpy("int16")
        _write_stack(folder / f"{layer}.tif", values.reshape(-1, *points.shape), fill, _AMAZON_GRID)
    layers = pd.DataFrame({"date": series.index, "product": "MOD13Q1"})
    layers.to_csv(folder / "layers.csv", index=False)
    return {"folder": str(folder)}


def _write_stack(path, stack, nodata, grid):
    layout = {"dtype": stack.dtype, "nodata": nodata, "compress": "deflate", **grid}
    with rasterio.open(path, "w", "GTiff", *stack.shape[::-1], **layout) as file:
        file.write(stack)
