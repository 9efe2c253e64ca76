"""What `study_status` gives. The names of the fields are the keys of the command's JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any

from earthrecord.records.live import ProcessState


@dataclass(frozen=True)
class ScoreSoFar:
    """Counts over the finished runs of one setting and version. They are not a result."""

    setting: str
    version: str
    runs: int
    """At answerable questions."""
    right: int
    k: int
    """That of pass^k: 3, unless fewer passes were asked for."""
    questions: int
    """The answerable ones that have k runs."""
    solved: float
    """A question with more than k runs adds the chance that k of them are all right."""
    insufficient_evidence_runs: int
    insufficient_evidence_right: int


@dataclass
class ModelStatus:
    model: str
    work: str | None = None
    """The folder and the kind of its runs, unless those are at EarthRecord's questions."""
    done: int = 0
    planned: int | None = None
    """The runs that are done or have been asked for. None if the study does not say."""
    running: int = 0
    tokens: int = 0
    """With those of faults, of killed runs and of the runs in flight."""
    requests_without_usage: int = 0
    cost_usd: float | None = 0.0
    """None if that of any request is not known."""
    faults: int = 0
    called_off: int = 0
    """Attempts that a cap or a wrong set-up stopped."""
    last_fault: str | None = field(default=None, repr=False)
    scores_so_far: list[ScoreSoFar] = field(default_factory=list)


@dataclass(frozen=True)
class ProcessStatus:
    study: str
    host: str
    pid: int
    state: ProcessState


@dataclass(frozen=True)
class RunStatus:
    """A run that has begun and has no record, as it was last heard of."""

    model: str
    setting: str
    version: str
    question: str
    pass_: int
    state: ProcessState
    """That of its process, or `silent` if its worker is."""
    host: str
    pid: int
    worker: str | None
    elapsed_s: float
    turn: int
    """The number of the model's replies."""
    tokens: int
    last_tool: str | None
    last_command: str | None = field(repr=False)  # it may quote the question


@dataclass(frozen=True)
class StudyStatus:
    models: list[ModelStatus]
    processes: list[ProcessStatus]
    runs_in_flight: list[RunStatus]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Give all of it as plain values."""
        return asdict(self, dict_factory=lambda pairs: {k.rstrip("_"): v for k, v in pairs})
