"""Our task under Inspect's own commands, each in a process that has imported nothing of ours."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from earthrecord.report import load_report
from support.model_server import MODEL, Reply

INSPECT = Path(sys.executable).with_name("inspect")
SOLVER = """
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def plain():
    async def solve(state, generate):
        await sandbox().write_file("note", "kept")
        return await generate(state)
    return solve
"""


@pytest.mark.real
def test_another_solver_is_scored_and_its_log_reads_anywhere(model_server, data_dir, tmp_path):
    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (tmp_path / "own.py").write_text(SOLVER)
    model_server.script = lambda request: Reply('{"count": 7}')
    options = ["-T", "sandbox=none", "-T", "work_archive_dir=work", "--log-dir", "logs"]
    run(
        INSPECT, "eval", "earthrecord/earthrecord", "--model", MODEL, "--solver", "own.py", *options
    )
    (log,) = (tmp_path / "logs").glob("*.eval")
    report = load_report(log, data_dir=data_dir)
    assert report.standing("player").percent == 100
    assert "its limits are not recorded" in report.footings["player"].obstacles
    with tarfile.open(tmp_path / "work/player/record/q-1-pass1.tar.gz") as archive:
        assert archive.getnames() == ["./note"]

    references = data_dir / "references.jsonl"
    references.write_text(references.read_text().replace("7", "70", 1))
    run(INSPECT, "score", log, "--action", "overwrite", "--overwrite", cwd="/")
    program = (
        "import sys; from inspect_ai.log import read_eval_log; log = read_eval_log(sys.argv[1]);"
        "print(log.results.scores[0].metrics['mean'].value, log.samples[0].sandbox.config.backend,"
        "*log.samples[0].scores)"
    )
    assert (
        run(sys.executable, "-W", "error::UserWarning", "-c", program, log, cwd="/")
        == "0.5 none earthrecord_scorer\n"
    )
