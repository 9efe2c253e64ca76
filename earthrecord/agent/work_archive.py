"""Saving a run's /work. The run is whole without it, so nothing here raises."""

from contextlib import suppress
from pathlib import Path

from earthrecord.errors import Fault
from earthrecord.sandbox import Sandbox


def save_work(sandbox: Sandbox, path: Path) -> str | None:
    """Write the files of /work to `path` as a .tar.gz. If that fails, say why."""
    try:
        with path.open("wb") as file:
            if sandbox.archive_work(file):
                return None
        problem = "The sandbox could not pack it."
    except Fault as fault:
        problem = str(fault)
    except OSError as error:
        problem = f"It could not be written to {path.parent}: {error.strerror}."
    with suppress(OSError):
        path.unlink()
    return problem
