"""Reading a benchmark's files: good lines load as they stand, and bad ones are named."""

import json
import re

import pytest

from earthrecord.data import VERSIONS, Benchmark, load_questions, load_references, view_dir
from earthrecord.errors import InputError, PrerequisiteError
from support.benchmarks import question, reference, write_benchmark, write_lines
from support.command import earthrecord
from support.shared import shared


def parsed_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("folder", ["earthrecord/study", "real-benchmark"])
def test_files_load_exactly_as_they_stand(folder):
    path = shared(folder)
    questions = parsed_lines(path / "questions.jsonl")
    references = parsed_lines(path / "references.jsonl")
    assert load_questions(str(path), VERSIONS) == questions
    assert load_questions(path) == [line for line in questions if line["version"] == "original"]
    assert list(load_references(path).items()) == [(line["id"], line) for line in references]
    benchmark = Benchmark.load(path)
    benchmark.check_scorable(benchmark.questions)


def test_unknown_keys_and_odd_descriptive_values_are_kept(tmp_path):
    line = question("a", novel={"x": 1}, difficulty=3, period_years="many", alteration=None)
    line["fields"] = [{"name": "count", "kind": "ratio", "unit": "%", "options": None}]
    loose = reference("a", note="x", sign_accept=None)
    loose["fields"][0] |= {"range": [], "abs_tol": None, "accept": [], "by_year": {}}
    write_benchmark(tmp_path, [line], [loose])
    assert load_questions(tmp_path) == [line]
    assert load_references(tmp_path) == {"a": loose}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_files_read_the_same_however_they_were_saved(tmp_path, encoding, ending):
    lines = [question("a", question="Où\u2028est-ce ?"), question("b")]
    text = ending.join(["", *(json.dumps(line, ensure_ascii=False) for line in lines), " ", ""])
    (tmp_path / "questions.jsonl").write_bytes(text.encode(encoding))
    assert load_questions(tmp_path) == lines


def number(**more):
    return [{"name": "count", "kind": "num", "reference": 7, **more}]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ({k: v for k, v in question("b").items() if k != "view"}, "field view: missing"),
        (question("b", fields=[{"name": 3, "kind": "num"}]), r"field fields\[0\].name"),
        (question("b", fields=[{"name": "caveats", "kind": "num"}]), "field fields: .*caveats"),
        (question("b", version="alterd"), "field version: .*Did you mean 'altered'"),
        (question("b", **{"class": "Computable"}), "field class: .*Did you mean 'computable'"),
        (question("b", view="../references"), "field view: .*not the plain name"),
        ([question("b"), question("b", task="Date")], "field id: an earlier line"),
        (1, "one JSON object"),
    ],
)
def test_a_bad_question_is_named_by_file_line_and_field(tmp_path, line, said, capsys):
    bad = line if isinstance(line, list) else [line]
    write_lines(tmp_path / "questions.jsonl", [question("a"), *bad])
    assert load_questions(tmp_path) == [question("a")]
    assert re.search(
        f"left out: questions.jsonl, line {1 + len(bad)}.*{said}", capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("line", "said", "is_kept"),
    [
        (reference("b", conclusion="cuont"), "field conclusion: .*Did you mean 'count'", False),
        (reference("b", conclusion=["signs", "count"]), "field conclusion: Unknown rule", False),
        (reference("b", conclusion=["sign_diff", "count"]), "field conclusion: .*takes 2", False),
        (reference("b", fields=number(range=[1])), r"field fields\[0\].range", False),
        (reference("b", fields=number(abs_tol="1")), r"field fields\[0\].abs_tol", False),
        (reference("b", "7.5"), r"field fields\[0\].reference: .*without quotes", True),
        (reference("b", None), "field conclusion: no answer can match", True),
        (reference("b", fields=number(kind="number")), "field conclusion: .*kind 'number'", True),
        (reference("b", fields=number(Range=[1, 9])), "'Range' must be spelt 'range'", True),
        (reference("a", 8), "field id: it takes the place of an earlier line", True),
    ],
)
def test_a_bad_reference_is_named_by_file_line_and_field(tmp_path, line, said, is_kept, capsys):
    write_lines(tmp_path / "references.jsonl", [reference("a"), line])
    kept = {"a": reference("a")}
    if is_kept:
        kept[line["id"]] = line
    assert load_references(tmp_path) == kept
    fate = "as the authors' code takes it" if is_kept else "left out"
    assert re.search(f"{fate}: references.jsonl, line 2.*{said}", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'\n{"id": "a",', "line 2, column 12: not valid JSON"),
        (b'{"id": "a", "id": "b"}', "line 1: the key 'id' is given twice"),
        (b'\n{"id": "\xe9"}', "line 2: not UTF-8"),
        (b"[" * 100_000, "line 1"),
        (b"\n", "holds no question"),
    ],
    ids=range(5),
)
def test_broken_text_is_refused_with_its_place(tmp_path, content, said):
    (tmp_path / "questions.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=said):
        load_questions(tmp_path)


def test_missing_things_raise_what_notebooks_expect(data_dir, tmp_path):
    assert view_dir(str(data_dir), "site") == data_dir / "views" / "site"
    with pytest.raises(FileNotFoundError):
        view_dir(data_dir, "other")
    with pytest.raises(ValueError, match="Unknown version"):
        load_questions(data_dir, ["new"])
    with pytest.raises(FileNotFoundError, match="--data-dir") as caught:
        load_questions(tmp_path)
    assert isinstance(caught.value, PrerequisiteError)


def test_list_shows_which_views_are_here_and_keeps_text_as_text(data_dir):
    lines = [question("q-1"), question("q-2", view="far", question="[red]a\x1b[2J\nb")]
    write_lines(data_dir / "questions.jsonl", lines)
    rows = earthrecord("list", "--data-dir", data_dir).stdout.splitlines()
    assert " ".join(rows[2].split()) == "q-1 original computable Quantify here Question q-1?"
    assert rows[3].endswith("missing  [red]a [2J b")
    assert rows[-1] == "2 questions (2 answerable), 0 pair versions. Views here: 1 of 2."
