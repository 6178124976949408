"""Angles as a `trials` table holds them: in radians on the full circle, with NaN for a missed response.

Orientations repeat after 180°, and are doubled to fill the circle. Their trials have a column `period` of 180, so that
results can be given in the degrees that the participants saw.
"""

from typing import Any

import numpy as np
import pandas as pd

from wmlab.behaviour.grouping import By, by_member, column_names, require_columns
from wmlab.core.errors import UserError

FULL_PERIOD = 360  # degrees, of colours and of directions
_LARGEST_RADIANS = 3 * np.pi + 0.01  # an angle of up to a whole turn, with an error of up to half a turn added


def circular_error(response: Any, target: Any) -> Any:
    """Return the signed angle from `target` to `response`, in radians from −π to π.

    Args:
        response: The reported angles, in radians. Angles in degrees are refused.
        target: The correct angles, in radians.

    Example:
        >>> round(circular_error(0.1, 6.2), 3)
        0.183
    """
    _require_radians(response, "response")
    _require_radians(target, "target")
    return wrapped(response - target)


@np.errstate(invalid="ignore")  # R's NA is a signalling NaN
def wrapped(radians: Any) -> Any:
    """Return the same angles from −π to π, however many turns they have."""
    return (radians + np.pi) % (2 * np.pi) - np.pi


def angles(trials: pd.DataFrame, name: str) -> np.ndarray:
    """Return a column of angles from −π to π, and raise unless it holds radians."""
    require_columns(trials, name)
    if trials[name].dtype.kind not in "iuf" and trials[name].notna().any():
        raise UserError(f"`{name}` must hold numbers, with NaN where there is none, but holds {trials[name].dtype}.")
    radians = trials[name].to_numpy(float, na_value=np.nan)
    _require_radians(radians, name)
    return wrapped(radians)


def response_errors(trials: pd.DataFrame) -> np.ndarray:
    """Return each trial's `error`, or its `response` less its `target` if the trials have only those."""
    if "error" not in trials and "response" in trials:
        return wrapped(angles(trials, "response") - angles(trials, "target"))
    return angles(trials, "error")


def non_target_offsets(trials: pd.DataFrame) -> np.ndarray:
    """Return each non-target less its trial's target, of shape (trials, non-targets). NaN is no item."""
    names = sorted(name for name in trials if str(name).startswith("non_target_"))
    if not names:
        return np.empty((len(trials), 0))
    non_targets = np.column_stack([angles(trials, name) for name in names])
    return wrapped(non_targets - angles(trials, "target")[:, None])


def by_member_and_period(trials: pd.DataFrame, by: By, **added: Any) -> Any:
    """Group the trials as `by_member` does, and by `period` if they have one, so that each result says its unit."""
    period = ["period"] if "period" in trials else []
    return by_member(trials, [*column_names(by), *period], **added)


def in_degrees(radians: Any, table: pd.DataFrame) -> Any:
    """Convert an angle for each row of the table to degrees, of which the row's `period` makes a whole turn."""
    if "period" not in table:
        return np.degrees(radians)
    period = table["period"].fillna(FULL_PERIOD).to_numpy(float)  # models have none, in a table shared with people
    return np.degrees(radians) * period / FULL_PERIOD


@np.errstate(invalid="ignore")
def _require_radians(values: Any, name: str) -> None:
    """Raise if any value is too large to be an angle in radians."""
    if np.asarray(abs(values) > _LARGEST_RADIANS).any():
        raise UserError(
            f"`{name}` reaches {np.nanmax(np.abs(values)):g}, so it is not in radians. Convert degrees with "
            "`np.radians`, or read the trials with `wmlab.people(..., unit='degrees')`."
        )
