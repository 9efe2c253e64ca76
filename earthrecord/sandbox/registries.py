"""Downloads through npm, pip and micromamba, which check each file against its registry's hash.

They run with the user's own configuration, so mirrors and proxies apply. No code of a package runs.
"""

import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from earthrecord.errors import PrerequisiteError
from earthrecord.sandbox.environment import micromamba_command

_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}
_NPM_CPUS = {"x86_64": "x64", "aarch64": "arm64"}
_CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", "--no-input")


def processor() -> str:
    """Name this machine's processor as Linux does."""
    machine = platform.machine().lower()
    if (name := _PROCESSORS.get(machine, machine)) not in _NPM_CPUS:
        raise PrerequisiteError(f"Nothing can be fetched for a {machine} processor.")
    return name


def npm_cpu() -> str:
    return _NPM_CPUS[processor()]


def npm_latest(package: str) -> str:
    return _run("npm", [_npm(), "view", package, "dist-tags.latest"]).strip()


def npm_archive(package_at_version: str, into: Path) -> Path:
    """Download a package's archive into an empty folder."""
    options = ["--ignore-scripts", "--loglevel=error", f"--pack-destination={into}"]
    _run("npm", [_npm(), "pack", *options, package_at_version])
    return next(into.glob("*.tgz"))


def pypi_wheel(requirement: str, into: Path) -> Path:
    """Download a package's wheel into an empty folder."""
    options = ["--no-deps", "--only-binary=:all:", f"--dest={into}"]
    _run("pip", [*_PIP, "download", *options, requirement])
    return next(into.glob("*.whl"))


def install_wheels(wanted: Sequence[str], python: str, into: Path) -> None:
    """Install what pip's arguments name, for Linux and a Python such as `3.12`."""
    options = ["--only-binary=:all:", "--no-user", "--no-compile", f"--python-version={python}"]
    # pip does not take one of these tags to include the older ones.
    tags = [*(f"_2_{minor}" for minor in range(28, 16, -1)), "2014"]
    options += [f"--platform=manylinux{tag}_{processor()}" for tag in tags]
    _run("pip", [*_PIP, "install", *options, f"--target={into}", *wanted])


def install_from_conda(packages: Sequence[str], into: Path, shown_at: str, scratch: Path) -> None:
    """Install programs for Linux, which a sandbox will have at `shown_at`."""
    command = micromamba_command(into, shown_at, scratch, "It is installed")
    _run("micromamba", [*command, "--platform", _CONDA_PLATFORMS[processor()], *packages])


def _npm() -> str:
    if npm := shutil.which("npm"):
        return npm
    raise PrerequisiteError(
        "It is fetched by npm, which is not on the PATH. It comes with Node.js, and needs no root."
    )


def _run(program: str, command: list[str]) -> str:
    """Run a package manager, and return its output. The sandbox's user may read what it writes."""
    ended = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        umask=0o022,
    )
    if ended.returncode:
        raise PrerequisiteError(f"{program} said:\n{(ended.stderr or ended.stdout).strip()[-800:]}")
    return ended.stdout
