"""The two built-in agents, which need no model: each sends one Python program to the sandbox.

`naive` takes one satellite at its word; `careful` checks satellites against each other.
"""

import ast
from functools import cache
from importlib.resources import files

from earthrecord.support.checks import unknown

__all__ = ["BASELINES", "analysis_program"]

BASELINES = ("naive", "careful")

# Each module comes after those that it imports.
_PROGRAM_MODULES = (
    "prelude",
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
    """Python source that answers `question` from the view at `data_root`.

    It needs only numpy and rasterio. Its last line of output is a JSON object with `fields`,
    `confidence`, `datasets_used`, `method_summary` and `caveats`. `fields` is empty if the
    question's form is unknown or the view lacks the data.
    """
    if name not in BASELINES:
        raise unknown("baseline", name, BASELINES)
    # As ASCII literals, the arguments stay data whatever they hold and however stdin is decoded.
    return f"{_joined_modules()}\n\nmain({name!a}, {question!a}, {data_root!a})\n"


@cache
def _joined_modules() -> str:
    """The modules of `program` as one script, which reads as such in a transcript."""
    folder = files(__name__) / "program"
    sources = ((folder / f"{module}.py").read_text("utf-8") for module in _PROGRAM_MODULES)
    return "\n\n".join(map(_without_relative_imports, sources))


def _without_relative_imports(source: str) -> str:
    lines = source.splitlines(keepends=True)
    for statement in reversed(ast.parse(source).body):
        if isinstance(statement, ast.ImportFrom) and statement.level:
            del lines[statement.lineno - 1 : statement.end_lineno]
    return "".join(lines)
