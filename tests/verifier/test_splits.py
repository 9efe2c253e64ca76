"""A drawn split shows none of the agent's ground, and is never passed off as the dataset's."""

import tomllib

import numpy as np
import pytest
import rasterio

from earthrecord.verifier import Task
from support.command import earthrecord
from support.shared import shared
from support.tasks import HALVES, ids, picture, write_plain
from support.tiles import save


def write_strips(folder, strips, tiles, step_px):
    """Cut strips that lie far apart into tiles of 16 pixels."""
    for strip in range(strips):
        for tile in range(tiles):
            place = rasterio.Affine(10, 0, 5e5 + 10 * step_px * tile, 0, -10, 4e6 + 1e4 * strip)
            name = f"s{strip}-{tile}"
            save(folder / f"images/{name}.tif", picture(), crs="EPSG:32633", transform=place)
            save(folder / f"labels/{name}.png", HALVES.astype(np.uint8))


def strips_in(task, split):
    return {name.partition("-")[0] for name in ids(task, split)}


@pytest.mark.parametrize("seed", range(3))
def test_tiles_that_overlap_stay_in_one_split(dataset_dir, make, seed):
    write_strips(dataset_dir, strips=6, tiles=3, step_px=12)
    task = make("folders", seed=seed)
    parts = [strips_in(task, split) for split in ("train", "validation", "test")]
    assert sum(map(len, parts)) == 6
    assert "overlap" not in " ".join(task.facts.notes)


@pytest.mark.parametrize(("step_px", "is_flagged"), [(12, True), (16, False)])
def test_an_overlap_that_no_draw_avoids_is_announced(dataset_dir, make, step_px, is_flagged):
    write_strips(dataset_dir, strips=1, tiles=10, step_px=step_px)
    notes = " ".join(make("folders").facts.notes)
    assert ("since no draw could keep them apart" in notes) == is_flagged


def test_so_is_one_between_the_datasets_own_splits(dataset_dir, make):
    write_strips(dataset_dir, strips=2, tiles=3, step_px=12)
    (dataset_dir / "samples.csv").write_text("id,split\ns0-0,test\ns1-0,val\ns1-1,val\ns1-2,val")
    assert make("folders").facts.notes == [
        "1 of 1 test samples overlap labelled ones of the agent, since the split was given so. "
        "That flatters the test score."
    ]


def test_a_drawn_test_split_is_announced_and_recorded(tmp_path):
    source = shared("suite-cases/lrs-gro-no-test")
    said = earthrecord("verifier", "make", "lrs-gro", source, "--to", tmp_path / "task").stdout
    assert "no test split, so one was drawn" in " ".join(said.split())
    config = tomllib.loads((tmp_path / "task/task.toml").read_text())
    assert config["metadata"]["earthrecord"]["drawn_splits"] == ["test", "validation"]
    questions = list(Task.load(tmp_path / "task").folder.rglob("inputs/*/question.json"))
    assert len(questions) == 6
    assert not [path for path in questions if '"type"' in path.read_text()]


def test_few_labels_without_the_pool(dataset_dir, make):
    write_plain(dataset_dir, 10)
    with_pool, without = make("folders", "a", few=3), make("folders", "b", few=3, drop_pool=True)
    assert (len(ids(with_pool, "pool")), ids(without, "pool")) == (4, [])
    for split in ("train", "validation", "test"):
        assert ids(with_pool, split) == ids(without, split)
