"""Earth-Bench, EO-Gym and UnivEARTH, which are only scored."""

import json

import pytest

from earthrecord.suites import SuiteOptions, score_suite, write_suite_sample
from earthrecord.suites.earth_bench.metrics import TOOL_METRICS, Call, tool_scores
from earthrecord.suites.eo_gym.metrics import is_same, tool_counts
from earthrecord.suites.eo_gym.trajectories import Step
from support.model_server import MODEL, HttpError, call
from support.shared import shared
from support.suites import QUIET, read_lines, scored, shown_to_judge

PUBLISHED = {
    "gpt5_AP": [0.7661, 0.7504, 0.5960, 0.4615, 1.5312, 0.5932],
    "deepseek-V3_1_IF": [0.8921, 0.8764, 0.7405, 0.5722, 1.7966, 0.5424],
}


def same_meaning(request):
    shown = shown_to_judge(request)
    return call("submit", reason="So.", is_same_meaning=shown["reference"] in shown["answer"])


@pytest.mark.parametrize("run", PUBLISHED)
def test_earth_bench_gives_the_published_figures_and_each_questions_scores(run):
    folder = shared("earth-bench")
    result = score_suite("earth-bench", folder / run, SuiteOptions(data_dir=folder), QUIET)
    names = [*TOOL_METRICS, "efficiency", "accuracy"]
    assert [round(result.overall[name], 4) for name in names] == PUBLISHED[run]
    assert len(result.missing) == 10
    with_missing = result.overall["accuracy"] * 59 / 69
    assert result.overall["accuracy_with_missing"] == pytest.approx(with_missing, abs=1e-6)
    theirs = json.loads((folder / run / "step_by_step_evaluation_results.json").read_text())
    options = SuiteOptions(data_dir=folder, settings={"questions": "220-229"})
    part = score_suite("earth-bench", folder / run, options, QUIET)
    for name in TOOL_METRICS:
        scores = [
            theirs["individual_results"][f"question{n}"][name]["score"] for n in range(220, 230)
        ]
        assert part.overall[name] == pytest.approx(sum(scores) / 10, abs=1e-6)


@pytest.mark.parametrize(
    ("given", "gold", "earth_bench", "eo_gym"),
    [
        ("axbc", "abbc", [1, 0.5, 0.25, 0.25], [0, 0, 0, 0.75]),
        ("abc", "ab", [1, 1, 1, 1], [1, 1, 0, 1]),
        ("ba", "ab", [1, 0.5, 0, 0], [1, 0, 0, 0.5]),
        ("", "", [1, 1, 0, 1], [1, 1, 1, 1]),
        ("a", "", [1, 1, 0, 1], [1, 1, 0, 1]),
    ],
)
def test_the_two_benchmarks_tool_metrics_differ(given, gold, earth_bench, eo_gym):
    scores = tool_scores([Call(name=name) for name in given], [Call(name=name) for name in gold])
    assert list(scores.values()) == earth_bench
    counts = tool_counts([Step(name, {}) for name in given], [Step(name, {}) for name in gold])
    assert list(counts.values())[:4] == eo_gym


def test_open_answers_need_a_judge_whose_failure_is_no_zero(tmp_path, model_server):
    run = write_suite_sample("earth-bench", tmp_path / "data")
    for path, answer in (
        (run.parent / "extracted_tool_calls_GT.json", "flooded"),
        (run / "results_summary_polished.json", "The field was flooded."),
    ):
        *rows, last = json.loads(path.read_text())
        path.write_text(json.dumps([*rows, last | {"final_answer": answer}]))

    def overall(**options):
        options = SuiteOptions(data_dir=run.parent, out=tmp_path, **options)
        return score_suite("earth-bench", run, options, QUIET).overall

    assert "accuracy" not in overall()
    model_server.script = lambda request: HttpError(400)
    assert overall(judge=MODEL)["accuracy"] is None
    model_server.script = same_meaning
    assert overall(judge=MODEL)["accuracy"] == 1


def test_eo_gym_pools_trajectories_up_to_the_first_right_one(tmp_path, model_server):
    path = write_suite_sample("eo-gym", tmp_path / "data")
    rows = read_lines(path)  # right: (no, yes, yes), (no, no, yes), (no, no, yes)
    del rows[-1]
    rows[5]["conversations"][1]["value"] = "Error: no image"
    rows[5]["conversations"][2]["value"] = "final answer: 1. FINAL ANSWER: about 3 ships"
    model_server.script = same_meaning
    result = scored("eo-gym", rows, path.parent, tmp_path, judge=MODEL)
    assert result.overall == pytest.approx(
        {
            "Pass@1": 0,
            "Pass@2": 1 / 3,
            "Pass@3": 2 / 3,
            "Pass@1_paper": 1 / 3,
            "Pass@2_paper": 5 / 9,
            "Pass@3_paper": 2 / 3,
            "tools-any-order": 1 / 8,
            "tools-in-order": 1 / 8,
            "tool_exact_match": 1 / 8,
            "parameters": 0,
            "efficiency": 1 / 3,
            "illegal-call_rate": 1,
            "no-call_rate": 7 / 8,
        },
        abs=1e-6,
    )
    assert "Missing, and counted as wrong with no call: 1 trajectory." in result.warnings
    assert shown_to_judge(model_server.requests[0])["question"] == "How many ships are there?"
    unjudged = scored("eo-gym", rows, path.parent, tmp_path)
    assert (unjudged.overall["Pass@3"], unjudged.judge) == (0.333333, None)
    assert "No judge" in " ".join(unjudged.warnings)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ('{"Target": "Oil  Tank", "n": 1}', {"target": "oil tank", "n": 1.0000001}, True),
        (
            "http://host:80/x//EO_GYM_DATA/a//b_0123abcd.png",
            "/y/EO_GYM_DATA/a/b_ffffffff0.png",
            True,
        ),
        ("image_cache/b_0123abc.png", "image_cache/b_0123abd.png", False),
        ([1, 2], [2, 1], False),
        (1.0, 1.001, False),
        ({"a": 1}, {"a": 1, "b": None}, False),
    ],
)
def test_eo_gyms_normalising(one, other, same):
    assert is_same(one, other) is same


@pytest.mark.parametrize(
    ("rows", "share"),
    [
        ([{"stdout": "<answer>A</answer><answer>B</answer>", "exit_code": 0}], "accuracy"),
        ([{"stdout": "<answer>A</answer>", "exit_code": 1}], "D"),
        ([{"stdout": "A first try\nC2 nothing left\nBye"}], "C2"),
        ([{"stdout": "Done"}], "D"),
        ([{"stdout": "", "Answer": "Yes"}], "D"),
        ([{"outcome": "b"}], "wrong"),
        ([{"round": 2, "stdout": None}, {"round": 1, "stdout": "C3"}, {"stdout": "A"}], "C3"),
    ],
)
def test_univearths_codes(rows, share, tmp_path):
    folder = write_suite_sample("univearth", tmp_path / "data").parent
    overall = scored("univearth", [{"UID": 1, **row} for row in rows], folder, tmp_path).overall
    assert {name: value for name, value in overall.items() if value} == {share: 25, "missing": 75}


def test_univearth_takes_a_blank_for_yes_and_a_judges_code(tmp_path, model_server):
    (tmp_path / "2026_acl_univearth_1123.csv").write_text(
        'Question,Answer,Tag,UID\n"\nDid it,\nflood?",,Water,1\nB?,NaN,Water,2\nC?,NO,Fire,3\n'
    )
    rows = [{"UID": n, "stdout": "<answer>A</answer>"} for n in (1, 2)]
    rows.append({"UID": 3, "stdout": "0 images", "exit_code": 1})
    model_server.script = lambda r: call(
        "submit", reason="", code="C1" if shown_to_judge(r)["ended_in_error"] else "A"
    )
    result = scored("univearth", rows, tmp_path, tmp_path, judge=MODEL)
    assert (result.overall["accuracy"], result.overall["C1"]) == (66.666667, 33.333333)
    assert result.breakdowns["topic"]["Water"].figures["accuracy"] == 100
