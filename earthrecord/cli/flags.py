"""The flags that several commands share. Each group is declared once, with what it becomes."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, overload

from typer import Argument, Option

from earthrecord.errors import InputError
from earthrecord.support.quantities import parse_size

if TYPE_CHECKING:
    from earthrecord.agent.models import ModelEntry
    from earthrecord.engine.options import (
        AgentOptions,
        CapOptions,
        ModelOptions,
        SandboxOptions,
        ScheduleOptions,
    )
    from earthrecord.sandbox import Resources

ALL_VERSIONS = "original,altered,placebo"

model_option = partial(Option, rich_help_panel="The model")
money_option = partial(Option, rich_help_panel="Money")
schedule_option = partial(Option, rich_help_panel="Where and how fast")
agent_option = partial(Option, rich_help_panel="The agent and its prompt")
sandbox_option = partial(Option, rich_help_panel="The sandbox and its limits")

DataDir = Annotated[Path, Option(metavar="FOLDER", help="The benchmark's folder.")]
Out = Annotated[Path, Option(metavar="FOLDER", help="The study folder, where runs are kept.")]
Ids = Annotated[str | None, Option(metavar="ID,...", help="Only these questions.  [default: all]")]
Versions = Annotated[
    str, Option(metavar="NAME,...", help="Which of original, altered and placebo.")
]
Paths = Annotated[
    list[Path] | None,
    Argument(
        metavar="PATH",
        help="Study folders, runs.jsonl(.gz) files or Inspect logs.  [default: results]",
    ),
]
Labels = Annotated[Path, Option(metavar="FOLDER", help="Where the sheets of coded runs are.")]
Model = Annotated[
    str, Option("--model", metavar="NAME", help="An Inspect model, or a name from models.yaml.")
]
Judge = Annotated[str | None, Option(metavar="MODEL", help="A model that gives the verdicts.")]
Config = Annotated[
    Path | None, model_option(metavar="FILE", help="A models.yaml in place of the built-in one.")
]
MaxSamples = Annotated[
    int | None, schedule_option(metavar="N", min=1, help="Runs at once.  [default: suits the host]")
]
Backend = Annotated[
    str,
    sandbox_option(
        "--sandbox",
        metavar="NAME",
        help="docker, bubblewrap, apptainer, none (no isolation), or auto: the first that works.",
    ),
]
Gpus = Annotated[
    str | None, sandbox_option(metavar="all|N", help="NVIDIA GPUs, with Docker or Apptainer.")
]


@dataclass(frozen=True)
class ProviderFlags:
    """What is needed to reach a model."""

    config: Config = None
    reasoning_effort: Annotated[
        str | None, model_option(metavar="LEVEL", help="Such as low, medium or high.")
    ] = None
    model_arg: Annotated[
        list[str] | None,
        model_option("--model-arg", "-M", metavar="KEY=VALUE", help="For Inspect's provider."),
    ] = None

    def entries(self, names: list[str]) -> list["ModelEntry"]:
        """Find the named models, and apply the flags to each."""
        from earthrecord.agent.models import resolve_models

        entries = resolve_models([name for text in names for name in split(text)], self.config)
        changes = {"reasoning_effort": self.reasoning_effort} if self.reasoning_effort else {}
        added = {k: _typed(v) for k, v in key_values(self.model_arg, "--model-arg").items()}
        return [e.changed(e.name, **changes, model_args=e.model_args | added) for e in entries]

    def entry(self, name: str) -> "ModelEntry":
        entry, *others = self.entries([name])
        if others:
            raise InputError("This command takes one model at a time.")
        return entry


@dataclass(frozen=True)
class ModelFlags(ProviderFlags):
    """Also what is needed to record its runs."""

    name: Annotated[
        str | None, model_option("--name", metavar="NAME", help="Record its runs under this name.")
    ] = None
    server_wait: Annotated[
        float, model_option(metavar="SECONDS", min=0, help="Wait for a server that is starting.")
    ] = 120
    price: Annotated[
        str | None,
        money_option(
            metavar="IN,OUT",
            help="Dollars for a million tokens. Cache reads and writes may follow.",
        ),
    ] = None

    def entries(self, names: list[str]) -> list["ModelEntry"]:
        from earthrecord.agent.models import Price

        entries = super().entries(names)
        if len(entries) > 1 and (self.name or self.price):
            raise InputError("--name and --price suit one model. For several, use a models.yaml.")
        changes: dict[str, object] = {}
        if self.name:
            changes |= {"name": self.name, "record_as": self.name}
        if self.price:
            changes["price"] = Price.parse(self.price)
        return [entry.changed(entry.name, **changes) for entry in entries]

    def options(self) -> "ModelOptions":
        from earthrecord.engine.options import ModelOptions

        return ModelOptions(config=self.config, server_wait_s=self.server_wait)


@dataclass(frozen=True)
class CapFlags:
    max_cost: Annotated[
        float | None,
        money_option(metavar="DOLLARS", help="A cap on the whole study, across resumes."),
    ] = None
    max_tokens: Annotated[
        int | None,
        money_option(metavar="N", help="A cap on the whole study, cached tokens included."),
    ] = None

    def options(self) -> "CapOptions":
        from earthrecord.engine.options import CapOptions

        return CapOptions(max_cost_usd=self.max_cost, max_tokens=self.max_tokens)


@dataclass(frozen=True)
class ScheduleFlags:
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what is left, and its likely cost and time.")
    ] = False
    redo: Annotated[
        str | None,
        Option(
            metavar="ENDING,...",
            help="After a repair, repeat the runs with this ending, such as context_overflow.",
        ),
    ] = None
    max_samples: MaxSamples = None
    shard: Annotated[
        str | None, schedule_option(metavar="I/N", help="Only this part, counted from 1.")
    ] = None
    cluster: Annotated[
        str | None,
        schedule_option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
    ] = None

    def options(self) -> "ScheduleOptions":
        from earthrecord.engine.options import ScheduleOptions

        return ScheduleOptions(
            max_samples=self.max_samples,
            redo=split(self.redo) or (),
            shard=None if self.shard is None else _parse_shard(self.shard),
            cluster=self.cluster,
        )


@dataclass(frozen=True)
class AgentFlags:
    agent: Annotated[
        str | None,
        agent_option(
            metavar="NAME",
            help="claude-code, codex, gemini-cli or mini-swe-agent, each with an optional "
            "@VERSION; or FILE.py:NAME, your Inspect agent or solver.",
        ),
    ] = None
    agent_command: Annotated[
        str | None, agent_option(metavar="COMMAND", help="Your agent, as a program in the sandbox.")
    ] = None
    agent_dir: Annotated[
        Path | None, agent_option(metavar="FOLDER", help="Shown read-only at /agent.")
    ] = None
    agent_settings: Annotated[
        str,
        agent_option(
            metavar="study|agent", help="Whose temperature and effort hold, if a program sets any."
        ),
    ] = "study"

    def options(self) -> "AgentOptions":
        from earthrecord.engine.options import AgentOptions

        return AgentOptions(
            agent=self.agent,
            agent_command=self.agent_command,
            agent_dir=self.agent_dir,
            agent_settings=self.agent_settings,
        )


@dataclass(frozen=True)
class SandboxFlags:
    sandbox: Backend = "auto"
    image: Annotated[
        str | None,
        sandbox_option(
            metavar="TAG",
            help="A Docker image; `deep-learning[-cuda]`; or `host`, for this Python's packages.",
        ),
    ] = None

    def options(self, gpus: str | None = None) -> "SandboxOptions":
        from earthrecord.engine.options import SandboxOptions

        return SandboxOptions(sandbox=self.sandbox, image=self.image, gpus=gpus)


@dataclass(frozen=True)
class ResourceFlags:
    cpus: Annotated[float, sandbox_option(metavar="N", min=0.01, help="CPUs of each sandbox.")] = 4
    memory: Annotated[str, sandbox_option(metavar="SIZE", help="Memory of each sandbox.")] = "24G"
    work_size: Annotated[
        str, sandbox_option(metavar="SIZE", help="The most that /work may hold.")
    ] = "50G"

    def resources(self) -> "Resources":
        from earthrecord.sandbox import Resources

        memory_bytes, work_bytes = parse_memory(self.memory), parse_work_size(self.work_size)
        return Resources(cpus=self.cpus, memory_bytes=memory_bytes, work_bytes=work_bytes)


def parse_memory(text: str) -> int:
    return _size_of_at_least(text, "64M", "--memory")


def parse_work_size(text: str) -> int:
    return _size_of_at_least(text, "1M", "--work-size")


@overload
def split(text: str) -> list[str]: ...
@overload
def split(text: None) -> None: ...
def split(text: str | None) -> list[str] | None:
    """Split a comma-separated list into its items."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def key_values(texts: list[str] | None, flag: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or ()]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, not {key!r}.")
    return {key: value for key, _, value in pairs}


def _size_of_at_least(text: str, least: str, flag: str) -> int:
    size_bytes = parse_size(text, base=1024)
    if size_bytes < parse_size(least, base=1024):
        raise InputError(f"A sandbox needs at least {flag} {least}. Mind the unit.")
    return size_bytes


def _parse_shard(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and int(count)):
        raise InputError(f"--shard takes I/N, such as 3/8, not {text!r}.")
    return int(number), int(count)


def _typed(value: str) -> object:
    """Read a value as JSON, or else as text."""
    try:
        return json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return value
