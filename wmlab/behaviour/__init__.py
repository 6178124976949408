"""Behavioural measures, which are computed in the same way for models and for human participants.

Most of these functions take a DataFrame of trials, such as `results.table("trials")`, and return a DataFrame with rows
for each member. A member is one network, agent or participant. Each condition is measured separately, and the result
keeps the columns that identify the condition. The argument `by` names further columns by which to split the trials.
With `by="set_size"`, for example, each member is measured separately at each set size. Angles in the trials are in
radians.

Example:
    >>> import pandas as pd, wmlab
    >>> trials = pd.DataFrame({"member": 0, "set_size": 4, "target": [1, 1, 0, 0], "response": [1, 0, 0, 0]})
    >>> wmlab.behaviour.capacity(trials)["k"].item()
    2.0
"""

from wmlab.behaviour.angles import circular_error
from wmlab.behaviour.choices import capacity, error_rates, sensitivity, serial_position
from wmlab.behaviour.circular import blending, error_histogram, recall_error
from wmlab.behaviour.mixture import mixture
from wmlab.behaviour.non_targets import non_target_errors
from wmlab.behaviour.response_scale import response_step

__all__ = [
    "blending",
    "capacity",
    "circular_error",
    "error_histogram",
    "error_rates",
    "mixture",
    "non_target_errors",
    "recall_error",
    "response_step",
    "sensitivity",
    "serial_position",
]
