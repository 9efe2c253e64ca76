"""The command line. It parses, calls the library and prints; heavy imports wait in the commands."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

import earthrecord
from earthrecord.cli import (
    authoring,
    data,
    demo,
    reports,
    run,
    runs,
    sandbox,
    status,
    suites,
    verifier,
)
from earthrecord.cli.groups import App
from earthrecord.errors import EarthRecordError, Fault

_USE_WSL = "Error: earthrecord's commands need Linux or macOS. On Windows, run them in WSL 2."

_COMMANDS: dict[str, dict[str, Callable[..., None] | App]] = {
    "Test a model": {
        "demo": demo.demo,
        "run": run.run,
        "status": status.status,
        "report": reports.report,
    },
    "See what the agent did": {
        "runs": runs.runs,
        "show": runs.show,
        "view": runs.view,
        "audit": runs.audit,
        "label": runs.label,
    },
    "Work with the scores": {
        "compare": reports.compare,
        "export": runs.export,
        "score": runs.score,
    },
    "Get the data, and set up the machine": {
        "download": data.download,
        "list": data.list_questions,
        "verify": data.verify,
        "remove": data.remove,
        "doctor": sandbox.doctor,
        "sandbox": sandbox.app,
    },
    "Make a benchmark of your own": {
        "draft": authoring.draft,
        "build": authoring.build,
        "pack": authoring.pack,
    },
    "Other benchmarks": {"suite": suites.app, "verifier": verifier.app},
}


def _make_app() -> App:
    app = App(
        "Test AI agents on four decades of raw satellite data. Start with `earthrecord demo`."
    )
    for heading, commands in _COMMANDS.items():
        for name, command in commands.items():
            if isinstance(command, App):
                app.add_typer(command, name=name, rich_help_panel=heading)
            else:
                app.add(command, name, heading)
    return app


app = _make_app()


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
    """Run a command. Exit status: 0 done; 1 incomplete; 2 bad input or a missing prerequisite."""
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
