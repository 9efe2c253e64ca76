"""The bubblewrap backend: namespaces without a daemon and without root."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from earthrecord.errors import PrerequisiteError
from earthrecord.records import Conditions
from earthrecord.sandbox.host_python import HOST_ENVIRONMENT, LAUNCHER, HostPython, host_python
from earthrecord.sandbox.local import LocalGuest, scratch_folder
from earthrecord.sandbox.spec import (
    HOSTNAME,
    TEMPORARY_FOLDERS,
    USER_ID,
    WORK,
    Launch,
    SandboxSpec,
    agent_environ,
)

_IDENTITY_FILES = {
    "passwd": f"root:x:0:0::/:/bin/false\nagent:x:{USER_ID}:{USER_ID}::{WORK}:/bin/bash\n",
    "group": f"root:x:0:\nagent:x:{USER_ID}:\n",
    "hosts": f"127.0.0.1 localhost {HOSTNAME}\n",
}
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--new-session", "--as-pid-1"),
    *("--cap-drop", "ALL", "--hostname", HOSTNAME),
    *("--uid", str(USER_ID), "--gid", str(USER_ID)),
)


def launch(spec: SandboxSpec, guest_arguments: list[str]) -> Launch:
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise PrerequisiteError(
            "bubblewrap is not installed. On Linux, install the package `bubblewrap` "
            "(apt, dnf or conda-forge)."
        )
    with scratch_folder() as scratch:
        python = host_python(scratch, spec.hidden)
        command = [bwrap, *_ISOLATION, *_own_folders(scratch), *_read_only(python)]
        for mount in spec.mounts:
            command += ["--ro-bind", str(mount.source.resolve()), mount.target]
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORK]
        command += ["--", f"{LAUNCHER}/bin/python3", *guest_arguments]
        guest = LocalGuest(command, python.environ, scratch)
    cpus = min(spec.resources.cpus, os.cpu_count() or 1)
    conditions = Conditions(backend="bubblewrap", isolated=True, environment=HOST_ENVIRONMENT)
    return Launch(guest, conditions, agent_environ(cpus))


def _own_folders(scratch: Path) -> Iterator[str]:
    yield from ("--proc", "/proc", "--dev", "/dev", "--bind", str(scratch / "work"), WORK)
    for path in (*TEMPORARY_FOLDERS, "/dev/shm"):
        folder = scratch / path.strip("/").replace("/", "-")
        folder.mkdir()
        folder.chmod(0o1777)
        yield from ("--bind", str(folder), path)
    for name, text in _IDENTITY_FILES.items():
        (scratch / name).write_text(text)
        yield from ("--ro-bind", str(scratch / name), f"/etc/{name}")


def _read_only(python: HostPython) -> Iterator[str]:
    for target, source in python.binds.items():
        yield from ("--ro-bind", str(source), str(target))
    for mask in map(str, python.masks):
        yield from ("--tmpfs", mask, "--remount-ro", mask)
