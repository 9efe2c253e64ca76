"""Drafts on single points of the Amazon, judged by people's labels."""

import shutil
from collections import Counter

from drafting_checks.common import draft_sites, share, show
from earthrecord.drafting import TEMPLATES
from earthrecord.errors import InputError
from support import real_records
from support.drafted_wordings import read_wording
from support.known_events import reference_of, years_of_fall

QUESTIONS_A_POINT = 10
TEMPLATES_ON_LOSS = ("loss_year", "loss_detected", "difference")
FINDINGS = (
    "Fall dated to 2014 or 2015",
    "Fall dated to another year",
    "Only a decrease into 2014 or 2015",
    "No fall claimed",
    "No question",
)


def finding_at(work, seed, point):
    """Draft on one point alone, and sum up what its references say of a loss."""
    folder = work / point
    sites = {"point": real_records.amazon_point(folder / "rasters", point)}
    templates = [TEMPLATES[name] for name in TEMPLATES_ON_LOSS]
    try:
        questions = draft_sites(
            folder, sites, count=QUESTIONS_A_POINT, seed=seed, templates=templates
        ).questions
    except InputError:
        return "No question"
    finally:
        shutil.rmtree(folder)
    dated = [set(years) for years in map(years_of_fall, questions) if years]
    if any(years & {2014, 2015} for years in dated):
        return "Fall dated to 2014 or 2015"
    if dated:
        return "Fall dated to another year"
    for question in questions:
        if (
            question.template == "difference"
            and reference_of(question, "direction") == "decrease"
            and read_wording(question).years[-1] >= 2014
        ):
            return "Only a decrease into 2014 or 2015"
    return "No fall claimed"


def report_points(labels, findings):
    counts = Counter(zip(labels, findings, strict=True))
    show(
        "The Amazon's points, each drafted alone",
        ["People's label", "Points", *FINDINGS],
        [
            [label, points, *(counts[label, finding] for finding in FINDINGS)]
            for label, points in sorted(Counter(labels).items())
        ],
    )
    in_time, at_another = FINDINGS[:2]
    dated = [pair for pair in counts.elements() if pair[1] in (in_time, at_another)]
    agreeing = sum(label != real_records.INTACT and finding == in_time for label, finding in dated)
    print(f"Of the points with a dated fall, the labels agree on {share(agreeing, len(dated))}.")
