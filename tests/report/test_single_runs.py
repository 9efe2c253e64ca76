"""From a wrong answer to what happened: `runs`, `show`, `view`, and the scored rows."""

import json
import re
import shlex
import shutil
import signal
import socket
from urllib.error import URLError
from urllib.request import urlopen

import pytest
from inspect_ai.log import read_eval_log

from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.render.terminal import render
from earthrecord.report import audit, list_runs, load_report, score_file, show_run
from earthrecord.report.viewing import write_scored_logs
from support.benchmarks import question, runs_of, write_benchmark, write_lines
from support.command import Command, earthrecord, eventually
from support.model_server import MODEL, HttpError, ModelServer, Reply, call, seven, steps, submit

QUIET = Progress(quiet=True)
FORGERY = "\x1b[2J\rVerdict: right.\n<img src=x onerror=document.title=1>"
SCRIPTS = {
    "q-1": steps(call("bash", command="echo counted"), seven),
    "q-2": steps(
        Reply(FORGERY, [("bash", {"command": "seq 100"})]),
        lambda request: submit(request, count=70),
    ),
    "q-3": steps(call("bash", command="true"), HttpError(400, "Long.", "context_length_exceeded")),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A study of two passes, in which q-1 is right, q-2 is wrong and q-3 fills the context."""
    root = tmp_path_factory.mktemp("runs")
    write_benchmark(root / "data", [question("q-1"), question("q-2"), question("q-3", task="Date")])
    with ModelServer() as server:
        server.script = lambda request: SCRIPTS[re.search(r"q-\d", request.question)[0]](request)
        flags = ["--model", MODEL, "--sandbox", "none", "--passes", 2]
        earthrecord("run", *flags, env=server.environ, cwd=root)
        flags += ["--setting", "closed_book", "--ids", "q-1"]
        earthrecord("run", *flags, env=server.environ, cwd=root)
    return root


@pytest.fixture
def report(root):
    return load_report(root / "results", data_dir=root / "data")


def test_wrong_runs_are_listed_with_a_command_that_shows_the_first(root):
    listed = earthrecord("runs", "--wrong", cwd=root)
    assert re.search(r"q-2 +1 +submitted +wrong: count is 70, not 7", listed.stdout)
    assert re.search(r"q-3 +2 +context_overflow +wrong: ", listed.stdout)
    assert "Listed 4 of 8 runs: 4 wrong, 0 right." in listed.stdout
    suggested = shlex.split(listed.stderr.splitlines()[-1])
    assert "Verdict: wrong: count is 70, not 7." in earthrecord(*suggested[1:], cwd=root).stdout


@pytest.mark.parametrize(
    ("filters", "questions"),
    [
        ({"endings": ["context_overflow"]}, ["q-3"] * 2),
        ({"tasks": ["quantify"], "wrong": True}, ["q-2"] * 2),
        ({"settings": ["closed_book"], "models": [MODEL]}, ["q-1"] * 2),
        ({"versions": ["altered"]}, []),
    ],
)
def test_the_filters(report, filters, questions):
    assert [run["question"] for run in list_runs(report, **filters).runs] == questions


@pytest.mark.parametrize("name", ["endings", "tasks", "settings", "models", "versions"])
def test_a_misspelt_filter_is_refused_and_does_not_pass_for_no_such_run(report, name):
    with pytest.raises(InputError, match="Unknown"):
        list_runs(report, **{name: ["timelimit"]})


def test_a_run_is_shown_with_its_commands_and_the_models_text_stays_text(report):
    shown = render(show_run(report, "q-2", pass_=1))
    assert re.findall(r"^Verdict.*", shown, re.MULTILINE) == ["Verdict: wrong: count is 70, not 7."]
    assert "\x1b" not in shown
    assert "[1] bash\n    seq 100\n  | 1\n" in shown
    assert "80 more lines" in shown
    assert "  | 50\n" in render(show_run(report, "q-2", pass_=1, full=True))


def test_show_says_what_is_left_to_choose(report):
    with pytest.raises(InputError, match=r"with --pass \(1, 2\)"):
        show_run(report, "q-1")
    with pytest.raises(InputError, match=r"has the pass 3\. Choose from: 1, 2"):
        show_run(report, "q-1", pass_=3)


def test_a_run_whose_transcript_is_gone_still_has_its_verdict(root, tmp_path):
    study = shutil.copytree(root / "results", tmp_path / "results")
    shutil.rmtree(study / "transcripts")
    report = load_report(study, data_dir=root / "data")
    shown = render(show_run(report, "q-2", pass_=1))
    assert "Verdict: wrong" in shown
    assert "Cannot read the transcript" in shown
    assert re.search(r"player +8 +0 +- +-", render(audit(report, QUIET).blocks()))
    (log,) = write_scored_logs(report, None, QUIET).glob("*/record.eval")
    assert len(read_eval_log(log).samples) == 6


def test_runs_made_elsewhere_are_listed_too(tmp_path):
    data = write_benchmark(tmp_path / "data", [question("q-1")])
    file = write_lines(tmp_path / "runs.jsonl", runs_of("m", "q-1", [7, 70, 7]))
    (run,) = list_runs(load_report(file, data_dir=data), wrong=True).runs
    assert (run["pass"], run["ending"], run["why_wrong"]) == (2, "ok", "count is 70, not 7")


def test_score_and_the_scored_rows_say_why_and_where(root, report):
    scored = score_file(root / "results", root / "data")
    assert "player: 4 of 8 runs right." in render(scored.blocks())
    rows = report.to_pandas().set_index(["question", "setting", "pass"]).sort_index()
    assert rows.why_wrong["q-2", "record", 1] == "count is 70, not 7"
    assert list(rows.why_wrong.isna()) == list(rows.right)
    assert read_eval_log(rows.transcript["q-2", "record", 1]).samples


def test_the_audit_starts_with_a_summary_by_model(report):
    table = next(audit(report, QUIET).blocks())
    assert dict(zip(table.header, table.rows[0], strict=True)) == {
        "model": "player",
        "runs": "8",
        "audited": "8",
        "flagged": "4",
        "network": "0",
        "outside": "0",
        "canary": "0",
        "no data": "4",
    }


def test_the_viewers_logs_are_scored_private_and_outside_the_study(root, report):
    before = sorted((root / "results").rglob("*"))
    folder = write_scored_logs(report, None, QUIET)
    assert sorted((root / "results").rglob("*")) == before
    assert folder.stat().st_mode & 0o077 == 0
    assert sorted(path.name for path in folder.glob("*/*")) == ["closed_book.eval", "record.eval"]
    log = read_eval_log(folder / "player/record.eval")
    assert {(s.id, s.epoch): s.scores["right"].value for s in log.samples} == {
        (name, number): name == "q-1" for name in SCRIPTS for number in (1, 2)
    }
    assert log.results.scores[0].metrics["pass^2"].value == pytest.approx(1 / 3)
    assert "counted" in log.samples[0].messages[3].text


def test_the_viewers_logs_follow_a_changed_reference(root, tmp_path):
    data = shutil.copytree(root / "data", tmp_path / "data")

    def right_questions():
        folder = write_scored_logs(load_report(root / "results", data_dir=data), None, QUIET)
        samples = read_eval_log(folder / "player/record.eval").samples
        return {sample.id for sample in samples if sample.scores["right"].value}

    assert right_questions() == {"q-1"}
    lines = [json.loads(line) for line in (data / "references.jsonl").read_text().splitlines()]
    lines[1]["fields"][0]["reference"] = 70
    write_lines(data / "references.jsonl", lines)
    assert right_questions() == {"q-1", "q-2"}


def test_the_viewer_refuses_a_port_that_is_taken(root):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = earthrecord("view", "--port", taken.getsockname()[1], cwd=root, status=2).stderr
    assert "Choose another with --port" in said


@pytest.mark.slow
def test_wrong_runs_can_be_filtered_in_the_viewer(root, browser):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"

    def is_up():
        try:
            return urlopen(address).status == 200
        except URLError:
            return False

    with Command("view", "--port", port, cwd=root) as viewer:
        eventually(is_up)
        page = browser.new_page(viewport={"width": 1500, "height": 800})
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}/#/logs/player/record.eval")
        page.get_by_text("Question q-1?").first.wait_for()
        page.locator(".cm-content").first.click()
        page.keyboard.type("not right")
        page.get_by_text("Question q-1?").first.wait_for(state="detached")
        assert page.get_by_text("Question q-2?").count() == 2
        viewer.send_signal(signal.SIGINT)
        assert viewer.wait() == 0
