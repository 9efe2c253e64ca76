"""The backends by name, and the choice of one that really works."""

import importlib
import re
from dataclasses import dataclass

from earthrecord.errors import Fault, InputError, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import Conditions
from earthrecord.sandbox import deep_learning
from earthrecord.sandbox.image import image_tag
from earthrecord.sandbox.probes import isolation
from earthrecord.sandbox.session import Sandbox
from earthrecord.sandbox.spec import HOST_ENVIRONMENT, SandboxSpec
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import format_size

# Modules, loaded on use: the Docker SDK is slow to import.
_MODULES = {
    "docker": "docker",
    "bubblewrap": "bubblewrap",
    "apptainer": "apptainer",
    "none": "plain",
}
BACKENDS = tuple(_MODULES)
ISOLATING_BACKENDS = BACKENDS[:-1]

MOST_RUNS_AT_ONCE = 8

_NO_NAMESPACES = (
    "This system keeps ordinary users from making namespaces. On Ubuntu 24.04, an administrator "
    "can run `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, or add an AppArmor profile "
    "for the program; elsewhere, raise user.max_user_namespaces. Most containers forbid it too."
)
_FOLDER_NOT_SHARED = (
    "The engine cannot see the data folder. With Docker Desktop, add it under Settings > "
    "Resources > File sharing; with another VM, move it into your home folder."
)
_REMEDIES = {
    "RTM_NEWADDR": _NO_NAMESPACES,
    "uid map": _NO_NAMESPACES,
    "namespace": _NO_NAMESPACES,
    "setgroups": _NO_NAMESPACES,
    "Mounts denied": _FOLDER_NOT_SHARED,
    "bind source path does not exist": _FOLDER_NOT_SHARED,
    "the view is empty": _FOLDER_NOT_SHARED,
    "exec format error": "The image is for another processor. Run `earthrecord sandbox build`.",
    "no room left": "Free some space, or set TMPDIR (for Docker, its data root) to a larger disk.",
    "Permission denied: '/data'": "Let the sandbox's user read the view: `chmod -R a+rX` on it.",
}
"""The next step for failures that are known only by these words in their message."""


@dataclass(frozen=True)
class SandboxChoice:
    """A sandbox that was tried, and works."""

    spec: SandboxSpec
    conditions: Conditions
    host_memory_bytes: int

    @property
    def fitting_runs(self) -> int:
        """How many runs can use all their memory at once."""
        each = self.conditions.memory_bytes or self.spec.resources.memory_bytes
        return max(1, self.host_memory_bytes // each)


def check_backend_name(name: str) -> None:
    """Raise unless the name is `auto` or that of a backend."""
    if name not in ("auto", *BACKENDS):
        raise unknown_name_error("sandbox", name, ("auto", *BACKENDS))


def start_sandbox(spec: SandboxSpec) -> Sandbox:
    """Start a fresh sandbox. Close it, or use it in a `with`."""
    module = importlib.import_module(f"{__package__}.backends.{_MODULES[spec.backend]}")
    return Sandbox(module.launch, spec)


def choose_sandbox(
    wanted: SandboxSpec,
    *,
    trusted_code: bool = False,
    build_image: bool = True,
    progress: Progress | None = None,
) -> SandboxChoice:
    """Try the wanted backend, or for `auto` each in turn, by running a command in it.

    Args:
        trusted_code: Only our own baselines will run, so `auto` may end at plain processes.
        build_image: Build the Docker image if it is missing.
    """
    progress = progress or Progress()
    check_backend_name(wanted.backend)
    if not re.fullmatch(r"all|[1-9]\d?", wanted.gpus or "all"):
        raise InputError(f"--gpus takes `all` or a number, not {wanted.gpus!r}.")
    failures, candidates = [], _candidates(wanted, trusted_code)
    packages = deep_learning.packages_for(wanted.image)
    if packages:
        if not (build_image or packages.folder.is_dir()):
            raise PrerequisiteError("Run `earthrecord sandbox build` with --deep-learning first.")
        packages.fetch(deep_learning.PURPOSE, progress)
    for backend in candidates:
        spec = wanted.model_copy(update={"backend": backend})
        try:
            if backend == "docker" and build_image and (packages or not spec.image):
                _ensure_image(progress)
            choice = _try_sandbox(spec)
        except (PrerequisiteError, Fault) as error:
            failures.append(f"{backend}: {with_remedy(error)}")
            continue
        for failure in failures:
            progress.note(f"Passed over {failure}")
        progress.note(f"Sandbox: {describe_conditions(choice.conditions)}")
        if choice.spec.image != wanted.image and not trusted_code:
            progress.note("`earthrecord sandbox build` gives it the benchmark's own packages.")
        return choice
    headline = "No sandbox works here" if wanted.backend == "auto" else "That sandbox does not work"
    raise PrerequisiteError(
        f"{headline}, so nothing was run.\n"
        + "".join(f"  {failure}\n" for failure in failures)
        + "With `--sandbox none` a model's code runs on this machine unconfined: it can reach "
        "your files, the network and the references."
    )


def _candidates(wanted: SandboxSpec, trusted_code: bool) -> tuple[str, ...]:
    """List the backends to try, in order."""
    if wanted.image == HOST_ENVIRONMENT:
        if wanted.backend == "docker":
            raise InputError("Docker cannot run the host's Python. Leave out --image host.")
        return ISOLATING_BACKENDS[1:] if wanted.backend == "auto" else (wanted.backend,)
    if wanted.image in deep_learning.IMAGES.values():
        if wanted.backend == "none":
            raise InputError(f"{wanted.image} needs a sandbox. Leave out --sandbox none.")
        return ISOLATING_BACKENDS if wanted.backend == "auto" else (wanted.backend,)
    if wanted.image:
        if wanted.backend not in ("auto", "docker"):
            raise InputError(f"--image names a Docker image, which {wanted.backend} cannot run.")
        return ("docker",)
    if wanted.backend != "auto":
        return (wanted.backend,)
    return BACKENDS if trusted_code else ISOLATING_BACKENDS


def _ensure_image(progress: Progress) -> None:
    from earthrecord.sandbox.backends.docker_engine import build_image, engine

    if engine().image_id(image_tag()) is None:
        build_image(progress=progress)


def _try_sandbox(spec: SandboxSpec) -> SandboxChoice:
    """Start a sandbox and probe it. Raise if it fails, or does not isolate as it claims."""
    with start_sandbox(spec) as sandbox:
        broken = [claim for claim, holds in isolation(sandbox, spec).items() if not holds]
        if spec.gpus and sandbox.run(["sh", "-c", "ls /dev/nvidia[0-9]* || ls /dev/dxg"]).status:
            raise PrerequisiteError("It starts, but it has no NVIDIA GPU.")
    conditions = sandbox.conditions
    if broken and conditions.isolated:
        raise Fault(f"It starts, but this does not hold in it: {'; '.join(broken).lower()}.")
    if conditions.isolated and conditions.environment == HOST_ENVIRONMENT:
        spec = spec.model_copy(update={"image": HOST_ENVIRONMENT})  # even if a build ends meanwhile
    return SandboxChoice(spec, conditions, sandbox.host_memory_bytes)


def describe_conditions(conditions: Conditions) -> str:
    """Say in a sentence which backend, packages and limits a sandbox has."""
    if not conditions.isolated:
        return "none. Commands run as plain processes with no isolation and no limits."
    environment = conditions.environment
    if environment == HOST_ENVIRONMENT:
        environment = "the host's Python environment"
    else:
        if environment.startswith("pinned:"):
            environment = "the benchmark's pinned packages"
        if conditions.host_system:
            environment += " and the host's system programs"
    memory = format_size(conditions.memory_bytes or 0, base=1024)
    work = format_size(conditions.work_bytes or 0, base=1024)
    cpus = f"{conditions.cpus:g} CPUs" if conditions.cpus else "no CPU limit"
    polled = " (held by polling)" if "memory_bytes" in conditions.polled else ""
    return (
        f"{conditions.backend}, on {environment}, with {cpus}, {memory} of memory{polled} "
        f"and {work} in /work."
    )


def with_remedy(error: Exception) -> str:
    """Return an error's message, followed by the next step if its wording is a known one."""
    message = str(error)
    for words, remedy in _REMEDIES.items():
        if words in message:
            return f"{message} {remedy}"
    return message
