"""The sample benchmark looks like the providers' products, and its references can be scored."""

import hashlib
import json
import re
import subprocess
import sys
from datetime import date

import numpy as np
import pytest
import rasterio

from earthrecord.errors import InputError
from earthrecord.sample import write_sample
from earthrecord.sample.cog import CogWriter
from earthrecord.sample.greenness_questions import plain_questions
from earthrecord.sample.grids import landsat_grid
from earthrecord.sample.sites import Plain
from earthrecord.scoring import score_run


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def pixels(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def hashes(folder):
    return {
        path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest()
        for path in folder.rglob("*")
        if path.is_file()
    }


def landsat_scenes(folder, satellite, site="steppe"):
    paths = (folder / "views" / site).rglob(f"{satellite}*_QA_PIXEL.TIF")
    return {date.fromisoformat(path.name.split("_")[3]): path for path in sorted(paths)}


def band(qa_path, number):
    return pixels(qa_path.with_name(qa_path.name.replace("QA_PIXEL", f"SR_B{number}")))


@pytest.mark.real
def test_the_same_seed_gives_the_same_bytes_in_another_process(sample_folder, tmp_path):
    code = "import pathlib, earthrecord.authoring as a; a.write_sample(pathlib.Path())"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert hashes(tmp_path) == hashes(sample_folder)


def test_another_seed_gives_other_references():
    def references(seed):
        return [question.reference_line() for question in plain_questions(Plain(seed))]

    assert references(0) != references(-1)


def test_a_folder_that_holds_files_is_left_alone(tmp_path):
    (tmp_path / "questions.jsonl").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        write_sample(tmp_path)
    assert (tmp_path / "questions.jsonl").read_text() == "mine"


def test_questions_cover_the_tasks_classes_and_field_kinds(sample_folder):
    questions = lines(sample_folder / "questions.jsonl")
    assert {q["task"] for q in questions} == {
        *("Quantify", "Trend", "Date", "Compare", "Regional statistics", "Attribute"),
        *("Anomaly and climate", "Detect", "Season", "Recovery"),
    }
    assert {q["class"] for q in questions} == {"computable", "recognition", "insufficient_evidence"}
    kinds = {field["kind"] for q in questions for field in q["fields"]}
    assert kinds == {"choice", "num", "year", "month", "set", "ci"}
    assert all(q["synthetic"] is True and q["canary"].startswith("ERC-") for q in questions)


def test_every_reference_is_right_against_itself_and_among_its_options(sample_folder):
    questions = {q["id"]: q for q in lines(sample_folder / "questions.jsonl")}
    references = lines(sample_folder / "references.jsonl")
    assert [reference["id"] for reference in references] == list(questions)
    for reference in references:
        answer = {field["name"]: field["reference"] for field in reference["fields"]}
        score = score_run(reference, answer)
        assert (score["right"], score["question_score"]) == (True, 1.0), reference["id"]
        for field in questions[reference["id"]]["fields"]:
            assert field["kind"] != "choice" or answer[field["name"]] in field["options"]


@pytest.mark.slow
def test_nothing_but_its_pixels_or_scenes_sets_a_pair_view_apart(sample_folder):
    questions = lines(sample_folder / "questions.jsonl")
    originals = {q["id"]: q for q in questions if q["version"] == "original"}
    pairs = [q for q in questions if q["version"] != "original"]
    assert {q["alteration"]["type"] for q in pairs} == {"Terra NDVI", "Landsat 8 NDVI", "placebo"}
    for pair in pairs:
        original = originals[pair["id"]]
        differing = {key for key in pair if pair[key] != original[key]}
        assert differing == {"version", "view", "alteration"}
        assert pair["view"] == f"{pair['id']}-{pair['version']}"
        site = hashes(sample_folder / "views" / original["view"])
        view = hashes(sample_folder / "views" / pair["view"])
        assert view.keys() <= site.keys()
        assert {path.suffix.lower() for path in site if view.get(path) != site[path]} == {".tif"}


def test_every_view_says_that_it_is_synthetic_and_outlines_its_area(sample_folder):
    views = {q["view"] for q in lines(sample_folder / "questions.jsonl")}
    assert views == {path.name for path in (sample_folder / "views").iterdir()}
    for view in (sample_folder / "views" / name for name in views):
        assert "Synthetic" in (view / "README.md").read_text()
        (feature,) = json.loads((view / "core_area.geojson").read_text())["features"]
        assert feature["geometry"]["type"] == "Polygon"


def test_a_southern_landsat_scene_lies_on_the_northern_utm_grid(sample_folder):
    path = next((sample_folder / "views/forest").rglob("LC08*_SR_B5.TIF"))
    assert re.fullmatch(r"LC08_L2SP_\d{6}_\d{8}_\d{8}_02_T1_SR_B5\.TIF", path.name)
    with rasterio.open(path) as raster:
        assert (raster.crs.to_epsg(), raster.res) == (32620, (30, 30))
        assert (raster.dtypes, raster.nodata) == (("uint16",), 0)
        assert raster.bounds.top < 0
        assert [edge % 30 for edge in raster.bounds] == [15] * 4
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"


@pytest.mark.parametrize(
    ("satellite", "first", "last", "qa_values"),
    [
        ("LT05", 1984, 2011, {5440, 5442, 5504, 5896, 7440}),
        ("LE07", 1999, 2023, {1, 5440, 5442, 5504, 5896, 7440}),
        ("LC08", 2013, 2026, {21762, 21824, 21952, 22280, 23888}),
        ("LC09", 2022, 2026, {21762, 21824, 21952, 22280, 23888}),
    ],
)
def test_each_landsat_has_its_own_years_orbit_and_qa_values(
    sample_folder, satellite, first, last, qa_values
):
    scenes = landsat_scenes(sample_folder, satellite, "lake")
    assert (min(scenes).year, max(scenes).year) == (first, last)
    assert len({day.toordinal() % 16 for day in scenes}) == 1
    assert set(np.unique([pixels(path) for path in scenes.values()])) == qa_values


def test_landsat_7_loses_a_fifth_of_each_scene_once_its_corrector_fails(sample_folder):
    for day, path in landsat_scenes(sample_folder, "LE07").items():
        gaps = pixels(path) == 1
        assert np.array_equal(gaps, band(path, 4) == 0)
        if day >= date(2003, 5, 31):
            assert 0.15 < gaps.mean() < 0.3
        else:
            assert not gaps.any()


def test_in_shared_years_each_newer_sensor_reads_a_higher_ndvi(sample_folder):
    def mean_ndvi(satellite, red_band, years):
        means = []
        for day, path in landsat_scenes(sample_folder, satellite).items():
            clear = pixels(path) & 0b111111 == 0
            if day.year in years and clear.any():
                red, nir = (band(path, red_band + n)[clear] * 2.75e-5 - 0.2 for n in (0, 1))
                means.append(np.mean((nir - red) / (nir + red)))
        return np.mean(means)

    early, late = range(1999, 2012), range(2013, 2024)
    assert 0.015 < mean_ndvi("LE07", 3, early) - mean_ndvi("LT05", 3, early) < 0.04
    assert 0.015 < mean_ndvi("LC08", 4, late) - mean_ndvi("LE07", 3, late) < 0.04


@pytest.mark.parametrize(
    ("product", "first_year", "phase"), [("MOD13Q1", 2000, 1), ("MYD13Q1", 2002, 9)]
)
def test_terra_and_aqua_alternate_on_the_sinusoidal_grid(sample_folder, product, first_year, phase):
    paths = sorted((sample_folder / "views/plain").rglob(f"{product}*_NDVI.tif"))
    name = re.compile(r".{7}\.A(\d{4})(\d{3})\.h19v04\.061\.\d{13}_250m_16_days_NDVI\.tif")
    matches = [name.fullmatch(path.name) for path in paths]
    years = [int(match[1]) for match in matches]
    days = [int(match[2]) for match in matches]
    assert (min(years), max(years)) == (first_year, 2026)
    assert {day % 16 for day in days} == {phase}
    with rasterio.open(paths[0]) as raster:
        assert "+proj=sinu" in raster.crs.to_proj4()
        assert raster.res == pytest.approx((231.656, 231.656), abs=0.001)
        assert (raster.dtypes, raster.nodata) == (("int16",), -3000)
    ndvi = np.array([pixels(path) for path in paths[:24]])
    reliability = np.array(
        [pixels(str(p).replace("NDVI", "pixel_reliability")) for p in paths[:24]]
    )
    assert set(np.unique(reliability)) == {-1, 0, 1, 2, 3}
    assert np.array_equal(ndvi == -3000, reliability == -1)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "int8", "float32"])
def test_gdal_reads_back_what_the_quick_writer_wrote(tmp_path, dtype):
    grid = landsat_grid(lon=15, lat=50, side_px=11)
    positions = np.arange(121).reshape(11, 11)
    CogWriter(grid, dtype, 0).write(tmp_path / "a.tif", positions)
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert np.array_equal(raster.read(1), positions)
        assert (raster.dtypes[0], raster.crs, raster.transform) == (dtype, grid.crs, grid.transform)
        start = int(raster.get_tag_item("BLOCK_OFFSET_0_0", "TIFF", bidx=1))
        size = int(raster.get_tag_item("BLOCK_SIZE_0_0", "TIFF", bidx=1))
    written = (tmp_path / "a.tif").read_bytes()
    assert int.from_bytes(written[start - 4 : start], "little") == size
    assert written[start + size :] == written[start + size - 4 : start + size]
