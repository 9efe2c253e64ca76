"""The cache of named agents."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox import registries
from earthrecord.sandbox.agents.table import LATEST, PACKAGE_FOLDER, Recipe, recipes
from earthrecord.sandbox.cached_folders import Fill, provide_folder
from earthrecord.sandbox.choice import start_sandbox
from earthrecord.sandbox.spec import Mount, SandboxSpec
from earthrecord.support.places import cache_dir
from earthrecord.support.temp_folders import temp_folder
from earthrecord.views.checksums import hash_file

_ARCHIVE_HASH = ".archive-sha256"
_START_TIMEOUT_S = 300
_PYTHON_VERSION = "import sys; print(*sys.version_info[:2], sep='.')"


@dataclass(frozen=True)
class AgentPackage:
    """One version of a named agent, whether or not the cache has it yet."""

    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @classmethod
    def find(cls, name: str, version: str | None = None) -> "AgentPackage":
        """Settle the version: the tested one by default, and for `latest` what the registry has."""
        recipe = recipes()[name]
        if version != LATEST:
            return cls(name, version or recipe.version)
        with _explaining_failure(f"{name}@{LATEST}"), temp_folder() as scratch:
            if recipe.npm:
                return cls(name, registries.npm_latest(recipe.npm))
            return cls(name, registries.pypi_wheel(recipe.pypi or "", scratch).name.split("-")[1])

    @classmethod
    def mounted_at(cls, mount: Mount) -> "AgentPackage | None":
        """Find the agent that a mount shows, if it shows one."""
        if mount.target != PACKAGE_FOLDER:
            return None
        return cls(*mount.source.parent.name.split("@"))

    @property
    def recipe(self) -> Recipe:
        return recipes()[self.name]

    @property
    def folder(self) -> Path:
        return cache_dir() / "agents" / str(self) / registries.processor()

    @property
    def mount(self) -> Mount:
        return Mount(source=self.folder, target=PACKAGE_FOLDER)

    @property
    def sha256(self) -> str | None:
        """The hash of the archive that its makers published. None until it has been fetched."""
        file = self.folder / "package" / _ARCHIVE_HASH
        return file.read_text() if file.exists() else None

    def fetch(self, progress: Progress) -> None:
        """Fetch what the cache lacks of the agent, and check what it has."""
        self._provide("package", self._download, progress, f"Fetching {self}")
        if self.recipe.conda:
            doing = f"Fetching {' and '.join(self.recipe.conda)} for {self}"
            self._provide("conda", self._install_programs, progress, doing)

    def install_for_python(self, python: str, progress: Progress) -> None:
        """If the agent is a Python package, install it for a Python such as `3.12`."""

        def install(draft: Path, scratch: Path) -> None:
            wheel = next(self.folder.glob("package/*.whl"))
            registries.install_wheels([str(wheel)], python, draft)

        if self.recipe.pypi:
            doing = f"Installing {self} for Python {python}"
            self._provide(f"python{python}", install, progress, doing)

    def prepare_for(self, spec: SandboxSpec, progress: Progress) -> None:
        """Fit the fetched agent to a sandbox that shows it, and raise unless it starts there."""
        with start_sandbox(spec) as sandbox:
            python = sandbox.run(["python3", "-c", _PYTHON_VERSION]).stdout.decode().strip()
            self.install_for_python(python, progress)
            self.recipe.install_launcher(sandbox)
            command = ["bash", "-c", f"{self.recipe.program} --version"]
            result = sandbox.run(command, timeout_s=_START_TIMEOUT_S)
        if result.status:
            said = (result.stderr or result.stdout).decode(errors="replace").strip()[-400:]
            raise PrerequisiteError(
                f"{self} does not start in this sandbox, so nothing was run: {said}\nThe tested "
                f"version is {self.recipe.version}, on our own image for this machine's processor."
            )

    def _download(self, draft: Path, scratch: Path) -> None:
        recipe = self.recipe
        if recipe.pypi:
            archive = registries.pypi_wheel(f"{recipe.pypi}=={self.version}", draft)
        else:
            wanted = recipe.build or f"{recipe.npm}@{{version}}"
            wanted = wanted.format(version=self.version, cpu=registries.npm_cpu())
            archive = registries.npm_archive(wanted, scratch)
            with tarfile.open(archive) as tar:
                tar.extractall(scratch / "unpacked", filter="data")
            (scratch / "unpacked" / "package").rename(draft)
        (draft / _ARCHIVE_HASH).write_text(hash_file(archive).sha256)

    def _install_programs(self, draft: Path, scratch: Path) -> None:
        registries.install_from_conda(self.recipe.conda, draft, f"{PACKAGE_FOLDER}/conda", scratch)

    def _provide(self, part: str, fill: Fill, progress: Progress, doing: str) -> None:
        """Check a part of the agent's folder, or make it."""

        def fill_aloud(draft: Path, scratch: Path) -> None:
            progress.note(f"{doing}, once.")
            with _explaining_failure(str(self)):
                fill(draft, scratch)

        provide_folder(self.folder / part, fill_aloud, self.folder.parents[1] / f"{self}.lock")


@contextmanager
def _explaining_failure(agent: str) -> Iterator[None]:
    try:
        yield
    except (PrerequisiteError, tarfile.TarError) as error:
        raise PrerequisiteError(
            f"{agent} could not be fetched. {error}\nFor a machine with no internet, run "
            f"`earthrecord sandbox build --agent {agent}` on one that shares its cache."
        ) from error
