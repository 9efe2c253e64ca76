"""Commands that go through single runs."""

import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from earthrecord.cli.flags import CapFlags, Config, DataDir, Ids, Judge, Labels, Paths, split
from earthrecord.cli.output import (
    KEEP_PRIVATE,
    OutputFlags,
    note,
    print_blocks,
    resumable,
)
from earthrecord.errors import InputError
from earthrecord.support.formatting import pluralize

if TYPE_CHECKING:
    from earthrecord.analysis.results import Line

_names_option = partial(Option, metavar="NAME,...", rich_help_panel="Filters")
_run_option = partial(Option, rich_help_panel="One run")


def runs(
    *,
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
    wrong: Annotated[
        bool, Option("--wrong", help="Only the wrong runs.", rich_help_panel="Filters")
    ] = False,
    model: Annotated[str | None, _names_option(help="Only these models.")] = None,
    ids: Annotated[
        str | None, _names_option(metavar="ID,...", help="Only these questions.")
    ] = None,
    task: Annotated[str | None, _names_option(help="Only questions of these tasks.")] = None,
    setting: Annotated[str | None, _names_option(help="record, closed_book or no_image.")] = None,
    versions: Annotated[str | None, _names_option(help="original, altered or placebo.")] = None,
    ending: Annotated[str | None, _names_option(help="Such as time_limit or no_answer.")] = None,
    output: OutputFlags,
) -> None:
    """List runs, with their endings and why each is wrong."""
    from earthrecord import report as library

    loaded = library.load_report(*paths or (), data_dir=data_dir, ids=split(ids), labels=None)
    listed = library.list_runs(
        loaded,
        wrong=wrong,
        models=split(model),
        settings=split(setting),
        versions=split(versions),
        endings=split(ending),
        tasks=split(task),
    )
    for warning in loaded.warnings():
        note(warning)
    output.show(listed.blocks(), listed.runs)
    if listed.runs:
        note(f"To see the steps of the first:\n  {_show_command(listed.runs[0], paths, data_dir)}")


def _show_command(run: "Line", paths: list[Path] | None, data_dir: Path) -> str:
    """Write the command that shows a run, without the flags that it does not need."""
    words = ["earthrecord", "show", run["question"], *map(str, paths or ())]
    words += ["--model", run["model"], "--pass", str(run["pass"])]
    for flag, value, default in (
        ("--setting", run["setting"], "record"),
        ("--version", run["version"], "original"),
        ("--data-dir", str(data_dir), "data"),
    ):
        if value != default:
            words += [flag, value]
    return shlex.join(words)


def show(
    *,
    question: Annotated[str, Argument(metavar="ID", help="A question.")],
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
    to: Annotated[
        Path | None, Option(metavar="FILE", help="The record's picture.  [default: ID.png]")
    ] = None,
    model: Annotated[str | None, _run_option(metavar="NAME", help="The run's model.")] = None,
    pass_: Annotated[
        int | None, _run_option("--pass", metavar="N", min=1, help="The run's number.")
    ] = None,
    setting: Annotated[
        str | None, _run_option(metavar="NAME", help="The run's setting.  [default: record]")
    ] = None,
    version: Annotated[
        str | None, _run_option(metavar="NAME", help="The question's version.  [default: original]")
    ] = None,
    full: Annotated[
        bool, _run_option("--full", help="Leave long commands and outputs whole.")
    ] = False,
) -> None:
    """Print a question and draw its record, or print one run."""
    from earthrecord import report as library
    from earthrecord.report.questions import show_question

    if not (paths or model or pass_ or setting or version or full):
        print_blocks(show_question(question, data_dir, to))
        return
    if to:
        raise InputError("--to draws a question's record. Give it without naming a run.")
    loaded = library.load_report(*paths or (), data_dir=data_dir, labels=None)
    print_blocks(
        library.show_run(
            loaded, question, model=model, pass_=pass_, setting=setting, version=version, full=full
        )
    )


def view(
    *,
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
    model: Annotated[str | None, Option(metavar="NAME", help="Only this model.")] = None,
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 7575,
) -> None:
    """Browse the scored transcripts in Inspect's viewer."""
    from earthrecord import report as library

    loaded = library.load_report(*paths or (), data_dir=data_dir, labels=None)
    for warning in loaded.warnings():
        note(warning)
    note("The viewer shows the references. For a log's wrong runs, type the filter: not right")
    with suppress(KeyboardInterrupt):
        library.view(loaded, model=model, port=port)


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
        Path,
        Option(
            metavar="PATH",
            help="A .jsonl(.gz); with scores, a .csv or .parquet; for every-eval-ever, a folder.",
        ),
    ],
    paths: Paths = None,
    data_dir: DataDir = Path("data"),
    form: Annotated[
        Literal["runs", "every-eval-ever"],
        Option("--format", help="Single runs, or each model's scores for Every Eval Ever."),
    ] = "runs",
    organization: Annotated[
        str, Option(metavar="NAME", help="Who ran the study, for Every Eval Ever.")
    ] = "unknown",
    developer: Annotated[
        str, Option(metavar="NAME", help="Who made the model, if its provider does not tell.")
    ] = "unknown",
) -> None:
    """Write runs to one file, or scores for Every Eval Ever."""
    from earthrecord import report as library
    from earthrecord.report.export import has_scores
    from earthrecord.report.sources import read_sources

    if any(path.resolve() == to.resolve() for path in paths or ()):
        raise InputError(f"{to} is one of the files to be read. Name another.")
    if form == "every-eval-ever":
        loaded = library.load_report(*paths or (), data_dir=data_dir, labels=None)
        files = library.export_every_eval_ever(
            loaded, to, organization=organization, developer=developer
        )
        lines = [
            *loaded.warnings(),
            f"Wrote the scores of {pluralize(len(files), 'model')} to {to}.",
        ]
        if left_out := len(loaded.models) - len(files):
            lines.append(f"Left out, for lack of runs: {pluralize(left_out, 'model')}.")
        if any(path.parents[1].name == "unknown" for path in files):
            lines.append("Every Eval Ever wants each model's developer. Name it with --developer.")
        print_blocks(["\n".join(lines)])
        return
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
        Path,
        Argument(
            metavar="PATH", help="A study folder; or JSON Lines, JSON, CSV, Excel or Parquet."
        ),
    ],
    data_dir: DataDir = Path("data"),
    output: OutputFlags,
) -> None:
    """Score a study, or answers that were made elsewhere."""
    from earthrecord.report import score_file

    scored = score_file(file, data_dir)
    output.show(scored.blocks(), scored.runs)
