"""What a suite fills in. It asks no model and writes no study: the shared code does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel

from earthrecord.errors import InputError, MissingDataError
from earthrecord.progress import Progress
from earthrecord.suites.figures import Grading
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions, read_predictions
from earthrecord.support.formatting import format_size

LARGEST_SENT_IMAGE_BYTES = 100_000_000


@dataclass(frozen=True, kw_only=True)
class Item:
    """One question. A suite's subclass adds what it asks, and the reference."""

    id: str
    groups: Mapping[str, str] = field(default_factory=dict)
    """Where it stands in each breakdown, such as {"level": "Perception"}."""
    scene: str | None = None
    """Items of one image are not independent, so intervals resample them together."""

    def __repr__(self) -> str:
        """Leave out the question and its reference: a notebook may be shared."""
        return f"{type(self).__name__}(id={self.id!r})"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Or `dataclass` would give the subclass a repr with all its fields.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]


class Settings(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """A suite's own options. Each field, with its docstring, becomes an `--option`."""


ItemType = TypeVar("ItemType", bound=Item)
SettingsType = TypeVar("SettingsType", bound=Settings)


class Suite(ABC, Generic[ItemType, SettingsType]):
    """A benchmark whose predictions can be scored."""

    title: ClassVar[str]
    credit: ClassVar[str]
    conventions: ClassVar[tuple[str, ...]] = ()
    """Rules that are ours or unconfirmed. Every report prints them."""
    full_scale: ClassVar[int] = 1
    """What a perfect share is: 1 or 100."""
    id_columns: ClassVar[tuple[str, ...]] = ("id",)
    settings_type: ClassVar[type[Settings]] = Settings
    repository: ClassVar[str | None] = None
    """The Hugging Face dataset, if there is one."""
    repository_files: ClassVar[tuple[str, ...]] = ()
    """Those to fetch. Empty takes all."""
    source: ClassVar[str]
    """How to get the data by hand, with `{folder}` for the data folder."""

    def __init__(self, folder: Path, settings: SettingsType, progress: Progress) -> None:
        self.folder, self.settings, self.progress = folder, settings, progress

    @abstractmethod
    def load(self) -> Sequence[ItemType]:
        """Raises MissingDataError if the dataset is not in the folder."""

    @abstractmethod
    def grade(
        self, items: Sequence[ItemType], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        """Every item is counted, also one that has no prediction."""

    @abstractmethod
    def write_sample(self) -> str:
        """Fill the folder with a tiny synthetic dataset, and give the name of its predictions."""

    def read_predictions(self, path: Path, items: Sequence[ItemType]) -> Predictions:
        return read_predictions(path, self.id_columns, {item.id for item in items})

    def find(self, pattern: str) -> Path:
        """The dataset's file: in the folder, or in one just below it, as a clone has it."""
        for start in ("", "*/"):
            if found := sorted(self.folder.glob(start + pattern)):
                return found[0]
        raise MissingDataError(f"{self.folder} has no {pattern}.")


class AskedSuite(Suite[ItemType, SettingsType]):
    """One that can also be put to a model, as one message for each item."""

    generate: ClassVar[Mapping[str, Any]] = {"temperature": 0}
    asking_settings: ClassVar[tuple[str, ...]] = ()
    """Those that change what the model sees. The others can be changed without asking again."""

    @abstractmethod
    def prompt(self, item: ItemType) -> str: ...

    @abstractmethod
    def image_files(self, item: ItemType) -> list[Path]:
        """All must be there before the first request."""

    def render(self, item: ItemType) -> list[bytes]:
        """The PNG or JPEG images that the model sees."""
        files = self.image_files(item)
        for path in (path for path in files if path.stat().st_size > LARGEST_SENT_IMAGE_BYTES):
            raise InputError(f"{path} is over {format_size(LARGEST_SENT_IMAGE_BYTES)}.")
        return [path.read_bytes() for path in files]

    @abstractmethod
    def read_reply(self, item: ItemType, text: str) -> dict[str, Any]:
        """A row of the suite's prediction format, without the id."""
