"""`earthrecord score`: the same answers in any form score the same, or the cause is named."""

import json

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from earthrecord.errors import InputError
from earthrecord.report import score_file
from earthrecord.scoring import score_run
from earthrecord.scoring.reasons import why_wrong
from earthrecord.support.numbers import NumberReader
from support.benchmarks import question, write_benchmark, write_lines
from support.command import earthrecord
from support.shared import shared

FIELDS = {
    "rate": ({"kind": "num"}, 0.035),
    "way": ({"kind": "choice", "options": ["no_change", "up"]}, "no_change"),
    "rank": ({"kind": "choice"}, 2),
    "year": ({"kind": "year"}, 2011),
    "years": ({"kind": "set"}, [2001, 2011]),
}
CSV = """id,pass,rate,way,rank,year,years
rate,1,0.035,,,,
rate,2,1234.5,,,,
rate,3,insufficient_evidence,,,,
way,1,,no_change,,,
rank,1,,,2,,
year,1,,,,2011,
years,1,,,,,2001 2011
"""
ANSWERS = [{"rate": value} for value in (0.035, 1234.5, "insufficient_evidence")]
ANSWERS += [{name: value} for name, (_, value) in list(FIELDS.items())[1:]]
GERMAN = CSV.replace(",", ";").replace(".", ",")


@pytest.fixture
def data_dir(tmp_path):
    lines = [question(name, fields=[{"name": name, **form}]) for name, (form, _) in FIELDS.items()]
    references = [
        {
            "id": name,
            "conclusion": name,
            "fields": [{"name": name, "kind": form["kind"], "reference": value}],
        }
        for name, (form, value) in FIELDS.items()
    ]
    return write_benchmark(tmp_path / "data", lines, references)


@pytest.fixture
def read(data_dir, tmp_path):
    def read(content, name="answers.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [run["answer"] for run in score_file(tmp_path / name, data_dir).runs]

    return read


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        GERMAN,
        GERMAN.replace("1234,5", "1.234,5"),
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.replace(",", "\t").encode("utf-16"),
        "My answers, December\n\n"
        + CSV.replace("id,pass,rate", " Question , PASS,Rate")
        + ",,,\n\n",
        "sep=;\n" + GERMAN,
        CSV.replace("1234.5", '"1,234.5"')
        .replace(",2,,\ny", ",2.0,,\ny")
        .replace("2011,", "2011.0,"),
        CSV.replace("no_change", "No change").replace("2001 2011", '"[2001, 2011]"'),
    ],
)
def test_csv_as_spreadsheets_save_it(read, content):
    assert read(content) == ANSWERS


def test_json_and_parquet_flat_or_nested(read, data_dir, tmp_path):
    nested = [{"question": next(iter(answer)), "answer": answer} for answer in ANSWERS]
    flat = [{"ID": next(iter(answer)), **answer} for answer in ANSWERS]
    for rows in (nested, flat):
        assert read(json.dumps(rows, indent=1), "a.json") == ANSWERS
        assert read(json.dumps({"runs": rows}), "a.json") == ANSWERS
        assert read("\n".join(map(json.dumps, rows)), "a.jsonl") == ANSWERS
    columns = {
        "id": ["rate", "rank", "rate"],
        "rate": ["0.035", None, ""],
        "rank": [None, 2.0, float("nan")],
    }
    parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    assert [run["right"] for run in score_file(tmp_path / "a.parquet", data_dir).runs] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CSV.replace("1234.5", '"1,234"'), "line 3: field rate: '1,234' could be a decimal"),
        (GERMAN.replace("1234,5", "1.234"), "line 3: field rate: '1.234' could be"),
        (CSV.replace("1234.5", "12 ha"), "line 3: field rate: '12 ha' is not a plain number"),
        ("id,rate\nrate,0,035", "line 2 has more cells than the header"),
        (CSV.replace("pass,rate", "pass,rates"), "no column holds 'rate'. Did you mean 'rates'"),
        (CSV.replace("way,1", "wya,1"), "line 5: Unknown question id 'wya'. Did you mean 'way'"),
        (CSV.replace("2001 2011", "2001-2011"), "not a list of years"),
        (CSV.replace("rate,2", "rate,two"), "pass must be a whole number"),
        (CSV.replace("id,", "name,"), "no header with a column named question or id"),
        ("id,rate,Rate\nrate,1,2", "two columns rate"),
        ("id,answer\nrate,0.035", "must hold a JSON object"),
        ('id,rate\nrate,"0.035', "unexpected end of data"),
        ("id,rate\n", "holds no answer"),
        ("id,rate\nrate,é".encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_could_be_misread_is_refused(read, content, said):
    with pytest.raises(InputError, match=said):
        read(content)


@settings(max_examples=300, derandomize=True)
@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from(".,"),
    st.text("019.,e- ", max_size=9),
)
def test_numbers_come_back_exactly_and_other_text_never_crashes(value, mark, text):
    written = repr(value).replace(".", mark)
    reader = NumberReader([written, f"0{mark}5"], None)
    assert reader.read(written) == value
    try:
        assert reader.read(text) is None or any(map(str.isdigit, text))
    except ValueError as error:
        if "could be a decimal" not in str(error):
            raise


def test_every_wrong_golden_answer_has_a_reason():
    for line in shared("earthrecord/scoring-cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        assert (why_wrong(case["reference"], case["answer"]) is None) == case["expected"]["right"]


def test_the_command_says_why_and_writes_each_runs_scores(data_dir, tmp_path):
    answers = [{"rate": 0.035}, {"rate": "0.035"}, {"rate": 9}, None]
    write_lines(tmp_path / "mine.jsonl", [{"id": "rate", "answer": answer} for answer in answers])
    flags = ("--data-dir", data_dir, "--json", tmp_path / "scores.json")
    assert earthrecord("score", tmp_path / "mine.jsonl", *flags).stdout.splitlines()[:5] == [
        "mine on rate, pass 2: rate is '0.035', which is not a number.",
        "mine on rate, pass 3: rate is 9, not 0.035.",
        "mine on rate, pass 4: no answer.",
        "",
        "mine: 1 of 4 runs right.",
    ]
    first = json.loads((tmp_path / "scores.json").read_text())[0]
    reference = json.loads((data_dir / "references.jsonl").read_text().splitlines()[0])
    assert (
        first.items() >= {"question": "rate", "pass": 1, **score_run(reference, answers[0])}.items()
    )


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.jsonl", '{"id": "rate", "prediction": 7, "confidence": 80}', "but 'prediction'"),
        ("a.csv", "id,rate\nrate,#VALUE!", "spreadsheet's error"),
        ("a.csv", "id,years\nyears," + "2001  " * 40 + "(approx)", "not a list of years"),
        ("a.csv", "x" * 17_000_000 + "\nid,rate", "too long"),
    ],
    ids=range(4),
)
def test_more_that_could_be_misread(read, name, content, said):
    with pytest.raises(InputError, match=said):
        read(content, name)


def test_models_are_told_apart_and_what_was_not_read_is_said(data_dir, tmp_path):
    path = tmp_path / "gpt-5.5.csv"
    path.write_text("model_name,epoch,id,rate,system\nA,2,rate,1,x\nB,2,rate,,y\n,1,rate,1,z")
    scored = score_file(path, data_dir)
    assert [(run["model"], run["pass"]) for run in scored.runs] == [
        ("A", 2),
        ("B", 2),
        ("gpt-5.5", 1),
    ]
    assert scored.warnings[0] == "These columns were not read: system."
    assert "`rate` for rate: 1 of 3 runs" in scored.warnings[1]


@pytest.mark.parametrize(
    ("conclusion", "field", "said"),
    [
        ("x", {"kind": "num", "reference": 120, "range": [150, 90]}, "outside its own range"),
        ("x", {"kind": "num", "reference": 120, "abs_tol": -20}, "outside its own range"),
        ("x", {"kind": "choice", "reference": "sideways"}, "none of the question's options"),
        (["sign", "x"], {"kind": "num"}, "sign needs a number"),
        (["recovered", "x"], {"kind": "num", "reference": "4 years"}, "x is text"),
        (["recovered", "x"], {"kind": "num", "reference": "never"}, "Right all the same"),
    ],
)
def test_a_doubtful_reference_or_a_lucky_blank_is_pointed_out(conclusion, field, said, tmp_path):
    asked = question("q", fields=[{"name": "x", "kind": field["kind"], "options": ["up", "down"]}])
    reference = {"id": "q", "conclusion": conclusion, "fields": [{"name": "x", **field}]}
    answers = write_lines(tmp_path / "a.jsonl", [{"id": "q", "answer": {"X": 4}}])
    scored = score_file(answers, write_benchmark(tmp_path / "data", [asked], [reference]))
    assert said in " ".join(map(str, scored.blocks()))
