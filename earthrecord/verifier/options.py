"""What a user asks of a run, and what the task fills in."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from earthrecord.files import StrPath
from earthrecord.sandbox import Resources
from earthrecord.study import StudyOptions
from earthrecord.verifier.task import Task


@dataclass(frozen=True, kw_only=True)
class VerifierOptions:
    """None takes what task.toml says. The other fields are as in `StudyOptions`."""

    out: StrPath = "results"
    """The task has a study of its own, in its folder verifier/TASK."""
    budget_s: int | None = None
    max_calls: int | None = None
    pipeline_timeout_s: int | None = None
    cpus: float | None = None
    memory_bytes: int | None = None
    work_bytes: int | None = None
    gpus: str | None = None
    image: str | None = None
    sandbox: str = "auto"
    build_image: bool = True
    messages: int = 10_000
    finish: bool = False
    """Give the agent no more time, and test its best pipeline so far."""
    agent: str | None = None
    agent_command: str | None = None
    agent_dir: StrPath | None = None
    config: StrPath | None = None
    max_cost_usd: float | None = None
    max_tokens: int | None = None
    server_wait_s: float = 120


def settled(options: VerifierOptions, task: Task) -> VerifierOptions:
    config, machine = task.config, task.config.environment
    defaults: dict[str, Any] = {
        "budget_s": round(config.agent.timeout_sec),
        "max_calls": task.facts.max_calls,
        "pipeline_timeout_s": round(config.verifier.timeout_sec),
        "cpus": machine.cpus,
        "memory_bytes": machine.memory_mb << 20,
        "work_bytes": machine.storage_mb << 20,
        "gpus": str(machine.gpus) if machine.gpus else None,
        "image": machine.docker_image,
    }
    return replace(options, **{n: v for n, v in defaults.items() if getattr(options, n) is None})


def study_options(options: VerifierOptions, task: Path, out: Path) -> StudyOptions:
    sizes = {name: getattr(options, name) for name in ("cpus", "memory_bytes", "work_bytes")}
    shared = {f.name for f in fields(options)} & {f.name for f in fields(StudyOptions)} - {"out"}
    return StudyOptions(
        data_dir=task,
        out=out,
        resources=Resources(**{name: size for name, size in sizes.items() if size}),
        max_samples=1,
        **{name: getattr(options, name) for name in shared},
    )
