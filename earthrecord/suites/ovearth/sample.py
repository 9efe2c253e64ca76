"""Two synthetic images with a pond and a barn, and queries of all three tasks."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from earthrecord.suites.ovearth.chat import as_prediction
from earthrecord.suites.ovearth.dataset import OPEN_VOCABULARY, TASKS, TRUTH_FILE
from earthrecord.suites.ovearth.shapes import Size
from earthrecord.suites.pictures import encoded
from earthrecord.support.files import write_json, write_json_lines, write_whole

_SIZE = Size(height=900, width=1400)
# Colour, outline, and what the referring and the reasoning query say.
_OBJECTS = {
    "pond": (
        "navy",
        [(200, 200), (600, 150), (650, 500), (250, 550)],
        "the dark patch",
        "a place to swim",
    ),
    "barn": (
        "firebrick",
        [(900, 500), (1100, 400), (1200, 600), (1000, 700)],
        "the red roof",
        "a store for hay",
    ),
}


def write_sample(folder: Path) -> str:
    """Write the dataset and predictions for it, and return the name of the predictions."""
    annotations, predictions = [], []
    tasks: dict[str, list[dict[str, Any]]] = {task: [] for task in TASKS}
    frame = (_SIZE.width, _SIZE.height)
    for number, (name, (colour, outline, *texts)) in enumerate(_OBJECTS.items(), start=1):
        image = Image.new("RGB", frame, "darkseagreen")
        ImageDraw.Draw(image).polygon(outline, colour)
        write_whole(folder / f"images/{number}.tif", encoded(image, "TIFF"))
        fields = {"id": name, "image_path": f"images/{number}.tif", "category_name": name}
        true = as_prediction([np.array(outline)], _SIZE)
        shifted = as_prediction([np.add(outline, 20 * number)], _SIZE)
        annotations.append(fields | {"width": _SIZE.width, "height": _SIZE.height} | true)
        queries = [
            (OPEN_VOCABULARY, {"phrase": name, "type": "positive"}),
            (OPEN_VOCABULARY, {"phrase": "runway", "type": "negative"}),
            *((task, {"query": text}) for task, text in zip(TASKS[1:], texts, strict=True)),
        ]
        for place, (task, query) in enumerate(queries, start=1):
            query_id = {"query_id": f"{name}-{place}"}
            tasks[task].append(query_id | {"ann_id": name} | query)
            if query.get("type") == "negative":
                predictions.append(query_id | dict.fromkeys(shifted))
            else:
                predictions.append(query_id | shifted)
    write_json(folder / TRUTH_FILE, {"annotations": annotations, "tasks": tasks})
    write_json_lines(folder / "predictions.jsonl", predictions)
    return "predictions.jsonl"
