"""Instrument pairs: a view in which one satellite misreads, and the placebo.

Files are recognised by their providers' names, so any view that keeps those names can be altered.
The site's own view is only read. Unchanged files are hard links to it where that is possible.
"""

import os
import random
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import rasterio
from numpy.typing import NDArray

from earthrecord.authoring.rewrite import rewrite_pixels
from earthrecord.errors import InputError, unknown

FIRST_ALTERED_DAY = date(2018, 1, 1)
PLACEBO_SHARE = 0.05

_CLEAR_SCENE_SHARE = 0.8
_QA_FILL_BIT = 0b1
_QA_OBSCURED_BITS = 0b111110
_LANDSAT_QA = re.compile(r"(L[TEC]0\d_L2S[PR]_\d{6}_\d{8}_\d{8}_02_T\d)_QA_PIXEL.*\.(?i:tiff?)")


@dataclass(frozen=True)
class _Layer:
    """The files of one band of one satellite, and how they store the physical value."""

    file_name: re.Pattern[str]
    day_format: str
    gain: float
    offset: float
    lowest_dn: int
    highest_dn: int

    def acquired(self, path: Path) -> date | None:
        found = self.file_name.fullmatch(path.name)
        return datetime.strptime(found["day"], self.day_format).date() if found else None

    def scaled(self, stored: NDArray[Any], factor: float) -> NDArray[Any]:
        # Fill and saturation codes lie outside the valid range, and so stay as they are.
        valid = (stored >= self.lowest_dn) & (stored <= self.highest_dn)
        physical = (stored * self.gain + self.offset) * factor
        altered = np.rint((physical - self.offset) / self.gain)
        altered = np.clip(altered, self.lowest_dn, self.highest_dn)
        return np.where(valid, altered, stored).astype(stored.dtype)


_LAYERS = {
    "Terra NDVI": _Layer(
        re.compile(r"MOD13[QA]1\.A(?P<day>\d{7}).*_NDVI\.(?i:tiff?)"),
        day_format="%Y%j",
        gain=1e-4,
        offset=0.0,
        lowest_dn=-2000,
        highest_dn=10000,
    ),
    # Near infrared alone: scaling red as well would cancel in the index.
    "Landsat 8 NDVI": _Layer(
        re.compile(r"LC08_L2S[PR]_\d{6}_(?P<day>\d{8})_.*_SR_B5.*\.(?i:tiff?)"),
        day_format="%Y%m%d",
        gain=2.75e-5,
        offset=-0.2,
        lowest_dn=7273,
        highest_dn=43636,
    ),
}


@dataclass(frozen=True)
class Alteration:
    """One satellite's physical values, multiplied from 2018 on.

    A step applies `scale` throughout. A ramp goes from 1 to `scale` at the last acquisition.
    """

    type: str
    scale: float
    shape: Literal["step", "ramp"] = "step"

    def __post_init__(self) -> None:
        if self.type not in _LAYERS:
            raise unknown("alteration", self.type, _LAYERS)
        if self.shape not in ("step", "ramp"):
            raise unknown("alteration shape", self.shape, ["step", "ramp"])
        if not 0 < self.scale < float("inf") or self.scale == 1:
            raise InputError(f"A scale of {self.scale} is unusable. Give one above 0, and not 1.")

    def factor(self, day: date, last_day: date) -> float:
        if self.shape == "step" or day == last_day:
            return self.scale
        return 1 + (self.scale - 1) * ((day - FIRST_ALTERED_DAY) / (last_day - FIRST_ALTERED_DAY))


def write_altered_view(site: Path, view: Path, alteration: Alteration) -> list[Path]:
    """Write the altered version of `site` to the new folder `view`.

    Returns the paths of the rewritten files, relative to the view.
    """
    layer = _LAYERS[alteration.type]
    files = _files(site)
    days = {
        path: day for path in files if (day := layer.acquired(path)) and day >= FIRST_ALTERED_DAY
    }
    if not days:
        raise InputError(
            f"{site} has no {alteration.type} file from {FIRST_ALTERED_DAY.year} on. "
            "Choose another alteration, or give the files their provider's names."
        )
    _link(site, view, [path for path in files if path not in days])
    last_day = max(days.values())
    for path, day in days.items():
        (view / path).parent.mkdir(parents=True, exist_ok=True)
        scaled = partial(layer.scaled, factor=alteration.factor(day, last_day))
        rewrite_pixels(site / path, view / path, scaled)
    return list(days)


def write_placebo_view(site: Path, view: Path, seed: int) -> list[Path]:
    """Write `site` to the new folder `view`, less a seeded 5% of its clear Landsat scenes.

    Returns the paths of the files left out, relative to the view.
    """
    files = _files(site)
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        clear = [
            found[1]
            for path in files
            if (found := _LANDSAT_QA.fullmatch(path.name)) and _is_clear(site / path)
        ]
    if not clear:
        raise InputError(
            f"{site} has no clear Landsat scene to drop. A placebo needs the QA_PIXEL files."
        )
    # Of the generator's methods, only random() is promised to repeat across Python versions.
    draw = random.Random(seed).random
    count = max(1, round(PLACEBO_SHARE * len(clear)))
    dropped = tuple(sorted(clear, key=lambda _: draw())[:count])
    _link(site, view, [path for path in files if not path.name.startswith(dropped)])
    return [path for path in files if path.name.startswith(dropped)]


def _is_clear(qa_file: Path) -> bool:
    with rasterio.open(qa_file) as raster:
        qa = raster.read(1)
    imaged = qa[qa & _QA_FILL_BIT == 0]
    return bool(imaged.size and np.mean(imaged & _QA_OBSCURED_BITS == 0) >= _CLEAR_SCENE_SHARE)


def _files(site: Path) -> list[Path]:
    return sorted(path.relative_to(site) for path in site.rglob("*") if path.is_file())


def _link(site: Path, view: Path, files: Collection[Path]) -> None:
    # In a folder that exists, a rewritten file could be a link to the site's own.
    if view.exists():
        raise InputError(f"{view} exists already. Remove it, or name a new folder.")
    view.mkdir(parents=True)
    for folder in {path.parent for path in files}:
        (view / folder).mkdir(parents=True, exist_ok=True)
    for path in files:
        try:
            os.link(site / path, view / path)
        except OSError:
            shutil.copy2(site / path, view / path)
