"""The fixed margins within which a difference between two models is too small to matter."""

from typing import NamedTuple

import numpy as np

from wmlab.analysis.samples import Sample

# Losses span decades, so they get the limits of 0.8 to 1.25 that are usual for the equivalence of geometric means.
RATIO_MARGIN = 1.25
SHARE_MARGIN = 0.01  # one percentage point
CHANCE_MARGIN = 0.01  # of the loss at chance
COUNT_MARGIN = 0.05  # of the larger mean


class Margin(NamedTuple):
    """The lowest and highest effect that would not matter, and the words that follow "rules out"."""

    low: float
    high: float
    words: str

    def holds(self, *effects: float) -> bool:
        """Say whether all of these effects lie within the margin. An unknown effect does not."""
        return all(self.low < effect < self.high for effect in effects)


NO_MARGIN = Margin(np.nan, np.nan, "")


def margin_between(first: Sample, second: Sample) -> Margin:
    """Return the margin for the difference of two samples' means, or for their ratio on the log scale.

    There is none on a linear scale, whose unit is unknown, nor where a mean leaves out members that failed.
    """
    if first.left_out or second.left_out:
        return NO_MARGIN
    scale = first.measure.scale
    if scale == "log":
        return _margin_of_ratio(first, second)
    if scale == "share":
        return Margin(-SHARE_MARGIN, SHARE_MARGIN, f"a difference of {SHARE_MARGIN}")
    if scale == "count":
        width = COUNT_MARGIN * max(first.mean, second.mean)
        return Margin(-width, width, f"a difference of {COUNT_MARGIN:.0%} of the larger mean")
    return NO_MARGIN


def _margin_of_ratio(first: Sample, second: Sample) -> Margin:
    """Return the margin of a ratio. It narrows near chance, where a small ratio is much of all there is to learn.

    So without a level of chance, no ratio is known to be small.
    """
    chance = np.min([first.chance or np.nan, second.chance or np.nan])
    if np.isnan(chance):
        return NO_MARGIN
    allowed_gap = CHANCE_MARGIN * float(chance)
    factor = min(RATIO_MARGIN, 1 + allowed_gap / min(first.mean, second.mean))
    words = f"both a factor of {RATIO_MARGIN} and a difference of {CHANCE_MARGIN:.0%} of the chance level"
    return Margin(1 / factor, factor, words)
