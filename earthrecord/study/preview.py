"""`run --dry-run`: what is left to do, and what that is likely to take."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from earthrecord.agent.models import ModelEntry
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import Run
from earthrecord.sandbox import SandboxSpec, choose_sandbox
from earthrecord.sandbox.backends import Choice
from earthrecord.study.comparable import comparability_notice
from earthrecord.study.options import StudyOptions
from earthrecord.study.result import Spent
from earthrecord.study.sandboxes import runs_at_once
from earthrecord.study.standing import Standing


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
    sandbox_problem: str | None


def preview_study(
    models: Iterable[str | ModelEntry], options: StudyOptions | None = None
) -> Preview:
    """Needs no key, asks no model, and writes nothing to the study."""
    standing = Standing(models, options := options or StudyOptions())
    parts = []
    for result in standing.results:
        to_do = Counter(key.setting for key in result.missing)
        runs = defaultdict(list)
        for run in result.runs.values():
            runs[run.setting].append(run)
        for setting in dict.fromkeys(item.setting for item in standing.plan.items):
            parts.append(_part(result.model, setting, runs[setting], to_do[setting]))
    choice, problem = _try_sandbox(options) if standing.view_states else (None, None)
    standing.budget.update()
    return Preview(
        parts,
        list(standing.missing_views),
        runs_at_once(
            options.max_samples, choice, Progress(quiet=True), is_baseline=standing.are_baselines
        ),
        Spent(standing.budget.tokens, standing.budget.cost_usd),
        comparability_notice(standing, choice.conditions if choice else None, {}),
        problem,
    )


def _part(model: ModelEntry, setting: str, runs: list[Run], to_do: int) -> Part:
    def projected(values: list[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return to_do * fmean(known) if known else None if to_do else 0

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


def _try_sandbox(options: StudyOptions) -> tuple[Choice | None, str | None]:
    wanted = SandboxSpec(backend=options.sandbox, image=options.image, resources=options.resources)
    try:
        return choose_sandbox(wanted, build_image=False, progress=Progress(quiet=True)), None
    except PrerequisiteError:
        return None, "No sandbox is ready, so its limits are not known. Run `earthrecord doctor`."
