"""The prices at which a study counted its models' tokens, so that reports can state them."""

import hashlib
import re
from contextlib import suppress

from pydantic import BaseModel

from earthrecord.records.folder import StudyFolder, file_name, read_record
from earthrecord.support.files import write_json
from earthrecord.support.text import validated


class PriceNote(BaseModel, frozen=True):
    model: str
    price: str | None
    """In words. None if the model had none."""
    source: str
    """Where the price came from, or why there was none."""
    provider: str | None
    """The id in genai-prices of the provider whose list applied to the model, if one did."""


def add_price_note(study: StudyFolder, note: PriceNote) -> None:
    """Store a note, unless the study has the same one from any day, or its disk is full."""
    digest = hashlib.sha256(without_day(note.model_dump_json()).encode()).hexdigest()[:12]
    path = study.path / "prices" / f"{file_name(note.model)}.{digest}.json"
    with suppress(OSError):
        write_json(path, note.model_dump(), replace=False)


def without_day(text: str) -> str:
    """Remove the day on which a list price was looked up."""
    return re.sub(r" on \d{4}-\d\d-\d\d", "", text)


def price_notes(study: StudyFolder, model: str) -> list[PriceNote]:
    """Read a model's notes. Studies of the first release have none."""
    paths = sorted((study.path / "prices").glob(f"{file_name(model)}.*.json"))
    notes = (validated(PriceNote, read_record(path), str(path)) for path in paths)
    return [note for note in notes if note.model == model]
