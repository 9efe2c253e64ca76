"""What the Docker SDK raises, turned into a cause and a next step.

It has no common base for its errors: a damaged setting or an odd reply raises whatever Python does.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from docker.auth import load_config
from docker.context import ContextAPI
from docker.context.config import get_current_context_name
from docker.errors import DockerException
from docker.utils.config import find_config_file
from requests import RequestException

from earthrecord.errors import EarthRecordError, Fault, PrerequisiteError


@contextmanager
def as_fault(doing: str) -> Iterator[None]:
    """Raise any error of the SDK as the Fault "Docker could not <doing>"."""
    try:
        yield
    except EarthRecordError:
        raise
    except Exception as error:
        raise Fault(f"Docker could not {doing}: {cause_of(error)}") from error


def cause_of(error: Exception) -> str:
    """Put an error of the SDK in words."""
    if isinstance(error, DockerException | OSError):
        return str(getattr(error, "explanation", None) or error)
    return f"{type(error).__name__}: {error}"


def check_context() -> None:
    """Raise if the chosen context is missing. The SDK would take another engine without a word."""
    if os.environ.get("DOCKER_HOST"):
        return
    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    if ContextAPI.get_context(name) is None:
        raise PrerequisiteError(
            f"Docker has no context named {name!r}. Unset DOCKER_CONTEXT, and run "
            "`docker context use default` or name another."
        )


def check_credential_helpers() -> None:
    """Raise if a credential helper is broken. A build asks them all, even for public images."""
    try:
        load_config().get_all_credentials()
    except Exception as error:
        raise PrerequisiteError(
            f"The image cannot be built, since a credential helper of Docker's does not work "
            f"({cause_of(error)}). Install or unlock it, or remove its entry (`credsStore` or "
            f"`credHelpers`) from {_config_file()}: the default base image needs no login."
        ) from error


def why_no_connection(error: Exception) -> str:
    """Explain why the engine could not be reached, and what to do about it."""
    # The SDK wraps the error of its first request.
    if any(isinstance(each, RequestException) for each in (error, error.__cause__)):
        return _why_unreachable(error)
    return (
        f"Docker's settings cannot be used ({cause_of(error)}). Check {_config_file()}, the "
        "context in use, and DOCKER_HOST, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH."
    )


def _why_unreachable(error: Exception) -> str:
    host = os.environ.get("DOCKER_HOST")
    where = f" at {host}" if host else ""
    if "Permission denied" in str(error):
        return (
            f"This user may not use the Docker engine{where}. "
            "Join the group `docker` and log in again, or use rootless Docker."
        )
    if "timed out" in str(error).lower():
        return f"The Docker engine{where} does not answer in time. Restart it."
    if "SSLError" in str(error):
        return (
            f"TLS to the Docker engine{where} failed ({error}). Check the certificates in "
            "DOCKER_CERT_PATH, or those of the context in use."
        )
    said = f"No Docker engine answers{where}."
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        for name, socket in (("Rootless Docker", "docker.sock"), ("Podman", "podman/podman.sock")):
            path = Path(runtime, socket)
            if path.is_socket() and host != f"unix://{path}":
                return f"{said} {name} has a socket: run `export DOCKER_HOST=unix://{path}`."
    if shutil.which("podman"):
        return (
            f"{said} To use Podman, run `systemctl --user enable --now podman.socket` and "
            "`export DOCKER_HOST=unix://$XDG_RUNTIME_DIR/podman/podman.sock`."
        )
    return f"{said} Install and start Docker, or set DOCKER_HOST."


def _config_file() -> str:
    return str(find_config_file() or "~/.docker/config.json")
