"""The attempts that a study made at its runs and does not score."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from earthrecord.records.folder import StudyFolder
from earthrecord.records.run import FaultRecord, RunKey


class UnscoredAttempt(NamedTuple):
    key: RunKey
    kind: Literal["fault", "called_off", "redone"]
    """`called_off` if a cap or a wrong set-up stopped it; `redone` if `--redo` set it aside."""


def unscored_attempts(study: StudyFolder) -> list[UnscoredAttempt]:
    attempts = [
        UnscoredAttempt(fault.key, "called_off" if fault.called_off else "fault")
        for fault in with_hindsight(list(study.faults()))
    ]
    return attempts + [UnscoredAttempt(run.key, "redone") for run in study.runs_set_aside()]


def with_hindsight(faults: Sequence[FaultRecord]) -> Iterator[FaultRecord]:
    """Give the faults, with those marked as called off that later proved to be a wrong set-up.

    A refusal is taken for a fault until it has come often enough to show that.
    """
    stopping = {(f.model, without_numbers(f.cause)) for f in faults if f.called_off}
    for fault in faults:
        if (fault.model, without_numbers(fault.cause)) in stopping and not any(fault.tokens):
            yield fault.model_copy(update={"called_off": True})
        else:
            yield fault


def without_numbers(error: str) -> str:
    """Drop the counts and request ids by which errors differ that are otherwise the same."""
    return re.sub(r"\S*\d\S*", "", error)
