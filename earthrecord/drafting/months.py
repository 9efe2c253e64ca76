"""The months of the year that a question is about."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

# Not `calendar.month_name`, which follows the locale.
_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
MONTH_OF_DAY = np.array([(date(2001, 1, 1) + timedelta(min(d, 364))).month for d in range(366)])
"""By the day of the year, from 0."""


@dataclass(frozen=True)
class Months:
    """Consecutive months. Those that span the new year count for the year in which they end."""

    first: int
    count: int

    @property
    def numbers(self) -> list[int]:
        return [(self.first - 1 + step) % 12 + 1 for step in range(self.count)]

    @property
    def spans_new_year(self) -> bool:
        return self.first + self.count > 13

    def year_of(self, day: date) -> int | None:
        """Find the year that a day counts for. None if it lies in other months."""
        if (day.month - self.first) % 12 >= self.count:
            return None
        if self.spans_new_year and day.month >= self.first:
            return day.year + 1
        return day.year

    def middle_in(self, year: int) -> date:
        """Find the day in the middle of the months that count for a year."""
        return date(year - self.spans_new_year, self.first, 1) + timedelta(self.count * 365 // 24)

    def __str__(self) -> str:
        if self.count == 12:
            return "yearly"
        first, last = _NAMES[self.first - 1], _NAMES[self.numbers[-1] - 1]
        return first if self.count == 1 else f"{first} to {last}"


WHOLE_YEAR = Months(1, 12)
