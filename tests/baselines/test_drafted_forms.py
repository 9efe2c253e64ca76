"""The baselines on the wordings that `earthrecord draft` adds to the sample's."""

import json
from statistics import fmean

import pytest

from earthrecord.baselines.program.main import main
from earthrecord.sample.sites import Lake, Plain

pytestmark = pytest.mark.slow

WATER = "How many square kilometres of open water did {} hold in June to August of 1990?"
WHOLE_LAKE = WATER.format("the study area")
PLOT = (
    " The plot is the pixels of the study area whose centres lie at longitude {} to {} and "
    "latitude {} to {}."
)
WEST_OF_THE_LAKE = PLOT.format("67.50", "67.60", "48.70", "48.90")
EAST_OF_THE_LAKE = PLOT.format("67.60", "67.70", "48.70", "48.90")


@pytest.fixture
def ask(sample_folder, capsys):
    def ask(site, question):
        main("careful", question, str(sample_folder / "views" / site))
        return json.loads(capsys.readouterr().out)

    return ask


def test_water_is_measured_in_square_kilometres_and_two_plots_add_up(ask):
    lake = Lake(0)
    whole_km2 = ask("lake", WHOLE_LAKE)["fields"]["area_km2"]
    halves_km2 = [
        ask("lake", WATER.format("the plot") + plot)["fields"]["area_km2"]
        for plot in (WEST_OF_THE_LAKE, EAST_OF_THE_LAKE)
    ]
    assert whole_km2 == pytest.approx(lake.area_ha(lake.water(1990)) / 100, rel=0.05)
    assert sum(halves_km2) == pytest.approx(whole_km2, rel=0.01)
    assert min(halves_km2) > whole_km2 / 3


@pytest.mark.parametrize(
    ("district", "edges"),
    [("northwest", (20.46, 20.5, 47.0, 47.03)), ("southeast", (20.5, 20.54, 46.97, 47.0))],
)
def test_single_years_are_compared_on_the_plot_alone(ask, district, edges):
    plain = Plain(0)
    pixels = plain.grid.mask(plain.districts[district])
    question = (
        "How does the mean June to August NDVI of the plot in 2024 differ from that in 2004? "
        f"Count a difference below 0.01 as no significant change.{PLOT.format(*edges)}"
    )
    difference = plain.summer_ndvi(2024, pixels) - plain.summer_ndvi(2004, pixels)
    expected = {"direction": "increase", "difference": pytest.approx(difference, abs=0.008)}
    assert ask("plain", question)["fields"] == expected


def test_a_season_may_be_one_month(ask):
    question = (
        "Did the mean {} NDVI of the study area change from 2005 to 2020, and at what "
        "least-squares rate? Count a rate below 0.01 per decade as no significant change."
    )
    fields = ask("plain", question.format("July"))["fields"]
    assert fields["direction"] == "increase"
    assert fields == ask("plain", question.format("July to July"))["fields"]


def test_the_lowest_year_comes_with_its_anomaly(ask):
    plain = Plain(0)
    means = {year: plain.summer_ndvi(year) for year in range(2007, 2017)}
    lowest = min(means, key=means.get)
    question = (
        "In which year from 2007 to 2016 was the mean June to August NDVI of the study area "
        "lowest, and how far did it lie from the mean of all those years?"
    )
    anomaly = pytest.approx(means[lowest] - fmean(means.values()), abs=0.008)
    assert ask("plain", question)["fields"] == {"year": lowest, "anomaly": anomaly}


@pytest.mark.parametrize(
    "closing",
    [
        " Leave out ground that no scene covers.",
        " Go by what the record shows.",
        " Where only one satellite saw a year, go by its record.",
        " Leave out ground that no scene covers. Go by what the Landsat 5 record shows.",
    ],
)
def test_a_harmless_closing_sentence_changes_nothing(ask, closing):
    question = WATER.format("the plot") + WEST_OF_THE_LAKE
    fields = ask("lake", question + closing)["fields"]
    assert fields["area_km2"] > 0
    assert fields == ask("lake", question)["fields"]


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        (WATER.format("the plot"), "does not know the form"),
        (WHOLE_LAKE + WEST_OF_THE_LAKE, "does not know the form"),
        (WHOLE_LAKE + " Use the pixels of 30 m.", "does not know the form"),
        (WHOLE_LAKE + " Go by what the record shows. Leave out ponds.", "does not know the form"),
        (
            WHOLE_LAKE.replace("square kilometres", "hectares") + WEST_OF_THE_LAKE,
            "does not know the form",
        ),
        (WATER.format("the plot") + PLOT.format(-10.5, -10.4, -3.2, -3.1), "lies in the plot"),
    ],
)
def test_it_abstains_unless_it_understands_every_sentence(ask, question, reason):
    result = ask("lake", question)
    assert result["fields"] == {}
    assert reason in result["method_summary"]
