"""Measures of tasks whose answer is a class. In a yes-or-no task, `target` and `response` are 1 for yes."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from wmlab.behaviour.grouping import By, by_member, column_names, require_columns
from wmlab.core.errors import UserError


def sensitivity(trials: pd.DataFrame, by: By = "n") -> pd.DataFrame:
    """Compute d′ (`d_prime`), which is z(`hits`) − z(`false_alarms`), and return it with both rates.

    With k yes responses in n trials, a rate is taken as (k + ½) / (n + 1), which keeps d′ finite (Hautus 1995). To have
    a d′, a member must have responded in at least one trial with a signal and one trial without.

    Args:
        trials: Trials with the columns `target` and `response`. Missed responses are NaN, and are left out.
        by: The columns by which to split each member's trials. Each level is measured separately.

    Example:
        >>> trials = pd.DataFrame({"member": 0, "n": 2, "target": [1, 1, 0, 0], "response": [1, 1, 0, 1]})
        >>> sensitivity(trials).round(2)
           member  n  hits  false_alarms  d_prime
        0       0  2  0.83           0.5     0.97
    """
    rates = _hit_and_false_alarm_rates(trials, by, prior=0.5)
    return rates.assign(d_prime=ndtri(rates["hits"]) - ndtri(rates["false_alarms"]))


def capacity(trials: pd.DataFrame, by: By = "set_size") -> pd.DataFrame:
    """Compute Cowan's (2001) K (`k`), which is `set_size` · (`hits` − `false_alarms`), and return it with both rates.

    K estimates the number of items in memory, in change detection with one probed item.

    Args:
        trials: Trials with the columns `set_size`, `target` and `response`. Missed responses are NaN, and are left out.
        by: The columns by which to split each member's trials. Each level is measured separately. Set sizes are never
            pooled.

    Example:
        >>> trials = pd.DataFrame({"member": 0, "set_size": 4, "target": [1, 1, 0, 0], "response": [1, 0, 0, 0]})
        >>> capacity(trials)["k"].item()
        2.0
    """
    rates = _hit_and_false_alarm_rates(trials, [*column_names(by), "set_size"], prior=0)
    return rates.assign(k=rates["set_size"] * (rates["hits"] - rates["false_alarms"]))


def error_rates(trials: pd.DataFrame, by: By = "type") -> pd.DataFrame:
    """Compute the proportion of wrong responses (`errors`).

    Args:
        trials: Trials with the column `correct`. Trials in which it is NaN are left out.
        by: The columns by which to split each member's trials. Each level is measured separately.

    Example:
        >>> trials = pd.DataFrame({"member": 0, "type": ["AX", "AX", "BX"], "correct": [True, False, True]})
        >>> error_rates(trials)["errors"].tolist()
        [0.5, 0.0]
    """
    return (1 - _accuracy(trials, by)).reset_index(name="errors")


def serial_position(trials: pd.DataFrame, by: By = "length") -> pd.DataFrame:
    """Compute the serial position curve: the proportion of items that are `correct` at each `position` in the list.

    Args:
        trials: A row for each item, with the columns `position` and `correct`.
        by: The columns by which to split each member's trials. Each level is measured separately.

    Example:
        >>> trials = pd.DataFrame({"member": 0, "length": 2, "position": [1, 2, 1, 2], "correct": [1, 1, 1, 0]})
        >>> serial_position(trials)["correct"].tolist()
        [1.0, 0.5]
    """
    return _accuracy(trials, [*column_names(by), "position"]).reset_index()


def _accuracy(trials: pd.DataFrame, by: By) -> pd.Series:
    """Return the mean of `correct` in each group."""
    require_columns(trials, "correct")
    correct = pd.to_numeric(trials["correct"], errors="coerce").astype(float)
    if not correct[trials["correct"].notna()].between(0, 1).all():
        raise UserError("`correct` must be 1 or True for a right answer and 0 or False for a wrong one, or else NaN.")
    return by_member(trials, by, correct=correct)["correct"].mean()


def _hit_and_false_alarm_rates(trials: pd.DataFrame, by: By, prior: float) -> pd.DataFrame:
    """Return the share of yeses when the target is yes, as `hits`, and when it is no, as `false_alarms`.

    Missed responses are left out. `prior` is added to each count of yeses and to each count of noes.
    """
    require_columns(trials, "target", "response")
    is_answered = trials["response"].notna()
    if not trials.loc[is_answered, ["target", "response"]].isin([0, 1, False, True]).all(axis=None):
        raise UserError("`target` and `response` must be 1 for yes and 0 for no, or a missed response NaN.")
    is_signal = trials["target"].isin([1, True])
    said_yes = trials["response"].isin([1, True])
    events = {
        "hits": is_signal & said_yes,
        "false_alarms": ~is_signal & said_yes,
        "signals": is_signal & is_answered,
        "noise": ~is_signal & is_answered,
    }
    counts = by_member(trials, by, **events)[list(events)].sum()
    totals = counts[["signals", "noise"]].replace(0, np.nan) + 2 * prior
    rates = {
        "hits": (counts["hits"] + prior) / totals["signals"],
        "false_alarms": (counts["false_alarms"] + prior) / totals["noise"],
    }
    return pd.DataFrame(rates).reset_index()
