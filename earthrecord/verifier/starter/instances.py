"""A plain start: every patch that is much brighter than its image is an object.

python3 predict.py INPUTS OUTPUT    writes OUTPUT/<id>.json for each folder INPUTS/<id>
python3 predict.py --fit DATA       writes model.json, from DATA/train
"""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio import features

MODEL = Path(__file__).with_name("model.json")


def fit(data: Path) -> dict[str, Any]:
    labels = [json.loads(path.read_text()) for path in (data / "train" / "labels").iterdir()]
    areas = [each["area"] for label in labels for each in label["annotations"] if "area" in each]
    return {"smallest_px": max(1, int(min(areas, default=8) / 2))}


def predict(model: dict[str, Any], sample: Path) -> list[dict[str, Any]]:
    with warnings.catch_warnings(action="ignore"), rasterio.open(next(sample.iterdir())) as file:
        brightness = file.read(1)
    is_bright = (brightness > (np.median(brightness) + brightness.max()) / 2).astype(np.uint8)
    found = []
    for shape, _ in features.shapes(is_bright, is_bright > 0, connectivity=8):
        outline = np.array(shape["coordinates"][0])
        if (box_px := np.ptp(outline, axis=0).prod()) >= model["smallest_px"]:
            found.append({"segmentation": [outline.ravel().tolist()], "score": float(box_px)})
    return found


def main(first: str, second: str) -> None:
    if first == "--fit":
        MODEL.write_text(json.dumps(fit(Path(second))))
        return
    model = json.loads(MODEL.read_text())
    for sample in sorted(Path(first).iterdir()):
        Path(second, f"{sample.name}.json").write_text(json.dumps(predict(model, sample)))


if __name__ == "__main__":
    main(*sys.argv[1:])
