"""The protocol under which a model ran, so that runs under two never mix in one score."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earthrecord.errors import InputError
from earthrecord.records.folder import StudyFolder, file_name, read_record
from earthrecord.records.options import storable
from earthrecord.records.run import Run
from earthrecord.support.files import write_json
from earthrecord.support.formatting import format_list, pluralize

if TYPE_CHECKING:  # it needs fcntl, and protocols are read on Windows too
    from earthrecord.records.claims import Claims

Protocol = Mapping[str, Any]
"""Named fields. A new field extends a study; one with another value conflicts with it."""

MODEL_OPTIONS = "model options"
BUILT_IN_AGENT = "built-in"
SYSTEM_PROMPT = "system prompt ({})"
DESCRIPTIONS = "tool descriptions ({})"
"""Like the prompt, a field for each setting. None stands for earthrecord's own."""

TOKEN_LIMIT = "token limit"
COST_LIMIT = "cost limit"
COMPACTION = "compaction at (tokens)"

AGENT = "agent"
AGENT_VERSION = "agent version"
AGENT_SHA256 = "agent sha256"
"""Of the package that its makers published. Only a named agent has this, and a version."""
AGENT_PROMPT = "agent prompt"
"""The template that joins the system prompt, the question and the schema for a named agent."""
AGENT_SETTINGS = "whose settings hold"
"""`agent`, if a program's own temperature and effort reach the model."""

_STATED_ONLY_IF_SET = (TOKEN_LIMIT, COST_LIMIT, COMPACTION, AGENT_SETTINGS)
"""A protocol that lacks one of these fields was without it, and cannot be extended by it."""
_MOST_DIFFERENCES_SHOWN = 8
_LONGEST_VALUE_SHOWN = 60


def read_protocol(study: StudyFolder, model: str) -> dict[str, Any]:
    path = _path(study, model)
    protocol = read_record(path) if path.exists() else {}
    if isinstance(protocol.get(MODEL_OPTIONS), dict):  # the first release kept nested keys
        protocol[MODEL_OPTIONS] = storable(protocol[MODEL_OPTIONS])
    for name in list(protocol):
        if setting := re.fullmatch(r"system prompt \((\w+)\)", name):
            protocol.setdefault(DESCRIPTIONS.format(setting[1]), None)  # it knew no others
    return protocol


def protocols_with_runs(study: StudyFolder) -> list[dict[str, Any]]:
    """Read the protocol of each model that has a recorded run."""
    paths = sorted((study.path / "protocols").glob("*.json"))
    return [read_record(p) for p in paths if any(study.path.glob(f"runs/{p.stem}/*/*/*.json"))]


def protocol_by_hash(study: StudyFolder, sha256: str) -> dict[str, Any] | None:
    """Read the protocol that a record names. None if its file is missing."""
    path = _path_by_hash(study, sha256)
    return read_record(path) if path.exists() else None


def describe_agent(protocol: Protocol) -> str:
    """Name a protocol's agent, such as `codex 0.177.3 (SHA-256 0123456789ab)`."""
    words = [protocol.get(AGENT, BUILT_IN_AGENT)]
    if version := protocol.get(AGENT_VERSION):
        words.append(version)
    if sha256 := protocol.get(AGENT_SHA256):
        words.append(f"(SHA-256 {sha256[:12]})")
    return " ".join(words)


def conflicts(known: Protocol, protocol: Protocol) -> list[str]:
    """Name the fields in which two protocols differ. An empty one differs from none."""
    if not (known and protocol):
        return []
    compared = [name for name in protocol if name in known] + list(_STATED_ONLY_IF_SET)
    return [name for name in dict.fromkeys(compared) if known.get(name) != protocol.get(name)]


def check_records(study: StudyFolder, model: str, protocol: Protocol, runs: Iterable[Run]) -> None:
    """Refuse to add to runs that were copied in from a study with another protocol."""
    for sha256, count in Counter(run.protocol_sha256 for run in runs).items():
        theirs = protocol_by_hash(study, sha256) if sha256 else None
        if theirs and (differing := conflicts(theirs, protocol)):
            raise InputError(
                f"{study.path} holds {pluralize(count, 'run')} of {model} made with another "
                f"{format_list(differing)}, as happens when studies are copied into one. Nothing "
                "was run. `earthrecord report` keeps them apart. To go on, move away the records "
                f"whose protocol_sha256 is {sha256}, or give another --name or --out."
            )


def check_protocol(
    study: StudyFolder, model: str, protocol: Protocol, *, in_use: bool = False
) -> None:
    """Refuse a protocol that differs from that of the model's runs, recorded or under way."""
    differences = protocol_differences(study, model, protocol)
    if differences and (in_use or study.has_runs(model)):
        raise changed_protocol(study, model, differences)


def protocol_differences(study: StudyFolder, model: str, protocol: Protocol) -> list[str]:
    stored = read_protocol(study, model)
    return [
        f"{name}: {_change(stored.get(name), protocol.get(name))}"
        for name in conflicts(stored, protocol)
    ]


def changed_protocol(study: StudyFolder, model: str, differences: list[str]) -> InputError:
    hidden = len(differences) - _MOST_DIFFERENCES_SHOWN
    shown = differences[:_MOST_DIFFERENCES_SHOWN]
    if hidden > 0:
        shown.append(f"and {hidden} more")
    return InputError(
        f"{study.path} holds runs of {model} under another protocol:\n"
        + "".join(f"  {line}\n" for line in shown)
        + "Nothing was run. Go back to the earlier state, or give another --name or --out."
    )


def adopt_protocol(study: StudyFolder, model: str, protocol: Protocol, claims: "Claims") -> str:
    """Check a protocol, add its fields to the stored ones, and give the hash for records to carry.

    It holds until `claims` is closed.
    """
    claims.wait_for("protocols")
    try:
        is_alone = claims.take(("protocol", model))
        check_protocol(study, model, protocol, in_use=not is_alone)
        stored = read_protocol(study, model)
        extended = dict(protocol)
        if not is_alone or study.has_runs(model):  # or nothing was made under the stored one
            extended = stored | extended
        if extended != stored:
            write_json(_path(study, model), extended)
        claims.share(("protocol", model))
    finally:
        claims.release("protocols")
    # Under a name of its own, it outlasts a copy of another study over this one.
    sha256 = hashlib.sha256(json.dumps(dict(protocol), sort_keys=True).encode()).hexdigest()
    if not _path_by_hash(study, sha256).exists():
        write_json(_path_by_hash(study, sha256), dict(protocol))
    return sha256


def _path_by_hash(study: StudyFolder, sha256: str) -> Path:
    return study.path / "protocols" / "by-hash" / f"{file_name(sha256)}.json"


def _path(study: StudyFolder, model: str) -> Path:
    return study.path / "protocols" / f"{file_name(model)}.json"


def _change(was: object, now: object) -> str:
    """Describe a changed value. Of a long one, show the part where the two begin to differ."""
    texts = [json.dumps(value, ensure_ascii=False) for value in (was, now)]
    start = 0
    if max(map(len, texts)) > _LONGEST_VALUE_SHOWN:
        pairs = enumerate(zip(*texts, strict=False))
        first_difference = next((at for at, (a, b) in pairs if a != b), min(map(len, texts)))
        start = max(0, first_difference - 20)
    return f"was {_excerpt(texts[0], start)}, now {_excerpt(texts[1], start)}"


def _excerpt(text: str, start: int) -> str:
    end = start + _LONGEST_VALUE_SHOWN
    before = "..." if start else ""
    after = "..." if len(text) > end else ""
    return before + text[start:end] + after
