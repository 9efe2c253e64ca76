"""The backend `none`: plain processes, which can do all that their user can."""

import os
import shlex
import site
import sys
from pathlib import Path

from earthrecord.records import Conditions
from earthrecord.sandbox.backends.child_process import LocalGuest, scratch_folder
from earthrecord.sandbox.backends.host_python import LIBRARY_VARIABLES
from earthrecord.sandbox.spec import HOST_ENVIRONMENT, WORK, Launch, SandboxSpec, agent_environ
from earthrecord.support.machine import host_memory_bytes, usable_cores


def launch(spec: SandboxSpec, guest_arguments: list[str]) -> Launch:
    """Start the guest as a child process, with no isolation."""
    with scratch_folder() as scratch:
        moved = {WORK: str(scratch / "work")}
        for mount in spec.mounts:
            link = scratch / mount.target.strip("/").replace("/", "-")
            link.symlink_to(mount.source.resolve())
            moved[mount.target] = str(link)
        guest_environ = _environ()
        home = _write_home(scratch / "home", guest_environ["PATH"])
        guest = LocalGuest([sys.executable, *guest_arguments], guest_environ, scratch)
    cpus = min(spec.resources.cpus, usable_cores())
    conditions = Conditions(
        backend="none", isolated=False, environment=HOST_ENVIRONMENT, host_system=True
    )
    environ = agent_environ(cpus, moved[WORK]) | {"HOME": str(home)}
    return Launch(guest, conditions, environ, host_memory_bytes(), moved=moved)


def _write_home(folder: Path, search_path: str) -> Path:
    """Make a home whose profile restores PATH, which the host's /etc/profile may reset.

    It is not the working folder, as in the other backends, since that must start empty.
    """
    folder.mkdir()
    (folder / ".profile").write_bytes(os.fsencode(f"export PATH={shlex.quote(search_path)}\n"))
    return folder


def _environ() -> dict[str, str]:
    """Pick the variables that make `python3` this very interpreter. No key is among them."""
    passed_on = (*LIBRARY_VARIABLES, "PYTHONPATH")
    return {
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ.get('PATH', os.defpath)}",
        "PYTHONUSERBASE": site.getuserbase(),
        **{name: os.environ[name] for name in passed_on if name in os.environ},
    }
