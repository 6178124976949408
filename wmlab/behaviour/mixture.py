"""The three-part mixture model of continuous report (Bays, Catalao and Husain 2009)."""

import numpy as np
import pandas as pd
from scipy.special import i0e, i1e

from wmlab.behaviour.angles import by_member_and_period, in_degrees, non_target_offsets, response_errors
from wmlab.behaviour.grouping import By
from wmlab.behaviour.response_scale import response_steps

FEWEST_TRIALS = 10  # a group with fewer responses gets no fit
KAPPAS = np.geomspace(0.1, 1e5, 4097)  # the concentrations to choose from, each 0.3% above the last
_FITTED = ["kappa", "p_target", "p_swap", "p_guess", "log_likelihood"]


def mixture(trials: pd.DataFrame, by: By = "set_size") -> pd.DataFrame:
    """Fit the three-component mixture model to each member, by maximum likelihood.

    With probability `p_target`, a response has a von Mises distribution around the target, with concentration `kappa`.
    With probability `p_swap`, it has that distribution around one of the non-targets (the columns `non_target_1`,
    `non_target_2` and so on). With probability `p_guess`, it is uniform. The result also has `sd`, which is `kappa`
    converted to a circular standard deviation in degrees, and the `log_likelihood` of the errors, which are taken in
    radians.

    If responses lie on a discrete scale, such as a wheel of 180 colours, the fit allows for that rounding. The column
    `response_step` gives the step of the scale in degrees, or 0 for a continuous scale.

    Args:
        trials: Trials with the column `error`, or with `target` and `response`. Without columns of non-targets, swaps
            count as guesses.
        by: The columns by which to split each member's trials. Each level is measured separately. A fit needs at least
            ten responses.

    Example:
        >>> errors = np.random.default_rng(0).vonmises(0, 10, size=1000)
        >>> mixture(pd.DataFrame({"member": 0, "set_size": 1, "error": errors}))[["kappa", "p_guess"]].round()
           kappa  p_guess
        0   10.0      0.0
    """
    errors = response_errors(trials)
    offsets = non_target_offsets(trials)
    groups = by_member_and_period(trials, by)
    group_of_trial = groups.ngroup().to_numpy()
    steps = response_steps(trials, group_of_trial, groups.ngroups)
    deviations = np.column_stack([errors, errors[:, None] - offsets])
    fitted = _fit(deviations, group_of_trial, steps)
    fits = pd.DataFrame(fitted, index=groups.size().index, columns=_FITTED).reset_index()
    if not offsets.size:  # the share of swaps is then unknown, except where there was no other item
        fits["p_swap"] = fits["p_swap"].where(fits["set_size"] == 1) if "set_size" in fits else np.nan
    resultant_length = i1e(fits["kappa"]) / i0e(fits["kappa"])
    return fits.assign(
        sd=in_degrees(np.sqrt(-2 * np.log(resultant_length)), fits),
        log_likelihood=fits.pop("log_likelihood"),
        response_step=np.where(fits["kappa"].isna(), np.nan, in_degrees(steps, fits)),
    )


def _fit(deviations: np.ndarray, group_of_trial: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return a row of `_FITTED` for each group, which is NaN if the group has too few responses.

    `deviations` is the response less each item, of shape (trials, items), with the target as the first item. `steps`
    has the step of each group's response scale.
    """
    from wmlab.behaviour.maximum_likelihood import fit_groups

    answered_rows = np.flatnonzero(np.isfinite(deviations[:, 0]))
    rows_by_group = answered_rows[np.argsort(group_of_trial[answered_rows], kind="stable")]
    starts = np.searchsorted(group_of_trial[rows_by_group], np.arange(len(steps) + 1))
    group_sizes = np.diff(starts)
    cosines = np.ascontiguousarray(np.cos(deviations[rows_by_group]))
    fitted = np.zeros((len(steps), len(_FITTED)))
    scratch = np.zeros((3, group_sizes.max(initial=0)))
    fit_groups(cosines, starts, steps, KAPPAS, 1 / i0e(KAPPAS), scratch, fitted)
    fitted[group_sizes < FEWEST_TRIALS] = np.nan
    return fitted
