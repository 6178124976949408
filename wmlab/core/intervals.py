"""The range over which a search or a fit varies one key."""

from math import floor, log, log10
from typing import NamedTuple

import numpy as np

_EDGE = 0.1  # of the range, at each end


class Interval(NamedTuple):
    """The bounds within which a parameter is fitted, for the dict `ranges` of your model.

    Args:
        low: The lowest value.
        high: The highest value.
        log: Whether the range is on a log scale, which suits a positive parameter of unknown size.
        whole: Whether the values are whole numbers.

    Example:
        >>> Interval(1, 100, log=True)
        Interval(low=1, high=100, log=True, whole=False)
    """

    low: float
    high: float
    log: bool = False
    whole: bool = False

    def place(self, value: float) -> float:
        """Return where a value lies, from 0 at the low end to 1 at the high one."""
        low, high, value = (log(x) if self.log else x for x in (self.low, self.high, value))
        return (value - low) / (high - low)

    def rounded(self, value: float) -> float:
        """Round a value to about a thousandth of the range, so that a winner can be read and typed."""
        if self.whole:
            return round(value)
        span = value * log(self.high / self.low) if self.log else self.high - self.low
        return min(max(round(value, 2 - floor(log10(span / 2))), self.low), self.high)

    def levels(self, most: int) -> list[float]:
        """Return values that are evenly spread over the range: all of them, if it has few whole numbers."""
        if self.whole and self.high - self.low < most:
            return list(range(int(self.low), int(self.high) + 1))
        spread = (np.geomspace if self.log else np.linspace)(self.low, self.high, most)
        return list(dict.fromkeys(self.rounded(value) for value in spread.tolist()))

    def edge(self, value: float) -> str:
        """Return `low` or `high` if the value lies at that end, and otherwise nothing."""
        return "low" if self.place(value) <= _EDGE else "high" if self.place(value) >= 1 - _EDGE else ""
