"""The real dataset cannot be seen, so an odd line must cost no more than its own question."""

import json
import math
import random

import pytest

from earthrecord.analysis import always_no_change, majority_class
from earthrecord.authoring import pack
from earthrecord.data import Benchmark
from earthrecord.data.references import read_reference_file
from earthrecord.errors import InputError
from earthrecord.report import load_report, score_file
from earthrecord.scoring import INSUFFICIENT_EVIDENCE, score_run
from earthrecord.scoring.reasons import why_wrong
from support.benchmarks import (
    mark_as_published,
    question,
    reference,
    runs_of,
    write_benchmark,
    write_lines,
)
from support.command import earthrecord
from support.model_server import MODEL, seven

SECRET = 48151623


def with_field(name, **field):
    line = reference(name)
    line["fields"].append({"name": "other", "kind": "num", "reference": SECRET} | field)
    return line


@pytest.fixture
def odd(tmp_path):
    with_null = [{"name": "count", "kind": "num", "alt": ["none", None]}]
    questions = [*map(question, ["range", "nan", "year", "broken", "bare"])]
    questions += [question("alt", fields=with_null), question("classless", **{"class": None})]
    references = [
        with_field("range", reference=None, range=[None, None]),
        with_field("nan", abs_tol=math.nan),
        with_field("year", kind="year", reference=str(SECRET)),
        with_field("broken", range=[SECRET]),
        *map(reference, ["alt", "classless"]),
    ]
    folder = write_benchmark(tmp_path / "odd", questions, references)
    with (folder / "references.jsonl").open("a") as file:
        file.write('{"id": "bare", "conclusion": \n')
    return folder


@pytest.mark.slow
def test_odd_lines_are_run_with_a_warning_and_bad_ones_cost_only_themselves(
    odd, model_server, study_dir
):
    model_server.script = seven
    mark_as_published(odd)
    ran = earthrecord(
        "run", "--model", MODEL, "--data-dir", odd, "--out", study_dir, "--sandbox", "none"
    )
    assert "pass^3 on 4 answerable questions: 100.0% (4 of 4 solved)" in ran.stdout
    report = load_report(study_dir, data_dir=odd)
    warnings = "\n".join(report.warnings())
    for name in ("range", "nan", "year", "alt"):
        assert f"Check {name}," in ran.stderr
        assert f"Check {name}," in warnings
    for name in ("broken", "bare", "classless"):
        assert f"{name} is left out" in ran.stdout
        assert f"{name} is left out" in warnings
    assert str(SECRET) not in warnings
    assert "lines of the benchmark cannot be used" in ran.stderr
    assert "lines of the benchmark cannot be used" in str(report.footings["player"].obstacles)
    offered = [
        r.tools["submit"]["parameters"] for r in model_server.requests if "alt" in r.question
    ]
    assert offered[0]["properties"]["count"]["anyOf"][1]["enum"] == ["none", INSUFFICIENT_EVIDENCE]


def test_naming_a_question_that_is_left_out_gives_the_reason(odd, scripted_study):
    with pytest.raises(InputError, match=r"broken is left out: .*line 4, field fields\[1\].range"):
        scripted_study(data_dir=odd, ids=["range", "broken"])


def test_answers_to_a_question_that_is_left_out_do_not_block_the_others(odd, tmp_path):
    runs = [*runs_of("m", "range", [7]), *runs_of("m", "broken", [7])]
    scored = score_file(write_lines(tmp_path / "answers.jsonl", runs), odd)
    assert [(run["question"], run["right"]) for run in scored.runs] == [("range", True)]
    assert "broken is left out" in str(scored.warnings)


def test_a_benchmark_with_odd_lines_is_not_packed_for_others(odd, tmp_path):
    with pytest.raises(InputError, match=r"(?s)Mend these.*line 2, field fields\[1\].abs_tol"):
        pack(tmp_path / "packed", odd)


def test_a_question_that_lacks_its_deciding_field_is_warned_of(tmp_path):
    asked = question("a", fields=[{"name": "size", "kind": "num"}])
    benchmark = Benchmark.load(write_benchmark(tmp_path, [asked]))
    assert "concludes from count" in benchmark.doubts(benchmark.questions)[0]


NUMBERS = [0, 1, -2.5, 7, 2011, 2012, 1e9, -1e9, math.nan, math.inf, -math.inf]
VALUES = [*NUMBERS, None, True, "", "2011", "yes", INSUFFICIENT_EVIDENCE, [], [2011], {}]
ODD_VALUES = {
    "range": [[1, 9], [None, None], [1, None], [None, 9], [1], [1, 2, 3], ["1", "9"], "ab", 5],
    "abs_tol": [0.5, math.nan, "1", True, [1]],
    "accept": [[2011], ["2011"], [None], "yes", 5, {"a": 1}],
    "depends_on": ["a", "b", "absent", 3, ["a"]],
    "by_year": [{"2011": 3}, {"2011": None}, {"2011": "x"}, ["2011"], "2011", 4],
    "by_year_range": [{"2011": [1, 5]}, {"2011": [None, None]}, {"2011": 3}, [1], "x"],
}
CONCLUSIONS = [
    *["a", "a", "b", "c", None, [], ["sign"], ["other", "a"], ["sign_diff", "a"]],
    *[["sign", "a"], ["sign_ratio", "a"], ["sign_diff", "a", "b"], ["recovered", "a"]],
    *[["sign", "a", "b"], ["recovered", "a", "c"]],
]


def random_reference(chance, name):
    def field(name):
        kind = chance.choice(["num", "num", "num", "year", "month", "set", "choice", "ci", "odd"])
        odd = {key: chance.choice(ODD_VALUES[key]) for key in ODD_VALUES if chance.random() < 0.2}
        return {"name": name, "kind": kind, "reference": chance.choice(VALUES)} | odd

    line = {"id": name, "conclusion": chance.choice(CONCLUSIONS), "fields": [*map(field, "ab")]}
    if chance.random() < 0.2:
        line["sign_accept"] = chance.choice([[0], [1, -1], None, 1, "0", [None]])
    return line


def scores_every_answer(line):
    try:
        for a in VALUES:
            for b in VALUES:
                score_run(line, {"a": a, "b": b, "absent": 2011})
    except Exception:
        return False
    return True


def test_the_loader_keeps_exactly_the_references_that_the_scorer_can_use(tmp_path):
    chance = random.Random(0)
    lines = [random_reference(chance, str(number)) for number in range(600)]
    write_lines(tmp_path / "references.jsonl", lines)
    kept, bad_lines = read_reference_file(tmp_path)
    for line in lines:
        assert (line["id"] in kept) == scores_every_answer(line), json.dumps(line)
    assert len(kept) > 200
    assert len(lines) - len(kept) > 200
    assert {line["id"] for line in lines} - kept.keys() == {b.id for b in bad_lines if b.is_refused}
    # What is built on the scorer takes them too.
    assert len(majority_class({}, kept)) == len(always_no_change({}, kept)) == len(kept)
    for line in kept.values():
        for value in VALUES:
            answer = {"a": value, "b": 1}
            assert (why_wrong(line, answer) is None) == score_run(line, answer)["right"]
