"""`earthrecord run`."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from earthrecord.cli.flags import (
    AgentFlags,
    CapFlags,
    DataDir,
    ModelFlags,
    Out,
    ResourceFlags,
    SandboxFlags,
    ScheduleFlags,
    agent_option,
    money_option,
    sandbox_option,
    schedule_option,
    split,
)
from earthrecord.cli.output import print_blocks, resumable
from earthrecord.errors import InputError
from earthrecord.support.quantities import parse_size

if TYPE_CHECKING:
    from earthrecord.records import RunLimits

_question_option = partial(Option, rich_help_panel="Which runs")

Models = Annotated[
    list[str],
    Option(
        "--model",
        "--models",
        metavar="NAME,...",
        help="An Inspect model (openai/gpt-6-sol), a name from models.yaml ('Opus 5.5'), "
        "baseline/naive, baseline/careful, or all.",
    ),
]


@dataclass(frozen=True)
class QuestionFlags:
    ids: Annotated[
        str | None, _question_option(metavar="ID,...", help="Only these questions.  [default: all]")
    ] = None
    available: Annotated[
        bool, _question_option("--available", help="Only the questions whose views are here.")
    ] = False
    sample: Annotated[
        int | None,
        _question_option(metavar="N", min=1, help="A pilot of N questions, across the tasks."),
    ] = None
    seed: Annotated[int, _question_option(metavar="N", help="Of the draw of --sample.")] = 0
    versions: Annotated[
        str, _question_option(metavar="NAME,...", help="Which of original, altered and placebo.")
    ] = "original"
    setting: Annotated[
        str, _question_option(metavar="NAME", help="record, no_image or closed_book.")
    ] = "record"
    full: Annotated[
        bool,
        _question_option("--full", help="The published protocol: record, pairs and closed book."),
    ] = False
    with_no_image: Annotated[
        bool,
        _question_option("--with-no-image", help="Add recognition questions without the viewer."),
    ] = False
    passes: Annotated[int, _question_option(metavar="N", min=1, help="Runs of each question.")] = 3


@dataclass(frozen=True)
class FetchFlags:
    fetch: Annotated[bool, schedule_option("--fetch", help="Fetch each view when needed.")] = False
    source: Annotated[
        str | None,
        schedule_option(metavar="REPO|FOLDER", help="Where to fetch from, as for `download`."),
    ] = None
    max_disk: Annotated[
        str | None, schedule_option(metavar="SIZE", help="Free fetched views, and stay under this.")
    ] = None


@dataclass(frozen=True)
class PromptFlags:
    prompts_from: Annotated[
        Path | None,
        agent_option(metavar="CLONE", help="The authors' exact prompts, from their repository."),
    ] = None
    system_prompt: Annotated[
        Path | None, agent_option(metavar="FILE", help="A system prompt in place of ours.")
    ] = None
    closed_book_prompt: Annotated[
        Path | None, agent_option(metavar="FILE", help="The same for the closed book, with --full.")
    ] = None


@dataclass(frozen=True)
class LimitFlags:
    working_limit: Annotated[
        int, sandbox_option(metavar="SECONDS", min=1, help="Working time of each run.")
    ] = 3600
    message_limit: Annotated[
        int, sandbox_option(metavar="N", min=3, help="Messages of each run.")
    ] = 300
    tool_timeout: Annotated[
        int, sandbox_option(metavar="SECONDS", min=1, help="Time for each bash or python call.")
    ] = 1800
    token_limit: Annotated[
        int | None,
        money_option(metavar="N", min=1, help="Tokens of each run, cached ones included."),
    ] = None
    cost_limit: Annotated[
        float | None, money_option(metavar="DOLLARS", help="Cost of each run.")
    ] = None
    compact_at: Annotated[
        int | None,
        agent_option(
            metavar="TOKENS", min=4000, help="Have the model sum up a longer conversation."
        ),
    ] = None

    def limits(self) -> "RunLimits":
        from earthrecord.records import RunLimits

        if self.cost_limit is not None and not 0 < self.cost_limit < math.inf:
            raise InputError(f"--cost-limit must be above 0, not {self.cost_limit}.")
        return RunLimits(
            working_time_s=self.working_limit,
            messages=self.message_limit,
            tool_timeout_s=self.tool_timeout,
            tokens=self.token_limit,
            cost_usd=self.cost_limit,
            compact_at_tokens=self.compact_at,
        )


def run(
    *,
    model: Models,
    data_dir: DataDir = Path("data"),
    out: Out = Path("results"),
    questions: QuestionFlags,
    model_flags: ModelFlags,
    caps: CapFlags,
    schedule: ScheduleFlags,
    fetching: FetchFlags,
    prompts: PromptFlags,
    own_agent: AgentFlags,
    sandbox_flags: SandboxFlags,
    resources: ResourceFlags,
    limits: LimitFlags,
    keep_work: Annotated[bool, Option("--keep-work", help="Save each run's /work.")] = False,
) -> None:
    """Run models, doing only the runs that the study lacks."""
    from earthrecord.cli.summaries.preview import preview_summary
    from earthrecord.cli.summaries.run import summary
    from earthrecord.engine.options import with_groups
    from earthrecord.study import StudyOptions, preview_study, run_models

    own = StudyOptions(
        data_dir=data_dir,
        out=out,
        ids=split(questions.ids),
        available=questions.available,
        sample=questions.sample,
        seed=questions.seed,
        versions=split(questions.versions),
        setting=questions.setting,
        full=questions.full,
        with_no_image=questions.with_no_image,
        passes=questions.passes,
        limits=limits.limits(),
        resources=resources.resources(),
        prompts_from=prompts.prompts_from,
        system_prompt=prompts.system_prompt,
        closed_book_prompt=prompts.closed_book_prompt,
        keep_work=keep_work,
        fetch=fetching.fetch,
        source=fetching.source,
        max_disk_bytes=None if fetching.max_disk is None else parse_size(fetching.max_disk),
    )
    groups = (model_flags, caps, schedule, own_agent, sandbox_flags)
    options = with_groups(own, *(group.options() for group in groups))
    entries = model_flags.entries(model)
    if schedule.dry_run:
        print_blocks(preview_summary(preview_study(entries, options)))
        return
    with resumable():
        results = run_models(entries, options)
    print_blocks(block for result in results for block in summary(result))
    if any(result.missing for result in results):
        raise typer.Exit(1)
