"""What a user asks of a run, and what the task fills in."""

from dataclasses import dataclass, replace
from pathlib import Path

from earthrecord.engine.options import (
    AgentOptions,
    CapOptions,
    EngineOptions,
    ModelOptions,
    SandboxOptions,
    with_groups,
)
from earthrecord.sandbox import Resources
from earthrecord.sandbox.deep_learning import IMAGES
from earthrecord.support.files import StrPath
from earthrecord.verifier.task import Task

COMPACT_AT_TOKENS = 100_000


@dataclass(frozen=True, kw_only=True)
class VerifierOptions(ModelOptions, CapOptions, AgentOptions, SandboxOptions):
    """The limits of an agent's run. A limit, image or number of GPUs of None is from task.toml."""

    out: StrPath = "results"
    """The task has a study of its own, in its folder verifier/TASK."""
    budget_s: int | None = None
    max_calls: int | None = None
    pipeline_timeout_s: int | None = None
    cpus: float | None = None
    memory_bytes: int | None = None
    work_bytes: int | None = None
    messages: int = 10_000
    compact_at_tokens: int | None = None
    """When the built-in loop sums up its context, and 0 for never.

    None is `COMPACT_AT_TOKENS`, or for a run that has begun, whatever it began with.
    """
    finish: bool = False
    """Give the agent no more time, and test its best pipeline so far."""


def with_task_defaults(options: VerifierOptions, task: Task) -> VerifierOptions:
    """Fill in from task.toml whatever the options leave as None."""
    config, machine = task.config, task.config.environment
    defaults = VerifierOptions(
        budget_s=round(config.agent.timeout_sec),
        max_calls=task.facts.max_calls,
        pipeline_timeout_s=round(config.verifier.timeout_sec),
        cpus=machine.cpus,
        memory_bytes=machine.memory_mb << 20,
        work_bytes=machine.storage_mb << 20,
        gpus=str(machine.gpus) if machine.gpus else None,
        image=machine.docker_image,
    )
    given = {name: value for name, value in vars(options).items() if value is not None}
    filled = replace(defaults, **given)
    if task.facts.encoder and not filled.image:
        return replace(filled, image=IMAGES["cuda" if filled.gpus else "cpu"])
    return filled


def engine_options(options: VerifierOptions, task: Path, out: Path) -> EngineOptions:
    """Make the options of the task's study. No sandbox may see the rest of the `task` folder."""
    sizes = {name: getattr(options, name) for name in ("cpus", "memory_bytes", "work_bytes")}
    resources = Resources(**{name: size for name, size in sizes.items() if size})
    base = EngineOptions(data_dir=task, out=out, resources=resources, max_samples=1)
    return with_groups(base, options)
