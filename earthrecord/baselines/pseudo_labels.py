"""Runs in the sandbox: the starter's classifier again, fitted also to its parent's guesses."""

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
    model = json.loads(Path(parent, "model.json").read_text())
    pool = sorted(Path(data, "pool", "inputs").glob("*"))
    if "classes" not in model or not pool:
        print("There is nothing to learn: this agent needs class maps and a pool.")
        return
    sys.path.insert(0, parent)
    starter = importlib.import_module("predict")

    def guessed() -> Iterator[tuple[Any, Any]]:
        for sample in pool[:: 1 + len(pool) // MOST_POOL_SAMPLES]:
            pixels = starter.features(sample)
            chances = _smoothed(starter.chances(model, pixels), radius)
            best, sureness = chances.argmax(axis=-1), chances.max(axis=-1)
            is_kept = np.zeros(best.shape, bool)
            for index in np.unique(best):
                is_kept |= (best == index) & (
                    sureness >= np.quantile(sureness[best == index], 1 - share)
                )
            yield pixels[is_kept], np.array(model["classes"])[best[is_kept]]

    shutil.copytree(parent, child, dirs_exist_ok=True)
    fitted = starter.fit_classes(chain(starter.labelled(Path(data)), guessed()), model["classes"])
    Path(child, "model.json").write_text(json.dumps(fitted))
    print(f"{child} is grown.")


def _smoothed(chances: Any, radius: int) -> Any:
    for axis in (0, 1):
        padding = [(radius, radius) if each == axis else (0, 0) for each in range(3)]
        padded = np.pad(chances, padding, "edge")
        chances = np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1, axis).mean(-1)
    return chances
