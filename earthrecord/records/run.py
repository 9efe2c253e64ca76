"""The record of a finished run, and of an attempt that a fault cut short."""

from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

Ending = Literal[
    "submitted",
    "time_limit",
    "message_limit",
    "token_limit",
    "cost_limit",
    "context_overflow",
    "refusal",
    "no_answer",
    "agent_error",
]
LIMIT_ENDINGS: tuple[Ending, ...] = ("time_limit", "message_limit", "token_limit", "cost_limit")


class RunKey(NamedTuple):
    model: str
    setting: str
    version: str
    question: str
    pass_: int

    def __str__(self) -> str:
        return f"{self.model} on {self.question} ({self.version}, {self.setting}) pass {self.pass_}"


class Tokens(NamedTuple):
    input: int = 0
    """Without those read from or written to the provider's cache."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def plus(self, other: "Tokens") -> "Tokens":
        return Tokens(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


def _is_unset(value: object) -> bool:
    return value is None


class RunLimits(BaseModel, frozen=True):
    """What ends a run or a tool call. The defaults are the published ones."""

    working_time_s: int = Field(default=3600, gt=0)
    """Leaves out waiting on rate limits and retries."""
    messages: int = Field(default=300, gt=0)
    tool_timeout_s: int = Field(default=1800, gt=0)
    tokens: int | None = Field(default=None, gt=0, exclude_if=_is_unset)
    """A run that has used so many, cached ones included, makes no further request."""
    cost_usd: float | None = Field(default=None, gt=0, allow_inf_nan=False, exclude_if=_is_unset)
    """Likewise."""
    compact_at_tokens: int | None = Field(default=None, gt=0, exclude_if=_is_unset)
    """The built-in loop has the model sum up a conversation that has grown beyond this."""


class Conditions(BaseModel, frozen=True):
    """The sandbox as it really was. A limit of None was not enforced."""

    backend: str
    isolated: bool
    environment: str
    """`pinned:<hash>` for ours, `deep-learning:<hash>` or `deep-learning-cuda:<hash>` for those
    with PyTorch, `image:<id>` for another image, and `host` for the host's Python."""
    host_system: bool = False
    """The shell and the system's other programs were the host's, and not an image's."""
    cpus: float | None = None
    memory_bytes: int | None = None
    processes: int | None = None
    work_bytes: int | None = None
    polled: tuple[str, ...] = ()
    """The limits held by polling and not by the kernel. They can be overshot for a moment."""


class ToolCall(BaseModel, frozen=True):
    """One call that a model made of a suite's tools."""

    name: str
    arguments: Any


class Keyed(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    model: str
    setting: str
    version: str
    question: str
    pass_: int = Field(alias="pass")

    @property
    def key(self) -> RunKey:
        return RunKey(self.model, self.setting, self.version, self.question, self.pass_)


class Run(Keyed, frozen=True):
    """A line of the authors' runs.jsonl, and more. It holds no score: those come on reading."""

    status: Literal["ok", "timeout"]
    answer: dict[str, Any] | None
    working_time_s: float | None = None
    tool_calls: int | None = None
    """Without the calls of `submit`."""
    messages: int | None = None
    image_views: int | None = None
    input_tokens: int | None = None
    """Without those read from or written to the provider's cache."""
    output_tokens: int | None = None

    ending: Ending
    reason: str | None = None
    """What the provider or the agent said of an ending without an answer."""
    answer_shortened: bool = False
    """The answer was too long or too deep to be stored whole."""
    model_time_s: float | None = None
    tool_time_s: float | None = None
    images_shrunk: int = 0
    images_dropped: int = 0
    """Left out of later requests, since the provider would have refused them."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of the cache writes that is kept for an hour, and costs more."""
    reasoning_tokens: int | None = None
    """The part of the output that the provider reported as reasoning."""
    cost_usd: float | None = None
    """None when no price is known, or a reply reported no usage."""
    replies: int | None = None
    """The model's. None, like `refused_submits`, in records of the first release."""
    replies_without_usage: int = 0
    repeated_requests: int = 0
    compactions: int = 0
    """How often Inspect shortened the conversation."""
    called_tools: bool | None = None
    """Whether any reply held a tool call. None if no tool was offered."""
    offered_tools: tuple[str, ...] | None = Field(default=None, exclude_if=_is_unset)
    """Only where a suite's servers gave the tools."""
    calls: tuple[ToolCall, ...] | None = Field(default=None, exclude_if=_is_unset)
    """Likewise. They are kept since they are scored."""
    refused_submits: int | None = None
    """Answers that did not fit the schema."""
    quoted_submits: int = 0
    """Those of them that would have fitted, had values like "2009" been read as JSON."""
    served_models: tuple[str, ...] = ()
    """The model ids that the server reported."""
    system_fingerprints: tuple[str, ...] = ()
    model_settings: dict[str, list[Any]] | None = None
    """The distinct values of each setting, such as `temperature`, in the requests as sent.

    A setting that was never sent is absent, and one that some requests lacked has None among its
    values: the provider's default then held. None if the requests could not be seen.
    """
    limits: RunLimits
    sandbox: Conditions | None = None
    memory_kills: int = 0
    """Processes of the agent that were killed for lack of memory."""
    view_name_hidden: bool | None = None
    """False if the view's name, and so its version, could be read inside the sandbox."""
    view_verified: bool | None = None
    """Whether the view had been checked against the checksums that came with it."""
    protocol_sha256: str | None = None
    """Names the file in `protocols/by-hash` that holds the protocol under which it was made."""
    question_sha256: str | None = None
    """The hash of the user message and the answer's schema."""
    view_sha256: str | None = None
    """The hash of the view's checksum list."""
    transcript: str | None = None
    """Relative to the study folder."""
    work: str | None = None
    """The archive of /work, if it was kept."""
    missing: dict[str, str] = {}
    """Why `transcript` or `work` could not be saved."""
    finished_at: str
    harness: dict[str, str] = {}
    """Versions of earthrecord and of Inspect."""

    @property
    def tokens(self) -> Tokens:
        return Tokens(
            self.input_tokens or 0,
            self.output_tokens or 0,
            self.cache_read_tokens,
            self.cache_write_tokens,
        )


class FaultRecord(Keyed, frozen=True):
    """An attempt that we or a provider failed. It is never scored, and the run is still to do."""

    cause: str
    called_off: bool = False
    """The study or its model was stopped, by a cap or by a wrong set-up."""
    tokens: Tokens = Tokens()
    cache_write_1h_tokens: int = 0
    cost_usd: float | None = None
    transcript: str | None = None
    finished_at: str

    @classmethod
    def now(cls, key: RunKey, cause: str, *, called_off: bool = False) -> "FaultRecord":
        return cls(**key._asdict(), cause=cause, called_off=called_off, finished_at=timestamp())


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
