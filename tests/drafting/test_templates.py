"""Each template's references, on ground that the test chooses."""

import re
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from rasterio.warp import transform

from earthrecord.drafting import TEMPLATES, Case, Field, Template, loading
from earthrecord.errors import InputError
from earthrecord.scoring import INSUFFICIENT_EVIDENCE, score_run
from support.invented_records import (
    answers,
    drafted,
    greening,
    write_landsat,
    write_modis,
    write_sites,
)
from support.rasters import save

CLOUD = 5896


def pixels_of(question, raster):
    """Select the pixels of a question's plot as an agent would, from its words."""
    with rasterio.open(raster) as file:
        x, y = file.xy(*np.indices(file.shape).reshape(2, -1))
        lons, lats = np.reshape(transform(file.crs, "EPSG:4326", x, y), (2, *file.shape))
    box = re.search(
        r"longitude (\S+) to (\S+) and latitude (\S+) to (\S+)\.", question.spec.question
    )
    west, east, south, north = map(float, box.groups()) if box else (-180, 180, -90, 90)
    return (lons >= west) & (lons <= east) & (lats >= south) & (lats <= north)


def is_true(question, **truth):
    scores = score_run(question.spec.reference_line(), truth)
    return all(scores["field_scores"][name] == 1 for name in truth)


def test_a_plot_is_found_from_the_words_of_its_question(tmp_path):
    site = write_modis(tmp_path / "site", greening)
    result = drafted(site, "trend")
    assert any(question.terms.plots for question in result.questions)
    for question in result.questions:
        share_greening = pixels_of(question, site / "ndvi.tif")[:, :3].sum()
        share_greening /= pixels_of(question, site / "ndvi.tif").sum()
        assert is_true(question, rate=0.1 * share_greening)


def lake(year, side=40):
    """A lake in the northern rows, which loses one row of thirty each year from 1990."""
    is_water = np.broadcast_to(np.arange(side)[:, None] < 30 - (year - 1990), (side, side))
    # Clear water is often corrected to below zero in near infrared.
    return [np.where(is_water, *pair) for pair in ((0.05, 0.1), (0.03, 0.12), (-0.004, 0.3))]


def test_water_with_negative_reflectance_is_still_water(tmp_path):
    site = write_landsat(tmp_path / "site", lake, range(1990, 1996))
    result = drafted(site, "water_area")
    for question in result.questions:
        is_water = lake(question.terms.years[0])[2] < 0
        pixels = (is_water & pixels_of(question, min(site.iterdir()))).sum()
        assert question.spec.fields[0].reference == pytest.approx(pixels * 0.0009, rel=0.01)


def test_areas_are_those_of_the_ground_and_not_of_the_projection(tmp_path):
    # At 60 degrees north, Mercator doubles every length.
    grid = {"crs": "EPSG:3857", "transform": rasterio.Affine(60, 0, 1e6, 0, -60, 8_399_738)}
    site = write_landsat(tmp_path / "site", lake, [1990, 1991], **grid)
    question = drafted(site, "water_area", count=1).questions[0]
    pixels = (
        (lake(question.terms.years[0])[2] < 0) & pixels_of(question, min(site.iterdir()))
    ).sum()
    assert question.spec.fields[0].reference == pytest.approx(pixels * 0.0009, rel=0.01)


def test_bright_salt_is_not_counted_as_water(tmp_path):
    def salt_pan(year):
        return [
            np.where(lake(year)[2] < 0, *pair) for pair in ((0.6, 0.1), (0.6, 0.12), (0.5, 0.3))
        ]

    with pytest.raises(InputError, match="No question could be drafted"):
        drafted(write_landsat(tmp_path / "site", salt_pan, [1990, 1991]), "water_area")


def test_a_sample_of_the_pixels_gives_references_that_hold_for_all(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_MOST_POINTS", 2000)
    is_water = np.random.default_rng(0).random((120, 120)) < np.linspace(0.1, 0.8, 120)

    def ponds(_year):
        return [np.where(is_water, *pair) for pair in ((0.05, 0.1), (0.03, 0.12), (0.01, 0.3))]

    site = write_landsat(tmp_path / "site", ponds, range(1990, 1993))
    result = drafted(site, "water_area", count=4)
    assert "one in 9" in result.sites[0].record
    for question in result.questions:
        pixels = (is_water & pixels_of(question, min(site.iterdir()))).sum()
        assert is_true(question, area_km2=pixels * 0.0009)


def cloudy_in_1993(year):
    return CLOUD if year == 1993 else 5440


def unanswerable(result):
    return [q for q in result.questions if q.spec.fields[0].reference == INSUFFICIENT_EVIDENCE]


@pytest.fixture
def lake_with_a_gap(tmp_path):
    return write_landsat(tmp_path / "site", lake, range(1990, 2000), qa=cloudy_in_1993)


def test_only_a_year_that_nothing_saw_is_unanswerable(lake_with_a_gap):
    result = drafted(lake_with_a_gap, "water_area", "water_change", "contrast", count=12)
    (question,) = unanswerable(result)
    assert 1993 in (*question.terms.years, *(question.terms.earlier or ()))
    assert question.spec.question.endswith("Go by what the Landsat 5 record shows.")
    assert question.spec.conclusion is None  # a sign rule would never accept the abstention
    assert result.guessing["always abstain"] == round(100 / len(result.questions), 1)


@pytest.mark.parametrize("name", ["MOD11A2.A1993193.h19v04.061_LST_Day_1km.tif", "photo.tif"])
def test_it_is_not_if_the_view_has_a_raster_that_may_show_it(lake_with_a_gap, name):
    save(lake_with_a_gap / name, np.full((40, 40), 15_000, "uint16"))
    result = drafted(lake_with_a_gap, "water_area", "water_change", "contrast", count=12)
    assert len(result.questions) >= 10
    assert not unanswerable(result)


def burnt_in_2012(year, _satellite):
    return 0.8 - 0.4 * (year >= 2012) * max(0, 1 - (year - 2012) / 7)


def test_a_fall_is_dated_and_so_is_its_recovery(tmp_path):
    result = drafted(write_modis(tmp_path / "site", burnt_in_2012), "loss_year", "recovery")
    by_template = {question.template: question for question in result.questions}
    assert is_true(by_template["loss_year"], year=2012, drop=0.4)
    years_needed = np.ceil(7 * by_template["recovery"].terms.percent / 100)
    assert is_true(by_template["recovery"], year=str(2012 + int(years_needed)))


def test_the_rest_of_a_fall_from_before_the_period_is_not_asked_about(tmp_path):
    def after_the_fall(draws):
        return Case(
            "NDVI", draws.plot(), draws.months, range(2013, 2019), threshold=0.15, percent=10
        )

    site = write_modis(tmp_path / "site", lambda year, _: 0.8 - 0.5 * (year >= 2012))
    with pytest.raises(InputError, match="no clear answer"):
        drafted(site, templates=[replace(TEMPLATES["loss_detected"], draw=after_the_fall)])


def test_a_season_that_the_record_ends_in_is_not_used(tmp_path):
    site = write_modis(tmp_path / "site", lambda year, _: 0.5 - 0.2 * (year == 2022))
    with rasterio.open(site / "ndvi.tif", "r+") as file:
        late = [f"{name[:9]}2022{int(name[13:]) + 100}" for name in file.descriptions[-6:]]
        names = [*file.descriptions[:-5], *late[1:3], file.descriptions[-3], *late[4:]]
    for path in site.iterdir():
        with rasterio.open(path, "r+") as file:
            file.descriptions = names
    result = drafted(site, "difference")
    summers = [question for question in result.questions if 6 in question.terms.months]
    assert summers
    assert all(question.terms.years[1] < 2022 for question in summers)


def test_images_that_were_stretched_one_by_one_are_refused(tmp_path):
    for year in range(2001, 2013):
        image = np.random.default_rng(year).random((8, 8), "float32")
        save(tmp_path / f"site/ndvi_{year}.tif", (image - image.min()) / np.ptp(image))
    rules = [{"match": "ndvi_{year}", "band": "NDVI", "nodata": "none"}]
    sites = write_sites(tmp_path / "sites.yaml", s={"folder": "site", "rules": rules})
    with pytest.raises(InputError, match=r"NDVI runs from exactly 0 to 1 on .* stretched"):
        drafted(sites)


def test_a_method_of_ones_own_votes_and_can_veto(tmp_path):
    def always_down(_reading, _case):
        return {"direction": "decrease"}

    trend = TEMPLATES["trend"]
    mine = replace(trend, families={**trend.families, "mine": [always_down]})
    with pytest.raises(InputError, match="the methods disagree"):
        drafted(write_modis(tmp_path / "site", greening), templates=[mine])


def test_a_template_of_ones_own_is_data_and_small_functions(tmp_path):
    def draw(draws):
        years = draws.period("NDVI", 5, 10)
        return years and Case("NDVI", draws.plot(), draws.months, years)

    def from_the_means(reading, case):
        return {"range": np.ptp(reading.means(case.years))}

    def from_the_pixels(reading, case):
        return {"range": np.ptp(reading.images(case.years).mean(axis=1))}

    template = Template(
        name="spread",
        task="Compare",
        wording="By how much do the {months} means of {index} of {area} from {years} range?",
        fields=[Field("range", "num", tolerance=0.005)],
        draw=draw,
        families={"means": [from_the_means], "pixels": [from_the_pixels]},
    )
    site = write_modis(tmp_path / "site", lambda year, _: 0.3 + 0.02 * (year - 2003))
    result = drafted(site, templates=[template], count=3)
    expected = [0.02 * (q.terms.years[1] - q.terms.years[0]) for q in result.questions]
    assert [answer["range"] for answer in answers(result)] == pytest.approx(expected, abs=0.003)
