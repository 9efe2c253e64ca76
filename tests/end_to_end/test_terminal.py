"""What a person sees in a terminal of 80 columns."""

import os
import pty
import subprocess
from contextlib import suppress

import pytest

from support.command import COMMAND, earthrecord
from support.model_server import MODEL, HttpError, seven


def in_terminal(*arguments):
    ours, theirs = pty.openpty()
    environ = os.environ | {"COLUMNS": "80", "TERM": "xterm"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*COMMAND, *map(str, arguments)], env=environ, **streams):
        os.close(theirs)
        seen = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 4096):
                seen += chunk
    os.close(ours)
    return seen.decode()


@pytest.mark.real
def test_a_wait_during_a_run_is_announced(model_server, data_dir, study_dir):
    model_server.script = lambda request: (
        HttpError(429) if len(model_server.requests) == 1 else seven(request)
    )
    chosen = ["--setting", "closed_book", "--ids", "q-1", "--passes", 1]
    seen = in_terminal("run", "--model", MODEL, "--data-dir", data_dir, "--out", study_dir, *chosen)
    assert "for a rate limit" in seen


def test_prose_is_wrapped_and_a_suggested_command_is_not(tmp_path):
    lines = in_terminal("suite", "fetch", "rsfaith", "--data-dir", tmp_path).splitlines()
    assert f"  git clone https://github.com/Lixingming18/RSFaith-Bench {tmp_path}" in lines
    assert all(len(line) <= 80 for line in lines if line[0] != " " and " " in line)


def test_a_file_that_cannot_be_written_is_called_by_its_own_name(data_dir, tmp_path):
    (tmp_path / "a.csv").write_text("id,count\nq-1,7\n")
    score = ["score", tmp_path / "a.csv", "--data-dir", data_dir, "--json", "/proc/scores.json"]
    assert "Error: /proc/scores.json: " in earthrecord(*score, status=2).stderr
