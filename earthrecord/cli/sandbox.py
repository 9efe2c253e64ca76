"""`earthrecord sandbox ...` and `earthrecord doctor`."""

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
    Image,
    Memory,
    Out,
    WorkSize,
    resources,
)
from earthrecord.cli.output import print_blocks

app = typer.Typer(help="Build, open or clean up sandboxes.", no_args_is_help=True)

EachBackend = Annotated[
    str,
    Option("--sandbox", metavar="NAME", help="docker, bubblewrap, apptainer, or auto: each here."),
]


@app.command()
def build(
    sandbox: EachBackend = "auto",
    base_image: Annotated[
        str | None,
        Option(metavar="TAG", help="A base with micromamba, in place of the Dockerfile's own."),
    ] = None,
    platform: Annotated[
        str | None, Option(metavar="NAME", help="Such as linux/amd64.  [default: the engine's]")
    ] = None,
) -> None:
    """Build the pinned environment, with or without Docker."""
    from earthrecord.sandbox.upkeep import build_sandbox

    built = build_sandbox(sandbox, base_image=base_image, platform=platform)
    if built.image:
        print(f"For Docker: {built.image}")
    if built.folder:
        print(f"For bubblewrap and Apptainer: {built.folder}")


@app.command()
def shell(
    question: Annotated[str, typer.Argument(metavar="ID", help="A question.")],
    data_dir: DataDir = Path("data"),
    version: Annotated[
        str, Option("--version", "--versions", metavar="NAME", help="original, altered or placebo.")
    ] = "original",
    command: Annotated[
        str | None, Option("--command", "-c", metavar="TEXT", help="Run this, and no shell.")
    ] = None,
    sandbox: Backend = "auto",
    image: Image = None,
    cpus: Cpus = CPUS,
    memory: Memory = MEMORY,
    work_size: WorkSize = WORK_SIZE,
) -> None:
    """Open a shell in the very sandbox that an agent gets."""
    from earthrecord.progress import Progress
    from earthrecord.sandbox.shell import interact
    from earthrecord.study import StudyOptions, open_sandbox

    options = StudyOptions(
        data_dir=data_dir,
        versions=[version],
        sandbox=sandbox,
        image=image,
        resources=resources(cpus, memory, work_size),
    )
    with open_sandbox(question, options) as opened:
        status = interact(opened, command)
    for notice in opened.notices.take():
        Progress().note(notice)
    raise typer.Exit(status)


@app.command()
def clean(data_dir: DataDir = Path("data")) -> None:
    """Remove the containers and folders of killed processes."""
    from earthrecord.sandbox import upkeep
    from earthrecord.units import counted

    print(f"Removed {counted(upkeep.clean(data_dir), 'leftover')}.")


def doctor(
    data_dir: DataDir = Path("data"),
    out: Out = Path("results"),
    sandbox: EachBackend = "auto",
    model: Annotated[
        str | None,
        Option("--model", metavar="NAME", help="Check this model instead, with a few requests."),
    ] = None,
    config: models.Config = None,
    reasoning_effort: models.Effort = None,
    model_arg: models.ModelArguments = None,
) -> None:
    """Try each sandbox, and check the data, disks and keys; or check a model."""
    from earthrecord.doctor import diagnose, diagnose_model
    from earthrecord.report.diagnosis import diagnosis_summary, finding_list

    if model:
        entry = models.chosen_model(model, config, None, None, reasoning_effort, model_arg)
        findings = diagnose_model(entry)
        print_blocks([finding_list(findings)])
        has_passed = all(finding.state != "FAILED" for finding in findings)
    else:
        diagnosis = diagnose(data_dir, out, sandbox=sandbox)
        print_blocks(diagnosis_summary(diagnosis))
        has_passed = diagnosis.passed
    if not has_passed:
        raise typer.Exit(1)
