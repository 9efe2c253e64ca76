"""The one rule of whether a model's figures may stand beside the published ones.

`run` applies it to what a study is about to do, and `report` to what it did.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from earthrecord.data import Benchmark
from earthrecord.records import Conditions, RunLimits
from earthrecord.records.protocol import AGENT, AGENT_VERSION, BUILT_IN_AGENT, Protocol
from earthrecord.sandbox import Resources
from earthrecord.support.formatting import format_size, pluralize
from earthrecord.views.published import why_not_published


@dataclass(frozen=True)
class Comparability:
    """Whether a model can be ranked among the published ones, and with what reservations."""

    obstacles: list[str]
    """Why the model cannot be ranked. Empty if it can."""
    differences: list[str]
    """What a reader of its rank must know."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How one model's runs are made."""

    benchmark: Benchmark
    protocol: Protocol
    phrasing: str | None
    """Whose words the prompts are, unless they are the authors'."""
    questions_short_of_runs: int
    """The answerable ones that do not get three runs."""
    questions_have_changed: bool = False
    limits: Sequence[RunLimits | None]
    """None where they are not known."""
    sandboxes: Sequence[Conditions]
    has_unverified_views: bool
    shows_view_names: bool
    runs_with_fitted_images: int = 0


def comparability(setup: Setup) -> Comparability:
    """Compare a set-up with the published one.

    Asking for other questions, limits or resources is an obstacle. What a machine made of the
    published request is only a difference.
    """
    obstacles = list(dict.fromkeys(_obstacles(setup)))
    differences = list(dict.fromkeys(_differences(setup)))
    return Comparability(obstacles, differences)


def _obstacles(setup: Setup) -> Iterator[str]:
    if reason := why_not_published(setup.benchmark.folder):
        yield reason
    if setup.benchmark.refusals:
        yield "some lines of the benchmark cannot be used"
    if setup.questions_have_changed:
        yield "the questions have changed"
    if setup.questions_short_of_runs:
        yield (
            f"{pluralize(setup.questions_short_of_runs, 'answerable question')} without three runs"
        )
    for limits in setup.limits:
        if limits:
            yield from other_limits(limits)
        else:
            yield "its limits are not recorded"
    for name, published in Resources():
        if name != "work_bytes" and setup.protocol.get(f"sandbox {name}", published) != published:
            yield "it asked for other CPUs or memory than the published sandbox has"
    if not all(sandbox.isolated for sandbox in setup.sandboxes):
        yield "no sandbox, so the agent can reach the network and the references"


def other_limits(limits: RunLimits) -> Iterator[str]:
    """Describe each limit that is not the published one."""
    wordings = {
        "working_time_s": "{:,} s of working time, not {:,}",
        "messages": "{:,} messages, not {:,}",
        "tool_timeout_s": "{:,} s for a tool call, not {:,}",
        "tokens": "a limit of {:,} tokens a run",
        "cost_usd": "a limit of ${:g} a run",
        "compact_at_tokens": "compaction at {:,} tokens",
    }
    for name, published in RunLimits():
        if getattr(limits, name) != published:
            yield wordings[name].format(getattr(limits, name), published)


def _differences(setup: Setup) -> Iterator[str]:
    if version := setup.protocol.get(AGENT_VERSION):
        yield f"the agent {setup.protocol[AGENT]} {version}"
    elif setup.protocol.get(AGENT, BUILT_IN_AGENT) != BUILT_IN_AGENT:
        yield "an agent of its own"
    if setup.phrasing:
        yield setup.phrasing
    if setup.has_unverified_views:
        yield "views that were not checked against their checksums"
    if setup.shows_view_names:
        yield "views whose names the agent can read"
    if setup.runs_with_fitted_images:
        yield f"images were shrunk or dropped in {pluralize(setup.runs_with_fitted_images, 'run')}"
    for sandbox in setup.sandboxes:
        if sandbox.isolated:
            yield from _other_sandbox(sandbox)


def _other_sandbox(sandbox: Conditions) -> Iterator[str]:
    published = Resources()
    if not sandbox.environment.startswith("pinned:"):
        yield f"other packages than the pinned ones ({sandbox.environment})"
    if not sandbox.cpus:
        yield f"no limit of {published.cpus:g} CPUs"
    elif sandbox.cpus != published.cpus:
        yield f"{sandbox.cpus:g} CPUs, not {published.cpus:g}"
    if sandbox.memory_bytes != published.memory_bytes:
        size = format_size(sandbox.memory_bytes or 0, base=1024)
        published_size = format_size(published.memory_bytes or 0, base=1024)
        yield f"{size} of memory, not {published_size}"
