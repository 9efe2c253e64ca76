"""What passes between the coordinator and a worker. No reference and no key is among it."""

from dataclasses import dataclass, field

from earthrecord.agent.job import Job
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.served_tools import ServedTools
from earthrecord.download.fetcher import Origin
from earthrecord.engine.options import EngineOptions
from earthrecord.records import Conditions, FaultRecord, Run

SLOTS = "sandboxes"
"""The Dask resource by which a worker says how many runs it holds."""


@dataclass(frozen=True)
class WorkerSetup:
    channel: str
    """The name of the Dask queue to the coordinator."""
    models: list[ModelEntry]
    options: EngineOptions
    agent_identity: str
    views: list[str]
    origin: Origin | None
    served_tools: ServedTools | None = None


@dataclass(frozen=True)
class Capacity:
    slots: int
    is_declared: bool
    conditions: Conditions | None
    views: set[str]


@dataclass(frozen=True)
class JobRequest:
    job: Job
    """Without its sandbox, which is the worker's to choose."""
    view: str
    view_sha256: str | None


@dataclass(frozen=True)
class JobResult:
    record: Run | FaultRecord
    transcript: bytes | None = None
    work: bytes | None = None
    error: Exception | None = None
    """What must stop the whole study."""
    setup_problem: str | None = None
    """What must stop the run's model."""
    missing: dict[str, str] = field(default_factory=dict)
    """Why there is no `transcript` or no `work`."""
