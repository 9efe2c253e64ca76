"""The command line. It parses, calls the library and prints; heavy imports wait in the commands."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import earthrecord
from earthrecord.cli import authoring, data, demo, reports, run, sandbox, suites, verifier
from earthrecord.errors import EarthRecordError, Fault

_USE_WSL = "Error: earthrecord's commands need Linux or macOS. On Windows, run them in WSL 2."

app = typer.Typer(
    help="Test AI agents on four decades of raw satellite data. Start with `earthrecord demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(data.download)
app.command()(data.verify)
app.command()(data.remove)
app.command("list")(data.list_questions)
app.command()(authoring.show)
app.command()(run.run)
for command in (
    reports.report,
    reports.compare,
    reports.audit,
    reports.label,
    reports.export,
    reports.score,
):
    app.command()(command)
app.command()(authoring.build)
app.command()(authoring.pack)
app.add_typer(suites.app, name="suite")
app.add_typer(verifier.app, name="verifier")
app.command()(sandbox.doctor)
app.add_typer(sandbox.app, name="sandbox")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"earthrecord {earthrecord.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit status: 0 done; 1 work is incomplete; 2 bad input or a missing prerequisite."""
    if sys.platform == "win32":
        print(_USE_WSL, file=sys.stderr)
        sys.exit(2)
    given = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a result is not lost to the locale
    # A scheduler's SIGTERM and a closed terminal get the same orderly end as Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(20_000)  # at the default, a third of loading a large study is collecting
    try:
        app([word for word in given if word != "--debug"], prog_name="earthrecord")
    except Exception as error:
        if "--debug" in given:
            raise
        sys.exit(_report(error))


def _report(error: Exception) -> int:
    from earthrecord.progress import Progress

    if isinstance(error, EarthRecordError):
        message, status = str(error), 1 if isinstance(error, Fault) else 2
    elif isinstance(error, OSError) and error.strerror:
        thing = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str) else ""
        message, status = f"{thing}{error.strerror}. Mend that and run the command again.", 2
    elif isinstance(error, MemoryError):
        message, status = "The memory ran out. Check the inputs' sizes, or use a larger machine.", 2
    else:
        message, status = f"Unexpected {error!r}. Add --debug to see where it happened.", 1
    Progress().note(f"Error: {message}")
    return status
