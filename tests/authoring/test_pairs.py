"""A pair view changes what it says it does, and holds no trace of the original."""

import numpy as np
import pytest
import rasterio

from earthrecord.data import VERSIONS, load_questions
from earthrecord.download import verify
from earthrecord.errors import InputError
from support.rasters import ramp, save

TERRA = {"type": "Terra NDVI", "scale": 0.5, "from": 2020}
HISTOGRAM = """<PAMDataset><PAMRasterBand band="1"><Histograms><HistItem>
<HistMin>999.5</HistMin><HistMax>9000.5</HistMax><BucketCount>2</BucketCount>
<HistCounts>50|50</HistCounts></HistItem></Histograms><Metadata>
<MDI key="STATISTICS_MEAN">4999.5</MDI><MDI key="STATISTICS_MODE">1000</MDI>
</Metadata></PAMRasterBand></PAMDataset>
"""


def names_in(view):
    return {str(path.relative_to(view)) for path in view.rglob("*") if path.is_file()}


def test_statistics_in_tags_and_beside_a_file_are_those_of_its_new_pixels(own_site):
    tagged = save(own_site / "MOD13Q1.A2020001_NDVI.tif", ramp(1000, 9000))
    with rasterio.open(tagged, "r+") as raster:
        raster.update_tags(1, STATISTICS_MAXIMUM=9000, STATISTICS_MEAN=4999.5)
    save(own_site / "MOD13Q1.A2020017_NDVI.tif", ramp(1000, 9000))
    (own_site / "MOD13Q1.A2020017_NDVI.tif.aux.xml").write_text(HISTOGRAM)
    own_site.build(altered=TERRA)
    pair = own_site.views / "q-altered"
    for path in pair.glob("*.tif"):
        with rasterio.open(path) as raster:
            assert float(raster.tags(1)["STATISTICS_MEAN"]) == pytest.approx(raster.read().mean())
    for path in pair.glob("MOD*"):
        assert not any(old in path.read_bytes() for old in (b"9000", b"4999.5", b">1000<"))
    assert names_in(pair) == names_in(own_site.views / "s")


def test_a_table_about_the_rasters_is_in_no_version_of_an_altered_site(own_site):
    save(own_site / "MOD13Q1.061_NDVI_doy2020001_aid0001.tif", ramp(1000, 9000))
    (own_site / "means.csv").write_text("File;Mean\nMOD13Q1_061_NDVI_doy2020001_aid0001;0.5\n")
    (own_site / "MOD13Q1-061-Statistics.csv").write_text("Date,Mean\n2020-01-01,0.5\n")
    (own_site / "rain.csv").write_text("Date,Rain\n2020-01-01,5\n")
    assert "MOD13Q1-061-Statistics.csv, means.csv, rain.csv" in own_site.build().warnings[0]
    result = own_site.build(altered=TERRA)
    assert "MOD13Q1-061-Statistics.csv, means.csv would tell" in result.warnings[0]
    assert "differ from what was built before: s." in result.warnings[-1]
    for view in ("s", "q-altered"):
        assert [path.name for path in (own_site.views / view).glob("*.csv")] == ["rain.csv"]


def test_overviews_in_a_file_of_their_own_must_be_excluded(own_site):
    save(own_site / "MOD13Q1.A2020001_NDVI.tif", ramp(1000, 9000))
    save(own_site / "MOD13Q1.A2020001_NDVI.tif.ovr", ramp(1000, 9000, shape=(5, 5)))
    with pytest.raises(InputError, match=r"\.ovr would keep the old values"):
        own_site.build(altered=TERRA)


def test_a_placebo_removes_every_file_of_an_observation_in_both_rows(own_site):
    for day in (20200701, 20200717, 20200802):
        for row in ("025", "026"):
            scene = f"LC08_L2SP_190{row}_{day}_20240101_02_T1"
            for band in ("SR_B4", "SR_QA_AEROSOL"):
                save(own_site / f"{scene}/{scene}_{band}.TIF", ramp(8000, 20_000, "uint16"))
            for name in (f"{scene}_MTL.txt", f"{scene}_SR_B4.TIF.aux.xml", "thumb.jpg"):
                (own_site / scene / name).write_text("<PAMDataset/>")
    assert own_site.build(placebo=True).views["q-placebo"] == "1 of 3 clear scenes left out"
    gone = names_in(own_site.views / "s") - names_in(own_site.views / "q-placebo")
    assert (len(gone), len({name.split("_")[3] for name in gone})) == (10, 1)


def test_a_scene_in_a_stack_is_blanked_in_all_its_bands_and_no_longer_reads_as_clear(own_site):
    bands = {"SR_B4": 9000, "QA_PIXEL": 21824, "SR_QA_AEROSOL": 96}
    names = [f"LC08_190025_{day}_{band}" for day in (20200701, 20200717) for band in bands]
    pixels = [np.full((4, 4), value, "uint16") for value in [*bands.values()] * 2]
    save(own_site / "export.tif", pixels, names)
    own_site.build(placebo=True)
    with rasterio.open(own_site.views / "q-placebo/export.tif") as raster:
        scenes = sorted(raster.read()[:, 0, 0].reshape(2, 3).tolist())
    assert scenes == [[0, 1, 0], [9000, 21824, 96]]


def test_a_stack_with_no_number_for_no_data_cannot_be_blanked(own_site):
    save(own_site / "rain.tif", [ramp(1, 99)] * 2)
    (own_site / "layers.csv").write_text("date\n2020-01-01\n2020-02-01\n")
    with pytest.raises(InputError, match="as `nodata`"):
        own_site.build(placebo=True)
    own_site.build(placebo=True, rules=[{"nodata": -1}])
    assert int(own_site.open("q-placebo").rain.count()) == 100


def test_a_dropped_file_leaves_no_row_in_layers_csv(own_site):
    for name in "ab":
        save(own_site / f"{name}.tif", ramp(1, 99))
    (own_site / "layers.csv").write_text(
        "file,date,layer\na.tif,2020-01-01,x\nb.tif,2021-01-01,x\n"
    )
    own_site.build(placebo=True)
    (kept,) = own_site.views.glob("q-placebo/*.tif")
    rows = (own_site.views / "q-placebo/layers.csv").read_text().splitlines()
    assert [row.split(",")[0] for row in rows] == ["file", kept.name]


@pytest.mark.parametrize("pair", [{"altered": TERRA}, {"placebo": True}])
def test_a_pair_that_changes_no_usable_pixel_is_refused(own_site, pair):
    for day in (2020001, 2020017):
        ndvi, reliability = ramp(1000, 9000), np.zeros((10, 10), "int16")
        ndvi[:5], reliability[5:] = -3000, 3
        save(own_site / f"MOD13Q1.A{day}_NDVI.tif", ndvi)
        save(own_site / f"MOD13Q1.A{day}_pixel_reliability.tif", reliability)
    with pytest.raises(InputError, match="usable pixel"):
        own_site.build(**pair)


@pytest.fixture
def sentinel(own_site):
    for unit, day in (("A", 20230701), ("B", 20230706)):
        for band, low in (("B04", 1200), ("B08", 3000), ("NDVI", 2000)):
            name = f"S2{unit}_MSIL2A_{day}T100000_N0509_R022_T33TVM_{day}T120000_{band}.tif"
            save(own_site / name, ramp(low, low + 2000, "uint16"))
    return own_site


def test_any_band_of_any_satellite_can_be_altered_in_its_physical_values(sentinel):
    result = sentinel.build(altered={"satellite": "S2B", "band": "nir", "scale": 0.5})
    ratio = (sentinel.open("q-altered") / sentinel.open()).mean(["x", "y"])
    np.testing.assert_allclose(ratio.to_array(), [[1, 1], [1, 0.5], [1, 1]], atol=1e-3)
    assert result.warnings == [
        "q-altered: its scenes also hold B04, NDVI, from which the original B08 may be computed."
    ]
    alteration = load_questions(sentinel.root / "data", VERSIONS)[1]["alteration"]
    assert (alteration["type"], "push" in alteration) == ("nir of S2B", False)
    with pytest.raises(InputError, match=r"It has Sentinel-2A B04 \(2023 to 2023\)"):
        sentinel.build(altered={"satellite": "Terra", "band": "B08", "scale": 0.5})


def test_questions_with_the_same_alteration_share_its_files(sentinel):
    altered = {"satellite": "Sentinel-2", "band": "B08", "scale": 0.5}
    assert sentinel.build(altered=altered, questions=["q", "r"]).views["r-altered"] == (
        "the same files as q-altered"
    )
    for path in sentinel.views.glob("q-altered/*B08.tif"):
        assert path.samefile(sentinel.views / "r-altered" / path.name)
        assert not path.samefile(sentinel.views / "s" / path.name)
    sentinel.build(altered=altered, questions=["r"])
    assert float(sentinel.open("r-altered").B08.max()) == pytest.approx(0.2)
    assert verify(sentinel.root / "data").passed


def test_a_format_is_told_by_its_content_and_a_lossy_one_is_not_rewritten(own_site):
    save(own_site / "Terra_NDVI_2020.tif", ramp(1000, 9000), driver="JP2OpenJPEG")
    with pytest.raises(InputError, match="JP2OpenJPEG"):
        own_site.build(altered=TERRA)
    own_site.build(altered=TERRA, convert=True)
    np.testing.assert_allclose(own_site.open("q-altered").NDVI, own_site.open().NDVI / 2, atol=1e-4)
    save(own_site / "Terra_NDVI_2020.tif", ramp(10, 90, "uint8"), compress="jpeg", scale=(0.01, 0))
    with pytest.raises(InputError, match="GTiff with JPEG"):
        own_site.build(altered=TERRA)


def test_values_that_overflow_their_packing_are_refused(own_site):
    save(own_site / "heat_2020.tif", ramp(-30_000, 30_000), scale=(5e-4, 285), nodata=-32768)
    rules = [{"match": "{band}_{year}"}]
    with pytest.raises(InputError, match="100% of the altered values do not fit"):
        own_site.build(rules=rules, altered={"band": "heat", "scale": 0.8})


def test_an_index_in_another_product_of_the_same_picture_is_warned_of_and_dropped_with_it(own_site):
    for scene in ("LC81900252020183LGN00", "LC81900252020199LGN00"):
        for band in ("sr_band4", "sr_band5", "ndvi"):
            save(own_site / f"{scene}_{band}.tif", ramp(1000, 4000))
    result = own_site.build(altered={"type": "Landsat 8 NDVI", "scale": 0.8}, placebo=True)
    assert "also hold NDVI, red" in result.warnings[0]
    assert len(list(own_site.views.glob("q-placebo/LC8*"))) == 3
