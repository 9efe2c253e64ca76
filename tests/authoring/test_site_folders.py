"""Folders as scientists hold them, with real pixels: each is read rightly, or refused."""

import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import xarray

import earthrecord
from earthrecord.authoring import build
from earthrecord.baselines import analysis_program
from earthrecord.errors import InputError
from support.rasters import Site, rules_in
from support.shared import shared

pytestmark = pytest.mark.slow

# The scenes, a band, and its mean. Each mean is the folder's stated one, or plain rasterio's.
READ = {
    "appeears-netcdf": (23, "NDVI", 0.528),
    "appeears-statistics-csv": (23, "NDVI", 0.528),
    "envi": (137, "NDVI", 0.535),
    "gee-landsat": (10, "nir08", 0.158),
    "gee-landsat-placebo-does-nothing": (10, "green", 0.0406),
    "gee-summaryqa": (23, "NDVI", 0.498),
    "gee-tobands": (137, "NDVI", 0.535),
    "gee-tobands-dated-name": (137, "NDVI", 0.535),
    "landsat-level-1-as-sentinel": (8, "lwir12", 20_368),
    "modistsp": (3, "NDVI", 0.443),
    "ndvi-dates": (6, "NDVI", 0.586),
    "ndvi-years": (6, "NDVI", 0.586),
    "openeo-nc": (1, "B02", 0.0532),
    "pair-keeps-old-statistics": (23, "NDVI", 0.528),
    "s2-earth-search-folders": (2, "B04", 0.0708),
    "s2-gee": (1, "B8A", 0.2402),
    "s2-offset-subtracted-twice": (2, "B04", 0.0708),
    "s2-safe-jp2": (1, "B04", 0.0708),
    "sen2r": (2, "B04", 0.0813),
    "sits-jp2": (3, "NDVI", 0.7132),
    "yearly-with-layers-csv": (3, "swir2", 0.0402),
    "zarr-v2": (23, "NDVI", 0.528),
}
# The cause that is named, and then as above, once the rule that it proposes is given.
SETTLED = {
    "gee-float-dn": ("an index cannot have", 23, "NDVI", 0.528),
    "gee-zero-masked": ("exactly 0", 23, "NDVI", 0.500),
    "landsat-x10000": ("reflectance cannot have", 10, "nir08", 0.3067),
    "layers-csv-overruled": ("reflectance cannot have", 447, "nir08", 0.2655),
}
# Of the README and the outline, as the first release wrote them.
RELEASED_TEXTS = {
    "atacama-bloom": "daccdcf9212db370",
    "chile-drought": "a1f7c16ebba3cff3",
    "lake-meke": "4e817b451d2c1ff9",
    "romania-forest": "7fdd73f4eaf236df",
    "tura-forest": "99331d49be626341",
}


def copy_of(case, tmp_path):
    source = shared(f"site-folders/{case}")
    shutil.copytree(source, tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    tmp_path.chmod(0o755)
    return tmp_path / "benchmark.yaml"


def check(data, scenes, band, mean):
    cube = earthrecord.open_view("s", data_dir=data)
    assert cube.sizes["time"] == scenes
    assert float(cube[band].mean()) == pytest.approx(mean, rel=2e-3)
    for view in data.glob("views/q-*"):
        pair = earthrecord.open_view(view.name, data_dir=data)
        if view.name == "q-placebo":
            assert pair[band].count() < cube[band].count()
        else:
            ratios = (pair[band].mean(["x", "y"]) / cube[band].mean(["x", "y"])).dropna("time")
            assert set(np.round(ratios.values.astype(float), 2)) - {1} == {0.8}


@pytest.mark.parametrize("case", READ)
def test_a_folder_is_read_rightly(case, tmp_path):
    build(copy_of(case, tmp_path), tmp_path / "data")
    check(tmp_path / "data", *READ[case])


@pytest.mark.parametrize("case", SETTLED)
def test_a_folder_is_refused_until_it_has_the_proposed_rule(case, tmp_path):
    cause, *expected = SETTLED[case]
    path = copy_of(case, tmp_path)
    with pytest.raises(InputError, match=cause) as refusal:
        build(path, tmp_path / "data")
    rules = json.dumps(rules_in(str(refusal.value)))
    path.write_text(path.read_text().replace("folder: site", f"folder: site, rules: {rules}"))
    build(path, tmp_path / "data")
    check(tmp_path / "data", *expected)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("area-elsewhere", r"outline lies at longitude -123.*rasters at longitude -55"),
        ("folder-across-180", "180th meridian"),
        ("s2-offset-missed", "darkest pixels are stored alike"),
    ],
)
def test_a_folder_is_refused(case, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        build(copy_of(case, tmp_path), tmp_path / "data")


@pytest.mark.parametrize(("day", "mean"), [("2011033", 3347.5), ("2011129", 5207.9)])
def test_gdal_reports_the_altered_statistics(day, mean, tmp_path):
    build(copy_of("pair-keeps-old-statistics", tmp_path), tmp_path / "data")
    with rasterio.open(next(tmp_path.glob(f"data/views/q-altered/*NDVI_doy{day}*.tif"))) as raster:
        assert raster.stats()[0].mean == pytest.approx(mean, abs=0.1)


@pytest.mark.parametrize(
    ("case", "name"), [("zarr-v2", "cube.zarr"), ("appeears-netcdf", "MOD13Q1.061_250m_aid0001.nc")]
)
def test_a_cube_is_read_as_xarray_reads_it(case, name, tmp_path):
    build(copy_of(case, tmp_path), tmp_path / "data")
    ours = earthrecord.open_view("s", data_dir=tmp_path / "data", raw=True)
    with xarray.open_dataset(tmp_path / "data/views/s" / name, decode_coords="all") as theirs:
        (variable,) = theirs.data_vars.values()
        np.testing.assert_array_equal(ours.NDVI, variable)
        np.testing.assert_array_equal(ours.time, theirs.time)
        np.testing.assert_allclose(ours.y, theirs.y)


def test_a_baseline_reads_a_providers_names_and_a_sites_own_rules_alike(tmp_path):
    build(copy_of("baseline-on-appeears", tmp_path), tmp_path / "first")
    question = json.loads((tmp_path / "first/questions.jsonl").read_text().splitlines()[0])
    site = Site(tmp_path)
    for path in (tmp_path / "appeears").iterdir():
        name = path.name.removeprefix("MOD13Q1.061__250m_16_days_").replace("_doy", " ")
        shutil.copyfile(path, site / name)
    site.build(rules=[{"match": "{band} {date}_*", "product": "MOD13Q1"}])
    for view in (tmp_path / "first/views/mato", site.views / "s"):
        program = analysis_program("careful", question["question"], str(view))
        answer = json.loads(subprocess.check_output([sys.executable, "-"], input=program.encode()))
        assert answer["fields"]["direction"] == "no_significant_change"
        assert -0.02 <= answer["fields"]["rate"] <= 0


@pytest.mark.parametrize("name", RELEASED_TEXTS)
def test_a_folder_that_was_read_rightly_gives_the_released_view_so_studies_resume(name, own_site):
    own_site.build(folder=str(shared(f"real/{name}")))
    view = own_site.views / "s"
    texts = (view / "README.md").read_bytes() + (view / "core_area.geojson").read_bytes()
    assert hashlib.sha256(texts).hexdigest()[:16] == RELEASED_TEXTS[name]
    assert not (view / "reading_rules.json").exists()
