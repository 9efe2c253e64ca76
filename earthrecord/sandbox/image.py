"""The pinned environment's recipe in docker/, and the names that follow from its content."""

import hashlib
from functools import cache

from earthrecord.sandbox.spec import SYSTEM_PATH
from earthrecord.support.places import bundled

PREFIX = "/opt/conda"
ENVIRON = {
    "PATH": f"{PREFIX}/bin:{SYSTEM_PATH}",
    "PROJ_DATA": f"{PREFIX}/share/proj",
    "GDAL_DATA": f"{PREFIX}/share/gdal",
}
"""As in the Dockerfile."""

_PACKAGE_FILES = ("environment.yml", "pins.txt")


@cache
def pinned_environment() -> str:
    """What a record says of a run that had exactly the pinned packages."""
    return f"pinned:{_hash(_PACKAGE_FILES)}"


@cache
def image_tag() -> str:
    """A changed recipe has another tag, so a stale image is never taken for it."""
    return f"earthrecord-sandbox:{_hash(('Dockerfile', *_PACKAGE_FILES))}"


def _hash(names: tuple[str, ...]) -> str:
    lines = (
        line.strip()
        for name in names
        for line in (bundled("docker") / name).read_text().splitlines()
        if line.strip() and not line.lstrip().startswith("#")
    )
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]
