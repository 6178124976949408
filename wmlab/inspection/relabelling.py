"""Whether the members of a condition resemble each other more than those of another, from a matrix of similarities.

Pairs that share a member are not independent. So tests permute the members' labels, and intervals leave out one member
at a time. Members that started from the same weights or saw the same trials are *twins*, and have one `family`.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from wmlab.analysis.statistics import ALPHA

FEWEST_MEMBERS = 3
_PERMUTATIONS = 9999
_TIE = 1e-12


class MeanWithInterval(NamedTuple):
    """A mean over pairs of members, with its 95% interval."""

    mean: float
    low: float
    high: float


class Resemblance(NamedTuple):
    """How much the members of one side resemble each other, and the members of the other side."""

    within: MeanWithInterval
    between: MeanWithInterval
    gap: MeanWithInterval  # within, less between
    p: float  # the share of relabellings with a gap that is at least as large


def without_twins(matrix: np.ndarray, families: np.ndarray) -> np.ndarray:
    """Return the matrix with NaN for each member paired with itself or with a twin."""
    return np.where(families[:, None] == families, np.nan, matrix)


def mean_within(matrix: np.ndarray) -> MeanWithInterval:
    """Return the mean similarity among the members of one condition, none of which are twins."""
    kept = _leaving_out_each(np.arange(len(matrix)))
    return _jackknife(_mean_of_pairs(matrix, kept, kept), len(matrix), highest=1)


def compare_sides(
    matrix: np.ndarray,
    on_side: np.ndarray,
    families: np.ndarray,
    rng: np.random.Generator,
    permutations: int = _PERMUTATIONS,
) -> Resemblance:
    """Test whether the members `on_side` resemble each other more than they resemble the rest.

    Each side needs `FEWEST_MEMBERS`, and a family has at most one member on each.
    """
    matrix = without_twins(matrix, families)
    kept = _leaving_out_each(families)
    within = _mean_of_pairs(matrix, kept & on_side, kept & on_side)
    between = _mean_of_pairs(matrix, kept & on_side, kept & ~on_side)
    gaps = within - between

    sides = _relabellings(on_side, families, rng, permutations)
    gaps_by_chance = _mean_of_pairs(matrix, sides, sides) - _mean_of_pairs(matrix, sides, ~sides)
    p = (1 + (gaps_by_chance >= gaps[0] - _TIE).sum()) / (1 + permutations)

    side_size = int(on_side.sum())
    smaller_size = min(side_size, len(on_side) - side_size)
    return Resemblance(
        within=_jackknife(within, side_size, highest=1),
        between=_jackknife(between, smaller_size, highest=1),
        gap=_jackknife(gaps, smaller_size),
        p=float(p),
    )


def _relabellings(on_side: np.ndarray, families: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    """Draw that many divisions into two sides, all as likely as the real one if the conditions do not differ.

    Twins only change places with each other, so that they stay on opposite sides. The other members are shuffled.
    """
    _, family_numbers, family_sizes = np.unique(families, return_inverse=True, return_counts=True)
    swaps = rng.random((count, len(family_sizes))) < 0.5
    sides = on_side ^ swaps[:, family_numbers]
    is_single = family_sizes[family_numbers] == 1
    sides[:, is_single] = rng.permuted(np.tile(on_side[is_single], (count, 1)), axis=1)
    return sides


def _leaving_out_each(families: np.ndarray) -> np.ndarray:
    """Return masks of members: first all of them, and then all but one family, for each family."""
    all_but_one = np.unique(families)[:, None] != families
    return np.vstack([np.ones(len(families), bool), all_but_one])


def _mean_of_pairs(matrix: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the mean similarity of the members in `first` to those in `second`, for each row of these masks."""
    is_pair = np.isfinite(matrix).astype(float)
    sums = (first @ np.nan_to_num(matrix) * second).sum(axis=1)
    return sums / (first @ is_pair * second).sum(axis=1)


def _jackknife(means: np.ndarray, members: int, highest: float = np.inf) -> MeanWithInterval:
    """Return the first mean with an interval, from how the others, which each lack one family, vary."""
    mean, partial_means = means[0], means[1:]
    standard_error = np.sqrt((len(partial_means) - 1) * partial_means.var())
    margin = special.stdtrit(members - 1, 1 - ALPHA / 2) * standard_error
    return MeanWithInterval(float(mean), float(mean - margin), float(min(mean + margin, highest)))
