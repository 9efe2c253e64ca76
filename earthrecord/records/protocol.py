"""The protocol under which a model ran, so that runs under two never mix in one score."""

import json
from collections.abc import Mapping
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

from earthrecord.errors import InputError
from earthrecord.files import write_json
from earthrecord.records.claims import Claims
from earthrecord.records.folder import StudyFolder, file_name, read_record
from earthrecord.records.options import storable

Protocol = Mapping[str, Any]
"""Named terms. A new term extends a study; a term with another value conflicts with it."""

MODEL_OPTIONS = "model options"

_MOST_DIFFERENCES_SHOWN = 8


def read_protocol(study: StudyFolder, model: str) -> dict[str, Any]:
    path = _path(study, model)
    terms = read_record(path) if path.exists() else {}
    if isinstance(terms.get(MODEL_OPTIONS), dict):  # the first release kept nested keys
        terms[MODEL_OPTIONS] = storable(terms[MODEL_OPTIONS])
    return terms


def check_protocol(
    study: StudyFolder, model: str, terms: Protocol, *, in_use: bool = False
) -> None:
    """Refuse terms that differ from those of the model's runs, recorded or under way."""
    differences = protocol_differences(study, model, terms)
    if differences and (in_use or study.has_runs(model)):
        raise changed_protocol(study, model, differences)


def protocol_differences(study: StudyFolder, model: str, terms: Protocol) -> list[str]:
    stored = read_protocol(study, model)
    return [
        f"{name}: {_change(stored[name], value)}"
        for name, value in terms.items()
        if stored.get(name, value) != value
    ]


def changed_protocol(study: StudyFolder, model: str, differences: list[str]) -> InputError:
    hidden = len(differences) - _MOST_DIFFERENCES_SHOWN
    shown = differences[:_MOST_DIFFERENCES_SHOWN] + [f"and {hidden} more"] * (hidden > 0)
    return InputError(
        f"{study.path} holds runs of {model} under another protocol:\n"
        + "".join(f"  {line}\n" for line in shown)
        + "Nothing was run. Go back to the earlier state, or give another --name or --out."
    )


def adopt_protocol(study: StudyFolder, model: str, terms: Protocol, claims: Claims) -> None:
    """Check the terms and add them to the stored ones. They hold until `claims` is closed."""
    claims.wait_for("protocols")
    try:
        is_alone = claims.take(("protocol", model))
        check_protocol(study, model, terms, in_use=not is_alone)
        stored = read_protocol(study, model)
        extended = {**stored, **terms} if not is_alone or study.has_runs(model) else dict(terms)
        if extended != stored:
            write_json(_path(study, model), extended)
        claims.share(("protocol", model))
    finally:
        claims.release("protocols")


def _path(study: StudyFolder, model: str) -> Path:
    return study.path / "protocols" / f"{file_name(model)}.json"


def _change(was: object, now: object) -> str:
    texts = [json.dumps(value, ensure_ascii=False) for value in (was, now)]
    # Of a long value, show the part where the two begin to differ.
    same = sum(1 for _ in takewhile(bool, map(eq, *texts)))
    start = max(0, same - 20) if max(map(len, texts)) > 60 else 0
    was, now = (
        "..." * (start > 0) + text[start : start + 60] + "..." * (len(text) > start + 60)
        for text in texts
    )
    return f"was {was}, now {now}"
