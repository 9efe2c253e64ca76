"""The manual's Slurm examples on a real Slurm, with a job cancelled. Run by `make test-real`."""

import os
import re
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from earthrecord.download import DownloadOptions, download
from earthrecord.records import StudyFolder
from support.command import earthrecord, eventually
from support.datasets import equal_sites
from support.model_server import MODEL, counting
from support.shared import CHECKOUT

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif("EARTHRECORD_TEST_SLURM" not in os.environ, reason="run `make test-real`"),
]

SITES = 8
PATIENCE_S = 600
MANUAL = (CHECKOUT / "docs/guides/cluster.md").read_text()


def example(containing):
    blocks = re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL)
    (block,) = (block for block in blocks if containing in block)
    return block


def shell(command):
    return subprocess.check_output(command, shell=True, text=True)


def jobs(states="pending,running,completing"):
    return shell(f"squeue --noheader --array --format %i --states {states}").split()


def records():
    """The content of each run's record, by its path."""
    return {path: path.read_bytes() for path in Path("results").glob("**/runs/**/[!.]*.json")}


class PausingScript:
    """Counts as usual, but once a few runs have ended, keeps every request waiting."""

    def __init__(self):
        self.waiting = 0
        self.go_on = threading.Event()

    def __call__(self, request):
        if len(records()) >= 3:
            self.waiting += 1
            self.go_on.wait(PATIENCE_S)
        return counting(request)


@pytest.fixture
def view_files():
    return equal_sites(SITES, 8_000)


@pytest.fixture
def script(model_server, require_backend, dataset_dir, tmp_path, monkeypatch):
    require_backend("apptainer")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    download(DownloadOptions(source=dataset_dir))
    model_server.script = PausingScript()
    yield model_server.script
    model_server.script.go_on.set()
    if left := jobs():
        shell(f"scancel {' '.join(left)}")
        eventually(lambda: not jobs(), PATIENCE_S)


def assert_nothing_lost_or_repeated(model, folders, kept, most_in_flight):
    """Each run is recorded once, and only those in flight at the cancellation asked again."""
    runs = [run for folder in folders for run in StudyFolder(folder).runs()]
    assert Counter(run.key for run in runs).most_common(1)[0][1] == 1
    assert Counter((run.setting == "closed_book", run.key.version) for run in runs) == {
        (False, "original"): 3 * SITES,
        (False, "altered"): 3,
        (True, "original"): 3 * SITES,
    }
    assert {run.ending for run in runs} == {"submitted"}
    assert kept.items() <= records().items()
    repeated = len(model.requests) - sum(run.replies for run in runs)
    assert 0 < repeated <= 2 * most_in_flight
    assert re.search(r"^player .*100\.0", earthrecord("report", "results").stdout, re.MULTILINE)
    return runs


def test_a_job_array(script, model_server, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")  # as on a cluster
    flags = f"--model {MODEL} --max-samples 1"  # whatever this machine's memory
    Path("study.sh").write_text(example("#SBATCH").replace("--model X", flags))
    first, again = re.findall(r"`(sbatch [^`]+)`", MANUAL)
    shell(first)
    eventually(lambda: script.waiting >= 2, PATIENCE_S)
    kept = records()
    shard = next(iter(kept)).parts[1]
    (job,) = (job for job in jobs("running") if job.endswith(f"_{shard}"))
    shell(f"scancel {job}")
    eventually(lambda: job not in jobs(), PATIENCE_S)
    script.go_on.set()
    eventually(lambda: not jobs(), PATIENCE_S)
    finished = len(records())

    shell(again.replace("=3", f"={shard}"))
    eventually(lambda: not jobs(), PATIENCE_S)
    assert finished < len(records())
    assert_nothing_lost_or_repeated(model_server, Path("results").iterdir(), kept, most_in_flight=1)
    assert not [path for path in Path().glob("slurm-*.out") if "Traceback" in path.read_text()]


def test_a_dask_cluster_with_tls(script, model_server, monkeypatch):
    monkeypatch.setenv("DASK_JOBQUEUE__SLURM__INTERFACE", "lo")
    Path("study.py").write_text(example("SLURMCluster").replace("openai-api/local/my-model", MODEL))
    log = Path("study.log")
    with log.open("w") as file, psutil.Popen([sys.executable, "study.py"], stderr=file) as study:
        try:
            eventually(lambda: script.waiting >= 8 or study.poll() is not None, PATIENCE_S)
            assert study.poll() is None, log.read_text()
            assert listening_addresses(study) == {"127.0.0.1"}
            kept = records()
            job = jobs("running")[0]
            shell(f"scancel {job}")
            eventually(lambda: job not in jobs(), PATIENCE_S)
            script.go_on.set()
            assert study.wait(PATIENCE_S) == 0, log.read_text()
        finally:
            with suppress(psutil.NoSuchProcess):
                study.kill()
    eventually(lambda: not jobs(), PATIENCE_S)

    runs = assert_nothing_lost_or_repeated(model_server, ["results"], kept, most_in_flight=4)
    assert {run.sandbox.backend for run in runs if run.sandbox} == {"apptainer"}
    assert set(re.findall(r"(\w+)://\S+ holds 4 runs", log.read_text())) == {"tls"}
    assert "Traceback" not in log.read_text()


def listening_addresses(study):
    """Of the scheduler and of all that the running jobs have started."""
    in_jobs = re.findall(r"^(\d+) ", shell("scontrol listpids"), re.MULTILINE)
    pids = {study.pid, *map(int, in_jobs)}
    return {
        connection.laddr.ip
        for connection in psutil.net_connections("tcp")
        if connection.pid in pids and connection.status == psutil.CONN_LISTEN
    }
