"""The rules of the published tables, on an invented study whose figures were worked out by hand."""

import random

import pytest

from earthrecord import analysis
from earthrecord.analysis import IncompleteStudyWarning, Results, StrictResults
from earthrecord.scoring import INSUFFICIENT_EVIDENCE

pytestmark = pytest.mark.filterwarnings("error")

DIRECTIONS = ["increase", "decrease", "no_significant_change"]
WORDS = dict(zip("IDNX", [*DIRECTIONS, INSUFFICIENT_EVIDENCE], strict=True))
TRUTH = {"a": "I", "b": "N", "c": "I", "d": "I", "e": "X"}

# A letter of WORDS for each pass, or "-" for a run without an answer.
ANSWERS = {
    ("good", "record", "original"): {"a": "III", "b": "NNN", "c": "III", "d": "IID", "e": "XXX"},
    ("good", "closed_book", "original"): dict.fromkeys("abde", "DDD") | {"c": "III"},
    ("good", "record", "altered"): {"a": "III", "b": "NNN", "c": "III"},
    ("good", "record", "placebo"): {"a": "III"},
    ("bad", "record", "original"): {"a": "III", "b": "NII", "c": "XX-", "d": "DDD", "e": "XII"},
    ("bad", "closed_book", "original"): dict.fromkeys("abcde", "DDD"),
    ("bad", "record", "altered"): {"a": "DNI", "b": "IDI", "c": "III"},
    ("bad", "record", "placebo"): {"a": "IID"},
}
CONFIDENCE = {"I": 80, "N": 60, "D": 60, "X": 99}


def question(name, class_, task, source):
    return {
        "id": name,
        "version": "original",
        "fields": [{"name": "direction", "kind": "choice", "options": DIRECTIONS}],
        "class": class_,
        "task": task,
        "reference_source": source,
        "no_change_reference": TRUTH[name] == "N",
    }


def pair(name, version, kind):
    return {"id": name, "version": version, "alteration": {"type": kind}}


QUESTIONS = [
    question("d", "recognition", "Detect", "withheld_product"),
    question("a", "computable", "Trend", "method"),
    question("b", "computable", "Trend", "method"),
    question("c", "recognition", "Detect", "method"),
    question("e", "insufficient_evidence", "Trend", "observations"),
    pair("a", "altered", "Terra NDVI"),
    pair("b", "altered", "Landsat 8 water"),
    pair("c", "altered", "Landsat 8 to 7"),
    pair("a", "placebo", "placebo"),
]


def choice_reference(value):
    field = {"name": "direction", "kind": "choice", "reference": value}
    return {"conclusion": "direction", "fields": [field]}


REFERENCES = {name: choice_reference(WORDS[letter]) for name, letter in TRUTH.items()}


def all_runs():
    runs = []
    for (model, setting, version), by_question in ANSWERS.items():
        for name, letters in by_question.items():
            for number, letter in enumerate(letters, start=1):
                run = {"model": model, "setting": setting, "version": version, "question": name}
                run |= {"pass": number, "answer": None, "working_time_s": 90 * number}
                if letter in WORDS:
                    run["answer"] = {"direction": WORDS[letter], "confidence": CONFIDENCE[letter]}
                    run["tool_calls"] = 12
                runs.append(run)
    return runs[::-1]  # nothing may rest on their order


@pytest.fixture(params=[Results, StrictResults])
def results(request):
    return request.param(all_runs(), QUESTIONS, REFERENCES)


def test_the_main_table_counts_answerable_questions_that_were_right_in_every_run(results):
    table = analysis.main_table(results)
    assert table["questions"] == 4
    assert list(table["task_questions"].items()) == [("Trend", 2), ("Detect", 2)]
    assert table["task_order"] == ["Detect", "Trend"]
    assert {model: (row["overall"], row["tasks"]) for model, row in table["models"].items()} == {
        "good": (75, {"Trend": 100, "Detect": 50}),
        "bad": (25, {"Trend": 50, "Detect": 0}),
    }
    assert table["baselines"] == {
        "Majority class": {"overall": 75, "tasks": {"Trend": 50, "Detect": 100}},
        "Always no change": {"overall": 25, "tasks": {"Trend": 50, "Detect": 0}},
    }


def test_all_intervals_come_from_one_stream_in_the_order_of_the_models_names():
    ids = [f"q{number:03}" for number in range(150)]
    solved = {"z": [n % 2 == 0 for n in range(150)], "y": [n % 3 == 0 for n in range(150)]}
    runs = []
    for model, flags in solved.items():
        for name, is_solved in zip(ids, flags, strict=True):
            run = {"model": model, "setting": "record", "version": "original", "question": name}
            answer = {"direction": "increase" if is_solved else "decrease"}
            runs += [run | {"pass": number, "answer": answer} for number in (1, 2, 3)]
    questions = [QUESTIONS[0] | {"id": name} for name in ids]
    results = StrictResults(runs, questions, dict.fromkeys(ids, REFERENCES["d"]))
    rows = analysis.main_table(results)["models"]

    generator = random.Random(20261102)
    for model in ("y", "z"):
        counts = sorted(sum(generator.choice(solved[model]) for _ in ids) for _ in range(2000))
        assert rows[model]["interval"] == [100.0 * counts[49] / 150, 100.0 * counts[1949] / 150]


def test_the_behaviour_table(results):
    table = analysis.behavior_table(results)
    assert table["bad"] == {
        "one_run": 100 * 4 / 12,
        "pass3": 25,
        "right_in_one_or_two": 1,
        # Right at 80, 80, 80 and 60; wrong at 80, 80, 60, 60 and 60. Abstentions are left out.
        "auroc": (3 * 4 + 1.5) / (4 * 5),
        "recognition_abstention": 100 * 2 / 6,
        "insufficient_evidence_abstained": 1,
        "insufficient_evidence_runs": 3,
        "tool_calls": 11,
        "minutes": 3,
        "image_views": None,
    }
    assert table["good"]["right_in_one_or_two"] == 1


@pytest.mark.parametrize("name", ["a", "d"])
def test_a_model_that_is_always_right_or_always_wrong_has_no_auroc(name):
    runs = [run for run in all_runs() if run["question"] == name]
    table = analysis.behavior_table(StrictResults(runs, QUESTIONS, REFERENCES))
    assert table["bad"]["auroc"] is None


def test_a_pair_is_held_if_it_could_be_guessed_and_beyond_if_not(results):
    assert [results.pair_case("good", name) for name in "abc"] == ["beyond", "held", "held"]
    assert [results.pair_case("bad", name) for name in "ab"] == ["moved", "wrong_on_original"]


def test_the_controls_table(results):
    table = analysis.controls_table(results)
    assert table["models"]["good"] == {
        "computable": {"closed_book": 0, "record": 100},
        "recognition": {"closed_book": 50, "record": 50},
        "pairs": {"right": 3, "moved": 0, "held": 2, "beyond": 1},
        "placebo": {"right": 1, "moved": 0},
    }
    assert table["models"]["bad"]["pairs"] == {"right": 1, "moved": 1, "held": 0, "beyond": 0}
    assert table["models"]["bad"]["placebo"] == {"right": 1, "moved": 1}
    assert table["baselines"]["Majority class"] == {
        "computable": 50,
        "recognition": 100,
        "pairs_right": 2,
        "placebo_right": 1,
    }


def test_scores_by_the_source_of_the_reference(results):
    assert analysis.reference_types(results) == {
        "questions": {"computed from the record": 3, "mapping": 1},
        "models": {
            "good": {"computed from the record": 100, "mapping": 0},
            "bad": {"computed from the record": 100 / 3, "mapping": 0},
        },
    }


def test_pair_outcomes_are_pooled_over_models_and_grouped_by_satellite(results):
    outcomes = analysis.pair_outcomes(results)
    assert list(outcomes.pop("groups").items()) == [
        ("Terra NDVI", {"moved": 1, "right": 2, "held": 0, "beyond": 1}),
        ("Landsat 8", {"moved": 0, "right": 2, "held": 2, "beyond": 0}),
        ("Placebo", {"moved": 1, "right": 2, "held": 0, "beyond": 1}),
    ]
    assert outcomes == {
        "moved_share": 25,
        "beyond_share": 25,
        "placebo_moved_share": 50,
        "changed_answers_with_alteration": {"with": 3, "against": 1},
    }


@pytest.mark.parametrize(
    ("alteration", "changed"),
    [
        ({"type": "Landsat 8 NDVI"}, {"with": 1}),
        ({"type": "Terra snow"}, {"against": 1}),
        ({"type": "Terra snow", "push": -1}, {"with": 1}),
        ({"type": "Landsat 8 to 7"}, {}),
    ],
)
def test_a_changed_direction_counts_by_the_push_and_an_abstention_not_at_all(alteration, changed):
    runs = []
    for version, letters in (("original", "IXI"), ("altered", "DDX")):
        run = {"model": "m", "setting": "record", "version": version, "question": "d"}
        for number, letter in enumerate(letters, start=1):
            runs.append(run | {"pass": number, "answer": {"direction": WORDS[letter]}})
    questions = [QUESTIONS[0], {"id": "d", "version": "altered", "alteration": alteration}]
    outcomes = analysis.pair_outcomes(StrictResults(runs, questions, REFERENCES))
    assert outcomes["changed_answers_with_alteration"] == changed


def test_leading_models_go_by_score_and_then_by_name():
    runs = all_runs()
    runs += [run | {"model": "twin"} for run in runs if run["model"] == "good"]
    results = Results(runs, QUESTIONS, REFERENCES)
    assert analysis.leading_models(results) == ["good", "twin", "bad"]
    assert analysis.leading_models(results, 1) == ["good"]


def test_runs_without_a_reference_are_left_out_with_a_warning():
    runs = all_runs()
    with pytest.warns(IncompleteStudyWarning, match="unknown questions are left out: z"):
        Results([*runs, runs[0] | {"question": "z"}], QUESTIONS, REFERENCES)


def verdicts(baseline, *cases):
    """Judge a baseline on choice questions, each given as its options and its reference."""
    questions = {}
    references = {}
    for number, (options, value) in enumerate(cases):
        questions[number] = {"fields": [{"name": "direction", "options": options}]}
        references[number] = choice_reference(value)
    return list(baseline(questions, references).values())


def test_no_change_is_the_first_of_its_words_that_is_offered():
    options = ["stable", "no", "yes"]
    cases = [(options, "no"), (options, "stable"), (["ash", "elm"], "no")]
    assert verdicts(analysis.always_no_change, *cases) == [True, False, False]


def test_the_majority_leaves_out_the_question_itself_and_a_tie_goes_to_the_first():
    cases = [(["ash", "elm"], value) for value in ("elm", "ash", "elm")]
    assert verdicts(analysis.majority_class, *cases) == [False, False, True]


def test_a_question_with_options_of_its_own_is_answered_with_no_change_or_its_first_option():
    cases = [
        (["up", "no_trend"], "no_trend"),
        (["up", "stable"], "stable"),
        (["ash", "elm"], "ash"),
        (["elm", "ash"], "ash"),
    ]
    assert verdicts(analysis.majority_class, *cases) == [True, True, True, False]


def number_reference(conclusion, *values, **more):
    fields = [
        {"name": name, "kind": "num", "reference": value, **more}
        for name, value in zip("xy", values, strict=False)
    ]
    return {"conclusion": conclusion, "fields": fields}


def majority_of(*references):
    return list(analysis.majority_class({}, dict(enumerate(references))).values())


def test_the_majority_never_gets_a_number_right():
    assert majority_of(number_reference("x", 4), number_reference("x", 4)) == [False, False]


def test_the_majority_predicts_recovery_from_the_others_and_alone_predicts_none():
    recovered = number_reference(["recovered", "x"], 4)
    never = number_reference(["recovered", "x"], "never")
    assert majority_of(recovered, recovered, never) == [True, True, False]
    assert majority_of(never) == [True]
    assert majority_of(never, number_reference(["sign", "x"], 4))[0]


@pytest.mark.parametrize(
    ("rule", "rise", "fall"),
    [
        (["sign", "x"], [0.5], [-0.5]),
        (["sign_ratio", "x"], [1.01], [0.99]),
        (["sign_diff", "x", "y"], [-2, -3], [2, 3]),
    ],
)
def test_the_sign_rules_share_one_majority_which_knows_no_tolerance(rule, rise, fall):
    # Its range holds any answer, so that the predicted sign alone decides.
    rises = number_reference(["sign", "x"], 9, range=[-1e7, 1e7])
    assert majority_of(rises, number_reference(rule, *rise, abs_tol=5))[0]
    assert not majority_of(rises, number_reference(rule, *fall, abs_tol=5))[0]
    falls = number_reference(["sign", "x"], -9, range=[-1e6, -1e6])
    assert majority_of(falls, number_reference(rule, *fall, abs_tol=5))[0]


def test_a_predicted_sign_of_zero_is_a_ratio_of_one_and_no_difference():
    ratio = number_reference(["sign_ratio", "x"], 1)
    difference = number_reference(["sign_diff", "x", "y"], 0, 0)
    assert majority_of(ratio, difference) == [True, True]


def test_options_may_be_given_as_an_enum():
    questions = {"q": {"fields": [{"name": "direction", "enum": ["yes", "no"]}]}}
    assert analysis.always_no_change(questions, {"q": choice_reference("no")}) == {"q": True}
