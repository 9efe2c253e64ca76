"""Band files as 8-bit images of 120 pixels a side."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earthrecord.errors import InputError
from earthrecord.rasters.files import open_raster
from earthrecord.rasters.stretching import stretched
from earthrecord.suites.pictures import encoded

SIDE_PX = 120

_RADAR_DB = {"VV": (-25.0, 0.0), "VH": (-32.0, -5.0), "difference": (0.0, 15.0)}
_INFRARED_SCALE = 6000  # vegetation is brighter there than the true-colour scale allows


class Picture(NamedTuple):
    """One image that the model is shown, and the bands that make its red, green and blue."""

    description: str
    bands: tuple[str, ...]


_TRUE_COLOUR = Picture("Sentinel-2 true colour", ("B04", "B03", "B02"))
RENDERINGS = {
    "rgb": (_TRUE_COLOUR,),
    "multispectral": (
        _TRUE_COLOUR,
        Picture("Sentinel-2 near infrared (B08, B04, B03)", ("B08", "B04", "B03")),
        Picture("Sentinel-2 red edge (B07, B06, B05)", ("B07", "B06", "B05")),
        Picture("Sentinel-2 short-wave infrared (B12, B11, B8A)", ("B12", "B11", "B8A")),
    ),
    "sar": (Picture("Sentinel-1 radar (VV, VH and their difference)", ("VV", "VH")),),
}
SATELLITE_BANDS = {
    "BigEarthNet-S1": ("VV", "VH"),
    "BigEarthNet-S2": ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12"),
}
"""The bands that any rendering uses, by the name of their folder and archive."""


def band_file(folder: Path, patch_id: str, s1_name: str, band: str) -> Path:
    """Give the path of one band of a patch, in BigEarthNet v2.0's layout."""
    is_radar = band in _RADAR_DB
    name = s1_name if is_radar else patch_id
    if Path(name).name != name or name.startswith("."):
        raise InputError(f"{name!r} is not the name of a patch.")
    if is_radar:
        scene = folder / "BigEarthNet-S1" / name.rsplit("_", 3)[0]
    else:
        scene = folder / "BigEarthNet-S2" / name.rsplit("_", 2)[0]
    return scene / name / f"{name}_{band}.tif"


def draw(files: dict[str, Path], rgb_scale: float) -> bytes:
    """Make a PNG image from the files of a picture's bands, which come in order."""
    bands = {band: _read(path) for band, path in files.items()}
    if "VV" in bands:
        bands["difference"] = bands["VV"] - bands["VH"]
    ranges = _RADAR_DB | dict.fromkeys(_TRUE_COLOUR.bands, (0, rgb_scale))
    layers = [stretched(bands[band], *ranges.get(band, (0, _INFRARED_SCALE))) for band in bands]
    return encoded(Image.fromarray(np.dstack(layers)))


def _read(path: Path) -> NDArray[Any]:
    with open_raster(path) as file:
        # By nearest neighbour, as the authors' loader does.
        values: NDArray[Any] = file.read(1, out_shape=(SIDE_PX, SIDE_PX), masked=True)
        return values
