"""The tables, measures and figures of continuous report, which are the same for networks and for people."""

from collections.abc import Mapping
from functools import partial
from types import MappingProxyType

import pandas as pd

from wmlab.behaviour.angles import FULL_PERIOD
from wmlab.behaviour.circular import error_histogram, recall_error
from wmlab.behaviour.mixture import mixture
from wmlab.behaviour.non_targets import non_target_errors
from wmlab.core.description import Curve, Measure

_NON_TARGETS_TITLE = "Responses relative to the other items (reports of a wrong item would make a peak at 0)"
FIGURES = (
    Curve("errors", "error", "share", "Errors by set size", levels=True, by="set_size"),
    Curve("non_targets", "deviation", "excess", _NON_TARGETS_TITLE, levels=True, by="set_size"),
    Curve("mixture", "set_size", "sd", "Mixture model: imprecision", name="imprecision", levels=True),
    Curve("mixture", "set_size", "p_swap", "Mixture model: swaps", name="swaps", levels=True),
    Curve("mixture", "set_size", "p_guess", "Mixture model: guesses", name="guesses", levels=True),
)


def report_tables(trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the tables of the mean error, its histogram, the histogram about the non-targets, and the mixture."""
    return {
        "recall": recall_error(trials),
        "errors": error_histogram(trials),
        "non_targets": non_target_errors(trials),
        "mixture": mixture(trials),
    }


def measures(period: float) -> tuple[Measure, ...]:
    """Return the measures of the tables, for a feature that repeats after `period` degrees."""
    unit = "" if period == FULL_PERIOD else _unit(period)  # the full circle is the default, and has no name
    # The error is compared at each set size, as its overall mean depends on which sizes were run.
    absolute_error = Measure(
        "absolute_error",
        f"Absolute error, {_unit(period)}",
        scale="count",
        better="lower",
        headline=True,
        among="learned",
        chance=period / 4,
        table="probe",
        bounds=(0, period / 2),
        unit=unit,
    )
    parameter = partial(Measure, among="learned", table="mixture", within=("set_size",))
    return (
        absolute_error,
        Measure("share", "Proportion of responses", "share", table="errors"),
        Measure("excess", "Proportion above chance", chance=0, table="non_targets"),
        parameter("kappa", "Concentration, κ", "log"),
        parameter("sd", f"Standard deviation, {_unit(period)}", "count", unit=unit),
        parameter("p_target", "Proportion of target reports", "share"),
        parameter("p_swap", "Proportion of swaps", "share"),
        parameter("p_guess", "Proportion of guesses", "share"),
    )


def axis_labels(period: float) -> Mapping[str, str]:
    """Return the labels of the figures' axes, for a feature that repeats after `period` degrees."""
    return MappingProxyType({"error": f"Error, {_unit(period)}", "deviation": f"From non-target, {_unit(period)}"})


def _unit(period: float) -> str:
    """Return what labels call the unit of angles."""
    names: dict[float, str] = {FULL_PERIOD: "degrees", 180: "degrees of orientation"}
    return names.get(period, f"degrees of a period of {period:g}")
