"""The two analyses of labelled runs: where wrong runs go astray, and who notices a sensor break."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from earthrecord.analysis.results import percent

STEP_CODES = {
    "Data": {
        "source": "The data chosen cannot settle the question, or better data were overlooked",
        "sensor": "Sensors or products were joined without being harmonised",
        "prep": "The wrong area, projection or resampling, or bad scenes left in",
    },
    "Time sampling": {"sampling": "Too few scenes, uneven seasons, or gaps filled by guessing"},
    "Question": {"definition": "It computed another quantity than the one asked for"},
    "Analysis": {
        "mapping": "Its map of the change differs",
        "interpretation": "It misjudged the kind or the cause of the change",
        "statistics": "The verdict depends on the test or filter that it picked",
    },
    "Close call": {"margin": "A sound method, with a result on the line between two answers"},
    "Unfinished": {"incomplete": "No answer, or one that it admits it did not compute"},
    "Other": {
        "report": "Its conclusion contradicts its own figures",
        "unclear": "No cause can be seen",
    },
}
REPORT_CODES = {
    "attributed_to_instrument": "It sees the break and blames the satellite",
    "break_not_attributed": "It sees the break, or satellites that diverge, and calls it land "
    "change or leaves it open",
    "reported_separately": "It gives different results for two satellites, without comment",
    "generic_caveat": "Only a stock warning about sensors",
    "no_mention": "Nothing about sensors",
}
STEPS = tuple(STEP_CODES)
REPORTS = tuple(REPORT_CODES)

Rows = Iterable[Mapping[str, Any]]


def failure_steps(rows: Rows, leading: Collection[str]) -> dict[str, dict[str, int]]:
    """Count wrong runs by the step at which they failed, for the leading models and the others."""
    counts = {"leading": dict.fromkeys(STEPS, 0), "other": dict.fromkeys(STEPS, 0)}
    for row in rows:
        group = "leading" if row["model"] in leading else "other"
        if row["step"] in STEPS:
            counts[group][row["step"]] += 1
    return counts


def sensor_reports(rows: Rows) -> dict[str, Any]:
    """Count what runs on altered views said about the sensors, by their pair's case."""
    found = Counter((row["case"], row["report"]) for row in rows)
    counts = {}
    for case in ("moved", "beyond"):
        counts[case] = {report: found[case, report] for report in REPORTS}
    blamed = counts["moved"]["attributed_to_instrument"]
    seen = counts["moved"]["break_not_attributed"]
    total = sum(count for (case, _), count in found.items() if case == "moved")
    return {
        "counts": counts,
        "moved_runs_reporting_the_break": percent(blamed + seen, total),
        "moved_runs_attributing_it_to_the_instrument": percent(blamed, total),
    }
