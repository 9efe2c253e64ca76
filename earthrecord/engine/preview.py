"""`--dry-run`: what is left to do, and what that is likely to take."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from earthrecord.agent.models import ModelEntry
from earthrecord.engine.estimates import (
    UNKNOWN,
    Estimate,
    PastRun,
    Range,
    from_other_runs,
    from_own_runs,
)
from earthrecord.engine.options import EngineOptions
from earthrecord.engine.sandboxes import runs_at_once
from earthrecord.engine.state import StudyState
from earthrecord.engine.status import Spent
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import RunLimits
from earthrecord.sandbox import SandboxSpec, choose_sandbox
from earthrecord.sandbox.choice import SandboxChoice


@dataclass(frozen=True)
class Part:
    """One model in one setting, and what its runs to do will take.

    `tokens`, `cost_usd` and `working_time_s` are None where only a range, or nothing, is known.
    """

    model: str
    setting: str
    done: int
    to_do: int
    tokens: float | None
    cost_usd: float | None
    working_time_s: float | None
    estimate: Estimate | None = None
    """The same as ranges. None if nothing is left, or no run exists to judge by."""


@dataclass(frozen=True)
class Preview:
    parts: list[Part]
    missing_views: list[str]
    at_once: int
    spent: Spent
    comparability: str
    """Empty for a suite."""
    sandbox_problem: str | None
    prices: list[str] = field(default_factory=list)
    """A sentence for each model: its price and the source of that, or why it has none."""
    caveats: list[str] = field(default_factory=list)
    """What a reader of the estimates must know."""


def preview(
    state: StudyState, published: Iterable[PastRun] = (), limits: RunLimits | None = None
) -> Preview:
    """Count and estimate the runs that are left.

    Args:
        published: Runs from elsewhere. They are read only if a model has none of its own.
        limits: Those of the runs to do.
    """

    @cache
    def other_runs() -> list[PastRun]:
        return [*map(PastRun.of, state.folder.runs()), *published]

    parts, missing = [], state.missing
    for model in state.models:
        for setting in dict.fromkeys(key.setting for key in state.keys):
            scope = (model.id, setting)
            done = sum((key.model, key.setting) == scope for key in state.runs)
            to_do = [key for key in missing if (key.model, key.setting) == scope]
            own = [PastRun.of(run) for run in state.recorded[model.id] if run.setting == setting]
            estimate = None
            if to_do and own:
                estimate = from_own_runs(model, own, len(to_do))
            elif to_do and not model.is_baseline:
                others = (run for run in other_runs() if run.key.setting == setting)
                estimate = from_other_runs(model, others, to_do, limits)
            parts.append(_part(model, setting, done, len(to_do), estimate))
    needs_sandbox = state.view_states or state.work.served_tools
    choice, problem = _try_sandbox(state.options) if needs_sandbox else (None, None)
    asked, quiet = state.options.max_samples, Progress(quiet=True)
    return Preview(
        parts,
        list(state.missing_views),
        runs_at_once(asked, choice, quiet, is_baseline=state.are_baselines),
        Spent.of(state.budget),
        state.work.notice(choice.conditions if choice else None, {}),
        problem,
        state.budget.price_lines(),
        list(_caveats(parts, state)),
    )


def _part(
    model: ModelEntry, setting: str, done: int, to_do: int, estimate: Estimate | None
) -> Part:
    def single(value: Range | None) -> float | None:
        if not to_do:
            return 0
        return value.low if value and value.low == value.high else None

    known = estimate or UNKNOWN
    tokens, cost_usd, working_time_s = map(
        single, (known.tokens, known.cost_usd, known.working_time_s)
    )
    return Part(model.name, setting, done, to_do, tokens, cost_usd, working_time_s, estimate)


def _caveats(parts: list[Part], state: StudyState) -> Iterator[str]:
    """Say how far the estimates can be trusted, and how to get better ones."""
    estimates = [part.estimate for part in parts if part.to_do]
    pilot = "--sample 10" if state.work.is_earthrecord else "--limit 20"
    uses_published = any(each and each.uses_published for each in estimates)
    if uses_published:
        yield (
            "The published runs do not state their cached tokens, so tokens and cost may be well "
            "above the range."
        )
    if any(each and not each.is_own for each in estimates):
        yield (
            "Another model or agent may need far more or less. "
            f"A pilot, such as {pilot}, measures it."
        )
    if None in estimates:
        yield f"What is unknown can be estimated once some runs exist, as from {pilot}."
        if state.work.is_earthrecord and not (uses_published or state.are_baselines):
            yield "`earthrecord download --published` fetches runs for a first estimate."


def _try_sandbox(options: EngineOptions) -> tuple[SandboxChoice | None, str | None]:
    wanted = SandboxSpec(backend=options.sandbox, image=options.image, resources=options.resources)
    try:
        return choose_sandbox(wanted, build_image=False, progress=Progress(quiet=True)), None
    except PrerequisiteError:
        return None, "No sandbox is ready, so its limits are not known. Run `earthrecord doctor`."
