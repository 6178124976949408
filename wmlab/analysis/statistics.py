"""Intervals of means that keep their coverage when members are few and skewed, and tests of contrasts."""

from collections.abc import Sequence
from math import comb
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from wmlab.core.description import Scale

ALPHA = 0.05
_MOST_ASSUMED_SKEW = 12  # without this limit, one outlier among many equal values would blow the interval up
_SMALLEST = 1e-12  # stands in for a loss of exactly zero on the log scale


class Estimate(NamedTuple):
    """A mean, the two ends of its interval, and the number of values. Each has an entry for each column of values."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n: np.ndarray


class Effect(NamedTuple):
    """The difference or the ratio of two groups' means, with its interval and its two-sided p."""

    mean: float
    low: float
    high: float
    n: int  # the size of the smaller group, or the number of pairs
    p: float


class RankTest(NamedTuple):
    """The outcome of a test of ranks."""

    p: float
    first_is_higher: bool


def estimate(values: np.ndarray, scale: Scale, alpha: float = ALPHA) -> Estimate:
    """Return the mean over the first axis, with its interval.

    The mean is geometric on the log scale. Values that are not finite are left out.
    """
    on_scale = _estimate_transformed(transformed(values, scale), scale, alpha)
    mean, low, high = _transform_back((on_scale.mean, on_scale.low, on_scale.high), scale)
    return Estimate(mean, low, high, on_scale.n)


def contrast(a: np.ndarray, b: np.ndarray, scale: Scale, alpha: float = ALPHA) -> Effect:
    """Compare the means of two independent groups: as a − b, or on the log scale as a / b.

    Values that are not finite are left out. The interval and p are NaN unless each group has two values.
    """
    x, y = _finite_transformed(a, scale), _finite_transformed(b, scale)
    n = min(len(x), len(y))
    gap = x.mean() - y.mean() if n else np.nan
    if n < 2:
        margin_below = margin_above = p = np.nan
    elif scale == "binary":
        margin_below, margin_above, p = _compare_shares(x, y, alpha)
    else:
        margin_below, margin_above, p = _compare_means(x, y, alpha)
    mean, low, high = map(float, _transform_back((gap, gap - margin_below, gap + margin_above), scale))
    return Effect(mean, low, high, n, float(p))


def paired_contrast(a: np.ndarray, b: np.ndarray, scale: Scale, alpha: float = ALPHA) -> Effect:
    """Compare two measurements of the same members: as a − b, or on the log scale as a / b.

    A member that lacks either value is left out. The interval and p are NaN unless two members are left.
    """
    gaps = _finite_gaps(a, b, scale)
    n = len(gaps)
    if n < 2:
        low = high = p = np.nan
    elif scale == "binary":
        low, high, p = _test_changes(gaps, alpha)
    else:
        low, high, p = _test_mean(gaps, alpha)
    gap = gaps.mean() if n else np.nan
    mean, low, high = map(float, _transform_back((gap, low, high), scale))
    return Effect(mean, low, high, n, float(p))


@np.errstate(over="ignore")
def as_ratio(effect: Effect) -> Effect:
    """Turn a difference of logarithms into a ratio."""
    mean, low, high = np.exp([effect.mean, effect.low, effect.high]).tolist()
    return effect._replace(mean=mean, low=low, high=high)


def rank_test(a: np.ndarray, b: np.ndarray) -> RankTest:
    """Run Mann and Whitney's two-sided test. The values may be infinite, and may tie."""
    from scipy import stats

    if min(len(a), len(b)) < 2:
        return RankTest(np.nan, False)
    if len(np.unique([*a, *b])) == 1:
        return RankTest(1.0, False)
    wins_of_a, p = stats.mannwhitneyu(a, b)
    return RankTest(float(p), bool(wins_of_a > len(a) * len(b) / 2))


def holm(p: Sequence[float]) -> np.ndarray:
    """Correct a family of p values by Holm's (1979) step-down method, and return them in the same order.

    Rejecting where the corrected p is below α keeps the family's error rate at α.
    """
    order = np.argsort(p)
    tests_remaining = np.arange(len(p), 0, -1)
    corrected = np.maximum.accumulate(np.sort(p) * tests_remaining)
    return np.minimum(corrected, 1)[np.argsort(order)]


def bounds_of(scale: Scale) -> tuple[float, float]:
    """Return the lowest and highest value on a scale. Logarithms have no bounds."""
    return {"count": (0, np.inf), "share": (0, 1), "binary": (0, 1)}.get(scale, (-np.inf, np.inf))


def members_needed(a: np.ndarray, b: np.ndarray, scale: Scale, alpha: float, power: float = 0.8) -> float:
    """Estimate how many members each group needs to detect a difference as large as the one between `a` and `b`.

    This is the normal approximation, with Guenther's (1981) term for the t test, or a continuity correction on the
    binary scale. The estimate is infinite if the two means are equal.
    """
    x, y = _finite_transformed(a, scale), _finite_transformed(b, scale)
    gap = abs(x.mean() - y.mean())
    if not gap:
        return np.inf
    z = special.ndtri(1 - alpha / 2)
    count = (z + special.ndtri(power)) ** 2 * (x.var(ddof=1) + y.var(ddof=1)) / gap**2
    correction = 2 / gap if scale == "binary" else z**2 / 4
    return float(count + correction)


def pairs_needed(a: np.ndarray, b: np.ndarray, scale: Scale, alpha: float, power: float = 0.8) -> float:
    """Estimate how many members a paired test needs to detect a difference as large as the one between `a` and `b`.

    This is the normal approximation with Guenther's (1981) term. The estimate is infinite if the two means are equal.
    """
    gaps = _finite_gaps(a, b, scale)
    if not gaps.mean():
        return np.inf
    z = special.ndtri(1 - alpha / 2)
    return float((z + special.ndtri(power)) ** 2 * gaps.var(ddof=1) / gaps.mean() ** 2 + z**2 / 2)


def _test_mean(gaps: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """Run Student's test of a mean against zero. Return the ends of its interval, and p.

    Gaps that are all the same have no variance to divide by, and get the exact sign test.
    """
    mean = gaps.mean()
    if np.ptp(gaps) <= _SMALLEST * abs(mean):
        p = 2 * 0.5 ** len(gaps) if mean else 1
        end = mean if p < alpha or not mean else np.nan
        return end, end, p
    margin, p = _t_test(mean, gaps.std(ddof=1) / np.sqrt(len(gaps)), len(gaps) - 1, alpha)
    return mean - margin, mean + margin, p


def _t_test(effect: float, standard_error: float, degrees_of_freedom: float, alpha: float) -> tuple[float, float]:
    """Return the margin of an effect's interval on either side, and the two-sided p of its t."""
    margin = special.stdtrit(degrees_of_freedom, 1 - alpha / 2) * standard_error
    return margin, 2 * special.stdtr(degrees_of_freedom, -abs(effect) / standard_error)


def _test_changes(gaps: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """Run McNemar's exact test on gaps of −1, 0 and 1. Return the ends of Bonett and Price's (2012) interval, and p."""
    rises, falls = int((gaps > 0).sum()), int((gaps < 0).sum())
    p = min(2 * special.bdtr(min(rises, falls), rises + falls, 0.5), 1)
    n = len(gaps) + 2  # the interval adds one rise and one fall
    centre = (rises - falls) / n
    margin = special.ndtri(1 - alpha / 2) * np.sqrt(((rises + falls + 2) / n - centre**2) / n)
    return centre - margin, centre + margin, p


def _compare_means(x: np.ndarray, y: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """Run Welch's (1947) test. Return its interval's margins below and above the difference, and p."""
    if np.ptp(x) == np.ptp(y) == 0:
        return _compare_constants(x, y, alpha)
    u, v = x.var(ddof=1) / len(x), y.var(ddof=1) / len(y)  # the variances of the two means
    degrees_of_freedom = 1 / ((u / (u + v)) ** 2 / (len(x) - 1) + (v / (u + v)) ** 2 / (len(y) - 1))
    margin, p = _t_test(x.mean() - y.mean(), np.sqrt(u + v), degrees_of_freedom, alpha)
    return margin, margin, p


def _compare_constants(x: np.ndarray, y: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """Run the exact permutation test on two groups that have no variance to divide by. Return both margins, and p."""
    if x[0] == y[0]:
        return 0, 0, 1
    splits_as_extreme = 2 if len(x) == len(y) else 1  # groups of one size can also be swapped
    p = splits_as_extreme / comb(len(x) + len(y), len(x))
    margin = 0 if p < alpha else np.nan
    return margin, margin, p


def _compare_shares(x: np.ndarray, y: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """Run Fisher's exact test on two groups of zeros and ones. Return the margins below and above the gap, and p.

    The margins are those of Newcombe's (1998) interval, which joins two of Wilson's.
    """
    from scipy import stats

    counts = [(int(values.sum()), len(values)) for values in (x, y)]
    wilson_x, wilson_y = (stats.binomtest(ones, total).proportion_ci(1 - alpha, "wilson") for ones, total in counts)
    margin_below = np.hypot(x.mean() - wilson_x.low, wilson_y.high - y.mean())
    margin_above = np.hypot(wilson_x.high - x.mean(), y.mean() - wilson_y.low)
    p = stats.fisher_exact([[ones, total - ones] for ones, total in counts]).pvalue
    return margin_below, margin_above, p


def transformed(values: np.ndarray, scale: Scale) -> np.ndarray:
    """Return the values as they are averaged: as logarithms on the log scale, and otherwise unchanged."""
    values = np.asarray(values, float)
    return np.log(np.maximum(values, _SMALLEST)) if scale == "log" else values


def _finite_transformed(values: np.ndarray, scale: Scale) -> np.ndarray:
    """Transform the values, and drop those that are not finite."""
    on_scale = transformed(values, scale)
    return on_scale[np.isfinite(on_scale)]


def _finite_gaps(a: np.ndarray, b: np.ndarray, scale: Scale) -> np.ndarray:
    """Return each member's transformed `a` less its `b`, for the members whose values are both finite."""
    x, y = transformed(a, scale), transformed(b, scale)
    has_both = np.isfinite(x) & np.isfinite(y)
    return x[has_both] - y[has_both]


@np.errstate(over="ignore")
def _transform_back(values: Sequence[Any], scale: Scale) -> Any:
    """Undo `transformed` for each of several numbers or arrays."""
    return [np.exp(value) for value in values] if scale == "log" else values


@np.errstate(divide="ignore", invalid="ignore")
def _estimate_transformed(values: np.ndarray, scale: Scale, alpha: float) -> Estimate:
    """Return the mean of transformed values over the first axis, with its interval.

    Binary values get Clopper and Pearson's exact interval. All others get Student's, with each side moved out by the
    Cornish–Fisher term for the skew towards that side.
    """
    is_finite = np.isfinite(values)
    n = is_finite.sum(axis=0)
    total = np.where(is_finite, values, 0).sum(axis=0)
    mean = total / n
    if scale == "binary":
        low = np.where(total == 0, 0, special.betaincinv(total, n - total + 1, alpha / 2))
        high = np.where(total == n, 1, special.betaincinv(total + 1, n - total, 1 - alpha / 2))
        return Estimate(mean, low, high, n)
    deviations = np.where(is_finite, values - mean, 0)
    spread = np.sqrt((deviations**2).sum(axis=0) / (n - 1))
    left_skew, right_skew = _cautious_skews(deviations, n, mean, spread, scale)
    t = special.stdtrit(n - 1, 1 - alpha / 2)
    widening_per_skew = (2 * t**2 + 1) / (6 * np.sqrt(n))
    standard_error = spread / np.sqrt(n)
    low = mean - standard_error * (t + widening_per_skew * left_skew)
    high = mean + standard_error * (t + widening_per_skew * right_skew)
    floor, ceiling = bounds_of(scale)
    return Estimate(mean, np.maximum(low, floor), np.minimum(high, ceiling), n)


def _cautious_skews(
    deviations: np.ndarray, n: np.ndarray, mean: np.ndarray, spread: np.ndarray, scale: Scale
) -> tuple[np.ndarray, np.ndarray]:
    """Guess how far the population may be skewed to the left, and how far to the right. Neither is negative.

    A small sample shows about half of its population's skew, and none if it missed the tail. So the sample's skew is
    doubled, and values near a bound get at least the skew of a lognormal with their spread.
    """
    sample_skew = n / ((n - 1) * (n - 2)) * ((deviations / spread) ** 3).sum(axis=0)
    doubled_skew = 2 * np.nan_to_num(sample_skew, posinf=0, neginf=0)
    left, right = np.maximum(-doubled_skew, 0), np.maximum(doubled_skew, 0)
    if scale == "count":
        right = np.maximum(right, _lognormal_skew(spread, mean))
    elif scale == "share":
        left = np.maximum(left, np.where(mean > 0.5, _lognormal_skew(spread, 1 - mean), 0))
        right = np.maximum(right, np.where(mean <= 0.5, _lognormal_skew(spread, mean), 0))
    return left, right


def _lognormal_skew(spread: np.ndarray, distance_to_bound: np.ndarray) -> np.ndarray:
    """Return the skew of a lognormal with this standard deviation, whose mean lies this far from its bound."""
    variation = np.nan_to_num(spread / distance_to_bound, posinf=0, neginf=0)
    return np.minimum(3 * variation + variation**3, _MOST_ASSUMED_SKEW)
