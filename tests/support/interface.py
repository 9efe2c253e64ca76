"""The public interface, as one line for each thing that a program can rely on."""

import importlib
import inspect

import typer
from pydantic import BaseModel

from earthrecord.cli import app
from support.shared import CHECKOUT

RELEASED = CHECKOUT / "tests" / "released"
PACKAGES = "scoring data analysis records download study authoring report suites verifier".split()  # noqa: SIM905
OTHER_NAMES = {
    "": ["open_view"],
    ".demo": ["run_demo"],
    ".doctor": ["diagnose", "diagnose_model"],
    ".download.published": ["download_published"],
    ".errors": ["EarthRecordError", "Fault", "InputError", "MissingDataError", "PrerequisiteError"],
    ".progress": ["Progress"],
    ".report.questions": ["show_question"],
    ".sandbox": ["Resources"],
    ".sandbox.upkeep": ["build_sandbox", "clean"],
}


def interface():
    lines = set(command_lines("earthrecord", typer.main.get_command(app)))
    for suffix, names in ({f".{name}": None for name in PACKAGES} | OTHER_NAMES).items():
        module = importlib.import_module(f"earthrecord{suffix}")
        for name in names or module.__all__:
            lines.update(python_lines(f"{module.__name__}.{name}", getattr(module, name)))
    return lines


def command_lines(name, command):
    flags = [flag for each in command.params for flag in each.opts if flag[0] == "-"]
    yield from (name, *(f"{name} {flag}" for flag in flags))
    for word, inner in getattr(command, "commands", {}).items():
        yield from command_lines(f"{name} {word}", inner)


def python_lines(name, thing):
    yield name
    if inspect.isclass(thing):
        ours = [kind for kind in thing.__mro__ if kind.__module__.startswith("earthrecord")]
        members = {n for kind in ours for n in (*vars(kind), *inspect.get_annotations(kind))}
        for member in (n for n in members if n[0] != "_" and n not in dir(BaseModel)):
            found = getattr(thing, member, None)
            yield from python_lines(f"{name}.{member}", found if inspect.isroutine(found) else None)
        if issubclass(thing, BaseModel | Exception | dict):
            return
    if getattr(thing, "__module__", "").startswith("earthrecord") and callable(thing):
        for place, each in enumerate(inspect.signature(thing).parameters.values()):
            if each.name != "self":
                at = f" at {place}" * (each.kind != each.KEYWORD_ONLY)
                yield f"{name}({each.name}{at}{', optional' * (each.default is not each.empty)})"
