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
from earthrecord.sandbox.backends.docker import sweep_containers
from earthrecord.sandbox.backends.docker_engine import OWNER_LABEL, engine
from earthrecord.sandbox.image import image_tag
from earthrecord.support.temp_folders import owner_mark
from support.command import Command, earthrecord, eventually, sh
from support.model_server import MODEL, call, seven, steps


@pytest.fixture
def nap(tmp_path):
    """A command by which this test's sandboxes are known among the host's processes."""
    return f"sleep 600.{abs(hash(tmp_path)) % 10**9}"


def nappers(nap):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == nap.split()]


def guest_of(nap):
    """The sandbox's process 1, once a background nap has become its child."""
    eventually(lambda: nappers(nap) and nappers(nap)[0].parent().name() == "init")
    return nappers(nap)[0].parent()


def containers(pid):
    labelled = engine().api.containers(all=True, filters={"label": OWNER_LABEL})
    return [c for c in labelled if f"-{pid}-" in c["Labels"][OWNER_LABEL]]


def study(data, tmp_path, *flags):
    (tmp_path / "tmp").mkdir(exist_ok=True)
    arguments = ("--model", MODEL, "--data-dir", data, "--out", tmp_path / "out", "--passes", 1)
    return Command("run", *arguments, *flags, env={"TMPDIR": str(tmp_path / "tmp")})


def test_a_sandbox_that_dies_is_a_fault_even_if_the_model_then_submits(
    scripted_run, backend, nap, tmp_path
):
    victims = [nap]

    def kill_and_submit(request):
        if victims:
            guest_of(victims.pop()).kill()
            eventually(lambda: not nappers(nap))
        return seven(request)

    scripted_run(call("bash", command=f"{nap} &"), kill_and_submit, sandbox=backend)
    (fault,) = StudyFolder(tmp_path / "out").faults()
    assert f"{backend} sandbox" in fault.cause


def test_a_sandbox_that_stalls_is_a_fault_and_no_hang(started_sandbox, nap, monkeypatch):
    sh(started_sandbox, f"{nap} &")
    guest_of(nap).suspend()
    monkeypatch.setattr("earthrecord.sandbox.session.SILENCE_LIMIT_S", 1.5)
    with pytest.raises(Fault, match="no sign of life"):
        started_sandbox.write_file("large", bytes(20_000_000))
    started_sandbox.close()
    eventually(lambda: not nappers(nap), within_s=5)


def test_a_stall_that_uses_up_the_working_time_is_a_fault(
    scripted_run, require_backend, nap, tmp_path
):
    stalls = [nap]

    def stall(request):
        if not stalls:
            return seven(request)
        (guest := guest_of(stalls.pop())).suspend()
        threading.Timer(4, guest.resume).start()
        return call("bash", command="true")

    limits = RunLimits(working_time_s=3)
    run = scripted_run(
        call("bash", command=f"{nap} &"),
        stall,
        sandbox=require_backend("bubblewrap"),
        limits=limits,
    )
    (fault,) = StudyFolder(tmp_path / "out").faults()
    assert ("stalled" in fault.cause, run.ending) == (True, "submitted")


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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=repr)
def test_a_stop_leaves_nothing_behind(backend, model_server, data_dir, nap, tmp_path, stop):
    model_server.script = steps(call("bash", command=f"mkdir -m 0 locked; setsid {nap} & {nap}"))
    with study(data_dir, tmp_path, "--sandbox", backend, "--max-samples", 2) as process:
        eventually(lambda: len(nappers(nap)) == 4)
        process.send_signal(stop)
        status = process.wait(30)
    if stop == signal.SIGKILL:
        eventually(lambda: not nappers(nap), within_s=5)
        eventually(lambda: backend != "docker" or not containers(process.pid), within_s=5)
        earthrecord(
            "sandbox", "clean", "--data-dir", data_dir, env={"TMPDIR": str(tmp_path / "tmp")}
        )
    else:
        assert (status, "the same command goes on" in process.stderr) == (1, True)
    assert not nappers(nap)
    assert backend != "docker" or not containers(process.pid)
    assert not [*(tmp_path / "tmp").glob("earthrecord*"), *data_dir.glob("views/.staged/*")]
    assert not list(StudyFolder(tmp_path / "out").runs())


def test_a_sweep_takes_only_what_has_a_dead_owner(
    require_backend, scripted_run, tmp_path, monkeypatch
):
    program = "from earthrecord.support.temp_folders import owner_mark; print(owner_mark())"
    dead = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    machine, pid, started = owner_mark().split("-")
    gone = [dead, f"{machine}-{pid}-{int(started) + 1}"]  # the second's number is in use again
    kept = [owner_mark(), "0" * 8 + dead[8:], "no-mark"]
    require_backend("docker")
    api, temporary = engine().api, tmp_path / "tmp"
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    made = {}
    for mark in gone + kept:
        (temporary / f"earthrecord-{mark}-x").mkdir(parents=True)
        made[mark] = api.create_container(image_tag(), labels={OWNER_LABEL: mark})["Id"]
    try:
        scripted_run(seven, sandbox="docker")
        left = {container["Id"] for container in api.containers(all=True)}
        assert [mark for mark in made if made[mark] in left] == kept
        assert {n for n in os.listdir(temporary) if n.startswith("earthrecord")} == {
            f"earthrecord-{mark}-x" for mark in kept
        }
    finally:
        sweep_containers()
        for mark in kept:
            with suppress(Exception):
                api.remove_container(made[mark])
