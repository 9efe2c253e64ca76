"""An alteration changes one satellite's values from 2018 on, and nothing else."""

import os
import tarfile
from datetime import date

import numpy as np
import pytest
import rasterio

from earthrecord.authoring import Alteration, write_altered_view, write_placebo_view
from earthrecord.errors import InputError
from support.shared import shared

TERRA = Alteration("Terra NDVI", 0.5)


def write(path, values, dtype, driver="GTiff", **options):
    values = np.atleast_2d(np.array(values, dtype))
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width = values.shape
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 15, 0, -30, 15)}
    with rasterio.open(path, "w", driver, width, height, 1, dtype=dtype, **grid, **options) as out:
        out.write(values, 1)
        out.update_tags(PROVIDER="someone")
        out.update_tags(1, units="reflectance")
        # NASA's files give the divisor, where GDAL expects the factor.
        out.scales = [{"MOD13": 10_000, "MYD13": 10_000, "MOD10": 0.01}.get(path.name[:5], 2.75e-5)]


def row(path, **options):
    with rasterio.open(path, **options) as raster:
        return raster.read(1)[0].tolist()


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def description(path):
    with rasterio.open(path) as raster:
        tags = [raster.tags(), raster.tags(1), raster.tags(ns="IMAGE_STRUCTURE")]
        return raster.profile, tags, raster.scales, raster.overviews(1), path.stat().st_mtime_ns


def modis(day, product="MOD13Q1", layer="NDVI"):
    return f"{product}.A{day}.h19v04.061.2024001000000_250m_16_days_{layer}.tif"


def landsat(day, layer, satellite="LC08"):
    return f"{satellite}_L2SP_190025_{day}_20240101_02_T1_{layer}.TIF"


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def view(tmp_path):
    return tmp_path / "view"


def test_only_terra_ndvi_from_2018_changes_and_the_site_stays_as_it_was(site, view):
    altered = modis(2018001)
    others = [modis(2017353), modis(2018009, "MYD13Q1"), modis(2018001, layer="pixel_reliability")]
    for name in [altered, *others]:
        write(site / name, [0, 1, -1] if "reliability" in name else [8000, -1000, -3000], "int16")
    before = contents(site)

    assert [path.name for path in write_altered_view(site, view, TERRA)] == [altered]
    assert row(view / altered) == [4000, -500, -3000]
    assert all((view / name).read_bytes() == (site / name).read_bytes() for name in others)
    assert contents(site) == before


def test_landsat_is_scaled_as_reflectance_within_its_valid_range(site, view):
    nir, red = landsat(20190701, "SR_B5"), landsat(20190701, "SR_B4")
    landsat_9 = landsat(20220701, "SR_B5", "LC09")
    for name in (nir, red, landsat_9):
        write(site / name, [16000, 40000, 0, 65535], "uint16")
    write_altered_view(site, view, Alteration("Landsat 8 NDVI", 1.5))
    scaled, *others = row(view / nir)
    assert scaled * 2.75e-5 - 0.2 == pytest.approx(1.5 * 0.24, abs=2.75e-5)
    assert others == [43636, 0, 65535]
    assert row(view / red) == row(view / landsat_9) == [16000, 40000, 0, 65535]


def test_a_ramp_reaches_its_scale_at_the_last_acquisition(site, view):
    days = [2018001, 2018161, 2018321]
    for day in days:
        write(site / modis(day), [8000], "int16")
    write_altered_view(site, view, Alteration("Terra NDVI", 0.5, "ramp"))
    assert [row(view / modis(day)) for day in days] == [[8000], [6000], [4000]]


@pytest.mark.parametrize(
    "options",
    [
        {"driver": "COG", "blocksize": 128, "compress": "deflate", "predictor": 2},
        {"driver": "COG", "blocksize": 512, "compress": "lzw"},
        {"driver": "GTiff", "compress": "deflate"},
    ],
)
def test_an_altered_file_keeps_its_format_and_its_overviews_follow(site, view, options):
    name = modis(2020001)
    write(site / name, np.full((300, 300), 8000), "int16", nodata=-3000, **options)
    write_altered_view(site, view, TERRA)
    assert description(view / name) == description(site / name)
    assert set(row(view / name)) == {4000}
    if options.get("blocksize") == 128:
        assert set(row(view / name, overview_level=0)) == {4000}


def test_real_modis_files_are_altered_by_their_names(site, view):
    with tarfile.open(shared("real-benchmark/sites/chile.tar")) as archive:
        members = [m for m in archive if "/2017/" in m.name or "/2018/" in m.name]
        archive.extractall(site, members, filter="data")
    changed = write_altered_view(site, view, TERRA)
    assert {path.name[:13] for path in changed} == {"MOD13Q1.A2018"}
    for path in changed:
        assert description(view / path) == description(site / path)
        halved = [value if value == -3000 else round(value / 2) for value in row(site / path)]
        assert row(view / path) == pytest.approx(halved, abs=1)


def test_files_are_copied_where_they_cannot_be_linked(site, view, monkeypatch):
    def refuse(*_):
        raise PermissionError

    for day in (2017001, 2018001):
        write(site / modis(day), [8000], "int16")
    monkeypatch.setattr(os, "link", refuse)
    write_altered_view(site, view, TERRA)
    assert row(view / modis(2017001)) == [8000]


def test_an_alteration_that_matches_no_file_is_an_error(site, view):
    write(site / modis(2017001), [8000], "int16")
    with pytest.raises(InputError, match="no Terra NDVI file from 2018 on"):
        write_altered_view(site, view, TERRA)
    with pytest.raises(InputError, match="too few clear scenes"):
        write_placebo_view(site, view, seed=0)
    assert not view.exists()


def test_a_site_cannot_be_altered_in_place(site):
    write(site / modis(2018001), [8000], "int16")
    with pytest.raises(InputError, match="exists already"):
        write_altered_view(site, site, TERRA)
    assert row(site / modis(2018001)) == [8000]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("terra ndvi", 0.9), "Did you mean 'Terra NDVI'"),
        (("Terra NDVI", 0.9, "wave"), "Unknown alteration shape"),
        (("Terra NDVI", 1), "unusable"),
        (("Terra NDVI", float("nan")), "unusable"),
    ],
)
def test_a_mistaken_alteration_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Alteration(*arguments)


def test_the_placebo_drops_a_seeded_twentieth_of_the_clear_scenes_whole(site, tmp_path):
    for year in range(1960, 2000):
        for month, qa in (("06", 21824), ("07", 23888)):
            write(site / landsat(f"{year}{month}01", "QA_PIXEL"), [qa, qa, 1], "uint16")
            (site / landsat(f"{year}{month}01", "MTL")).with_suffix(".json").write_text("{}")
    dropped = write_placebo_view(site, tmp_path / "a", seed=3)

    days = {path.name.split("_")[3] for path in dropped}
    assert (len(days), len(dropped), {day[4:6] for day in days}) == (2, 4, {"06"})
    assert contents(tmp_path / "a") == {p: b for p, b in contents(site).items() if p not in dropped}
    assert write_placebo_view(site, tmp_path / "b", seed=3) == dropped
    assert write_placebo_view(site, tmp_path / "c", seed=4) != dropped


def test_snow_keeps_its_flag_codes_and_its_gap_below_ten(site, view):
    name = "MOD10A1.A2019040.h11v05.061.2022042042026_NDSI_Snow_Cover{}.tif"
    for ending in ("", "_Basic_QA"):
        write(site / name.format(ending), [0, 15, 80, 237, 250, 255], "uint8")
    (changed,) = write_altered_view(site, view, Alteration("Terra snow", 0.5))
    assert row(view / changed) == [0, 0, 40, 237, 250, 255]


def test_water_scales_green_within_the_years_given(site, view):
    names = [landsat(day, "SR_B3") for day in (20150701, 20170701, 20190701)]
    for name in names:
        write(site / name, [16000], "uint16")
    wetter = Alteration("Landsat 8 water", 1.25, start=date(2016, 1, 1), end=date(2018, 12, 31))
    write_altered_view(site, view, wetter)
    assert [row(view / name) for name in names] == [
        [16000],
        [round((0.3 + 0.2) / 2.75e-5)],
        [16000],
    ]


def test_landsat_8_is_removed_from_2013_to_2017_with_its_metadata(site, view):
    kept = [landsat(20180701, "SR_B4"), landsat(20150709, "SR_B3", "LE07")]
    for name in (*kept, landsat(20150701, "SR_B4")):
        write(site / name, [16000], "uint16")
    (site / landsat(20150701, "MTL")).with_suffix(".json").write_text("{}")
    write_altered_view(site, view, Alteration("Landsat 8 to 7"))
    assert sorted(os.listdir(view)) == sorted(kept)
