"""The public interface, as one line for each thing that a program can rely on."""

import importlib
import inspect
import re
import typing
from dataclasses import is_dataclass
from pathlib import Path

import typer
from pydantic import BaseModel

import earthrecord
from earthrecord.cli import app
from support.shared import CHECKOUT

RELEASED = CHECKOUT / "tests" / "released"
PACKAGES = [
    *("scoring", "data", "analysis", "records", "download", "study"),
    *("authoring", "drafting", "episodes", "report", "suites", "verifier"),
]
OTHER_NAMES = {
    "": ["open_view"],
    ".cli": ["main"],
    ".demo": ["run_demo"],
    ".doctor": ["diagnose", "diagnose_model"],
    ".download.published": ["download_published"],
    ".errors": ["EarthRecordError", "Fault", "InputError", "MissingDataError", "PrerequisiteError"],
    ".progress": ["Progress"],
    ".report.questions": ["show_question"],
    ".sandbox": ["Resources"],
    ".sandbox.upkeep": ["build_sandbox", "clean"],
}
RESULTS_FOLLOWED = 2
"""How far to follow what functions return, as in `open_sandbox().run().stdout`."""


def interface():
    lines = {*command_lines("earthrecord", typer.main.get_command(app)), *variable_lines()}
    for suffix, names in ({f".{name}": None for name in PACKAGES} | OTHER_NAMES).items():
        module = importlib.import_module(f"earthrecord{suffix}")
        for name in names or module.__all__:
            if hasattr(module, name):  # an earlier release may be recorded
                lines.update(python_lines(f"{module.__name__}.{name}", getattr(module, name)))
    return lines


def variable_lines():
    for path in Path(earthrecord.__file__).parent.rglob("*.py"):
        yield from (f"${name}" for name in re.findall(r'"(EARTHRECORD_\w+)"', path.read_text()))


def command_lines(name, command):
    yield name
    arguments = [each for each in command.params if each.opts[0][0] != "-"]
    yield from (f"{name} <argument {place}>" for place in range(1, len(arguments) + 1))
    for option in command.params:
        for flag in (flag for flag in option.opts if flag[0] == "-"):
            yield f"{name} {flag}"
            if not option.required:
                yield f"{name} {flag} = {option.default}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from command_lines(f"{name} {word}", inner)


def python_lines(name, thing, depth=0):
    yield name
    if inspect.isclass(thing):
        yield from member_lines(name, thing, depth)
        if issubclass(thing, BaseModel):
            for field, info in thing.model_fields.items():
                yield from value_lines(f"{name}.{field}", info.default)
        if issubclass(thing, BaseModel | Exception | dict):
            return
    if is_ours(thing) and callable(thing):
        yield from parameter_lines(name, thing)
        if depth < RESULTS_FOLLOWED and inspect.isroutine(thing):
            for kind in classes_in(inspect.signature(thing).return_annotation):
                yield from member_lines(f"{name}()", kind, depth + 1)
    elif thing is not None:
        yield from value_lines(name, thing)


def member_lines(name, kind, depth):
    members = set()
    for each in filter(is_ours, kind.__mro__):
        members.update(vars(each), inspect.get_annotations(each), attributes_set_by(each))
    for member in members:
        if member[0] != "_" and member not in dir(BaseModel):
            found = getattr(kind, member, None)
            method = found if inspect.isroutine(found) else None
            yield from python_lines(f"{name}.{member}", method, depth)


def attributes_set_by(kind):
    source = inspect.getsource(kind)
    assignments = re.findall(r"^ +(self\.[\w., ]+?)(?::[^=\n]+)? = ", source, re.MULTILINE)
    return re.findall(r"self\.(\w+)", " ".join(assignments))


def parameter_lines(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            at = "" if each.kind == each.KEYWORD_ONLY else f" at {place}"
            optional = "" if each.default is each.empty else ", optional"
            yield f"{name}({each.name}{at}{optional})"
            yield from value_lines(f"{name}({each.name})", each.default)


def value_lines(name, value):
    if isinstance(value, dict) and any(map(is_dataclass, value.values())):
        # A table of objects, such as the templates: its names are promised, and not their insides.
        yield from (f"{name}[{key!r}]" for key in value)
        return
    if isinstance(value, set):
        value = tuple(sorted(value))
    if value is None or isinstance(value, str | int | float | tuple | dict):
        yield f"{name} = {value!r}"


def classes_in(annotation):
    if inspect.isclass(annotation) and is_ours(annotation):
        yield annotation
    for inner in typing.get_args(annotation):
        yield from classes_in(inner)


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("earthrecord")
