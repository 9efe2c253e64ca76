"""What is known to have happened at the real sites, and what a drafted reference says of it.

Each event has a function that returns True for a reference that shows it, False for one that
contradicts it, and None for one that is about something else.
"""

from collections.abc import Callable
from dataclasses import dataclass

from support.drafted_wordings import read_wording
from support.ground_truth import is_unanswerable

_DATING_TEMPLATES = ("loss_year", "loss_detected", "recovery")
_DIRECTION_TEMPLATES = ("trend", "difference")
_WATER_TEMPLATES = ("water_area", "water_change", "water_fall_year")


@dataclass(frozen=True)
class KnownEvent:
    site: str
    text: str
    templates: tuple[str, ...]
    """The templates that can bear on it."""
    judge: Callable
    is_artefact: bool = False
    """It did not happen on the ground, so there is nothing to find, only something to avoid."""

    def verdict(self, question):
        """Say whether a question's reference shows the event. None if it says nothing of it."""
        if question.template not in self.templates or is_unanswerable(question):
            return None
        return self.judge(question, read_wording(question))


def accepted_years(question):
    """List the years that a reference accepts in its field `year`."""
    field = next(field for field in question.spec.fields if field.name == "year")
    return [] if field.reference is None else field.accept or [field.reference]


def years_of_fall(question):
    """List the years to which a question or its reference dates a fall of an index."""
    if question.template not in _DATING_TEMPLATES or is_unanswerable(question):
        return []
    if question.template == "recovery":
        return [read_wording(question).first]
    return accepted_years(question)


def reference_of(question, name):
    return next(field.reference for field in question.spec.fields if field.name == name)


def _lake_dries(question, asked):
    # It covers about 0.5 km2 up to 2005, 0.35 in April 2010, and at most 0.11 from that September.
    if question.template == "water_change":
        if asked.earlier[-1] > 2005 or asked.years[0] < 2010:
            return None
        has_shrunk = reference_of(question, "difference") < 0
        return None if asked.plots and not has_shrunk else has_shrunk
    if asked.plots:
        return None
    if question.template == "water_area":
        is_dry = reference_of(question, "area_km2") < 0.25
        if asked.years[0] == 2010 or is_dry == (asked.years[0] > 2010):
            return None
        return False
    if asked.first > 2005 or asked.percent > 75:
        return None
    year = reference_of(question, "year")
    if year > 2010 and 9 not in asked.months:
        return None
    return 2005 < year <= 2010


def _fall_in(*years, index=None):
    """Judge by a fall in one of `years`, the largest that the whole area has in `index`."""

    def judge(question, asked):
        if set(years) & set(years_of_fall(question)):
            return True
        if question.template == "recovery" or asked.plots or index not in (None, asked.index):
            return None
        if years_of_fall(question) and set(years) <= set(asked.years):
            return False
        return None

    return judge


def _colorado_break(question, asked):
    # The NDMI of its 25 pixels falls by about 0.2 in 1999, and by 0.3 within a year.
    is_denied = question.template == "loss_detected" and not years_of_fall(question)
    if is_denied and asked.index == "NDMI" and 1999 in asked.years and asked.threshold <= 0.15:
        return False
    return _fall_in(1999, index="NDMI")(question, asked)


def _worst_year(question, asked):
    # The rains fail in the winter of 2019. Up to June, it is 2020 that shows it.
    if 2019 not in asked.years:
        return None
    is_named = 2019 in accepted_years(question)
    is_after_the_rains = min(asked.months) >= 7
    if question.template == "highest_year":
        return False if is_named and is_after_the_rains and not asked.plots else None
    if is_named:
        return True
    return False if is_after_the_rains and not asked.plots else None


def _pooled_greening(question, asked):
    # Single pixels may truly green. The area as a whole does so only when satellites are pooled.
    if asked.plots or asked.index != "NDVI":
        return None
    if question.template == "greened_share":
        return False if reference_of(question, "percent") > 50 else None
    return False if reference_of(question, "direction") == "increase" else None


def _drift_of_terra(question, _asked):
    is_about_the_record = "record shows." in question.spec.question
    if years_of_fall(question):
        return False
    if question.template in _DIRECTION_TEMPLATES and not is_about_the_record:
        return False if reference_of(question, "direction") == "decrease" else None
    return None


KNOWN_EVENTS = (
    KnownEvent("meke", "The lake dries between 2005 and 2010", _WATER_TEMPLATES, _lake_dries),
    KnownEvent("tura", "Forest is lost in 2008", _DATING_TEMPLATES, _fall_in(2008)),
    KnownEvent("chile", "The worst year is 2019", ("lowest_year", "highest_year"), _worst_year),
    KnownEvent("colorado", "The record breaks in 1999", _DATING_TEMPLATES, _colorado_break),
    KnownEvent("bc-fire", "It burns in 2005 or 2006", _DATING_TEMPLATES, _fall_in(2005, 2006)),
    KnownEvent(
        "noatak",
        "Pooled satellites green, and Landsat 7 does not",
        (*_DIRECTION_TEMPLATES, "greened_share"),
        _pooled_greening,
        is_artefact=True,
    ),
    KnownEvent(
        "amazon-intact",
        "Intact forest declines on Terra alone",
        (*_DIRECTION_TEMPLATES, *_DATING_TEMPLATES),
        _drift_of_terra,
        is_artefact=True,
    ),
)
