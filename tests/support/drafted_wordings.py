"""Reading a drafted question as an agent must: from its words, and from nothing else."""

import calendar
import re
from types import SimpleNamespace

_LASTING = (
    "A pixel has a lasting fall if, two years running, it lies at least <threshold> below its "
    "level of the three years before those two."
)
_EXTREME_YEAR = (
    "In which year from <years> was the mean <months> <index> of <area> %s, and how far did it lie "
    "from the mean of all those years?"
)
_SHARE = (
    "On what percentage of <area> did the <months> <index> %s from <years>, at a least-squares "
    "rate of at least <threshold> per decade?"
)
WORDINGS = {
    "trend": "Did the mean <months> <index> of <area> change from <years>, and at what "
    "least-squares rate? Count a rate below <threshold> per decade as no significant change.",
    "difference": "How does the mean <months> <index> of <area> in <years> differ from that in "
    "<earlier>? Count a difference below <threshold> as no significant change.",
    "contrast": "How does the mean <months> <index> of plot A in <years> differ from that of "
    "plot B?",
    "water_area": "How many square kilometres of open water did <area> hold in <months> of "
    "<years>?",
    "water_change": "How does the open water of <area> in <months> of <years> differ from that in "
    "<earlier_months> of <earlier>?",
    "water_fall_year": "In which year did the <months> open water of <area> first cover less than "
    "<percent>% of its <first> area?",
    "loss_area": "On how many square kilometres of <area> did a lasting fall of <months> <index> "
    f"begin from <years>? {_LASTING}",
    "loss_detected": "In any one year from <years>, did a lasting fall of <months> <index> begin "
    f"on at least <percent>% of <area>, and if so, in which year on the most ground? {_LASTING}",
    "loss_year": "In which year from <years> does the largest abrupt fall in the mean <months> "
    "<index> of <area> first show, and how far does that year lie below the mean of the three "
    "years before?",
    "recovery": "The mean <months> <index> of <area> fell abruptly in <first>. Measure that fall "
    "from the mean of the three years before. In which year up to <last> had it first regained "
    "<percent>% of the fall, if it did?",
    "lowest_year": _EXTREME_YEAR % "lowest",
    "highest_year": _EXTREME_YEAR % "highest",
    "peak_month": "Averaged over <years>, in which month is the <index> of <area> highest?",
    "greenup_shift": "By how many days did the green-up of <area> in <years> differ from that in "
    "<earlier>? Green-up is the day on which a period's mean seasonal curve of <index> rises "
    "through half of its amplitude.",
    "greened_share": _SHARE % "rise",
    "browned_share": _SHARE % "fall",
    "fastest_zone": "In which quarter of <area> was the least-squares trend of the mean <months> "
    "<index> from <years> highest, and what was its rate? Divide it at longitude <longitude> and "
    "latitude <latitude>.",
}

_MONTH_NAMES = list(calendar.month_name)
_MONTH = f"(?:{'|'.join(_MONTH_NAMES[1:])})"
_NUMBER = r"-?\d+(?:\.\d+)?"
_PLOT = re.compile(
    r" (?:The plot|Plot [AB]) is the pixels of the study area whose centres lie at longitude "
    rf"({_NUMBER}) to ({_NUMBER}) and latitude ({_NUMBER}) to ({_NUMBER})\."
)
# None of these changes what is true of the ground.
_CLOSING_SENTENCES = (
    r"NDMI is \(NIR - SWIR1\) / \(NIR \+ SWIR1\)",
    r"NBR is \(NIR - SWIR2\) / \(NIR \+ SWIR2\)",
    "A season that spans the new year counts for the year in which it ends",
    "Leave out snow",
    "Leave out ground that no scene covers",
    r"Use the pixels of \d+ m",
    r"Go by what the (?:[\w -]+ )?record shows",
    "Where only one satellite saw a year, go by its record",
)


def _years(text):
    return range(int(text[:4]), int(text[-4:]) + 1)


def _months(text):
    """List the months of a season in their order, which may lead across the new year."""
    if text == "yearly":
        return tuple(range(1, 13))
    names = text.split(" to ")
    first, last = _MONTH_NAMES.index(names[0]), _MONTH_NAMES.index(names[-1])
    return tuple((first - 1 + step) % 12 + 1 for step in range((last - first) % 12 + 1))


_SLOTS = {
    "area": ("the study area|the plot", str),
    "index": ("NDVI|NDMI|NBR|EVI", str),
    **dict.fromkeys(["months", "earlier_months"], (f"yearly|{_MONTH}(?: to {_MONTH})?", _months)),
    **dict.fromkeys(["years", "earlier"], (r"\d{4}(?: to \d{4})?", _years)),
    **dict.fromkeys(["first", "last"], (r"\d{4}", int)),
    **dict.fromkeys(["threshold", "percent", "longitude", "latitude"], (_NUMBER, float)),
}


def read_wording(question):
    """Read what a drafted question states. It has an attribute for each <slot>, and `plots`.

    A plot is its west, east, south and north. Raises ValueError on a wording that is not above.
    """
    text = " ".join(question.spec.question.split())
    form = re.sub(
        r"<(\w+)>",
        lambda slot: f"(?P<{slot[1]}>{_SLOTS[slot[1]][0]})",
        re.escape(WORDINGS[question.template]),
    )
    closing = "".join(rf"(?: {sentence}\.)?" for sentence in _CLOSING_SENTENCES)
    found = re.fullmatch(form + closing, _PLOT.sub("", text))
    if not found:
        raise ValueError(f"This is not the known wording of {question.template}: {text}")
    stated = {name: _SLOTS[name][1](words) for name, words in found.groupdict().items()}
    plots = [tuple(map(float, edges)) for edges in _PLOT.findall(text)]
    if len(plots) != {"the study area": 0, "the plot": 1, None: 2}[stated.get("area")]:
        raise ValueError(f"This does not define just the plots that it asks about: {text}")
    return SimpleNamespace(**stated, plots=plots)
