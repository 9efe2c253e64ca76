"""The scorer on the authors' own cases, on odd values and on hostile answers."""

import json
import math
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from earthrecord.scoring import INSUFFICIENT_EVIDENCE as IE
from earthrecord.scoring import is_right, pass_k, score_conclusion, score_field, score_run
from support.shared import shared


def field(kind, reference, name="x", **more):
    return {"name": name, "kind": kind, "reference": reference, **more}


def reference(conclusion, *fields, **more):
    return {"id": "q", "conclusion": conclusion, "fields": list(fields), **more}


def test_every_golden_case_is_equal_to_the_last_digit():
    lines = shared("earthrecord/scoring-cases.jsonl").read_text().splitlines()
    assert len(lines) == 640
    for case in map(json.loads, lines):
        # As text, so that key order counts and 1 differs from 1.0 and true.
        scored = json.dumps(score_run(case["reference"], case["answer"]))
        assert scored == json.dumps(case["expected"]), case


AREA = field("num", 100, range=[95, 105])


@pytest.mark.parametrize(
    ("spec", "value", "score"),
    [
        (field("choice", "increase"), " Increase ", 1),
        (field("choice", 2), "2", 1),
        (field("choice", 2), 2.0, 0),
        (field("choice", "a", accept=["b"]), "a", 0),
        (field("choice", None), "None", 1),
        (field("choice", None), None, 0),
        (field("year", 2011), 2011.9, 1),
        (field("year", 2011), " +2011 ", 1),
        (field("year", 2011), "2011.0", 0),
        (field("year", 2011), 2012, 0.5),
        (field("year", 2011), 2022, 0),
        (field("year", 2011), math.inf, 0),
        (field("month", 1), 12, 0.5),
        (field("month", 8, accept=[8, 9]), 9, 1),
        (field("set", []), ["a"], 1),
        (field("set", [2000]), [], 0),
        (field("set", [2000, 2010]), [2001, 2001, 2005], 2 * (2 / 3) * 0.5 / (2 / 3 + 0.5)),
        (field("set", [2000]), [2000, math.inf], 2 * 0.5 / 1.5),
        (AREA, 110, 1),
        (AREA, 110.01, 0.9),
        (AREA, 155, 0),
        (AREA, "100", 0),
        (AREA, 10**400, 0),
        (field("num", 1), True, 0),
        (field("num", 0, abs_tol=1), 3, 0.6),
        (field("num", IE), IE, 1),
        (field("num", IE), IE.upper(), 0),
        (field("ci", [1, 2]), [1, 2], 0),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_field_scores(spec, value, score):
    assert score_field(spec, value) == score


RATE = field("num", 0.5, abs_tol=0.1)
PAIR = (field("num", 5), field("num", 3, name="y"))


@pytest.mark.parametrize(
    ("ref", "answer", "result"),
    [
        (reference("x", field("choice", "yes")), {"x": "no"}, (0, "no", "yes", False, True)),
        (reference("x", field("choice", "yes")), {"x": IE}, (0, IE, "yes", True, False)),
        (reference(["sign", "x"], RATE), {"x": -1}, (0, -1, 1, False, True)),
        (reference(["sign", "x"], RATE, sign_accept=[0]), {"x": 0.1}, (1, 0, 1, False, False)),
        (reference(["sign", "x"], field("num", IE)), {"x": 1}, (0, 1, IE, False, False)),
        (reference(["sign_ratio", "x"], field("num", 1)), {"x": 1.05}, (0, 1, 0, False, False)),
        (reference(["sign_diff", "x", "y"], *PAIR), {"x": 9, "y": 1}, (1, 1, 1, False, False)),
        (reference(["sign_diff", "x", "y"], *PAIR), {"x": IE}, (0, None, None, True, False)),
        (
            reference(["recovered", "x"], field("num", "never")),
            None,
            (1, "not_recovered", "not_recovered", False, False),
        ),
    ],
)
def test_conclusions(ref, answer, result):
    assert score_conclusion(ref, answer) == result


def test_a_sign_rule_needs_the_number_too():
    ref = reference(["sign", "x"], RATE)
    assert is_right(ref, {"x": 0.55})
    assert score_conclusion(ref, {"x": 5}).score == 1
    assert not is_right(ref, {"x": 5})


def test_an_unknown_rule_is_an_error():
    with pytest.raises(ValueError, match="median"):
        score_run(reference(["median", "x"], RATE), {})


def test_a_field_follows_the_answered_year_but_the_conclusion_does_not():
    size = field("num", 10, name="size", depends_on="x", by_year={"2001": 50})
    answer = {"x": 2001, "size": 52, "confidence": 80}
    assert score_run(reference("x", field("year", 2000), size), answer) == {
        "right": False,
        "abstained": False,
        "question_score": 0.75,
        "conclusion_score": 0.5,
        "field_scores": {"x": 0.5, "size": 1.0},
        "confidence": 0.8,
    }
    assert not is_right(reference("size", field("year", 2000), size), answer)


def test_pass_k_needs_a_run_and_no_miss():
    assert [pass_k(r) for r in ([], [True] * 3, [True, False])] == [False, True, False]


BY_YEAR = {"depends_on": "y", "by_year": {"1": None, "2": 4, "3": IE}}
SPECS = [
    field(kind, value, **more)
    for kind, usual in [("choice", "a"), ("year", 2), ("month", 2), ("set", [2]), ("num", 2)]
    for value in (usual, None, IE)
    for more in ({}, BY_YEAR, {"accept": [1.5], "range": [-(10**308), 3], "abs_tol": 1})
]
RULES = ["x", ["sign", "x"], ["sign_ratio", "x"], ["sign_diff", "x", "y"], ["recovered", "x"]]
HOSTILE = st.sampled_from([IE, 1, 2, 3, 10**308, -(10**308), 10**400, math.inf, "9" * 5000])
VALUES = st.recursive(
    HOSTILE | st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(VALUES | st.fixed_dictionaries({"x": VALUES, "y": VALUES, "confidence": VALUES}))
@example({"x": math.inf, "y": math.inf, "confidence": 10**400})
@example({"x": [math.inf, 10**400], "y": 1})
@example({"x": 10**308, "y": -(10**308)})
@example({"x": 10**400, "y": 1})
def test_no_answer_makes_the_scorer_raise(answer):
    for spec in SPECS:
        for rule in RULES:
            ref = reference(rule, spec, field("num", 1, name="y"), sign_accept=None)
            result = score_run(ref, answer)
            assert 0 <= result["question_score"] <= 1
            assert result["right"] is is_right(ref, answer)


def test_an_integer_too_long_to_print_is_a_wrong_choice():
    assert score_field(field("choice", "a"), 10**5000) == 0


def test_scoring_imports_no_third_party_package():
    program = (
        "import sys; before = set(sys.modules); import earthrecord.scoring;"
        "print({m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"{'earthrecord'}"
