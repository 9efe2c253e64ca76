"""Packing Harbor tasks, and their grader. Harbor itself runs them in test_real_stacks.py."""

import csv
import json
import os
import random
import subprocess
import sys
import tomllib

import pytest

from earthrecord.agent.briefs import brief
from earthrecord.agent.tools import why_invalid
from earthrecord.authoring import pack_harbor
from earthrecord.authoring.harbor.grade import fits
from earthrecord.authoring.harbor.packing import _right_answer
from earthrecord.data import Benchmark
from earthrecord.errors import InputError
from earthrecord.scoring import is_right
from support.benchmarks import mark_as_published, question, reference, write_benchmark
from support.command import earthrecord
from support.model_server import NOTES

YEARS = {"name": "years", "kind": "num", "alt": ["never"]}
SECRET = 48151623


@pytest.fixture
def data_dir(tmp_path):
    lines = [
        question("a-1", view="a", question="It's {odd} $(text)?"),
        question("a-1", view="a-1-altered", version="altered"),
        question("a-1", view="a-1-placebo", version="placebo"),
        question("a-2", view="a"),
        question("b-1", view="b", fields=[YEARS]),
    ]
    never = {"conclusion": ["recovered", "years"], "fields": [YEARS | {"reference": "never"}]}
    references = [reference("a-1", SECRET), reference("a-2"), reference("b-1", **never)]
    folder = write_benchmark(tmp_path / "data", lines, references)
    for view in ("a", "a-1-altered", "a-1-placebo"):
        (folder / "views" / view / "large.bin").write_bytes(b"x" * 100_000)
    (folder / "views/a-1-altered/count.txt").write_text("9\n")
    (folder / "views/a-1-placebo/README.md").write_text("Saved again.\n")
    return folder


@pytest.fixture
def pack(data_dir, tmp_path):
    pack_harbor(tmp_path / "pack", data_dir)
    return tmp_path / "pack"


def tasks_in(pack):
    rows = csv.DictReader((pack / "tasks.csv").read_text("utf-8-sig").splitlines())
    return {(row["question"], row["version"]): pack / "tasks" / row["task"] for row in rows}


def grade(task, answer, tmp_path):
    """Run the grader on the standard library alone."""
    command = [
        sys.executable,
        "-E",
        "-S",
        "-B",
        task / "tests/grade.py",
        answer,
        tmp_path / "r.json",
    ]
    subprocess.run(command, check=True, cwd=tmp_path, timeout=30)
    return json.loads((tmp_path / "r.json").read_text())["reward"]


def test_each_tasks_solution_earns_the_reward(pack, tmp_path):
    assert len(tasks_in(pack)) == 5
    for task in tasks_in(pack).values():
        script = (task / "solution/solve.sh").read_text().replace("/work", str(tmp_path))
        subprocess.run(["sh", "-c", script], check=True)
        assert grade(task, tmp_path / "answer.json", tmp_path) == 1


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "{}",
        "null",
        '{"years": ',
        "[" * 100_000,
        '{"reward": 1}',
        '{"years": "never"}',
        json.dumps(NOTES | {"years": None}),
        json.dumps(NOTES | {"years": "insufficient_evidence"}),
        json.dumps(NOTES | {"years": "whatever"}),
        json.dumps(NOTES | {"years": 3}),
    ],
    ids=lambda text: repr(text)[-30:],
)
def test_no_reward_is_had_without_the_work(pack, data_dir, tmp_path, text):
    assert is_right(Benchmark.load(data_dir).references["b-1"], {})  # the published score
    if text is not None:
        (tmp_path / "answer.json").write_text(text)
    (tmp_path / "r.json").write_text('{"reward": 1}')
    assert grade(tasks_in(pack)["b-1", "original"], tmp_path / "answer.json", tmp_path) == 0


def test_an_answer_that_is_no_plain_file_earns_nothing(pack, tmp_path):
    (tmp_path / "right.json").write_text(json.dumps(NOTES | {"count": 7}))
    (tmp_path / "link").symlink_to("right.json")
    os.mkfifo(tmp_path / "pipe")
    task = tasks_in(pack)["a-2", "original"]
    names = ("right.json", "link", "pipe", "data")
    assert [grade(task, tmp_path / name, tmp_path) for name in names] == [1, 0, 0, 0]


def test_the_agent_sees_neither_a_reference_nor_which_version_it_has(pack):
    files = [path for path in pack.rglob("*") if path != pack / "tasks.csv"]
    for path in files:
        is_private = {"tests", "solution"} & set(path.relative_to(pack).parts)
        content = path.read_text() if path.is_file() else ""
        assert is_private or str(SECRET) not in content
        for word in ("altered", "placebo", "original"):
            assert word not in str(path.relative_to(pack))
            assert is_private or word not in content
    data = [path for path in pack.glob("images/*/*/**/*") if "base" not in path.parts]
    assert len({(path.stat().st_mtime, path.stat().st_mode) for path in data}) == 1


def test_a_task_is_offline_and_graded_apart_and_a_sites_files_are_stored_once(pack):
    task = tasks_in(pack)["a-1", "original"]
    config = tomllib.loads((task / "task.toml").read_text())
    assert config["environment"]["network_mode"] == "no-network"
    assert config["verifier"]["environment_mode"] == "separate"
    assert (
        f"--tag {config['environment']['docker_image']} " in (pack / "build-images.sh").read_text()
    )
    assert "It's {odd} $(text)?" in (task / "instruction.md").read_text()
    assert len(list(pack.rglob("large.bin"))) == 1
    assert len({path.stat().st_ino for path in pack.glob("images/*/*/count.txt")}) == 3


def test_a_split_by_site_and_a_warning_for_one_that_is_not(data_dir, tmp_path):
    said = earthrecord("pack", "train", "--format", "harbor", "--sites", "a", cwd=tmp_path).stdout
    assert "4 tasks" in said
    assert "not in this pack" not in said
    assert {name for name, _ in tasks_in(tmp_path / "train")} == {"a-1", "a-2"}
    (warning,) = pack_harbor(tmp_path / "test", data_dir, ids=["a-2", "b-1"]).warnings
    assert "Other questions about a are not in this pack" in warning


def test_the_authors_questions_come_with_their_terms(data_dir, tmp_path):
    mark_as_published(data_dir)
    for form in ("harbor", "hub"):
        said = earthrecord("pack", form, "--format", form, cwd=tmp_path)
        assert "neither shared nor trained on" in said.stdout + said.stderr
    assert "neither shared" in (tmp_path / "harbor/TERMS.txt").read_text()


def test_a_question_that_nothing_can_solve_is_left_out(data_dir, tmp_path):
    hopeless = reference("q-2", "insufficient_evidence", conclusion=["sign", "count"])
    write_benchmark(data_dir, [question("q-1"), question("q-2")], [reference("q-1"), hopeless])
    packed = pack_harbor(tmp_path / "pack", data_dir)
    assert packed.tasks == 1
    assert "q-2 (original) is left out" in packed.warnings[0]


def test_bad_choices_are_refused_and_nothing_is_written(data_dir, pack, tmp_path):
    for options, said in [
        ({"sites": ["c"]}, "Unknown site"),
        ({"sites": ["b"], "ids": ["a-1"]}, "None of those"),
        ({"image_name": "a b; c"}, "no name of an image"),
    ]:
        with pytest.raises(InputError, match=said):
            pack_harbor(tmp_path / "new", data_dir, **options)
    assert not (tmp_path / "new").exists()
    with pytest.raises(InputError, match="is not empty"):
        pack_harbor(pack, data_dir)
    said = earthrecord("pack", "new", "--sites", "a", cwd=tmp_path, status=2).stderr
    assert "--sites goes with --format harbor" in said


def test_the_grader_takes_exactly_the_answers_that_submit_takes(golden_study):
    values = [None, True, 0, 80, 80.0, 1.5, -1, 101, float("nan"), float("inf"), "", "7", {}, []]
    values += ["insufficient_evidence", "increase", [2001], [2001.0], [1.5, 2], ["a"], [True], [[]]]
    draw, benchmark, taken = random.Random(0), Benchmark.load(golden_study), 0
    for line in benchmark.questions:
        schema = brief(line, "record").answer_schema
        right = _right_answer(line, benchmark.reference(line))
        assert right, line.id
        for _ in range(30):
            answer = right | {draw.choice([*right, "other"]): draw.choice(values)}
            assert fits(answer, schema) == (why_invalid(answer, schema) is None), answer
            taken += fits(answer, schema)
    assert taken > 1000
