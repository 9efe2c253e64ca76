"""`earthrecord status`, beside real processes that are running, killed or suspended."""

import json
import shutil
import signal
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest

from earthrecord.cli.summaries.status import summary
from earthrecord.errors import InputError, MissingDataError
from earthrecord.records import StudyFolder
from earthrecord.records.live import LiveFolder
from earthrecord.render.terminal import render
from earthrecord.report import load_report
from earthrecord.study import ModelEntry, Price
from earthrecord.study.status import study_status
from support.benchmarks import question, reference, write_benchmark
from support.cluster import running_cluster
from support.command import Command, earthrecord, eventually
from support.interface import RELEASED
from support.model_server import MODEL, HttpError, Reply, call, seven, steps, submit

HOSTILE = "echo '\x1b]0;title\x07\x1b[2J\x9b31m\u202e' sk-scripted-key"


@pytest.fixture
def gate(model_server):
    """Runs at q-1 are right. Those at q-2 give a command, and then wait until this is set."""
    gate = threading.Event()
    waiting = steps(call("bash", command=HOSTILE), lambda r: gate.wait(120) and seven(r))
    model_server.script = lambda r: seven(r) if "q-1" in r.question else waiting(r)
    yield gate
    gate.set()


@pytest.fixture
def run_command(data_dir, study_dir):
    options = ("--data-dir", data_dir, "--out", study_dir, "--sandbox", "none")
    return ("run", "--model", MODEL, *options, "--price", "1000,2000")


@pytest.fixture
def short_patience(monkeypatch):
    monkeypatch.setattr("earthrecord.records.live.PATIENCE_IF_GONE_S", 0.1)
    monkeypatch.setattr("earthrecord.records.live.PATIENCE_S", 0.3)


def await_commands(study_dir, count):
    """Wait until so many runs are in flight, and each has given its command."""

    def are_there():
        beats = LiveFolder(StudyFolder(study_dir)).beats().values()
        turns = [run.activity.turn for beat in beats for run in beat.runs if run.activity.last_tool]
        return len(turns) == sum(len(beat.runs) for beat in beats) == count

    eventually(are_there, within_s=120)


def states(status):
    return [each.state for each in (*status.processes, *status.runs_in_flight)]


def printed(status):
    return render(summary(status))


@pytest.mark.slow
def test_a_study_is_shown_while_it_runs_when_it_is_killed_and_when_it_has_gone_on(
    gate, run_command, data_dir, study_dir, tmp_path
):
    status = ("status", study_dir, "--data-dir", data_dir)
    with Command(*run_command, "--max-samples", 2) as study:
        eventually(lambda: len(list(StudyFolder(study_dir).runs())) == 3)
        await_commands(study_dir, 2)
        shown = earthrecord(*status, "--json", tmp_path / "status.json").stdout
    figures = json.loads((tmp_path / "status.json").read_text())
    (model,) = figures["models"]
    assert (model["done"], model["planned"], model["running"], model["tokens"]) == (3, 6, 2, 550)
    assert model["cost_usd"] == pytest.approx(5 * 0.12)
    assert [(p["pid"], p["state"]) for p in figures["processes"]] == [(study.pid, "running")]
    assert [
        (run["question"], run["pass"], run["turn"], run["tokens"], run["last_command"])
        for run in figures["runs_in_flight"]
    ] == [("q-2", n, 1, 110, HOSTILE.replace("sk-scripted-key", "[key]")) for n in (1, 2)]
    assert all(character.isprintable() for character in shown.replace("\n", ""))
    for words in ("3 of 6", "$0.60", "Score so far, not final", "1 of 1 (pass^3)", "bash: echo"):
        assert words in shown
    assert "%" not in shown

    killed = study_status(study_dir, data_dir=data_dir)
    assert (states(killed), killed.models[0].running) == (["died"] * 3, 0)
    assert f"The process {study.pid} on" in printed(killed)
    assert "echo" not in repr(killed)

    gate.set()
    earthrecord(*run_command)
    ended = study_status(study_dir, data_dir=data_dir)
    assert (states(ended), ended.models[0].done, ended.models[0].tokens) == ([], 6, 11 * 110)
    assert [path.name[:4] for path in (study_dir / "live").iterdir()] == ["plan"]


@pytest.mark.slow
def test_two_processes_share_a_study_and_one_is_suspended(
    gate, run_command, study_dir, monkeypatch
):
    with Command(*run_command, "--max-samples", 1) as one:
        await_commands(study_dir, 1)
        with Command(*run_command, "--max-samples", 1) as other:
            await_commands(study_dir, 2)
            with monkeypatch.context() as patch:
                # As on a host that has this one's name, where the process ids are others.
                patch.setattr("earthrecord.records.live.has_process_ended", lambda tag: True)
                assert states(study_status(study_dir)) == ["running"] * 4
            other.send_signal(signal.SIGSTOP)
            status = study_status(study_dir)
    expected = {one.pid: "running", other.pid: "silent"}
    assert {run.pid: run.state for run in status.runs_in_flight} == expected
    assert (status.models[0].planned, status.models[0].running) == (6, 1)
    assert "It has died, or is suspended." in printed(status)


def leave_beat(study_dir, questions):
    """Leave the file of a process that was killed on another host. Its process id is in use."""
    live = LiveFolder(StudyFolder(study_dir))
    keys = [("player", "closed_book", "original", name, 1) for name in questions]
    runs = [{"key": key, "elapsed_s": 61, "activity": [4, 440]} for key in keys]
    beat = {"number": 9, "host": "node7", "pid": 1, "process_tag": "00000000-1-1", "runs": runs}
    live.beat_path("killed").write_text(json.dumps(beat | {"plan": live.add_plan(keys)}))


def test_a_process_of_another_host_is_not_judged_by_its_id_or_its_files_time(
    scripted_study, study_dir, short_patience
):
    scripted_study(setting="closed_book", ids=["q-1"], passes=1)
    leave_beat(study_dir, ["q-1", "q-2"])
    status = study_status(study_dir)
    assert [(run.question, run.state) for run in status.runs_in_flight] == [("q-2", "silent")]
    assert "1 on node7" in printed(status)
    scripted_study(setting="closed_book", passes=2)
    assert states(study_status(study_dir)) == []


@pytest.mark.slow
def test_the_command_of_an_agent_behind_the_bridge_is_shown(
    gate, model_server, run_command, study_dir, require_backend, tmp_path
):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/agent.py").write_text(
        "import json, os, urllib.request as web\n"
        "tool = {'name': 'shell', 'description': 'Run.', 'parameters': {'type': 'object'}}\n"
        "for text in ('work', 'sum up', 'wait'):\n"
        "    body = {'model': 'inspect', 'messages': [{'role': 'user', 'content': text}]}\n"
        "    body['tools'] = [{'type': 'function', 'function': tool}]\n"
        "    address = os.environ['OPENAI_BASE_URL'] + '/chat/completions'\n"
        "    headers = {'Content-Type': 'application/json'}\n"
        "    web.urlopen(web.Request(address, json.dumps(body).encode(), headers)).read()\n"
    )
    replies = {"work": call("shell", cmd="ls /data"), "sum up": Reply("A title.")}
    model_server.script = lambda r: replies.get(r.system) or (gate.wait(120) and Reply("Done."))
    agent = ("--agent-dir", tmp_path / "agent", "--agent-command", "python3 /agent/agent.py")
    options = ("--ids", "q-1", "--passes", 1, "--sandbox", require_backend("bubblewrap"))
    with Command(*run_command, *agent, *options):
        await_commands(study_dir, 1)
        eventually(lambda: study_status(study_dir).runs_in_flight[0].turn == 2)
        (run,) = study_status(study_dir).runs_in_flight
    assert (run.tokens, run.last_tool, run.last_command) == (220, "shell", "ls /data")


@pytest.mark.real
def test_a_clusters_runs_are_shown_with_their_workers_and_one_is_suspended(
    gate, run_command, study_dir, tmp_path
):
    with running_cluster(tmp_path) as cluster:
        for name in "ab":
            cluster.add_worker(name, slots=1)
        addresses = cluster.addresses()
        with Command(*run_command, "--cluster", cluster.address):
            await_commands(study_dir, 2)
            runs = study_status(study_dir).runs_in_flight
            assert {(run.worker, run.state, run.turn, run.tokens) for run in runs} == {
                (address, "running", 1, 110) for address in addresses.values()
            }
            cluster.workers["a"].send_signal(signal.SIGSTOP)
            eventually(lambda: "silent" in states(study_status(study_dir)))
            runs = study_status(study_dir).runs_in_flight
            expected = {addresses["a"]: "silent", addresses["b"]: "running"}
            assert {run.worker: run.state for run in runs} == expected


def test_live_files_that_cannot_be_written_cost_no_run(scripted_study, study_dir, capsys):
    study_dir.mkdir()
    (study_dir / "live").write_text("in the way")
    assert scripted_study(setting="closed_book").score("closed_book").percent == 100
    assert capsys.readouterr().err.count("The runs go on.") == 1
    (model,) = study_status(study_dir).models
    assert (model.done, model.planned) == (6, None)


def test_a_failure_to_describe_a_run_does_not_cost_it(scripted_run, monkeypatch):
    failures = []
    monkeypatch.setattr(
        "earthrecord.agent.runner.activity_of", lambda meter: failures.append(meter) or 1 / 0
    )
    run = scripted_run(call("bash", command="sleep 0.6"), seven)
    assert (run.ending, bool(failures)) == ("submitted", True)


def test_scores_count_only_finished_questions_and_keep_abstentions_apart(
    scripted_study, model_server, data_dir, study_dir
):
    abstention = "insufficient_evidence"
    questions = [question("q-1", **{"class": abstention}), *map(question, ["q-2", "q-3", "q-4"])]
    references = [
        reference("q-1", abstention),
        reference("q-2", 8),
        *map(reference, ["q-3", "q-4"]),
    ]
    write_benchmark(data_dir, questions, references)
    model_server.script = lambda r: submit(r, count=abstention if "q-1" in r.question else 7)
    scripted_study(setting="closed_book", max_samples=1, max_tokens=11 * 110)
    status = study_status(study_dir, data_dir=data_dir)
    (model,) = status.models
    (score,) = model.scores_so_far
    assert (model.done, model.planned, model.cost_usd) == (11, 12, None)
    assert (score.right, score.runs, score.solved, score.questions, score.k) == (5, 8, 1, 2, 3)
    assert (score.insufficient_evidence_right, score.insufficient_evidence_runs) == (3, 3)
    assert "unknown" in printed(status)


def test_runs_are_not_scored_without_their_own_benchmark(scripted_study, study_dir, tmp_path):
    scripted_study(setting="closed_book", passes=1)
    other = write_benchmark(tmp_path / "other", [question("q-1", question="Another?")])
    for data, words in ((other, "leave out 2 runs"), (tmp_path / "none", "No score is shown")):
        status = study_status(study_dir, data_dir=data)
        assert (status.models[0].done, status.models[0].scores_so_far) == (2, [])
        assert words in printed(status)


def test_faults_are_counted_and_spending_outlasts_a_lost_ledger(
    scripted_study, model_server, study_dir
):
    failing = steps(Reply("Thinking."), HttpError(400, "No \x1b[31mway."))
    model_server.script = lambda r: seven(r) if "q-1" in r.question else failing(r)
    model = ModelEntry(name="player", model=MODEL, price=Price(input=1000, output=2000))
    spent = scripted_study(model, setting="closed_book", passes=1, max_samples=1).spent
    status = study_status(study_dir)
    (found,) = status.models
    assert (found.done, found.faults, found.tokens) == (1, 3, spent.tokens)
    assert found.cost_usd == pytest.approx(spent.cost_usd)
    assert "player on q-2 (original, closed_book) pass 1: The provider failed" in printed(status)
    assert "\x1b" not in printed(status)
    shutil.rmtree(study_dir / "spending")
    assert study_status(study_dir).models[0].tokens == spent.tokens


def test_the_folders_of_shards_are_counted_together_unless_their_protocols_differ(
    scripted_study, data_dir, study_dir, tmp_path
):
    for name in ("q-1", "q-2"):
        scripted_study(setting="closed_book", ids=[name], out=study_dir / name)
    (tmp_path / "prompt.txt").write_text("Guess.")
    prompt = {"system_prompt": tmp_path / "prompt.txt", "passes": 1}
    scripted_study(setting="closed_book", out=study_dir / "z", **prompt)
    models = study_status(study_dir, data_dir=data_dir).models
    assert [m.model for m in models] == sorted(load_report(study_dir, data_dir=data_dir).models)
    assert [(m.done, m.planned, m.tokens) for m in models] == [(6, 6, 660), (2, 2, 220)]
    assert [(m.scores_so_far[0].solved, m.scores_so_far[0].k) for m in models] == [(2, 3), (2, 1)]


@pytest.fixture
def released(tmp_path, monkeypatch):
    with tarfile.open(RELEASED / "folders.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_released_studies_of_every_kind_are_shown_and_only_earthrecords_are_scored(released):
    for name, content in {"plan-0.json": "", "process-0.json": '{"number": '}.items():
        Path("results/live").mkdir(exist_ok=True)
        Path("results/live", name).write_text(content)  # as a power cut may leave them
    status = study_status()
    rows = {(m.work or "").partition("/")[0]: bool(m.scores_so_far) for m in status.models}
    assert rows == {"": True, "suites": False, "verifier": False}
    assert all(model.done and model.planned is None for model in status.models)
    assert "No process is doing runs." in printed(status)


def test_a_study_on_a_read_only_disk_is_shown(scripted_study, study_dir, tmp_path, short_patience):
    scripted_study(setting="closed_book", ids=["q-1"], passes=1)
    leave_beat(study_dir, ["q-2"])
    (view := tmp_path / "read-only").mkdir()
    if subprocess.run(["mount", "--bind", "-o", "ro", study_dir, view]).returncode:
        pytest.skip("a read-only folder cannot be mounted")
    try:
        assert states(study_status(view)) == ["silent", "silent"]
    finally:
        subprocess.run(["umount", "--lazy", view], check=True)


def test_what_is_no_study_is_named(tmp_path):
    with pytest.raises(MissingDataError, match="absent does not exist"):
        study_status(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no study"):
        study_status(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        study_status(__file__)
