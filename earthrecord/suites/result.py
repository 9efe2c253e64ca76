"""A suite's figures, as text, JSON and a page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.analysis.endings import Endings
from earthrecord.engine.endings import ending_counts
from earthrecord.render.blocks import MISSING, Block, Table, fixed
from earthrecord.render.page import render_page
from earthrecord.suites.figures import FEWEST_SCENES
from earthrecord.support.files import StrPath, write_whole
from earthrecord.support.formatting import pluralize

_INTERVALS = (
    "Intervals are 95%, from resampling items, those of one image together. There is none for a "
    f"figure that never varies, or with fewer than {FEWEST_SCENES} to draw from."
)


class Group(NamedTuple):
    items: int
    figures: dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class SuiteResult:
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

    def to_dict(self) -> dict[str, Any]:
        return {
            "suite": self.suite,
            "subject": self.subject,
            "complete": self.is_complete,
            "overall": self.overall,
            "intervals": self.intervals,
            **{
                f"by_{kind}": {n: {"items": g.items, **g.figures} for n, g in groups.items()}
                for kind, groups in self.breakdowns.items()
            },
            "items": self.items,
            "missing": list(self.missing),
            "unreadable": list(self.unreadable),
            "judge": self.judge,
            "options": dict(self.settings),
            "endings": self.endings and asdict(self.endings),
            "warnings": self.warnings,
            "conventions": list(self.conventions),
        }

    def blocks(self) -> Iterator[Block]:
        yield "\n".join([f"{self.title}: {self._lead}", *self.warnings])
        if self.overall:
            rows = [[n, self._shown(v), self._interval(n)] for n, v in self.overall.items()]
            yield Table(["Figure", "Value", "Interval"], rows, "Overall", _INTERVALS)
            yield from self._tables()
            yield from ["\n".join(self.conventions)] * bool(self.conventions)

    def write_html(self, path: StrPath) -> None:
        """The page holds no question, answer or reference."""
        page = render_page(
            Path(__file__).with_name("suite.html"),
            result=self,
            private=False,
            lead=self._lead,
            warnings=self.warnings,
            interval_note=_INTERVALS,
            bars=list(self._bars()),
            tables=list(self._tables()),
        )
        write_whole(Path(path), page)

    @property
    def _lead(self) -> str:
        given = ", ".join(f"{k}={v}" for k, v in self.settings.items() if v is not None)
        parts = [f"{self.subject}, {self.standing or pluralize(self.items, 'item')}."]
        parts += [f"Judge: {self.judge}."] * bool(self.judge) + [f"Options: {given}."] * bool(given)
        if self.endings:
            parts += ending_counts(self.endings)
        return " ".join(parts)

    def _shown(self, value: float | None) -> str:
        return fixed(value, 4 if self.full_scale == 1 else 2)

    def _interval(self, name: str) -> str:
        ends = self.intervals.get(name)
        return f"[{self._shown(ends[0])}, {self._shown(ends[1])}]" if ends else MISSING

    def _tables(self) -> Iterator[Table]:
        for kind, groups in self.breakdowns.items():
            names = [name for name in self.broken_down or self.overall if name in self.overall]
            rows = [
                [name, f"{group.items:,}", *(self._shown(group.figures.get(n)) for n in names)]
                for name, group in groups.items()
            ]
            yield Table([kind.capitalize(), "Items", *names], rows, f"By {kind}")

    def _bars(self) -> Iterator[dict[str, Any]]:
        for name, value in self.overall.items():
            ends = self.intervals.get(name, ())
            # A figure that is no share, such as a ratio of calls, may not fit the axis.
            fits = value is not None and all(0 <= v <= self.full_scale for v in (value, *ends))
            yield {
                "name": name,
                "value": self._shown(value),
                "interval": self._interval(name) if ends else "",
                "places": [100 * v / self.full_scale for v in (value or 0, *ends) if fits],
            }
