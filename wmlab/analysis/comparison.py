"""The comparison of two conditions on one measure, and what may be concluded from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmlab.analysis import statistics
from wmlab.analysis.conditions import LEARNED
from wmlab.analysis.margins import NO_MARGIN, Margin, margin_between
from wmlab.analysis.pairs import Pair
from wmlab.analysis.samples import Difference, Metric, Sample

UNCLEAR = "unclear"
WITHHELD = "withheld"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A pair of conditions, compared on one measure. The last four fields are set when its family is corrected."""

    key: str  # the key that its family is about
    pair: Pair
    metric: Metric
    samples: tuple[Sample, Sample]
    difference: Difference
    is_same_test: bool  # whether both sides met the same task settings
    lacking: Sequence[str] = ()  # the ids of those who are left out of a paired test, as they lack a side
    p_holm: float = np.nan  # p after Holm's correction for the whole family
    tests_in_family: int = 0
    is_repeat: bool = False  # whether it repeats an earlier one, as a probe at the trained level repeats the headline
    members_to_settle: float = np.nan  # about how many members each side would need, if the finding is unclear

    @property
    def label(self) -> str:
        """What sentences call the measure."""
        return self.samples[0].label

    @property
    def is_ratio(self) -> bool:
        """Whether the effect is a ratio, and not a difference."""
        return self.samples[0].measure.scale == "log"

    @property
    def is_about_learning(self) -> bool:
        """Whether it compares the shares of members that learned."""
        return self.samples[0].measure is LEARNED

    @property
    def is_headline(self) -> bool:
        """Whether it bears on the answer. The others are of further measures, each corrected in a family of its own."""
        return self.is_about_learning or any(sample.measure.headline for sample in self.samples)

    @property
    def has_equal_means(self) -> bool:
        """Whether both sides have exactly the same mean."""
        return self.samples[0].mean == self.samples[1].mean

    @property
    def can_have_winner(self) -> bool:
        """Whether one side could be called better: the measure has a good direction, and the test was the same."""
        return bool(self.samples[0].measure.better) and self.is_same_test

    @cached_property
    def both_fail(self) -> bool:
        """Whether chance is known, and neither side is clearly better than it. People do not fail."""
        if (
            self.pair.has_people
            or not self.samples[0].measure.better
            or any(sample.chance is None for sample in self.samples)
        ):
            return False
        return not any(sample.beats_chance for sample in self.samples)

    @cached_property
    def both_are_worse_than_chance(self) -> bool:
        """Whether both sides are clearly worse than chance."""
        return not self.pair.has_people and all(sample.is_worse_than_chance for sample in self.samples)

    @cached_property
    def finding(self) -> str:
        """The conclusion by the corrected p: `a higher`, `a lower`, `unclear` or `withheld`."""
        if self.reason_to_withhold():
            return WITHHELD
        if self.p_holm >= statistics.ALPHA:
            return UNCLEAR
        return "a higher" if self.difference.first_is_higher else "a lower"

    @property
    def is_clear(self) -> bool:
        """Whether the two sides clearly differ."""
        return self.finding not in (UNCLEAR, WITHHELD)

    @property
    def margin(self) -> Margin:
        """The effects that would be too small to matter. People have none, as a small effect in them may matter."""
        if self.is_about_learning or any(side.cohort for side in self.pair.sides):
            return NO_MARGIN
        return margin_between(*self.samples)

    @cached_property
    def is_negligible(self) -> bool:
        """Whether the effect's whole interval lies within the margin, so that any gap is too small to matter."""
        effect = self.difference.effect
        return self.finding != WITHHELD and self.margin.holds(effect.low, effect.high)

    @property
    def interval_excludes_no_effect(self) -> bool:
        """Whether the effect's own interval lies wholly to one side of a ratio of 1, or of a difference of 0."""
        no_effect = 1 if self.is_ratio else 0
        return self.difference.effect.low > no_effect or self.difference.effect.high < no_effect

    @property
    def has_winner(self) -> bool:
        """Whether the leader is called better."""
        return self.is_clear and self.can_have_winner and not self.both_fail

    @property
    def lower_leads(self) -> bool:
        """Whether the side with the lower values counts as the leader."""
        return self.can_have_winner and self.samples[0].measure.better == "lower"

    @property
    def leader(self) -> int:
        """The side that is better, as 0 or 1. Where neither can be called better, it is the side that is higher."""
        higher_side = 0 if self.difference.first_is_higher else 1
        return 1 - higher_side if self.lower_leads else higher_side

    def reason_to_withhold(self, names: Sequence[str] = ("a", "b")) -> str:
        """Say why the two sides cannot be compared, calling them by these names. Return nothing if they can."""
        first, second = self.samples
        if self.pair.obstacle:
            return self.pair.obstacle
        if first.measure.unit != second.measure.unit:
            return f"it has one unit in {names[0]}, and another in {names[1]}"
        if first.measure.scale != second.measure.scale:
            return f"its scale is {first.measure.scale} in {names[0]}, and {second.measure.scale} in {names[1]}"
        ranks_can_decide = self.can_have_winner and not (first.mostly_diverged and second.mostly_diverged)
        notes = [
            f"for {name}, {sample.note}"
            for name, sample in zip(names, self.samples, strict=True)
            if sample.note and not (sample.mostly_diverged and ranks_can_decide)
        ]
        if notes:
            return "; ".join(notes)
        if np.isnan(self.difference.effect.p):
            return self._what_is_missing()
        return ""

    def _what_is_missing(self) -> str:
        """Say what a test needs, where too few members have a value."""
        if not self.pair.is_paired:
            return "each side needs two members with a value"
        if self.pair.a.members["id"].isin(self.pair.b.members["id"]).any():
            return "two people need a value on both sides"
        return "nobody was in both. If they are groups of different people, read the trials with `--between`"
