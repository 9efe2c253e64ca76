"""Every file that people type or export means the same however it was saved, or says why not."""

import json
import re
import shutil

import pytest

from earthrecord.agent.models import load_models
from earthrecord.authoring.spec.benchmark_file import BenchmarkFile
from earthrecord.data import load_questions, load_references
from earthrecord.errors import InputError
from earthrecord.report import score_file
from earthrecord.suites import SuiteOptions, score_suite, write_suite_sample
from earthrecord.verifier.making.folders import with_table
from earthrecord.verifier.making.samples import Sample
from support.benchmarks import question, reference
from support.suites import QUIET

BENCHMARK = """sites:
  a: {folder: a}
questions:
  - id: q
    site: a
    question: Combien d'étangs?
    fields: [{name: count, kind: num, reference: 7}]
"""


def scores(name):
    def read(path):
        folder = write_suite_sample(name, path.parent / "suite").parent
        return score_suite(name, path, SuiteOptions(data_dir=folder), QUIET).overall

    return read


def answers(path):
    return [(run["question"], run["answer"]) for run in score_file(path, path.parent).runs]


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


FILES = {
    "answers.csv": ("id,count\nq-1,7\nq-2,3\n", answers),
    "answers.jsonl": (lines({"id": "q-1", "count": 7}, {"id": "q-2", "count": 3}), answers),
    "questions.jsonl": (
        lines(question("é-1"), question("é-2")),
        lambda p: load_questions(p.parent),
    ),
    "references.jsonl": (
        lines(reference("q-1"), reference("q-2")),
        lambda p: load_references(p.parent),
    ),
    "models.yaml": ("models:\n  - name: Modèle\n    model: openai/x\n", load_models),
    "benchmark.yaml": (BENCHMARK, lambda path: BenchmarkFile(path).description),
    "rsfaith.csv": ("question_id,response\nSYN-Q1,Yes\nSYN-Q2,3\n", scores("rsfaith")),
    "rsfaith.jsonl": (lines({"question_id": "SYN-Q1", "response": "Yes"}), scores("rsfaith")),
    "univearth.csv": ("uid,stdout,exit_code\n1,A,0\n2,B,1\n", scores("univearth")),
    "samples.csv": (
        "id,split,lon,lat\na,test,1.5,2.5\n",
        lambda p: with_table([Sample("a", {})], p),
    ),
}


def shouted(text, name):
    """The header, or the first key."""
    first = text.partition("\n")[0] if name.endswith(".csv") else text.partition(":")[0]
    return text.replace(first, first.upper(), 1).encode()


WAYS = {
    "bom": lambda text, _: text.encode("utf-8-sig"),
    "crlf": lambda text, _: text.replace("\n", "\r\n").encode(),
    "cr": lambda text, _: text.replace("\n", "\r").encode(),
    "utf-16": lambda text, _: text.replace("\n", "\r\n").encode("utf-16"),
    "blank rows": lambda text, _: ("\n" + text.replace("\n", "\n\n")).encode(),
    "semicolons": lambda text, name: text.replace(",", ";" if ".csv" in name else ",").encode(),
    "tabs": lambda text, name: text.replace(",", "\t" if ".csv" in name else ",").encode(),
}
DOUBTFUL_WAYS = {
    "letter case": (shouted, "(?i)models|sites|'id'"),
    "unmarked utf-16": (lambda text, _: text.encode("utf-16-le"), "UTF-8"),
    "latin-1": (lambda text, _: text.encode("latin-1"), "UTF-8"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_means_the_same_however_it_is_saved(name, data_dir, capsys):
    shutil.rmtree(data_dir / "views")
    (text, read), path = FILES[name], data_dir / name
    path.write_text(text)
    plain = read(path)
    assert plain
    for way, save in WAYS.items():
        path.write_bytes(save(text, name))
        assert read(path) == plain, way
    for save, cause in DOUBTFUL_WAYS.values():
        path.write_bytes(save(text, name))
        try:
            if read(path) != plain:  # a line of a benchmark may be left out, with its cause
                assert re.search("left out: .*line 1, field id: missing", capsys.readouterr().err)
        except InputError:
            with pytest.raises(InputError, match=cause):
                read(path)


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        (
            "models.yaml",
            "openai/x",
            "openai/x\n    model_args: {responses_api: no}",
            "true or false",
        ),
        ("benchmark.yaml", "Combien", "At plot #3, combien", "line 6: the # starts a comment"),
        ("benchmark.yaml", "kind: num", "kind: choice, options: [1.10, 7]", "in quotes"),
    ],
)
def test_yaml_that_would_mean_something_else_is_refused(name, old, new, said, tmp_path):
    text, read = FILES[name]
    (tmp_path / name).write_text(text.replace(old, new))
    with pytest.raises(InputError, match=said):
        read(tmp_path / name)
