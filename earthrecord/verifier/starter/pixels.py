"""A plain start, pixel by pixel: a Gaussian for each class, or a linear fit for heights.

python3 predict.py INPUTS OUTPUT    writes OUTPUT/<id>.npy for each folder INPUTS/<id>
python3 predict.py --fit DATA       writes model.json, from DATA/train
"""

import json
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

MODEL = Path(__file__).with_name("model.json")
MOST_TRAINING_SAMPLES = 200
PIXELS_OF_EACH = 10_000

Examples = Iterable[tuple[Any, Any]]


def read(path: Path) -> Any:
    """Bands, rows and columns. Of a time series, the median."""
    if path.suffix == ".npy":
        values = np.load(path)
        return (
            np.median(values, axis=0)
            if values.ndim == 4
            else values.reshape(-1, *values.shape[-2:])
        )
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
        return file.read()


def features(sample: Path) -> Any:
    """Rows, columns and the bands of all the sample's images."""
    bands = [read(path) for path in sorted(sample.iterdir()) if path.suffix != ".json"]
    return np.nan_to_num(np.concatenate(bands).transpose(1, 2, 0).astype(float))


def labelled(data: Path) -> Iterator[tuple[Any, Any]]:
    labels = sorted((data / "train" / "labels").iterdir())
    for label in labels[:: 1 + len(labels) // MOST_TRAINING_SAMPLES]:
        pixels, values = features(data / "train" / "inputs" / label.stem), read(label)
        yield pixels.reshape(-1, pixels.shape[-1]), values[0].ravel()


def drawn(examples: Examples) -> tuple[Any, Any]:
    chance, parts = np.random.default_rng(0), []
    for pixels, values in examples:
        chosen = chance.permutation(len(values))[:PIXELS_OF_EACH]
        parts.append((pixels[chosen], values[chosen]))
    return np.concatenate([p for p, _ in parts]), np.concatenate([v for _, v in parts])


def fit_classes(examples: Examples, classes: list[int]) -> dict[str, Any]:
    pixels, values = drawn(examples)
    floor = np.diag(1e-3 * pixels.var(axis=0) + 1e-9)
    members = {value: own for value in classes if len(own := pixels[values == value])}
    return {
        "classes": list(members),
        "means": [own.mean(axis=0).tolist() for own in members.values()],
        "covariances": [(np.cov(own.T, bias=True) + floor).tolist() for own in members.values()],
        "counts": [len(own) for own in members.values()],
    }


def chances(model: dict[str, Any], pixels: Any) -> Any:
    logs = []
    for mean, covariance, count in zip(
        model["means"], model["covariances"], model["counts"], strict=True
    ):
        offsets = pixels - mean
        distances = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=-1)
        logs.append(np.log(count) - (distances + np.linalg.slogdet(covariance)[1]) / 2)
    odds = np.exp(np.stack(logs, axis=-1) - np.max(logs, axis=0)[..., None])
    return odds / odds.sum(axis=-1, keepdims=True)


def fit_heights(examples: Examples) -> dict[str, Any]:
    pixels, decimetres = drawn(examples)
    is_valid = (decimetres >= 0) & (decimetres < 600)
    design = np.column_stack([pixels, np.ones(len(pixels))])[is_valid]
    return {"weights": np.linalg.lstsq(design, decimetres[is_valid] / 10, rcond=None)[0].tolist()}


def fit(data: Path) -> dict[str, Any]:
    classes = json.loads((data / "task.json").read_text("utf-8"))["classes"]
    return (
        fit_classes(labelled(data), list(map(int, classes)))
        if classes
        else fit_heights(labelled(data))
    )


def predict(model: dict[str, Any], sample: Path) -> Any:
    pixels = features(sample)
    if "classes" in model:
        return np.array(model["classes"], np.uint8)[chances(model, pixels).argmax(axis=-1)]
    *weights, offset = model["weights"]
    return np.clip(pixels @ weights + offset, 0, 60).astype(np.float32)


def main(first: str, second: str) -> None:
    if first == "--fit":
        MODEL.write_text(json.dumps(fit(Path(second))))
        return
    model = json.loads(MODEL.read_text())
    for sample in sorted(Path(first).iterdir()):
        np.save(Path(second, f"{sample.name}.npy"), predict(model, sample))


if __name__ == "__main__":
    main(*sys.argv[1:])
