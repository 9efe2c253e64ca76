"""Commands for a benchmark of one's own."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

from earthrecord.cli.flags import DataDir, split
from earthrecord.cli.output import note, print_blocks, resumable
from earthrecord.errors import InputError

_harbor_option = partial(Option, rich_help_panel="For Harbor")


def draft(
    source: Annotated[
        Path,
        Argument(
            metavar="SOURCE", help="A folder of rasters, an outline, or a YAML file of sites."
        ),
    ],
    to: Annotated[Path, Option(metavar="FILE", help="Where to write the questions.")] = Path(
        "benchmark.yaml"
    ),
    count: Annotated[int, Option(metavar="N", help="How many questions, at most.")] = 100,
    seed: Annotated[
        int | None, Option(metavar="N", help="Fixes the random choices.  [default: 0]")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a private page of the evidence.")
    ] = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the evidence as JSON.")] = None,
    data_dir: DataDir = Path("data"),
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Draft the sites on the workers of this Dask scheduler."),
    ] = None,
) -> None:
    """Draft questions from a record, with references on which independent methods agree."""
    from earthrecord import drafting
    from earthrecord.cli.summaries.draft import describe_draft

    with resumable():
        result = drafting.draft(
            source,
            to,
            count=count,
            seed=seed,
            data_dir=data_dir,
            html=html,
            json=json,
            cluster=cluster,
        )
    print_blocks(describe_draft(result, to))
    for path in filter(None, (html, json)):
        note(f"Wrote {path}.")
    if any(site.is_refused for site in result.sites):
        raise Exit(1)


def build(
    file: Annotated[Path, Argument(metavar="BENCHMARK.yaml", help="Your sites and questions.")],
    data_dir: DataDir = Path("data"),
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the file and the rasters, and estimate any download.")
    ] = False,
    refresh: Annotated[bool, Option("--refresh", help="Search the catalogue again.")] = False,
) -> None:
    """Make a benchmark of your own sites and questions."""
    from earthrecord import authoring
    from earthrecord.support.formatting import pluralize

    with resumable():
        result = authoring.build(file, data_dir, dry_run=dry_run, refresh=refresh)
    questions = pluralize(result.questions, "question")
    lines = [f"{view}: {done}." for view, done in result.views.items()]
    lines += [f"Warning: {warning}" for warning in result.warnings]
    lines.append(f"Checked {questions}." if dry_run else f"{data_dir} holds {questions}.")
    readings = [
        f"How {site} is read, with figures from a sample of its scenes:\n\n{table}"
        for site, table in result.readings.items()
    ]
    print_blocks([*readings, "\n".join(lines)])


def pack(
    *,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")],
    data_dir: DataDir = Path("data"),
    form: Annotated[
        Literal["hub", "harbor"],
        Option("--format", help="The hub's layout, or a Harbor task for each question."),
    ] = "hub",
    ids: Annotated[str | None, _harbor_option(metavar="ID,...", help="Only these.")] = None,
    sites: Annotated[
        str | None, _harbor_option(metavar="NAME,...", help="Only the questions about these.")
    ] = None,
    versions: Annotated[
        str | None, _harbor_option(metavar="NAME,...", help="Only these.  [default: all]")
    ] = None,
    image_name: Annotated[
        str | None,
        _harbor_option(metavar="NAME", help="Of the images.  [default: earthrecord-site]"),
    ] = None,
) -> None:
    """Write a data folder to be shared, or as Harbor tasks."""
    from earthrecord import authoring
    from earthrecord.support.formatting import pluralize

    chosen: dict[str, Any] = {"ids": split(ids), "sites": split(sites), "versions": split(versions)}
    chosen["image_name"] = image_name
    given = {name: value for name, value in chosen.items() if value is not None}
    if form == "hub":
        if given:
            raise InputError(f"--{min(given).replace('_', '-')} goes with --format harbor.")
        views = pluralize(authoring.pack(folder, data_dir), "view")
        print_blocks([f"{folder} holds {views}, the questions and their references."])
        return
    packed = authoring.pack_harbor(folder, data_dir, **given)
    done = (
        f"{folder / 'tasks'} holds {pluralize(packed.tasks, 'task')}, with their references. "
        f"Run {folder / 'build-images.sh'} to build their {pluralize(packed.images, 'image')}."
    )
    print_blocks([done, *packed.warnings])
