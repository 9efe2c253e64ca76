"""The indices that questions ask about, and how each is computed from a satellite's bands."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from earthrecord.drafting.arrays import Floats

COLOURS = ("green", "red", "nir", "swir1", "swir2")
VEGETATION_INDICES = ("NDVI", "NDMI", "NBR", "EVI")


class Index(NamedTuple):
    """How to compute an index, where a satellite's files do not hold it ready."""

    colours: tuple[str, ...] = ()
    formula: Callable[..., Floats] | None = None
    definition: str = ""
    """The sentence that a question adds, where the name alone could mean several things."""


def _normalized_difference(first: Floats, second: Floats) -> Floats:
    # Below zero is an artefact of the atmospheric correction, and gives values beyond 1.
    with np.errstate(invalid="ignore", divide="ignore"):
        index = (first - second) / (first + second)
    index[(first < 0) | (second < 0)] = np.nan
    return index


def _water_index(green: Floats, infrared: Floats) -> Floats:
    # Clear water is often corrected to just below zero, and must not drop out for that.
    return _normalized_difference(np.maximum(green, 1e-3), np.maximum(infrared, 1e-3))


def _is_wet(green: Floats, nir: Floats) -> Floats:
    return np.asarray((np.sign(green - nir) + 1) / 2)


def _awei(green: Floats, nir: Floats, swir1: Floats, swir2: Floats) -> Floats:
    """Compute the automated water extraction index of Feyisa et al. (2014), without shadows."""
    return 4 * (green - swir1) - (0.25 * nir + 2.75 * swir2)


INDICES = {
    "NDVI": Index(("nir", "red"), _normalized_difference),
    "NDMI": Index(
        ("nir", "swir1"), _normalized_difference, "NDMI is (NIR - SWIR1) / (NIR + SWIR1)."
    ),
    "NBR": Index(("nir", "swir2"), _normalized_difference, "NBR is (NIR - SWIR2) / (NIR + SWIR2)."),
    "EVI": Index(),
    "NDWI": Index(("green", "nir"), _water_index),
    "MNDWI": Index(("green", "swir1"), _water_index),
    "wet": Index(("green", "nir"), _is_wet),
    "AWEI": Index(("green", "nir", "swir1", "swir2"), _awei),
    **{colour: Index() for colour in COLOURS},
}
"""A colour counts as an index too, so that a method can ask for a band's reflectance."""


def bands_for(index: str, available: Collection[str]) -> tuple[str, ...]:
    """Name the bands that give an index. Empty if the available ones do not."""
    if index in available:
        return (index,)
    colours = INDICES[index].colours
    return colours if all(colour in available for colour in colours) else ()


def compute_index(index: str, bands: Mapping[str, Floats]) -> Floats:
    """Compute an index from the bands that `bands_for` named."""
    formula = INDICES[index].formula
    if index in bands or formula is None:
        return bands[index]
    return formula(*(bands[colour] for colour in INDICES[index].colours))
