"""Small datasets in each published layout. Each task's starter must be one that can be scored."""

import json
import os
import shutil
import tomllib

import numpy as np
import pyarrow
import pytest
import rasterio
import rasterio.shutil
import shapely
from pyarrow import parquet
from scipy.spatial.distance import cdist

from earthrecord.errors import InputError, MissingDataError
from earthrecord.verifier import make_task, score_folders
from earthrecord.verifier.making.selection import k_center
from support.benchmarks import write_lines
from support.shared import shared
from support.suites import QUIET
from support.tasks import HALVES, chance, ids, picture, starter_score, write_plain
from support.tiles import save


def test_open_earth_map(dataset_dir, make):
    lists = {"train": range(10), "val": range(10, 13), "test": range(13, 15)}
    for name, numbers in lists.items():
        files = [f"{['la_paz', 'oslo', 'bonn'][n % 3]}_{n}.tif" for n in numbers]
        for file in files:
            region = dataset_dir / "OpenEarthMap" / file.rpartition("_")[0]
            save(region / "images" / file, picture())
            if name != "test":
                save(region / "labels" / file, (HALVES * 7 + 1).astype(np.uint8))
        (dataset_dir / "OpenEarthMap" / f"{name}.txt").write_text("\r\n".join(files))
    (dataset_dir / "continents.csv").write_text(
        "id;stratum\nla_paz;America\noslo;Europe\nbonn;Europe"
    )
    task = make("openearthmap", few=2, samples=dataset_dir / "continents.csv")
    assert task.facts.samples == {"pool": 9, "train": 2, "validation": 1, "test": 3}
    assert sum("la_paz" in name for name in ids(task, "train")) == 1
    assert not (task.harness / "pool" / "labels").exists()
    assert starter_score(task) == 100
    next(dataset_dir.rglob("images/oslo_1.tif")).unlink()
    with pytest.raises(MissingDataError, match=r"oslo_1\.tif.*xBD"):
        make("openearthmap", "again")


def test_bright(dataset_dir, make):
    names = [f"{event}_{n:08}" for n in range(4) for event in ("la_palma-volcano", "la_paz-flood")]
    for name in names:
        save(dataset_dir / "pre-event" / f"{name}_pre_disaster.tif", picture())
        save(dataset_dir / "post-event" / f"{name}_post_disaster.tif", picture(1))
        save(dataset_dir / "target" / f"{name}_building_damage.tif", (3 * HALVES).astype(np.uint8))
    for split, own in (("train", names[:6]), ("val", names[6:7]), ("test", names[7:])):
        (dataset_dir / f"{split}_set.txt").write_text("\n".join(own))
    task = make("bright", few=2)
    assert [name[:-9] for name in ids(task, "train")] == ["la_palma-volcano", "la_paz-flood"]
    assert (ids(task, "validation"), starter_score(task)) == (names[6:7], pytest.approx(50))
    (dataset_dir / "test_set.txt").write_text(names[0])
    with pytest.raises(InputError, match=f"{names[0]} is there twice, in train and in test"):
        make("bright", "again")


def test_bright_without_its_lists_says_where_they_are(dataset_dir, make):
    save(dataset_dir / "pre-event/a_1_pre_disaster.tif", picture())
    with pytest.raises(MissingDataError, match=r"ChenHongruixuan/BRIGHT.*splitname/standard_ML"):
        make("bright")


def test_bright_as_the_contest_laid_it_out(dataset_dir, make):
    shutil.copytree(shared("suite-cases/bright-layouts"), dataset_dir)
    with pytest.raises(MissingDataError, match=r"_building_damage\.tif"):
        make("bright")
    for image in dataset_dir.glob("*/train/pre-event/*.tif"):
        with rasterio.open(image) as file:
            damage = (file.read(1) % 4).astype(np.uint8)
        name = image.name.replace("pre_disaster", "building_damage")
        save(image.parents[1] / "target" / name, damage)
    task = make("bright")
    assert task.facts.samples == {"pool": 2, "train": 2, "validation": 1, "test": 1}
    assert (ids(task, "validation"), task.facts.drawn_splits) == (
        ["turkey-earthquake_00000413"],
        ["test"],
    )


def test_hrsid(dataset_dir, make):
    for split, numbers in (("train", range(7)), ("test", range(7, 9))):
        images = [
            {"id": n, "file_name": f"P{n % 3}_{n}_800.jpg", "height": 16, "width": 16}
            for n in numbers
        ]
        for image in images:
            save(
                dataset_dir / "HRSID_JPG/JPEGImages" / image["file_name"],
                picture(1)[0] * (HALVES > 0) + picture(1)[0] // 20,
            )
        ship = {"category_id": 1, "segmentation": [[8, 0, 16, 0, 16, 16, 8, 16]], "area": 128}
        coco = {
            "images": images,
            "annotations": [ship | {"image_id": n} for n in numbers],
            "categories": [{"id": 1}],
        }
        save(dataset_dir / f"HRSID_JPG/annotations/{split}2017.json", coco)
    task = make("hrsid", few=2)
    train, validation = ({name[:2] for name in ids(task, s)} for s in ("train", "validation"))
    assert (len(train), len(validation), train & validation) == (2, 1, set())
    assert starter_score(task) > 80


def test_pastis(dataset_dir, make):
    features = []
    for n in range(10):
        save(
            dataset_dir / "DATA_S2" / f"S2_{n}.npy", np.stack([picture(10)] * (3 + n)).astype("i2")
        )
        save(
            dataset_dir / "ANNOTATIONS" / f"TARGET_{n}.npy",
            np.stack([HALVES * 18, HALVES * 0 + 19, HALVES]),
        )
        properties = {
            "ID_PATCH": n,
            "Fold": n % 5 + 1,
            "TILE": f"t{n % 2}",
            "dates-S2": {"0": 20180917},
        }
        features.append(
            {
                "properties": properties,
                "geometry": shapely.box(7e5, 66e5, 701e3, 6601e3).__geo_interface__,
            }
        )
    save(dataset_dir / "metadata.geojson", {"features": features})
    save(dataset_dir / "NORM_S2_patch.json", {})
    task = make("pastis")
    assert (ids(task, "validation"), ids(task, "test")) == (["3", "8"], ["4", "9"])
    assert (task.harness / "extra" / "NORM_S2_patch.json").exists()
    assert starter_score(task) == 100


def test_open_canopy(dataset_dir, make):
    root, x, y = dataset_dir / "canopy_height", 700_000, 6_600_000
    heights = np.tile(HALVES * 300, 6).astype(np.uint16)
    layers = {
        "spot": np.concatenate([picture(4) for _ in range(6)], axis=2),
        "lidar": heights,
        "lidar_classification": np.where(heights, 5, 2).astype(np.uint8),
    }
    for name, values in layers.items():
        grid = {"crs": "EPSG:2154", "transform": rasterio.Affine(1.5, 0, x, 0, -1.5, y + 24)}
        tif = save(root / "2022" / f"{name}.tif", values, **grid)
        rasterio.shutil.copy(tif, tif.with_suffix(".vrt"), driver="VRT")
    splits = ["train", "train", "train", "val", "buffer", "test"]
    tiles = [
        shapely.box(x + 24 * n, y, x + 24 * n + 24, y + 24).__geo_interface__ for n in range(6)
    ]
    features = [
        {"properties": {"split": s, "lidar_year": 2022}, "geometry": t}
        for s, t in zip(splits, tiles, strict=True)
    ]
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::2154"}}
    save(root / "geometries.geojson", {"crs": crs, "features": features})
    forest = shapely.box(x + 120, y + 21, x + 900, y + 900)  # the two top rows of the last tile
    parquet.write_table(pyarrow.table({"geometry": [forest.wkb]}), root / "forest_mask.parquet")
    task = make("open-canopy", few=2)
    assert task.facts.samples == {"pool": 1, "train": 2, "validation": 1, "test": 1}
    with rasterio.open(task.folder / "tests/test/labels/2022_700120_6600000.tif") as file:
        decimetres, counts = file.read()
    assert (decimetres == HALVES * 300).all()
    assert (counts == (HALVES | (np.arange(16) < 2)[:, None])).all()
    assert starter_score(task) < 1


def test_each_year_of_open_canopy_has_its_own_mask(tmp_path):
    source = shared("suite-cases/open-canopy-years")
    task = make_task("open-canopy", source, tmp_path / "task", progress=QUIET)
    for label in task.folder.glob("tests/test/labels/*"):
        whole = source / "canopy_height" / label.name[:4] / "pred.tif"
        with rasterio.open(label) as tile, rasterio.open(whole) as file:
            save(tmp_path / "given" / label.name, file.read(window=file.window(*tile.bounds)))
    found = score_folders("open-canopy", tmp_path / "given", task.folder / "tests/test/labels")
    assert found.score == pytest.approx(1.9073, abs=1e-4)
    assert "first tile's year" in found.notes[0]


def test_lrs_gro(dataset_dir, make):
    rows = []
    for n in range(18):
        if n % 3 == 0:
            save(dataset_dir / "images" / f"{n // 3}.tif", picture())
        asked = {
            "question_id": n,
            "image_name": f"{n // 3}.tif",
            "question": f"Is {n} there?",
            "category": "c",
        }
        rows.append(
            asked
            | {"ground_truth": "harbor", "bbox": [1, 2, 3, 4], "split": "test" if n > 14 else "sft"}
        )
    write_lines(dataset_dir / "questions.jsonl", rows)
    task = make("lrs-gro")
    images = [{int(name) // 3 for name in ids(task, split)} for split in ("train", "validation")]
    assert images[0].isdisjoint(images[1])
    asked = json.loads((task.folder / "tests/test/inputs/17/question.json").read_text())
    assert set(asked) == {"question", "category"}
    assert "Training is not allowed" in task.instruction
    assert starter_score(task) == 100


@pytest.mark.slow
def test_splits_follow_the_seed_and_the_agent_gets_nothing_held_out(dataset_dir, make):
    write_plain(dataset_dir)
    save(dataset_dir / "images" / "bare.tif", picture())
    one = make("folders", "a", seed=0)
    same = make("folders", "b", seed=0)
    other = make("folders", "c", seed=1)
    assert one.facts.data_sha256 == same.facts.data_sha256
    assert ids(one, "test") != ids(other, "test")
    assert one.facts.samples == {"pool": 1, "train": 14, "validation": 2, "test": 4}
    shown = " ".join(map(str, one.harness.rglob("*"))) + one.instruction
    assert not [name for name in ids(one, "validation") + ids(one, "test") if f"/{name}" in shown]
    config = tomllib.loads((one.folder / "task.toml").read_text())
    assert config["environment"]["network_mode"] == "no-network"
    assert config["verifier"]["environment_mode"] == "separate"


def test_a_copy_under_another_name_is_refused_or_dropped(dataset_dir, make, tmp_path):
    write_plain(dataset_dir, 5)
    (dataset_dir / "images/t04.tif").write_bytes((dataset_dir / "images/t00.tif").read_bytes())
    (dataset_dir / "samples.csv").write_text("ID,Split\nt00,Test\nt01,val\n")
    with pytest.raises(InputError, match=r"t00 \(test\) is t04 \(train\)"):
        make("folders")
    assert os.listdir(tmp_path) == ["source"]
    assert ids(make("folders", drop_duplicates=True), "train") == ["t02", "t03"]


@pytest.mark.slow
def test_few_labels_by_spread_and_by_features(dataset_dir, make):
    write_plain(dataset_dir, 12)
    (dataset_dir / "samples.csv").write_text("id,split\nt10,test\nt11,validation\n")
    assert ids(make("folders", few=3, select="spread"), "train") == ["t00", "t05", "t09"]
    angles = {f"t{n:02}": angle for n, angle in enumerate([0, 1, 2, 80, 3, 4, -70, 5, 6, 7])}
    lines = [
        f"{n},{(1 + a**2) * np.cos(np.radians(a))},{(1 + a**2) * np.sin(np.radians(a))}"
        for n, a in angles.items()
    ]
    (dataset_dir / "f.csv").write_text("\n".join(["id,a,b", *lines]))
    by_features = make("folders", "b", few=3, features=dataset_dir / "f.csv")
    assert ids(by_features, "train") == ["t03", "t05", "t06"]
    np.savez(dataset_dir / "f.npz", ids=["t00"], features=[[1, 2]])
    with pytest.raises(InputError, match="no features for t01"):
        make("folders", "c", few=3, features=dataset_dir / "f.npz")


def test_k_center_equals_the_definition_and_never_repeats_a_point():
    points = chance.normal(size=(60, 5))
    unit = points / np.linalg.norm(points, axis=1, keepdims=True)
    chosen = [cdist(unit, [unit.mean(axis=0)]).argmin()]
    while len(chosen) < 20:
        chosen.append(cdist(unit, unit[chosen]).min(axis=1).argmax())
    assert k_center(points, 20) == chosen
    assert k_center(np.ones((3, 2)), 3) == [0, 1, 2]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda s: save(s / "labels/t01.png", picture().transpose(1, 2, 0)), "t01.png.*3 bands"),
        (lambda s: save(s / "holdout/images/a.png", picture()[0]), "split in .* 'holdout'"),
        (lambda s: save(s / "labels/odd.png", picture()[0]), "no image for the labels odd.png"),
        (lambda s: (s / "samples.csv").write_text("id,spilt\nt01,test"), "Did you mean 'split'"),
        (lambda s: (s / "samples.csv").write_text("id,split\nt1,test"), "Did you mean"),
    ],
)
def test_a_bad_dataset_is_refused_with_the_cause(spoil, cause, dataset_dir, make):
    write_plain(dataset_dir, 6)
    spoil(dataset_dir)
    with pytest.raises(InputError, match=cause):
        make("folders")


def test_an_encoder_must_be_one_of_timms(dataset_dir, make, tmp_path):
    write_plain(dataset_dir, 6)
    save(tmp_path / "weights/config.json", {"architectures": ["ResNetForImageClassification"]})
    with pytest.raises(InputError, match="not in timm's format"):
        make("folders", encoder=tmp_path / "weights")
    save(tmp_path / "weights/config.json", {"architecture": "resnet18"})
    with pytest.raises(MissingDataError, match=r"model\.safetensors is missing"):
        make("folders", encoder=tmp_path / "weights")
    with pytest.raises(InputError, match="needs --features FILE or --encoder NAME"):
        make("folders", few=2, select="k-center")
