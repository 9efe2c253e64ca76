"""The Docker engine: reaching it, and building our image on it."""

import os
import textwrap
import threading
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox.backends.docker_errors import (
    as_fault,
    cause_of,
    check_context,
    check_credential_helpers,
    why_no_connection,
)
from earthrecord.sandbox.image import image_tag
from earthrecord.support.places import bundled
from earthrecord.support.temp_folders import process_tag

OWNER_LABEL = "org.earthrecord.owner"

_TIMEOUT_S = 60
_connecting = threading.Lock()


class Engine:
    """A connection to Docker or Podman, and what it says of itself."""

    def __init__(self) -> None:
        try:
            check_context()
            self.api = docker.from_env(timeout=_TIMEOUT_S, max_pool_size=64).api
            self.info: dict[str, Any] = self.api.info()
        except PrerequisiteError:
            raise
        except Exception as error:
            raise PrerequisiteError(why_no_connection(error)) from error

    @property
    def is_podman(self) -> bool:
        return "BuildahVersion" in self.info

    def has_option(self, name: str) -> bool:
        """Say whether the engine has a security option, such as `selinux`."""
        return any(f"name={name}" in option for option in self.info.get("SecurityOptions") or ())

    def offers(self, limit: str) -> bool:
        """Say whether a limit may be asked for. Only the container's cgroup shows if it holds."""
        return bool(self.info.get(limit)) and self.info.get("CgroupDriver") != "none"

    def image_id(self, image: str) -> str | None:
        """Look up an image's id. Return None if the engine does not have the image."""
        with as_fault(f"look up the image {image}"):
            try:
                return str(self.api.inspect_image(image)["Id"])
            except ImageNotFound:
                return None


def engine() -> Engine:
    """Connect to the engine, once for each value of DOCKER_HOST."""
    with _connecting:
        return _engine_at(os.environ.get("DOCKER_HOST"))


@cache
def _engine_at(_host: str | None) -> Engine:
    return Engine()


def image_files() -> Iterator[bytes]:
    """Yield our image's file system, as a tar stream."""
    api = engine().api
    with as_fault("export the image"):
        container = api.create_container(image_tag(), labels={OWNER_LABEL: process_tag()})
        try:
            yield from api.export(container)
        finally:
            api.remove_container(container, force=True, v=True)


@contextmanager
def _without_credential_warnings() -> Iterator[None]:
    """Silence the SDK's warning of a missing credential helper, which our error explains."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"docker\.credentials")
        yield


@_without_credential_warnings()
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
    except Exception as error:
        check_credential_helpers()
        raise PrerequisiteError(
            f"The image could not be built:\n{cause_of(error)}\nThe build needs its base image "
            "and conda-forge. Mend the cause and run `earthrecord sandbox build`; "
            "--base-image names another base. On Arm, if a pinned package is missing, add "
            "--platform linux/amd64."
        ) from error
    return image_tag()
