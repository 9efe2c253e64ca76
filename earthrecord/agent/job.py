"""What the runner takes and gives back. It knows no benchmark and no reference."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic import BaseModel

from earthrecord.records import FaultRecord, Run, RunKey, RunLimits
from earthrecord.sandbox import SandboxSpec

ToolName = Literal["bash", "python", "text_editor", "view_image"]


class Brief(BaseModel, frozen=True):
    """All that the agent is told and given."""

    system_prompt: str
    user_message: str
    tools: tuple[ToolName, ...]
    answer_schema: dict[str, Any]
    """JSON Schema of the arguments of `submit`."""

    @property
    def question_sha256(self) -> str:
        asked = json.dumps([self.user_message, self.answer_schema])
        return hashlib.sha256(asked.encode()).hexdigest()


class Job(BaseModel, frozen=True):
    """One attempt at one run. It can be sent to another process as JSON."""

    key: RunKey
    brief: Brief
    limits: RunLimits = RunLimits()
    sandbox: SandboxSpec | None = None


@dataclass(frozen=True)
class Outcome:
    job: Job
    record: Run | FaultRecord
    transcript: Path | None
    """An Inspect log in a temporary folder, to be moved or copied at once."""


class Feed(Protocol):
    """Decides which jobs the runner gets, and keeps what comes of them."""

    def next_job(self) -> Job | None:
        """Asked whenever there is room. The runner ends on None with no job in flight."""

    def finished(self, outcome: Outcome) -> None: ...
