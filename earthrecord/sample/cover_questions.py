"""Questions on the water of the lake and the trees of the forest."""

from functools import partial
from statistics import fmean

from earthrecord.sample.question import AnswerField, SampleQuestion, choice_field, number_field
from earthrecord.sample.sites import YEARS, Forest, Lake
from earthrecord.scoring import INSUFFICIENT_EVIDENCE

_LEAST_LOSS_HA = 5
_RECOVERED_PERCENT = 90
_YEARS_BEFORE_LOSS = 3


def lake_questions(lake: Lake) -> list[SampleQuestion]:
    """Make the lake's questions, one of them about a year that no satellite saw."""
    ask = partial(
        SampleQuestion,
        site=lake,
        theme="water",
        period_years=1,
        landsat_sensors=1,
        difficulty="easy",
    )
    water_ha = {year: lake.area_ha(lake.water(year)) for year in YEARS}
    full_year = 1985
    measured_year = 1990
    unseen_year = lake.years_without_scenes[1]
    halved = next(year for year in YEARS if water_ha[year] < water_ha[full_year] / 2)
    how_much = "How many hectares of open water did the study area hold in June to August of {}?"
    desc = "Open water, in hectares"
    area_ha = water_ha[measured_year]
    return [
        ask(
            id="lake-1",
            task="Quantify",
            text=how_much.format(measured_year),
            fields=[number_field("area_ha", desc, area_ha, within=0.05 * area_ha)],
        ),
        ask(
            id="lake-2",
            task="Date",
            text="In which year did the June to August open water of the study area first cover "
            f"less than 50% of its {full_year} area?",
            fields=[AnswerField("year", "year", halved)],
            period_years=YEARS.stop - full_year,
            landsat_sensors=4,
            difficulty="medium",
        ),
        ask(
            id="lake-3",
            task="Quantify",
            text=how_much.format(unseen_year),
            fields=[AnswerField("area_ha", "num", INSUFFICIENT_EVIDENCE, {"desc": desc})],
            question_class="insufficient_evidence",
            reference_source="observations",
            landsat_sensors=0,
        ),
    ]


def forest_questions(forest: Forest) -> list[SampleQuestion]:
    """Make the forest's questions: on its losses, their cause, and the burn's recovery."""
    early, late = range(2001, 2013), range(2013, 2025)
    ask = partial(
        SampleQuestion,
        site=forest,
        theme="forest",
        period_years=late.stop - early.start,
        landsat_sensors=4,
        difficulty="medium",
    )
    burn = forest.burn
    lost_ha = {loss.year: forest.area_ha(loss.pixels) for loss in forest.losses}
    loss_years = sorted(year for year, area_ha in lost_ha.items() if area_ha >= _LEAST_LOSS_HA)

    def lost(name: str, years: range) -> AnswerField:
        area_ha = sum(lost_ha.get(year, 0.0) for year in years)
        return number_field(name, f"Hectares lost in {years[0]} to {years[-1]}", area_ha, within=2)

    return [
        ask(
            id="forest-1",
            task="Detect",
            text=f"Did the study area lose at least {_LEAST_LOSS_HA} hectares of forest in any one "
            f"year from {early[0]} to {late[-1]}, and in which years? Date a loss to the first "
            "June to August in which it shows.",
            fields=[
                choice_field("loss", ["yes", "no"], "yes" if loss_years else "no"),
                AnswerField("years", "set", loss_years),
            ],
            question_class="recognition",
            reference_source="withheld_product",
        ),
        ask(
            id="forest-2",
            task="Attribute",
            text=f"What caused the forest loss that first shows in June to August of {burn.year}?",
            fields=[choice_field("cause", ["clearing", "fire", "flooding"], burn.cause)],
            question_class="recognition",
            reference_source="withheld_product",
            period_years=2,
            landsat_sensors=2,
        ),
        ask(
            id="forest-3",
            task="Recovery",
            text=f"Take the forest that was lost in {burn.year}. How many years later did its mean "
            f"June to August NDVI first regain {_RECOVERED_PERCENT}% of its mean over the "
            f"{_YEARS_BEFORE_LOSS} years before the loss, if it did?",
            fields=[
                AnswerField(
                    "years_to_recover",
                    "num",
                    _years_to_recover(forest),
                    {"desc": "Years after the loss", "alt": ["not_recovered"]},
                    {"abs_tol": 1},
                )
            ],
            rule=["recovered", "years_to_recover"],
            period_years=YEARS.stop - burn.year + _YEARS_BEFORE_LOSS,
            difficulty="hard",
        ),
        ask(
            id="forest-4",
            task="Compare",
            text=f"How many hectares of forest did the study area lose in {early[0]} to "
            f"{early[-1]}, and how many in {late[0]} to {late[-1]}? Count forest that grew back "
            "too, and date a loss to the first June to August in which it shows.",
            fields=[lost("earlier_loss_ha", early), lost("later_loss_ha", late)],
            rule=["sign_diff", "later_loss_ha", "earlier_loss_ha"],
        ),
    ]


def _years_to_recover(forest: Forest) -> int | str:
    burn = forest.burn
    before = range(burn.year - _YEARS_BEFORE_LOSS, burn.year)
    goal = _RECOVERED_PERCENT / 100 * fmean(forest.summer_ndvi(y, burn.pixels) for y in before)
    for year in range(burn.year + 1, YEARS.stop):
        if forest.summer_ndvi(year, burn.pixels) >= goal:
            return year - burn.year
    return "not_recovered"
