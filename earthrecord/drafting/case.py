"""A case: all that one question states."""

from dataclasses import dataclass

from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.months import Months
from earthrecord.drafting.plots import Plot


@dataclass(frozen=True)
class Case:
    """The quantity, the ground, the months, the years and the thresholds of one question."""

    index: str
    plot: Plot
    months: Months
    years: range
    earlier: range | None = None
    """The period that `years` is compared with."""
    other_plot: Plot | None = None
    """The plot that `plot` is compared with."""
    is_by_quarter: bool = False
    """Whether the quarters of `plot` are compared."""
    threshold: float = 0
    percent: float = 0

    @property
    def periods(self) -> list[range]:
        return [self.earlier, self.years] if self.earlier else [self.years]

    @property
    def span(self) -> range:
        """The years from the first of its periods to the last."""
        return range(self.periods[0].start, self.years.stop)

    @property
    def plots(self) -> list[Plot]:
        return [self.plot, self.other_plot] if self.other_plot else [self.plot]

    @property
    def compared_plots(self) -> dict[str, Plot]:
        """The plots that are compared with each other, by name. Empty if none are."""
        if self.other_plot:
            return {"plot A": self.plot, "plot B": self.other_plot}
        return self.plot.quarters if self.is_by_quarter else {}

    def year_of_the_event(self, answer: Answer) -> int | None:
        """Find the year that an answer singles out. For a recovery, it is that of the fall."""
        year = answer.get("year")
        return self.years[0] if isinstance(year, str) else year
