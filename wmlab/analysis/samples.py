"""One measure's values for the members of one condition, and how two such samples are compared."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from wmlab.analysis import statistics
from wmlab.analysis.words import is_number
from wmlab.core.description import Measure
from wmlab.store.jobs import describe

_WIDEST_USEFUL_RATIO = 100  # on the log scale, an interval whose ends are further apart says nothing

Cell = tuple[tuple[str, Any], ...]  # a factor and its level, for each factor that varies within a member


class Metric(NamedTuple):
    """Where a measure is found: in `members`, at one level of a probe, or in one cell of a design within members."""

    metric: str  # the column's name
    cell: Cell = ()  # empty for a column of `members`

    @classmethod
    def probed(cls, name: str, probe: str, level: float) -> Self:
        """Return the metric of a column at one level of one probe."""
        return cls(name, ((probe, level),))

    @property
    def factors(self) -> tuple[str, ...]:
        """The names of the factors that it lies at a level of."""
        return tuple(factor for factor, _ in self.cell)

    @property
    def probe(self) -> str:
        """Its factors as text, which is empty for a column of `members`."""
        return ", ".join(self.factors)

    @property
    def level(self) -> float | None:
        """Its level, if that is a single number."""
        levels = [level for _, level in self.cell]
        return float(levels[0]) if len(levels) == 1 and is_number(levels[0]) else None

    def as_columns(self) -> dict[str, Any]:
        """Return the entries that name it in a row of a table."""
        return {"metric": self.metric, "probe": self.probe, "level": self.level, "at": describe(dict(self.cell))}


class Sample(NamedTuple):
    """A measure's values by member. A member that diverged has none."""

    measure: Measure
    values: Any  # a Series by member, or a DataFrame with a row for each member and a column for each point of a curve
    counted: pd.Index  # the members that are in the mean
    includes: str = "all"  # which members those are: "all", "learned", "finished" or "not diverged"
    note: str = ""  # the reason, if there is one, why the mean is not to be compared with others
    diverged: int = 0  # how many members gave no number, in training or in this test
    chance: float | None = None  # the score of guessing, if it is known
    bounds: tuple[float, float] = (-np.inf, np.inf)  # the lowest and highest value that the measure can take

    @property
    def array(self) -> np.ndarray:
        """The values of the members that are in the mean."""
        return self._counted_values().to_numpy(float)

    @property
    def label(self) -> str:
        """What sentences and figures call the measure."""
        return self.measure.label or self.measure.name

    @property
    def left_out(self) -> int:
        """The number of members that failed in some way, and so are not in the mean."""
        return len(self.values) - len(self.counted)

    @property
    def mostly_diverged(self) -> bool:
        """Whether over half of the members gave no number."""
        return 2 * self.diverged > len(self.values)

    @property
    def mean(self) -> float:
        """The mean of a single column, which is geometric on the log scale."""
        return float(self.estimate().mean)

    @property
    def beats_chance(self) -> bool:
        """Whether the mean's whole interval is better than chance, or every member if they are too few for one."""
        mean, low, high, count = map(float, self.estimate())
        scores = [mean] if count < 2 else self.values_in_place_of_interval() or [low, high]
        return bool(self._leads_over_chance(scores).min() > 0)

    @property
    def is_worse_than_chance(self) -> bool:
        """Whether the mean's whole interval is worse than chance.

        The members' own scores cannot stand in for it, since both of two guessers are below chance one time in four.
        """
        _, low, high, _ = map(float, self.estimate())
        return bool(self._leads_over_chance([low, high]).max() < 0)

    def estimate(self, alpha: float = statistics.ALPHA) -> statistics.Estimate:
        """Return the mean and its interval, cut to the values that the measure can take."""
        estimate = statistics.estimate(self.array, self.measure.scale, alpha)
        lowest, highest = self.bounds
        return estimate._replace(low=np.maximum(estimate.low, lowest), high=np.minimum(estimate.high, highest))

    def values_in_place_of_interval(self) -> list[float]:
        """Return the members' values if they are so few that the interval says nothing, and otherwise none.

        That is so with two members, with three if the interval reaches a bound, and with three or four if it spans a
        factor of 100 on the log scale.
        """
        values = np.sort(self._finite_values()).tolist()
        most_members = 4 if self.measure.scale == "log" else 3
        if len(values) == 2 or (2 < len(values) <= most_members and self._is_interval_too_wide()):
            return values
        return []

    def by_member(self) -> pd.Series:
        """Return the finite values of the members that are in the mean."""
        values = self._counted_values()
        is_finite = np.isfinite(values.to_numpy())
        return values if is_finite.all() else values[is_finite]

    def among(self, members: pd.Index) -> Self:
        """Return the sample of just these members, in this order. Each must be in the mean."""
        return self._replace(values=self.values.loc[members], counted=members, diverged=0)

    def with_failures_as_worst(self) -> np.ndarray:
        """Return every member's value for a rank test, with those that failed tied at the bad end."""
        worst = np.inf if self.measure.better == "lower" else -np.inf
        return np.append(self._finite_values(), np.full(self.left_out, worst))

    def _leads_over_chance(self, scores: list[float]) -> np.ndarray:
        """Return by how much each score beats chance, which is NaN if chance or the good direction is unknown."""
        if self.chance is None or self.measure.better is None:
            return np.array([np.nan])
        above_chance = np.array(scores) - self.chance
        return above_chance if self.measure.better == "higher" else -above_chance

    def _counted_values(self) -> Any:
        """Return the rows of the members that are in the mean. Mostly those are all, which spares a slow look-up."""
        return self.values if self.counted.equals(self.values.index) else self.values.loc[self.counted]

    def _finite_values(self) -> np.ndarray:
        return self.array[np.isfinite(self.array)]

    def _is_interval_too_wide(self) -> bool:
        """Say whether the interval reaches a bound of the measure, or on the log scale spans too large a factor."""
        _, low, high, _ = self.estimate()
        if self.measure.scale == "log":
            return bool(high > _WIDEST_USEFUL_RATIO * low)
        lowest, highest = self.bounds
        return bool(low <= lowest or high >= highest)


class Difference(NamedTuple):
    """How one sample differs from another."""

    effect: statistics.Effect
    first_is_higher: bool


def difference(first: Sample, second: Sample, alpha: float = statistics.ALPHA) -> Difference:
    """Compare two samples' means, and where any member failed, their ranks too.

    A mean over survivors flatters the side that fails. So `p` is the larger of the two tests', and 1 if they point
    different ways. Where most of a side diverged, its mean says nothing, and the ranks alone decide.
    """
    scale = first.measure.scale
    effect = _within_bounds(statistics.contrast(first.array, second.array, scale, alpha), first, second)
    no_effect = 1 if scale == "log" else 0
    first_is_higher = bool(effect.mean > no_effect)
    any_failed = first.left_out or second.left_out
    if not (any_failed and first.measure.better):
        return Difference(effect, first_is_higher)
    ranks = statistics.rank_test(first.with_failures_as_worst(), second.with_failures_as_worst())
    if first.mostly_diverged or second.mostly_diverged:
        return Difference(statistics.Effect(np.nan, np.nan, np.nan, effect.n, ranks.p), ranks.first_is_higher)
    p_of_ranks = ranks.p if ranks.first_is_higher == first_is_higher else 1.0
    return Difference(effect._replace(p=float(np.maximum(effect.p, p_of_ranks))), first_is_higher)


def paired_difference(first: Sample, second: Sample) -> Difference:
    """Compare two samples that hold the same members in the same order."""
    scale = first.measure.scale
    effect = _within_bounds(statistics.paired_contrast(first.array, second.array, scale), first, second)
    no_effect = 1 if scale == "log" else 0
    return Difference(effect, first_is_higher=bool(effect.mean > no_effect))


def _within_bounds(effect: statistics.Effect, first: Sample, second: Sample) -> statistics.Effect:
    """Cut the interval of a difference to what the two means can give. The interval of a ratio is left as it is."""
    if first.measure.scale == "log":
        return effect
    low = np.maximum(effect.low, first.bounds[0] - second.bounds[1])
    high = np.minimum(effect.high, first.bounds[1] - second.bounds[0])
    return effect._replace(low=float(low), high=float(high))
