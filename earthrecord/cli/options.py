"""Options that several commands share, so that they read and behave alike."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, overload

from typer import Option

from earthrecord.errors import InputError

if TYPE_CHECKING:
    from earthrecord.sandbox import Resources

DataDir = Annotated[Path, Option(metavar="FOLDER", help="The benchmark's folder.")]
Out = Annotated[Path, Option(metavar="FOLDER", help="The study folder, where runs are kept.")]
Ids = Annotated[str | None, Option(metavar="ID,...", help="Only these questions.  [default: all]")]
Versions = Annotated[
    str, Option(metavar="NAME,...", help="Which of original, altered and placebo.")
]
Backend = Annotated[
    str,
    Option(
        "--sandbox",
        metavar="NAME",
        help="docker, bubblewrap, apptainer, none (no isolation), or auto: the first that works.",
    ),
]
Image = Annotated[
    str | None,
    Option(metavar="TAG", help="Another Docker image; or `host`, for this Python's packages."),
]
Cpus = Annotated[float, Option(metavar="N", min=0.01, help="CPUs of each sandbox.")]
Memory = Annotated[str, Option(metavar="SIZE", help="Memory of each sandbox.")]
WorkSize = Annotated[str, Option(metavar="SIZE", help="The most that /work may hold.")]

ALL_VERSIONS = "original,altered,placebo"
CPUS, MEMORY, WORK_SIZE = 4, "24G", "50G"


@overload
def split(text: str) -> list[str]: ...
@overload
def split(text: None) -> None: ...
def split(text: str | None) -> list[str] | None:
    """The items of a comma-separated list."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def key_values(texts: list[str] | None, flag: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or ()]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, not {key!r}.")
    return {key: value for key, _, value in pairs}


def resources(cpus: float, memory: str, work_size: str) -> "Resources":
    from earthrecord.sandbox import Resources
    from earthrecord.units import parse_size

    memory_bytes, work_bytes = parse_size(memory, base=1024), parse_size(work_size, base=1024)
    if memory_bytes < 64 << 20 or work_bytes < 1 << 20:
        raise InputError("A sandbox needs at least --memory 64M and --work-size 1M. Mind the unit.")
    return Resources(cpus=cpus, memory_bytes=memory_bytes, work_bytes=work_bytes)
