"""Where a data folder keeps its files and its views."""

from pathlib import Path

from earthrecord.errors import MissingDataError
from earthrecord.support.files import StrPath


def benchmark_file(data_dir: StrPath, name: str) -> Path:
    """Find questions.jsonl or references.jsonl. Raise MissingDataError if it is not there."""
    path = Path(data_dir, name)
    if not path.exists():
        raise MissingDataError(
            f"{path} does not exist. Fetch it with `earthrecord download --metadata-only`, "
            "or point --data-dir at a benchmark's folder. `earthrecord demo` makes one: demo/data."
        )
    return path


def view_dir(data_dir: StrPath, view: str) -> Path:
    """Find a view's folder. Raise FileNotFoundError if it is not there."""
    folder = Path(data_dir, "views", view)
    if not folder.is_dir():
        raise MissingDataError(
            f"The view {view!r} is not at {folder}. `earthrecord download` fetches it."
        )
    return folder
