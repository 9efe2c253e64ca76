"""What the runner takes and gives back. It knows no benchmark and no reference."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic import BaseModel, Field

from earthrecord.agent.served_tools import ServedTools
from earthrecord.records import FaultRecord, Run, RunKey, RunLimits
from earthrecord.records.ledger import Spending
from earthrecord.records.live import Activity
from earthrecord.sandbox import Sandbox, SandboxSpec

AGENT_FOLDER = "/agent"

ToolName = Literal["bash", "python", "text_editor", "view_image"]


class Brief(BaseModel, frozen=True):
    """All that the agent is told and given."""

    system_prompt: str
    user_message: str = Field(repr=False)
    tools: tuple[ToolName, ...]
    answer_schema: dict[str, Any] | None = Field(repr=False)
    """JSON Schema of the arguments of `submit`. With None, the first reply is the answer."""
    images: tuple[str, ...] = Field(default=(), repr=False)
    """Data URLs, which come before the user message."""

    @property
    def question_sha256(self) -> str:
        asked = json.dumps([self.user_message, self.answer_schema])
        return hashlib.sha256(asked.encode()).hexdigest()

    def digest(self, salt: str = "") -> str:
        """Hash what the model reads. Stored verdicts are named by this, so it must not change."""
        names = ("system_prompt", "user_message", "tools", "answer_schema", "images")
        dump = self.model_dump()
        content = {name: dump[name] for name in names}
        return hashlib.sha256(ascii((salt, content)).encode()).hexdigest()[:24]


class OwnAgent(BaseModel, frozen=True):
    """In place of the built-in loop: a name in a Python file, or a program in the sandbox."""

    file: Path | None = None
    name: str | None = None
    command: str | None = None
    named: str | None = None
    """One of the table of named agents. The sandbox must show its package."""
    keeps_settings: bool = False
    """The temperature, effort and the like that a program asks for go above the model's."""

    @property
    def is_program(self) -> bool:
        return bool(self.command or self.named)


class Job(BaseModel, frozen=True):
    """One attempt at one run. It can be sent to another process as JSON."""

    key: RunKey
    brief: Brief
    descriptions: dict[str, str] = {}
    """Of the tools and their arguments, in place of ours. See `agent.phrasing`."""
    limits: RunLimits = RunLimits()
    sandbox: SandboxSpec | None = None
    agent: OwnAgent | None = None
    served_tools: ServedTools | None = None
    keep_work: bool = False
    needs_answer: bool = False
    """An ending without a valid answer is a fault, as it is for a judge."""


@dataclass(frozen=True)
class Outcome:
    """What came of one attempt."""

    job: Job
    record: Run | FaultRecord
    transcript: Path | bytes | None
    """An Inspect log. A file is in a temporary folder, and must be moved or copied at once."""
    work: Path | bytes | None = None
    """Likewise, the archive of /work."""
    setup_problem: str | None = None
    """Why the job's model can do no more runs, and the remedy."""
    missing: Mapping[str, str] = field(default_factory=dict)
    """Why there is no `transcript`, or no `work` although the job asked for it."""


class HostTool(Protocol):
    """Serves a job one tool that runs outside its sandbox. All calls but `tick` may block."""

    tool_name: str
    tool_description: str
    tool_parameters: Mapping[str, str]
    """What each means. All are optional, and text."""

    def begin(self, sandbox: Sandbox) -> None: ...

    def tick(self, working_s: float) -> None:
        """Take note of the attempt's working time so far. This is called several times a second."""

    def call(self, sandbox: Sandbox, arguments: Mapping[str, str]) -> str:
        """Do what the agent asks. An error raised here is a fault, and is not shown to it."""

    def end(self, sandbox: Sandbox) -> None:
        """Finish after the agent has ended, while its sandbox is still there."""


class Feed(Protocol):
    """Decides which jobs the runner gets, and keeps what comes of them."""

    def next_job(self) -> Job | None:
        """Give a job if one can start. This is asked whenever there is room for one."""

    @property
    def is_exhausted(self) -> bool:
        """No job will come, unless one in flight comes back."""

    def ended(self, job: Job, run: Run) -> None:
        """Save the record at once. `finished` follows, when its files have been made."""

    def finished(self, outcome: Outcome) -> None: ...

    def allows_request(self) -> bool:
        """Say whether a request may be sent. After the first no, the feed is stopped."""

    @property
    def is_stopped(self) -> bool:
        """The runs in flight are to be called off. It is asked often."""

    def spent(self, spending: Spending) -> None:
        """Enter a request that was answered, or that reported tokens."""

    def active(self, activities: Mapping[RunKey, Activity]) -> None:
        """Take the news of the runs in flight, which comes each second. It must not block."""

    def note(self, text: str) -> None: ...
