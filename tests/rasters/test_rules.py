"""What the providers' rules, and a site's own, make of names and numbers."""

import numpy as np
import pytest

from earthrecord.errors import InputError
from earthrecord.rasters.identify import Clues, identify
from earthrecord.rasters.products import PRODUCTS, QUANTITIES
from earthrecord.rasters.rules import PROVIDER_RULES
from support.rasters import days_of, ramp, rules_in, save

NAMES = """
LC08_L2SP_176034_20150521_20200909_02_T1_SR_B4 | landsat-c2-l2 | Landsat 8 | 2015-05-21 | red
LT05_L2SP_176034_19840515_20200918_02_T1_SR_B4 | landsat-c2-l2 | Landsat 5 | 1984-05-15 | nir08
LC08_CU_003009_20180708_20210504_02_SR_B5 | landsat-c2-l2 | Landsat 8 | 2018-07-08 | nir08
LC08_200030_20180708_SR_B5 | landsat-c2-l2 | Landsat 8 | 2018-07-08 | nir08
LC08_L1TP_013032_20180131_20180207_01_T1_B11 | landsat-l1 | Landsat 8 | 2018-01-31 | lwir12
LC08_L1TP_034032_20160707_20170221_01_T1_sr_band4 | landsat-sr | Landsat 8 | 2016-07-07 | red
LC80340322016205LGN00_sr_band4 | landsat-sr | Landsat 8 | 2016-07-23 | red
LT52240631988227CUB02_B4 | landsat-l1 | Landsat 5 | 1988-08-14 | nir08
LE71700551999255AGS00_NDVI | landsat-scenes | Landsat 7 | 1999-09-12 | NDVI
HLS.L30.T30TXN.2019112T104812.v2.0.B05 | hls | Landsat | 2019-04-22 | nir08
HLS.S30.T30TXN.2019113T105621.v2.0.B05 | hls | Sentinel-2 | 2019-04-23 | rededge1
HLS.S30.T30TXN.2019113T105621.v2.0.B11 | hls | Sentinel-2 | 2019-04-23 | swir16
HLSL30.020_B05_doy2021188_aid0001_10N | hls | Landsat | 2021-07-07 | nir08
S2A_32TNS_20220714_0_L2A/nir | sentinel-2-l2a | Sentinel-2A | 2022-07-14 | B08
S2B_T32TNS_20210714T104622_L2A_B04 | sentinel-2-l2a | Sentinel-2B | 2021-07-14 | B04
S2B_MSIL1C_20220714T104619_N0400_R051.SAFE/T32TNS_20220714T104619_B10 | sentinel-2-l1c | Sentinel-2B | 2022-07-14 | B10
2022-07-08-00:00_2022-07-08-23:59_Sentinel-2_L2A_B04_(Raw) | sentinel-2-l2a | Sentinel-2 | 2022-07-08 | B04
MYD13A3.A2022032.h09v06.061_1_km_monthly_EVI | modis-13A3-061 | Aqua | 2022-02-01 | EVI
MOD13C1_Rely_2016_017 | modis-13C1-061 | Terra | 2016-01-17 | pixel_reliability
MOD09A1.A2017193.h18v04.006.2017202035302_sur_refl_b02 | modis-09A1-061 | Terra | 2017-07-12 | nir08
MOD11A2.061_QC_Day_doy2020009_aid0001 | modis-11A2-061 | Terra | 2020-01-09 | QC_Day
VNP13A1.001__500_m_16_days_EVI2_doy2012353_aid0001 | VNP13A1 | Suomi NPP | 2012-12-18 | EVI2
MCD12Q1.061_LC_Type1_doy2019001_aid0001 | MCD12Q1 |  | 2019-01-01 | LC_Type1
ESA_WorldCover_10m_2021_v200_N48E009_Map | esa-worldcover |  | 2021-01-01 | map
ndvi_2015 | indices |  | 2015-01-01 | NDVI
NDVI-20150117 | indices |  | 2015-01-17 | NDVI
evi2_2015-06 | indices |  | 2015-06-01 | EVI2
Landsat8_NBR_2015_200 | indices | Landsat 8 | 2015-07-19 | NBR
2015_ndvi | indices |  | 2015-01-01 | NDVI
March_2015_NDVI | indices |  | 2015-03-01 | NDVI
2015/03/NDVI | indices |  | 2015-03-01 | NDVI
2015-03-12/NDVI_2015 | indices |  | 2015-03-12 | NDVI
download_2021-03-12/NDVI_2015 | indices |  | 2015-01-01 | NDVI
""".strip().splitlines()  # noqa: E501


@pytest.mark.parametrize("line", NAMES, ids=lambda line: line.split()[0])
def test_a_providers_name_gives_product_satellite_day_and_band(line):
    name, *expected = (part.strip() for part in line.split("|"))
    found = identify(Clues(f"{name}.tif"))
    assert [found.collection, found.satellite, str(found.day), found.band] == expected


@pytest.mark.parametrize(
    "name",
    [
        "ndvi_anomaly_2015",
        "delta_ndvi_2015",
        "ndvi_2015_std",
        "dNBR_2015",
        "anomaly_ndvi_2015",
        "S2_TOA/20220714T104619_20220714T104622_T32TNS_B4",
        "ndvi_2001_2020",
        "ndvi_03-04-2015",
        "ndvi_2015_400",
        "Landsat_scene_20180131_B11",
        "LC08_200030_20180708_B4",
        "HLS.L30.T30TXN.2019112T104812.v2.0.B11",
        "MOD13C1_NDVI_std_2016_001",
        "MOD13Q1_NDVI_EVI_2016_001",
    ],
)
def test_a_name_that_could_mean_something_else_is_not_read(name):
    found = identify(Clues(f"{name}.tif"))
    assert not (found.collection and found.day and found.band)


def test_every_rule_fits_its_example_and_the_example_is_placed():
    for rule in PROVIDER_RULES:
        assert rule.pattern is None or rule.capture(rule.example) is not None, rule.example
        found = identify(Clues(f"{rule.example}.tif", bands_in_file=len(rule.bands) or 1))
        assert found.collection in PRODUCTS
        assert bool(found.day and found.band) != rule.is_derived, rule.example


def test_every_spelling_and_mask_names_a_band_of_its_product():
    for product in PRODUCTS.values():
        bands = {*product.codings, *product.code_fills}
        spelled = {band for each in product.spellings for band in each["names"].values()}
        assert spelled | set(product.colours.values()) <= bands
        assert {mask.band for mask in product.masks} <= set(product.code_fills)
        assert {coding.quantity for coding in product.codings.values()} <= set(QUANTITIES)


def test_a_sites_rule_says_all_of_an_unknown_product_and_travels_with_the_view(own_site):
    for day in ("03.04.2015", "19.04.2015"):
        save(own_site / f"lai/{day}.tif", [[10, 20, 255, 40]])
        save(own_site / f"flags/{day}.tif", [[0, 2, 0, 1]])
    own_site.build(
        rules=[
            {"match": "{band}/{day}.{month}.{year}.tif", "product": "my-lai", "satellite": "terra"},
            {"for_bands": ["lai"], "scale": 0.1, "offset": 1, "nodata": 255, "units": "m2/m2"},
            {"mask": {"band": "flags", "bits": [1]}},
        ],
        altered={"satellite": "Terra", "band": "lai", "scale": 2, "from": 2015},
    )
    cube = own_site.open()
    assert (days_of(cube), cube.collection) == (["2015-04-03", "2015-04-19"], "my-lai")
    np.testing.assert_array_equal(cube.lai[0, 0], [2, np.nan, np.nan, 5])
    np.testing.assert_array_equal(own_site.open("q-altered").lai[0, 0], [4, np.nan, np.nan, 10])
    assert "nodata 255; m2/m2 = DN x 0.1 +1" in own_site.readme()
    assert "clear if it has none of the bits 1" in own_site.readme()


def test_a_sites_rule_beats_a_providers_and_layers_csv_beats_both(own_site):
    for day in (2020001, 2020017):
        save(own_site / f"MOD13Q1.A{day}_NDVI.tif", ramp(100, 900))
    (own_site / "layers.csv").write_text(
        "file,date,satellite\nMOD13Q1.A2020017_NDVI.tif,2020-01-25,x\n"
    )
    own_site.build(rules=[{"satellite": "Aqua", "scale": 0.001}])
    cube = own_site.open()
    assert (days_of(cube), list(cube.satellite.values)) == (
        ["2020-01-01", "2020-01-25"],
        ["Aqua", "x"],
    )
    assert float(cube.NDVI.max()) == pytest.approx(0.9)


def test_a_rule_can_hold_for_some_days_and_the_readme_tells_them_apart(own_site):
    save(own_site / "T33TVM_20200701T100000_B04_10m.tif", ramp(200, 900, "uint16"))
    save(own_site / "T33TVM_20210701T100000_B04_10m.tif", ramp(1200, 1900, "uint16"))
    result = own_site.build(rules=[{"from": 2021, "offset": -0.1}])
    np.testing.assert_allclose(*own_site.open().B04, atol=2e-4)
    assert "from 2021-07-01 to 2021-07-01 | EPSG:32633" in own_site.readme()
    assert ("x 0.0001 -0.1" in own_site.readme(), "Subtract" in own_site.readme()) == (True, False)
    assert result.warnings == []


def test_a_files_own_scale_counts_unless_it_only_repeats_the_products(own_site):
    save(own_site / "MOD13Q1.A2020001_NDVI.tif", ramp(50, 250, "uint8"), scale=(0.004, -0.1))
    save(own_site / "MOD13Q1.A2020017_NDVI.tif", ramp(1000, 9000), scale=(10_000, 0))
    save(own_site / "MOD13Q1.A2020033_NDVI.tif", ramp(0.1, 0.9, "float32"), scale=(1e-4, 0))
    own_site.build()
    np.testing.assert_allclose(own_site.open().NDVI.max(["x", "y"]), 0.9, rtol=1e-5)


@pytest.mark.parametrize(
    ("names", "descriptions", "days"),
    [
        (["rain_2015-06", "rain_2015-07"], None, ["2015-06-01", "2015-07-01"]),
        (["p7_20150603_v1", "p8_20150704_v1"], None, ["2015-06-03", "2015-07-04"]),
        (["t_06-13-2015", "t_07-04-2015"], None, ["2015-06-13", "2015-07-04"]),
        (["MOD10A2.A2022033.h09v05.061.2022042050729_Snow"], None, ["2022-02-02"]),
        (
            ["CHELSA_pr_01_2010_V.2.1", "CHELSA_pr_02_2010_V.2.1"],
            None,
            ["2010-01-01", "2010-02-01"],
        ),
        (["X_b01_2015001_aid0001", "X_b02_2015001_aid0001"], None, ["2015-01-01"]),
        (["SR/t1/2015-06-03", "SR/t2/2015-06-03"], None, ["2015-06-03"]),
        (["Greenup_0_doy2015001", "Greenup_1_doy2015001"], None, ["2015-01-01"]),
        (["QA/2015-06-03", "SR/2015-06-03"], None, ["2015-06-03"]),
        (["2015/forest", "2016/forest"], None, ["2015-01-01", "2016-01-01"]),
        (["rain"], ["X2015.06.03", "X2015.07.04"], ["2015-06-03", "2015-07-04"]),
        (["scene_2015", "scene_2016"], ["VV", "VH"], ["2015-01-01", "2016-01-01"]),
        (["nir"], ["LT50350321984108XXX01", "LT50350321984140PAC00"], ["1984-04-17", "1984-05-19"]),
    ],
)
def test_the_rule_that_a_warning_proposes_places_the_files(own_site, names, descriptions, days):
    for name in names:
        save(own_site / f"{name}.tif", [ramp(1, 99)] * len(descriptions or [1]), descriptions)
    (warning,) = own_site.build().warnings
    assert f"{names[0]}.tif" in warning
    with pytest.raises(InputError, match="rules:"):
        own_site.open()
    own_site.build(rules=rules_in(warning))
    assert days_of(own_site.open()) == days


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"match": "a_{yaer}"}, "Did you mean 'year'"),
        ({"match": "{year}_{year}"}, "pattern cannot be used"),
        ({"match": "{month}"}, "needs a {year}"),
        ({"regex": "("}, "pattern cannot be used"),
        ({"scael": 2}, "Did you mean 'scale'"),
        ({"product": "landsat-c2-12"}, "'landsat-c2-l2' is"),
        ({"mask": {"band": "qa"}}, "either `clear`"),
        ({"from": "last year"}, "last year"),
    ],
)
def test_a_mistake_in_a_rule_is_named_with_its_line(own_site, rule, said):
    with pytest.raises(InputError, match=f"line [67].*{said}"):
        own_site.build(rules=[rule])


def test_a_rule_that_fits_nothing_is_pointed_out(own_site):
    save(own_site / "ndvi_2015.tif", ramp(1000, 9000))
    (warning,) = own_site.build(rules=[{"match": "ndiv_*", "scale": 2}]).warnings
    assert "line 6: this rule fits no raster" in warning


def test_a_rule_for_some_days_or_bands_names_only_those(own_site):
    for year in (2010, 2015):
        save(own_site / f"green_{year}.tif", ramp(1000, 9000))
    save(own_site / "MOD13Q1_EVI_2020-01-01.tif", [ramp(1000, 9000)] * 2, ["A2009001", "A2020001"])
    own_site.build(
        rules=[
            {"match": "green_{year}", "band": "NDVI"},
            {"match": "green_*", "to": 2012, "satellite": "Landsat 5"},
            {"for_bands": ["NDVI"], "satellite": "Landsat 8"},
            {"from": 2019, "ignore": True},
        ]
    )
    assert list(own_site.open("s", "indices").satellite.values) == ["Landsat 5", "Landsat 8"]
    modis = own_site.open("s", "modis-13Q1-061")
    assert (days_of(modis), list(modis.satellite.values)) == (["2009-01-01"], ["Terra"])


def test_layers_csv_finds_files_below_it_in_any_case_and_names_rows_that_find_none(own_site):
    for year in (2015, 2016):
        save(own_site / f"ndvi/NDVI_{year}.tif", ramp(1, 99))
    rows = [
        "file,date",
        "ndvi/ndvi_2015.tif,2015-07-15",
        r"ndvi\NDVI_2016,2016-07-15",
        "b,2017-01-01",
    ]
    (own_site / "layers.csv").write_text("\n".join(rows))
    (warning,) = own_site.build(placebo=True).warnings
    assert "layers.csv, line 4" in warning
    assert days_of(own_site.open()) == ["2015-07-15", "2016-07-15"]
    assert (own_site.views / "q-placebo/layers.csv").read_text().count("-07-15") == 1


def test_a_description_gives_the_day_where_the_name_has_only_the_year(own_site):
    for year in (2015, 2016):
        save(own_site / f"ndvi_{year}.tif", ramp(1000, 9000), [f"{year}_07_12_NDVI"])
    own_site.build(altered={"band": "NDVI", "scale": 0.5, "from": "2016-07-01"})
    assert days_of(own_site.open()) == ["2015-07-12", "2016-07-12"]
