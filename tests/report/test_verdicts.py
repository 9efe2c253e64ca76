"""The reason that is given for a wrong run agrees with the scorer."""

import json

import pytest

from earthrecord.report import load_report
from earthrecord.report.verdicts import reference_of, why_wrong
from earthrecord.scoring.run import score_ended_run
from support.shared import shared


@pytest.mark.parametrize("ending", [None, "submitted", "time_limit", "agent_error"])
def test_a_golden_case_has_a_reason_exactly_if_it_is_wrong(ending):
    for line in shared("earthrecord/scoring-cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        reason = why_wrong(case["reference"], {"answer": case["answer"], "ending": ending})
        is_right = case["expected"]["right"] and ending != "agent_error"
        assert score_ended_run(case["reference"], case["answer"], ending)["right"] == is_right
        assert (reason is None) == is_right
        if reason and "insufficient_evidence is right" in reason:
            abstains = {
                spec["name"]: "insufficient_evidence" for spec in case["reference"]["fields"]
            }
            assert why_wrong(case["reference"], {"answer": abstains}) is None


def test_each_run_of_the_golden_study_has_a_reason_exactly_if_it_is_wrong():
    folder = shared("earthrecord/study")
    report = load_report(folder / "runs.jsonl.gz", data_dir=folder)
    verdicts = {
        (run["right"], why_wrong(reference_of(report.results, run), run) is None)
        for run in report.runs()
    }
    assert verdicts == {(True, True), (False, False)}
