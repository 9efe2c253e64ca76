"""Grades a Harbor task: `grade.py ANSWER REWARD`. It is copied into each task's tests.

It runs where earthrecord is not installed, so it needs only the standard library and a copy of
`earthrecord.scoring`. Whatever the agent has written earns a reward, and never an error.
"""

import json
import os
import stat
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from earthrecord.scoring.reward import reward

_LARGEST_ANSWER_BYTES = 1 << 20
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "null": (type(None),),
}


def fits(value: Any, schema: Mapping[str, Any], depth: int = 0) -> bool:
    """Check a value against the part of JSON Schema that answers use, as `submit` does."""
    if "anyOf" in schema:
        return any(fits(value, form, depth + 1) for form in schema["anyOf"])
    # Inside a list or a choice of forms, `submit` takes 2001.0 for an integer.
    if schema["type"] == "integer" and depth > 1 and isinstance(value, float):
        return value.is_integer()
    if type(value) not in _TYPES[schema["type"]]:
        return False
    if isinstance(value, dict):
        forms = schema["properties"]
        return value.keys() == forms.keys() and all(
            fits(value[name], forms[name], depth + 1) for name in forms
        )
    if isinstance(value, list):
        return all(fits(item, schema["items"], depth + 1) for item in value)
    if "minimum" in schema:
        return bool(schema["minimum"] <= value <= schema["maximum"])
    return "enum" not in schema or value in schema["enum"]


def read_answer(path: str) -> Any:
    """Read a plain file of JSON, or else give None. A link could lead to the reference."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            state = os.fstat(file.fileno())
            if not stat.S_ISREG(state.st_mode) or state.st_size > _LARGEST_ANSWER_BYTES:
                return None
            return json.loads(file.read(_LARGEST_ANSWER_BYTES))
    except (OSError, ValueError, RecursionError):
        return None


def main(answer_path: str, reward_path: str) -> None:
    key = json.loads(Path(__file__).with_name("reference.json").read_text("utf-8"))
    answer = read_answer(answer_path)
    is_valid = fits(answer, key["schema"])
    earned = reward(key["reference"], answer) if is_valid else 0.0
    print(f"Reward: {earned:g}." if is_valid else "Reward: 0. No answer fits the schema.")
    target = Path(reward_path)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    target.write_text(json.dumps({"reward": earned}))


if __name__ == "__main__":
    main(*sys.argv[1:])
