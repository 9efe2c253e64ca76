"""The backends by name, and the choice of one that really works."""

import importlib

from earthrecord.errors import Fault, InputError, PrerequisiteError, unknown
from earthrecord.progress import Progress
from earthrecord.records import Conditions
from earthrecord.sandbox.host_python import HOST_ENVIRONMENT
from earthrecord.sandbox.image import image_tag
from earthrecord.sandbox.session import Sandbox
from earthrecord.sandbox.spec import SandboxSpec
from earthrecord.units import format_size

# Modules, loaded on use: the Docker SDK is slow to import.
_MODULES = {"docker": "docker", "bubblewrap": "bubblewrap", "none": "plain"}
BACKENDS = tuple(_MODULES)
ISOLATING_BACKENDS = BACKENDS[:-1]


def check_backend_name(name: str) -> None:
    if name not in ("auto", *BACKENDS):
        raise unknown("sandbox", name, ("auto", *BACKENDS))


def start_sandbox(spec: SandboxSpec) -> Sandbox:
    """A fresh sandbox. Close it, or use it in a `with`."""
    module = importlib.import_module(f"{__package__}.{_MODULES[spec.backend]}")
    return Sandbox(module.launch, spec)


def choose_sandbox(
    wanted: SandboxSpec,
    *,
    trusted_code: bool = False,
    build_image: bool = True,
    progress: Progress | None = None,
) -> tuple[SandboxSpec, Conditions]:
    """Try the wanted backend, or for `auto` each in turn, by running a command in it.

    Args:
        trusted_code: Only our own baselines will run, so `auto` may end at plain processes.
        build_image: Build the Docker image if it is missing.
    """
    progress = progress or Progress()
    check_backend_name(wanted.backend)
    failures = []
    for backend in _candidates(wanted, trusted_code):
        spec = wanted.model_copy(update={"backend": backend})
        try:
            if backend == "docker" and build_image and not spec.image:
                _ensure_image(progress)
            conditions = _try(spec)
        except (PrerequisiteError, Fault) as error:
            failures.append(f"{backend}: {error}")
            continue
        for failure in failures:
            progress.note(f"Passed over {failure}")
        progress.note(f"Sandbox: {describe(conditions)}")
        return spec, conditions
    headline = "No sandbox works here" if wanted.backend == "auto" else "That sandbox does not work"
    raise PrerequisiteError(
        f"{headline}, so nothing was run.\n"
        + "".join(f"  {failure}\n" for failure in failures)
        + "With `--sandbox none` a model's code runs on this machine unconfined: it can reach "
        "your files, the network and the references."
    )


def _candidates(wanted: SandboxSpec, trusted_code: bool) -> tuple[str, ...]:
    if wanted.image:
        if wanted.backend not in ("auto", "docker"):
            raise InputError(f"--image names a Docker image, which {wanted.backend} cannot run.")
        return ("docker",)
    if wanted.backend != "auto":
        return (wanted.backend,)
    return BACKENDS if trusted_code else ISOLATING_BACKENDS


def _ensure_image(progress: Progress) -> None:
    from earthrecord.sandbox.engine import build_image, engine

    if engine().image_id(image_tag()) is None:
        build_image(progress=progress)


def _try(spec: SandboxSpec) -> Conditions:
    with start_sandbox(spec) as sandbox:
        folders = [sandbox.moved.get(mount.target, mount.target) for mount in spec.mounts]
        script = (
            'python3 -c "" && touch probe && for each; do ls -A "$each/" | grep -q . || exit; done'
        )
        result = sandbox.run(["bash", "-c", script, "bash", *folders], timeout_s=60)
        if result.status:
            cause = result.stderr.decode(errors="replace").strip() or "the view is empty inside it"
            raise Fault(f"It starts, but a first command failed: {cause}")
        return sandbox.conditions


def describe(conditions: Conditions) -> str:
    if not conditions.isolated:
        return "none. Commands run as plain processes with no isolation, and records say so."
    on_host = conditions.environment == HOST_ENVIRONMENT
    environment = "the host's Python environment" if on_host else conditions.environment
    limits = [
        f"{conditions.cpus:g} CPUs" if conditions.cpus else "no CPU limit",
        format_size(conditions.memory_bytes, base=1024)
        if conditions.memory_bytes
        else "no memory limit",
    ]
    return f"{conditions.backend}, on {environment}, with {' and '.join(limits)}."
