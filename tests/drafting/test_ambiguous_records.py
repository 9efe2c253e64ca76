"""Records on which methods can agree and still be wrong, or a wording can mean two things."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
import rasterio

from earthrecord.drafting import TEMPLATES, Case
from earthrecord.errors import InputError
from support.invented_records import answers, drafted, write_modis, write_scene, write_sites
from support.rasters import save

NOISE = np.random.default_rng(0)
CLOUD = 22280


def only(name, years, earlier=None, *, index="NDVI", **terms):
    """Make a template draw one case, about the whole study area."""

    def draw(draws):
        plot = next(plot for plot in iter(draws.plot, None) if plot.is_whole)
        return Case(index, plot, draws.months, years, earlier, **terms)

    return [replace(TEMPLATES[name], draw=draw)]


def image(value, side=6):
    return (value + NOISE.normal(0, 0.003, (side, side))).astype("float32")


def vegetation(ndvi, side=6):
    red = np.full((side, side), 0.04)
    return [red, red, red * (1 + ndvi) / (1 - ndvi)]


def water(columns):
    is_water = np.broadcast_to(np.arange(30) < columns, (30, 30))
    return [np.where(is_water, *pair) for pair in ((0.05, 0.1), (0.03, 0.12), (0.01, 0.3))]


def summer(year):
    return [date(year, month, 15) for month in (6, 7, 8)]


def test_a_monthly_image_stands_for_its_month_and_not_for_its_first_day(tmp_path):
    by_month = [0.2, 0.2, 0.25, 0.4, 0.6, 0.76, 0.8, 0.62, 0.45, 0.3, 0.22, 0.2]
    for year in range(2010, 2014):
        for month, ndvi in enumerate(by_month, start=1):
            save(tmp_path / f"site/MODIS_NDVI_{year}-{month:02}.tif", image(ndvi))
    result = drafted(tmp_path / "site", templates=only("peak_month", range(2010, 2014)), count=1)
    assert answers(result) == [{"month": 7}]


def test_the_study_area_is_not_just_what_the_finest_satellite_covers(tmp_path):
    is_corner = np.outer(np.arange(12) < 4, np.arange(12) < 4)

    def ndvi(year, _satellite):
        return 0.5 + (year - 2003) * np.where(is_corner, 0.01, -0.01)

    site = write_modis(tmp_path / "site", ndvi, satellites=["Terra"], side=12)
    for year in range(2003, 2023):
        write_scene(site, date(year, 7, 15), vegetation(0.5 + 0.01 * (year - 2003), 33))
    result = drafted(site, templates=only("trend", range(2005, 2020), threshold=0.01), count=1)
    assert answers(result) == [{"direction": "decrease", "rate": pytest.approx(-0.078, abs=0.005)}]
    assert result.questions[0].spec.question.endswith("Go by what the Terra record shows.")


def test_a_new_satellite_that_saw_what_the_old_one_missed_is_heard(tmp_path):
    for year in range(2017, 2023):
        for day in summer(year):
            qa = CLOUD if day > date(2022, 6, 20) else 21824
            write_scene(tmp_path / "site", day, vegetation(0.8), satellite="LC08", qa=qa)
    for step in range(5):
        day = date(2022, 6, 25) + timedelta(16 * step)
        write_scene(tmp_path / "site", day, vegetation(0.2), satellite="LC09", qa=21824)
    case = only("difference", range(2020, 2023), range(2017, 2020), threshold=0.03)
    with pytest.raises(InputError, match="the satellites disagree"):
        drafted(tmp_path / "site", templates=case)


def test_no_mean_is_asked_of_pixels_that_differ_much_in_size(tmp_path):
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(5, 0, 10, 0, -5, 70)}
    for year in range(2001, 2015):
        save(tmp_path / f"site/ndvi_{year}.tif", image(0.4 + 0.01 * (year - 2001)), **grid)
    with pytest.raises(InputError, match="differ so much in size"):
        drafted(tmp_path / "site", "trend")


def test_water_that_was_low_before_it_was_high_has_no_first_low_year(tmp_path):
    for year in range(1992, 2003):
        write_scene(tmp_path / "site", date(year, 7, 15), water(22 if 1995 <= year < 2000 else 5))
    case = only("water_fall_year", range(1996, 2003), index="NDWI", percent=50)
    with pytest.raises(InputError, match="no clear answer"):
        drafted(tmp_path / "site", templates=case)
    for file in (tmp_path / "site").glob("*_199[234]0715_*"):
        file.unlink()
    assert answers(drafted(tmp_path / "site", templates=case)) == [{"year": 2000}]


def test_water_that_comes_and_goes_within_the_season_has_no_area(tmp_path):
    for day, columns in zip(summer(2000), (24, 6, 6), strict=True):
        write_scene(tmp_path / "site", day, water(columns))
    with pytest.raises(InputError, match="the methods disagree"):
        drafted(tmp_path / "site", templates=only("water_area", range(2000, 2001), index="NDWI"))


def test_a_fall_that_goes_on_into_the_next_year_has_no_recovery(tmp_path):
    low = {2008: 0.65, 2009: 0.3, 2010: 0.4, 2011: 0.5, 2012: 0.6, 2013: 0.68, 2014: 0.77}
    site = write_modis(tmp_path / "site", lambda year, _: low.get(year, 0.8))
    with pytest.raises(InputError, match="no clear answer"):
        drafted(site, templates=only("recovery", range(2008, 2018), percent=60))


def test_a_question_says_to_leave_snow_out_where_there_is_some(tmp_path):
    for year in range(2000, 2012):
        for day in summer(year):
            is_snowy = day == date(2005, 6, 15)
            write_scene(tmp_path / "site", day, vegetation(0.6), qa=13600 if is_snowy else 5440)
    result = drafted(tmp_path / "site", "trend", count=1)
    assert "Leave out snow." in result.questions[0].spec.question


def test_two_records_of_unnamed_satellites_are_refused(tmp_path):
    for year in (2001, 2002):
        save(tmp_path / f"site/NDVI_{year}-07-15.tif", image(0.4))
        save(tmp_path / f"site/MODIS_NDVI_{year}-07-12.tif", image(0.5))
    with pytest.raises(InputError, match="do not say which satellites"):
        drafted(tmp_path / "site")


def test_yearly_images_beside_a_dated_scene_are_not_taken_for_january(tmp_path):
    for year in range(2001, 2015):
        save(tmp_path / f"site/ndvi_{year}.tif", image(0.4 + 0.01 * (year - 2001)))
    write_scene(tmp_path / "site", date(2010, 7, 15), vegetation(0.5))
    sites = write_sites(tmp_path / "sites.yaml", s={"folder": "site"})
    assert "mean yearly NDVI" in drafted(sites, "trend", count=1).questions[0].spec.question
