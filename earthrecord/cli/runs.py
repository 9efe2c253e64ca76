"""Commands that go through single runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from earthrecord.cli.flags import CapFlags, Config, DataDir, Ids, Judge, Labels, Paths, split
from earthrecord.cli.output import (
    KEEP_PRIVATE,
    OutputFlags,
    print_blocks,
    resumable,
)
from earthrecord.errors import InputError
from earthrecord.support.formatting import pluralize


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
    lines = [f"{sheet.path} has {runs}, {sheet.empty_rows:,} without a code. {KEEP_PRIVATE}"]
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
        notes, ending = list(loaded.warnings()), f"with their scores. {KEEP_PRIVATE}"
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
