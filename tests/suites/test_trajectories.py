"""Scoring what the runners of Earth-Bench, EO-Gym and UnivEARTH write."""

import json
import shutil

import pytest

from earthrecord.errors import InputError
from earthrecord.suites import SuiteOptions, score_suite, write_suite_sample
from earthrecord.suites.earth_bench.metrics import TOOL_METRICS, Call, tool_scores
from earthrecord.suites.eo_gym.metrics import is_same, tool_counts
from earthrecord.suites.eo_gym.trajectories import Step, read_conversation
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


@pytest.fixture
def raw_run(tmp_path):
    """Three real replies that hold no answer, and that GPT-4o's rewriting made right."""
    return shutil.copytree(shared("suite-cases/earth-bench-polish"), tmp_path / "case") / "run"


def earth_bench(path, folder, **options):
    return score_suite(
        "earth-bench", path, SuiteOptions(data_dir=folder, out=folder / "out", **options), QUIET
    )


def test_earth_benchs_raw_replies_are_scored_and_set_beside_the_rewritten_ones(raw_run):
    raw = earth_bench(raw_run, raw_run.parent)
    assert (raw.overall["accuracy"], raw.overall["accuracy_raw"]) == (0, 0)
    assert "GPT-4o rewrote" in " ".join(raw.warnings)
    published = raw_run.parent / "published_results_summary_polished.json"
    shutil.copy(published, raw_run / "results_summary_polished.json")
    both = earth_bench(raw_run, raw_run.parent)
    assert (both.overall["accuracy"], both.overall["accuracy_raw"]) == (1, 0)
    assert "a right answer of 3 replies in which we read none" in " ".join(both.warnings)
    alone = earth_bench(published, raw_run.parent).overall
    assert (alone["accuracy"], alone["accuracy_raw"], "efficiency" in alone) == (1, 0, False)
    (raw_run / "results_summary.json").write_text('[{"question_id": "23", "answer": "A"}]')
    with pytest.raises(InputError, match=r"made from other replies.*for 23"):
        earth_bench(raw_run, raw_run.parent)


def test_a_judge_rewrites_replies_once_and_is_not_asked_to_guess_an_empty_one(
    raw_run, model_server
):
    def judged():
        return earth_bench(raw_run, raw_run.parent, judge=MODEL)

    model_server.script = lambda request: HttpError(400)
    failed = judged()
    assert (failed.is_complete, failed.overall["accuracy"], failed.overall["accuracy_raw"]) == (
        False,
        None,
        0,
    )
    model_server.requests = []
    model_server.script = lambda r: call(
        "submit", letter="B" if "temperature" in shown_to_judge(r)["answer"] else "none"
    )
    assert [judged().overall["accuracy"] for _ in range(2)] == [0.333333] * 2
    assert len(model_server.requests) == 2
    assert "The wording of the rewriting is ours" in " ".join(judged().warnings)


def test_earth_benchs_modalities_are_cut_where_the_authors_cut_them(tmp_path):
    ids = (100, 101, 102, 189, 190)
    gold = [{"question_index": f"question{n}", "final_answer": "A"} for n in ids]
    (tmp_path / "extracted_tool_calls_GT.json").write_text(json.dumps(gold))
    rows = [{"question_id": n, "answer": "A"} for n in ids]
    groups = scored("earth-bench", rows, tmp_path, tmp_path).breakdowns["modality"]
    assert {name: group.items for name, group in groups.items()} == {
        "spectral": 2,
        "products": 2,
        "RGB": 1,
    }


@pytest.mark.parametrize(
    ("file", "first_right"),
    [("gold", 1), ("from_assistant", 1), ("space_before_colon", 1), ("traj1_missing", 3)],
)
def test_eo_gym_agrees_with_its_scorer_on_a_real_row(file, first_right):
    folder = shared("suite-cases/eo-gym-rollouts")
    result = score_suite("eo-gym", folder / f"{file}.jsonl", SuiteOptions(data_dir=folder), QUIET)
    names = [
        f"Pass@{first_right}",
        "tools-any-order",
        "tool_exact_match",
        "parameters",
        "no-call_rate",
    ]
    assert [result.overall[name] for name in names] == [1, 1, 1, 1, 0]
    assert list(result.breakdowns["family"]) == ["Temporal Reasoning"]


def test_eo_gym_leaves_out_a_question_with_no_trajectory_and_says_so(tmp_path):
    path = write_suite_sample("eo-gym", tmp_path / "data")
    clone = tmp_path / "clone/src/agentic_evals/tasks/eo_gym/data"
    clone.parent.mkdir(parents=True)
    rows = read_lines(path)[:3]
    shutil.move(path.parent, clone)
    result = scored("eo-gym", rows, tmp_path / "clone", tmp_path)
    assert (result.overall["Pass@3"], result.overall["Pass@3_with_missing"]) == (1, 0.333333)
    assert "Missing: 2 of 3" in " ".join(result.warnings)


def test_eo_gyms_calls_are_answered_in_order_and_may_be_wrapped():
    wrapped = {"function": {"name": "b ", "arguments": "{}"}}
    turns = [
        ("function_call", '{"name": "a"}'),
        ("Model", ""),
        ("FUNCTION_CALL", wrapped),
        ("observation", "7"),
    ]
    read = read_conversation([{"from": who, "value": value} for who, value in turns])
    assert (read.steps, read.answer) == ([Step("a", None, "7"), Step("b", "{}", None)], "7")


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
            "tools-any-order": 1 / 7,
            "tools-in-order": 1 / 7,
            "tool_exact_match": 1 / 7,
            "parameters": 0,
            "efficiency": 1 / 3,
            "illegal-call_rate": 1,
            "no-call_rate": 6 / 7,
        },
        abs=1e-6,
    )
    assert "Missing, and skipped as the authors do: 1 trajectory." in result.warnings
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
        ('{"mean": NaN}', '{"mean": NaN}', True),
        ("a/b  c", "a/b c", False),
        ("x\\EO_GYM_DATA/a.png", "EO_GYM_DATA/a.png", True),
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
    rows = [*({"UID": 1, **row} for row in rows), {"UID": 2, "stdout": "C1"}]
    overall = scored("univearth", rows, folder, tmp_path).overall
    shares = {name: value for name, value in overall.items() if value and "round" not in name}
    assert shares == {share: 25, "C1": 25, "missing": 50}


@pytest.mark.parametrize("name", ["run", "run/memory_100.json", "flat.jsonl"])
def test_univearths_real_result_is_its_last_rounds_wrong_answer(name):
    folder = shared("suite-cases/univearth-memory")
    result = score_suite("univearth", folder / name, SuiteOptions(data_dir=folder), QUIET)
    assert {name: value for name, value in result.overall.items() if value} == {"wrong": 100}
    assert "another text" not in " ".join(result.warnings)


def test_univearth_gives_the_accuracy_of_each_round_by_the_authors_judge(tmp_path):
    folder = write_suite_sample("univearth", tmp_path / "data").parent  # gold: A, B, A, B
    run = tmp_path / "results/reflexion_2/model"
    run.mkdir(parents=True)
    for uid, codes in {1: ["A", None, None], 2: ["D", "C1", "B"], 3: ["C2", "A", None]}.items():
        tries = [
            [{"exec_msg": "<answer>C3</answer>", "answer": code}] if code else [] for code in codes
        ]
        memory = dict(zip(["data", "reflexion_1", "reflexion_2"], tries, strict=True))
        asked = {"question": f"Did invented lake {uid} shrink?", "answer": float("nan")}
        (run / f"memory_{uid}.json").write_text(json.dumps({"metadata": asked, **memory}))
    (run / "memory_4.json").write_text('{"metadata": {"quest')
    result = score_suite("univearth", run, SuiteOptions(data_dir=folder), QUIET)
    assert [result.overall[f"accuracy_round_{n}"] for n in range(3)] == [25, 50, 75]
    assert (result.overall["accuracy"], result.missing) == (75, ["4"])
    assert "1 file could not be read" in " ".join(result.warnings)
    assert "For 1 question (2), the run had another text or gold" in " ".join(result.warnings)
    with pytest.raises(InputError, match=f"Name one run: {run}"):
        score_suite("univearth", tmp_path / "results", SuiteOptions(data_dir=folder), QUIET)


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
