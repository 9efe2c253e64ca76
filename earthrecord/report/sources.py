"""Finding runs: in study folders, runs.jsonl files and Inspect logs, in any mix."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from earthrecord.analysis import load_runs
from earthrecord.analysis.results import Line
from earthrecord.errors import InputError, MissingDataError
from earthrecord.records import StudyFolder
from earthrecord.records.attempts import UnscoredAttempt, unscored_attempts
from earthrecord.records.folder import is_study, studies_in
from earthrecord.records.separation import Separation
from earthrecord.report.pricing import Stored, StudySpending
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import pluralize

_RUN_FILES = ("runs.jsonl.gz", "runs.jsonl")


@dataclass
class Sources:
    runs: list[Line] = field(default_factory=list)
    """A run's `transcript` is an absolute path."""
    attempts: list[UnscoredAttempt] = field(default_factory=list)
    """Those that study folders hold beside their runs."""
    published: dict[str, str] = field(default_factory=dict)
    """The published models' names here, with their own."""
    folders: list[Path] = field(default_factory=list)
    """Where sheets of coded runs may lie."""
    stored: dict[int, Stored] = field(default_factory=dict)
    """The records of the runs that came from study folders, by their places in `runs`."""
    _read: set[Path] = field(default_factory=set)
    _notes: list[str] = field(default_factory=list)
    _separation: Separation = field(default_factory=Separation)

    @property
    def protocols(self) -> dict[str, dict[str, Any]]:
        """Of the models that came from study folders."""
        return self._separation.protocols

    @property
    def notes(self) -> list[str]:
        return [*self._separation.notes, *self._notes]

    @property
    def models(self) -> set[str]:
        return {run["model"] for run in self.runs}

    def add(self, path: Path) -> None:
        if not path.exists():
            raise MissingDataError(
                f"{path} does not exist. Name a study folder, a runs.jsonl or an Inspect log."
            )
        found = list(_sources_in(path))
        if not found:
            raise InputError(
                f"{path} holds no EarthRecord study, no runs.jsonl and no Inspect log."
            )
        self.folders += [path if path.is_dir() else path.parent]
        for source in found:
            if source.resolve() in self._read:  # named, and also inside a folder that is named
                continue
            self._read.add(source.resolve())
            if source.is_dir():
                self._add_study(source)
            elif source.suffix in (".eval", ".json"):
                self._add_log(source)
            else:
                self.runs += load_runs(source)

    def add_published(self, folder: Path) -> None:
        if not (folder / _RUN_FILES[0]).exists():
            raise MissingDataError(
                f"{folder} lacks the published runs. `earthrecord download --published` gets them."
            )
        own = self.models
        for run in load_runs(folder / _RUN_FILES[0]):
            name = f"{run['model']} (published)" if run["model"] in own else run["model"]
            self.published[name] = run["model"]
            self.runs.append(run | {"model": name})

    def _add_study(self, folder: Path) -> None:
        study = StudyFolder(folder)
        runs = self._separation.read(study)
        spending = StudySpending(study)
        for key, run in runs.items():
            self.stored[len(self.runs)] = Stored(key, run, spending)
            transcript = run.transcript and str(folder.absolute() / run.transcript)
            self.runs.append(run.model_dump() | {"transcript": transcript})
        names = {key.model: run.model for key, run in reversed(runs.items())}
        for key, kind in unscored_attempts(study):
            name = runs[key].model if key in runs else names.get(key.model, key.model)
            self.attempts.append(UnscoredAttempt(key._replace(model=name), kind))

    def _add_log(self, path: Path) -> None:
        from earthrecord.agent.transcripts import runs_in_log

        samples = list(runs_in_log(path))
        self.runs += filter(None, samples)
        if failed := samples.count(None):
            self._notes.append(f"{path} has {pluralize(failed, 'sample')} with no score, left out.")


def read_sources(paths: Iterable[StrPath]) -> Sources:
    sources = Sources()
    for path in paths:
        sources.add(Path(path))
    return sources


def _sources_in(path: Path) -> Iterator[Path]:
    """Find the studies, run files and Inspect logs at or below a path."""
    if not path.is_dir():
        yield path
        return
    if is_study(path):
        yield from (study.path for study in studies_in(path) if not study.holds_other_work)
        return
    for name in _RUN_FILES:
        if (path / name).exists():
            yield path / name
            break
    for entry in sorted(path.iterdir()):
        # Inspect names its logs by their time, which tells those in JSON from other files.
        is_log = entry.suffix == ".eval" or entry.match("20??-??-??T*.json")
        is_folder = entry.is_dir() and not entry.is_symlink()
        if (is_log or is_folder) and not entry.name.startswith("."):
            yield from _sources_in(entry)
