"""The attempts that a study made at its runs and does not score."""

import re
from typing import Literal, NamedTuple

from earthrecord.records.folder import StudyFolder
from earthrecord.records.run import RunKey


class UnscoredAttempt(NamedTuple):
    key: RunKey
    kind: Literal["fault", "called_off", "redone"]
    """`called_off` if a cap or a wrong set-up stopped it; `redone` if `--redo` set it aside."""


def unscored_attempts(study: StudyFolder) -> list[UnscoredAttempt]:
    faults = list(study.faults())
    # A refusal is taken for a fault until it has come often enough to show a wrong set-up.
    stopping = {(f.model, without_numbers(f.cause)) for f in faults if f.called_off}
    attempts = []
    for fault in faults:
        has_same_cause = (fault.model, without_numbers(fault.cause)) in stopping
        is_called_off = fault.called_off or (has_same_cause and not any(fault.tokens))
        attempts.append(UnscoredAttempt(fault.key, "called_off" if is_called_off else "fault"))
    return attempts + [UnscoredAttempt(run.key, "redone") for run in study.runs_set_aside()]


def without_numbers(error: str) -> str:
    """Drop the counts and request ids by which errors differ that are otherwise the same."""
    return re.sub(r"\S*\d\S*", "", error)
