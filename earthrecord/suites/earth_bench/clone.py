"""What a run takes from the user's clone of Earth-Agent: its tools, and each question's rasters."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from earthrecord.agent.served_tools import ToolServer
from earthrecord.errors import InputError, MissingDataError
from earthrecord.progress import Progress
from earthrecord.suites import hub
from earthrecord.suites.earth_bench.dataset import QUESTIONS_FILE
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.text import read_text

RASTERS_REPOSITORY = "Sssunset/Earth-Bench"
OUTPUT_FOLDER = "benchmark/out"
"""As in the gold calls."""

_KITS = ("Analysis", "Index", "Inversion", "Perception", "Statistics")
_TOOLS_FOLDER = "agent/tools"
_DATA_FOLDER = "benchmark/data"
_LOOKUP_FILE = "benchmark/model_results.csv"
_LOOKUP_PATH = re.compile(r"""["']([^"'\n]*model_results\.csv)["']""")

SERVERS = tuple(
    ToolServer(
        name=kit,
        command=("python", f"{_TOOLS_FOLDER}/{kit}.py", "--temp_dir", OUTPUT_FOLDER),
    )
    for kit in _KITS
)


def tool_files(clone: Path) -> dict[str, Path]:
    """Name the tools, and the table of Perception's results at the path where it looks for that.

    Nothing else of the clone is shown: it holds the gold runs, and keys.
    """
    for kit in _KITS:
        if not (script := clone / _TOOLS_FOLDER / f"{kit}.py").is_file():
            raise MissingDataError(f"{script} is missing. A run needs the whole clone.")
    files = {_TOOLS_FOLDER: clone / _TOOLS_FOLDER}
    for path in _LOOKUP_PATH.findall(read_text(clone / _TOOLS_FOLDER / "Perception.py")):
        files[str(PurePosixPath(path))] = clone / _LOOKUP_FILE
    return files


def data_folder(data: str) -> str:
    """Find a question's own folder from its `data`, which may be a file in it or end in spaces."""
    found = re.match(rf"{_DATA_FOLDER}/\w+(?=/|\s*$)", data)
    if not found:
        raise InputError(f"{QUESTIONS_FILE} names the data {data!r}, outside {_DATA_FOLDER}.")
    return found[0]


def fetch_rasters(clone: Path, folders: Sequence[str], repository: str, progress: Progress) -> None:
    """Fetch the questions' folders that the clone lacks.

    Each takes its name only when it is whole, so that no run sees a part of its data.
    """
    wanted = [clone / folder for folder in dict.fromkeys(folders)]
    wanted = [path for path in wanted if not (path.is_dir() and any(path.iterdir()))]
    if not wanted:
        return
    drafts = clone / _DATA_FOLDER / ".fetching"
    how_many = pluralize(len(wanted), "question")
    progress.note(f"Fetching the rasters of {how_many} from {repository} on the Hugging Face hub.")
    hub.download(repository, drafts, patterns=[f"{path.name}/*" for path in wanted])
    for path in wanted:
        if (drafts / path.name).is_dir():
            (drafts / path.name).replace(path)
    if absent := [path.name for path in wanted if not (path.is_dir() and any(path.iterdir()))]:
        raise MissingDataError(f"{repository} has no {format_list(absent)}.")
