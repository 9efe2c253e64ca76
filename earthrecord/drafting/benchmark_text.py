"""The benchmark.yaml that a draft writes, and how it tells that nobody has edited one."""

import hashlib
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import FoldedScalarString

from earthrecord.authoring.spec.questions import QuestionSpec
from earthrecord.drafting.evidence import HOW_REFERENCES_ARE_MADE
from earthrecord.errors import InputError

_KEYS = ("id", "site", "task", "question", "conclusion", "sign_accept", "fields")
_LINE_LENGTH = 100
_HEADER = f"""\
# Drafted by `earthrecord draft`. Keep it from the agent, since it holds the references.
# {HOW_REFERENCES_ARE_MADE}
# You may edit it. `draft` then no longer replaces it, which it tells by this checksum.
"""


def benchmark_text(
    sites: Mapping[str, Mapping[str, Any]], questions: Sequence[QuestionSpec], seed: int
) -> str:
    """Write the whole file."""
    entries = [_dump([_entry(question)]) for question in questions]
    body = _dump({"seed": seed, "sites": sites}) + "questions:\n" + "\n".join(entries)
    return f"{_HEADER}# checksum: {_checksum(_HEADER + body)}\n{body}"


def check_may_be_replaced(path: Path) -> None:
    """Raise InputError if a file is there that is not exactly as a draft wrote it."""
    if not path.exists():
        return
    text = path.read_bytes().decode(errors="replace") if path.is_file() else ""
    line = re.search(r"^# checksum: (\w+)\n", text, re.MULTILINE)
    if not (line and line[1] == _checksum(text.replace(line[0], "", 1))):
        why = "has been edited since it was drafted" if line else "was not written by `draft`"
        raise InputError(f"{path} {why}, and is left as it is. Name another file with --to.")


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _entry(question: QuestionSpec) -> dict[str, Any]:
    values = question.model_dump(by_alias=True, exclude_defaults=True)
    entry = {key: _on_one_line(values[key]) for key in (*_KEYS, *values) if key in values}
    entry["question"] = _folded(question.question)
    entry["fields"] = list(map(_on_one_line, values["fields"]))
    if question.altered:
        entry["altered"]["from"] = int(entry["altered"]["from"])
    return entry


def _folded(text: str) -> Any:
    """Mark where a long text is broken into lines. It reads back as one."""
    folded = FoldedScalarString(text)
    lines = textwrap.wrap(text, _LINE_LENGTH - 6, break_long_words=False, break_on_hyphens=False)
    ends = (len(" ".join(lines[:count])) for count in range(1, len(lines)))
    folded.fold_pos = [end for end in ends if text[end] == " "]
    return folded


def _on_one_line(value: Any) -> Any:
    if isinstance(value, dict | list):
        value = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
        value.fa.set_flow_style()
    return value


def _dump(value: object) -> str:
    yaml = YAML()
    yaml.width = 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.ignore_aliases = lambda _: True
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue()
