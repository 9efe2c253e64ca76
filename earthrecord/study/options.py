"""What a user asks of a study."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from earthrecord.files import StrPath
from earthrecord.records import RunLimits
from earthrecord.sandbox import Resources

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    data_dir: StrPath = "data"
    out: StrPath = "results"
    ids: Sequence[str] | None = None
    """None takes every question."""
    available: bool = False
    """Take only the questions whose views are here."""
    versions: Sequence[str] = ("original",)
    setting: str = "record"
    full: bool = False
    """The published protocol, in place of `versions` and `setting`."""
    with_no_image: bool = False
    """Add the recognition questions without the viewer."""
    passes: int = 3
    redo: Sequence[str] = ()
    """Do the chosen runs again that have one of these endings. Their records are set aside."""
    limits: RunLimits = field(default_factory=RunLimits)
    config: StrPath | None = None
    """A models.yaml in place of ours."""
    sandbox: str = "auto"
    image: str | None = None
    """A Docker image in place of ours; or for the other backends `host`, this very Python."""
    build_image: bool = True
    """Build our image if Docker lacks it. Otherwise `auto` passes over Docker."""
    resources: Resources = field(default_factory=Resources)
    gpus: str | None = None
    """`all`, or how many."""
    max_samples: int | None = None
    """Runs at once. None chooses a number that suits this machine."""
    max_cost_usd: float | None = None
    max_tokens: int | None = None
    """Both caps count all that the study folder has ever spent."""
    server_wait_s: float = 120
    """How long to wait for a model's server that has not answered yet."""
    system_prompt: StrPath | None = None
    closed_book_prompt: StrPath | None = None
    """Needed only beside `system_prompt`, in a study that has both kinds of run."""
    prompts_from: StrPath | None = None
    """A clone of the authors' repository, whose prompts and tool descriptions are to be used."""
    agent: str | None = None
    """`file.py:name`, an Inspect agent or solver."""
    agent_command: str | None = None
    agent_dir: StrPath | None = None
    """Shown read-only at /agent."""
    keep_work: bool = False
    fetch: bool = False
    """Fetch the questions, and each view as it is needed."""
    source: StrPath | None = None
    max_disk_bytes: int | None = None
    """Free fetched views when their runs are done, and keep the data folder under this."""
    shard: tuple[int, int] | None = None
    """Part i of n, counted from 1."""
    cluster: "str | Client | None" = None
    """A Dask scheduler's address, or a client."""
