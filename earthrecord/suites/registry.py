"""Suites by name, ours and those of other packages, and getting their data."""

import os
import shlex
from collections.abc import Mapping, Sequence
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from earthrecord.errors import InputError, MissingDataError, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.suites.suite import Item, Suite
from earthrecord.support.checks import unknown
from earthrecord.support.files import StrPath, write_whole
from earthrecord.support.text import validated

ENTRY_POINT_GROUP = "earthrecord.suites"
SYNTHETIC_MARK = "SYNTHETIC.txt"

AnySuite = Suite[Any, Any]

_BUILT_IN = {
    "rsfaith": "rsfaith:RSFaith",
    "bigearthnet-txt": "bigearthnet:BigEarthNetTxt",
    "ovearth": "ovearth:OVEarth",
    "earth-bench": "earth_bench:EarthBench",
    "eo-gym": "eo_gym:EOGym",
    "univearth": "univearth:UnivEarth",
}


def _entry_points() -> dict[str, EntryPoint]:
    ours = {
        n: EntryPoint(n, f"{__package__}.{at}", ENTRY_POINT_GROUP) for n, at in _BUILT_IN.items()
    }
    return ours | {e.name: e for e in entry_points(group=ENTRY_POINT_GROUP) if e.name not in ours}


def suite_names() -> list[str]:
    return list(_entry_points())


def suite_type(name: str) -> type[AnySuite]:
    if name not in (known := _entry_points()):
        raise unknown("suite", name, known)
    try:
        found = known[name].load()
    except Exception as error:  # another package's code
        raise PrerequisiteError(f"The suite {name} cannot be loaded: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, Suite)):
        raise PrerequisiteError(f"{known[name].value} is not a subclass of suites.Suite.")
    return found


def open_suite(
    name: str,
    data_dir: StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    progress: Progress | None = None,
) -> AnySuite:
    """Reads nothing yet. The data folder defaults to data/NAME."""
    kind = suite_type(name)
    given = {key.replace("-", "_"): value for key, value in (settings or {}).items()}
    for key in given.keys() - kind.settings_type.model_fields.keys():
        raise unknown(f"option of {name}:", key, kind.settings_type.model_fields)
    checked = validated(kind.settings_type, given, "--option")
    return kind(Path(data_dir or Path("data", name)), checked, progress or Progress())


def load_items(suite: AnySuite, repository: str | None = None) -> Sequence[Item]:
    """Fetches the dataset if it is missing and on the hub."""
    try:
        return suite.load()
    except MissingDataError as error:
        if not (repository := repository or suite.repository):
            raise MissingDataError(f"{error} {by_hand(suite)}") from None
    _download(suite, repository)
    return suite.load()


def by_hand(suite: AnySuite) -> str:
    return suite.source.format(folder=shlex.quote(str(suite.folder)))


def fetch_suite(
    name: str,
    data_dir: StrPath | None = None,
    repository: str | None = None,
    progress: Progress | None = None,
) -> int:
    """Fetch the dataset unless it is here, and give its number of items.

    Raises MissingDataError, with what to do, for one that is not on the Hugging Face hub.
    """
    return len(load_items(open_suite(name, data_dir, progress=progress), repository))


def _download(suite: AnySuite, repository: str) -> None:
    from huggingface_hub import hf_hub_download, snapshot_download

    suite.progress.note(f"Fetching {repository} from the Hugging Face hub into {suite.folder}.")
    where: dict[str, Any] = {
        "repo_type": "dataset",
        "local_dir": suite.folder,
        "endpoint": os.environ.get("HF_ENDPOINT"),
    }
    try:
        for file in suite.repository_files:
            hf_hub_download(repository, file, **where)
        if not suite.repository_files:
            snapshot_download(repository, **where)
    except Exception as error:  # the hub's library has its own kinds, and its HTTP client's
        said = " ".join(str(error).split())[:300]
        raise MissingDataError(f"Cannot fetch {repository}: {said}\n{by_hand(suite)}") from error


def write_suite_sample(name: str, data_dir: StrPath) -> Path:
    """Write a tiny synthetic dataset in the suite's layout, and give its predictions' path."""
    suite = open_suite(name, data_dir)
    mark = suite.folder / SYNTHETIC_MARK
    text = f"A synthetic sample in the layout of {suite.title}. Its scores mean nothing.\n"
    is_ours = mark.is_file() and mark.read_text("utf-8") == text
    if not is_ours and suite.folder.exists() and any(suite.folder.iterdir()):
        raise InputError(f"{suite.folder} holds other files. Name an empty or a new folder.")
    write_whole(mark, text)
    return suite.folder / suite.write_sample()
