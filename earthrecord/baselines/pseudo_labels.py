"""The self-training baseline's step, which runs in the sandbox.

It fits the starter's classifier again, to the labels and to its own surest guesses on the pool.
"""

import importlib
import json
import shutil
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

MOST_POOL_SAMPLES = 200


def grow(data: str, parent: str, child: str, radius: int, share: float) -> None:
    """Copy the pipeline in `parent` to `child`, with a model that also learnt from its guesses.

    Args:
        radius: In pixels. The class probabilities are averaged this far around each pixel.
        share: Of the pixels guessed to be in each class, how many of the surest are kept.
    """
    stored = Path(parent, "model.json")
    model = json.loads(stored.read_text()) if stored.exists() else {}
    pool = sorted(Path(data, "pool", "inputs").glob("*"))
    if "classes" not in model or not pool:
        print("There is nothing to learn: this agent needs the pixel classifier and a pool.")
        return
    sys.path.insert(0, parent)
    starter = importlib.import_module("predict")

    def guessed() -> Iterator[tuple[Any, Any]]:
        step = 1 + len(pool) // MOST_POOL_SAMPLES
        for sample in pool[::step]:
            pixels = starter.features(sample)
            chances = _smoothed(starter.chances(model, pixels), radius)
            best, sureness = chances.argmax(axis=-1), chances.max(axis=-1)
            is_kept = np.zeros(best.shape, bool)
            for index in np.unique(best):
                in_class = best == index
                least_sureness = np.quantile(sureness[in_class], 1 - share)
                is_kept |= in_class & (sureness >= least_sureness)
            yield pixels[is_kept], np.array(model["classes"])[best[is_kept]]

    shutil.copytree(parent, child, dirs_exist_ok=True)
    fitted = starter.fit_classes(chain(starter.labelled(Path(data)), guessed()), model["classes"])
    Path(child, "model.json").write_text(json.dumps(fitted))
    print(f"{child} is grown.")


def _smoothed(chances: Any, radius: int) -> Any:
    for axis in (0, 1):
        padding = [(0, 0), (0, 0), (0, 0)]
        padding[axis] = (radius, radius)
        padded = np.pad(chances, padding, "edge")
        chances = np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1, axis).mean(-1)
    return chances
