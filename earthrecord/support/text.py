"""Text files as people save them, and errors that point at the line and the field."""

import codecs
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from pydantic import BaseModel, ValidationError, model_validator

from earthrecord.errors import InputError
from earthrecord.support.files import check_is_file
from earthrecord.support.formatting import format_size

Model = TypeVar("Model", bound=BaseModel)

LARGEST_TEXT_BYTES = 256_000_000
MOST_PARTS = 5_000_000
"""Lines, lists and objects together. Each takes far more memory than its text."""
MOST_VALUES = 50_000_000
MOST_DEPTH = 100
TOO_DEEP = f"it is nested more than {MOST_DEPTH} deep"

_STRAY_BYTE = re.compile("[\udc80-\udcff]")

# UTF-32 first: its little-endian mark starts with that of UTF-16.
_MARKED_ENCODINGS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def read_lines(path: Path, most_bytes: int = LARGEST_TEXT_BYTES) -> Iterator[str]:
    """Yield the lines of a text file, which is unpacked if its name ends in .gz.

    It may have any line ending. It is UTF-8, unless a byte-order mark says otherwise.
    """
    try:
        check_is_file(path)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as source:
            file = _check_limits(source, path, most_bytes)
            encoding = _encoding_of(file.read(4))
            file.seek(0)
            errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
            with io.TextIOWrapper(file, encoding, errors) as text:
                for number, line in enumerate(text, start=1):
                    _check_is_text(line, path, number)
                    yield line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file ({error}).") from None
    except UnicodeError:
        raise InputError(f"{path} starts as {encoding} but is not. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _encoding_of(first_bytes: bytes) -> str:
    for marks, encoding in _MARKED_ENCODINGS:
        if first_bytes.startswith(marks):
            return encoding
    return "utf-8-sig"


def _check_is_text(line: str, path: Path, number: int) -> None:
    if "\0" in line:
        raise InputError(f"{path} is not UTF-8 text: it holds zero bytes. Save it as UTF-8.")
    if not line.isascii() and _STRAY_BYTE.search(line):
        raise InputError(f"{path}, line {number}: not UTF-8 text. Save the file as UTF-8.")


def _check_limits(file: Any, path: Path, most_bytes: int) -> BinaryIO:
    """Measure a file without holding it in memory, and return it wound back to its start."""
    size_bytes = parts = values = 0
    while chunk := file.read(1 << 20):
        size_bytes += len(chunk)
        lines = max(chunk.count(b"\n"), chunk.count(b"\r"))
        parts += lines + chunk.count(b"[") + chunk.count(b"{")
        values += sum(map(chunk.count, b",;\t|"))
        for count, most, limit in (
            (size_bytes, most_bytes, f"{format_size(most_bytes)} of text"),
            (parts, MOST_PARTS, f"{MOST_PARTS:,} lines, lists and objects"),
            (values, MOST_VALUES, f"{MOST_VALUES:,} values"),
        ):
            if count > most:
                raise InputError(f"{path} holds more than the {limit} allowed.")
    file.seek(0)
    return cast(BinaryIO, file)


def check_unpacked_size(path: Path) -> None:
    """Refuse a file that is over the limit on text, or a zip archive whose members are."""
    size_bytes = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size_bytes = sum(member.file_size for member in archive.infolist())
    if size_bytes > LARGEST_TEXT_BYTES:
        raise InputError(f"{path} unpacks to more than {format_size(LARGEST_TEXT_BYTES)}.")


def read_text(path: Path, most_bytes: int = LARGEST_TEXT_BYTES) -> str:
    """Read a whole text file, as `read_lines` does."""
    return "".join(read_lines(path, most_bytes))


def read_json_lines(
    path: Path, on_damage: Callable[[str], None] | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object of a JSON Lines file with its line number. Skip blank lines.

    Args:
        on_damage: Called with the problem of each line that holds no object, in place of raising.
    """
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        try:
            value = _json_line(line, f"{path}, line {number}")
        except InputError as error:
            if on_damage is None:
                raise
            on_damage(str(error))
        else:
            yield number, value


def _json_line(line: str, place: str) -> dict[str, Any]:
    try:
        value = parse_json(line.lstrip("\ufeff").rstrip("\n"))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{place}, column {error.colno}: not valid JSON ({error.msg}). "
            "Each line must be one whole object."
        ) from None
    except ValueError as error:
        raise InputError(f"{place}: {error}.") from None
    if not isinstance(value, dict):
        raise InputError(f"{place}: each line must be one JSON object, in braces.")
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) == len(pairs):
        return value
    for key, item in pairs:
        if value[key] is not item and value[key] != item:
            raise ValueError(f"the key {key!r} is given twice, with different values")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def parse_json(text: str) -> Any:
    """Parse JSON. Raise ValueError if it is not valid, repeats a key or is nested too deep."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("[") + text.count("{") > MOST_DEPTH and is_too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def is_too_deep(value: object, most: int = MOST_DEPTH) -> bool:
    """Say whether lists and objects are nested more than `most` deep."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(most):
        inner = chain.from_iterable(v.values() if isinstance(v, dict) else v for v in level)
        level = [each for each in inner if isinstance(each, (dict, list))]
        if not level:
            return False
    return True


def read_json(path: Path) -> Any:
    """Read a JSON file. An error names the line and the column."""
    try:
        return parse_json(read_text(path))
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}).") from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def validated(model: type[Model], value: object, place: str) -> Model:
    """Make a `model` of `value`, or raise an error that names `place` and each field at fault."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InputError(
            "\n".join(describe_problem(item, place) for item in error.errors())
        ) from None


def describe_problem(problem: Any, place: str, *, quote: bool = True) -> str:
    """Put one of pydantic's errors in words. With `quote`, they show the value at fault."""
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    if problem["type"] == "missing":
        cause = "missing"
    elif problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"]).rstrip(".")
    else:
        cause = problem["msg"][0].lower() + problem["msg"][1:]
        if quote:
            cause += f" (got {problem['input']!r:.60})"
    if not cause.endswith("?"):
        cause += "."
    return f"{place}, field {field.lstrip('.')}: {cause}" if field else f"{place}, {cause}"


class UserWrittenModel(BaseModel, extra="allow", frozen=True, strict=True):
    """An object that a user wrote: no value is converted, and no key may be misspelt."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_keys(cls, value: object) -> object:
        if isinstance(value, dict) and (problem := next(misspelt_keys(cls, value), None)):
            raise ValueError(problem)
        return value


def misspelt_keys(model: type[BaseModel], keys: Iterable[object]) -> Iterator[str]:
    """Name each key that is one of the model's but for its case or spacing, as `Range` is."""
    known = _known_keys(model)
    for key in keys:
        meant = str(key).strip().lower().replace("-", "_").replace(" ", "_")
        if key not in known and meant in known:
            yield f"the key {key!r} must be spelt {meant!r}"


@cache
def _known_keys(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())
