"""What is asked of a sandbox, and the seam that every backend fills."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel, Field

from earthrecord.records import Conditions
from earthrecord.support.quantities import GIB

DATA = "/data"
WORK = "/work"
HOSTNAME = "sandbox"
USER_ID = 1500
TEMPORARY_FOLDERS = {"/tmp": 4 * GIB, "/var/tmp": GIB}
HOST_ENVIRONMENT = "host"
SYSTEM_PROFILE = "/etc/profile"
"""Shown empty: Debian's resets PATH, so a login shell would lose the sandbox's Python."""
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Mount(BaseModel, frozen=True):
    """A host folder, shown read-only inside."""

    source: Path
    target: str


class Resources(BaseModel, frozen=True):
    """The defaults are the published ones. Backends clamp them to what the host has."""

    cpus: float = Field(default=4, gt=0)
    memory_bytes: int = Field(default=24 * GIB, gt=0)
    processes: int = Field(default=1024, gt=0)
    work_bytes: int = Field(default=50 * GIB, gt=0)
    """Ours: the published sandbox may fill the host's disk."""


class SandboxSpec(BaseModel, frozen=True):
    """All that is needed to start one sandbox."""

    backend: str
    image: str | None = None
    """A Docker image in place of ours, one of `deep_learning.IMAGES`, or `host`: this Python."""
    resources: Resources = Resources()
    gpus: str | None = None
    """NVIDIA's: `all`, or how many."""
    mounts: tuple[Mount, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Host folders to keep out of sight even if they lie inside the host's Python environment."""


class Channel(Protocol):
    """The standard streams of a running guest server."""

    def send(self, data: bytes) -> None:
        """Write to the guest's stdin."""

    def receive(self) -> Iterator[bytes]:
        """Yield the guest's stdout, until it ends."""

    def close(self) -> None:
        """End the sandbox and remove all that it wrote."""

    @property
    def errors(self) -> str:
        """What it wrote to stderr."""


@dataclass(frozen=True)
class Launch:
    """What a backend hands over once it has started the guest."""

    channel: Channel
    conditions: Conditions
    environ: Mapping[str, str]
    """Variables for commands, on top of those that the guest was started with."""
    host_memory_bytes: int
    """What all sandboxes of this backend share."""
    folder_limits: Mapping[str, int] = field(default_factory=dict)
    """The most bytes in each folder whose size only the guest can hold."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """Where /data and /work really are, for a backend that cannot mount."""


class Backend(Protocol):
    """The function `launch` of a module in `backends`."""

    def __call__(self, spec: SandboxSpec, guest_arguments: list[str]) -> Launch:
        """Run `python3 *guest_arguments` in a fresh sandbox.

        Raises PrerequisiteError if this machine lacks something for it, and Fault if it fails.
        """


def agent_environ(cpus: float, work: str = WORK) -> dict[str, str]:
    """Make the environment variables that every backend gives the agent's commands."""
    # A CPU quota does not change os.cpu_count(), so libraries would start too many threads.
    threads = str(max(1, int(cpus)))
    return {
        "HOME": work,
        "LANG": "C.UTF-8",
        "MPLBACKEND": "Agg",
        "MPLCONFIGDIR": f"{work}/.config/matplotlib",
        "XDG_CACHE_HOME": f"{work}/.cache",
        "OMP_NUM_THREADS": threads,
        "OPENBLAS_NUM_THREADS": threads,
    }
