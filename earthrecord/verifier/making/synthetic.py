"""A synthetic dataset in plain folders, on which unlabelled tiles really help.

Each tile has its own haze and light, so two labelled ones show too little of each class.
"""

from pathlib import Path

import numpy as np

TILES, SIDE_PX, LABELLED = 120, 48, 2

# Blue, green, red and near infrared of water, forest, crops and bare soil.
_SPECTRA = np.array([[6, 6, 4, 4], [3, 6, 4, 26], [5, 10, 8, 36], [10, 14, 18, 25]]) * 100.0
_HAZE = np.array([7, 6, 5, 4]) * 100.0


def write_synthetic(folder: Path) -> None:
    """Write images/ and labels/. Each tile is eight fields of four classes."""
    random = np.random.default_rng(0)
    places = np.indices((SIDE_PX, SIDE_PX)).transpose(1, 2, 0)
    for part in ("images", "labels"):
        (folder / part).mkdir()
    for number in range(TILES):
        centres = random.uniform(0, SIDE_PX, (8, 2))
        fields = np.linalg.norm(places[:, :, None] - centres, axis=-1).argmin(axis=-1)
        classes = fields % len(_SPECTRA)
        light, haze = random.uniform(0.7, 1.3), random.uniform(0, 1.5)
        pixels = (
            _SPECTRA[classes] * light + haze * _HAZE + random.normal(0, 130, (*classes.shape, 4))
        )
        image = pixels.clip(0).astype(np.uint16).transpose(2, 0, 1)
        np.save(folder / "images" / f"tile-{number:03}.npy", image)
        np.save(folder / "labels" / f"tile-{number:03}.npy", classes.astype(np.uint8))
