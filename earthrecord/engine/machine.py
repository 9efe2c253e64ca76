"""This machine, made ready to run: its models connected and its sandbox tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from earthrecord.agent.job import Feed, HostTool
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.served_tools import ServedTools
from earthrecord.engine.options import EngineOptions
from earthrecord.engine.own_agent import AgentChoice
from earthrecord.engine.sandboxes import prepare_sandbox, runs_at_once
from earthrecord.engine.tool_servers import prepare_servers
from earthrecord.progress import Progress
from earthrecord.records import Conditions
from earthrecord.sandbox import SandboxSpec
from earthrecord.views.opening import View

if TYPE_CHECKING:
    from earthrecord.agent.meter import MeteredModel


@dataclass(frozen=True)
class Machine:
    models: "dict[str, MeteredModel]"
    spec: SandboxSpec | None
    conditions: Conditions | None
    at_once: int

    def run(self, feed: Feed, host_tool: HostTool | None = None) -> None:
        from earthrecord.agent.runner import run_jobs

        run_jobs(feed, self.models, self.at_once, host_tool)


def prepare_machine(
    entries: Sequence[ModelEntry],
    options: EngineOptions,
    agent: AgentChoice,
    views: Mapping[str, View],
    progress: Progress,
    *,
    needs_sandbox: bool,
    served_tools: ServedTools | None = None,
) -> Machine:
    """Connect the models, without a request, and choose a sandbox if one is needed."""
    from earthrecord.agent.connect import connect
    from earthrecord.agent.loops import load_agent

    models = {entry.id: connect(entry, options.server_wait_s) for entry in entries}
    if agent.own and agent.own.file:
        load_agent(agent.own)
    are_baselines = not agent.own and all(entry.is_baseline for entry in entries)
    choice = None
    if needs_sandbox or agent.needs_sandbox or served_tools:
        choice = prepare_sandbox(options, views, progress, agent.mounts, trusted_code=are_baselines)
        if served_tools:
            prepare_servers(served_tools, choice.spec, Path(options.data_dir), progress)
    at_once = runs_at_once(options.max_samples, choice, progress, is_baseline=are_baselines)
    spec, conditions = (choice.spec, choice.conditions) if choice else (None, None)
    return Machine(models, spec, conditions, at_once)
