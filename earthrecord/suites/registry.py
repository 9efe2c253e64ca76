"""Suites by name, ours and those of other packages, and getting their data."""

import shlex
from collections.abc import Mapping, Sequence
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from earthrecord.errors import InputError, MissingDataError, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.suites import hub
from earthrecord.suites.suite import Item, Suite
from earthrecord.support.checks import unknown_name_error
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
    """List our suites, then those of other packages, which cannot take one of our names."""
    ours = {
        name: EntryPoint(name, f"{__package__}.{location}", ENTRY_POINT_GROUP)
        for name, location in _BUILT_IN.items()
    }
    installed = entry_points(group=ENTRY_POINT_GROUP)
    return ours | {point.name: point for point in installed if point.name not in ours}


def suite_names() -> list[str]:
    """List the built-in suites, and those that installed packages add."""
    return list(_entry_points())


def suite_type(name: str) -> type[AnySuite]:
    """Import the class of the suite with this name."""
    known = _entry_points()
    if name not in known:
        raise unknown_name_error("suite", name, known)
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
    """Make the suite with this name, without reading or fetching any of its data.

    The data folder defaults to data/NAME.
    """
    suite_class = suite_type(name)
    given = {key.replace("-", "_"): value for key, value in (settings or {}).items()}
    known = suite_class.settings_type.model_fields
    for key in given:
        if key not in known:
            raise unknown_name_error(f"option of {name}:", key, known)
    checked = validated(suite_class.settings_type, given, "--option")
    return suite_class(Path(data_dir or Path("data", name)), checked, progress or Progress())


def load_items(suite: AnySuite, repository: str | None = None) -> Sequence[Item]:
    """Load a suite's items, first fetching the dataset if it is missing and on the hub."""
    try:
        return suite.load()
    except MissingDataError as error:
        repository = repository or suite.repository
        if not repository:
            raise MissingDataError(f"{error} {download_instructions(suite)}") from None
    _download(suite, repository)
    return suite.load()


def download_instructions(suite: AnySuite) -> str:
    """Say how the user can get the suite's dataset into its folder."""
    return suite.source.format(folder=shlex.quote(str(suite.folder)))


def _download(suite: AnySuite, repository: str) -> None:
    suite.progress.note(f"Fetching {repository} from the Hugging Face hub into {suite.folder}.")
    try:
        hub.download(repository, suite.folder, suite.repository_files)
    except MissingDataError as error:
        raise MissingDataError(f"{error}\n{download_instructions(suite)}") from error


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
