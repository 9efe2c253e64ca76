"""The dataset's terms forbid passing it on, and a notebook that shows an object may be shared."""

import dataclasses

import pytest
from IPython.lib.pretty import pretty
from pydantic import BaseModel

from earthrecord.data import Benchmark
from earthrecord.report import audit, compare, load_report, score_file
from earthrecord.study import StudyOptions, preview_study
from earthrecord.suites import Item
from support.benchmarks import question, reference, runs_of, write_benchmark, write_lines
from support.model_server import MODEL, Reply, seven, steps

SECRETS = ("48151623", "Did the lake shrink", "ERC-1234")


def within(thing, seen):
    """Give a thing and all objects of ours that its attributes lead to."""
    if id(thing) in seen:
        return
    seen[id(thing)] = thing
    if type(thing).__module__.startswith("earthrecord"):
        yield thing
    inner = []
    if isinstance(thing, dict):
        inner = thing.values()
    elif isinstance(thing, list | tuple):
        inner = thing
    elif type(thing).__module__.startswith("earthrecord") or isinstance(thing, BaseModel):
        inner = vars(thing).values()
    for each in inner:
        yield from within(each, seen)


@pytest.mark.slow
def test_no_object_shows_a_reference_a_question_or_a_canary(
    scripted_study, model_server, data_dir, study_dir, tmp_path
):
    line = question("q-1", question=SECRETS[1], canary=SECRETS[2])
    write_benchmark(data_dir, [line], [reference("q-1", int(SECRETS[0]))])
    model_server.script = steps(Reply(f"I recall {SECRETS[2]}."), seven)
    results = [scripted_study(), scripted_study("openai-api/scripted/second")]
    report = load_report(study_dir, data_dir=data_dir)
    answers = write_lines(tmp_path / "answers.jsonl", runs_of("m", "q-1", [1]))
    made = [
        *(results, report, audit(report), compare(report, "player", "second")),
        *(Benchmark.load(data_dir), score_file(answers, data_dir)),
        preview_study([MODEL], StudyOptions(data_dir=data_dir, out=study_dir, sandbox="none")),
    ]
    things = list(within(made, {}))
    assert {"Brief", "AuditFinding", "Plan", "Question"} <= {
        type(thing).__name__ for thing in things
    }
    for thing in things:
        shown = f"{thing!r} {thing} {pretty(thing)}"
        assert not any(secret in shown for secret in SECRETS), shown
    assert not any(secret in report._repr_html_() for secret in SECRETS)


def test_a_suites_item_shows_its_id_alone():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Own(Item):
        reference: str

    assert repr(Own(id="a", reference="secret")) == "Own(id='a')"
