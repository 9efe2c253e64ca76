"""The Docker engine: reaching it, and building our image on it."""

import os
import shutil
import textwrap
import threading
from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound

from earthrecord.errors import PrerequisiteError
from earthrecord.files import bundled
from earthrecord.owners import owner_mark
from earthrecord.progress import Progress
from earthrecord.sandbox.image import image_tag

ENGINE_ERRORS = (DockerException, OSError)
"""The SDK lets the errors of `requests`, which are OSErrors, through."""

OWNER_LABEL = "org.earthrecord.owner"

_TIMEOUT_S = 60
_connecting = threading.Lock()


class Engine:
    def __init__(self) -> None:
        try:
            self.api = docker.from_env(timeout=_TIMEOUT_S, max_pool_size=64).api
            self.info: dict[str, Any] = self.api.info()
        except ENGINE_ERRORS as error:
            raise PrerequisiteError(_why_unreachable(error)) from error

    def has_option(self, name: str) -> bool:
        return any(f"name={name}" in option for option in self.info.get("SecurityOptions") or ())

    def enforces(self, limit: str) -> bool:
        """A rootless engine without cgroups takes limits, and drops them."""
        return bool(self.info.get(limit)) and self.info.get("CgroupDriver") != "none"

    def image_id(self, image: str) -> str | None:
        try:
            return str(self.api.inspect_image(image)["Id"])
        except ImageNotFound:
            return None


def engine() -> Engine:
    with _connecting:
        return _engine_at(os.environ.get("DOCKER_HOST"))


@cache
def _engine_at(_host: str | None) -> Engine:
    return Engine()


def _why_unreachable(error: Exception) -> str:
    where = f" at {host}" if (host := os.environ.get("DOCKER_HOST")) else ""
    if "Permission denied" in str(error):
        return (
            f"This user may not use the Docker engine{where}. "
            "Join the group `docker` and log in again, or use rootless Docker."
        )
    if "timed out" in str(error).lower():
        return f"The Docker engine{where} does not answer within {_TIMEOUT_S} s. Restart it."
    said = f"No Docker engine answers{where}."
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    sockets = {"Rootless Docker": "docker.sock", "Podman": "podman/podman.sock"} if runtime else {}
    for name, socket in sockets.items():
        if (path := Path(str(runtime), socket)).is_socket() and host != f"unix://{path}":
            return f"{said} {name} has a socket: run `export DOCKER_HOST=unix://{path}`."
    if shutil.which("podman"):
        return (
            f"{said} To use Podman, run `systemctl --user enable --now podman.socket` and "
            "`export DOCKER_HOST=unix://$XDG_RUNTIME_DIR/podman/podman.sock`."
        )
    return f"{said} Install and start Docker, or set DOCKER_HOST."


def image_files() -> Iterator[bytes]:
    """Our image's file system, as a tar stream."""
    api = engine().api
    container = api.create_container(image_tag(), labels={OWNER_LABEL: owner_mark()})
    try:
        yield from api.export(container)
    finally:
        api.remove_container(container, force=True, v=True)


def build_image(
    base_image: str | None = None, progress: Progress | None = None, platform: str | None = None
) -> str:
    """Build the pinned image and return its tag. Docker reuses the steps that are unchanged."""
    progress = progress or Progress()
    api = engine().api
    base_image = base_image or os.environ.get("EARTHRECORD_BASE_IMAGE")
    progress.note(f"Building the image {image_tag()}. It takes a few minutes, once.")
    last_lines: deque[str] = deque(maxlen=15)
    try:
        for event in api.build(
            path=str(bundled("docker")),
            tag=image_tag(),
            buildargs={"BASE_IMAGE": base_image} if base_image else {},
            # An engine started without a bridge can reach packages only through the host's network.
            network_mode=None if api.networks(names=["bridge"]) else "host",
            platform=platform,
            forcerm=True,
            rm=True,
            decode=True,
        ):
            text = (event.get("stream") or event.get("error") or "").strip()
            last_lines.extend(text.splitlines())
            if "error" in event:
                raise DockerException("\n".join(last_lines))
            if text.startswith("Step "):
                progress.note(f"  {textwrap.shorten(text, 76, placeholder=' ...')}")
    except ENGINE_ERRORS as error:
        raise PrerequisiteError(
            f"The image could not be built:\n{error}\nThe build needs its base image and "
            "conda-forge. Mend the cause and run `earthrecord sandbox build`; "
            "--base-image names another base. On Arm, if a pinned package is missing, add "
            "--platform linux/amd64."
        ) from error
    return image_tag()
