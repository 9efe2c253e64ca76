"""The host's programs and this Python, laid out for a sandbox that has no image."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import earthrecord
from earthrecord.sandbox.spec import DATA, SYSTEM_PATH, TEMPORARY_FOLDERS, WORK

HOST_ENVIRONMENT = "host"
LAUNCHER = "/opt/sandbox-python"
LIBRARY_VARIABLES = ("LD_LIBRARY_PATH", "GDAL_DATA", "PROJ_DATA", "PROJ_LIB")
"""Conda and cluster modules find their libraries and data through these."""

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/etc/os-release"),
)
# Not a whole prefix: `python -m venv .` makes one of a project folder.
_PREFIX_PARTS = ("bin", "lib", "lib64", "share", "pyvenv.cfg")
_AGENTS_FOLDERS = (DATA, WORK, *TEMPORARY_FOLDERS)


@dataclass(frozen=True)
class HostPython:
    binds: dict[Path, Path]
    """Host paths by their place inside; all read-only."""
    masks: list[Path]
    """Places inside to cover with an empty folder."""
    environ: dict[str, str]


def host_python(scratch: Path, hidden: tuple[Path, ...]) -> HostPython:
    """`python3` inside is a small virtual environment, written to `scratch`, over the host's."""
    interpreter = Path(sys.executable).resolve()
    packages = [Path(p) for p in sys.path if Path(p).name in ("site-packages", "dist-packages")]
    prefixes = dict.fromkeys([Path(sys.base_prefix), interpreter.parents[1], Path(sys.prefix)])
    wanted = [
        *map(Path, _SYSTEM),
        *(p / part for p in prefixes for part in _PREFIX_PARTS),
        *packages,
    ]
    present = [path for path in dict.fromkeys(wanted) if path.exists()]
    shown = [path for path in present if not any(parent in present for parent in path.parents)]
    binds = {_inside(path): path for path in shown}
    binds[Path(LAUNCHER)] = _write_launcher(scratch / "python", interpreter, packages)

    environ = {name: os.environ[name] for name in LIBRARY_VARIABLES if name in os.environ}
    if _inside(interpreter) != interpreter:  # it may look for libpython at its old place
        libraries = [environ.get("LD_LIBRARY_PATH"), sysconfig.get_config_var("LIBDIR")]
        environ["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    environ["PATH"] = f"{LAUNCHER}/bin:{sys.prefix}/bin:{SYSTEM_PATH}"
    environ = {
        name: ":".join(str(_inside(Path(part))) for part in value.split(":") if part)
        for name, value in environ.items()
    }
    # Our own package holds the sample's generator, and so its answers.
    secrets = (*hidden, Path(earthrecord.__file__).parent)
    return HostPython(binds, list(_masks(secrets, shown)), environ)


def _inside(path: Path) -> Path:
    """Clusters keep software under /work and /data, names that belong to the agent in here."""
    taken = any(path.is_relative_to(folder) for folder in _AGENTS_FOLDERS)
    return Path("/host", *path.parts[1:]) if taken else path


def _write_launcher(folder: Path, interpreter: Path, packages: list[Path]) -> Path:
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


def _masks(secrets: tuple[Path, ...], shown: list[Path]) -> Iterator[Path]:
    folders = dict.fromkeys(path.resolve() for path in secrets if path.is_dir())
    for secret in folders:
        if any(parent in folders for parent in secret.parents):
            continue
        for path in shown:
            if path.resolve() in secret.parents:
                yield _inside(path) / secret.relative_to(path.resolve())
