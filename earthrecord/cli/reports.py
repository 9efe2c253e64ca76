"""Commands that give a study's figures."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from earthrecord.cli.flags import Config, DataDir, Ids, Labels, Paths, split
from earthrecord.cli.output import (
    KEEP_PRIVATE,
    OutputFlags,
    PageFlags,
    note,
    output_option,
    print_blocks,
)
from earthrecord.errors import InputError
from earthrecord.support.formatting import pluralize

Published = Annotated[bool, Option("--published", help="Add the twelve published models.")]


def report(
    *,
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
    ids: Ids = None,
    published: Published = False,
    check_published: Annotated[
        bool, Option("--check-published", help="Only see if your references give the leaderboard.")
    ] = False,
    output: PageFlags,
    details: Annotated[
        bool,
        output_option(
            "--details",
            help="Add references, answers, steps and pictures. The page is then private.",
        ),
    ] = False,
    table: Annotated[
        str | None,
        output_option(metavar="NAME", help="Print only this table, such as scores or methods."),
    ] = None,
    figures: Annotated[
        Path | None, output_option(metavar="FOLDER", help="Also write the charts as PDF and SVG.")
    ] = None,
    price: Annotated[
        list[str] | None,
        Option(
            metavar="[MODEL=]IN,OUT",
            help="Price a model's runs anew, in dollars for a million tokens. May be repeated.",
        ),
    ] = None,
    list_prices: Annotated[
        bool, Option("--list-prices", help="Give runs that have no cost their provider's price.")
    ] = False,
    labels: Labels = Path("labels"),
    config: Config = None,
) -> None:
    """Print the paper's tables, and how firm they are, and the methods."""
    from earthrecord import report as library
    from earthrecord.progress import Progress
    from earthrecord.report.details import DetailsFolder
    from earthrecord.report.pricing import parse_prices

    if check_published:
        compared, mismatches = library.check_published(data_dir)
        verdict = "does not match" if mismatches else "matches"
        same = f"{compared - len(mismatches)} of {compared} figures are the same"
        print_blocks(["\n".join([*mismatches, f"The leaderboard {verdict}: {same}."])])
        raise typer.Exit(bool(mismatches))
    if details and not output.html_file:
        raise InputError("--details goes with --html FILE.")
    loaded = library.load_report(
        *paths or (),
        data_dir=data_dir,
        ids=split(ids),
        published=published,
        labels=labels,
        config=config,
        prices=parse_prices(price or ()),
        list_prices=list_prices,
    )
    blocks = loaded.blocks() if table is None else [loaded.table(table)]
    if table is not None:
        for warning in loaded.warnings():
            note(warning)
    output.show(blocks, loaded.to_dict() if output.json_file else None)
    if figures:
        charts = {path.stem for path in loaded.write_figures(figures)}
        note(f"Wrote {pluralize(len(charts), 'chart')} to {figures}, as PDF and SVG.")
    if page := output.html_file:
        loaded.write_html(page, details=details, progress=Progress())
        if details:
            note(f"Wrote {page}, which needs {DetailsFolder(page).path} beside it. {KEEP_PRIVATE}")
        else:
            note(f"Wrote {page}. It can be shared.")


def compare(
    *,
    a: Annotated[str, Argument(metavar="A", help="A model of the runs, or a published one.")],
    b: Annotated[str, Argument(metavar="B", help="The other one.")],
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
    ids: Ids = None,
    published: Published = False,
    output: OutputFlags,
    config: Config = None,
) -> None:
    """Test the difference between two models."""
    from earthrecord import report as library
    from earthrecord.views.published import PUBLISHED_FOLDER

    loaded = library.load_report(
        *paths or (),
        data_dir=data_dir,
        ids=split(ids),
        published=published or (data_dir / PUBLISHED_FOLDER).exists(),
        config=config,
    )
    comparison = library.compare(loaded, a, b)
    output.show(comparison.blocks(), comparison.to_dict())
