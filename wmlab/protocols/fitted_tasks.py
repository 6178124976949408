"""What a fit must know of each task that people do: where the responses are, and how to draw a model over them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wmlab.behaviour.choices import capacity, error_rates, sensitivity, serial_position
from wmlab.behaviour.circular import error_histogram
from wmlab.behaviour.rlwm import KEYS, learning_curves
from wmlab.core.description import Curve


@dataclass(frozen=True)
class FittedTask:
    """One task, as far as a fit depends on it.

    Attributes:
        tabulate: The function that makes the table of `curve` from trials.
        curve: The figure in which a model's simulations are drawn over the people's data.
        axis_labels: The labels of that figure's x and y.
        options: A function of a person's trials, which returns the number of responses that a guesser picks among.
            For an angle it is the length of the circle, as likelihoods are densities per radian.
        load: The column of the set size or the like, over which the folds are balanced.
        response: The column that is NaN for a missed response.
        unit: The column whose runs of one value stay in one fold, or "" if single trials are dealt.
    """

    tabulate: Callable[[pd.DataFrame], pd.DataFrame]
    curve: Curve
    axis_labels: tuple[str, str]
    options: Callable[[pd.DataFrame], float]
    load: str = "set_size"
    response: str = "response"
    unit: str = ""

    @property
    def points(self) -> list[str]:
        """The columns that name a point of the curve."""
        return [self.curve.by, self.curve.x] if self.curve.by else [self.curve.x]

    def guessing(self, trials: pd.DataFrame) -> float:
        """Return the log-likelihood of a person's responses under a model that finds all responses equally likely."""
        return float(-trials[self.response].count() * np.log(self.options(trials)))

    def mean_curve(self, runs: list[pd.DataFrame]) -> pd.Series:
        """Return the curve's mean over some runs through one person's trials, by its points."""
        stacked = pd.concat([run.assign(member=number) for number, run in enumerate(runs)], ignore_index=True)
        return self.tabulate(stacked).groupby(self.points)[self.curve.y[0]].mean()


def _yes_or_no(trials: pd.DataFrame) -> float:
    return 2


FITTED_TASKS = {
    "continuous_report": FittedTask(
        error_histogram,
        Curve("checks", "error", "share", "Errors by set size", by="set_size"),
        ("Error, degrees", "Proportion of responses"),
        lambda trials: 2 * np.pi,
    ),
    "rlwm": FittedTask(
        learning_curves,
        Curve("checks", "showing", "correct", "Learning curves by set size", by="set_size"),
        ("Showing of the picture", "Proportion correct"),
        lambda trials: KEYS,
        response="choice",
        unit="block",
    ),
    "change_detection": FittedTask(
        capacity, Curve("checks", "set_size", "k", "Capacity by set size"), ("Set size", "Items held, K"), _yes_or_no
    ),
    "n_back": FittedTask(
        sensitivity, Curve("checks", "n", "d_prime", "Sensitivity by load"), ("n", "d′"), _yes_or_no, load="n"
    ),
    "ax_cpt": FittedTask(
        error_rates,
        Curve("checks", "type", "errors", "Errors by type of pair"),
        ("Cue and probe", "Proportion of errors"),
        _yes_or_no,
        load="type",
        response="correct",
    ),
    "serial_recall": FittedTask(
        serial_position,
        Curve("checks", "position", "correct", "Serial position", by="length"),
        ("Position", "Right in place"),
        lambda trials: np.nan,  # a file need not name the items
        load="length",
        response="correct",
        unit="trial",
    ),
}
