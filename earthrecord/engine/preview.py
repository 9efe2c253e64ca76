"""`--dry-run`: what is left to do, and what that is likely to take."""

from dataclasses import dataclass
from statistics import fmean

from earthrecord.agent.models import ModelEntry
from earthrecord.engine.options import EngineOptions
from earthrecord.engine.sandboxes import runs_at_once
from earthrecord.engine.state import StudyState
from earthrecord.engine.status import Spent
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import Run
from earthrecord.sandbox import SandboxSpec, choose_sandbox
from earthrecord.sandbox.choice import SandboxChoice


@dataclass(frozen=True)
class Part:
    """One model in one setting. What its runs to do will take is judged by its finished ones."""

    model: str
    setting: str
    done: int
    to_do: int
    tokens: float | None
    cost_usd: float | None
    working_time_s: float | None


@dataclass(frozen=True)
class Preview:
    parts: list[Part]
    missing_views: list[str]
    at_once: int
    spent: Spent
    comparability: str
    """Empty for a suite."""
    sandbox_problem: str | None


def preview(state: StudyState) -> Preview:
    parts, missing = [], state.missing
    for model in state.models:
        for setting in dict.fromkeys(key.setting for key in state.keys):
            done = [r for r in state.runs.values() if (r.model, r.setting) == (model.id, setting)]
            to_do = sum((key.model, key.setting) == (model.id, setting) for key in missing)
            parts.append(_part(model, setting, done, to_do))
    choice, problem = _try_sandbox(state.options) if state.view_states else (None, None)
    asked, quiet = state.options.max_samples, Progress(quiet=True)
    return Preview(
        parts,
        list(state.missing_views),
        runs_at_once(asked, choice, quiet, is_baseline=state.are_baselines),
        Spent.of(state.budget),
        state.work.notice(choice.conditions if choice else None, {}),
        problem,
    )


def _part(model: ModelEntry, setting: str, runs: list[Run], to_do: int) -> Part:
    def projected(values: list[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        if not to_do:
            return 0
        return to_do * fmean(known) if known else None

    def cost_usd(run: Run) -> float | None:
        if model.price:
            return model.price.of(run.tokens, run.cache_write_1h_tokens)
        return run.cost_usd

    metered = [run for run in runs if not run.replies_without_usage]
    return Part(
        model.name,
        setting,
        len(runs),
        to_do,
        projected([sum(run.tokens) for run in metered]),
        projected([cost_usd(run) for run in metered]),
        projected([run.working_time_s for run in runs]),
    )


def _try_sandbox(options: EngineOptions) -> tuple[SandboxChoice | None, str | None]:
    wanted = SandboxSpec(backend=options.sandbox, image=options.image, resources=options.resources)
    try:
        return choose_sandbox(wanted, build_image=False, progress=Progress(quiet=True)), None
    except PrerequisiteError:
        return None, "No sandbox is ready, so its limits are not known. Run `earthrecord doctor`."
