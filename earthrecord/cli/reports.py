"""Commands that read runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from earthrecord.cli.flags import CapFlags, Config, DataDir, Ids, Judge, split
from earthrecord.cli.output import (
    OutputFlags,
    PageFlags,
    note,
    output_option,
    print_blocks,
    resumable,
)
from earthrecord.errors import InputError
from earthrecord.support.formatting import pluralize

Paths = Annotated[
    list[Path] | None,
    Argument(
        metavar="PATH",
        help="Study folders, runs.jsonl(.gz) files or Inspect logs.  [default: results]",
    ),
]
Published = Annotated[bool, Option("--published", help="Add the twelve published models.")]
Labels = Annotated[Path, Option(metavar="FOLDER", help="Where the sheets of coded runs are.")]

_PRIVATE = "Keep it private: an answer beside its verdict gives the reference away."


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
        output_option("--details", help="Add references and answers. The page is then private."),
    ] = False,
    labels: Labels = Path("labels"),
    config: Config = None,
) -> None:
    """Print the paper's tables, and how firm they are."""
    from earthrecord import report as library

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
    )
    output.show(loaded.blocks(), loaded.to_dict() if output.json_file else None)
    if output.html_file:
        loaded.write_html(output.html_file, details=details)
        note(f"Wrote {output.html_file}. {_PRIVATE if details else 'It can be shared.'}")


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


def audit(
    *,
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
    ids: Ids = None,
    output: OutputFlags,
) -> None:
    """List runs that tried to cheat or read no data."""
    from earthrecord import report as library

    found = library.audit(library.load_report(*paths or (), data_dir=data_dir, ids=split(ids)))
    output.show(
        found.blocks(), [each._asdict() | {"key": str(each.key)} for each in found.findings]
    )


def label(
    *,
    kind: Annotated[
        str, Argument(metavar="KIND", help="failures (why runs went wrong) or sensors (in pairs).")
    ],
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
    labels: Labels = Path("labels"),
    judge: Judge = None,
    config: Config = None,
    caps: CapFlags,
) -> None:
    """Make a sheet of runs, for you or a model to classify."""
    from earthrecord import report as library
    from earthrecord.agent.models import resolve_model
    from earthrecord.engine.options import EngineOptions, with_groups

    loaded = library.load_report(*paths or (), data_dir=data_dir, labels=None, config=config)
    entry = resolve_model(judge, config) if judge else None
    options = with_groups(EngineOptions(), caps.options())
    with resumable():
        sheet = library.label(kind, loaded, labels, entry, options)
    runs = pluralize(sheet.rows, "run")
    lines = [f"{sheet.path} has {runs}, {sheet.empty_rows:,} without a code. {_PRIVATE}"]
    if sheet.empty_rows:
        lines.append(f"Fill in the column `{sheet.column}`, and `earthrecord report` reads it:")
        lines += [f"  {code}: {meaning}." for code, meaning in sheet.codes.items()]
    print_blocks(["\n".join(lines)])
    if judge and sheet.empty_rows:
        raise typer.Exit(1)


def export(
    to: Annotated[
        Path, Option(metavar="FILE", help=".jsonl(.gz); or with scores, .csv or .parquet.")
    ],
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
) -> None:
    """Write runs to one file."""
    from earthrecord import report as library
    from earthrecord.report.export import has_scores
    from earthrecord.report.sources import read_sources

    if any(path.resolve() == to.resolve() for path in paths or ()):
        raise InputError(f"{to} is one of the files to be read. Name another.")
    if has_scores(to):
        loaded = library.load_report(*paths or (), data_dir=data_dir, labels=None)
        notes, ending = list(loaded.warnings()), f"with their scores. {_PRIVATE}"
        count = library.export_scores(loaded, to)
    else:
        sources = read_sources(paths or ["results"])
        notes, ending = sources.notes, "in the authors' format."
        count = library.export_runs(sources.runs, to)
    print_blocks(["\n".join([*notes, f"Wrote {pluralize(count, 'run')} to {to}, {ending}"])])


def score(
    *,
    file: Annotated[
        Path, Argument(metavar="FILE", help="JSON Lines, JSON, CSV, Excel or Parquet.")
    ],
    data_dir: DataDir = Path("data"),
    output: OutputFlags,
) -> None:
    """Score answers that were made elsewhere."""
    from earthrecord.report import score_file

    scored = score_file(file, data_dir)
    output.show(scored.blocks(), scored.runs)
