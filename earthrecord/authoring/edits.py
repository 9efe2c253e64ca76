"""How a pair view differs from its site's."""

import os
import shutil
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from earthrecord.authoring.rewrite import Change, rewrite_pixels
from earthrecord.errors import InputError
from earthrecord.rasters.layers import Layer, Scene, label_of
from earthrecord.rasters.products import Pixels
from earthrecord.support.machine import usable_cores
from earthrecord.views.checksums import scan


@dataclass
class Edits:
    rewritten: dict[str, dict[int, Change]] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    effect: str = ""
    warning: str | None = None

    def change(self, layer: Layer, change: Change) -> None:
        self.rewritten.setdefault(layer.path, {})[layer.index] = change

    def drop(
        self, scenes: Collection[Scene], layers: Iterable[Layer], paths: Iterable[str]
    ) -> None:
        """With all their files. In a stack, their bands are filled with nodata."""
        for layer in (layer for layer in layers if layer.scene in scenes):
            if layer.is_stacked:
                self.change(layer, partial(_blank, layer))
            else:
                self.dropped.add(layer.path)
        for path, label in ((path, label_of(path)) for path in paths):
            is_theirs = (label.day, label.collection, label.satellite, label.tile) in scenes
            if is_theirs and path not in self.rewritten:
                self.dropped.add(path)


def _blank(layer: Layer, stored: Pixels, nodata: float | None) -> Pixels:
    fill = layer.coding.fill if layer.coding else 0
    return np.full_like(stored, fill if nodata is None else nodata)


def write_view(site: Path, view: Path, edits: Edits) -> list[Path]:
    """To a new folder, with unchanged files as hard links if possible. Gives the changed paths."""
    # In a folder that exists, a rewritten file could be a link to the site's own.
    if view.exists():
        raise InputError(f"{view} exists already. Remove it, or name a new folder.")

    def write(path: str) -> None:
        (view / path).parent.mkdir(parents=True, exist_ok=True)
        if path in edits.rewritten:
            rewrite_pixels(site / path, view / path, edits.rewritten[path])
        else:
            link_or_copy(site / path, view / path)

    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(write, scan(site).keys() - edits.dropped))
    return sorted(map(Path, [*edits.rewritten, *edits.dropped]))


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
