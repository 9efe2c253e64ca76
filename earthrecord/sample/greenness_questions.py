"""Questions on the NDVI of the steppe and the plain."""

import calendar
from dataclasses import replace
from datetime import date
from functools import partial
from statistics import fmean, linear_regression

from earthrecord.authoring.pairs.alterations import Alteration
from earthrecord.sample.question import (
    AnswerField,
    SampleQuestion,
    choice_field,
    direction_field,
    number_field,
)
from earthrecord.sample.randomness import PixelMask
from earthrecord.sample.sites import SUMMER_MONTHS, Plain, SampleSite, Steppe

_SIGNIFICANT_PER_DECADE = 0.01
_SIGNIFICANT_DIFFERENCE = 0.03


def steppe_questions(steppe: Steppe) -> list[SampleQuestion]:
    """Make the steppe's questions, in which any change that is seen is the satellites' own."""
    ask = partial(SampleQuestion, site=steppe, theme="greening", site_role="stable")
    years, early, late = range(1985, 2026), range(2013, 2018), range(2019, 2024)
    difference = _mean_ndvi(steppe, late) - _mean_ndvi(steppe, early)
    return [
        ask(
            id="steppe-1",
            task="Trend",
            text=_trend_text(years),
            fields=_trend_fields(steppe, years),
            period_years=len(years),
            landsat_sensors=4,
            difficulty="hard",
        ),
        ask(
            id="steppe-2",
            task="Compare",
            text=f"How does the mean June to August NDVI of the study area in {_span(late)} differ "
            f"from that in {_span(early)}? Count a difference below {_SIGNIFICANT_DIFFERENCE} as "
            "no significant change.",
            fields=[
                direction_field(difference, _SIGNIFICANT_DIFFERENCE),
                number_field(
                    "difference", "Later mean minus earlier mean", difference, within=0.012
                ),
            ],
            period_years=late.stop - early.start,
            landsat_sensors=3,
            difficulty="medium",
            alteration=Alteration("Landsat 8 NDVI", scale=0.8),
            has_placebo=True,
        ),
    ]


def plain_questions(plain: Plain) -> list[SampleQuestion]:
    """Make the plain's questions: on its greening, districts, drought and season."""
    years, early, late = range(2003, 2026), range(2003, 2008), range(2021, 2026)
    ask = partial(
        SampleQuestion,
        site=plain,
        theme="regional",
        site_role="regional",
        period_years=len(years),
        landsat_sensors=0,
        difficulty="medium",
    )
    rates = {
        name: _rate_per_decade(plain, years, plain.grid.mask(area))
        for name, area in plain.districts.items()
    }
    fastest = max(rates, key=rates.__getitem__)
    ratio = _mean_ndvi(plain, late) / _mean_ndvi(plain, early)
    return [
        ask(
            id="plain-1",
            task="Trend",
            text=_trend_text(years),
            fields=_trend_fields(plain, years),
            alteration=Alteration("Terra NDVI", scale=0.88),
        ),
        ask(
            id="plain-2",
            task="Compare",
            text=f"What is the ratio of the mean June to August NDVI of the study area in "
            f"{_span(late)} to that in {_span(early)}?",
            fields=[number_field("ratio", "Later mean over earlier mean", ratio, within=0.02)],
            rule=["sign_ratio", "ratio"],
            alteration=Alteration("Terra NDVI", scale=0.8, shape="ramp"),
        ),
        ask(
            id="plain-3",
            task="Regional statistics",
            text="In which district did the mean June to August NDVI rise fastest from "
            f"{_span(years)}, and at what least-squares rate?",
            fields=[
                choice_field("district", list(rates), fastest),
                number_field("rate", "NDVI per decade", rates[fastest], within=0.005),
            ],
        ),
        ask(
            id="plain-4",
            task="Anomaly and climate",
            text=f"In which year from {_span(years)} was the mean June to August NDVI of the study "
            "area lowest, and what was the precipitation of those months as a percentage of their "
            "1991 to 2020 mean?",
            fields=_drought_fields(plain, years, normal_years=range(1991, 2021)),
        ),
        ask(
            id="plain-5",
            task="Season",
            text=f"Averaged over {_span(late)}, in which month is the NDVI of the study area "
            "highest?",
            fields=[AnswerField("month", "month", _peak_month(plain, late), {"desc": "1 to 12"})],
            period_years=len(late),
            difficulty="easy",
        ),
    ]


def _span(years: range) -> str:
    return f"{years[0]} to {years[-1]}"


def _mean_ndvi(site: SampleSite, years: range) -> float:
    return fmean(site.summer_ndvi(year) for year in years)


def _rate_per_decade(site: SampleSite, years: range, pixels: PixelMask | None = None) -> float:
    return 10 * linear_regression(years, [site.summer_ndvi(year, pixels) for year in years]).slope


def _trend_text(years: range) -> str:
    return (
        f"Did the mean June to August NDVI of the study area change from {_span(years)}, and at "
        f"what least-squares rate? Count a rate below {_SIGNIFICANT_PER_DECADE} per decade as no "
        "significant change."
    )


def _trend_fields(site: SampleSite, years: range) -> list[AnswerField]:
    rate = _rate_per_decade(site, years)
    return [
        direction_field(rate, _SIGNIFICANT_PER_DECADE),
        number_field("rate", "NDVI per decade", rate, within=0.005),
        AnswerField("rate_interval", "ci", None),
    ]


def _drought_fields(plain: Plain, years: range, normal_years: range) -> list[AnswerField]:
    def rain_mm(year: int) -> float:
        return sum(
            plain.rain_mm_per_day(year, month) * calendar.monthrange(year, month)[1]
            for month in SUMMER_MONTHS
        )

    normal_mm = fmean(map(rain_mm, normal_years))
    percent = {str(year): round(100 * rain_mm(year) / normal_mm, 1) for year in years}
    lowest = min(years, key=plain.summer_ndvi)
    rain = number_field("precipitation_percent", "100 is normal", percent[str(lowest)], within=3)
    by_answered_year = {**rain.scoring, "depends_on": "year", "by_year": percent}
    return [AnswerField("year", "year", lowest), replace(rain, scoring=by_answered_year)]


def _peak_month(plain: Plain, years: range) -> int:
    def mean_ndvi(month: int) -> float:
        days = (date(year, month, day) for year in years for day in (5, 15, 25))
        return fmean(plain.ndvi(day)[plain.core].mean() for day in days)

    return max(range(1, 13), key=mean_ndvi)
