"""`report`, `compare`, `export` and the published runs."""

import csv
import gzip
import json
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import inspect_ai
import nbclient
import nbformat
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from pyarrow import parquet

from earthrecord.analysis import load_runs
from earthrecord.errors import InputError
from earthrecord.records import RunLimits
from earthrecord.render.markup import as_markup
from earthrecord.render.terminal import render
from earthrecord.report import check_published, compare, load_report, ranking, score_file
from earthrecord.study import StudyOptions, preview_study
from support.benchmarks import mark_as_published, runs_of, write_lines
from support.command import earthrecord
from support.model_server import MODEL, Reply, submit
from support.shared import CHECKOUT, shared

KEYS = {"table2": "main_table", "table3": "behavior_table", "table4": "controls_table"}
KEYS |= {"figure4": "reference_types", "pairs": "pair_outcomes"}


@pytest.fixture
def loaded(data_dir, tmp_path):
    def loaded(runs, **options):
        write_lines(tmp_path / "runs.jsonl", runs)
        return load_report(tmp_path / "runs.jsonl", data_dir=data_dir, **options)

    return loaded


@pytest.fixture
def github(tmp_path, monkeypatch):
    """The authors' results folder, with one published model."""
    folder = tmp_path / "github"
    runs = runs_of("gpt-6-sol", "q-1", [7, 7, 7]) + runs_of("gpt-6-sol", "q-2", [7, 1, 7])
    write_lines(folder / "runs.jsonl", runs)
    (folder / "runs.jsonl.gz").write_bytes(gzip.compress((folder / "runs.jsonl").read_bytes()))
    flags = "right_with_image,right_without_image,right_closed_book"
    for name, text in {
        "no_image": f"model,question,{flags}\ngpt-6-sol,q-1,1,0,1",
        "failure_steps": "model,question,pass,step,code,uncertain\ngpt-6-sol,q-2,2,Data,prep,0",
        "sensor_reports": "model,question,version,pass,case,report,uncertain",
    }.items():
        (folder / f"{name}.csv").write_text(text + "\n")
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    monkeypatch.setenv("EARTHRECORD_RESULTS_URL", f"http://127.0.0.1:{server.server_port}")
    yield folder
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_the_authors_script_gives_the_authors_figures(golden_study, tmp_path):
    flags = ["--data-dir", golden_study, "--results", golden_study, "--json", tmp_path / "all.json"]
    said = subprocess.check_output(
        [sys.executable, CHECKOUT / "scripts/reproduce.py", *flags], text=True
    )
    found, expected = (
        json.loads(p.read_text()) for p in (tmp_path / "all.json", golden_study / "expected.json")
    )
    assert {key: found[key] for key in KEYS} == {key: expected[name] for key, name in KEYS.items()}
    assert (found["failure_steps"], found["sensor_reports"]) == (None, None)
    assert "| model-a | 67.7 [61.5, 73.5] | 60.0 |" in said


def test_the_bundled_figures_are_the_published_ones():
    assert ranking.published_figures() == json.loads(
        shared("earthrecord/published.json").read_text()
    )


def test_a_partial_study_shows_its_coverage_and_bounds_but_no_score(loaded):
    runs = runs_of("whole", "q-1", [7, 7, 7]) + runs_of("whole", "q-2", [7, 7, 1])
    runs += runs_of("part", "q-1", [7, 7, 7]) + runs_of("part", "q-2", [7, 7])
    runs += (
        runs_of("once", "q-1", [7]) * 2 + runs_of("once", "q-2", [1]) + runs_of("once", "x", [1])
    )
    report = loaded(runs)
    assert report.tables()["Incomplete: pass^3 is unavailable"].rows == [
        ("once", "2 of 2", "pass^1 50.0", "0.0 to 50.0"),
        ("part", "1 of 2", "pass^3 100.0", "50.0 to 100.0"),
    ]
    scores = {model: row["overall"] for model, row in report.to_dict()["table2"]["models"].items()}
    assert scores == {"whole": 50, "part": None, "once": None}
    said = render(report.blocks())
    for words in ("not run", "once on q-1 (original, record) pass 1", "left out: x"):
        assert words in said
    assert loaded(runs, ids=["q-1"]).to_dict()["table2"]["models"]["part"]["overall"] == 100


def test_one_pass_is_shown_as_pass_1_and_never_written_as_pass_3(loaded):
    report = loaded(runs_of("m", "q-1", [7]) + runs_of("m", "q-2", [1]))
    assert (
        report.tables()["pass^1 in percent, on 2 answerable questions"]
        .rows[0][1]
        .startswith("50.0")
    )
    assert "pass^3 is unavailable" in report.blocks()[0]
    assert report.to_dict()["table2"]["models"]["m"]["overall"] is None


def authors_log(folder):
    """As their harness writes it: the answer is in the score's metadata."""

    @scorer(metrics=[mean()])
    def judged():
        async def score(state, target):
            return Score(value=0, metadata={"answer": json.loads(state.output.completion)})

        return score

    @inspect_ai.task
    def earthrecord(setting="record"):
        samples = [
            Sample(q, id=q, metadata={"pair": q, "version": "original"}) for q in ("q-1", "q-2")
        ]
        return inspect_ai.Task(samples, scorer=judged(), epochs=3, fail_on_error=False)

    inspect_ai.eval(
        earthrecord(), model="openai-api/scripted/theirs", log_dir=str(folder), display="none"
    )


@pytest.mark.slow
def test_studies_run_files_and_inspect_logs_mix(
    scripted_study, model_server, data_dir, study_dir, tmp_path
):
    scripted_study(ids=["q-1"])
    scripted_study(ids=["q-2"], out=tmp_path / "all/shard")
    scripted_study(passes=1, out=tmp_path / "all/short", limits=RunLimits(messages=9))
    model_server.script = lambda r: Reply('{"count": 7}' if "q-1" in str(r.messages) else "[]")
    authors_log(tmp_path / "all/logs")
    write_lines(
        tmp_path / "runs.jsonl", runs_of("file", "q-1", [1] * 3) + runs_of("file", "q-2", [1] * 3)
    )
    report = load_report(
        study_dir, tmp_path / "all", tmp_path / "runs.jsonl", study_dir, data_dir=data_dir
    )
    assert {
        model_server: row["overall"]
        for model_server, row in report.to_dict()["table2"]["models"].items()
    } == {
        "player": 100,
        "theirs": 50,
        "file": 0,
        f"player ({tmp_path}/all/short)": None,
    }
    assert [warning.partition(": ")[2] for warning in report.warnings()] == [
        "they differ in message limit."
    ]


def test_only_a_whole_study_under_the_published_limits_is_ranked(
    scripted_study, require_backend, data_dir, study_dir, tmp_path
):
    def said(**options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        scripted_study(
            **{"out": folder, "sandbox": require_backend("bubblewrap"), "max_samples": 3, **options}
        )
        return folder, render(load_report(folder, data_dir=data_dir).blocks())

    whole, unreal = said()
    assert "Not ranked among the published figures: the questions were not" in unreal
    mark_as_published(data_dir)
    report = load_report(whole, data_dir=data_dir)
    rows = report.tables()["Among the published figures"].rows
    assert [row[:3] for row in rows[:2]] == [("player", "1", "100.0"), ("Opus 5.5", "2", "85.4")]
    assert "no limit of 4 CPUs" in render(report.blocks())
    notice = preview_study(
        [MODEL], StudyOptions(data_dir=data_dir, sandbox="bubblewrap")
    ).comparability
    assert "will be comparable" in notice
    assert "no limit of 4 CPUs" in notice
    _, cut = said(ids=["q-1"], limits=RunLimits(messages=9), sandbox="none")
    assert "Among the published" not in cut
    for obstacle in (
        "1 answerable question without three runs",
        "9 messages, not 300",
        "no sandbox",
    ):
        assert obstacle in cut


def test_a_model_is_set_against_the_published_ones(github, scripted_study, data_dir, study_dir):
    earthrecord("download", "--published", "--data-dir", data_dir)
    scripted_study("openai-api/scripted/gpt-6-sol")
    report = load_report(study_dir, data_dir=data_dir, published=True)
    assert report.models == ["gpt-6-sol", "gpt-6-sol (published)"]
    assert report.to_dict()["failure_steps"]["leading"]["Data"] == 1
    assert list(report.to_dict()["no_image"]["gpt-6-sol (published)"].values()) == [1, 1, 0, 1]
    said = earthrecord(
        "compare", "GPT-6 Sol", "gpt-6-sol (published)", study_dir, "--data-dir", data_dir
    ).stdout
    for words in ("+50.0 points", "do not tell them apart", "alone (1): q-2", "no sandbox"):
        assert words in said


def test_a_spoilt_download_of_the_published_runs_leaves_nothing(github, data_dir):
    (github / "runs.jsonl.gz").write_bytes((github / "runs.jsonl.gz").read_bytes()[:-9])
    assert (
        "not a whole gzip"
        in earthrecord("download", "--published", "--data-dir", data_dir, status=1).stderr
    )
    assert not (data_dir / "published").exists()


@pytest.mark.slow
def test_the_leaderboard_is_checked_against_the_users_references(
    golden_study, tmp_path, monkeypatch
):
    data = shutil.copytree(golden_study, tmp_path / "data", copy_function=shutil.copyfile)
    (data / "published").mkdir()
    shutil.copyfile(golden_study / "runs.jsonl.gz", data / "published/runs.jsonl.gz")
    assert (
        "does not match"
        in earthrecord("report", "--check-published", "--data-dir", data, status=1).stdout
    )
    expected = json.loads((golden_study / "expected.json").read_text())
    figures = {
        group: [
            {"name": name, "id": name, **row, **expected["controls_table"][group][name]}
            for name, row in expected["main_table"][group].items()
        ]
        for group in ("models", "baselines")
    }
    monkeypatch.setattr(ranking, "published_figures", lambda: figures)
    assert check_published(data) == (306, [])
    figures["models"][0]["interval"][0] = 61.4
    assert check_published(data)[1] == ["model-a, interval low: 61.5, published 61.4"]


def test_a_comparison_takes_the_questions_that_both_have_run(loaded):
    runs = (
        runs_of("a", "q-1", [7] * 3) + runs_of("a", "q-2", [7] * 3) + runs_of("b", "q-1", [1] * 3)
    )
    found = compare(loaded(runs + runs_of("b", "q-2", [7, 7])), "a", "b")
    assert (found.overall.difference, found.overall.only_a, found.left_out) == (
        100,
        ["q-1"],
        ["q-2"],
    )
    with pytest.raises(InputError, match="Unknown model 'c'"):
        compare(loaded(runs), "a", "c")


def test_text_stays_text_in_markdown_and_latex(loaded):
    blocks = loaded(runs_of("a|<b>_[x](y) \\input{z}%", "q-1", [7] * 3)).blocks()
    assert r"| a\|\<b\>\_[x\](y) \\input{z}% |" in as_markup(blocks, "markdown")
    assert r"\_{[}x{]}(y) \textbackslash{}input\{z\}\% &" in as_markup(blocks, "latex")


def test_a_terminal_of_80_columns_gets_every_figure(golden_study, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    blocks = load_report(golden_study, data_dir=golden_study).blocks()
    narrow = render(blocks, is_terminal=True)
    assert max(map(len, narrow.splitlines())) <= 80
    rules = re.compile("--+")  # a wrapped column has a shorter one
    assert set(rules.sub("", narrow).split()) == set(rules.sub("", render(blocks)).split())


def test_exports_hold_the_same_runs_and_no_formula(
    scripted_study, model_server, data_dir, study_dir, tmp_path
):
    model_server.script = lambda request: submit(request, count=7, caveats="a;=cmd()")
    scripted_study("openai-api/scripted/=1+1", setting="closed_book")
    said = {
        name: earthrecord(
            "export", study_dir, "--data-dir", data_dir, "--to", tmp_path / f"runs.{name}"
        ).stdout
        for name in ("jsonl.gz", "csv", "parquet")
    }
    assert ["private" in text for text in said.values()] == [False, True, True]
    lines = load_runs(tmp_path / "runs.jsonl.gz")
    assert lines == [dict(list(run.items())[:13]) for run in load_runs(study_dir)]
    assert parquet.read_table(tmp_path / "runs.parquet")["right"].to_pylist() == [True] * 6
    text = (tmp_path / "runs.csv").read_text("utf-8-sig")
    for delimiter in ",;":
        cells = [cell for row in csv.reader(text.splitlines(), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    for name in said:
        again = score_file(tmp_path / f"runs.{name}", data_dir).runs
        assert [(run["model"], run["right"]) for run in again] == [("=1+1", True)] * 6


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_tables(data_dir, tmp_path):
    shutil.copytree(data_dir, tmp_path / "demo/data")
    runs = [
        run for m in ("naive", "careful") for q in ("q-1", "q-2") for run in runs_of(m, q, [7] * 3)
    ]
    write_lines(tmp_path / "demo/results/runs.jsonl", runs)
    (tmp_path / "examples").mkdir()
    notebook = nbformat.read(CHECKOUT / "examples/analysis.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path / "examples"))
    shown = [
        output.data["text/html"] for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert ["<table" in html for html in shown] == [True] * 3


def test_a_subset_keeps_the_baselines_of_the_whole_but_does_not_share_them(golden_study, tmp_path):
    right = json.loads((golden_study / "expected.json").read_text())["majority_class"]
    report = load_report(
        golden_study, data_dir=golden_study, ids=[name for name in right if right[name]]
    )
    assert report.to_dict()["table2"]["baselines"]["Majority class"]["overall"] == 100
    report.write_html(tmp_path / "page.html")
    assert "Majority class" not in (tmp_path / "page.html").read_text()
