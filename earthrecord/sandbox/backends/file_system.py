"""The file system of a sandbox that is put together from host folders, and its limits.

bubblewrap and Apptainer get the same: an empty root, and a list of what to bind on it.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import earthrecord
from earthrecord.records import Conditions
from earthrecord.sandbox.backends.host_python import host_python
from earthrecord.sandbox.deep_learning import environment_name, packages_for
from earthrecord.sandbox.environment import built_environment
from earthrecord.sandbox.image import PREFIX, environ_for, pinned_environment
from earthrecord.sandbox.spec import (
    HOST_ENVIRONMENT,
    HOSTNAME,
    SYSTEM_PROFILE,
    TEMPORARY_FOLDERS,
    WORK,
    Channel,
    Launch,
    SandboxSpec,
    agent_environ,
)
from earthrecord.support.machine import host_memory_bytes, usable_cores
from earthrecord.support.quantities import GIB

_PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64")
_IMAGE_SYSTEM = (*_PROGRAMS, "usr", "etc")
# Not all of /usr: homes and checkouts may lie in /usr/home and /usr/src.
_HOST_SYSTEM = (
    *_PROGRAMS,
    *(f"{usr}/{name}" for usr in ("usr", "usr/local") for name in (*_PROGRAMS, "libexec", "share")),
    *("etc/alternatives", "etc/fonts", "etc/ld.so.cache", "etc/os-release"),
)
_SCRATCH_FOLDERS = {**TEMPORARY_FOLDERS, "/dev/shm": GIB}


class Bind(NamedTuple):
    """A host file or folder, and its place inside the sandbox."""

    source: Path
    target: Path
    writable: bool = False


@dataclass(frozen=True)
class Root:
    """A sandbox's file system, ready to be mounted."""

    folder: Path
    """Holds nothing but mount points and links."""
    binds: list[Bind]
    python: list[str]
    """Starts Python inside with no variable of the host's."""
    conditions: Conditions

    def launched(self, channel: Channel, spec: SandboxSpec) -> Launch:
        """Describe the sandbox that has been started on this root."""
        environ = agent_environ(min(spec.resources.cpus, usable_cores()))
        return Launch(channel, self.conditions, environ, host_memory_bytes(), _SCRATCH_FOLDERS)


def prepare_root(spec: SandboxSpec, scratch: Path, user: tuple[int, int]) -> Root:
    """Make a sandbox's root in `scratch`. `user` is the user and group of its commands."""
    built = None if spec.image == HOST_ENVIRONMENT else built_environment()
    if packages := packages_for(spec.image):
        shown, environ = {Path(PREFIX): packages.folder}, environ_for(PREFIX)
    elif built:
        shown, environ = {Path(PREFIX): built / PREFIX.lstrip("/")}, environ_for(PREFIX)
    else:
        shown, environ = host_python(scratch)
    system = built if built and (built / "usr").exists() else None
    system_paths = _IMAGE_SYSTEM if system else _HOST_SYSTEM
    for name in system_paths:
        shown[Path("/", name)] = Path(system or "/", name)

    folder = scratch / "root"
    binds = list(_bind_programs(shown, folder))
    # Our own package holds the sample's generator, and so its answers.
    binds += _hide_folders(
        [*spec.hidden, Path(earthrecord.__file__).parent], binds, scratch / "empty"
    )
    binds += [*_write_system_files(scratch, *user), *_make_scratch_folders(scratch)]
    binds += [Bind(mount.source.resolve(), Path(mount.target)) for mount in spec.mounts]
    for name in ("proc", "dev"):
        (folder / name).mkdir(parents=True)
    for source, target, _ in binds:
        point = folder / target.relative_to("/")
        point.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            point.mkdir(exist_ok=True)
        else:
            point.touch()

    environment = pinned_environment() if built else HOST_ENVIRONMENT
    conditions = Conditions(
        backend=spec.backend,
        isolated=True,
        environment=environment_name(spec.image) or environment,
        host_system=system is None,
        memory_bytes=spec.resources.memory_bytes,
        processes=spec.resources.processes,
        work_bytes=spec.resources.work_bytes,
        polled=("memory_bytes", "processes", "work_bytes"),
    )
    if spec.gpus:  # where Apptainer puts the driver's libraries
        libraries = filter(None, [environ.get("LD_LIBRARY_PATH"), "/.singularity.d/libs"])
        environ = {**environ, "LD_LIBRARY_PATH": ":".join(libraries)}
    variables = [f"{name}={value}" for name, value in environ.items()]
    return Root(folder, binds, ["/usr/bin/env", "-i", *variables, "python3"], conditions)


def _bind_programs(shown: dict[Path, Path], root: Path) -> Iterator[Bind]:
    """Yield a bind for each topmost path that exists. A link such as /bin stays a link."""
    present = {target: source for target, source in shown.items() if source.exists()}
    for target, source in sorted(present.items()):
        if any(parent in present for parent in target.parents):
            continue
        link = os.readlink(source) if source.is_symlink() else ""
        if target.parent == Path("/") and link.startswith("usr/"):
            root.mkdir(exist_ok=True)
            (root / target.name).symlink_to(link)
        else:
            yield Bind(source.resolve(), target)


def _hide_folders(secrets: Iterable[Path], binds: list[Bind], empty: Path) -> list[Bind]:
    """Bind an empty folder over each secret one that lies among the programs."""
    empty.mkdir()
    folders = {path.resolve() for path in secrets if path.is_dir()}
    places = set()
    for secret in folders:
        for bind in binds:
            if bind.source in secret.parents:
                places.add(bind.target / secret.relative_to(bind.source))
    return [Bind(empty, place) for place in sorted(places) if places.isdisjoint(place.parents)]


def _write_system_files(scratch: Path, user: int, group: int) -> Iterator[Bind]:
    texts = {
        "/etc/passwd": f"agent:x:{user}:{group}::{WORK}:/bin/bash\n",
        "/etc/group": f"agent:x:{group}:\n",
        "/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n",
        "/etc/hostname": f"{HOSTNAME}\n",
        "/etc/resolv.conf": "nameserver 127.0.0.1\n",
        SYSTEM_PROFILE: "",
    }
    for path, text in texts.items():
        source = scratch / Path(path).name
        source.write_text(text)
        yield Bind(source, Path(path))


def _make_scratch_folders(scratch: Path) -> Iterator[Bind]:
    for path in (WORK, *_SCRATCH_FOLDERS):
        folder = scratch / path.strip("/").replace("/", "-")
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755 if path == WORK else 0o1777)
        yield Bind(folder, Path(path), writable=True)


def read_only_kernel_settings() -> list[Bind]:
    """Bind again, read-only, the parts of /proc that root may write with no capability."""
    names = ("sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi")
    is_root = os.geteuid() == 0 or os.access("/proc/sys/kernel/core_pattern", os.W_OK)  # or mapped
    if not is_root:
        return []
    paths = [Path("/proc", name) for name in names]
    return [Bind(path, path) for path in paths if path.exists()]
