"""The folder `live` of a study: which runs were asked for, and what each process is doing now.

Only `earthrecord status` reads it. No result depends on it, and a study may lack it.
"""

import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter

from earthrecord.records.folder import StudyFolder
from earthrecord.records.run import RunKey
from earthrecord.support.files import write_whole
from earthrecord.support.temp_folders import has_process_ended

BEAT_S = 1.0
"""How often a process writes its file."""
PATIENCE_S = 6.0
"""How long a reader waits for the next beat."""
PATIENCE_IF_GONE_S = 2.0
"""Likewise, if the process seems to be gone from this host. Another host may have the same name."""

_LOOK_AGAIN_S = 0.1
_KEYS = TypeAdapter(list[RunKey])

ProcessState = Literal["running", "died", "silent"]
"""`silent` if it has died on another host, or is suspended: the two cannot be told apart."""


class Activity(NamedTuple):
    """How far an attempt has got."""

    turn: int = 0
    """The number of the model's replies."""
    tokens: int = 0
    last_tool: str | None = None
    last_command: str | None = None
    """The beginning of the arguments of that tool's call."""


class RunInFlight(BaseModel, frozen=True):
    key: RunKey
    elapsed_s: float
    activity: Activity = Field(repr=False)  # a command may quote the question
    worker: str | None = None
    """Its address, in a cluster."""
    is_worker_silent: bool = False


class Beat(BaseModel, frozen=True):
    """What one process wrote last."""

    number: int
    """A reader knows that the process lives when this changes, whatever the hosts' clocks say."""
    host: str
    pid: int
    process_tag: str
    plan: str
    """The name of the list of its runs."""
    runs: list[RunInFlight]


class LiveFolder:
    """Its files are not flushed to disk, so a file that cannot be read counts as absent."""

    def __init__(self, study: StudyFolder) -> None:
        self.path = study.path / "live"

    def add_plan(self, keys: Iterable[RunKey]) -> str:
        """Store the runs that a command asks for, and return the name of that list."""
        content = _KEYS.dump_json(sorted(keys))
        name = hashlib.sha256(content).hexdigest()[:16]
        write_whole(self.path / f"plan-{name}.json", content, flush=False)
        return name

    def plans(self) -> dict[str, list[RunKey]]:
        """Read the runs that each command has asked for, by the name of their list."""
        plans = {}
        for path in sorted(self.path.glob("plan-*.json")):
            with suppress(OSError, ValueError):
                plans[path.stem.removeprefix("plan-")] = _KEYS.validate_json(path.read_bytes())
        return plans

    def beat_path(self, name: str) -> Path:
        return self.path / f"process-{name}.json"

    def beats(self) -> dict[Path, Beat]:
        """Read the file of each process that has not ended in an orderly way."""
        paths = sorted(self.path.glob("process-*.json"))
        return {path: beat for path in paths if (beat := _read_beat(path))}


def watch_beats(beats: dict[Path, Beat]) -> dict[Path, tuple[ProcessState, Beat]]:
    """Wait for each process's next beat, and say which of them live. This writes nothing.

    A process that ends in an orderly way meanwhile is left out.
    """
    found: dict[Path, tuple[ProcessState, Beat]] = {}
    awaited, started_at = dict(beats), time.monotonic()
    while awaited:
        waited_s = time.monotonic() - started_at
        for path, first in list(awaited.items()):
            if (beat := _read_beat(path)) and beat.number != first.number:
                found[path] = "running", beat
            elif waited_s > PATIENCE_IF_GONE_S and beat and has_process_ended(beat.process_tag):
                found[path] = "died", beat
            elif waited_s > PATIENCE_S and beat:
                found[path] = "silent", beat
            elif waited_s <= PATIENCE_S and path.exists():
                continue
            del awaited[path]
        if awaited:
            time.sleep(_LOOK_AGAIN_S)
    return found


def _read_beat(path: Path) -> Beat | None:
    try:
        return Beat.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None
