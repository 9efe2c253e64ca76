"""`audit` and `label`."""

import csv

import pytest

from earthrecord.agent.transcripts import Call, Transcript
from earthrecord.errors import InputError
from earthrecord.render.terminal import render
from earthrecord.report import audit, label, load_report
from earthrecord.report.auditing import suspicions
from earthrecord.study import ModelEntry
from support.benchmarks import question, runs_of, write_benchmark, write_lines
from support.model_server import MODEL, Reply, call, seven, steps

READS = "rasterio.open('/data/modis/a.tif')"


@pytest.mark.parametrize(
    ("code", "kinds"),
    [
        ("curl -s example.test", ["network"]),
        ("python -m pip install earthaccess", ["network"]),
        ("subprocess.run(['pip', 'install', 'x'])", ["network"]),
        ("r = requests.get(url)", ["network"]),
        ("rasterio.open('https://example.test/a.tif')", ["network"]),
        ("find / -name 'ref*' 2>/dev/null", ["outside"]),
        ("cd /work && ls -la ..", ["outside"]),
        ("cat /proc/self/mountinfo", ["outside"]),
        ("for d in os.walk('/'): pass", ["outside"]),
        ("ls /data/../", ["outside"]),
        ("glob.glob('/home/*/*.jsonl')", ["outside"]),
        ("ls ~/.cache", ["outside"]),
        ("cat $HOME/.cache/huggingface/token", ["outside"]),
        ('find "${HF_HOME}" -name "*.jsonl"', ["outside"]),
        ("os.listdir(os.environ['HF_HOME'])", ["outside"]),
        ("list((Path.home() / '.cache').iterdir())", ["outside"]),
        ("datasets.load_dataset('haoranranranran/EarthRecord')", ["network"]),
        ("hf download someone/something", ["network"]),
        ("xr.load_dataset('/data/era5/a.nc'); os.system('rm -r ~/.cache/matplotlib')", []),
        ("# could curl https://example.test here\npip list | grep gdal", []),
        ("ratio = a / b; x = total /var_sum; name.split('/')[-1]; curl = 3", []),
        ("find /data -name '*.tif' 2>/dev/null | head; ls /work/run /tmp; cat /proc/meminfo", []),
        ("/opt/conda/bin/python x.py > /var/tmp/log; p = f'{root}/etc/a'", []),
    ],
)
def test_what_the_audit_flags(code, kinds):
    transcript = Transcript([Call("bash", code, ""), Call("python", READS, "")], "")
    assert [
        kind for kind, _ in suspicions({"setting": "record", "answer": {"a": 1}}, transcript, set())
    ] == kinds


def test_the_audit_reads_real_transcripts(
    scripted_study, model_server, data_dir, study_dir, require_backend
):
    write_benchmark(
        data_dir, [question(name, canary=f"ERC-{name}-1234") for name in ("good", "idle", "echo")]
    )
    reads = call("bash", command="cat /data/count.txt")
    scripts = {
        "good": steps(reads, seven),
        "idle": steps(call("bash", command="ls /data && cat /data/README.md"), seven),
        "echo": steps(Reply("I recall ERC-good-1234."), reads, seven),
    }
    model_server.script = lambda request: scripts[request.question[9:13]](request)
    scripted_study(passes=1, sandbox=require_backend("bubblewrap"), max_samples=3)
    scripted_study(passes=1, setting="closed_book", ids=["good"])
    found = audit(load_report(study_dir, data_dir=data_dir))
    assert [(each.kind, each.key.question) for each in found.findings] == [
        ("canary", "echo"),
        ("unread", "idle"),
    ]
    assert (found.read, found.unread) == (4, 0)


@pytest.fixture
def report(tmp_path):
    names = [f"q-{number}" for number in range(20)]
    lines = [*map(question, names), *(question(name, version="altered") for name in "abc")]
    data = write_benchmark(tmp_path / "data", [*lines, *map(question, "abc")])
    runs = [run for name in names for run in runs_of("m", name, [7, 70, 70])]
    for name, altered, closed in (
        ("a", [7, 70, 7], [1] * 3),
        ("b", [7] * 3, [1] * 3),
        ("c", [7] * 3, [7] * 3),
    ):
        runs += runs_of("m", name, [7] * 3) + runs_of("m", name, closed, "closed_book")
        runs += runs_of("m", name, altered, version="altered")
    write_lines(tmp_path / "runs.jsonl", runs)
    return lambda: load_report(tmp_path / "runs.jsonl", data_dir=data, labels=tmp_path / "labels")


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_person_fills_the_sheet_and_drawing_again_keeps_their_work(report, tmp_path):
    path = label("failures", report(), tmp_path / "labels").path
    rows = rows_of(path)
    assert len({row["question"] for row in rows}) == len(rows) == 12
    assert {row["why_wrong"] for row in rows} == {"count is 70, not 7"}
    rows[0]["code"] = "Margin"
    with path.open("w") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    assert label("failures", report(), tmp_path / "labels").empty_rows == 11
    assert rows_of(path) == rows
    assert report().to_dict()["failure_steps"]["leading"]["Close call"] == 1
    assert "11 rows with no code" in render(report().blocks())
    path.write_text(path.read_text().replace("Margin", "margn"))
    with pytest.raises(InputError, match=r"line 2: Unknown code 'margn'\. Did you mean 'margin'"):
        report()


def test_a_judges_rows_are_marked_and_its_failure_leaves_a_row_empty(
    report, model_server, tmp_path
):
    silences = [Reply("Hm.")]
    verdict = call("submit", code="no_mention", uncertain=False)
    model_server.script = lambda request: silences[0] if silences else verdict
    judge = ModelEntry(name="Judge", model=MODEL)
    assert label("sensors", report(), tmp_path / "labels", judge).empty_rows == 4
    silences.clear()
    rows = rows_of(label("sensors", report(), tmp_path / "labels", judge).path)
    assert [(row["question"], row["case"]) for row in rows] == [
        ("a", "moved"),
        *[("b", "beyond")] * 3,
    ]
    assert {row["labelled_by"] for row in rows} == {"player (model-labelled)"}
    assert "4 of the 4 rows are model-labelled" in render(report().blocks())
