"""`earthrecord run`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from earthrecord.cli import models
from earthrecord.cli.options import (
    CPUS,
    MEMORY,
    WORK_SIZE,
    Backend,
    Cpus,
    DataDir,
    Ids,
    Image,
    Memory,
    Out,
    Versions,
    WorkSize,
    resources,
    split,
)
from earthrecord.cli.output import print_blocks
from earthrecord.cli.stopping import resumable
from earthrecord.errors import InputError


def run(
    model: models.Models,
    data_dir: DataDir = Path("data"),
    out: Out = Path("results"),
    ids: Ids = None,
    available: Annotated[
        bool, Option("--available", help="Only the questions whose views are here.")
    ] = False,
    versions: Versions = "original",
    setting: Annotated[
        str, Option(metavar="NAME", help="record, no_image or closed_book.")
    ] = "record",
    full: Annotated[
        bool, Option("--full", help="The published protocol: record, pairs and closed book.")
    ] = False,
    with_no_image: Annotated[
        bool, Option("--with-no-image", help="Add the recognition questions without the viewer.")
    ] = False,
    passes: Annotated[int, Option(metavar="N", min=1, help="Runs of each question.")] = 3,
    redo: models.Redo = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what is left, and its likely cost and time.")
    ] = False,
    max_samples: models.MaxSamples = None,
    max_cost: models.MaxCost = None,
    max_tokens: models.MaxTokens = None,
    price: models.PriceText = None,
    name: models.Name = None,
    config: models.Config = None,
    reasoning_effort: models.Effort = None,
    model_arg: models.ModelArguments = None,
    server_wait: models.ServerWait = 120,
    system_prompt: Annotated[
        Path | None, Option(metavar="FILE", help="A system prompt in place of ours.")
    ] = None,
    closed_book_prompt: Annotated[
        Path | None, Option(metavar="FILE", help="The same for the closed book, with --full.")
    ] = None,
    prompts_from: Annotated[
        Path | None,
        Option(metavar="CLONE", help="The authors' exact prompts, from a clone of their code."),
    ] = None,
    agent: models.Agent = None,
    agent_command: models.AgentCommand = None,
    agent_dir: models.AgentDir = None,
    keep_work: Annotated[bool, Option("--keep-work", help="Save each run's /work.")] = False,
    fetch: Annotated[bool, Option("--fetch", help="Fetch each view as it is needed.")] = False,
    source: Annotated[
        str | None, Option(metavar="REPO|FOLDER", help="Where to fetch from, as for `download`.")
    ] = None,
    max_disk: Annotated[
        str | None, Option(metavar="SIZE", help="Free fetched views, and stay under this.")
    ] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Only this part of the sites, counted from 1.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    sandbox: Backend = "auto",
    image: Image = None,
    cpus: Cpus = CPUS,
    memory: Memory = MEMORY,
    work_size: WorkSize = WORK_SIZE,
    working_limit: Annotated[
        int, Option(metavar="SECONDS", min=1, help="Working time of each run.")
    ] = 3600,
    message_limit: Annotated[int, Option(metavar="N", min=3, help="Messages of each run.")] = 300,
    tool_timeout: Annotated[
        int, Option(metavar="SECONDS", min=1, help="Time for each bash or python call.")
    ] = 1800,
) -> None:
    """Run models, doing only the runs that the study lacks."""
    from earthrecord.records import RunLimits
    from earthrecord.report.preview import preview_summary
    from earthrecord.report.summary import summary
    from earthrecord.study import StudyOptions, preview_study, run_models
    from earthrecord.units import parse_size

    options = StudyOptions(
        data_dir=data_dir,
        out=out,
        ids=split(ids),
        available=available,
        versions=split(versions),
        setting=setting,
        passes=passes,
        redo=split(redo) or (),
        limits=RunLimits(
            working_time_s=working_limit, messages=message_limit, tool_timeout_s=tool_timeout
        ),
        config=config,
        sandbox=sandbox,
        image=image,
        resources=resources(cpus, memory, work_size),
        max_samples=max_samples,
        full=full,
        with_no_image=with_no_image,
        max_cost_usd=max_cost,
        max_tokens=max_tokens,
        server_wait_s=server_wait,
        system_prompt=system_prompt,
        closed_book_prompt=closed_book_prompt,
        prompts_from=prompts_from,
        agent=agent,
        agent_command=agent_command,
        agent_dir=agent_dir,
        keep_work=keep_work,
        fetch=fetch,
        source=source,
        max_disk_bytes=None if max_disk is None else parse_size(max_disk),
        shard=None if shard is None else _shard(shard),
        cluster=cluster,
    )
    entries = models.chosen_models(model, config, name, price, reasoning_effort, model_arg)
    if dry_run:
        print_blocks(preview_summary(preview_study(entries, options)))
        return
    with resumable():
        results = run_models(entries, options)
    print_blocks(block for result in results for block in summary(result))
    if any(result.missing for result in results):
        raise typer.Exit(1)


def _shard(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and int(count)):
        raise InputError(f"--shard takes I/N, such as 3/8, not {text!r}.")
    return int(number), int(count)
