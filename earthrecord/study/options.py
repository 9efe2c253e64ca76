"""What a user asks of a study."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from earthrecord.files import StrPath
from earthrecord.records import RunLimits
from earthrecord.sandbox import Resources


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    data_dir: StrPath = "data"
    out: StrPath = "results"
    ids: Sequence[str] | None = None
    """None takes every question."""
    available: bool = False
    """Take only the questions whose views are here."""
    versions: Sequence[str] = ("original",)
    setting: str = "record"
    passes: int = 3
    limits: RunLimits = field(default_factory=RunLimits)
    config: StrPath | None = None
    """A models.yaml in place of ours."""
    sandbox: str = "auto"
    image: str | None = None
    """A Docker image in place of ours; or for the other backends `host`, this very Python."""
    build_image: bool = True
    """Build our image if Docker lacks it. Otherwise `auto` passes over Docker."""
    resources: Resources = field(default_factory=Resources)
    max_samples: int | None = None
    """Runs at once. None chooses a number that suits this machine."""
