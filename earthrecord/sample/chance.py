"""Seeded randomness."""

import hashlib

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def digest(seed: int, purpose: str) -> bytes:
    return hashlib.sha256(f"{seed}/{purpose}".encode()).digest()


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that a change to one site leaves the others be."""
    return np.random.default_rng(list(digest(seed, purpose)))


def smooth_noise(rng: np.random.Generator, side_px: int, feature_px: float) -> Floats:
    """A square field of mean 0 and deviation 1, whose blobs are some `feature_px` in radius."""
    frequency = np.hypot(np.fft.fftfreq(side_px)[:, None], np.fft.rfftfreq(side_px))
    spectrum = np.fft.rfft2(rng.normal(size=(side_px, side_px)))
    spectrum *= (1 + (2 * np.pi * feature_px * frequency) ** 2) ** -1.5
    field = np.fft.irfft2(spectrum, s=(side_px, side_px))
    return np.asarray((field - field.mean()) / field.std(), dtype=np.float64)


def patches(rng: np.random.Generator, side_px: int, feature_px: float, share: float) -> Mask:
    """Blobs that cover `share` of a square."""
    field = smooth_noise(rng, side_px, feature_px)
    return np.asarray(field > np.quantile(field, 1 - share))
