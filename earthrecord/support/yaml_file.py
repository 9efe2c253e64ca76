"""YAML files, read so that an error can name its line."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

from earthrecord.errors import InputError
from earthrecord.support.text import MOST_DEPTH, TOO_DEEP, read_text

_LARGEST_BYTES = 2_000_000
_MOST_VALUES = 1_000_000


def read_yaml(path: Path) -> Any:
    """Read YAML 1.2, in which `yes` and `no` are words. Lists and maps know their lines."""
    try:
        text = read_text(path, _LARGEST_BYTES)
        _check_size(text, path)
        return YAML().load(text)
    except InputError:
        raise
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML ({error.problem}).") from None
    except RecursionError:
        raise InputError(f"{path}: {TOO_DEEP}.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not valid YAML ({error}).") from None


def _check_size(text: str, path: Path) -> None:
    """Refuse a file that is empty, too deep or too large, before anything is built from it.

    Aliases let a small file stand for billions of values.
    """
    sizes: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    values: float = 0
    for event in YAML().parse(text):
        if isinstance(event, AliasEvent):
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = math.inf  # an alias of it from within is a circle
            values += 1
        elif isinstance(event, CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            values += sizes[event.anchor]
        if len(opened) > MOST_DEPTH:
            raise InputError(f"{path}: {TOO_DEEP}.")
        if values > _MOST_VALUES:
            raise InputError(f"{path} unfolds to more than {_MOST_VALUES:,} values.")
    if not values:
        raise InputError(f"{path} is empty.")


def to_plain_values(value: Any) -> Any:
    """Convert YAML's own types to Python's. Keys become text, as in JSON."""
    if isinstance(value, dict):
        return {str(key): to_plain_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_plain_values(item) for item in value]
    if value is None:
        return None
    for kind in (bool, int, float):
        if isinstance(value, kind):
            return kind(value)
    return str(value)


def line_of(document: Any, place: Sequence[str | int]) -> int:
    """Find the line of the value that these keys lead to, or of the last one that exists."""
    line = 0
    for key in place:
        try:
            own_key: object = key
            if isinstance(document, dict):  # `to_plain_values` made its keys text
                own_key = {str(each): each for each in document}[str(key)]
            line, document = document.lc.data[own_key][0], document[own_key]
        except (AttributeError, KeyError, IndexError, TypeError):
            break
    return int(line) + 1
