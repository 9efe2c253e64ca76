"""Whether a data folder holds the published benchmark."""

import hashlib
from collections.abc import Iterable

from earthrecord.data.questions import Question
from earthrecord.support.files import StrPath
from earthrecord.views.store import Store

PUBLISHED_DATASET = "haoranranranran/EarthRecord"
PUBLISHED_FOLDER = "published"
"""In a data folder: the runs of the published models."""

_SOME_PUBLISHED_IDS = ("a14-5", "r-gao-4")


def why_not_published(data_dir: StrPath) -> str | None:
    """Say why the questions and references are not the published ones, or None if they are."""
    store = Store(data_dir)
    pin = store.pin()
    if pin is None or pin.source != PUBLISHED_DATASET:
        return f"the questions were not downloaded from {PUBLISHED_DATASET}"
    for name, sha256 in pin.metadata.items():
        if hashlib.sha256((store.data_dir / name).read_bytes()).hexdigest() != sha256:
            return f"{name} has been changed since it was downloaded"
    return None


def gated_terms(data_dir: StrPath, questions: Iterable[Question]) -> str | None:
    """State the terms of the authors' questions, if the folder holds them."""
    pin = Store(data_dir).pin()
    # A folder that was filled by hand or from a mirror is known only by its ids.
    has_their_ids = any(question.id in _SOME_PUBLISHED_IDS for question in questions)
    if not (has_their_ids or (pin and pin.source == PUBLISHED_DATASET)):
        return None
    return (
        f"These are the gated questions of {PUBLISHED_DATASET}. They may be neither shared nor "
        "trained on. `earthrecord draft` makes questions that may."
    )
