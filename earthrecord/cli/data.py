"""Commands about a data folder."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from earthrecord.cli.flags import ALL_VERSIONS, DataDir, Ids, Versions, split
from earthrecord.cli.output import print_blocks, resumable


def list_questions(
    data_dir: DataDir = Path("data"), ids: Ids = None, versions: Versions = ALL_VERSIONS
) -> None:
    """List the questions, and whether their views are here."""
    from earthrecord.cli.summaries.questions import question_list
    from earthrecord.data.questions import read_questions, select_questions

    questions = select_questions(read_questions(data_dir), split(ids), split(versions))
    print_blocks(question_list(questions, data_dir))


def download(
    data_dir: DataDir = Path("data"),
    ids: Ids = None,
    versions: Versions = ALL_VERSIONS,
    within: Annotated[
        str | None,
        Option(metavar="SIZE", help="Only the sites that give the most questions in this space."),
    ] = None,
    source: Annotated[
        str | None,
        Option(
            metavar="REPO|FOLDER",
            help="A hub dataset, or a folder in its layout.  "
            "[default: as before, or the published dataset]",
        ),
    ] = None,
    revision: Annotated[
        str | None, Option(metavar="NAME", help="Move to this branch, tag or commit.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the sizes and stop.")] = False,
    metadata_only: Annotated[
        bool, Option("--metadata-only", help="Only the questions and references.")
    ] = False,
    published: Annotated[
        bool, Option("--published", help="Only the runs of the twelve published models.")
    ] = False,
    keep_archives: Annotated[
        bool, Option("--keep-archives", help="Also save the archives, in .download/.")
    ] = False,
    no_verify: Annotated[
        bool, Option("--no-verify", help="Skip the hashes; the views count as unverified.")
    ] = False,
    connections: Annotated[int, Option(metavar="N", min=1, help="Requests at once.")] = 8,
) -> None:
    """Fetch and verify views. Also resumes and repairs."""
    from earthrecord import download as library
    from earthrecord.cli.summaries.download import download_summary, dry_run_summary
    from earthrecord.support.quantities import parse_size

    if published:
        _download_published(data_dir, dry_run=dry_run)
        if not (metadata_only or ids or within):
            return
    options = library.DownloadOptions(
        data_dir=data_dir,
        ids=split(ids),
        versions=split(versions),
        source=source,
        revision=revision,
        within_bytes=None if within is None else parse_size(within),
        metadata_only=metadata_only,
        dry_run=dry_run,
        keep_archives=keep_archives,
        verify=not no_verify,
        connections=connections,
    )
    with resumable():
        result = library.download(options)
    if dry_run:
        print_blocks(dry_run_summary(result))
        result.plan.check_fits(data_dir)
    elif metadata_only:
        print_blocks([f"The questions and references of {result.plan.source} are in {data_dir}."])
    else:
        print_blocks(download_summary(result, verified=options.verify))
    if result.failed:
        raise typer.Exit(1)


def _download_published(data_dir: Path, *, dry_run: bool) -> None:
    from earthrecord.download.published import download_published, published_plan

    if dry_run:
        print_blocks([published_plan(data_dir)])
    else:
        folder = download_published(data_dir)
        print_blocks(
            [f"The published runs are in {folder}. `earthrecord report --published` adds them."]
        )


def verify(
    data_dir: DataDir = Path("data"), ids: Ids = None, versions: Versions = ALL_VERSIONS
) -> None:
    """Hash the views again, and name each file that is wrong."""
    from earthrecord import download as library
    from earthrecord.cli.summaries.download import verification_summary

    result = library.verify(data_dir, split(ids), split(versions))
    print_blocks(verification_summary(result))
    if not result.passed:
        raise typer.Exit(1)


def remove(
    views: Annotated[list[str], typer.Argument(metavar="VIEW", help="Names under views/.")],
    data_dir: DataDir = Path("data"),
) -> None:
    """Free the space of downloaded views."""
    from earthrecord.download import remove_views
    from earthrecord.support.formatting import pluralize

    names = {name: None for item in views for name in split(item)}
    remove_views(data_dir, names)
    print(f"Removed {pluralize(len(names), 'view')}.")
