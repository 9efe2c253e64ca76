"""Options that several commands share, so that they read and behave alike."""

from pathlib import Path
from typing import Annotated, overload

from typer import Option

DataDir = Annotated[Path, Option(metavar="FOLDER", help="The benchmark's folder.")]
Out = Annotated[Path, Option(metavar="FOLDER", help="The study folder, where runs are kept.")]
Ids = Annotated[str | None, Option(metavar="ID,...", help="Only these questions.  [default: all]")]
Versions = Annotated[str, Option(metavar="NAME,...", help="Of original, altered and placebo.")]
Backend = Annotated[
    str,
    Option(
        "--sandbox",
        metavar="NAME",
        help="docker, bubblewrap, none (no isolation), or auto: the first that works.",
    ),
]

ALL_VERSIONS = "original,altered,placebo"


@overload
def split(text: str) -> list[str]: ...
@overload
def split(text: None) -> None: ...
def split(text: str | None) -> list[str] | None:
    """The items of a comma-separated list."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]
