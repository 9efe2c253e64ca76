"""The classes that a suite extends.

Shared code, not the suite, asks the model and keeps replies.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel

from earthrecord.errors import InputError, MissingDataError
from earthrecord.progress import Progress
from earthrecord.suites.figures import Grading
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions, read_predictions
from earthrecord.suites.prompts import Prompts
from earthrecord.support.formatting import format_size

LARGEST_SENT_IMAGE_BYTES = 100_000_000


@dataclass(frozen=True, kw_only=True)
class Item:
    """One question. A suite's subclass adds what it asks, and the reference."""

    id: str
    groups: Mapping[str, str] = field(default_factory=dict)
    """Its group in each breakdown, such as {"level": "Perception"}."""
    scene: str | None = None
    """Items of one image are not independent, so intervals resample them together."""

    def __repr__(self) -> str:
        """Leave out the question and its reference: a notebook may be shared."""
        return f"{type(self).__name__}(id={self.id!r})"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Otherwise `dataclass` would give the subclass a repr with all its fields.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]


class Settings(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """A suite's own options. Each field, with its docstring, becomes an `--option`."""


class PromptSettings(Settings, frozen=True):
    """The settings of a suite whose authors have published their prompts."""

    prompts: Literal["ours", "authors"] = "ours"
    """Whose wording a model or a judge is given. The authors' is read from their clone."""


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
    """The files of the repository to fetch. If empty, all are fetched."""
    source: ClassVar[str]
    """How the user can get the data, with `{folder}` for the data folder."""

    def __init__(self, folder: Path, settings: SettingsType, progress: Progress) -> None:
        self.folder = folder
        self.settings = settings
        self.progress = progress

    @abstractmethod
    def load(self) -> Sequence[ItemType]:
        """Read all items. Raise MissingDataError if the dataset is not in the folder."""

    @abstractmethod
    def grade(
        self, items: Sequence[ItemType], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        """Count what each item scores, also an item that has no prediction."""

    @abstractmethod
    def write_sample(self) -> str:
        """Fill the folder with a tiny synthetic dataset, and give the name of its predictions."""

    def read_predictions(self, path: Path, items: Sequence[ItemType]) -> Predictions:
        """Read predictions that were made elsewhere. By default there is one row for each item."""
        return read_predictions(path, self.id_columns, {item.id for item in items})

    def fetch_inputs(self, items: Sequence[ItemType], repository: str | None) -> None:
        """Fetch large files that only a run of these items needs.

        `suite fetch` calls this, and so does a run that lacks an image.

        Args:
            repository: The hub's dataset that the user named in place of the usual one.
        """
        return

    def find(self, pattern: str) -> Path:
        """Find a dataset's file in the folder, or in one just below it, as a clone has it."""
        for start in ("", "*/"):
            if found := sorted(self.folder.glob(start + pattern)):
                return found[0]
        raise MissingDataError(f"{self.folder} has no {pattern}.")

    @cached_property
    def _prompts(self) -> Prompts:
        settings = self.settings
        are_authors = isinstance(settings, PromptSettings) and settings.prompts == "authors"
        return Prompts(self.folder, are_authors=are_authors)


class AskedSuite(Suite[ItemType, SettingsType]):
    """A suite that can also be put to a model, as one message for each item."""

    generate: ClassVar[Mapping[str, Any]] = {"temperature": 0}
    asking_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that change what the model sees. Others can change without asking again."""

    @abstractmethod
    def prompt(self, item: ItemType) -> str:
        """Write the text that the model is sent with the item's images."""

    @abstractmethod
    def image_files(self, item: ItemType) -> list[Path]:
        """List the files that the item's images come from.

        All must exist before the first request.
        """

    def render(self, item: ItemType) -> list[bytes]:
        """Make the PNG or JPEG images that the model sees. By default, the files as they are."""
        files = self.image_files(item)
        for path in files:
            if path.stat().st_size > LARGEST_SENT_IMAGE_BYTES:
                raise InputError(f"{path} is over {format_size(LARGEST_SENT_IMAGE_BYTES)}.")
        return [path.read_bytes() for path in files]

    @abstractmethod
    def read_reply(self, item: ItemType, text: str) -> dict[str, Any]:
        """Turn the model's reply into a row of the suite's prediction format, without the id."""
