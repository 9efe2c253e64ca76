"""A reading that the pixels contradict stops the build, and the key that it names settles it."""

import numpy as np
import pytest
import rasterio

import earthrecord
from earthrecord.errors import InputError
from support.command import earthrecord as command
from support.rasters import cube, ramp, rules_in, save, save_outline

LANDSAT = "LC08_L2SP_190025_{}_20240101_02_T1_{}.TIF"


def with_fill(pixels, fill):
    pixels[:3] = fill
    return pixels


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("name", "pixels", "cause", "least", "most"),
    [
        ("MOD13Q1.A2020001_NDVI", ramp(1000, 9000, "float32"), "index cannot have", 0.1, 0.9),
        ("MOD13Q1.A2020001_NDVI", ramp(20, 90, "uint8"), "too small", 0.2, 0.9),
        ("ndvi_2020", ramp(200, 900), "too small", 0.2, 0.9),
        (LANDSAT.format(20200701, "SR_B5")[:-4], ramp(1000, 4000), "reflectance cannot", 0.1, 0.4),
        (LANDSAT.format(20200701, "SR_B5")[:-4], ramp(10_000, 20_000, "f4"), "cannot", 0.075, 0.35),
        ("LC81900252020183LGN00_sr_band2", ramp(200, 600, "f4"), "cannot", 0.02, 0.06),
        ("MOD11A2.A2020001_LST_Day_1km", ramp(14_000, 15_000, "f4"), "in K cannot", 280, 300),
        ("MOD10A1.A2020001_NDSI_Snow_Cover", with_fill(ramp(0, 80, "f4"), 0), "cannot", 0, 0.8),
        ("ndvi_2020", with_fill(ramp(0.6, 0.6, "float32"), 0), "exactly 0 in 30", 0.6, 0.6),
        ("ndvi_2020", with_fill(ramp(6000, 6000), -9999), "exactly -9999", 0.6, 0.6),
    ],
)
def test_values_that_cannot_be_stop_it_until_the_proposed_rule_is_given(
    own_site, name, pixels, cause, least, most, dry_run
):
    save(own_site / f"{name}.tif", pixels)
    with pytest.raises(InputError, match=cause) as refusal:
        own_site.build(dry_run=dry_run)
    assert not (own_site.views / "s").exists()
    assert own_site.build(rules=rules_in(str(refusal.value))).warnings == []
    (band,) = own_site.open().data_vars.values()
    assert (float(band.min()), float(band.max())) == pytest.approx((least, most), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "pixels", "rules"),
    [
        ("MOD13Q1.A2020001_NDVI", with_fill(ramp(1000, 9000), -32768), []),
        ("MOD13Q1.A2020001_NDVI", ramp(300, 800), []),
        ("MOD10A1.A2020001_NDSI_Snow_Cover", with_fill(ramp(0, 1, "uint8"), 250), []),
        ("ndvi_2020", with_fill(ramp(0.1, 0.9, "float32"), 0), [{"nodata": "none"}]),
        ("ndvi_2020", ramp(200, 900), [{"valid": [-10_000, 10_000]}]),
    ],
)
def test_an_odd_record_that_is_read_rightly_builds(own_site, name, pixels, rules):
    save(own_site / f"{name}.tif", pixels)
    assert own_site.build(rules=rules).warnings == []


def test_one_scene_of_another_type_is_found_among_many(own_site):
    for year in range(1990, 2020):
        save(
            own_site / f"ndvi_{year}.tif", ramp(1000, 9000, "float32" if year == 2003 else "int16")
        )
    with pytest.raises(InputError, match=r"In ndvi_2003\.tif"):
        own_site.build()


def test_a_band_that_nothing_names_stops_it_until_it_is_named_or_ignored(own_site):
    bands = [ramp(8000, 20_000, "uint16")] * 3
    save(own_site / "LC08_190025_20200701.tif", bands, ["SR_B4", "SR_QA_AEROSOL", "cloud_mask"])
    with pytest.raises(InputError, match="with the bands cloud_mask") as refusal:
        own_site.build()
    own_site.build(rules=rules_in(str(refusal.value)))
    assert list(own_site.open()) == ["red"]
    own_site.build(rules=[{"bands": ["green", None, "nir"]}])
    assert list(own_site.open()) == ["green", "nir08"]


def test_two_layers_for_one_day_and_band_stop_it(own_site):
    for name in ("MOD13Q1.A2020001_NDVI.tif", "old/MOD13Q1.A2020001_NDVI.tif"):
        save(own_site / name, ramp(1000, 9000))
    with pytest.raises(InputError, match=r"old/MOD13Q1.* are both read as NDVI.*`exclude`"):
        own_site.build()
    assert own_site.build(exclude=["old"]).warnings == []


@pytest.mark.parametrize(
    ("lows", "outcome"),
    [
        ({"N0301_2021": 200, "N0400_2022": 1200}, None),
        ({"N0301_2021": 3000}, None),
        ({"2021": 200, "2022": 1200}, None),
        ({"2021": 1200}, "is a guess"),
        ({"2022": 1200}, "is a guess"),
        ({"N0400_2022": 200}, "taken the 1000 off"),
        ({"2021": 200, "2022": 200}, "taken the 1000 off"),
        ({"2021": 1200, "2022": 1200}, "stored alike"),
    ],
)
def test_sentinel_2s_offset_is_held_against_the_darkest_pixels(own_site, lows, outcome):
    for name, low in lows.items():
        save(own_site / f"T33TVM_{name}0701_B04_10m.tif", ramp(low, low + 1000, "uint16"))
    if outcome in (None, "is a guess"):
        assert [outcome in each for each in own_site.build().warnings] == [True] * bool(outcome)
    else:
        with pytest.raises(InputError, match=f"{outcome}.*offset: 0"):
            own_site.build()
    assert not any("1000" in each for each in own_site.build(rules=[{"offset": 0}]).warnings)


def test_guesses_gaps_and_unmasked_scenes_are_warned_of(own_site):
    for day in (20160601, 20160701, 20160801, 20200801):
        save(own_site / f"field_{day}_B04.tif", ramp(200, 900, "uint16"))
    guess, gap = own_site.build().warnings
    assert "by the name of its band alone" in guess
    assert "no scene from 2016-08-01 to 2020-08-01" in gap
    save(own_site / "field_20160601_SCL.tif", ramp(4, 4, "uint8"))
    assert "3 scenes of sentinel-2-l2a" in own_site.build().warnings[0]


def test_an_outline_must_meet_the_rasters_which_must_lie_on_one_side_of_the_date_line(own_site):
    save(own_site / "ndvi_2020.tif", ramp(1000, 9000))
    with pytest.raises(InputError, match=r"outline lies at longitude 13\.7.*the rasters at"):
        own_site.build(area=save_outline(own_site.root / "a.geojson", 20, 30))
    for year, west in ((2020, 179), (2021, -180)):
        grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.1, 0, west, 0, -0.1, -16)}
        save(own_site / f"ndvi_{year}.tif", ramp(1000, 9000), **grid)
    with pytest.raises(InputError, match="180th meridian"):
        own_site.build()


def test_opening_a_folder_that_was_never_built_warns_of_the_same(own_site):
    save(own_site / "ndvi_2020.tif", ramp(1000, 9000, "float32"))
    with pytest.warns(UserWarning, match="index cannot have"):
        assert np.isnan(earthrecord.open_view(own_site.folder).NDVI).all()


@pytest.mark.slow
def test_a_dry_run_prints_the_reading_and_the_pairs_and_writes_no_view(own_site):
    for day, product in ((2020001, "MOD"), (2020009, "MYD")):
        save(own_site / f"{product}13Q1.A{day}_NDVI.tif", with_fill(ramp(-1000, 8900), -3000))
    own_site.build(altered={"type": "Terra NDVI", "scale": 0.5}, dry_run=True)
    arguments = (own_site.root / "benchmark.yaml", "--data-dir", own_site.root / "data")
    said = " ".join(command("build", *arguments, "--dry-run").stdout.split())
    assert "NDVI 2 2020-01-01 2020-01-09 DN x 0.0001 - 70% 0.2 0.89 Aqua, Terra" in said
    assert "q-altered: 1 scene of Terra changed" in said
    assert not own_site.views.exists()


def test_a_scale_that_may_be_a_divisor_must_be_stated(own_site):
    save(own_site / "a_2020.tif", ramp(1000, 4000), scale=(10_000, 0))
    rules = [{"match": "{band}_{year}"}]
    with pytest.raises(InputError, match="a number to divide by") as refusal:
        own_site.build(rules=rules)
    own_site.build(rules=rules + rules_in(str(refusal.value)))
    assert float(own_site.open().a.max()) == pytest.approx(0.4)


def test_codes_are_sampled_from_the_pixels_and_not_from_averaged_overviews(own_site):
    codes = np.tile(np.array([0, 200], "uint8"), (600, 300))
    name = "MCD12Q1.A2020001_LC_Type1.tif"
    save(own_site / name, codes, driver="COG", blocksize=128, resampling="average")
    assert "100" not in own_site.build().readings["s"].replace("100%", "")


def test_an_index_among_the_bands_of_a_cube_is_not_left_unmasked(own_site):
    cube(NDVI=(0.1, 0.9), B8A=(0.1, 0.4), SCL=(4, 4)).to_netcdf(own_site / "a.nc")
    with pytest.raises(InputError, match="no cloud would be masked"):
        own_site.build()


def test_an_index_beside_a_quality_band_needs_its_product(own_site):
    save(own_site / "NDVI_2020-07-01.tif", ramp(1000, 9000))
    save(own_site / "SCL_2020-07-01.tif", with_fill(ramp(4, 4, "uint8"), 9))
    with pytest.raises(InputError, match=r"no cloud would be masked.*\{product: sentinel-2-l2a\}"):
        own_site.build()
    own_site.build(rules=[{"product": "sentinel-2-l2a"}])
    assert int(own_site.open().NDVI.count()) == 70


@pytest.mark.parametrize("clip", [False, True])
def test_what_a_files_own_mask_hides_is_not_read_and_its_nodata_still_counts(own_site, clip):
    pixels = with_fill(ramp(5000, 5000), -1)
    pixels[3] = 77
    with rasterio.open(save(own_site / "ndvi_2020.tif", pixels, nodata=77), "r+") as raster:
        raster.write_mask(pixels != -1)
    keys = {"area": save_outline(own_site.root / "a.geojson", 0, 10), "clip": clip}
    with pytest.raises(InputError, match=r"mask of its own.*\{nodata: -1\}"):
        own_site.build(**keys)
    own_site.build(rules=[{"nodata": -1}], **keys)
    assert (int(own_site.open().NDVI.count()), "nodata -1 and 77" in own_site.readme()) == (
        60,
        True,
    )
