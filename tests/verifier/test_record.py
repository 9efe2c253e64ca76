"""Tasks that withhold scenes of a real record."""

import csv
import json

import numpy as np
import pytest
import rasterio

from earthrecord.errors import InputError
from earthrecord.verifier import MakeOptions, VerifierOptions, make_task, run_task
from support.shared import shared
from support.suites import QUIET
from support.tasks import folder_of, ids, starter_score
from support.tiles import save

SPLITS = ("train", "validation", "test")


@pytest.fixture
def record(tmp_path):
    def record(site, to="task", **options):
        view = shared(f"real/{site}")
        return make_task("record", view, tmp_path / to, MakeOptions(**options), QUIET)

    return record


def scenes_of(task, split):
    paths = sorted(folder_of(task, split).glob("inputs/*/scenes.json"))
    return [json.loads(path.read_text()) for path in paths]


def days_in(task, split):
    samples = scenes_of(task, split)
    return sorted(scene["date"] for each in samples for scene in [each["wanted"], *each["given"]])


@pytest.mark.parametrize(
    ("site", "satellite"),
    [("romania-forest", None), ("lake-meke", None), ("chile-drought", "Aqua")],
)
def test_nothing_withheld_is_an_input_and_each_split_has_its_own_time(record, site, satellite):
    task = record(site, satellite=satellite)
    withheld = [np.load(path).tobytes() for path in task.folder.rglob("labels/*.npy")]
    given = {one.tobytes() for path in task.folder.rglob("series.npy") for one in np.load(path)}
    assert len(set(withheld)) == sum(task.facts.samples.values())
    assert given.isdisjoint(withheld)
    train, validation, test = (days_in(task, split) for split in SPLITS)
    assert train[-1] < validation[0] <= validation[-1] < test[0]


def test_one_satellite_is_predicted_from_the_other_in_physical_units(record):
    task = record("chile-drought", satellite="Aqua")
    scenes = [each for split in SPLITS for each in scenes_of(task, split)]
    assert {each["wanted"]["satellite"] for each in scenes} == {"Aqua"}
    assert {scene["satellite"] for each in scenes for scene in each["given"]} == {"Terra"}

    view = shared("real/chile-drought")
    with rasterio.open(view / "ndvi.tif") as file, (view / "layers.csv").open() as table:
        ndvi = file.read(masked=True).astype(float).filled(np.nan) / 10_000
        by_date = {row["date"]: ndvi[int(row["band"]) - 1] for row in csv.DictReader(table)}
    errors = []
    for each in scenes_of(task, "test"):
        guess = np.full((8, 8), np.nanmean([by_date[scene["date"]] for scene in each["given"]]))
        for scene in reversed(each["given"]):
            guess = np.where(np.isnan(by_date[scene["date"]]), guess, by_date[scene["date"]])
        errors.append(abs(guess - by_date[each["wanted"]["date"]]))
    assert starter_score(task) == pytest.approx(np.nanmean(errors), rel=1e-5)
    assert task.rules.figure == "MAE in NDVI"


def test_cloud_is_not_scored_and_the_seed_chooses_the_scenes(record):
    task, other = (record("romania-forest", f"seed-{seed}", seed=seed) for seed in (0, 1))
    assert ids(task, "test") != ids(other, "test")
    assert task.rules.figure == "MAE in reflectance"
    clear = [np.isfinite(np.load(path)).mean() for path in task.folder.rglob("labels/*.npy")]
    assert 0.3 <= min(clear) < 0.9


@pytest.mark.parametrize(
    ("site", "options", "cause"),
    [
        ("chile-drought", {"satellite": "Aqau"}, "Did you mean 'Aqua'"),
        ("lake-meke", {"satellite": "Landsat 8"}, "No other satellite has a clear scene"),
        ("lake-meke", {"metric": "miou"}, "has its own metric"),
    ],
)
def test_what_the_record_cannot_give_is_refused(record, site, options, cause):
    with pytest.raises(InputError, match=cause):
        record(site, **options)


def test_copies_of_one_scene_are_too_few_scenes(dataset_dir, make):
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    ndvi = np.linspace(0.1, 0.8, 64, dtype="f4").reshape(8, 8)
    for month in range(1, 13):
        save(dataset_dir / f"ndvi_2020-{month:02}-01.tif", ndvi, **grid)
    with pytest.raises(InputError, match="too few usable scenes, 1,"):
        make("record")


@pytest.mark.slow
def test_the_key_free_agent_beats_the_starter(record, study_dir):
    task = record("chile-drought")
    options = VerifierOptions(out=study_dir, sandbox="none")
    result = run_task(task.folder, "baseline/self-training", options, QUIET)
    assert [each.status for each in result.submissions] == ["scored"] * 5
    assert result.test_score < 0.95 * result.starter_score
    assert result.starter_score == starter_score(task)
