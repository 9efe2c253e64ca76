"""The files in docker/ that define the pinned environment, and the names made from them."""

import hashlib
import re
from functools import cache

from earthrecord.sandbox.spec import SYSTEM_PATH
from earthrecord.support.places import bundled

PREFIX = "/opt/conda"

_PACKAGE_FILES = ("environment.yml", "pins.txt")


def environ_for(prefix: str) -> dict[str, str]:
    """Make the variables that put an environment to use, as the Dockerfile sets them."""
    return {
        "PATH": f"{prefix}/bin:{SYSTEM_PATH}",
        "PROJ_DATA": f"{prefix}/share/proj",
        "GDAL_DATA": f"{prefix}/share/gdal",
    }


@cache
def pinned_environment() -> str:
    """Name the pinned packages, as the record of a run that had exactly those does."""
    return f"pinned:{_hash(_PACKAGE_FILES)}"


@cache
def image_tag() -> str:
    """Name our image after its files, so that a stale image is never taken for it."""
    return f"earthrecord-sandbox:{_hash(('Dockerfile', *_PACKAGE_FILES))}"


def pinned_python() -> str:
    """Find the version of the pinned Python, such as `3.12`."""
    pins = (bundled("docker") / "pins.txt").read_text()
    return str(re.findall(r"^python ==(\d+\.\d+)", pins, re.MULTILINE)[0])


def _hash(names: tuple[str, ...]) -> str:
    """Hash files of docker/, without their comments, blank lines and indentation."""
    lines = []
    for name in names:
        for line in map(str.strip, (bundled("docker") / name).read_text().splitlines()):
            if line and not line.startswith("#"):
                lines.append(line)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]
