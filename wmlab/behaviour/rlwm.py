"""The tables, measures and figures of the task `rlwm`, which are the same for agents and for people.

In each `block` a player learns which key goes with each of `set_size` pictures. A trial has the picture as `stimulus`,
its key as `correct_action`, and the player's `choice`, which is NaN for a missed response.
"""

from types import MappingProxyType

import numpy as np
import pandas as pd

from wmlab.behaviour.grouping import by_member, require_columns
from wmlab.behaviour.paradigms import Paradigm, Tables
from wmlab.core.description import Curve, Measure

KEYS = 3  # the number of keys in the published task
COLUMNS = ("block", "set_size", "stimulus", "correct_action", "choice", "reward")
_PICTURE = ("block", "stimulus")  # every block has pictures of its own


def accuracy_by_set_size(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the share of responses that are `correct`, for each member and `set_size`."""
    return by_member(trials, "set_size", correct=_is_correct(trials))["correct"].mean().reset_index()


def learning_curves(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the share of responses that are `correct`, for each member, `set_size` and `showing` of the picture.

    Showings count from 1. A trial with a missed response counts as a showing, but not in the share.
    """
    numbered = trials.assign(showing=_earlier_trials(trials) + 1)
    groups = by_member(numbered, ("set_size", "showing"), correct=_is_correct(trials))
    return groups["correct"].mean().dropna().reset_index()


def error_avoidance(trials: pd.DataFrame) -> pd.DataFrame:
    """Return `avoidance`, which says how far errors avoid a key that was wrong before, for each member and `set_size`.

    At each error after a picture's first showing, it is the earlier choices of the other wrong key for that picture,
    less those of the chosen key (Collins 2025). It is positive if a player learns from errors, and negative if they
    become a habit.
    """
    is_error = (_is_correct(trials) == 0).to_numpy()
    errors = trials[is_error]
    of_chosen_key = _earlier_trials(errors, "choice")
    of_other_key = _earlier_trials(errors) - of_chosen_key
    was_shown_before = _earlier_trials(trials)[is_error] > 0
    avoidance = np.where(was_shown_before, of_other_key - of_chosen_key, np.nan)
    return by_member(errors, "set_size", avoidance=avoidance)["avoidance"].mean().dropna().reset_index()


def _earlier_trials(trials: pd.DataFrame, *alike: str) -> np.ndarray:
    """Count, for each trial, the member's earlier trials with the same picture and the same values in `alike`."""
    return by_member(trials, (*_PICTURE, *alike)).cumcount().to_numpy()


def _is_correct(trials: pd.DataFrame) -> pd.Series:
    """Return 1 for a right choice, 0 for a wrong one, and NaN for a missed response."""
    require_columns(trials, "choice", "correct_action")
    return (trials["choice"] == trials["correct_action"]).astype(float).where(trials["choice"].notna())


def _tables(trials: pd.DataFrame) -> Tables:
    return {
        "accuracy": accuracy_by_set_size(trials),
        "learning_curves": learning_curves(trials),
        "avoidance": error_avoidance(trials),
    }


RLWM = Paradigm(
    _tables,
    (
        Measure(
            "correct", "Proportion correct", "share", "higher", chance=1 / KEYS, table="accuracy", within=("set_size",)
        ),
        Measure("correct", "Proportion correct", "share", "higher", chance=1 / KEYS, table="learning_curves"),
        Measure("avoidance", "Avoidance of earlier errors", chance=0, table="avoidance", within=("set_size",)),
    ),
    (
        Curve("learning_curves", "showing", "correct", "Learning curves by set size", levels=True, by="set_size"),
        Curve("accuracy", "set_size", "correct", "Proportion correct by set size", levels=True),
        Curve("avoidance", "set_size", "avoidance", "Avoidance of earlier errors by set size", levels=True),
    ),
    MappingProxyType({"showing": "Showing of the picture"}),
)
