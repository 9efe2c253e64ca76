import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import jaccard_score, mean_absolute_error

from earthrecord.errors import InputError
from earthrecord.verifier import score_folders
from earthrecord.verifier.metrics import BadPredictions, rules_of, score_with
from support.benchmarks import write_lines
from support.command import COMMAND, earthrecord
from support.tiles import save

DEBIAN_WORDNET = Path("/usr/share/wordnet")


@pytest.fixture
def folders(tmp_path):
    def folders(pairs, suffix=".npy"):
        for number, (given, true) in enumerate(pairs):
            save(tmp_path / "given" / f"{number}{suffix}", given)
            save(tmp_path / "true" / f"{number}{suffix}", true)
        return tmp_path / "given", tmp_path / "true"

    return folders


@pytest.mark.parametrize(
    ("name", "values", "classes", "suffix"),
    [
        ("openearthmap", range(9), range(1, 9), ".tif"),
        ("bright", [0, 1, 2, 3, 7, 255], range(4), ".png"),
        ("pastis", range(20), range(19), ".npy"),
        ("miou", [0, 3, 200, 255], [0, 3, 200], ".tif"),
    ],
)
def test_miou_is_pooled_and_equals_scikit_learn(name, values, classes, suffix, folders):
    chance, pairs = np.random.default_rng(0), []
    for side in (8, 400, 30):
        true, noise = chance.choice(np.array(values, np.uint8), (2, side, side + 1))
        pairs.append((np.where(chance.random(true.shape) < side / 500, true, noise), true))
    given = np.concatenate([given.ravel() for given, _ in pairs])
    true = np.concatenate([true.ravel() for _, true in pairs])
    kept = np.isin(true, classes)
    expected = jaccard_score(true[kept], given[kept], labels=list(classes), average="macro")
    assert score_folders(name, *folders(pairs, suffix)).score == pytest.approx(100 * expected)


@pytest.mark.parametrize(
    ("name", "score"), [("bright", 50), ("pastis", 100), ("openearthmap", 100)]
)
def test_a_class_that_never_occurs(name, score, folders):
    assert score_folders(name, *folders([([[1, 2]], [[1, 2]])])).score == pytest.approx(score)


@pytest.mark.parametrize("void", [19, 255, -1, 257])
def test_predicting_void_erases_no_error_and_the_verifier_refuses_it(void, folders):
    layers = [[[1, 1, 2, 19]], [[7, 7, 7, 7]], [[9, 9, 9, 9]]]
    paths = folders([([[1, void, 2, 1]], layers)])
    found = score_folders("pastis", *paths)
    assert found.score == 75
    assert "missed: 1 pixel." in found.notes[1]
    with pytest.raises(BadPredictions, match="no class"):
        score_with(rules_of("pastis"), *paths, strict=True)


def test_every_bad_prediction_is_named_and_there_is_no_score(folders, tmp_path):
    true = np.ones((2, 3))
    bad = [true.T, np.where(true, np.nan, 0), true / 2, np.ones((4, 2, 3)), true, true, true, true]
    given, labels = folders([(each, true) for each in bad])
    (given / "4.npy").unlink()
    (given / "5.npy").write_bytes((given / "5.npy").read_bytes()[:-1])
    np.save(given / "6.npy", true.astype(object))
    said = earthrecord(
        "verifier", "score", "bright", given, labels, "--json", tmp_path / "s.json", status=2
    ).stderr
    causes = [
        "its shape is (3, 2)",
        "6 of its values are NaN",
        "it holds fractions",
        "its shape is (4, 2, 3)",
        "no prediction",
        "it is cut short",
        "it holds object",
    ]
    assert [cause for n, cause in enumerate(causes) if f"{n}.npy: {cause}" not in said] == []
    assert "7 of 8 predictions" in said
    assert not (tmp_path / "s.json").exists()


def test_formats_mix_and_the_command_writes_the_score(tmp_path):
    classes = np.array([[1, 2], [3, 0]], np.uint8)
    for name in ("a", "b", "c"):
        save(tmp_path / "true" / f"{name}.tif", classes)
    save(tmp_path / "given" / "a.npy", np.asfortranarray(classes.astype(">f4")))
    save(tmp_path / "given" / "b.TIF", classes)
    coloured = Image.fromarray(classes).convert("P")
    coloured.putpalette([9, 9, 9, 200, 0, 0, 0, 200, 0, 0, 0, 200])
    coloured.save(tmp_path / "given" / "c.png")
    earthrecord("verifier", "score", "bright", "given", "true", "--json", "s.json", cwd=tmp_path)
    assert json.loads((tmp_path / "s.json").read_text())["score"] == pytest.approx(100)


def test_labels_of_another_benchmark_are_refused(folders):
    with pytest.raises(InputError, match=r"label .* holds 12, which is no class of openearthmap"):
        score_folders("openearthmap", *folders([([[1, 1]], [[1, 12]])]))


def test_heights_are_masked_pooled_and_in_decimetres(folders):
    chance, pairs = np.random.default_rng(0), []
    for side in (5, 60):
        true = np.stack(
            [chance.integers(-50, 700, (side, side)), chance.random((side, side)) < 0.6]
        )
        true[:, 0, :2] = [[599, 600], [1, 1]]
        pairs.append((chance.uniform(0, 9 + side, (side, side)).astype("f4"), true.astype("i2")))
    given = np.concatenate([given.ravel() for given, _ in pairs])
    decimetres, counts = np.hstack([true.reshape(2, -1) for _, true in pairs])
    kept = (counts > 0) & (decimetres >= 0) & (decimetres < 600)
    found = score_folders("open-canopy", *folders(pairs, ".tif"))
    assert found.score == pytest.approx(mean_absolute_error(decimetres[kept] / 10, given[kept]))
    assert found.notes == [rules_of("open-canopy").convention]


def test_heights_without_a_mask_or_in_the_wrong_unit_are_flagged_and_nan_is_refused(folders):
    found = score_folders("open-canopy", *folders([([[100, 200]], [[100, 200]])]))
    assert (found.score, len(found.notes)) == (135, 3)
    with pytest.raises(InputError, match="NaN"):
        score_folders("open-canopy", *folders([([[10, np.nan]], [[100, 900]])]))


@pytest.mark.parametrize("seed", range(4))
def test_mask_ap_equals_cocoeval(seed, folders):
    chance, hull = np.random.default_rng(seed), np.array([[0, 0], [14, 2], [12, 11], [-2, 8]])
    images = [{"id": int(n), "height": 40, "width": 50} for n in chance.permutation(12)]
    trues, givens = [], []
    for image in images:
        for place in chance.uniform(0, 30, (chance.integers(5), 2)):
            where = {"image_id": image["id"], "category_id": int(chance.integers(1, 3))}
            fields = {"id": len(trues) + 1, "area": 99, "iscrowd": int(chance.random() < 0.15)}
            trues.append(where | fields | {"segmentation": [(hull + place).ravel().tolist()]})
            for _ in range(130 if len(trues) == 3 else chance.integers(4)):
                outline = (hull + place + chance.normal(0, 1, (4, 2))).ravel().tolist()
                shape = mask.frPyObjects([outline], 40, 50)[0]
                shape["counts"] = shape["counts"].decode()
                givens.append(where | {"segmentation": shape, "score": round(chance.random(), 1)})
    whole = {"images": images, "annotations": trues, "categories": [{"id": n} for n in (1, 2, 3)]}

    def part(rows, image):
        return [row for row in rows if row["image_id"] == image["id"]]

    pairs = [
        (part(givens, i), whole | {"images": [i], "annotations": part(trues, i)}) for i in images
    ]
    paths = folders(pairs, ".json")
    by_image = score_folders("hrsid", *paths)
    for path in paths:
        shutil.rmtree(path)
    in_one_file = score_folders("hrsid", *folders([(givens, whole)], ".json"))
    coco = COCO()
    coco.dataset = whole | {"info": {}}
    coco.createIndex()
    oracle = COCOeval(coco, coco.loadRes(givens), "segm")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    assert 5 < by_image.score == in_one_file.score == pytest.approx(100 * oracle.stats[0])
    assert by_image.details["AP75"] == pytest.approx(100 * oracle.stats[2])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"score": float("nan")}, "finite"),
        ({"category_id": 0}, "category_id 0"),
        ({"segmentation": {"size": [9, 9], "counts": [81]}}, "size is"),
        ({"segmentation": {"size": [8, 8], "counts": "99"}}, "do not add up"),
        ({"segmentation": [[0, 0, 1e12, 0, 5, 5]]}, "near the image"),
    ],
)
def test_a_bad_detection_is_named(change, cause, folders):
    ship = {"segmentation": [[0, 0, 5, 0, 5, 5]]}
    true = {"images": [{"id": 1, "height": 8, "width": 8}], "annotations": [ship]}
    with pytest.raises(BadPredictions, match=f"0.json: .*{cause}"):
        score_folders("hrsid", *folders([([ship | {"score": 1} | change], true)], ".json"))


@pytest.mark.parametrize(("mode", "score"), [("exact", 40), ("wordnet", 80)])
@pytest.mark.slow
def test_answers_with_and_without_wordnet(mode, score, folders, tmp_path):
    if mode == "wordnet":
        if not (DEBIAN_WORDNET / "index.sense").exists():
            if os.environ.get("CI") == "true":
                pytest.fail("No WordNet")
            pytest.skip("No WordNet")
        corpus = shutil.copytree(DEBIAN_WORDNET, tmp_path / "corpora" / "wordnet")
        (corpus / "lexnames").write_text("".join(f"{n:02} file{n} 1\n" for n in range(45)))
    answers = [
        ({"answer": " Harbor\n"}, "harbor"),
        ({"answer1": "road", "answer2": "So <answer>2</answer>"}, 2),
        ({"answer1": "automobiles", "answer2": None}, "car"),
        ({"answer": "harbour"}, "seaport"),
        ({"answer": "truck"}, "car"),
    ]
    paths = folders(
        [(given, {"ground_truth": true, "type": "object"}) for given, true in answers], ".json"
    )
    command = [*COMMAND, "verifier", "score", "lrs-gro", *paths, "--json", tmp_path / "s.json"]
    environ = os.environ | {"NLTK_DATA": str(tmp_path), "HOME": str(tmp_path)}
    said = subprocess.check_output(command, env=environ, text=True)
    found = json.loads((tmp_path / "s.json").read_text())
    assert (found["score"], found["matching"]) == (score, mode)
    assert ("WordNet is absent" in said) == (mode == "exact")


def test_a_file_of_many_questions_may_not_lack_one(tmp_path):
    for part, rows in (("true", ["a", "b"]), ("given", ["a"])):
        (tmp_path / part).mkdir()
        lines = (json.dumps({"question_id": name, "answer": "x"}) for name in rows)
        (tmp_path / part / "test.jsonl").write_text("\n".join(lines))
    with pytest.raises(BadPredictions, match="such as 'b'"):
        score_folders("lrs-gro", tmp_path / "given", tmp_path / "true")


def test_a_class_above_254_is_refused_unless_it_is_ignored(folders):
    paths = folders([([[211, 211, 0]], [[211, 311, 255]])])
    with pytest.raises(InputError, match="holds 311"):
        score_folders("miou", *paths)
    assert score_folders("miou", *paths, ignore=[255, 311]).score == 100


def test_the_gold_beside_a_prediction_is_not_taken_for_it(folders):
    pairs = [({"answer": "car", "prediction": given}, {"answer": "car"}) for given in ("?", None)]
    assert score_folders("lrs-gro", *folders(pairs, ".json")).score == 0


def test_the_official_file_of_results_is_scored_by_itself(tmp_path):
    rows = [
        {"ground_truth": "port", "type": "global", "answer1": "city", "answer2": "Port"},
        {"ground_truth": "3", "type": "region", "answer1": "3", "answer2": None},
        {"ground_truth": "red", "type": "object", "answer1": "blue", "answer2": "green"},
        {"ground_truth": "yes", "type": "object", "answer1": "no", "answer2": "yes"},
    ]
    results = write_lines(tmp_path / "results.jsonl", rows)
    earthrecord("verifier", "score", "lrs-gro", results, "--json", tmp_path / "score.json")
    found = score_folders("lrs-gro", results)
    assert (found.score, found.details["accuracy_before_zooming"]) == (75, 25)
    assert json.loads((tmp_path / "score.json").read_text())["score"] == 75
    with pytest.raises(InputError, match="needs `ground_truth`, and `answer2`"):
        score_folders("lrs-gro", write_lines(results, [{"ground_truth": "a", "reply": "a"}]))
    with pytest.raises(InputError, match="labels' folder too"):
        score_folders("bright", results)


def test_a_records_error_is_pooled_over_clear_pixels_and_bands(folders):
    nan = float("nan")
    pairs = [
        ([[[1, 9]], [[3, 9]]], [[[2, nan]], [[1, nan]]]),
        ([[[0, 0]], [[0, 0]]], [[[1, 1]], [[1, -6]]]),
    ]
    given, true = folders([(np.float32(one), np.float32(other)) for one, other in pairs])
    assert score_folders("record", given, true).score == 12 / 6
    save(given / "0.npy", np.float32([[[1, nan]], [[3, 9]]]))
    with pytest.raises(InputError, match="NaN"):
        score_folders("record", given, true)
    save(given / "0.npy", np.float32([[1, 9]]))
    with pytest.raises(InputError, match="band"):
        score_folders("record", given, true)
