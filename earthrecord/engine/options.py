"""What a user asks of any study. Each kind of work offers the groups that suit it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, TypeVar

from earthrecord.sandbox import Resources
from earthrecord.support.files import StrPath

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from distributed import Client

Options = TypeVar("Options", bound="DataclassInstance")


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    config: StrPath | None = None
    """A models.yaml in place of ours."""
    server_wait_s: float = 120
    """How long to wait for a model's server that has not answered yet."""


@dataclass(frozen=True, kw_only=True)
class CapOptions:
    """Both caps count all that the study folder has ever spent."""

    max_cost_usd: float | None = None
    max_tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class ScheduleOptions:
    max_samples: int | None = None
    """Runs at once. None chooses a number that suits this machine."""
    redo: Sequence[str] = ()
    """Do the chosen runs again that have one of these endings. Their records are set aside."""
    shard: tuple[int, int] | None = None
    """Part i of n, counted from 1."""
    cluster: "str | Client | None" = None
    """A Dask scheduler's address, or a client."""


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    agent: str | None = None
    """A named agent such as `codex` or `codex@VERSION`; or `file.py:name`, an Inspect agent."""
    agent_command: str | None = None
    agent_dir: StrPath | None = None
    """Shown read-only at /agent."""
    agent_settings: str = "study"
    """Whose temperature, effort and the like hold for a program: `study` or `agent`."""


@dataclass(frozen=True, kw_only=True)
class SandboxOptions:
    sandbox: str = "auto"
    image: str | None = None
    """A Docker image in place of ours; `deep-learning` or `deep-learning-cuda`, our environments
    with PyTorch; or, without Docker, `host`: this very Python."""
    build_image: bool = True
    """Build our image if Docker lacks it. Otherwise `auto` passes over Docker."""
    gpus: str | None = None
    """`all`, or how many."""


@dataclass(frozen=True, kw_only=True)
class EngineOptions(ModelOptions, CapOptions, ScheduleOptions, AgentOptions, SandboxOptions):
    out: StrPath = "results"
    data_dir: StrPath = "data"
    """Where the views are. No sandbox may see anything else of it."""
    resources: Resources = field(default_factory=Resources)
    fetch: bool = False
    """Fetch the questions, and each view as it is needed."""
    source: StrPath | None = None
    max_disk_bytes: int | None = None
    """Free fetched views when their runs are done, and keep the data folder under this."""


def with_groups(options: Options, *others: object) -> Options:
    """Copy `options`, with the values of each group that one of `others` has too."""
    for group in (ModelOptions, CapOptions, ScheduleOptions, AgentOptions, SandboxOptions):
        for other in others:
            if isinstance(other, group):
                values = {each.name: getattr(other, each.name) for each in fields(group)}
                options = replace(options, **values)
    return options
