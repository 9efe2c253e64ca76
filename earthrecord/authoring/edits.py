"""How a pair view differs from its site's."""

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from earthrecord.authoring.rewrite import Change, rewrite_pixels
from earthrecord.errors import InputError
from earthrecord.rasters.layers import Layer, Scene
from earthrecord.rasters.names import parse_path
from earthrecord.rasters.products import Pixels
from earthrecord.support.links import link_or_copy
from earthrecord.support.machine import usable_cores
from earthrecord.views.checksums import scan


@dataclass
class Edits:
    """The plan of a pair view: which of the site's files it rewrites, and which it leaves out."""

    rewritten: dict[str, dict[int, Change]] = field(default_factory=dict)
    """The changes, by the file's path and the band's number."""
    dropped: set[str] = field(default_factory=set)
    effect: str = ""
    """What the edits do, in words for the benchmark's author."""
    warning: str | None = None

    def change(self, layer: Layer, change: Change) -> None:
        """Plan to apply `change` to the layer's pixels."""
        self.rewritten.setdefault(layer.path, {})[layer.index] = change

    def drop(
        self, scenes: Collection[Scene], layers: Iterable[Layer], paths: Iterable[str]
    ) -> None:
        """Plan to leave out `scenes` with all their files. In a stack, their bands are blanked."""
        for layer in layers:
            if layer.scene not in scenes:
                continue
            if layer.is_stacked:
                self.change(layer, partial(_blank, layer))
            else:
                self.dropped.add(layer.path)
        for path in paths:  # such as a scene's metadata, which has no layer
            name = parse_path(path)
            scene = (name.day, name.collection, name.satellite, name.tile)
            if scene in scenes and path not in self.rewritten:
                self.dropped.add(path)


def _blank(layer: Layer, stored: Pixels, nodata: float | None) -> Pixels:
    fill = layer.coding.fill if layer.coding else 0
    return np.full_like(stored, fill if nodata is None else nodata)


def write_view(site: Path, view: Path, edits: Edits) -> list[Path]:
    """Write the edited site to the new folder `view`, and return the paths that differ.

    Unchanged files become hard links where possible.
    """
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
