"""`doctor`, `sandbox shell`, and the check that `run` makes first."""

import os
import pty
import socket
import subprocess

import pytest

from earthrecord.engine.sandboxes import runs_at_once
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import Conditions
from earthrecord.sandbox import SandboxSpec
from earthrecord.sandbox.backends import bubblewrap
from earthrecord.sandbox.choice import SandboxChoice
from earthrecord.support.quantities import GIB
from support.command import COMMAND, earthrecord, without_sandboxes
from support.model_server import seven


@pytest.mark.slow
def test_doctor_shows_what_holds_and_never_a_key(backend, data_dir):
    env = {"OPENAI_API_KEY": "sk-private"}
    said = earthrecord("doctor", "--sandbox", backend, "--data-dir", data_dir, env=env).stdout
    unheld = [line[:9] for line in said.splitlines() if line.endswith(" no")]
    assert unheld == ([] if backend == "docker" else ["CPU limit"])
    assert "2 questions, and 1 of their 1 view." in said
    assert "OPENAI_API_KEY" in said
    assert "sk-private" not in said
    assert sorted(os.listdir(data_dir)) == ["questions.jsonl", "references.jsonl", "views"]


def test_doctor_gives_each_failure_its_remedy(tmp_path_factory, data_dir):
    folder = tmp_path_factory.mktemp("d")  # a socket's path must be short
    env = without_sandboxes(folder) | {"XDG_RUNTIME_DIR": str(folder)}
    blocked = folder / "bin/bwrap"
    blocked.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\n")
    blocked.chmod(0o755)
    (folder / "podman").mkdir()
    (data_dir / "references.jsonl").write_text("{")
    with socket.socket(socket.AF_UNIX) as podman:
        podman.bind(str(folder / "podman/podman.sock"))
        said = earthrecord("doctor", "--data-dir", data_dir, env=env, status=1).stdout
    for remedy in (
        f"export DOCKER_HOST=unix://{folder}/podman/podman.sock",
        "apparmor_restrict_unprivileged_userns",
        "module load apptainer",
        "references.jsonl, line 1",
    ):
        assert remedy in said


def test_run_spends_nothing_in_a_sandbox_that_leaks(
    scripted_run, model_server, require_backend, monkeypatch
):
    require_backend("bubblewrap")
    monkeypatch.setattr(bubblewrap, "_ISOLATION", (*bubblewrap._ISOLATION, "--share-net"))
    with pytest.raises(PrerequisiteError, match="does not hold in it: no network"):
        scripted_run(seven, sandbox="bubblewrap")
    assert model_server.requests == []


@pytest.mark.parametrize(("host_gib", "runs"), [(16, 1), (64, 2), (1024, 8)])
def test_the_runs_at_once_fit_the_memory(host_gib, runs):
    held = Conditions(backend="docker", isolated=True, environment="", memory_bytes=24 * GIB)
    choice = SandboxChoice(SandboxSpec(backend="docker"), held, host_gib * GIB)
    assert runs_at_once(None, choice, Progress(), is_baseline=False) == runs


def test_the_shell_runs_piped_commands_and_passes_on_their_status(require_backend, data_dir):
    command = [*COMMAND, "sandbox", "shell", "q-1", "--data-dir", data_dir]
    script = b"cat /data/count.txt; pwd; exit 3"
    done = subprocess.run(
        [*command, "--sandbox", require_backend("bubblewrap")], input=script, stdout=subprocess.PIPE
    )
    assert (done.returncode, done.stdout) == (3, b"7\n/work\n")


def test_the_shell_has_a_terminal(backend, data_dir):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "sandbox", "shell", "q-1", "--data-dir", data_dir, "--sandbox", backend]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        seen = b""
        while b"sandbox:" not in seen:
            seen += os.read(ours, 4096)
        os.write(ours, b"[ -t 0 ] && exit $(cat /data/count.txt)\n")
        assert process.wait(30) == 7
    for descriptor in (ours, theirs):
        os.close(descriptor)
