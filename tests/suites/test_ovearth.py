import base64
import io
import json
import math
import shutil

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask
from sklearn.metrics import matthews_corrcoef

from earthrecord.errors import InputError
from earthrecord.suites import SuiteOptions, run_suite, write_suite_sample
from earthrecord.suites.ovearth.chat import resized
from earthrecord.suites.ovearth.shapes import Size
from earthrecord.support.coco_masks import checked_mask
from support.model_server import MODEL, Reply, text_of
from support.suites import QUIET, read_lines, scored

SHAPE = (20, 30)
SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]


def rle(pixels):
    packed = mask.encode(np.asfortranarray(pixels, np.uint8))
    return packed | {"counts": packed["counts"].decode()}


def first_pixels(pixels):
    return rle(np.arange(math.prod(SHAPE)).reshape(SHAPE) < pixels)


@pytest.fixture
def result(tmp_path):
    """Score pairs of a truth and a prediction. A truth of None is a negative query."""

    def result(*pairs, task="open_vocabulary", **options):
        image = {"image_path": "1.tif", "height": SHAPE[0], "width": SHAPE[1]}
        other = {"segmentation": first_pixels(50), "bbox": [0, 0, 5, 5]}
        annotations = [{"id": n, **image, **(true or other)} for n, (true, _) in enumerate(pairs)]
        queries = [
            {"query_id": n, "ann_id": n, "phrase": "x", "type": "positive" if true else "negative"}
            for n, (true, _) in enumerate(pairs)
        ]
        truth = {"annotations": annotations, "tasks": {task: queries}}
        (tmp_path / "ground_truth.json").write_text(json.dumps(truth))
        rows = [{"query_id": n, **row} for n, (_, row) in enumerate(pairs) if row is not None]
        return scored("ovearth", rows, tmp_path, tmp_path, **options)

    return result


def masks(true_pixels, given_pixels):
    """Make a truth and a prediction of these areas. A truth of no pixels is a negative query."""
    true = {"segmentation": first_pixels(true_pixels)} if true_pixels else None
    return true, {"segmentation": first_pixels(given_pixels)}


def test_the_worked_mask_and_presence_cases(result):
    overall = result(masks(2, 1), masks(100, 90), masks(0, 70)).overall
    assert (overall["ma-IoU"], overall["mi-IoU"], overall["Pr@0.5"]) == (0.7, 0.892157, 1)
    assert (overall["precision"], overall["Pr@0.9"]) == (1, 0.5)
    overall = result(
        *[masks(9, 9)] * 3, masks(9, 0), *[masks(0, 9)] * 2, *[masks(0, 0)] * 4
    ).overall
    assert (overall["MCC"], overall["FPR"]) == (0.408248, 0.333333)
    assert not [name for name in overall if "bb" in name]


def test_masks_equal_counting_pixels_and_mcc_equals_scikit_learn(result):
    chance = np.random.default_rng(0)
    trues, ones, others = (
        (chance.random((60, *SHAPE)) < 0.4) & (chance.random((60, 1, 1)) < share)
        for share in (0.6, 0.5, 0.3)
    )
    names = chance.choice(["pond", "barn", "road"], 60)
    pairs = [
        (
            {"segmentation": rle(t), "category_name": name} if t.any() else None,
            {"segmentation": [rle(a), rle(b)]},
        )
        for t, a, b, name in zip(trues, ones, others, names, strict=True)
    ]
    givens = ones | others
    is_present = trues.any(axis=(1, 2))
    shared = (trues & givens)[is_present].sum(axis=(1, 2))
    union = (trues | givens)[is_present].sum(axis=(1, 2))
    ious = shared / union
    expected = {
        "ma-IoU": ious.mean(),
        "mi-IoU": shared.sum() / union.sum(),
        "category-IoU": np.mean([ious[names[is_present] == name].mean() for name in set(names)]),
        "recall": shared.sum() / trues.sum(),
        "MCC": matthews_corrcoef(is_present, givens.any(axis=(1, 2))),
    }
    overall = result(*pairs).overall
    assert {name: overall[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(0, 3) | st.integers(0, 3000), min_size=1, max_size=30).filter(sum))
def test_any_runs_that_add_up_are_the_mask_that_they_spell(runs):
    pixels = np.repeat(np.arange(len(runs)) % 2, runs).reshape(-1, 1)
    listed = {"size": [len(pixels), 1], "counts": runs}
    spelt = mask.frPyObjects(listed, len(pixels), 1)["counts"].decode()
    for counts in (runs, spelt):
        assert checked_mask(listed | {"counts": counts}, len(pixels), 1) == rle(pixels)


def test_oriented_boxes_in_any_vertex_order(result):
    half = 0.5**0.5
    turned = [[0.5, 0.5 - half], [0.5, 0.5 + half], [0.5 + half, 0.5], [0.5 - half, 0.5]]
    overall = result(({"oriented_bbox": [SQUARE]}, {"oriented_bbox": [turned]})).overall
    assert (overall["obb_F1@0.5"], overall["obb_F1@0.5:0.95"]) == (1, 0.5)  # 0.707 passes five
    flat = {"oriented_bbox": [[0, 0, 1, 1, 1, 1, 0, 0]]}
    assert result(({"oriented_bbox": SQUARE}, flat)).overall["obb_F1@0.5"] == 0


def test_boxes_are_matched_for_the_largest_sum_after_the_score_cut(result):
    true = {"bbox": [[0, 0, 10, 1], [3, 0, 10, 1]]}
    # Greedy matching would give the first box to the first truth, and leave the second unmatched.
    boxes = [[1, 0, 10, 1], [-2, 0, 10, 1], [20, 9, 1, 1], [25, 9, 1, 1]]
    overall = result(
        (true, {"bbox": boxes, "scores": [0.9, 0.5, 0.6, 0.49]}),
        (None, {"bbox": [[0, 0, 5, 5]], "scores": [0.1]}),
    ).overall
    assert [overall[f"hbb_{n}@0.5"] for n in ("precision", "recall", "F1")] == [0.666667, 1, 0.8]
    assert overall["hbb_cgF1"] == overall["hbb_F1@0.5:0.95"] == 0.32
    assert "ma-IoU" not in overall


@pytest.mark.parametrize(
    "row",
    [
        None,
        *(
            {"segmentation": {"size": [*SHAPE], "counts": c}}
            for c in ("", "~", "o" * 9, [5, 5], [-1, 601], [10**30])
        ),
    ],
)
def test_a_missing_or_unreadable_row_is_a_miss_or_a_false_alarm(row, result):
    found = result(masks(9, 9), masks(0, 0), (masks(9, 9)[0], row), (None, row))
    assert (found.overall["ma-IoU"], found.overall["FPR"]) == (0.5, 0.5)
    assert [*found.missing, *found.unreadable] == ["2", "3"]


def test_a_mask_of_the_wrong_size_is_an_error(result):
    with pytest.raises(InputError, match=r"line 1|item 1.*size is \[30, 20\], not \[20, 30\]"):
        result((masks(9, 9)[0], {"segmentation": rle(np.ones((30, 20)))}))


def test_a_query_without_truth_in_a_form_is_skipped_for_it(result):
    box = {"bbox": [[0, 0, 2, 2]]}
    overall = result((box, box), (masks(9, 9)[0], box), task="referring").overall
    assert (overall["hbb_precision@0.5"], "MCC" in overall) == (1, False)


def test_every_nesting_of_the_truth_scores_alike(tmp_path):
    predictions = write_suite_sample("ovearth", tmp_path / "data")
    rows, path = read_lines(predictions), tmp_path / "data/ground_truth.json"
    usual = scored("ovearth", rows, path.parent, tmp_path).overall
    truth = json.loads(path.read_text())
    for each in truth["annotations"]:
        each |= {"bbox": each["bbox"][0], "oriented_bbox": np.ravel(each["oriented_bbox"]).tolist()}
    tasks = [query | {"task": task} for task, own in truth["tasks"].items() for query in own]
    annotations = {each.pop("id"): each for each in truth["annotations"]}
    path.write_text(json.dumps({"annotations": annotations, "tasks": tasks}))
    assert scored("ovearth", rows, path.parent, tmp_path).overall == usual


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_a_chat_models_outline_is_mapped_back_from_the_resized_image(tmp_path, model_server):
    folder = write_suite_sample("ovearth", tmp_path / "data").parent
    with rasterio.open(folder / "images/1.tif", "w", "GTiff", 1400, 900, 4, dtype="uint16") as file:
        file.write(np.random.default_rng(0).integers(0, 4000, (4, 900, 1400), "uint16"))
    shutil.make_archive(folder / "images", "zip", folder, "images")
    shutil.rmtree(folder / "images")
    outline = json.dumps([{"polygon": [[100, 100], [300, 75], [325, 250], [125, 275]]}])
    model_server.script = lambda r: Reply("[]" if "runway" in text_of(r.messages[0]) else outline)

    def ask(**settings):
        chosen = {"ids": ["pond-1", "pond-2"], "settings": {"longest_side": 700, **settings}}
        return run_suite(
            "ovearth", MODEL, SuiteOptions(data_dir=folder, out=tmp_path, **chosen), QUIET
        )

    overall = ask().overall
    assert [overall[n] for n in ("ma-IoU", "MCC", "hbb_F1@0.5:0.95", "obb_F1@0.5:0.95")] == [1] * 4
    sent = base64.b64decode(model_server.requests[0].images[0].partition(",")[2])
    assert Image.open(io.BytesIO(sent)).size == (700, 450)
    assert "with -O box_scale=pixels." in " ".join(ask(coordinates="1").warnings)
    assert len(model_server.requests) == 2


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ({"response": '[{"bbox_2d": [100, 500, 400, 750]}]'}, {"box_scale": 1000}),
        ({"box_2d": [500, 100, 750, 400]}, {"box_scale": 1000, "box_order": "yx"}),
        ({"bbox": [[100, 500, 300, 250]]}, {"box_scale": 1000}),
        ({"bbox": [[3, 10, 12, 15]]}, {"box_form": "corners"}),
        (
            {"bbox": [[0.5, 0.1, 0.75, 0.4]]},
            {"box_scale": 1, "box_order": "yx", "box_form": "corners"},
        ),
    ],
)
def test_another_convention_is_named_and_declared_but_never_guessed(row, settings, result):
    pair = ({"bbox": [[3, 10, 9, 5]]}, row)
    undeclared = result(pair)
    flags = " ".join(f"-O {name}={value}" for name, value in settings.items())
    assert undeclared.overall["hbb_F1@0.5"] == 0
    assert f"would be 100% with {flags}." in " ".join(undeclared.warnings)
    declared = result(pair, settings=settings)
    assert (declared.overall["hbb_F1@0.5:0.95"], declared.warnings) == (1, [])


def test_geochats_box_needs_no_option(result):
    found = result(({"bbox": [[3, 10, 9, 5]]}, {"response": "{<10><50><40><75>|<0>}"}))
    assert found.overall["hbb_F1@0.5:0.95"] == 1


def test_a_runs_predictions_score_the_same_with_or_without_its_options(tmp_path, model_server):
    folder = write_suite_sample("ovearth", tmp_path / "data").parent
    model_server.script = lambda request: Reply('[{"box_2d": [167, 143, 611, 464]}]')
    settings = {"box_scale": 1000, "box_order": "yx"}
    options = SuiteOptions(data_dir=folder, out=tmp_path, ids=["pond-1"], settings=settings)
    ran = run_suite("ovearth", MODEL, options, QUIET)
    assert ran.overall["hbb_F1@0.5:0.95"] == 1
    for again_with in (settings, {}):
        again = scored(
            "ovearth", ran.predictions, folder, tmp_path, ids=["pond-1"], settings=again_with
        )
        assert again.overall == ran.overall


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("uint16", 65535), ("int16", -9999), ("float32", -3e38)]
)
def test_declared_nodata_is_left_out_of_the_stretch(dtype, nodata, tmp_path):
    pixels = np.tile(np.linspace(500, 1500, 64), (3, 64, 1)).astype(dtype)
    pixels[:, :16] = nodata
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 64, 64, 3, dtype=dtype, nodata=nodata
    ) as file:
        file.write(pixels)
    shown = np.array(
        Image.open(io.BytesIO(resized(tmp_path / "a.tif", Size(64, 64), Size(32, 32))))
    )
    assert shown[:8].max() < 10
    assert shown[20, [0, 16, 31], 0].tolist() == pytest.approx([0, 131, 255], abs=8)
