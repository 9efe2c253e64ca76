"""The backend `none`: plain processes, which can do all that their user can."""

import os
import site
import sys

from earthrecord.files import usable_cores
from earthrecord.records import Conditions
from earthrecord.sandbox.host import host_memory_bytes
from earthrecord.sandbox.host_python import LIBRARY_VARIABLES
from earthrecord.sandbox.local import LocalGuest, scratch_folder
from earthrecord.sandbox.spec import HOST_ENVIRONMENT, WORK, Launch, SandboxSpec, agent_environ


def launch(spec: SandboxSpec, guest_arguments: list[str]) -> Launch:
    with scratch_folder() as scratch:
        moved = {WORK: str(scratch / "work")}
        for mount in spec.mounts:
            link = scratch / mount.target.strip("/").replace("/", "-")
            link.symlink_to(mount.source.resolve())
            moved[mount.target] = str(link)
        guest = LocalGuest([sys.executable, *guest_arguments], _environ(), scratch)
    cpus = min(spec.resources.cpus, usable_cores())
    conditions = Conditions(
        backend="none", isolated=False, environment=HOST_ENVIRONMENT, host_system=True
    )
    return Launch(
        guest, conditions, agent_environ(cpus, moved[WORK]), host_memory_bytes(), moved=moved
    )


def _environ() -> dict[str, str]:
    """Enough to make `python3` this very interpreter, with its packages, and no key."""
    passed_on = (*LIBRARY_VARIABLES, "PYTHONPATH")
    return {
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ.get('PATH', os.defpath)}",
        "PYTHONUSERBASE": site.getuserbase(),
        **{name: os.environ[name] for name in passed_on if name in os.environ},
    }
