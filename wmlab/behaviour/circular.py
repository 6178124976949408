"""Measures of the errors of continuous report. They take radians, and give degrees."""

import numpy as np
import pandas as pd

from wmlab.behaviour.angles import angles, by_member_and_period, in_degrees, response_errors, wrapped
from wmlab.behaviour.grouping import By, require_columns
from wmlab.core.errors import UserError

# The least and the most degrees of the full circle between two items on which blending is measured.
_BLENDING_SEPARATION = (60, 150)


def recall_error(trials: pd.DataFrame, by: By = "set_size") -> pd.DataFrame:
    """Compute the mean `absolute_error` in degrees, and count the trials that were `answered` and `missed`.

    Args:
        trials: Trials with the column `error`, or with `target` and `response`.
        by: The columns by which to split each member's trials. Each level is measured separately.

    Example:
        >>> trials = pd.DataFrame({"member": 0, "set_size": 2, "error": np.radians([10, -30, np.nan])})
        >>> recall_error(trials)
           member  set_size  absolute_error  answered  missed
        0       0         2            20.0         2       1
    """
    absolute_errors = in_degrees(np.abs(response_errors(trials)), trials)
    errors = by_member_and_period(trials, by, absolute_error=absolute_errors)["absolute_error"]
    answered = errors.count()
    table = pd.DataFrame({"absolute_error": errors.mean(), "answered": answered, "missed": errors.size() - answered})
    return table.reset_index()


def error_histogram(trials: pd.DataFrame, bins: int = 25, by: By = "set_size") -> pd.DataFrame:
    """Compute the proportion of responses (`share`) in each bin of error. `error` is the bin's centre in degrees.

    Args:
        trials: Trials with the column `error`, or with `target` and `response`.
        bins: The number of equal bins around the circle.
        by: The columns by which to split each member's trials. Each level is measured separately.

    Example:
        >>> trials = pd.DataFrame({"member": 0, "set_size": 2, "error": np.radians([10, -30, 20, 170])})
        >>> error_histogram(trials, bins=3)["share"].tolist()
        [0.0, 0.75, 0.25]
    """
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise UserError(f"`bins` must be a whole number above 0, not {bins!r}.")
    groups = by_member_and_period(trials, by)
    errors = response_errors(trials)
    is_answered = ~np.isnan(errors)
    share_of_circle = errors[is_answered] / (2 * np.pi) + 0.5
    bin_of_trial = np.minimum(share_of_circle * bins, bins - 1).astype(int)
    entry_of_trial = groups.ngroup().to_numpy()[is_answered] * bins + bin_of_trial  # in the flattened counts
    counts = np.bincount(entry_of_trial, minlength=groups.ngroups * bins).reshape(-1, bins)
    return histogram_table(groups.size().index, "error", share=counts)


def histogram_table(groups: pd.Index, angle: str, **counts: np.ndarray) -> pd.DataFrame:
    """Return a row for each group and bin, with the bin's centre in the column `angle` and the counts as shares.

    Each array of counts has shape (groups, bins), with bins from −π to π. A group without any count gets no rows.
    """
    first_counts = next(iter(counts.values()))
    bins = first_counts.shape[1]
    has_counts = first_counts.any(axis=1)
    table = groups[has_counts].repeat(bins).to_frame(index=False)
    centres = (np.arange(bins) - (bins - 1) / 2) * 2 * np.pi / bins
    table[angle] = in_degrees(np.tile(centres, has_counts.sum()), table).round(9)
    for name, values in counts.items():
        table[name] = (values[has_counts] / values[has_counts].sum(axis=1, keepdims=True)).ravel()
    return table


def blending(trials: pd.DataFrame, by: By = ()) -> pd.DataFrame:
    """Measure how far responses are drawn towards the non-target, at set size 2.

    Only trials whose two items are 60° to 150° apart are used (30° to 75° for orientations). `pull` is the median error
    towards the non-target, in degrees. `between` is the proportion of responses in the middle third of the arc from the
    target to the non-target. Both measures are large if responses are a weighted mean of the two items. Occasional
    swaps and guesses affect them little.

    Args:
        trials: Trials with the columns `set_size`, `target` and `non_target_1`, and with `error` or `response`.
        by: The columns by which to split each member's trials. Each level is measured separately.

    Example:
        >>> angles = np.radians([[0, 90, 40]])
        >>> trials = pd.DataFrame(angles, columns=["target", "non_target_1", "response"]).assign(member=0, set_size=2)
        >>> blending(trials).round()
           member  pull  between
        0       0  40.0      1.0
    """
    require_columns(trials, "set_size")
    separation = pd.Series(wrapped(angles(trials, "non_target_1") - angles(trials, "target")))
    pull = response_errors(trials) * np.sign(separation)
    is_well_apart = np.degrees(separation.abs()).between(*_BLENDING_SEPARATION)
    is_measured = (trials["set_size"] == 2).to_numpy() & is_well_apart & pull.notna()
    is_between = (pull / separation.abs()).between(1 / 3, 2 / 3)
    measured_trials = trials.assign(pull=in_degrees(pull.to_numpy(), trials), between=is_between.to_numpy())
    members = by_member_and_period(measured_trials[is_measured.to_numpy()], by)
    return members.agg(pull=("pull", "median"), between=("between", "mean")).reset_index()
