"""The question forms that the baselines know, and the program's entry."""

import calendar
import json
import re
from collections.abc import Callable
from pathlib import Path

from rasterio.errors import RasterioError

from earthrecord.errors import InputError
from earthrecord.rasters.gdal import record_settings

from .analysts import Analyst, Careful, Naive
from .answer import Answer, CannotAnswer
from .forest import loss_by_period, loss_cause, loss_years, recovery_time
from .greenness import (
    fastest_district,
    lowest_year,
    ndvi_difference,
    ndvi_ratio,
    ndvi_trend,
    peak_month,
    worst_year,
)
from .record import Plot, Record
from .water import water_area, water_area_km2, water_fall_year

# A form must match the whole question: one more clause could ask for something else.
_FORMS: dict[Callable[..., Answer], str] = {
    ndvi_trend: "Did the mean <months> NDVI of <area> change from <years>, and at what "
    "least-squares rate? Count a rate below <threshold> per decade as no significant change.",
    ndvi_difference: "How does the mean <months> NDVI of <area> in <late> differ from "
    "that in <early>? Count a difference below <threshold> as no significant change.",
    ndvi_ratio: "What is the ratio of the mean <months> NDVI of the study area in <late> to that "
    "in <early>?",
    fastest_district: "In which district did the mean <months> NDVI rise fastest from <years>, "
    "and at what least-squares rate?",
    worst_year: "In which year from <years> was the mean <months> NDVI of the study area lowest, "
    "and what was the precipitation of those months as a percentage of their <normal> mean?",
    lowest_year: "In which year from <years> was the mean <months> NDVI of <area> lowest, and how "
    "far did it lie from the mean of all those years?",
    peak_month: "Averaged over <years>, in which month is the NDVI of <area> highest?",
    water_area: "How many hectares of open water did the study area hold in <months> of <year>?",
    water_area_km2: "How many square kilometres of open water did <area> hold in <months> of "
    "<year>?",
    water_fall_year: "In which year did the <months> open water of <area> first cover "
    "less than <percent>% of its <year> area?",
    loss_years: "Did the study area lose at least <hectares> hectares of forest in any one year "
    "from <years>, and in which years? Date a loss to the first <months> in which it shows.",
    loss_by_period: "How many hectares of forest did the study area lose in <early>, and how many "
    "in <late>? Count forest that grew back too, and date a loss to the first <months> in which "
    "it shows.",
    loss_cause: "What caused the forest loss that first shows in <months> of <year>?",
    recovery_time: "Take the forest that was lost in <year>. How many years later did its mean "
    "<months> NDVI first regain <percent>% of its mean over the <count> years before the loss, "
    "if it did?",
}

_MONTH_NAMES = list(calendar.month_name)
_MONTH = f"(?:{'|'.join(_MONTH_NAMES[1:])})"
_YEAR = "[12][0-9]{3}"
_DEGREES = r"(-?[0-9]{1,3}(?:\.[0-9]+)?)"

_PLOT_SENTENCE = re.compile(
    " The plot is the pixels of the study area whose centres lie at "
    rf"longitude {_DEGREES} to {_DEGREES} and latitude {_DEGREES} to {_DEGREES}\.$"
)
# Drafted questions may end with these. They ask for nothing that the analyses do not do anyway.
_CLOSING_SENTENCES = re.compile(
    r"(?: Leave out snow\.)?"
    r"(?: Leave out ground that no scene covers\.)?"
    r"(?: Go by what the (?:(?:Landsat [0-9]|Terra|Aqua) )?record shows\."
    r"| Where only one satellite saw a year, go by its record\.)?$"
)


def _span(text: str, number_of: Callable[[str], int] = int) -> range:
    """Parse a period such as "2001 to 2012", with both ends included, or such as "2005"."""
    ends = text.split(" to ")
    first, last = number_of(ends[0]), number_of(ends[-1])
    if first > last:
        raise CannotAnswer(f"The period {text} runs backwards or across the new year.")
    return range(first, last + 1)


# For each <slot> in a form: the pattern of its text, and the function that parses it.
_PARAMETERS: dict[str, tuple[str, Callable[[str], object]]] = {
    "months": (f"{_MONTH}(?: to {_MONTH})?", lambda text: _span(text, _MONTH_NAMES.index)),
    "year": (_YEAR, int),
    "count": ("[0-9]{1,2}", int),
    **dict.fromkeys(["years", "early", "late", "normal"], (f"{_YEAR}(?: to {_YEAR})?", _span)),
    **dict.fromkeys(["threshold", "percent", "hectares"], (r"[0-9]+(?:\.[0-9]+)?", float)),
}


def _pattern(form: str) -> str:
    """Turn a form into a regular expression with a named group for each <slot>."""

    def group(slot: re.Match[str]) -> str:
        pattern, _ = _PARAMETERS[slot[1]]
        return f"(?P<{slot[1]}>{pattern})"

    return re.sub(r"<(\w+)>", group, re.escape(form))


def _analyse(question: str, record: Record, analyst: Analyst) -> Answer:
    question = _CLOSING_SENTENCES.sub("", " ".join(question.split()), count=1)
    area = "the study area"
    if plot := _PLOT_SENTENCE.search(question):
        record.narrow_to(Plot(*map(float, plot.groups())))
        question, area = question[: plot.start()], "the plot"
    for analysis, form in _FORMS.items():
        if plot and "<area>" not in form:
            continue
        if found := re.fullmatch(_pattern(form.replace("<area>", area)), question):
            arguments = {}
            for name, text in found.groupdict().items():
                _, parse = _PARAMETERS[name]
                arguments[name] = parse(text)
            return analysis(record, analyst, **arguments)
    raise CannotAnswer("This baseline does not know the form of the question.")


def main(baseline: str, question: str, data_root: str) -> None:
    """Answer the question, and print the result as one line of JSON."""
    analyst = Careful() if baseline == "careful" else Naive()
    record = Record(Path(data_root).absolute())
    try:
        with record_settings():
            answer = _analyse(question, record, analyst)
        fields = answer.fields
        confidence = analyst.confidence
        summary = " ".join([answer.method, *analyst.notes])
        caveats = analyst.caveats
    except (CannotAnswer, InputError, RasterioError) as reason:
        fields = {}
        confidence = 50
        summary = str(reason)
        caveats = "No answer was computed."
    result = {
        "fields": fields,
        "confidence": confidence,
        "datasets_used": sorted(record.datasets_used),
        "method_summary": summary,
        "caveats": caveats,
    }
    print(json.dumps(result))
