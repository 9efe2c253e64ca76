"""`earthrecord sandbox ...` and `earthrecord doctor`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from earthrecord.cli.flags import (
    AgentFlags,
    DataDir,
    Out,
    ProviderFlags,
    ResourceFlags,
    SandboxFlags,
    split,
)
from earthrecord.cli.groups import App
from earthrecord.cli.output import note, print_blocks

EachBackend = Annotated[
    str,
    Option("--sandbox", metavar="NAME", help="docker, bubblewrap, apptainer, or auto: each here."),
]


def build(
    sandbox: EachBackend = "auto",
    base_image: Annotated[
        str | None,
        Option(metavar="TAG", help="A base with micromamba, in place of the Dockerfile's own."),
    ] = None,
    platform: Annotated[
        str | None, Option(metavar="NAME", help="Such as linux/amd64.  [default: the engine's]")
    ] = None,
    agent: Annotated[
        list[str] | None,
        Option(metavar="NAME,...", help="Also fetch these named agents, such as codex."),
    ] = None,
    deep_learning: Annotated[
        str | None,
        Option(
            metavar="cpu|cuda", help="Also build the environment with PyTorch, for verifier tasks."
        ),
    ] = None,
) -> None:
    """Build the pinned environment, and fetch named agents."""
    from earthrecord.sandbox.upkeep import build_sandbox

    agents = [name for text in agent or () for name in split(text)]
    built = build_sandbox(
        sandbox,
        base_image=base_image,
        platform=platform,
        agents=agents,
        deep_learning=deep_learning,
    )
    if built.image:
        print(f"For Docker: {built.image}")
    if built.folder:
        print(f"For bubblewrap and Apptainer: {built.folder}")
    if built.deep_learning:
        print(f"For deep learning: {built.deep_learning}")
    for name, folder in built.agents.items():
        print(f"{name}: {folder}")


def shell(
    *,
    question: Annotated[str, typer.Argument(metavar="ID", help="A question.")],
    data_dir: DataDir = Path("data"),
    version: Annotated[
        str, Option("--version", "--versions", metavar="NAME", help="original, altered or placebo.")
    ] = "original",
    command: Annotated[
        str | None, Option("--command", "-c", metavar="TEXT", help="Run this, and no shell.")
    ] = None,
    agent_flags: AgentFlags,
    sandbox_flags: SandboxFlags,
    resources: ResourceFlags,
) -> None:
    """Open a shell in the very sandbox that an agent gets."""
    from earthrecord.engine.options import with_groups
    from earthrecord.sandbox.shell import interact
    from earthrecord.study import StudyOptions, open_sandbox

    own = StudyOptions(data_dir=data_dir, versions=[version], resources=resources.resources())
    options = with_groups(own, agent_flags.options(), sandbox_flags.options())
    with open_sandbox(question, options) as opened:
        status = interact(opened, command)
    for notice in opened.notices.take():
        note(notice)
    raise typer.Exit(status)


def clean(data_dir: DataDir = Path("data")) -> None:
    """Remove the containers and folders of killed processes."""
    from earthrecord.sandbox import upkeep
    from earthrecord.support.formatting import pluralize

    print(f"Removed {pluralize(upkeep.clean(data_dir), 'leftover')}.")


def doctor(
    *,
    data_dir: DataDir = Path("data"),
    out: Out = Path("results"),
    sandbox: EachBackend = "auto",
    model: Annotated[
        str | None,
        Option("--model", metavar="NAME", help="Check this model instead, with a few requests."),
    ] = None,
    provider: ProviderFlags,
) -> None:
    """Check the sandboxes, data, disks and keys, or a model."""
    from earthrecord.cli.summaries.doctor import diagnosis_summary, finding_list
    from earthrecord.doctor import diagnose, diagnose_model

    if model:
        findings = diagnose_model(provider.entry(model))
        print_blocks([finding_list(findings)])
        has_passed = all(finding.state != "FAILED" for finding in findings)
    else:
        diagnosis = diagnose(data_dir, out, sandbox=sandbox)
        print_blocks(diagnosis_summary(diagnosis))
        has_passed = diagnosis.passed
    if not has_passed:
        raise typer.Exit(1)


app = App("Build, open or clean up sandboxes.")
for command in (build, shell, clean):
    app.add(command)
