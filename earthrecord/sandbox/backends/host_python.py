"""This Python and its packages, laid out for a sandbox that has no pinned environment."""

import os
import sys
import sysconfig
from pathlib import Path

from earthrecord.sandbox.spec import DATA, SYSTEM_PATH, TEMPORARY_FOLDERS, WORK

LAUNCHER = "/opt/sandbox-python"
LIBRARY_VARIABLES = ("LD_LIBRARY_PATH", "GDAL_DATA", "PROJ_DATA", "PROJ_LIB")
"""Conda and cluster modules find their libraries and data through these."""

# Not a whole prefix: `python -m venv .` makes one of a project folder.
_PREFIX_PARTS = ("bin", "lib", "lib64", "share", "pyvenv.cfg")
_AGENTS_FOLDERS = (DATA, WORK, *TEMPORARY_FOLDERS)


def host_python(scratch: Path) -> tuple[dict[Path, Path], dict[str, str]]:
    """Lay out this Python. Return the host's paths by their place inside, and its variables.

    `python3` inside is a small virtual environment, written to `scratch`, over the host's.
    """
    interpreter = Path(sys.executable).resolve()
    packages = [Path(p) for p in sys.path if Path(p).name in ("site-packages", "dist-packages")]
    prefixes = dict.fromkeys([Path(sys.base_prefix), interpreter.parents[1], Path(sys.prefix)])
    wanted = [*(prefix / part for prefix in prefixes for part in _PREFIX_PARTS), *packages]
    binds = {_inside(path): path for path in wanted}
    binds[Path(LAUNCHER)] = _write_launcher(scratch / "python", interpreter, packages)

    environ = {name: os.environ[name] for name in LIBRARY_VARIABLES if name in os.environ}
    if _inside(interpreter) != interpreter:  # it may look for libpython at its old place
        libraries = [environ.get("LD_LIBRARY_PATH"), sysconfig.get_config_var("LIBDIR")]
        environ["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    environ["PATH"] = f"{LAUNCHER}/bin:{sys.prefix}/bin:{SYSTEM_PATH}"
    return binds, {name: _paths_inside(value) for name, value in environ.items()}


def _inside(path: Path) -> Path:
    """Find a host path's place inside.

    Clusters keep software under /work and /data, which in here are the agent's folders.
    """
    taken = any(path.is_relative_to(folder) for folder in _AGENTS_FOLDERS)
    return Path("/host", *path.parts[1:]) if taken else path


def _paths_inside(search_path: str) -> str:
    return ":".join(str(_inside(Path(part))) for part in search_path.split(":") if part)


def _write_launcher(folder: Path, interpreter: Path, packages: list[Path]) -> Path:
    """Write a virtual environment that runs the host's interpreter with its packages."""
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    site_packages.mkdir(parents=True)
    lines = (f"import site; site.addsitedir({str(_inside(path))!a})\n" for path in packages)
    (site_packages / "host.pth").write_text("".join(lines))
    settings = f"home = {_inside(interpreter.parent)}\ninclude-system-site-packages = false\n"
    (folder / "pyvenv.cfg").write_text(settings, "utf-8")
    (folder / "bin").mkdir()
    for name in ("python", "python3"):
        (folder / "bin" / name).symlink_to(_inside(interpreter))
    return folder
