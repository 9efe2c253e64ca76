"""Statistics on arrays in which NaN stands for what was not seen."""

from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

LEAST_SHARE_SEEN = 0.7
"""Of an area, for an image to give its mean."""
_MOST_NEVER_SEEN = 0.05


def mean_of_seen(values: Floats, axis: int = 0) -> Floats:
    """Average along an axis. Unlike `np.nanmean`, it gives NaN for no values without a warning."""
    is_seen = values == values
    # Zeroing the bits of NaN is five times as quick as `np.where`, and a draft does little else.
    zeroed = (values.view(f"i{values.itemsize}") * is_seen).view(values.dtype)
    with np.errstate(invalid="ignore"):
        return np.asarray(zeroed.sum(axis) / _count(is_seen, axis).astype(values.dtype))


def _count(flags: Flags, axis: int) -> Integers:
    # The narrower the type, the quicker the sum.
    return np.asarray(flags.view("u1").sum(axis, dtype=np.min_scalar_type(flags.shape[axis])))


def median_of_seen(images: Floats) -> Floats:
    """Take each pixel's median over some images. It is far quicker than `np.nanmedian`."""
    ordered = np.sort(images, axis=0)  # NaN comes last
    count = _count(~np.isnan(images), 0).astype(int)
    pixels = np.arange(images.shape[1])
    return np.asarray((ordered[(count - 1) // 2, pixels] + ordered[count // 2, pixels]) / 2)


def area_means(images: Floats) -> Floats:
    """Average each image. One that misses too much of the area gives NaN.

    An image counts by how far its pixels depart from their usual values, so that its mean does not
    depend on whether the clouds lay over the forest or over the fields.
    """
    usual = mean_of_seen(images)
    if np.isnan(usual).mean() > _MOST_NEVER_SEEN:  # nothing says what happened there
        return np.full(len(images), np.nan)
    means = mean_of_seen(usual) + mean_of_seen(images - usual, axis=1)
    return np.where(shares_seen(images) >= LEAST_SHARE_SEEN, means, np.nan).astype(float)


def shares_seen(images: Floats) -> Floats:
    """Measure the share of each image's pixels that was seen."""
    return np.asarray(1 - shares_of(np.isnan(images)))


def shares_of(flags: Flags) -> Floats:
    """Measure the share of each row's pixels that is flagged."""
    return np.asarray(_count(flags, 1) / flags.shape[1])


def slopes_per_decade(yearly: Floats) -> Floats:
    """Fit a least-squares line to each column of an array that has a row for each year."""
    decades = np.arange(len(yearly), dtype=yearly.dtype).reshape(-1, *[1] * (yearly.ndim - 1)) / 10
    times = decades + 0 * yearly  # NaN where it is
    times -= mean_of_seen(times)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(mean_of_seen(times * yearly) / mean_of_seen(times * times))


def robust_deviation(values: Floats) -> float:
    """Estimate a standard deviation in a way that a few outliers do not change."""
    numbers = values.tolist()  # for a few dozen, plain Python is several times as quick
    middle = median(numbers)
    return float(1.4826 * median(abs(number - middle) for number in numbers))
