"""What a user asks of a study of EarthRecord."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from earthrecord.engine.options import EngineOptions
from earthrecord.records import RunLimits
from earthrecord.support.files import StrPath


@dataclass(frozen=True, kw_only=True)
class StudyOptions(EngineOptions):
    """Which questions to ask, and how. The inherited fields are those of any study."""

    ids: Sequence[str] | None = None
    """None takes every question."""
    available: bool = False
    """Take only the questions whose views are here."""
    sample: int | None = None
    """Take a pilot of so many of those questions, across the tasks. It holds any smaller one."""
    seed: int = 0
    """Of the pilot's draw."""
    versions: Sequence[str] = ("original",)
    setting: str = "record"
    full: bool = False
    """The published protocol, in place of `versions` and `setting`."""
    with_no_image: bool = False
    """Add the recognition questions without the viewer."""
    passes: int = 3
    limits: RunLimits = field(default_factory=RunLimits)
    system_prompt: StrPath | None = None
    closed_book_prompt: StrPath | None = None
    """Needed only beside `system_prompt`, in a study that has both kinds of run."""
    prompts_from: StrPath | None = None
    """A clone of the authors' repository, whose prompts and tool descriptions are to be used."""
    keep_work: bool = False
