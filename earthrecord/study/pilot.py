"""Drawing the questions of a pilot."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

from earthrecord.data import Question


def pilot_order(questions: Iterable[Question], seed: int) -> list[str]:
    """Order the questions' ids so that the first N are a pilot of N, on any machine.

    One question of each task comes first. After that, the tasks take turns in proportion to their
    sizes.
    """

    def lot(question_id: str) -> bytes:
        return hashlib.sha256(f"{seed}:{question_id}".encode(errors="replace")).digest()

    ids_by_task = defaultdict[str | None, list[str]](list)
    for question_id, task in {question.id: question.task for question in questions}.items():
        ids_by_task[task].append(question_id)
    turns = {
        question_id: Fraction(place, len(ids))
        for ids in ids_by_task.values()
        for place, question_id in enumerate(sorted(ids, key=lot))
    }
    return sorted(turns, key=lambda question_id: (turns[question_id], lot(question_id)))
