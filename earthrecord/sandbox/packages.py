"""An environment from conda-forge that a sandbox is shown from the cache."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox import registries
from earthrecord.sandbox.cached_folders import provide_folder
from earthrecord.sandbox.spec import Mount
from earthrecord.support.places import cache_dir

# A wheel finds the system's C++ library, which is too old for any conda package that follows it.
_LOAD_OWN_CXX_LIBRARY = 'import ctypes, sys; ctypes.CDLL(sys.prefix + "/lib/libstdc++.so.6")\n'


@dataclass(frozen=True)
class PackageSet:
    """An environment of its own, whether or not the cache has it yet."""

    specs: tuple[str, ...]
    """As micromamba takes them, such as `gdal ==3.10.3`."""
    prefix: str
    """Where a sandbox has it."""
    wheels: tuple[str, ...] = ()
    """Exact versions from PyPI, which are added without what they depend on."""

    @property
    def sha256(self) -> str:
        listed = "\n".join([self.prefix, *self.specs, *self.wheels])
        return hashlib.sha256(listed.encode()).hexdigest()[:12]

    @property
    def folder(self) -> Path:
        return cache_dir() / "packages" / f"{self.sha256}-{registries.processor()}"

    @property
    def mount(self) -> Mount:
        return Mount(source=self.folder, target=self.prefix)

    def fetch(self, purpose: str, progress: Progress) -> None:
        """Install the packages unless the cache has them, and check what it has.

        Args:
            purpose: Names them in messages, as in "the tools' packages".
        """

        def install(draft: Path, scratch: Path) -> None:
            progress.note(f"Installing {purpose} into {self.folder}, once.")
            try:
                registries.install_from_conda(self.specs, draft, self.prefix, scratch)
                if self.wheels:
                    site = max(draft.glob("lib/python3.*/site-packages")).resolve()
                    python = site.parent.name.removeprefix("python")
                    registries.install_wheels(["--no-deps", *self.wheels], python, site)
                    (site / "own_cxx_library.pth").write_text(_LOAD_OWN_CXX_LIBRARY)
            except PrerequisiteError as error:
                raise PrerequisiteError(
                    f"Could not install {purpose}. {error}\nA machine with no internet needs the "
                    "cache of one that has installed them."
                ) from error

        provide_folder(self.folder, install, self.folder.with_suffix(".lock"))


def read_pins(path: Path) -> tuple[str, ...]:
    """Read a file that has a package on each line, and maybe comments."""
    lines = map(str.strip, path.read_text().splitlines())
    return tuple(line for line in lines if line and not line.startswith("#"))
