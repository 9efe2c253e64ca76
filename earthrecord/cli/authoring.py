"""Commands for a benchmark of one's own."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from earthrecord.cli.flags import DataDir
from earthrecord.cli.output import print_blocks, resumable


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
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")],
    data_dir: DataDir = Path("data"),
) -> None:
    """Write a data folder in the hub's layout, to be shared."""
    from earthrecord import authoring
    from earthrecord.support.formatting import pluralize

    views = authoring.pack(folder, data_dir)
    print_blocks(
        [f"{folder} holds {pluralize(views, 'view')}, the questions and their references."]
    )


def show(
    question: Annotated[str, Argument(metavar="ID", help="A question.")],
    data_dir: DataDir = Path("data"),
    to: Annotated[
        Path | None, Option(metavar="FILE", help="The picture.  [default: ID.png]")
    ] = None,
) -> None:
    """Print a question, and draw its record."""
    from earthrecord.report.questions import show_question

    print_blocks(show_question(question, data_dir, to))
