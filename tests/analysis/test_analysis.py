"""The published arithmetic, its strict form, and the statistics beyond it."""

import json
import random
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from earthrecord import analysis
from earthrecord.analysis import IncompleteStudyWarning, Results, StrictResults
from earthrecord.analysis.bootstrap import Resampler
from earthrecord.analysis.paired import Paired
from earthrecord.analysis.robustness import no_image_table, robustness
from earthrecord.data import VERSIONS, load_questions, load_references
from support.benchmarks import question, reference, runs_of

TABLES = ("main_table", "behavior_table", "controls_table", "reference_types", "pair_outcomes")
RIGHT, WRONG = [7, 7, 7], [7, 70, 7]


@pytest.fixture(scope="module")
def golden_inputs(golden_study):
    runs = analysis.load_runs(golden_study / "runs.jsonl.gz")
    return runs, load_questions(golden_study, VERSIONS), load_references(golden_study)


def small_study(runs, kind=StrictResults, lines=None, references=None):
    lines = lines or [question("a"), question("b"), question("a", version="altered")]
    return kind(runs, lines, {line["id"]: line for line in references or map(reference, "ab")})


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [Results, StrictResults])
def test_every_value_equals_the_authors(golden_study, golden_inputs, kind):
    expected = json.loads((golden_study / "expected.json").read_text())
    res = kind(*golden_inputs)
    for name in (*TABLES, "leading_models"):
        assert json.dumps(getattr(analysis, name)(res)) == json.dumps(expected[name])
    for name in ("majority_class", "always_no_change"):
        found = getattr(analysis, name)(res.questions, res.references)
        assert list(found.items()) == list(expected[name].items())
    traces = expected["results"]
    assert (res.models, res.answerable) == (traces["models"], traces["answerable"])
    for model, settings_ in traces["pass3"].items():
        for setting, flags in settings_.items():
            solved = [res.pass3(model, name, setting) for name in sorted(res.questions)]
            assert solved == [flag == "1" for flag in flags]
    for version, models in traces["pair_case"].items():
        for model, cases in models.items():
            found = {q: res.pair_case(model, q, version) for q in res.pair_versions(version)}
            assert found == cases
    assert res.runs["nobody", "record", "original", "x"] == []


@pytest.mark.parametrize("n", [1, 2, 3, 64, 129])
def test_the_bootstrap_draws_what_the_plain_loop_does(n):
    generator, resampler = random.Random(analysis.BOOTSTRAP_SEED), Resampler()
    for flags in ([i % 3 == 0 for i in range(n)], [i % 2 == 0 for i in range(n)]):
        plain = sorted(100.0 * sum(generator.choice(flags) for _ in flags) / n for _ in range(2000))
        assert resampler.interval(flags) == [plain[49], plain[1949]]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.randoms(use_true_random=False), st.integers(0, 30), st.sampled_from([Results, StrictResults])
)
def test_no_table_raises_on_a_partial_study(golden_inputs, generator, size, kind):
    runs, lines, references = golden_inputs
    generator = random.Random(generator.random())
    ids = set(generator.sample(sorted(references), size))
    odd = [{}, {"answer": {"direction": ["increase"]}}, {"answer": 3}, {"question": "unknown"}]
    some = [
        {name: run[name] for name in list(run)[:7]} | generator.choice(odd)
        for run in runs
        if run["question"] in ids and run["model"] < "model-c" and generator.random() < 0.8
    ]
    kept = [line | {"alteration": {"type": "New"}} for line in lines if line["id"] in ids]
    with warnings.catch_warnings(action="ignore"):
        res = kind(some * 2, kept, {name: references[name] for name in sorted(ids)})
    json.dumps(
        [getattr(analysis, name)(res) for name in (*TABLES, "leading_models")], allow_nan=False
    )


def test_the_authors_arithmetic_warns_and_the_strict_one_withholds():
    runs = runs_of("m", "a", RIGHT) + runs_of("m", "b", [7])
    with pytest.warns(IncompleteStudyWarning, match="not exactly 3 runs"):
        loose = small_study(runs, Results)
    assert (loose.score("m", ["a", "b"]), loose.pair_case("m", "a")) == (100, "moved")
    strict = small_study(runs)
    assert (strict.score("m", ["a", "b"]), strict.pair_case("m", "a")) == (None, "not_run")
    assert not strict.pass3("m", "b")
    assert strict.standing("m", ["a", "b"]).percent_range == (50, 100)
    row = analysis.controls_table(strict)["models"]["m"]
    assert row["computable"] == {"closed_book": None, "record": None}
    assert row["pairs"] == {
        "right": None,
        "moved": None,
        "held": None,
        "beyond": None,
        "not_run": 1,
    }


def test_a_pair_is_not_beyond_until_the_closed_book_has_been_run():
    runs = runs_of("m", "a", RIGHT) + runs_of("m", "a", RIGHT, version="altered")
    assert small_study(runs).pair_case("m", "a") == "not_moved"
    assert analysis.pair_outcomes(small_study(runs))["beyond_share"] is None
    assert (
        small_study(runs + runs_of("m", "a", WRONG, "closed_book")).pair_case("m", "a") == "beyond"
    )


def test_more_passes_use_the_unbiased_estimate():
    res = small_study(runs_of("m", "a", [7, 7, 7, 7, 70]) + runs_of("m", "b", RIGHT))
    assert res.score("m", ["a", "b"]) == pytest.approx(70)


def test_duplicates_count_once_and_not_at_all_if_they_disagree():
    res = small_study(
        runs_of("m", "a", [7]) * 3 + runs_of("m", "b", RIGHT) + runs_of("m", "b", WRONG)
    )
    assert (res.tally("m", "a").runs, res.tally("m", "b").runs) == (1, 2)
    assert [str(each) for each in res.duplicates if not each.agrees] == [
        "m on b (original, record) pass 2"
    ]


def test_what_rests_on_quirks_and_what_limits_may_have_cost():
    lines = [question(name, site=name) for name in "abcde"]
    lines[1]["fields"] = [{"name": "count", "kind": "num", "alt": ["never"]}]
    references = [reference(name) for name in "acde"]
    references.append(reference("b", "never", conclusion=["recovered", "count"]))
    known = {"memory_kills": 0, "ending": "submitted", "cost_usd": 2}
    runs = runs_of("m", "a", [7, 7.3, 7], **known)
    runs += runs_of("m", "b", ["never", None, "x"], **known)
    runs += [run for name in "cde" for run in runs_of("m", name, [70, 70, 7], **known)]
    runs[6]["status"] = runs[7]["status"] = "timeout"
    runs[9]["memory_kills"] = 1
    runs[10]["ending"] = "context_overflow"
    found = robustness(small_study(runs, lines=lines, references=references), "m")
    causes = {name: tuple(each.values()) for name, each in found.items() if isinstance(each, dict)}
    assert causes == {
        "slack": (1, 20),
        "missing_answer": (2, 20),
        "time_outs": (2, 20),
        "memory_kills": (1, 0),
        "context_overflow": (1, 0),
        "any_hindrance": (4, 40),
    }
    assert (found["cost_usd"], found["cost_per_solved_usd"]) == (30, 15)


def test_the_no_image_table_comes_from_runs():
    lines = [question(name, **{"class": "recognition"}) for name in "ab"]
    runs = [run for name in "ab" for run in runs_of("m", name, RIGHT)]
    runs += runs_of("m", "a", RIGHT, "no_image") + runs_of("m", "b", WRONG, "no_image")
    assert list(no_image_table(small_study(runs, lines=lines))["m"].values()) == [2, 2, 1, None]


def test_coded_rows_are_counted_with_zeros_kept():
    steps = analysis.failure_steps([{"model": m, "step": "Data"} for m in "aab"], ["a"])
    assert (steps["leading"]["Data"], steps["other"]["Data"]) == (2, 1)
    assert tuple(steps["other"]) == analysis.STEPS
    rows = [{"case": "moved", "report": report} for report in analysis.REPORTS[:4]]
    found = analysis.sensor_reports([*rows, {"case": "beyond", "report": analysis.REPORTS[0]}])
    assert list(found.values())[1:] == [50, 25]
    assert analysis.sensor_reports([])["moved_runs_reporting_the_break"] is None


@pytest.mark.parametrize(("a", "b"), [(0, 1), (5, 5), (22, 47), (0, 12), (900, 1100)])
def test_mcnemar_equals_scipys_binomial_test(a, b):
    pair = Paired(2500, 100, ["a"] * a, ["b"] * b)
    assert pair.p_value == pytest.approx(stats.binomtest(a, a + b).pvalue, rel=1e-9)


@pytest.mark.parametrize(("n", "p_a", "p_b"), [(226, 0.1, 0.2), (226, 0.02, 0.01), (12, 0.3, 0.05)])
def test_the_paired_interval_covers_the_truth_95_times_in_100(n, p_a, p_b):
    counts = [(a, b) for a in range(min(n, 80) + 1) for b in range(min(n - a, 80) + 1)]
    chances = stats.multinomial.pmf(
        [(a, b, n - a - b) for a, b in counts], n, [p_a, p_b, 1 - p_a - p_b]
    )
    intervals = np.array([Paired(n, 0, [""] * a, [""] * b).interval for a, b in counts])
    truth = 100 * (p_a - p_b)
    assert 0.93 < chances[(intervals[:, 0] <= truth) & (truth <= intervals[:, 1])].sum() < 0.98


def test_resampling_sites_agrees_with_scipy_and_is_wider_when_sites_differ():
    sizes = np.arange(40) % 6 + 1
    solved = sizes * (np.arange(40) % 5 < 3)
    shares = np.repeat(solved / sizes, sizes)
    ours = Resampler().grouped_interval(shares, np.repeat(np.arange(40), sizes))
    theirs = stats.bootstrap(
        (solved, sizes),
        lambda a, b, axis: 100 * a.sum(axis) / b.sum(axis),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    assert ours == pytest.approx(list(theirs), abs=1.5)
    assert np.ptp(ours) > 1.7 * np.ptp(Resampler().interval(shares))
