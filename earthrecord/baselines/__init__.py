"""The two built-in agents, which need no model: each sends one Python program to the sandbox.

`naive` takes one satellite at its word; `careful` checks satellites against each other.
"""

import ast
from functools import cache
from importlib.resources import files

from earthrecord.support.checks import unknown_name_error

__all__ = ["BASELINES", "analysis_program"]

BASELINES = ("naive", "careful")

# These make the program faster, and must precede its imports of numpy and rasterio. They are text
# and not a module, since they change the whole process.
_PROCESS_SETTINGS = """\
import os
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
# Where boto3 is installed, rasterio spends 0.2 s importing it. The files here are local.
sys.modules["boto3"] = None
"""

# Each module comes after those that it imports.
_PROGRAM_MODULES = (
    "answer",
    "record",
    "series",
    "analysts",
    "greenness",
    "water",
    "forest",
    "main",
)


def analysis_program(name: str, question: str, data_root: str) -> str:
    """Write the Python program that answers `question` from the view at `data_root`.

    It needs only numpy and rasterio. Its last line of output is a JSON object with `fields`,
    `confidence`, `datasets_used`, `method_summary` and `caveats`. `fields` is empty if the
    question's form is unknown or the view lacks the data.
    """
    if name not in BASELINES:
        raise unknown_name_error("baseline", name, BASELINES)
    # As ASCII literals, the arguments stay data whatever they hold and however stdin is decoded.
    return f"{_joined_modules()}\n\nmain({name!a}, {question!a}, {data_root!a})\n"


@cache
def _joined_modules() -> str:
    """Join the modules of `program` into one script, which reads as such in a transcript."""
    parts = [_PROCESS_SETTINGS]
    for module in _PROGRAM_MODULES:
        source = (files(__name__) / "program" / f"{module}.py").read_text("utf-8")
        parts.append(_without_relative_imports(source))
    return "\n\n".join(parts)


def _without_relative_imports(source: str) -> str:
    lines = source.splitlines(keepends=True)
    for statement in reversed(ast.parse(source).body):
        if isinstance(statement, ast.ImportFrom) and statement.level:
            del lines[statement.lineno - 1 : statement.end_lineno]
    return "".join(lines)
