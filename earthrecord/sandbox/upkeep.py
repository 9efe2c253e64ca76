"""`earthrecord sandbox build` and `sandbox clean`."""

import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox.agents.cache import AgentPackage
from earthrecord.sandbox.agents.table import parse_agent
from earthrecord.sandbox.choice import ISOLATING_BACKENDS
from earthrecord.sandbox.deep_learning import IMAGES, PURPOSE, packages_for
from earthrecord.sandbox.environment import build_environment, built_environment
from earthrecord.sandbox.image import pinned_python
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath
from earthrecord.support.temp_folders import remove_orphaned_folders
from earthrecord.views.disguise import remove_orphaned_staging

_PROGRAMS = ("bwrap", "apptainer")


@dataclass(frozen=True)
class Built:
    """What `build_sandbox` built, or found built already."""

    image: str | None
    """For Docker."""
    folder: Path | None
    """For bubblewrap and Apptainer."""
    agents: Mapping[str, Path] = field(default_factory=dict)
    """The folder of each named agent, by NAME@VERSION."""
    deep_learning: Path | None = None
    """The folder of the deep-learning environment, if that was asked for."""


def build_sandbox(
    backend: str = "auto",
    *,
    base_image: str | None = None,
    platform: str | None = None,
    progress: Progress | None = None,
    agents: Iterable[str] = (),
    deep_learning: str | None = None,
) -> Built:
    """Build the pinned environment for a backend, or with `auto` for each that is installed.

    Args:
        agents: Named agents to fetch too, each as NAME or NAME@VERSION.
        deep_learning: Also build the environment with PyTorch, for `cpu` or `cuda`.
    """
    progress = progress or Progress()
    if backend not in ("auto", *ISOLATING_BACKENDS):
        raise unknown_name_error("sandbox", backend, ("auto", *ISOLATING_BACKENDS))
    if deep_learning not in (None, *IMAGES):
        raise unknown_name_error("--deep-learning", str(deep_learning), IMAGES)
    packages = [AgentPackage.find(*parse_agent(agent)) for agent in agents]
    for package in packages:
        package.fetch(progress)
        package.install_for_python(pinned_python(), progress)
    built = _build_environment(backend, base_image, platform, progress)
    if with_torch := packages_for(IMAGES.get(deep_learning or "")):
        with_torch.fetch(PURPOSE, progress)
        built = replace(built, deep_learning=with_torch.folder)
    return replace(built, agents={str(package): package.folder for package in packages})


def _build_environment(
    backend: str, base_image: str | None, platform: str | None, progress: Progress
) -> Built:
    from earthrecord.sandbox.backends.docker_engine import build_image, engine, image_files

    wants_folder = backend != "docker"
    if backend == "auto":
        wants_folder = any(map(shutil.which, _PROGRAMS))
    if backend not in ("auto", "docker") and (folder := built_environment()):
        return Built(None, folder)
    image = None
    files: Iterable[bytes] | None = None
    try:
        engine()
    except PrerequisiteError:
        if not wants_folder:
            raise
    else:
        image, files = build_image(base_image, progress, platform), image_files()
    if not wants_folder:
        return Built(image, None)
    return Built(image, built_environment() or build_environment(files, progress))


def clean(data_dir: StrPath = "data", *, containers: bool = True) -> int:
    """Remove what killed processes left behind, and give the number of things removed."""
    removed = remove_orphaned_folders() + remove_orphaned_staging(data_dir)
    if containers:
        from earthrecord.sandbox.backends.docker import remove_orphaned_containers

        with suppress(PrerequisiteError):
            removed += remove_orphaned_containers()
    return removed
