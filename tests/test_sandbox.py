"""The contract that every isolating backend keeps."""

import errno
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from earthrecord.errors import Fault
from earthrecord.sandbox import Mount, Resources, SandboxSpec, start_sandbox
from earthrecord.sandbox.engine import engine
from earthrecord.sandbox.image import pinned_environment
from earthrecord.units import GIB


@pytest.fixture
def spec(backend, data):
    return SandboxSpec(backend=backend, mounts=(Mount(source=data / "views/site", target="/data"),))


@pytest.fixture
def box(spec):
    with start_sandbox(spec) as sandbox:
        yield sandbox


def sh(sandbox, script, **options):
    return sandbox.run(["bash", "-c", script], **options)


def test_a_command_gets_its_input_and_gives_status_and_both_streams(box):
    content = bytes(range(256)) * 2000
    result = sh(
        box, "cat; echo $PWD $HOME $(id -u) $HOSTNAME $A >&2; exit 3", stdin=content, env={"A": "b"}
    )
    assert (result.status, result.stderr) == (3, b"/work /work 1500 sandbox b\n")
    assert result.stdout == content


def test_the_view_is_readable_and_only_the_scratch_folders_are_writable(box):
    assert sh(box, "cat /data/count.txt").stdout == b"7\n"
    folders = "/ /data /etc /usr /opt /var /work /tmp /var/tmp"
    written = sh(box, f"for f in {folders}; do touch $f/new 2>/dev/null && echo $f; done").stdout
    assert written.split() == [b"/work", b"/tmp", b"/var/tmp"]


def test_each_sandbox_starts_empty(box, spec):
    sh(box, "touch /work/a /tmp/a /var/tmp/a")
    with start_sandbox(spec) as other:
        assert sh(other, "find /work /tmp /var/tmp -type f").stdout == b""


def test_a_listener_on_the_hosts_loopback_cannot_be_reached(box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        socket.create_connection(address).close()
        result = box.run(
            ["python3", "-c", f"import socket; socket.create_connection({address}, 5)"]
        )
    assert b"ConnectionRefusedError" in result.stderr


def test_calls_run_side_by_side(box):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sh, box, "until [ -e go ]; do sleep 0.02; done", timeout_s=60)
        sh(box, "touch go")
        assert waiting.result().status == 0


def test_a_time_out_returns_partial_output_and_the_next_call_works(box):
    result = sh(box, "echo begun; sleep 600", timeout_s=1)
    assert (result.timed_out, result.stdout) == (True, b"begun\n")
    assert sh(box, "echo next").stdout == b"next\n"


def test_files_go_through_the_sandbox(box, data):
    box.write_file("deep/é.bin", b"\0\xff\r\n")
    assert box.read_file("/work/deep/é.bin", 4) == b"\0\xff\r\n"
    sh(box, f"ln -s {data}/references.jsonl link")
    for path, number in [
        ("link", errno.ENOENT),
        ("deep", errno.EISDIR),
        ("deep/é.bin", errno.EFBIG),
    ]:
        with pytest.raises(OSError, match=path) as caught:
            box.read_file(path, 3)
        assert caught.value.errno == number
    with pytest.raises(PermissionError):
        box.write_file("/data/new", b"")


def test_a_closed_sandbox_is_a_fault(box):
    box.close()
    with pytest.raises(Fault):
        sh(box, "true")


def test_docker_has_the_published_settings_clamped_to_the_host(need, data):
    mounts = (Mount(source=data / "views/site", target="/data"),)
    resources = Resources(cpus=4096, memory_bytes=2**20 * GIB)
    spec = SandboxSpec(backend=need("docker"), mounts=mounts, resources=resources)
    api, host = engine().api, engine().info
    mine = {"volume": str(mounts[0].source)}
    with start_sandbox(spec) as sandbox:
        (container,) = api.containers(filters=mine)
        settings = api.inspect_container(container)["HostConfig"]
        conditions = sandbox.conditions
    expected = {
        "NetworkMode": "none",
        "ReadonlyRootfs": True,
        "CapDrop": ["ALL"],
        "SecurityOpt": ["no-new-privileges"],
        "PidsLimit": 1024,
        "Dns": ["127.0.0.1"],
        "DnsSearch": ["."],
        "NanoCpus": host["NCPU"] * 10**9,
        "Memory": host["MemTotal"],
        "Tmpfs": {"/tmp": f"size={4 * GIB},mode=1777", "/var/tmp": f"size={GIB},mode=1777,exec"},
    }
    assert {name: settings[name] for name in expected} == expected
    assert (conditions.cpus, conditions.memory_bytes) == (host["NCPU"], host["MemTotal"])
    assert conditions.environment == pinned_environment()
    assert api.containers(all=True, filters=mine) == []
