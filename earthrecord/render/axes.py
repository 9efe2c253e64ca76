"""The axes of a chart: where a value lies, and where the ticks go, in percent of the axis."""

import math
from dataclasses import dataclass
from typing import Self

_SMALLEST_RANGE = 1e-6
_MOST_DECADES_WITH_FINE_TICKS = 2.5


@dataclass(frozen=True)
class LinearAxis:
    """An axis that runs from its first tick to its last."""

    tick_values: tuple[float, ...]

    @classmethod
    def covering(
        cls, low: float, high: float, *, whole_numbers: bool = False, plain: bool = False
    ) -> Self:
        """Make an axis with about five round ticks that include `low` and `high`.

        `plain` ticks are 1, 2, 2.5 or 5 times a power of ten apart, and never 3, 6 or 8.
        """
        from matplotlib.ticker import MaxNLocator  # Slow to import.

        if high - low <= _SMALLEST_RANGE:
            high += 1
            if not whole_numbers:  # Counts start at their lowest value.
                low -= 1
        steps = (1, 2, 2.5, 5, 10) if plain else None
        ticks = MaxNLocator(5, integer=whole_numbers, steps=steps).tick_values(low, high)
        return cls(tuple(float(tick) for tick in ticks))

    def position(self, value: float) -> float:
        """Place a value on the axis, in percent, rounded to two decimals."""
        low, high = self.tick_values[0], self.tick_values[-1]
        return round(100 * (value - low) / (high - low), 2)

    @property
    def ticks(self) -> dict[str, float]:
        """The position of each tick, by its label."""
        return {f"{value:g}": self.position(value) for value in self.tick_values}


@dataclass(frozen=True)
class LogAxis:
    """A logarithmic axis that runs from 10**low_exponent to 10**high_exponent."""

    low_exponent: float
    high_exponent: float

    @classmethod
    def covering(cls, low: float, high: float) -> Self:
        """Make an axis around two positive values, with room for a label after the higher."""
        return cls(math.log10(low) - 0.25, math.log10(high) + 0.45)

    def position(self, value: float) -> float:
        """Place a value on the axis, in percent."""
        decades = self.high_exponent - self.low_exponent
        return 100 * (math.log10(value) - self.low_exponent) / decades

    @property
    def ticks(self) -> dict[str, float]:
        """The position of each tick, by its label. A short axis also marks 2 and 5."""
        is_short = self.high_exponent - self.low_exponent < _MOST_DECADES_WITH_FINE_TICKS
        multiples = (1, 2, 5) if is_short else (1,)
        ticks = {}
        for exponent in range(math.floor(self.low_exponent), math.ceil(self.high_exponent) + 1):
            for multiple in multiples:
                value = multiple * 10.0**exponent
                if self.low_exponent <= math.log10(value) <= self.high_exponent:
                    label = f"{value:,.0f}" if value >= 1 else f"{value:.1g}"
                    ticks[label] = self.position(value)
        return ticks
