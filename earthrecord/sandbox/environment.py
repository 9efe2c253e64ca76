"""The pinned environment as a folder, for the backends that have no Docker."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.sandbox.image import PREFIX, image_tag
from earthrecord.support.places import bundled, cache_dir
from earthrecord.support.temp_folders import remove_orphaned_folders, temp_folder


def environment_folder() -> Path:
    """Name the folder in the cache where the pinned environment is, or will be."""
    return cache_dir() / "environments" / image_tag().partition(":")[2]


def built_environment() -> Path | None:
    """Return the pinned environment's folder, or None if it has not been built."""
    folder = environment_folder()
    return folder if folder.is_dir() else None


def build_environment(image: Iterable[bytes] | None, progress: Progress) -> Path:
    """Build the pinned environment, and return its folder.

    `image` is the Docker image's files as a tar stream. Without it, micromamba installs the
    packages.
    """
    folder = environment_folder()
    folder.parent.mkdir(parents=True, exist_ok=True)
    remove_orphaned_folders(folder.parent)
    with temp_folder(folder.parent) as scratch:
        draft = scratch / "root"
        draft.mkdir()
        if image is None:
            _install(draft, scratch, progress)
        else:
            progress.note(f"Unpacking the image into {folder}.")
            _unpack(image, draft, scratch)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # or another build was first
                raise
    return folder


def _unpack(image: Iterable[bytes], draft: Path, scratch: Path) -> None:
    options = ["--no-same-owner", "--no-same-permissions", "--anchored", "--exclude=dev"]
    _run(["tar", "-x", "-f", "-", "-C", str(draft), *options], scratch, image)


def _install(draft: Path, scratch: Path, progress: Progress) -> None:
    purpose = "Without Docker, the environment is built"
    command = micromamba_command(Path(f"{draft}{PREFIX}"), PREFIX, scratch, purpose)
    progress.note(f"Installing the pinned packages into {environment_folder()}, once.")
    _run([*command, "--file", str(bundled("docker") / "pins.txt")], scratch)


def micromamba_command(into: Path, shown_at: str, scratch: Path, purpose: str) -> list[str]:
    """Begin a command that installs from conda-forge what a sandbox will have at `shown_at`."""
    micromamba = shutil.which("micromamba") or os.environ.get("MAMBA_EXE")
    if not micromamba:
        raise PrerequisiteError(
            f"{purpose} by micromamba, which is not on the PATH. "
            "It is one file and needs no root: see the installation page of mamba.readthedocs.io."
        )
    command = [micromamba, "create", "--yes", "--quiet", "--root-prefix", str(scratch / "mamba")]
    command += ["--prefix", str(into), "--relocate-prefix", shown_at, "--always-copy"]
    return [*command, "--override-channels", "--channel", "conda-forge"]


def _run(command: list[str], scratch: Path, stdin: Iterable[bytes] = ()) -> None:
    log = scratch / "log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, bufsize=0
        ) as process,
    ):
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.writelines(stdin)
    if process.returncode:
        said = log.read_text(errors="replace").strip()[-1500:]
        raise PrerequisiteError(
            f"The environment could not be built. {Path(command[0]).name} said:\n{said}\n"
            "Mend the cause and run `earthrecord sandbox build` again."
        )
