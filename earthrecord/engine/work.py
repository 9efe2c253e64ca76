"""What the engine must know of a kind of work: its runs, their protocol and their jobs."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from earthrecord.agent.job import HostTool, Job
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.served_tools import ServedTools
from earthrecord.engine.own_agent import AgentChoice
from earthrecord.records import Conditions, Run, RunKey
from earthrecord.records.options import holds_headers
from earthrecord.records.protocol import MODEL_OPTIONS, Protocol
from earthrecord.sandbox import SandboxSpec
from earthrecord.views.opening import View


class Work(ABC):
    """EarthRecord's questions, a suite's items, a judge's verdicts or a verifier's task.

    Only `keys` and `job` must be written. The defaults suit work that needs no sandbox.
    """

    unit = "runs"
    """What the progress line counts."""
    is_earthrecord = False
    """`earthrecord report` passes over the study folders of any other work."""
    agent = AgentChoice()
    served_tools: ServedTools | None = None
    """The MCP servers that its runs use, with only the files that all of them see."""

    @abstractmethod
    def keys(self, model: ModelEntry) -> Iterable[RunKey]:
        """List the runs that the study should have of a model, in the order to do them."""

    @abstractmethod
    def job(self, key: RunKey, sandbox: SandboxSpec | None) -> Job:
        """Describe one attempt. Raise Fault if the run cannot be done for now.

        Args:
            sandbox: With the run's view and the agent's folder. None if it needs none, or if a
                cluster's worker will choose it.
        """

    def protocol(self, model: ModelEntry, conditions: Conditions | None) -> Protocol:
        """List what must stay the same for the model's runs to belong in one score.

        Args:
            conditions: Those of the sandbox, once it has been tried.
        """
        return {}

    def has_results(self, model: ModelEntry) -> bool:
        """Say whether anything but records binds the model to its stored protocol."""
        return False

    def changed_inputs(self, runs: Iterable[Run]) -> Iterable[str]:
        """Name the inputs that are no longer what these recorded runs were given."""
        return ()

    def check_ready(self, missing: Collection[RunKey]) -> None:
        """Raise, before anything is paid for, if these runs could not be done or scored."""
        return

    def view_of(self, key: RunKey) -> str | None:
        """Name the view that the run sees at /data, if it sees one."""
        return None

    @property
    def sites(self) -> Mapping[str, str]:
        """The site view of each view."""
        return {}

    def needs_sandbox(self, key: RunKey) -> bool:
        return bool(self.view_of(key) or self.served_tools) or self.agent.needs_sandbox

    def host_tool(
        self, sandbox: SandboxSpec | None, conditions: Conditions | None
    ) -> AbstractContextManager[HostTool | None]:
        """Provide a tool that runs outside the sandbox, for as long as the runs go on."""
        return nullcontext()

    def notice(self, conditions: Conditions | None, views: Mapping[str, View]) -> str:
        """Say what the user should know before the first request, if anything."""
        return ""

    def record_fields(self, run: Run) -> dict[str, object]:
        """Give the fields of a record that the runner cannot know."""
        return {}

    def is_right(self, run: Run) -> bool | None:
        """Score a run for the progress line. None where a single run has no such verdict."""
        return None


def model_protocol(model: ModelEntry) -> dict[str, Any]:
    """List what must stay the same of the model itself, in any kind of work."""
    options = model.options
    return {
        "model": model.model,
        "reasoning effort": model.reasoning_effort,
        MODEL_OPTIONS: {name: options[name] for name in options if not holds_headers(name)},
        # Apart, so that they extend the first release's studies, which left them out.
        "model headers": {name: options[name] for name in options if holds_headers(name)},
    }
