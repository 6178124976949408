"""The histogram of responses about the non-targets, which tells swaps from blends."""

import numpy as np
import pandas as pd
from scipy import fft

from wmlab.behaviour.angles import by_member_and_period, non_target_offsets, response_errors
from wmlab.behaviour.circular import histogram_table
from wmlab.behaviour.grouping import By

# Near the target a blend and a swap give the same response, so nearer non-targets are left out.
_LEAST_SEPARATION = np.radians(60) - 1e-9
# Angles are rounded to ticks round the circle, so that chance can be computed exactly. Both counts are odd, which
# centres a bin on the non-target.
_BINS = 25
_TICKS_PER_BIN = 5
_TICKS = _BINS * _TICKS_PER_BIN


def non_target_errors(trials: pd.DataFrame, by: By = "set_size") -> pd.DataFrame:
    """Compute the histogram of responses around the non-targets, which shows swaps and blends.

    Only non-targets that are at least a sixth of the circle away from the target are used. `deviation` is a bin's
    centre, in degrees from the non-target, and is positive towards the target. `share` is the proportion of responses
    in that bin.

    `expected` is the proportion that the bin would have if non-targets had no effect. It is the mean proportion that
    you would get by shuffling the errors among the trials. This baseline stays valid if your design keeps a minimum
    distance between the items. `excess` is `share` minus `expected`. Swaps make `excess` peak at 0, and blends make it
    peak between the non-target and the target. It is flat if non-targets have no effect.

    Args:
        trials: Trials with the columns `target`, `non_target_1` and so on, and with `error` or `response`.
        by: The columns by which to split each member's trials. Each level is measured separately. A level without
            non-targets gets no histogram.

    Example:
        >>> target, other = np.random.default_rng(0).uniform(-np.pi, np.pi, (2, 100))
        >>> swaps = pd.DataFrame({"member": 0, "set_size": 2, "target": target, "non_target_1": other})
        >>> non_target_errors(swaps.assign(response=other)).set_index("deviation")["excess"].idxmax().item()
        0.0
    """
    groups = by_member_and_period(trials, by)
    errors = response_errors(trials)
    offsets = non_target_offsets(trials)
    trial, item = np.nonzero((np.abs(offsets) >= _LEAST_SEPARATION) & ~np.isnan(errors)[:, None])
    group_of_pair = groups.ngroup().to_numpy()[trial]
    error_ticks = _to_ticks(errors[trial])
    offset_ticks = _to_ticks(offsets[trial, item])

    def count(ticks: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Count each group's pairs of a response and a non-target at each tick from 0, in shape (groups, ticks)."""
        counts = np.bincount(group_of_pair * _TICKS + ticks % _TICKS, weights, minlength=groups.ngroups * _TICKS)
        return counts.reshape(groups.ngroups, _TICKS)

    separations = np.abs(offset_ticks)
    observed = count(separations - np.sign(offset_ticks) * error_ticks)
    # A positive error leads towards a non-target on the positive side, and away from one on the negative side.
    on_positive_side = _all_sums(count(separations, offset_ticks > 0), count(-error_ticks))
    on_negative_side = _all_sums(count(separations, offset_ticks < 0), count(error_ticks))
    expected = on_positive_side + on_negative_side
    table = histogram_table(groups.size().index, "deviation", share=_binned(observed), expected=_binned(expected))
    return table.assign(excess=table["share"] - table["expected"])


def _to_ticks(radians: np.ndarray) -> np.ndarray:
    """Round angles to whole ticks."""
    return np.rint(radians / (2 * np.pi) * _TICKS).astype(int)


def _all_sums(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count the sums of every angle in `first` with every angle in `second`. This is a circular convolution."""
    return np.rint(fft.irfft(fft.rfft(first) * fft.rfft(second), _TICKS))


def _binned(counts: np.ndarray) -> np.ndarray:
    """Add up counts by tick into bins from −π to π."""
    return fft.fftshift(counts, axes=1).reshape(len(counts), _BINS, _TICKS_PER_BIN).sum(axis=2)
