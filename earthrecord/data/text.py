"""Text files as people save them, and errors that point at the line and the field."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, model_validator

from earthrecord.errors import InputError
from earthrecord.units import format_size

Model = TypeVar("Model", bound=BaseModel)

LARGEST_TEXT_BYTES = 256_000_000

# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKED_ENCODINGS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def _read_bytes(path: Path, most_bytes: int) -> bytearray:
    content = bytearray()
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while len(content) <= most_bytes and (chunk := file.read(1 << 22)):
                content += chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > most_bytes:
        raise InputError(f"{path} holds more than the {format_size(most_bytes)} of text allowed.")
    return content


def read_text(path: Path, most_bytes: int = LARGEST_TEXT_BYTES) -> str:
    """UTF-8, or whatever a byte-order mark announces, with any line ending; gzipped if .gz."""
    content = _read_bytes(path, most_bytes)
    encoding = next(
        (name for marks, name in _MARKED_ENCODINGS if content.startswith(marks)), "utf-8-sig"
    )
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text: it holds zero bytes. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number. Blank lines are skipped."""
    # Not splitlines(), which also breaks at separators that JSON allows inside strings.
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            value = JSON.decode(line.lstrip("\ufeff"))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{place}, column {error.colno}: not valid JSON ({error.msg}). "
                "Each line must be one whole object."
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{place}: {error}.") from None
        if not isinstance(value, dict):
            raise InputError(f"{place}: each line must be one JSON object, in braces.")
        yield number, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    for key, item in pairs if len(value) < len(pairs) else ():
        if value[key] is not item and value[key] != item:
            raise ValueError(f"the key {key!r} is given twice, with different values")
    return value


JSON = json.JSONDecoder(object_pairs_hook=_without_repeats)


def read_json(path: Path) -> Any:
    try:
        return JSON.decode(read_text(path))
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}).") from error
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}.") from None


def validated(model: type[Model], value: object, place: str) -> Model:
    """`value` as a `model`, or an error that names `place` and each field at fault."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InputError(
            "\n".join(describe_problem(item, place) for item in error.errors())
        ) from None


def describe_problem(problem: Any, place: str) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    if problem["type"] == "missing":
        cause = "missing"
    elif problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"]).rstrip(".")
    else:
        cause = f"{problem['msg'][0].lower()}{problem['msg'][1:]} (got {problem['input']!r:.60})"
    return f"{place}, field {field.lstrip('.')}: {cause}." if field else f"{place}, {cause}."


class Line(BaseModel, extra="allow", frozen=True, strict=True):
    """An object of a benchmark file: unknown keys are kept, and no value is converted."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_keys(cls, value: object) -> object:
        # Kept as unknown, `Range` in place of `range` would silently change a score.
        known = _known_keys(cls)
        for key in value.keys() - known if isinstance(value, dict) else ():
            meant = str(key).strip().lower().replace("-", "_").replace(" ", "_")
            if meant in known:
                raise ValueError(f"the key {key!r} must be spelt {meant!r}")
        return value


@cache
def _known_keys(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())
