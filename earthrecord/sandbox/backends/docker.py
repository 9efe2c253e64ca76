"""The Docker backend: a fresh container for each run."""

import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from docker.types import DeviceRequest, LogConfig
from docker.types import Mount as DockerMount
from docker.utils.socket import STDOUT, frames_iter

from earthrecord.errors import PrerequisiteError
from earthrecord.records import Conditions
from earthrecord.sandbox.backends.docker_engine import OWNER_LABEL, Engine, engine
from earthrecord.sandbox.backends.docker_errors import as_fault
from earthrecord.sandbox.deep_learning import environment_name, packages_for
from earthrecord.sandbox.image import image_tag, pinned_environment
from earthrecord.sandbox.spec import (
    HOSTNAME,
    SYSTEM_PROFILE,
    TEMPORARY_FOLDERS,
    USER_ID,
    WORK,
    Launch,
    SandboxSpec,
    agent_environ,
)
from earthrecord.support.temp_folders import has_process_ended, process_tag, temp_folder


def launch(spec: SandboxSpec, guest_arguments: list[str]) -> Launch:
    """Start the guest in a new container."""
    docker = engine()
    with as_fault("start the sandbox"), _bind_sources(docker, spec) as sources:
        conditions = _conditions(docker, spec)
        container = docker.api.create_container(
            _image(spec),
            entrypoint=["python3"],
            command=guest_arguments,
            user=f"{USER_ID}:{USER_ID}",
            working_dir=WORK,
            hostname=HOSTNAME,
            # Docker closes stdin when we die, the guest then ends, and auto_remove does the rest.
            stdin_open=True,
            # Podman removes a container by stopping it, and would wait 10 s for SIGTERM to act.
            stop_signal="SIGKILL",
            labels={OWNER_LABEL: process_tag()},
            # The user's proxy settings can hold passwords.
            use_config_proxy=False,
            host_config=_host_config(docker, spec, sources, conditions),
        )
        channel = _Container(docker, container["Id"])
    environ = agent_environ(min(spec.resources.cpus, docker.info["NCPU"]))
    return Launch(channel, conditions, environ, docker.info["MemTotal"])


def remove_orphaned_containers() -> int:
    """Remove our containers whose process has ended, and return their number."""
    api, removed = engine().api, 0
    with suppress(Exception):
        for container in api.containers(all=True, filters={"label": OWNER_LABEL}):
            if has_process_ended(container["Labels"][OWNER_LABEL]):
                with suppress(Exception):  # it may be removing itself
                    api.remove_container(container, force=True, v=True)
                    removed += 1
    return removed


def _image(spec: SandboxSpec) -> str:
    """Name the image to start. A deep-learning environment is mounted into our own."""
    return spec.image if spec.image and not packages_for(spec.image) else image_tag()


def _conditions(docker: Engine, spec: SandboxSpec) -> Conditions:
    """Work out the image and the limits that this engine can give the sandbox."""
    image = _image(spec)
    image_id = docker.image_id(image)
    if image_id is None:
        remedy = "Pull or build it." if image == spec.image else "Run `earthrecord sandbox build`."
        raise PrerequisiteError(f"Docker does not have the image {image}. {remedy}")
    info, asked = docker.info, spec.resources
    polled = []
    if not docker.offers("MemoryLimit"):
        polled.append("memory_bytes")
    if not docker.offers("PidsLimit"):
        polled.append("processes")
    environment = pinned_environment() if image == image_tag() else f"image:{image_id[7:19]}"
    return Conditions(
        backend="docker",
        isolated=True,
        environment=environment_name(spec.image) or environment,
        cpus=min(asked.cpus, info["NCPU"]) if docker.offers("CpuCfsQuota") else None,
        memory_bytes=min(asked.memory_bytes, info["MemTotal"]),
        processes=asked.processes,
        work_bytes=asked.work_bytes,
        polled=(*polled, "work_bytes"),
    )


@contextmanager
def _bind_sources(docker: Engine, spec: SandboxSpec) -> Iterator[dict[str, str]]:
    """Map each place inside to its host path. The paths last until the block ends."""
    # Not an empty file of ours, which an engine in a VM or on another machine could not see.
    sources = {SYSTEM_PROFILE: "/dev/null"}
    mounts = list(spec.mounts)
    if packages := packages_for(spec.image):
        mounts.append(packages.mount)
    with ExitStack() as stack:
        for mount in mounts:
            source = mount.source.resolve()
            if docker.is_podman and re.search('[,"]', str(source)):  # it reads the path as CSV
                link = stack.enter_context(temp_folder()) / "link"
                link.symlink_to(source)
                source = link
            sources[mount.target] = str(source)
        yield sources


def _host_config(
    docker: Engine, spec: SandboxSpec, sources: dict[str, str], conditions: Conditions
) -> Any:
    binds = [
        DockerMount(target, source, type="bind", read_only=True)
        for target, source in sources.items()
    ]
    memory_bytes = None if "memory_bytes" in conditions.polled else conditions.memory_bytes
    # These folders are memory. Full, they must leave enough for a command that deletes a file.
    most_bytes = (conditions.memory_bytes or spec.resources.memory_bytes) // 3
    tmpfs = {
        path: f"size={min(size_bytes, most_bytes)},mode=1777"
        for path, size_bytes in TEMPORARY_FOLDERS.items()
    }
    tmpfs["/var/tmp"] += ",exec"
    security_options = ["no-new-privileges"]
    if docker.has_option("selinux"):
        security_options.append("label=disable")  # relabelling would change the user's files
    gpus = -1 if spec.gpus == "all" else int(spec.gpus or 0)
    return docker.api.create_host_config(
        device_requests=[DeviceRequest(count=gpus, capabilities=[["gpu"]])] if gpus else None,
        auto_remove=True,
        network_mode="none",
        dns=["127.0.0.1"],
        dns_search=["."],
        read_only=True,
        cap_drop=["ALL"],
        security_opt=security_options,
        mounts=[*binds, DockerMount(WORK, None, type="volume")],
        tmpfs=tmpfs,
        nano_cpus=int(conditions.cpus * 1e9) if conditions.cpus else None,
        mem_limit=memory_bytes,
        memswap_limit=memory_bytes if docker.info.get("SwapLimit") else None,
        pids_limit=None if "processes" in conditions.polled else conditions.processes,
        # The guest's stdout carries every command's output, which Docker would otherwise store.
        log_config=LogConfig(type="none"),
    )


class _Container:
    """The standard streams of a container, which this starts."""

    def __init__(self, docker: Engine, container_id: str) -> None:
        self._api, self._id = docker.api, container_id
        self.errors = ""
        self._stream: Any = None
        try:
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            self._stream = self._api.attach_socket(container_id, streams)
            # A Unix socket comes wrapped for reading; TLS and SSH give the socket itself.
            self._socket = getattr(self._stream, "_sock", self._stream)
            self._socket.settimeout(None)
            self._api.start(container_id)
        except BaseException:
            self.close()
            raise

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> Iterator[bytes]:
        for stream, chunk in frames_iter(self._stream, tty=False):
            if stream == STDOUT:
                yield chunk
            else:
                self.errors = (self.errors + chunk.decode(errors="replace"))[-2000:]

    def close(self) -> None:
        with suppress(Exception):
            self._api.remove_container(self._id, force=True, v=True)
        if self._stream is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._stream.close()
            self._socket.close()
