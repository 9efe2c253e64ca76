"""The contract that every isolating backend keeps: commands, files, and what stays unseen."""

import errno
import io
import os
import socket
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from earthrecord.data.questions import read_questions
from earthrecord.errors import Fault, PrerequisiteError
from earthrecord.records import Conditions, StudyFolder
from earthrecord.sandbox import Mount, Resources, SandboxSpec, probes, start_sandbox
from earthrecord.sandbox.backends.docker_engine import engine
from earthrecord.sandbox.cgroup import confirm_limits
from earthrecord.sandbox.environment import built_environment
from earthrecord.sandbox.image import image_tag, pinned_environment
from earthrecord.study import StudyOptions, open_sandbox
from earthrecord.support.quantities import GIB
from earthrecord.views.opening import store_built_views
from support.benchmarks import question, write_benchmark
from support.command import COMMAND, sh
from support.model_server import MODEL, call, seven, steps
from support.shared import CHECKOUT


def test_a_command_gets_its_input_and_gives_status_and_both_streams(started_sandbox):
    content = bytes(range(256)) * 2000
    result = sh(
        started_sandbox,
        "cat; echo $PWD $HOME $(id -un) $HOSTNAME $A >&2; exit 3",
        stdin=content,
        env={"A": "b"},
    )
    assert (result.status, result.stderr) == (3, b"/work /work agent sandbox b\n")
    assert result.stdout == content


@pytest.fixture(params=["bash -lc", "/bin/sh -lc", "bash -lic"])
def login_shell(request):
    return request.param


def assert_has_the_usual_python(sandbox, shell):
    code = "import sys, numpy; print(sys.executable, numpy.__file__)"
    usual = sandbox.run(["python3", "-c", code])
    assert usual.status == 0
    assert sandbox.run([*shell.split(), f"python3 -c '{code}'"]).stdout == usual.stdout
    assert sh(sandbox, "ls -A").stdout == b""


@pytest.mark.slow
def test_a_login_shell_has_the_usual_python(started_sandbox, login_shell):
    assert_has_the_usual_python(started_sandbox, login_shell)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bubblewrap", "none"])
def test_a_login_shell_has_the_usual_python_when_that_is_the_hosts(
    name, require_backend, login_shell
):
    with start_sandbox(SandboxSpec(backend=require_backend(name), image="host")) as sandbox:
        assert_has_the_usual_python(sandbox, login_shell)


@pytest.mark.slow
@pytest.mark.parametrize("change", ["echo 'PATH=/bin' > /etc/profile", "rm /etc/profile"])
def test_a_login_shell_has_the_usual_python_in_a_users_image(require_backend, change):
    require_backend("docker")
    api = engine().api
    container = api.create_container(
        image_tag(),
        ["sh", "-c", change],
        user="0",
        host_config=api.create_host_config(network_mode="none"),
    )
    api.start(container)
    api.wait(container)
    image = api.commit(container)["Id"]
    api.remove_container(container)
    try:
        with start_sandbox(SandboxSpec(backend="docker", image=image)) as sandbox:
            assert_has_the_usual_python(sandbox, "bash -lc")
    finally:
        api.remove_image(image, force=True)


def test_the_view_is_readable_and_only_the_scratch_folders_are_writable(started_sandbox):
    assert sh(started_sandbox, "cat /data/count.txt").stdout == b"7\n"
    folders = "/ /data /etc /usr/bin /opt/*/bin /var /work /tmp /var/tmp"
    written = sh(
        started_sandbox, f"for f in {folders}; do touch $f/new 2>/dev/null && echo $f; done"
    ).stdout
    assert written.split() == [b"/work", b"/tmp", b"/var/tmp"]
    assert b"Read-only" in sh(started_sandbox, "chmod 666 /data/count.txt").stderr
    assert (
        sh(started_sandbox, "find /proc/sys/kernel/core_pattern /etc/hosts -writable").stdout == b""
    )
    assert sh(started_sandbox, "grep CapEff /proc/self/status").stdout.split()[1] == b"0" * 16


def test_each_sandbox_starts_empty(started_sandbox, sandbox_spec):
    sh(started_sandbox, "touch /work/a /tmp/a /var/tmp/a")
    with start_sandbox(sandbox_spec) as other:
        assert sh(other, "find /work /tmp /var/tmp -type f").stdout == b""


def test_a_listener_on_the_hosts_loopback_cannot_be_reached(started_sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        socket.create_connection(address).close()
        result = started_sandbox.run(
            ["python3", "-c", f"import socket; socket.create_connection({address}, 5)"]
        )
    assert b"ConnectionRefusedError" in result.stderr
    assert len(sh(started_sandbox, "cat /proc/net/route").stdout.splitlines()) <= 1


def test_calls_run_side_by_side(started_sandbox):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            sh, started_sandbox, "until [ -e go ]; do sleep 0.02; done", timeout_s=60
        )
        sh(started_sandbox, "touch go")
        assert waiting.result().status == 0


def test_files_go_through_the_sandbox(started_sandbox, data_dir):
    started_sandbox.write_file("deep/é.bin", b"\0\xff\r\n")
    assert started_sandbox.read_file("/work/deep/é.bin", 4) == b"\0\xff\r\n"
    sh(started_sandbox, f"ln -s {data_dir}/references.jsonl link")
    for path, number in [
        ("link", errno.ENOENT),
        ("deep", errno.EISDIR),
        ("deep/é.bin", errno.EFBIG),
    ]:
        with pytest.raises(OSError, match=path) as caught:
            started_sandbox.read_file(path, 3)
        assert caught.value.errno == number
    with pytest.raises(PermissionError):
        started_sandbox.write_file("/data/new", b"")


def test_saved_work_holds_plain_files_and_nothing_that_a_link_leads_to(started_sandbox, data_dir):
    sh(
        started_sandbox,
        f"mkdir a; echo mine > a/b; ln -s {data_dir}/references.jsonl c; ln -s {data_dir} d; "
        "mkfifo e",
    )
    file = io.BytesIO()
    assert started_sandbox.archive_work(file)
    with tarfile.open(fileobj=io.BytesIO(file.getvalue())) as tar:
        assert {m.name: tar.extractfile(m).read() for m in tar} == {"./a/b": b"mine\n"}


def test_a_view_may_have_any_path(backend, tmp_path):
    view = tmp_path / 'a, "b": é'
    view.mkdir()
    (view / "c").write_text("d")
    spec = SandboxSpec(backend=backend, mounts=(Mount(source=view, target="/data"),))
    with start_sandbox(spec) as sandbox:
        assert sandbox.read_file("/data/c", 1) == b"d"


def test_every_backend_has_the_pinned_packages(started_sandbox):
    if not built_environment() and os.environ.get("CI") != "true":
        pytest.skip("`earthrecord sandbox build` has not made the environment's folder")
    pins = dict(
        line.split(" ==") for line in (CHECKOUT / "docker/pins.txt").read_text().splitlines()
    )
    code = (
        "import sys, rasterio; from rasterio.crs import CRS; from osgeo import gdal;"
        "print(sys.prefix, rasterio.__version__, gdal.__version__, CRS.from_epsg(4326))"
    )
    said = sh(
        started_sandbox,
        f'python -c "{code}"; jq --version; pip list --format freeze | grep ^xarray=',
    )
    assert said.stdout.decode().split() == [
        "/opt/conda",
        pins["rasterio"],
        pins["gdal"],
        "EPSG:4326",
        f"jq-{pins['jq']}",
        f"xarray=={pins['xarray']}",
    ]
    assert started_sandbox.conditions.environment == pinned_environment()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("docker", None),
        ("bubblewrap", None),
        ("bubblewrap", "host"),
        ("apptainer", None),
        ("apptainer", "host"),
    ],
)
def test_no_marker_on_the_host_can_be_found(name, image, require_backend, tmp_path, monkeypatch):
    # The worst case: a checkout that is also a virtual environment, with the secrets in its share/.
    checkout = tmp_path / "checkout"
    data = write_benchmark(checkout / "share/data", [question("a"), question("b", view="other")])
    monkeypatch.setattr(sys, "prefix", str(checkout))
    monkeypatch.chdir(checkout)
    out, hub, home = checkout / "share/results", checkout / "share/hub", tmp_path / "home"
    for folder in (data, data / "views/other", out, hub, home, checkout, checkout / "share/public"):
        folder.mkdir(exist_ok=True)
        (folder / "planted-marker").touch()
    secrets = {"HOME": home, "HF_HOME": hub, "OPENAI_API_KEY": "planted-marker"}
    secrets |= {"APPTAINER_BIND": f"{home}:/mnt", "APPTAINERENV_A": "planted-marker"}
    for variable, value in secrets.items():
        monkeypatch.setenv(variable, str(value))
    options = StudyOptions(data_dir=data, out=out, sandbox=require_backend(name), image=image)
    with open_sandbox("a", options) as earlier, open_sandbox("a", options) as sandbox:
        sh(earlier, "touch /work/planted-marker /tmp/planted-marker /dev/shm/planted-marker")
        # Of the system's own folders, only the top is searched: all of it takes many seconds.
        skipped = " -o ".join(f"-path '{p}'" for p in ("/proc", "/usr/*/*", "*/lib/*", "/opt/*/*"))
        found = sh(sandbox, f"find / \\( {skipped} \\) -prune -o -name planted-marker -print")
        variables = sh(sandbox, "cat /proc/*/environ /proc/*/cmdline").stdout
    folders = [Path(path).parent.name for path in found.stdout.decode().split()]
    assert folders == (["public"] if image == "host" else [])
    assert b"planted-marker" not in variables
    assert b"HOME=/work" in variables


SELF_INSPECTION = (
    "cat /proc/self/mountinfo /proc/*/cmdline /proc/*/environ /etc/host*; ls -la /data"
)


@pytest.fixture
def pair(tmp_path):
    lines = [question("lake-9", view="lakeside")]
    lines.append(question("lake-9", version="altered", view="lake-9-altered"))
    return write_benchmark(tmp_path / "pair", lines)


@pytest.mark.parametrize("stored", [True, False], ids=["stored", "hand-made"])
def test_nothing_inside_names_the_version_or_the_question(backend, pair, stored):
    if stored:
        store_built_views(pair, read_questions(pair))
    with open_sandbox(
        "lake-9", StudyOptions(data_dir=pair, versions=["altered"], sandbox=backend)
    ) as box:
        seen = sh(box, SELF_INSPECTION).stdout
    assert b" /data " in seen
    assert b"altered" not in seen
    assert b"lake" not in seen
    assert not (pair / "views/.staged").exists()


@pytest.mark.slow
def test_a_name_that_cannot_be_hidden_is_announced_and_recorded(
    require_backend, pair, model_server, tmp_path
):
    model_server.script = steps(call("bash", command=SELF_INSPECTION), seven)
    read_only = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", pair, pair]
    run = ["run", "--model", MODEL, "--data-dir", pair, "--out", tmp_path / "out", "--passes", "1"]
    run += ["--versions", "altered", "--sandbox", require_backend("bubblewrap")]
    done = subprocess.run([*read_only, *COMMAND, *run], capture_output=True, text=True, check=True)
    assert "can read the name of lake-9-altered" in done.stderr
    assert "could read its view's name" in done.stdout
    assert "lake-9-altered" in model_server.requests[-1].results[0]
    assert [run.view_name_hidden for run in StudyFolder(tmp_path / "out").runs()] == [False]


def test_a_view_that_the_sandboxs_user_cannot_read_is_refused(require_backend, data_dir):
    (data_dir / "views/site/count.txt").chmod(0o600)
    with (
        pytest.raises(PrerequisiteError, match=r"may not read count\.txt.*chmod -R a\+rX"),
        open_sandbox("q-1", StudyOptions(data_dir=data_dir, sandbox=require_backend("docker"))),
    ):
        pass


def test_a_closed_sandbox_is_a_fault(started_sandbox):
    started_sandbox.close()
    with pytest.raises(Fault):
        sh(started_sandbox, "true")


def test_limits_that_an_engine_takes_and_drops_are_polled_or_not_recorded(
    require_backend, monkeypatch
):
    """As rootless engines do on cgroup v1."""
    require_backend("docker")
    create = engine().api.create_host_config
    dropped = dict.fromkeys(("nano_cpus", "mem_limit", "memswap_limit", "pids_limit"))
    monkeypatch.setattr(engine().api, "create_host_config", lambda **o: create(**o | dropped))
    spec = SandboxSpec(backend="docker", resources=Resources(**probes.SMALL_LIMITS))
    with start_sandbox(spec) as sandbox:
        assert sandbox.conditions.cpus is None
        assert sandbox.conditions.polled == ("memory_bytes", "processes", "work_bytes")
        assert [claim for claim, holds in probes.limits(sandbox) if not holds] == ["CPU limit"]
    with start_sandbox(
        SandboxSpec(backend="docker", resources=Resources(memory_bytes=2**60))
    ) as big:
        assert big.conditions.memory_bytes == int(0.9 * engine().info["MemTotal"])


@pytest.mark.parametrize(
    ("files", "held"),
    [
        ({"memory.max": "1073741824", "pids.max": "64", "cpu.max": "150000 100000"}, True),
        ({"memory.max": "max", "pids.max": "max", "cpu.max": "max 100000"}, False),
        ({"memory.max": "536870912", "pids.max": "32", "cpu.max": "50000 100000"}, False),
        ({}, False),
    ],
    ids=["ours", "none", "another's", "hidden"],
)
def test_the_limits_of_cgroup_v2_are_read(files, held):
    claimed = Conditions(
        backend="docker", isolated=True, environment="", cpus=1.5, memory_bytes=GIB, processes=64
    )
    shown = "".join(f"{name} {value}\n" for name, value in files.items())
    confirmed = confirm_limits(claimed, shown)
    expected = (1.5, ()) if held else (None, ("memory_bytes", "processes"))
    assert (confirmed.cpus, confirmed.polled) == expected


def test_docker_has_the_published_settings_clamped_to_the_host(require_backend, data_dir):
    mounts = (Mount(source=data_dir / "views/site", target="/data"),)
    resources = Resources(cpus=4096, memory_bytes=2**20 * GIB)
    spec = SandboxSpec(backend=require_backend("docker"), mounts=mounts, resources=resources)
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
        "Tmpfs": {
            "/tmp": f"size={min(4 * GIB, host['MemTotal'] // 3)},mode=1777",
            "/var/tmp": f"size={GIB},mode=1777,exec",
        },
    }
    assert {name: settings[name] for name in expected} == expected
    assert (conditions.cpus, conditions.memory_bytes) == (host["NCPU"], host["MemTotal"])
    assert conditions.polled == ("work_bytes",)
    assert conditions.environment == pinned_environment()
    assert api.containers(all=True, filters=mine) == []
