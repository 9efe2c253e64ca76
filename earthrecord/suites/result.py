"""A suite's figures, as text, JSON and a page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.analysis.endings import Endings
from earthrecord.engine.endings import ending_counts
from earthrecord.render.blocks import MISSING, Block, Table, format_number
from earthrecord.render.page import render_page
from earthrecord.suites.figures import FEWEST_SCENES
from earthrecord.support.files import StrPath, write_whole
from earthrecord.support.formatting import pluralize

_INTERVALS = (
    "Intervals are 95%, from resampling items, those of one image together. There is none for a "
    f"figure that never varies, or with fewer than {FEWEST_SCENES} to draw from."
)


class Group(NamedTuple):
    """The items that share one value in a breakdown: how many, and their figures."""

    items: int
    figures: dict[str, float | None]


class _Bar(NamedTuple):
    """One row of the page's chart."""

    name: str
    value: str
    interval: str
    positions: list[float]
    """Of the value and of its interval's ends, in percent of the axis. Empty if off the axis."""


@dataclass(frozen=True, kw_only=True)
class SuiteResult:
    """The figures of one model, or of one file of predictions, on a suite."""

    suite: str
    title: str
    credit: str
    subject: str
    """The model, or the file of predictions."""
    items: int
    full_scale: int
    settings: Mapping[str, Any]
    conventions: Sequence[str]
    warnings: list[str]
    """What a reader must know before quoting a figure."""
    standing: str = ""
    """How many replies there are, and what they cost. Empty for predictions made elsewhere."""
    is_complete: bool = False
    """False if a reply or a verdict is lacking."""
    overall: dict[str, float | None] = field(default_factory=dict)
    """None for a figure that awaits a verdict. Empty while replies are lacking."""
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    breakdowns: dict[str, dict[str, Group]] = field(default_factory=dict)
    broken_down: Sequence[str] | None = None
    missing: Sequence[str] = ()
    unreadable: Sequence[str] = ()
    judge: str | None = None
    predictions: Sequence[Mapping[str, Any]] = ()
    """A model's replies, as rows that `score_suite` reads."""
    endings: Endings | None = None
    """How the requests for them ended. None for predictions that were made elsewhere."""
    details: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    """Why an item scored as it did, by its id, where the suite can say."""

    def to_dict(self) -> dict[str, Any]:
        """Give the result as `--json` writes it."""
        return {
            "suite": self.suite,
            "subject": self.subject,
            "complete": self.is_complete,
            "overall": self.overall,
            "intervals": self.intervals,
            **{
                f"by_{kind}": {
                    name: {"items": group.items, **group.figures} for name, group in groups.items()
                }
                for kind, groups in self.breakdowns.items()
            },
            "items": self.items,
            "missing": list(self.missing),
            "unreadable": list(self.unreadable),
            "judge": self.judge,
            "options": dict(self.settings),
            "endings": asdict(self.endings) if self.endings else None,
            "warnings": self.warnings,
            "conventions": list(self.conventions),
            "details": dict(self.details),
        }

    def blocks(self) -> Iterator[Block]:
        """Give the paragraphs and tables that the command prints."""
        yield "\n".join([f"{self.title}: {self._lead}", *self.warnings])
        if not self.overall:
            return
        rows = [
            [name, self._format_figure(value), self._format_interval(name)]
            for name, value in self.overall.items()
        ]
        yield Table(["Figure", "Value", "Interval"], rows, "Overall", _INTERVALS)
        yield from self._breakdown_tables()
        if self.conventions:
            yield "\n".join(self.conventions)

    def write_html(self, path: StrPath) -> None:
        """Write the result as a page, which holds no question, answer or reference."""
        page = render_page(
            Path(__file__).with_name("suite.html"),
            result=self,
            private=False,
            lead=self._lead,
            warnings=self.warnings,
            interval_note=_INTERVALS,
            bars=list(self._bars()),
            tables=list(self._breakdown_tables()),
        )
        write_whole(Path(path), page)

    @property
    def _lead(self) -> str:
        """The opening sentences: what was scored, with which judge and which options."""
        parts = [f"{self.subject}, {self.standing or pluralize(self.items, 'item')}."]
        if self.judge:
            parts.append(f"Judge: {self.judge}.")
        # The warnings say whose prompts were used, if any were.
        shown = {name: value for name, value in self.settings.items() if name != "prompts"}
        options = [f"{name}={value}" for name, value in shown.items() if value is not None]
        if options:
            parts.append(f"Options: {', '.join(options)}.")
        if self.endings:
            parts += ending_counts(self.endings)
        return " ".join(parts)

    def _format_figure(self, value: float | None) -> str:
        return format_number(value, 4 if self.full_scale == 1 else 2)

    def _format_interval(self, name: str) -> str:
        ends = self.intervals.get(name)
        return (
            f"[{self._format_figure(ends[0])}, {self._format_figure(ends[1])}]" if ends else MISSING
        )

    def _breakdown_tables(self) -> Iterator[Table]:
        shown = [name for name in self.broken_down or self.overall if name in self.overall]
        for kind, groups in self.breakdowns.items():
            rows = []
            for group_name, group in groups.items():
                figures = [self._format_figure(group.figures.get(name)) for name in shown]
                rows.append([group_name, f"{group.items:,}", *figures])
            yield Table([kind.capitalize(), "Items", *shown], rows, f"By {kind}")

    def _bars(self) -> Iterator[_Bar]:
        for name, value in self.overall.items():
            ends = self.intervals.get(name, ())
            positions = []
            # A figure that is no share, such as a ratio of calls, may not fit the axis.
            if value is not None and all(0 <= each <= self.full_scale for each in (value, *ends)):
                positions = [100 * each / self.full_scale for each in (value, *ends)]
            interval = self._format_interval(name) if ends else ""
            yield _Bar(name, self._format_figure(value), interval, positions)
