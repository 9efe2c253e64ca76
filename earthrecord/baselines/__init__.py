"""The two built-in agents, which need no model: each sends one Python program to the sandbox.

`naive` takes one satellite at its word; `careful` checks satellites against each other.
"""

import re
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
# Where boto3 is installed, rasterio spends 0.2 s importing it. The files here are local.
sys.modules["boto3"] = None
"""

# These may import only the standard library, numpy, rasterio, and names from those above them.
# No two may define the same name.
_READER_MODULES = (
    "errors",
    "support/formatting",
    "rasters/gdal",
    "rasters/products",
    "rasters/netcdf",
    "rasters/files",
    "rasters/rules",
    "rasters/identify",
    "rasters/layers",
    "rasters/layers_table",
    "rasters/survey",
    "rasters/reading",
)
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
_OWN_IMPORT = re.compile(r"^from (earthrecord)?\.\S* import (\([^)]*\)|.*)\n", re.MULTILINE)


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
    """Join the reader and `program` into one script, which reads as such in a transcript."""
    package = files("earthrecord")
    parts = [_PROCESS_SETTINGS]
    for name in ("products", "rules"):  # in place of `rasters.data_files`
        text = (package / "rasters" / f"{name}.toml").read_text("utf-8")
        parts.append(f"{name.upper()}_TOML = {text!a}\n")
    for module in (*_READER_MODULES, *(f"baselines/program/{name}" for name in _PROGRAM_MODULES)):
        parts.append(_OWN_IMPORT.sub("", (package / f"{module}.py").read_text("utf-8")))
    return "\n\n".join(parts)
