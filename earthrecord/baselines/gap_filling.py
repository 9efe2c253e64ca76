"""The key-free agent's pipeline for tasks made of a record, and the steps that improve it.

A withheld scene is a weighted mean of its neighbours in time. Each step changes one thing in its
parent's model.json, as the training samples suggest. It runs in the sandbox.
"""

import json
import sys
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

MOST_TRAINING_SAMPLES = 150
CHOICES = {
    "scale_days": (1, 4, 8, 16, 32, 64, 128, 512),
    "median_share": (0, 0.25, 0.5, 0.75, 1),
    "season_share": (0, 0.25, 0.5, 0.75, 1),
}

Model = dict[str, Any]
Example = tuple[Any, dict[str, Any], Any]
"""A sample's series, its scenes.json, and its label."""

START: Model = {
    "scale_days": 1,
    "median_share": 0,
    "season": None,
    "season_share": 0,
    "offsets": {},
}


def harmonics(day: str) -> Any:
    angle = 2 * np.pi * date.fromisoformat(day).timetuple().tm_yday / 365.25
    return np.array([1, np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)])


def expected(model: Model, scene: dict[str, Any], bands: int) -> Any:
    """Give what a scene's season and satellite add to each of its bands."""
    values = np.array(model["offsets"].get(scene["satellite"], np.zeros(bands)))
    if model["season"]:
        values = values + model["season_share"] * harmonics(scene["date"]) @ model["season"]
    return values[:, None, None]


def predict(model: Model, series: Any, scenes: dict[str, Any]) -> Any:
    bands, given = series.shape[1], scenes["given"]
    anomalies = series - np.stack([expected(model, scene, bands) for scene in given])
    is_clear = np.isfinite(anomalies)
    is_ever_clear = is_clear.any(axis=0)
    usual = np.nanmean(anomalies, axis=(0, 2, 3))[:, None, None]
    days = np.abs([scene["days"] for scene in given])[:, None, None, None]
    days = np.where(is_clear, days, 1e9)
    weights = np.exp((days.min(axis=0) - days) / model["scale_days"]) * is_clear
    values = (weights * np.nan_to_num(anomalies)).sum(axis=0) / weights.sum(axis=0).clip(1e-9)
    if share := model["median_share"]:
        values = (1 - share) * values + share * np.nanmedian(
            np.where(is_ever_clear, anomalies, 0), 0
        )
    return np.where(is_ever_clear, values, usual) + expected(model, scenes["wanted"], bands)


def read_sample(sample: Path) -> tuple[Any, dict[str, Any]]:
    return np.load(sample / "series.npy"), json.loads((sample / "scenes.json").read_text("utf-8"))


def examples_in(data: Path) -> list[Example]:
    labels = sorted((data / "train" / "labels").iterdir())
    chosen = labels[:: 1 + len(labels) // MOST_TRAINING_SAMPLES]
    return [(*read_sample(data / "train/inputs" / label.stem), np.load(label)) for label in chosen]


def error_of(model: Model, examples: list[Example]) -> float:
    return sum(np.nansum(abs(predict(model, *inputs) - label)) for *inputs, label in examples)


def with_best(model: Model, name: str, examples: list[Example]) -> Model:
    candidates = [model | {name: value} for value in CHOICES[name]]
    return min(candidates, key=lambda candidate: error_of(candidate, examples))


def with_season(model: Model, examples: list[Example]) -> Model:
    """Fit a yearly cycle to each band's level, and choose how far to trust it."""
    design = [harmonics(scenes["wanted"]["date"]) for _, scenes, _ in examples]
    levels = [np.nanmedian(label, axis=(1, 2)) for _, _, label in examples]
    season = np.linalg.lstsq(np.array(design), np.array(levels), rcond=1e-2)[0]
    return with_best(model | {"season": season.tolist()}, "season_share", examples)


def with_offsets(model: Model, examples: list[Example]) -> Model:
    """Give each withheld satellite the median of the errors on its scenes."""
    errors: dict[str, list[Any]] = {}
    for series, scenes, label in examples:
        error = np.nanmedian(label - predict(model, series, scenes), axis=(1, 2))
        errors.setdefault(scenes["wanted"]["satellite"], []).append(error)
    return model | {"offsets": {name: np.median(own, 0).tolist() for name, own in errors.items()}}


def grow(data: str, parent: str, child: str, step: str, program: str) -> None:
    """Write the pipeline `child`: `program`, with the model of `parent` after one more step."""
    stored = Path(parent, "model.json")
    model = json.loads(stored.read_text()) if stored.exists() else START
    examples = examples_in(Path(data))
    if step == "season":
        model = with_best(with_season(model, examples), "scale_days", examples)
    elif step == "offsets":
        model = with_offsets(model, examples)
    else:
        model = with_best(model, step, examples)
    Path(child).mkdir(exist_ok=True)
    Path(child, "predict.py").write_text(f"{program}\nmain(*sys.argv[1:])\n")
    Path(child, "model.json").write_text(json.dumps(model))
    print(f"{child} is grown.")


def main(inputs: str, output: str) -> None:
    model = json.loads(Path(sys.argv[0]).with_name("model.json").read_text())
    for sample in sorted(Path(inputs).iterdir()):
        np.save(Path(output, f"{sample.name}.npy"), predict(model, *read_sample(sample)))
