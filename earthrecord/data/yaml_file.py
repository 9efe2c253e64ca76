"""YAML files, read so that an error can name its line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from earthrecord.data.text import read_text
from earthrecord.errors import InputError

_LARGEST_BYTES = 2_000_000
_MOST_VALUES = 1_000_000


def read_yaml(path: Path) -> Any:
    """YAML 1.2, in which `yes` and `no` are words. Lists and maps know their lines (`.lc`)."""
    try:
        document = YAML().load(read_text(path, _LARGEST_BYTES))
        _check_size(document, path)
        return document
    except InputError:
        raise
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML ({error.problem}).") from None
    except (YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML ({error}).") from None


def _check_size(document: Any, path: Path) -> None:
    """Aliases let a small file stand for billions of values, or for a circle."""
    waiting, values = [document], 0
    while waiting:
        value = waiting.pop()
        inner = list(value.values()) if isinstance(value, dict) else value
        if isinstance(inner, list):
            waiting += inner
            if (values := values + len(inner)) > _MOST_VALUES:
                raise InputError(f"{path} unfolds to more than {_MOST_VALUES:,} values.")


def plain(value: Any) -> Any:
    """Without YAML's own types. Keys become text, as in JSON."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    kind = next((kind for kind in (bool, int, float) if isinstance(value, kind)), str)
    return None if value is None else kind(value)


def line_of(document: Any, place: Sequence[str | int]) -> int:
    """Of the value that these keys lead to, or of the last one on the way that exists."""
    line = 0
    for key in place:
        try:
            keys = {str(each): each for each in document} if isinstance(document, dict) else None
            own = keys[str(key)] if keys is not None else key
            line, document = document.lc.data[own][0], document[own]
        except (AttributeError, KeyError, IndexError, TypeError):
            break
    return int(line) + 1
