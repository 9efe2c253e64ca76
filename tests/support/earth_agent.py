"""Replaying Earth-Bench's gold calls on a real clone, with real pixels in place of its rasters."""

import json
import re
import shutil

import rasterio
from PIL import Image

from earthrecord.rasters.stretching import stretched_to_fit
from support.model_server import Reply, text_of
from support.shared import shared

_INFRARED = ("nir", "b5", "b02")


def gold_runs(clone):
    rows = json.loads((clone / "extracted_tool_calls_GT.json").read_text())
    return {row["question_index"].removeprefix("question"): row for row in rows}


def fill_with_real_pixels(clone, ids):
    """Give each file that a gold run lists or reads the pixels of one real Sentinel-2 patch."""
    bands = {path.stem[-3:]: path for path in shared("bigearthnet-txt").rglob("S2*_B??.tif")}
    with rasterio.open(bands["B04"]) as file:
        photo = Image.fromarray(stretched_to_fit(file.read(1))).convert("RGB")
    runs = gold_runs(clone)
    for question in ids:
        folder = clone / f"benchmark/data/question{question}"
        folder.mkdir(parents=True, exist_ok=True)
        calls = runs[question]["tool_calls"]
        inputs = json.dumps([call["input"] for call in calls])
        names = set(re.findall(rf'benchmark/data/question{question}/([^"/]+\.\w+)"', inputs))
        for call in calls:
            if call["name"] == "get_filelist" and isinstance(call["output"], list):
                names.update(name.rpartition("/")[2] for name in call["output"])
        for name in names or ["scene.tif"]:
            if name.lower().endswith((".jpg", ".png")):
                photo.save(folder / name)
            else:
                is_infrared = any(word in name.lower() for word in _INFRARED)
                shutil.copyfile(bands["B08" if is_infrared else "B04"], folder / name)


def replaying(clone):
    """Make a script that makes the gold calls, one tool in each turn, and gives the gold answer."""
    runs = gold_runs(clone)

    def script(request):
        question = re.findall(r"benchmark/data/question(\d+)", text_of(request.messages[0]))[-1]
        turns = []
        for call in runs[question]["tool_calls"]:
            if not turns or turns[-1][-1][0] != call["name"]:
                turns.append([])
            turns[-1].append((call["name"], call["input"]))
        if request.turn < len(turns):
            return Reply(calls=turns[request.turn])
        return Reply(f"<Answer>{runs[question]['final_answer']}<Answer>")

    return script
