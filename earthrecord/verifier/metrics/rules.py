"""What sets the benchmarks' metrics apart, and what a metric is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic import BaseModel, Field

from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error

Kind = Literal["classes", "heights", "instances", "answers", "values"]

TILE_SUFFIXES = (".npy", ".tif", ".tiff", ".png")
_FIGURES = {
    "classes": "mIoU",
    "heights": "MAE in m",
    "instances": "mask AP",
    "answers": "accuracy",
    "values": "MAE",
}
_SUFFIXES = {"instances": (".json",), "answers": (".json", ".jsonl", ".txt")}


class Rules(BaseModel, frozen=True):
    """How one benchmark is scored. A task keeps them in metric.json."""

    name: str
    kind: Kind
    classes: dict[int, str] = {}
    """The names of the classes in the mean, by value. If empty, all values that occur count."""
    ignored: tuple[int, ...] | None = ()
    """True values that are dropped. None drops all that are no class."""
    empty_class_scores_zero: bool = False
    """Otherwise a class that is neither true nor predicted is left out of the mean."""
    convention: str = ""
    """A note on the rules that are ours or unconfirmed. Reports print it."""
    units: str = Field(default="", exclude_if=lambda units: not units)
    """Those of a record's values. Stored protocols of other tasks do not have this field."""

    @property
    def figure(self) -> str:
        """The name of the score, such as mIoU."""
        return f"MAE in {self.units}" if self.units else _FIGURES[self.kind]

    @property
    def decimals(self) -> int:
        """How many decimals of the score a report shows."""
        return 4 if self.kind == "values" else 2

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Those that labels and predictions may have."""
        return _SUFFIXES.get(self.kind, TILE_SUFFIXES)

    @property
    def sign(self) -> int:
        """1 where higher is better, and -1 where lower is."""
        return -1 if self.kind in ("heights", "values") else 1


def _numbered(names: str, start: int = 0) -> dict[int, str]:
    return dict(enumerate(names.split(", "), start))


_ALL = (
    Rules(
        name="openearthmap",
        kind="classes",
        classes=_numbered("bareland, grass, pavement, road, tree, water, cropland, building", 1),
        ignored=(0,),
        convention="The leaderboard's scorer is unpublished. It is our rule that unknown pixels "
        "are dropped, and that a class which never occurs is left out.",
    ),
    Rules(
        name="bright",
        kind="classes",
        classes=_numbered("background, intact, damaged, destroyed"),
        ignored=None,
        empty_class_scores_zero=True,
    ),
    Rules(
        name="hrsid",
        kind="instances",
        convention="HRSID has no scorer of its own. That its mask AP is COCO's is unconfirmed.",
    ),
    Rules(
        name="pastis",
        kind="classes",
        classes=_numbered(
            "background, meadow, soft winter wheat, corn, winter barley, winter rapeseed, "
            "spring barley, sunflower, grapevine, beet, winter triticale, winter durum wheat, "
            "fruits and vegetables and flowers, potatoes, leguminous fodder, soybeans, orchard, "
            "mixed cereal, sorghum"
        ),
        ignored=(19,),
        convention="Unlike in the authors' code, predicting void does not erase an error.",
    ),
    Rules(
        name="open-canopy",
        kind="heights",
        convention="Each tile is masked by its own year's vegetation. Open-Canopy's script, given "
        "several years at once, masks all by the first tile's year, so its figures can differ.",
    ),
    Rules(name="lrs-gro", kind="answers"),
    Rules(name="miou", kind="classes", ignored=(255,)),
    Rules(name="record", kind="values"),
)


def rules_of(name: str, ignore: Sequence[int] | None = None) -> Rules:
    """Look up a benchmark's rules. `ignore` replaces the values that the plain `miou` drops."""
    known = {rules.name.replace("-", ""): rules for rules in _ALL}
    rules = known.get(name.lower().replace("-", "").replace("_", ""))
    if rules is None:
        raise unknown_name_error("metric", name, [rules.name for rules in _ALL])
    if ignore is not None and rules.name != "miou":
        raise InputError(f"{rules.name} has its own rule for what is ignored.")
    return rules if ignore is None else rules.model_copy(update={"ignored": tuple(ignore)})


@dataclass
class Score:
    """A metric's value over a folder of predictions."""

    score: float
    """On the paper's scale: percent, metres, or a record's units."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further figures, and maps of them by class or type."""
    notes: list[str] = field(default_factory=list)


class FolderMetric(Protocol):
    """Adds up a split file by file."""

    def count(self, prediction: Path, label: Path) -> Any:
        """Compare one pair of files. Raise ValueError for a bad prediction.

        It changes nothing, so any thread may call it.
        """

    def add(self, counts: Any) -> None:
        """Add what `count` returned to the totals."""

    def result(self) -> Score:
        """Compute the score from the totals."""


class BadPredictions(InputError):
    """Some predictions are missing, misshapen or no numbers. None is ever skipped."""


class BadLabels(InputError):
    """The labels cannot be used, which is no fault of whoever made the predictions."""


@contextmanager
def reading_label(path: Path) -> Iterator[None]:
    """Turn errors in reading a label into BadLabels, so that no prediction is blamed."""
    try:
        yield
    except (ValueError, OSError) as error:
        cause = str(error).removeprefix(str(path)).strip(":,. ")
        raise BadLabels(f"The label {path.name} cannot be used: {cause}.") from error
