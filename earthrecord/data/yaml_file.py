"""YAML files, read so that an error can name its line."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from earthrecord.data.text import read_text
from earthrecord.errors import InputError


def read_yaml(path: Path) -> Any:
    """YAML 1.2, in which `yes` and `no` are words. Lists and maps know their lines (`.lc`)."""
    try:
        return YAML().load(read_text(path))
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML ({error.problem}).") from None
    except (YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML ({error}).") from None
