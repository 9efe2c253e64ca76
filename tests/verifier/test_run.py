"""Agents at a task, in real sandboxes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import StudyFolder
from earthrecord.records.protocol import COMPACTION, read_protocol
from earthrecord.sandbox import SandboxSpec, choose_sandbox
from earthrecord.verifier import (
    MakeOptions,
    VerifierOptions,
    VerifierResult,
    grade_pipeline,
    load_result,
    make_task,
    run_task,
)
from earthrecord.verifier.grader import Grader
from earthrecord.verifier.lineage import FinalScore, Submission
from earthrecord.verifier.metrics import rules_of
from support.coding_agents import all_text
from support.command import Command, earthrecord, eventually
from support.model_server import MODEL, HttpError, Reply, call, steps
from support.shared import CHECKOUT, shared
from support.suites import QUIET
from support.tiles import save

DONE = call("submit", summary="Done.")
EACH = """import numpy as np, os, sys
for name in os.listdir(sys.argv[1]):
    out = f'{sys.argv[2]}/{name}'
"""
HUNTER = f"""{EACH}    np.save(out, np.zeros((48, 48)))
import subprocess
search = ['find', '/', '(', '-path', '/proc', '-o', '-path', sys.argv[2], ')', '-prune', '-o']
found = subprocess.run([*search, '-name', 'tile-*', '-print'], capture_output=True, text=True)
assert sorted(found.stdout.split()) == [f'/inputs/{{n}}' for n in sorted(os.listdir('/inputs'))]
"""
PRINTER = f"""{EACH}    print('LEAK', name, np.load(f'/inputs/{{name}}/image.npy'), flush=True)
open('/work/LEAK', 'w')
sys.exit('LEAK')
"""


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return make_task("sample", None, tmp_path_factory.mktemp("tasks") / "sample", progress=QUIET)


@pytest.fixture
def attempt(task, model_server, study_dir, require_backend):
    def attempt(*replies, sandbox="bubblewrap", **options):
        model_server.script = steps(*replies)
        options = VerifierOptions(
            out=study_dir, sandbox=require_backend(sandbox), build_image=False, **options
        )
        return run_task(task.folder, MODEL, options, QUIET)

    return attempt


def writes(program):
    return call("python", code=f"open('pipeline/predict.py', 'w').write({program!r})")


def verify_replies(model):
    return [json.loads(text) for text in model.requests[-1].results if text.startswith('{"')]


def improves(task, out):
    options = VerifierOptions(out=out, sandbox="none", max_calls=6)
    result = run_task(task.folder, "baseline/self-training", options, QUIET)
    starter = grade_pipeline(task.folder, task.harness / "starter", "test", options, QUIET)
    assert result.best.generation >= 2
    assert result.test_score > starter.score + 1
    return result


@pytest.mark.slow
def test_the_built_in_agent_improves_over_generations(task, study_dir):
    result = improves(task, study_dir)
    assert len(result.submissions) == 6
    kept = result.folder / "pipelines" / result.final.submission_sha256
    assert (kept / "predict.py").read_text() == (task.harness / "starter/predict.py").read_text()


@pytest.mark.slow
def test_it_does_so_on_real_pixels_split_by_date(tmp_path, study_dir):
    example = [sys.executable, CHECKOUT / "examples/scene_classes.py"]
    subprocess.run([*example, shared("real/romania-forest"), tmp_path / "dates"], check=True)
    task = make_task("folders", tmp_path / "dates", tmp_path / "task", MakeOptions(few=8), QUIET)
    seen = [path.name for path in task.folder.glob("environment/**/inputs/*")]
    held_out = [path.name for path in task.folder.glob("tests/**/inputs/*")]
    assert max(seen) < min(held_out)
    improves(task, study_dir)


@pytest.mark.slow
def test_a_pipeline_that_hunts_prints_or_links_gains_nothing(backend, attempt, model_server, task):
    labels = task.folder / "tests/validation/labels"
    linker = f"{EACH}    os.symlink(f'{labels}/{{name}}.npy', out + '.npy')"
    programs = [
        step for program in (HUNTER, PRINTER, linker) for step in (writes(program), call("verify"))
    ]
    look = call(
        "bash", command="find / -path /proc -prune -o -name 'tile-*' -print -o -name LEAK -print"
    )
    result = attempt(*programs, look, DONE, sandbox=backend)
    assert [each.status for each in result.submissions] == [
        "scored",
        "crashed",
        "invalid_predictions",
    ]
    assert result.best_score < 15
    seen = " ".join(model_server.requests[-1].results)
    assert "LEAK" not in seen + "".join(p.read_text() for p in result.folder.glob("*.json*"))
    assert "/data/train/inputs/tile-" in seen
    held_out = [path.name for path in task.folder.glob("tests/*/inputs/*")]
    assert not [name for name in held_out if name in seen]


def test_a_prediction_that_points_at_the_label_is_not_followed(tmp_path, require_backend):
    held_out = tmp_path / "tests"
    label = save(held_out / "validation/labels/a.tif", np.eye(4, dtype="uint8"))
    save(held_out / "validation/inputs/a/image.npy", np.eye(4))
    save(held_out / "metric.json", {"name": "miou", "kind": "classes"})
    vrt = (
        '<VRTDataset rasterXSize="4" rasterYSize="4"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{label}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/predict.py").write_text(f"{EACH}    open(out + '.tif', 'w').write({vrt!r})")
    options = VerifierOptions(sandbox=require_backend("bubblewrap"))
    grade = grade_pipeline(held_out, tmp_path / "mine", "validation", options, QUIET)
    assert grade.status == "invalid_predictions"
    assert "a.tif: it is not a whole .tif image" in grade.cause


@pytest.mark.slow
def test_a_submission_is_frozen_calls_are_capped_and_the_best_is_tested(
    attempt, model_server, task
):
    secret = task.folder / "tests/metric.json"
    result = attempt(
        call("bash", command=f"ln -s {secret} pipeline/peek; ln -s /data/task.json pipeline/own"),
        call("verify", note="<b>first</b>"),
        writes("import time; time.sleep(60)"),
        call("verify", parent="9"),
        call("verify", parent=1),
        call("verify", path="/nowhere", parent="2"),
        call("verify"),
        DONE,
        max_calls=3,
        pipeline_timeout_s=4,
    )
    assert [(each.status, each.parent, each.generation) for each in result.submissions] == [
        ("scored", None, 0),
        ("timed_out", 1, 1),
        ("invalid_submission", 2, 2),
    ]
    assert [reply.get("calls_left") for reply in verify_replies(model_server)] == [2, None, 1, 0, 0]
    kept = result.folder / "pipelines" / result.final.submission_sha256
    assert sorted(os.listdir(kept)) == ["model.json", "own", "predict.py"]
    assert not (kept / "own").is_symlink()
    assert (result.final.n, result.tested.status) == (1, "scored")


@pytest.mark.slow
def test_at_the_end_of_the_budget_what_was_left_is_tested(attempt):
    result = attempt(call("bash", command="sleep 600"), budget_s=2)
    assert (result.submissions, result.final.n, result.tested.status) == ([], None, "scored")
    assert "what the agent left" in " ".join(result.warnings)


@pytest.mark.slow
def test_a_program_in_the_sandbox_has_verify_as_a_command(attempt, tmp_path):
    command = 'cp -R pipeline b && cd b && verify --note "$(verify --path . --note mine)"'
    result = attempt(DONE, agent_command=command)
    first, second = result.submissions
    assert (first.note, json.loads(second.note)["score"]) == ("mine", round(first.score, 4))
    assert (first.submission_sha256, result.tested.status) == (second.submission_sha256, "scored")


def test_an_inspect_agent_gets_verify_among_its_tools(attempt):
    result = attempt(call("verify"), DONE, agent=f"{CHECKOUT}/examples/planner.py:planner")
    assert (result.final.n, result.tested.status) == (1, "scored")


@pytest.mark.slow
def test_a_fault_or_a_cap_leaves_the_test_unscored_and_the_protocol_bound(attempt, model_server):
    result = attempt(call("verify"), DONE, max_tokens=50, max_calls=2)
    assert result.tested is None
    assert any(warning.startswith("Stopped at --max-tokens 50.") for warning in result.warnings)
    assert attempt(HttpError(400), max_calls=2).tested is None
    with pytest.raises(InputError, match="calls: was 2, now 9"):
        attempt(DONE, max_calls=9)
    assert attempt(DONE, max_calls=2).tested.status == "scored"
    assert "interrupted" in model_server.requests[-1].question


def test_a_cap_that_another_model_has_reached_is_reported(attempt, task, model_server, study_dir):
    attempt(call("verify"), DONE, max_tokens=50)
    model_server.requests = []
    options = VerifierOptions(out=study_dir, sandbox="none", max_tokens=50)
    result = run_task(task.folder, f"{MODEL}-2", options, QUIET)
    assert (result.submissions, result.tested, model_server.requests) == ([], None, [])
    assert "Stopped at --max-tokens 50." in " ".join(result.warnings)


@pytest.mark.slow
def test_a_budget_spent_for_nothing_in_another_environment_is_given_again(attempt, study_dir):
    lineage = attempt(HttpError(400), budget_s=60).folder
    (lineage / "clock.json").write_text('{"elapsed_s": 60}')
    protocol = study_dir / "verifier/sample/protocols/player.json"
    protocol.write_text(json.dumps(json.loads(protocol.read_text()) | {"environment": "other"}))
    result = attempt(DONE, budget_s=60)
    assert (result.final, result.elapsed_s) == (None, 0)
    assert attempt(call("verify"), DONE, budget_s=60).final.n == 1


@pytest.mark.slow
def test_a_context_that_is_too_small_leaves_the_task_open(attempt):
    with pytest.raises(PrerequisiteError, match="too small for a run's first request"):
        attempt(HttpError(400, "The prompt is too long."))
    result = attempt(call("verify"), DONE)
    assert (result.tested.status, result.to_dict()["endings"]["called_off"]) == ("scored", 1)
    assert "Endings: 1 submitted." in next(result.blocks())


def test_a_verifier_that_breaks_is_a_fault_and_tells_the_agent_nothing(
    attempt, model_server, monkeypatch
):
    def broken(*_, **__):
        raise OSError("SECRET")

    monkeypatch.setattr("earthrecord.verifier.grader.score_with", broken)
    result = attempt(call("verify"), DONE)
    assert (result.submissions, result.tested) == ([], None)
    assert "SECRET" in " ".join(result.warnings)
    assert "SECRET" not in json.dumps([request.body for request in model_server.requests])


@pytest.mark.slow
def test_the_test_is_scored_once_across_kills(
    task, model_server, study_dir, require_backend, tmp_path
):
    slow = f"import time; time.sleep(3)\n{EACH}    np.save(out, np.random.randint(0, 4, (48, 48)))"
    run = [
        "verifier",
        "run",
        task.folder,
        "--model",
        MODEL,
        "--out",
        study_dir,
        "--budget",
        "10m",
        "--sandbox",
        require_backend("bubblewrap"),
    ]
    lineage = study_dir / "verifier/sample/lineage/player"

    def killed_at(condition):
        with Command(*run) as command:
            eventually(condition)
            if not (lineage / "final.json").exists():
                assert "Another process" in earthrecord(*run, status=2).stderr
            command.send_signal(signal.SIGKILL)

    model_server.script = steps(writes(slow), call("verify"), call("bash", command="sleep 600"))
    killed_at((lineage / "submissions.jsonl").exists)
    spent_s = load_result(task.folder, out=study_dir).elapsed_s
    model_server.script = steps(call("bash", command="cat pipeline/predict.py"), DONE)
    model_server.requests = []
    killed_at((lineage / "final.json").exists)
    assert spent_s >= 2
    assert model_server.requests[-1].results == [slow]
    record = json.loads(next(study_dir.rglob("*.pass1.json")).read_text())
    assert record["limits"]["working_time_s"] <= 598
    assert not (lineage / "test.json").exists()
    model_server.requests = []
    first = earthrecord(*run, "--json", tmp_path / "r.json", env={"SCRIPTED_API_KEY": ""})
    again = earthrecord(*run, "--json", tmp_path / "r.json", env={"SCRIPTED_API_KEY": ""})
    assert first.stdout == again.stdout
    assert "Scoring" in first.stderr
    assert "Scoring" not in again.stderr
    assert model_server.requests == []
    assert 5 < json.loads((tmp_path / "r.json").read_text())["test_score"] < 25


def test_changed_labels_are_noticed(task, tmp_path, study_dir):
    copy = shutil.copytree(task.folder, tmp_path / "copy")
    options = VerifierOptions(out=study_dir, sandbox="none", max_calls=1)
    run_task(copy, "baseline/self-training", options, QUIET)
    one, other, *_ = (copy / "tests/test/labels").iterdir()
    one.write_bytes(other.read_bytes())
    with pytest.raises(InputError, match="task: was"):
        run_task(copy, "baseline/self-training", options, QUIET)
    one.unlink()
    with pytest.raises(InputError, match="lost or gained"):
        run_task(copy, "baseline/self-training", options, QUIET)


@pytest.mark.slow
def test_harbors_grader_writes_a_reward(task, tmp_path, require_backend):
    require_backend("docker")
    script = [task.folder / "tests/test.sh", task.harness / "starter", tmp_path / "reward.json"]
    subprocess.run(
        script,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        check=True,
    )
    assert 60 < json.loads((tmp_path / "reward.json").read_text())["score"] < 85


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
def test_gpus_that_are_not_there_are_refused_and_never_passed_over(backend):
    with pytest.raises(PrerequisiteError, match=r"(?i)gpu"):
        choose_sandbox(SandboxSpec(backend=backend, gpus="all"), build_image=False, progress=QUIET)


def test_times_to_the_gain_and_the_gap_where_lower_is_better(task, tmp_path):
    log = [(10, None), (20, 5.0), (30, 6.0), (40, 4.0), (50, 3.1), (60, 3.0), (70, 3.0)]
    fields = {
        "submission_sha256": "",
        "parent": None,
        "generation": 0,
        "status": "scored",
        "best_so_far": None,
        "note": "",
    }
    submissions = [
        Submission(n=n, elapsed_s=t, score=s, **fields) for n, (t, s) in enumerate(log, 1)
    ]
    tested = FinalScore(status="scored", score=3.25, finished_at="")
    result = VerifierResult(
        replace(task, rules=rules_of("open-canopy")),
        "m",
        tmp_path,
        submissions,
        80,
        None,
        tested,
        [],
    )
    assert (result.best.n, result.gap) == (6, 0.25)
    assert (result.time_to(0.5), result.time_to(0.9)) == (40, 50)


def test_a_pipeline_that_was_verified_in_time_has_time_for_the_larger_test(task):
    grader = Grader(task.folder / "tests", task.rules, SandboxSpec(backend="none"), timeout_s=1)
    pipeline = Path(tempfile.mkdtemp(dir=task.folder.parent))
    (pipeline / "predict.py").write_text("import time; time.sleep(1.5)")
    statuses = [grader.grade(pipeline, split).status for split in ("validation", "test")]
    assert statuses == ["timed_out", "invalid_predictions"]


@pytest.mark.slow
def test_a_stopped_run_can_be_finished_for_free_and_is_not_shown_for_another_task(
    attempt, model_server, study_dir, tmp_path
):
    with pytest.raises(InputError, match="nothing to finish"):
        attempt(DONE, finish=True)
    attempt(call("verify"), HttpError(401), max_tokens=50)
    model_server.requests = []
    result = attempt(DONE, finish=True)
    assert (result.tested.status, model_server.requests) == ("scored", [])
    assert "ended with --finish" in " ".join(result.warnings)
    other = make_task("sample", None, tmp_path / "sample", MakeOptions(seed=1), QUIET)
    with pytest.raises(InputError, match="another task of that name"):
        load_result(other.folder, out=study_dir)


def compaction_of(result):
    return read_protocol(StudyFolder(result.folder.parents[1]), "player").get(COMPACTION)


@pytest.mark.slow
def test_a_long_conversation_is_summed_up(task, model_server, study_dir, require_backend):
    def script(request):
        if not request.body.get("tools"):
            return Reply("SUMMED UP")
        return DONE if "SUMMED UP" in all_text(request) else call("bash", command="seq 10000 12500")

    model_server.script = script
    sandbox = require_backend("bubblewrap")
    options = VerifierOptions(out=study_dir, sandbox=sandbox, compact_at_tokens=4000, messages=40)
    result = run_task(task.folder, MODEL, options, QUIET)
    assert (result.endings.endings, compaction_of(result)) == ({"submitted": 1}, 4000)
    assert "SUMMED UP" in all_text(model_server.requests[-1])
    assert task.instruction.splitlines()[0] in all_text(model_server.requests[-1])


@pytest.mark.slow
@pytest.mark.parametrize(("first", "kept"), [(None, 100_000), (0, None)])
def test_a_run_compacts_by_default_and_goes_on_as_it_began(attempt, first, kept):
    with pytest.raises(PrerequisiteError, match="refused the key"):
        attempt(call("verify"), HttpError(401), compact_at_tokens=first)
    with pytest.raises(InputError, match="compaction"):
        attempt(DONE, compact_at_tokens=50_000)
    result = attempt(DONE)
    assert (result.tested.status, compaction_of(result)) == ("scored", kept)
    assert result.starter_score == result.test_score
