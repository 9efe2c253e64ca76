"""`earthrecord run`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from earthrecord.cli.options import (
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
from earthrecord.cli.stopping import resumable


def run(
    model: Annotated[
        str,
        Option(
            metavar="NAME",
            help="An Inspect model (openai/gpt-6-sol), a name from models.yaml ('Opus 5.5'), "
            "baseline/naive or baseline/careful.",
        ),
    ],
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
    passes: Annotated[int, Option(metavar="N", min=1, help="Runs of each question.")] = 3,
    max_samples: Annotated[
        int | None, Option(metavar="N", min=1, help="Runs at once.  [default: suits the host]")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A models.yaml in place of the built-in one.")
    ] = None,
    sandbox: Backend = "auto",
    image: Image = None,
    cpus: Cpus = 4,
    memory: Memory = "24G",
    work_size: WorkSize = "50G",
    working_limit: Annotated[
        int, Option(metavar="SECONDS", min=1, help="Working time of each run.")
    ] = 3600,
    message_limit: Annotated[int, Option(metavar="N", min=3, help="Messages of each run.")] = 300,
    tool_timeout: Annotated[
        int, Option(metavar="SECONDS", min=1, help="Time for each bash or python call.")
    ] = 1800,
) -> None:
    """Run a model, doing only the runs that the study lacks."""
    from earthrecord.records import RunLimits
    from earthrecord.report.summary import summary
    from earthrecord.report.terminal import show
    from earthrecord.study import StudyOptions, run_study

    options = StudyOptions(
        data_dir=data_dir,
        out=out,
        ids=split(ids),
        available=available,
        versions=split(versions),
        setting=setting,
        passes=passes,
        limits=RunLimits(
            working_time_s=working_limit, messages=message_limit, tool_timeout_s=tool_timeout
        ),
        config=config,
        sandbox=sandbox,
        image=image,
        resources=resources(cpus, memory, work_size),
        max_samples=max_samples,
    )
    with resumable():
        result = run_study(model, options)
    show(summary(result))
    if result.missing:
        raise typer.Exit(1)
