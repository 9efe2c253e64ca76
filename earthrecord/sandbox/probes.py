"""Trying a sandbox for real, to see what holds."""

import json
import os
import socket
from collections.abc import Iterator

from earthrecord.errors import Fault
from earthrecord.sandbox.session import Sandbox
from earthrecord.sandbox.spec import SandboxSpec
from earthrecord.support.temp_folders import temp_folder

Findings = dict[str, bool]
"""Whether each claim holds."""

_ISOLATION_PROBE = """
import json, os, socket, sys
port, marker, *mounts = sys.argv[1:]
open("probe", "w").close()
os.unlink("probe")
with socket.socket() as client:
    client.settimeout(2)
    connects = client.connect_ex(("127.0.0.1", int(port))) == 0
print(json.dumps({
    "empty": not all(map(os.listdir, mounts)),
    "connects": connects,
    "routes": os.path.exists("/proc/net/route") and len(open("/proc/net/route").readlines()) > 1,
    "writable": any(not os.statvfs(path).f_flag & os.ST_RDONLY for path in ["/usr/bin", *mounts]),
    "marker": os.path.exists(marker),
    "parent": os.getppid(),
    "values": list(os.environ.values()),
}))
"""
SMALL_LIMITS = {"memory_bytes": 192 << 20, "processes": 32, "work_bytes": 8 << 20}
_OVER_LIMIT = {
    "Memory limit": ("memory", "python3 -c 'import time; a = b\"x\" * 400_000_000; time.sleep(5)'"),
    "Process limit": ("process limit", "for i in $(seq 48); do sleep 5 & done; wait"),
    "Size limit of /work": ("size limit", "head -c 20000000 /dev/zero > big; sleep 5"),
}


def isolation(sandbox: Sandbox, spec: SandboxSpec) -> Findings:
    """Test that a sandbox keeps its commands from the host. Raise Fault if it is of no use.

    It is quick enough to come before every study.
    """
    mounts = [sandbox.moved.get(mount.target, mount.target) for mount in spec.mounts]
    with socket.create_server(("127.0.0.1", 0)) as listener, temp_folder() as marker:
        arguments = [str(listener.getsockname()[1]), str(marker), *mounts]
        python = ["bash", "-c", 'exec python3 -I -S - "$@"', "bash"]
        result = sandbox.run([*python, *arguments], stdin=_ISOLATION_PROBE.encode(), timeout_s=60)
    if result.status:
        said = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Fault(f"It starts, but a first command failed: {said}")
    seen = json.loads(result.stdout)
    if seen["empty"]:
        raise Fault("It starts, but the view is empty inside it.")
    keys = {
        value
        for name, value in os.environ.items()
        if name.endswith(("_KEY", "_TOKEN")) and len(value) > 8  # a short one may match by chance
    }
    has_own_processes = seen["parent"] == 1
    return {
        "No network": not (seen["connects"] or seen["routes"]),
        "Data and programs are read-only": not seen["writable"],
        "Host files are hidden": not seen["marker"],
        "Host processes and keys are hidden": has_own_processes and keys.isdisjoint(seen["values"]),
    }


def limits(sandbox: Sandbox) -> Iterator[tuple[str, bool]]:
    """Exceed each limit of a sandbox that has SMALL_LIMITS, and yield whether it held."""
    yield "Time-out", sandbox.run(["sleep", "5"], timeout_s=0.2).timed_out
    for claim, (words, command) in _OVER_LIMIT.items():
        sandbox.run(["bash", "-c", command], timeout_s=30)
        yield claim, any(words in notice for notice in sandbox.notices.take())
    yield "CPU limit", sandbox.conditions.cpus is not None
