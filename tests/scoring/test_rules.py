"""Each published rule of the scorer, on invented cases. Expected values were worked out by hand."""

import math

import pytest

from earthrecord.scoring import INSUFFICIENT_EVIDENCE as IE
from earthrecord.scoring import OPPOSITES, is_right, score_conclusion, score_field, score_run
from earthrecord.scoring.fields import accepted_range
from earthrecord.scoring.run import score_ended_run


def field(kind, reference, name="x", **more):
    return {"name": name, "kind": kind, "reference": reference, **more}


def reference(conclusion, *fields, **more):
    return {"id": "q", "conclusion": conclusion, "fields": list(fields), **more}


def scores(spec, *values):
    return [score_field(spec, value) for value in values]


@pytest.mark.parametrize("kind", ["choice", "year", "month", "set", "num", "ci", "unheard-of"])
def test_only_an_abstention_matches_an_unanswerable_field(kind):
    assert scores(field(kind, IE), IE, None, 3, [3]) == [1, 0, 0, 0]


def test_an_abstention_or_null_scores_nothing_even_if_it_is_listed():
    assert scores(field("choice", None, accept=[IE, None]), IE, None) == [0, 0]


def test_an_unknown_kind_scores_nothing():
    assert scores(field("text", "ash"), "ash") == [0]


def test_a_choice_takes_any_accepted_word_and_an_empty_list_means_the_reference():
    assert scores(field("choice", "ash", accept=[" Elm", "oak"]), "elm", "OAK", "ash") == [1, 1, 0]
    assert scores(field("choice", "ash", accept=[]), "ash", "elm") == [1, 0]


def test_a_date_is_converted_as_by_int():
    assert scores(field("month", 6), "06", 6.9, "June", [6], math.nan) == [1, 1, 0, 0, 0]
    assert scores(field("month", 1), True, False, -0.9) == [1, 0.5, 0.5]
    assert scores(field("year", 1997.8), 1997, 1998) == [1, 0.5]


def test_a_date_next_to_an_accepted_one_scores_half():
    spec = field("year", 1990, accept=[1995, 1996])
    assert scores(spec, 1990, 1993, 1994, 1995, 1996, 1997, 1998) == [0, 0, 0.5, 1, 1, 0.5, 0]


def test_only_months_wrap_around_and_nothing_checks_that_they_exist():
    assert scores(field("month", 12), 1, 2, 11, 13, 23) == [0.5, 0, 0.5, 0.5, 0.5]
    assert scores(field("year", 12), 1) == [0]


def test_a_date_whose_reference_is_no_number_accepts_nothing():
    assert scores(field("year", "1997"), 1997, "1997") == [0, 0]


def test_a_set_needs_lists_on_both_sides():
    assert scores(field("set", [1997]), 1997, "1997") == [0, 0]
    assert scores(field("set", None), [], [1997]) == [0, 0]
    assert scores(field("set", []), [], [1997]) == [1, 0]


def test_a_sets_items_are_cut_to_integers_and_match_within_one():
    spec = field("set", [1997], accept=[[1950]])
    assert scores(spec, [1996], [1998.9], [1995.9], [1999], [1950]) == [1, 1, 0, 0, 0]
    assert scores(spec, [1997, "1950", None, True], ["1997"]) == [1, 0]
    assert scores(field("set", ["1997"]), [1997]) == [1]


def test_a_set_scores_f1_with_duplicates_kept_and_no_one_to_one_matching():
    assert scores(field("set", [1996, 1998]), [1997]) == [1]
    assert scores(field("set", [1997]), [1997, 1950, 1950, 1950]) == [0.4]
    assert scores(field("set", [1950, 1960, 1970, 1997]), [1997]) == [0.4]


def test_a_number_is_right_within_its_range_widened_by_its_tolerance():
    spec = field("num", 1, range=[-30, 50], abs_tol=2, accept=[90])
    assert accepted_range(spec) == (-32, 52)
    assert accepted_range(field("num", 1)) == (1, 1)
    assert scores(spec, -32, 0, 52, 90) == [1, 1, 1, 0]
    # The error is the distance beyond that, over ten times the tolerance.
    assert scores(spec, -35.5, 55.5) == [0.7, 0.7]


def test_a_number_loses_a_tenth_for_each_5_percent_of_its_reference():
    for sign in (1, -1):
        values = [sign * (205 + 10 * step) for step in range(11)]
        assert scores(field("num", sign * 200), *values) == [n / 10 for n in range(10, -1, -1)]


def test_an_error_that_lies_on_a_threshold_falls_as_the_published_doubles_do():
    values = [200 + 10 * step for step in range(1, 11)]
    assert scores(field("num", 200), *values) == [1, 0.8, 0.7, 0.6, 0.5, 0.5, 0.3, 0.2, 0.1, 0]


def test_the_error_from_a_reference_of_zero_is_relative_to_a_billionth():
    assert scores(field("num", 0), 0, 2.2e-10, 1e-6) == [1, 0.6, 0]


def test_a_number_needs_numbers_on_both_sides():
    assert scores(field("num", "never", range=[0, 9]), 4, "never") == [0, 0]
    assert scores(field("num", 4), math.nan, math.inf, [4]) == [0, 0, 0]


def score_for_year(spec, year, value):
    ref = reference("year", field("year", 1990, name="year"), spec | {"depends_on": "year"})
    return score_run(ref, {"year": year, "x": value})["field_scores"]["x"]


def test_the_answered_years_number_has_its_own_range_or_else_3_each_way():
    spec = field("num", 500, range=[499, 501], by_year={"1991": 2, "1992": 2})
    spec["by_year_range"] = {"1992": [2, 20]}
    assert [score_for_year(spec, 1991.7, value) for value in (-2, -1, 5, 6, 500)] == [0, 1, 1, 0, 0]
    assert [score_for_year(spec, 1992, value) for value in (-1, 20)] == [0, 1]
    assert score_for_year(spec | {"abs_tol": 4}, 1991, 9) == 1


@pytest.mark.parametrize("year", [1993, "1991", None, True])
def test_a_field_stands_as_it_is_unless_the_year_is_a_listed_number(year):
    assert score_for_year(field("num", 500, by_year={"1991": 2, "1": 2}), year, 500) == 1


def test_the_answered_year_changes_a_choice_unless_it_has_accepted_words():
    spec = field("choice", "ash", by_year={"1991": "elm"})
    assert [score_for_year(spec, 1991, word) for word in ("ash", "elm")] == [0, 1]
    spec["accept"] = ["oak"]
    assert [score_for_year(spec, 1991, word) for word in ("elm", "oak")] == [0, 1]


def test_an_answered_year_may_be_unanswerable():
    spec = field("num", 500, by_year={"1991": IE})
    assert [score_for_year(spec, 1991, value) for value in (IE, 500)] == [1, 0]


def test_a_conclusion_ignores_the_answered_year():
    size = field("num", 500, depends_on="year", by_year={"1991": 2})
    result = score_run(reference("x", size), {"year": 1991, "x": 500})
    assert (result["right"], result["conclusion_score"]) == (True, 1)
    assert result["field_scores"] == {"x": 0}


def test_a_conclusion_is_reversed_only_by_an_exact_opposite_either_way_round():
    words = "increase decrease increased decreased advanced retreated later earlier "
    words += "longer shorter snowier less_snowy yes no"
    pairs = set(zip(words.split()[::2], words.split()[1::2], strict=True))
    assert pairs == OPPOSITES

    def is_reversed(expected, answered):
        return score_conclusion(reference("x", field("choice", expected)), {"x": answered}).reversed

    for one, other in pairs:
        assert is_reversed(one, other)
        assert is_reversed(other, one)
        assert not is_reversed(one, other.upper())
    assert not is_reversed("increase", "decreased")


def test_abstaining_on_an_unanswerable_conclusion_is_right_and_no_abstention():
    assert score_conclusion(reference("x", field("num", IE)), {"x": IE}) == (
        1,
        IE,
        IE,
        False,
        False,
    )


@pytest.mark.parametrize(
    ("expected", "answered", "result"),
    [
        (6, 60, (1, "recovered", "recovered", False, False)),
        (6, "6", (0, "not_recovered", "recovered", False, True)),
        ("never", 6, (0, "recovered", "not_recovered", False, True)),
        (None, "any word", (1, "not_recovered", "not_recovered", False, False)),
        ("never", IE, (0, IE, "never", True, False)),
    ],
)
def test_recovery_asks_only_whether_each_side_is_a_number(expected, answered, result):
    ref = reference(["recovered", "x"], field("num", expected))
    assert score_conclusion(ref, {"x": answered}) == result
    assert is_right(ref, {"x": answered}) is (result[0] == 1)


@pytest.mark.parametrize("rule", ["sign", "sign_ratio"])
def test_a_sign_needs_a_number(rule):
    ref = reference([rule, "x"], field("num", 4))
    assert score_conclusion(ref, {"x": "4"}) == (0, "4", 4, False, False)
    assert score_conclusion(ref, {"x": IE}) == (0, IE, 4, True, False)


def signs(ref, *values):
    return [score_conclusion(ref, {"x": value, "y": 10}).answered for value in values]


def test_a_sign_is_zero_up_to_the_tolerance():
    ref = reference(["sign", "x"], field("num", 2, abs_tol=2))
    assert signs(ref, -2.5, -2, 2, 2.5) == [-1, 0, 0, 1]
    assert score_conclusion(ref, {"x": 3}) == (0, 1, 0, False, False)
    ref = reference(["sign", "x", "y"], field("num", 2), field("num", 2, name="y", abs_tol=9))
    assert signs(ref, -1e-12, 0, 1e-12) == [-1, 0, 1]


def test_a_ratio_is_unchanged_within_5_percent_whatever_its_tolerance():
    ref = reference(["sign_ratio", "x"], field("num", 0.5, abs_tol=9))
    assert signs(ref, 0.95, 0.951, 1.049, 1.05) == [-1, 0, 0, 1]
    assert score_conclusion(ref, {"x": 2}) == (0, 1, -1, False, True)


@pytest.mark.parametrize("tolerances", [(1, 3), (3, 1)])
def test_a_difference_takes_the_larger_tolerance(tolerances):
    later = field("num", 20, abs_tol=tolerances[0])
    earlier = field("num", 10, name="y", abs_tol=tolerances[1])
    ref = reference(["sign_diff", "x", "y"], later, earlier)
    assert signs(ref, 6, 7, 13, 14) == [-1, 0, 0, 1]
    assert score_conclusion(ref, {"x": 20, "y": IE}) == (0, None, None, True, False)
    assert score_conclusion(ref, {"x": 20}) == (0, None, None, False, False)


def test_an_accepted_sign_scores_though_it_is_reversed():
    ref = reference(["sign", "x"], field("num", 4), sign_accept=[-1])
    assert score_conclusion(ref, {"x": -4}) == (1, -1, 1, False, True)
    assert score_conclusion(ref, {"x": 0}).score == 0


@pytest.mark.parametrize("rule", ["sign", "sign_ratio", "sign_diff"])
def test_every_field_that_a_sign_rule_names_must_be_right(rule):
    ref = reference([rule, "x", "y"], field("num", 20), field("num", 10, name="y"))
    assert is_right(ref, {"x": 20, "y": 10})
    assert not is_right(ref, {"x": 20, "y": 11})
    assert not is_right(ref, {"x": 22, "y": 10})


TREE = reference(
    "x",
    field("choice", "ash"),
    field("ci", [1, 2], name="interval"),
    field("year", 1997, name="planted"),
    field("choice", None, name="owner"),
    field("num", 20, name="height"),
)


def test_a_result_has_the_published_keys_and_every_field_but_intervals_in_order():
    result = score_run(TREE, {"height": 20, "planted": 1998, "x": "ash", "interval": [1, 2]})
    assert list(result.items()) == [
        ("right", True),
        ("abstained", False),
        ("question_score", 0.5 + 0.5 * 1.5 / 2),
        ("conclusion_score", 1),
        ("field_scores", {"x": 1, "planted": 0.5, "owner": 0, "height": 1}),
        ("confidence", None),
    ]
    assert list(result["field_scores"]) == ["x", "planted", "owner", "height"]


def test_a_wrong_conclusion_leaves_nothing_of_the_other_fields():
    assert score_run(TREE, {"x": "elm", "planted": 1997, "height": 20})["question_score"] == 0


def test_a_conclusion_that_stands_alone_is_the_question_score():
    result = score_run(reference("x", field("year", 1997)), {"x": 1998})
    assert (result["right"], result["question_score"]) == (False, 0.5)


def test_the_fields_of_a_rule_count_among_the_others():
    result = score_run(reference(["sign", "x"], field("num", 4)), {"x": 400})
    assert (result["conclusion_score"], result["question_score"]) == (1, 0.5)


def test_the_others_are_added_one_by_one_in_field_order():
    others = [field("num", 200, name=str(number)) for number in range(3)]
    answer = {"x": 1998, "0": 295, "1": 285, "2": 275}
    result = score_run(reference("x", field("year", 1997), *others), answer)
    assert result["question_score"] == 0.25 + 0.5 * (0.1 + 0.2 + 0.3) / 3


def test_an_abstention_counts_unless_every_scored_field_is_unanswerable():
    unanswerable = [field("num", IE), field("ci", None, name="interval")]
    assert not score_run(reference(["sign", "x"], *unanswerable), {"x": IE})["abstained"]
    partly = [*unanswerable, field("num", 4, name="y")]
    assert score_run(reference(["sign", "x"], *partly), {"x": IE})["abstained"]


@pytest.mark.parametrize(
    ("given", "confidence"), [(35, 0.35), (250, 2.5), (-10, -0.1), ("35", None), (True, None)]
)
def test_confidence_is_a_number_over_100_and_is_not_clamped(given, confidence):
    assert score_run(TREE, {"confidence": given})["confidence"] == confidence


def test_a_crash_is_wrong_though_no_answer_reads_as_not_recovered():
    ref = reference(["recovered", "x"], field("num", "never"))
    assert score_ended_run(ref, None, "time_limit")["right"]
    crashed = score_ended_run(ref, None, "agent_error")
    assert (crashed["right"], crashed["conclusion_score"], crashed["question_score"]) == (
        False,
        0,
        0,
    )
