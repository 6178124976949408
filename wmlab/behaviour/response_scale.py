"""Finds the step of the scale on which angles were reported, such as 2° for a wheel of 180 colours."""

import numpy as np
import pandas as pd

from wmlab.behaviour.angles import angles, response_errors


def response_step(trials: pd.DataFrame) -> float:
    """Find the step of one participant's response scale in radians, or return 0 if the scale seems continuous.

    A colour wheel with 180 colours, for example, has a step of 2°. The function finds scales of up to 720 evenly spaced
    points, starting at any angle, even if the responses were rounded when they were saved. If the wheel was rotated
    between trials, the responses have no fixed steps, but the errors may. So the function tries the responses first,
    and then the errors.

    Args:
        trials: Trials with the column `error`, or with `target` and `response`.

    Example:
        >>> trials = pd.DataFrame({"error": np.radians([-14, 0, 2, 8, 90, 172])})
        >>> round(np.degrees(response_step(trials)).item())
        2
    """
    return float(response_steps(trials, np.zeros(len(trials), int), 1)[0])


def response_steps(trials: pd.DataFrame, group_of_trial: np.ndarray, group_count: int) -> np.ndarray:
    """Return the `response_step` of each group of trials. Groups are numbered from 0."""
    steps = _steps(response_errors(trials), group_of_trial, group_count)
    if "response" not in trials:
        return steps
    steps_of_responses = _steps(angles(trials, "response"), group_of_trial, group_count)
    return np.where(steps_of_responses > 0, steps_of_responses, steps)


def _steps(radians: np.ndarray, group_of_angle: np.ndarray, group_count: int) -> np.ndarray:
    """Return the step of the scale that each group's angles lie on, or 0 if there is none."""
    from wmlab.behaviour.scale_search import find_steps

    is_given = ~np.isnan(radians)
    turns = radians[is_given] / (2 * np.pi)
    groups = group_of_angle[is_given]
    order = np.argsort(2 * groups + turns)  # by group and then by angle, as the turns are from −½ to ½
    starts = np.searchsorted(groups[order], np.arange(group_count + 1))
    steps = np.zeros(group_count)
    find_steps(turns[order], starts, steps)
    return steps
