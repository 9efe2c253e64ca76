"""The main job, on real Landsat scenes, in real sandboxes, with a model behind HTTP."""

import base64
import json

import pytest
import rasterio

from earthrecord.records import StudyFolder
from support.command import earthrecord
from support.datasets import unpack_plainly
from support.model_server import MODEL, call, steps, submit
from support.shared import shared

WATER_AREA = """
import glob, json
import matplotlib.pyplot as plt
import rasterio

def reflectance(band):
    (path,) = glob.glob(f"/data/landsat-c2-l2/LT05_*_199009??_*_SR_B{band}_clipped.TIF")
    with rasterio.open(path) as source:
        return source.read(1) * 0.0000275 - 0.2

green, infrared = reflectance(GREEN), reflectance(4)
water = green > infrared
plt.imshow(water)
plt.savefig("/work/water.png")
print(json.dumps({"area_ha": float(water.sum() * 0.09)}))
"""

ANALYST = steps(
    call("bash", command="cat /data/README.md"),
    call("text_editor", command="create", path="/work/water.py", file_text=WATER_AREA),
    call("text_editor", command="str_replace", path="/work/water.py", old_str="GREEN", new_str="2"),
    call("python", code="import runpy; runpy.run_path('/work/water.py')"),
    call("view_image", path="/work/water.png"),
    lambda request: submit(request, **json.loads(request.results[3].splitlines()[-1])),
)


@pytest.mark.slow
def test_the_score_follows_from_the_pixels(backend, model_server, tmp_path):
    data = unpack_plainly(shared("real-benchmark"), tmp_path / "data")
    model_server.script = ANALYST
    command = ("run", "--model", MODEL, "--data-dir", data, "--ids", "meke-1", "--sandbox", backend)

    said = earthrecord(*command, "--out", tmp_path / "lake").stdout
    assert "pass^3 on 1 answerable question: 100.0% (1 of 1 solved)" in said
    runs = list(StudyFolder(tmp_path / "lake").runs())
    assert [(run.sandbox.backend, run.tool_calls, run.image_views) for run in runs] == [
        (backend, 5, 1)
    ] * 3
    last = model_server.requests[-1]
    assert "Warning" not in last.results[3]
    assert "Landsat Collection 2" in last.results[0]
    assert base64.b64decode(last.images[0].partition(",")[2]).startswith(b"\x89PNG")

    (infrared,) = data.glob("views/meke/landsat-c2-l2/LT05_*_199009??_*_SR_B4_clipped.TIF")
    with rasterio.open(infrared, "r+") as scene:
        pixels = scene.read(1)
        pixels[: len(pixels) // 2] = 20000  # dry land
        scene.write(pixels, 1)
    said = earthrecord(*command, "--out", tmp_path / "drained", "--passes", 1).stdout
    assert "on 1 answerable question: 0.0% (0 of 1 solved)" in said
    (drained,) = StudyFolder(tmp_path / "drained").runs()
    assert 0 < drained.answer["area_ha"] < 0.8 * runs[0].answer["area_ha"]
