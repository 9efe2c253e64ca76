"""Seeded randomness."""

import hashlib

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
PixelMask = NDArray[np.bool_]


def digest(seed: int, purpose: str) -> bytes:
    """Hash a seed together with what it is used for."""
    return hashlib.sha256(f"{seed}/{purpose}".encode()).digest()


def seeded_generator(seed: int, purpose: str) -> np.random.Generator:
    """Make a random stream for one purpose, so that a change to one site affects no other."""
    return np.random.default_rng(list(digest(seed, purpose)))


def smooth_noise(rng: np.random.Generator, side_px: int, feature_px: float) -> Floats:
    """Draw a square field of mean 0 and deviation 1, with blobs some `feature_px` in radius."""
    frequency = np.hypot(np.fft.fftfreq(side_px)[:, None], np.fft.rfftfreq(side_px))
    spectrum = np.fft.rfft2(rng.normal(size=(side_px, side_px)))
    spectrum *= (1 + (2 * np.pi * feature_px * frequency) ** 2) ** -1.5
    field = np.fft.irfft2(spectrum, s=(side_px, side_px))
    return np.asarray((field - field.mean()) / field.std(), dtype=np.float64)


def patches(rng: np.random.Generator, side_px: int, feature_px: float, share: float) -> PixelMask:
    """Draw blobs that cover `share` of a square."""
    field = smooth_noise(rng, side_px, feature_px)
    return np.asarray(field > np.quantile(field, 1 - share))
