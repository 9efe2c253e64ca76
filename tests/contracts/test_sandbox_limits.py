"""The contract that every isolating backend keeps: going over a limit costs one tool call."""

import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from inspect_ai.log import read_eval_log

from earthrecord.errors import Fault
from earthrecord.records import RunLimits
from earthrecord.sandbox import Resources, SandboxSpec, start_sandbox
from support.command import eventually, sh
from support.model_server import call, seven

MIB = 1 << 20
SMALL = Resources(memory_bytes=256 * MIB, processes=40, work_bytes=16 * MIB)
USE_600_MB = "import time; a = b'x' * 600_000_000; time.sleep(20)"


@pytest.fixture
def small_sandbox(sandbox_spec):
    with start_sandbox(sandbox_spec.model_copy(update={"resources": SMALL})) as sandbox:
        yield sandbox


def sleepers(sandbox):
    return sh(sandbox, "cat /proc/[0-9]*/comm").stdout.split().count(b"sleep")


@pytest.mark.slow
def test_a_time_out_ends_children_that_resist_or_detach_and_spares_earlier_jobs(started_sandbox):
    sh(started_sandbox, "sleep 600 &")
    children = "(trap '' TERM; sleep 600) & setsid sleep 600 & (setsid nohup sleep 600 &)"
    count = "until [ $(grep -lx sleep /proc/[0-9]*/comm | wc -l) = 4 ]; do :; done 2>/dev/null"
    result = sh(
        started_sandbox, f"trap '' TERM; {children}; {count}; echo begun; wait", timeout_s=2
    )
    assert (result.timed_out, result.stdout) == (True, b"begun\n")
    eventually(lambda: sleepers(started_sandbox) == 1, within_s=5)


def test_a_background_job_lives_on_and_is_reaped_when_it_ends(started_sandbox):
    sh(started_sandbox, "(until [ -e go ]; do echo waiting; sleep 0.02; done; touch done) &")
    assert (
        sh(started_sandbox, "touch go; until [ -e done ]; do sleep 0.02; done", timeout_s=30).status
        == 0
    )
    eventually(
        lambda: len(sh(started_sandbox, "echo /proc/[0-9]*").stdout.split()) == 2, within_s=5
    )


def test_the_agent_cannot_end_its_sandbox(started_sandbox):
    sh(
        started_sandbox,
        "kill -9 -1; kill -9 1; kill -STOP 1; kill -INT 1; echo junk > /proc/1/fd/1",
    )
    assert sh(started_sandbox, "echo alive").stdout == b"alive\n"


@pytest.mark.slow
def test_two_gigabytes_of_output_leave_memory_flat(small_sandbox):
    tracemalloc.start()
    result = sh(small_sandbox, "echo first; head -c 2000000000 /dev/zero; echo last")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.stdout[:6], result.stdout[-5:]) == (b"first\n", b"last\n")
    assert b"1,998,951,435 bytes left out" in result.stdout
    assert peak_bytes < 20 * MIB


def test_going_over_the_memory_kills_the_largest_process_and_no_other(
    small_sandbox, started_sandbox
):
    sh(small_sandbox, "sleep 600 &")
    sh(started_sandbox, "sleep 600 &")
    assert small_sandbox.run(["python3", "-c", USE_600_MB]).status == 137
    assert "The memory limit is 256 MiB" in small_sandbox.notices.take()[0]
    assert small_sandbox.notices.memory_kills == 1
    assert sleepers(small_sandbox) == sleepers(started_sandbox) == 1
    assert small_sandbox.notices.take() == started_sandbox.notices.take() == []


def test_memory_that_forked_workers_share_counts_once(small_sandbox):
    code = "import os, time; a = b'x' * 120_000_000; os.fork(); os.fork(); time.sleep(0.5)"
    assert small_sandbox.run(["python3", "-c", code]).status == 0
    assert small_sandbox.notices.take() == []


def test_going_over_the_process_limit_in_the_background_does_not_lock_the_agent_out(small_sandbox):
    sh(small_sandbox, "(for i in $(seq 100); do sleep 600 & done; wait) &> /dev/null &")
    eventually(lambda: small_sandbox.notices.met_a_limit, within_s=10)
    assert "process limit (40" in small_sandbox.notices.take()[0]
    assert sleepers(small_sandbox) == 0


def test_processes_that_are_slow_to_die_are_gone_before_the_agent_is_told(small_sandbox):
    # Freeing many small mappings takes the kernel far longer than starting a command.
    code = (
        "import mmap, os, time\n"
        "held = [mmap.mmap(-1, 1) for _ in range(6_000)]\n"
        "while os.fork(): pass\n"
        "time.sleep(600)"
    )
    sh(small_sandbox, f"python3 -c '{code}' &> /dev/null &")
    eventually(lambda: small_sandbox.notices.met_a_limit, within_s=20)
    assert b"python3" not in sh(small_sandbox, "cat /proc/[0-9]*/comm").stdout


@pytest.mark.parametrize(
    "writer",
    [
        "for i in $(seq 400); do head -c 1000000 /dev/zero > $i; sleep 0.002; done",
        "exec 3> a; rm a; for i in $(seq 400); do head -c 1000000 /dev/zero >&3; sleep 0.002; done",
    ],
    ids=["files", "deleted file"],
)
def test_going_over_the_size_of_work_stops_the_writer(small_sandbox, writer):
    assert sh(small_sandbox, writer).status == 137
    assert "/work went over its size limit of 16 MiB" in small_sandbox.notices.take()[0]


def test_a_full_work_folder_takes_no_more_until_the_agent_has_made_room(small_sandbox):
    sh(small_sandbox, "head -c 30000000 /dev/zero > big")
    assert sh(small_sandbox, "echo more > note").status != 0
    small_sandbox.notices.take()
    sh(small_sandbox, "rm big")
    assert sh(small_sandbox, "echo more > note").status == 0
    assert small_sandbox.notices.take() == []


def test_full_temporary_folders_do_not_end_the_sandbox(require_backend):
    with start_sandbox(SandboxSpec(backend=require_backend("docker"), resources=SMALL)) as sandbox:
        assert b"No space left" in sh(sandbox, "cat /dev/zero > /tmp/a").stderr
        assert sh(sandbox, "rm /tmp/a").status == 0


def test_a_full_disk_on_the_host_is_a_fault(require_backend, tmp_path, monkeypatch):
    require_backend("bubblewrap")
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", tmp_path]).returncode:
        pytest.skip("a small disk cannot be mounted")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    try:
        with (
            start_sandbox(SandboxSpec(backend="bubblewrap")) as sandbox,
            pytest.raises(Fault, match="host's disk"),
        ):
            sh(sandbox, "head -c 100000000 /dev/zero > a")
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.slow
def test_the_model_is_told_in_words_and_its_run_goes_on(
    scripted_run, model_server, backend, tmp_path
):
    run = scripted_run(
        call("bash", command="echo begun; sleep 600"),
        call("python", code=USE_600_MB),
        call("bash", command="head -c 30000000 /dev/zero > big"),
        call("text_editor", command="create", path="/work/a", file_text="b"),
        call("bash", command=r"rm big; printf 'a\0\377'; yes é | tr -d '\n' | head -c 9000001"),
        seven,
        sandbox=backend,
        resources=SMALL,
        limits=RunLimits(tool_timeout_s=3),
    )
    timed_out, out_of_memory, full, editor, binary = model_server.requests[-1].results
    assert timed_out == "[Timed out: the command was stopped after 3 s.]\nbegun\n"
    assert out_of_memory.startswith("[Out of memory")
    assert "size limit" in full
    assert "size limit" in editor
    assert "a\ufffd\ufffdéé" in binary
    assert len(binary.encode()) < 17_000
    assert (run.ending, run.memory_kills, run.view_name_hidden) == ("submitted", 1, True)
    assert (run.sandbox.cpus is None) == (backend != "docker")
    assert ("memory_bytes" in run.sandbox.polled) == (backend != "docker")
    (sample,) = read_eval_log(str(tmp_path / "out" / run.transcript)).samples
    assert len(sample.model_dump_json()) < 500_000


def make_files(sandbox, count):
    code = f"import os; [os.close(os.open(str(n), os.O_CREAT)) for n in range({count})]"
    assert sandbox.run(["python3", "-c", code]).status == 0


def echoes(sandbox, count, at_once):
    def echo(number):
        result = sh(sandbox, f"sleep 0.0{number % 10}; echo {number}; echo {number} >&2")
        return result.stdout, result.stderr

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(echo, range(count)))


@pytest.mark.slow
def test_calls_side_by_side_keep_their_output_however_many_files_work_holds(started_sandbox):
    make_files(started_sandbox, 120_000)
    assert echoes(started_sandbox, 240, at_once=6) == [
        (b"%d\n" % n, b"%d\n" % n) for n in range(240)
    ]


@pytest.mark.slow
def test_calls_side_by_side_keep_their_output_on_a_tenth_of_a_processor(require_backend):
    spec = SandboxSpec(backend=require_backend("docker"), resources=Resources(cpus=0.1))
    with start_sandbox(spec) as sandbox:
        assert echoes(sandbox, 120, at_once=120) == [(b"%d\n" % n, b"%d\n" % n) for n in range(120)]


def test_the_size_limit_holds_in_a_folder_of_many_files_and_lifts_when_room_is_made(small_sandbox):
    make_files(small_sandbox, 5_000)
    writer = "for i in $(seq 400); do head -c 1000000 /dev/zero > big$i; sleep 0.01; done"
    assert sh(small_sandbox, writer).status == 137
    assert "/work went over its size limit" in small_sandbox.notices.take()[0]
    eventually(lambda: sh(small_sandbox, "echo more > note").status != 0, within_s=10)
    assert sh(small_sandbox, "rm big*").status == 0
    eventually(lambda: sh(small_sandbox, "echo more > note").status == 0, within_s=10)
