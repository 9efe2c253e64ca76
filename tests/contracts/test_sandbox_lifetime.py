"""The contract that every isolating backend keeps: failures are faults, and nothing is left."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest

from earthrecord.errors import Fault
from earthrecord.records import RunLimits, StudyFolder
from earthrecord.sandbox.backends.docker import remove_orphaned_containers
from earthrecord.sandbox.backends.docker_engine import OWNER_LABEL, engine
from earthrecord.sandbox.image import image_tag
from earthrecord.support.temp_folders import process_tag
from support.command import Command, earthrecord, eventually, sh
from support.model_server import MODEL, call, seven, steps


@pytest.fixture
def sleep_command(tmp_path):
    """A command by which this test's sandboxes are known among the host's processes."""
    return f"sleep 600.{abs(hash(tmp_path)) % 10**9}"


def sleepers(sleep_command):
    return [
        p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == sleep_command.split()
    ]


def guest_of(sleep_command):
    """Find the sandbox's process 1, once a background sleep has become its child."""
    eventually(
        lambda: sleepers(sleep_command) and sleepers(sleep_command)[0].parent().name() == "init"
    )
    return sleepers(sleep_command)[0].parent()


def containers(pid):
    labelled = engine().api.containers(all=True, filters={"label": OWNER_LABEL})
    return [c for c in labelled if f"-{pid}-" in c["Labels"][OWNER_LABEL]]


def study(data, tmp_path, *flags):
    (tmp_path / "tmp").mkdir(exist_ok=True)
    arguments = ("--model", MODEL, "--data-dir", data, "--out", tmp_path / "out", "--passes", 1)
    return Command("run", *arguments, *flags, env={"TMPDIR": str(tmp_path / "tmp")})


@pytest.mark.slow
def test_a_sandbox_that_dies_is_a_fault_even_if_the_model_then_submits(
    scripted_run, backend, sleep_command, tmp_path
):
    victims = [sleep_command]

    def kill_and_submit(request):
        if victims:
            guest_of(victims.pop()).kill()
            eventually(lambda: not sleepers(sleep_command))
        return seven(request)

    scripted_run(call("bash", command=f"{sleep_command} &"), kill_and_submit, sandbox=backend)
    (fault,) = StudyFolder(tmp_path / "out").faults()
    assert f"{backend} sandbox" in fault.cause


@pytest.mark.slow
def test_a_sandbox_that_stalls_is_a_fault_and_no_hang(started_sandbox, sleep_command, monkeypatch):
    sh(started_sandbox, f"{sleep_command} &")
    guest_of(sleep_command).suspend()
    monkeypatch.setattr("earthrecord.sandbox.session.SILENCE_LIMIT_S", 1.5)
    with pytest.raises(Fault, match="no sign of life"):
        started_sandbox.write_file("large", bytes(20_000_000))
    started_sandbox.close()
    eventually(lambda: not sleepers(sleep_command), within_s=5)


@pytest.mark.slow
def test_a_stall_that_uses_up_the_working_time_is_a_fault(
    scripted_run, require_backend, sleep_command, tmp_path
):
    stalls = [sleep_command]

    def stall(request):
        if not stalls:
            return seven(request)
        guest = guest_of(stalls.pop())
        guest.suspend()
        threading.Timer(4, guest.resume).start()
        return call("bash", command="true")

    limits = RunLimits(working_time_s=3)
    run = scripted_run(
        call("bash", command=f"{sleep_command} &"),
        stall,
        sandbox=require_backend("bubblewrap"),
        limits=limits,
    )
    (fault,) = StudyFolder(tmp_path / "out").faults()
    assert "stalled" in fault.cause
    assert run.ending == "submitted"


@pytest.mark.slow
def test_a_host_that_sleeps_is_a_fault(model_server, data_dir, tmp_path):
    def sleep_once(request):
        if len(model_server.requests) == 1:
            process.send_signal(signal.SIGSTOP)
            time.sleep(2.6)
            process.send_signal(signal.SIGCONT)
        return seven(request)

    model_server.script = sleep_once
    flags = ("--ids", "q-1", "--setting", "closed_book", "--working-limit", 8)
    with study(data_dir, tmp_path, *flags) as process:
        assert process.wait() == 0
    (fault,) = StudyFolder(tmp_path / "out").faults()
    assert "host slept" in fault.cause


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=repr)
def test_a_stop_leaves_nothing_behind(
    backend, model_server, data_dir, sleep_command, tmp_path, stop
):
    model_server.script = steps(
        call("bash", command=f"mkdir -m 0 locked; setsid {sleep_command} & {sleep_command}")
    )
    with study(data_dir, tmp_path, "--sandbox", backend, "--max-samples", 2) as process:
        eventually(lambda: len(sleepers(sleep_command)) == 4)
        process.send_signal(stop)
        status = process.wait(30)
    if stop == signal.SIGKILL:
        eventually(lambda: not sleepers(sleep_command), within_s=5)
        if backend == "docker":
            eventually(lambda: not containers(process.pid), within_s=5)
        earthrecord(
            "sandbox", "clean", "--data-dir", data_dir, env={"TMPDIR": str(tmp_path / "tmp")}
        )
    else:
        assert status == 1
        assert "the same command goes on" in process.stderr
    assert not sleepers(sleep_command)
    if backend == "docker":
        assert not containers(process.pid)
    assert not [*(tmp_path / "tmp").glob("earthrecord*"), *data_dir.glob("views/.staged/*")]
    assert not list(StudyFolder(tmp_path / "out").runs())


def test_a_run_removes_only_what_an_ended_process_left(
    require_backend, scripted_run, tmp_path, monkeypatch
):
    program = "from earthrecord.support.temp_folders import process_tag; print(process_tag())"
    dead = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    machine, pid, started = process_tag().split("-")
    gone = [dead, f"{machine}-{pid}-{int(started) + 1}"]  # the second's number is in use again
    kept = [process_tag(), "0" * 8 + dead[8:], "no-tag"]
    require_backend("docker")
    api, temporary = engine().api, tmp_path / "tmp"
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    made = {}
    for tag in gone + kept:
        (temporary / f"earthrecord-{tag}-x").mkdir(parents=True)
        made[tag] = api.create_container(image_tag(), labels={OWNER_LABEL: tag})["Id"]
    try:
        scripted_run(seven, sandbox="docker")
        left = {container["Id"] for container in api.containers(all=True)}
        assert [tag for tag in made if made[tag] in left] == kept
        assert {n for n in os.listdir(temporary) if n.startswith("earthrecord")} == {
            f"earthrecord-{tag}-x" for tag in kept
        }
    finally:
        remove_orphaned_containers()
        for tag in kept:
            with suppress(Exception):
                api.remove_container(made[tag])
