"""What is measured and drawn in each task that both people and models do."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import pandas as pd

from wmlab.behaviour import continuous_report
from wmlab.behaviour.angles import FULL_PERIOD
from wmlab.behaviour.choices import capacity, error_rates, sensitivity, serial_position
from wmlab.core.description import Curve, Figure, Measure

Tables = dict[str, pd.DataFrame]


class Paradigm(NamedTuple):
    """The analysis of one task's `trials` table. People are compared on its first measure."""

    tabulate: Callable[[pd.DataFrame], Tables]
    measures: tuple[Measure, ...]
    figures: tuple[Figure, ...]
    axis_labels: Mapping[str, str] = MappingProxyType({})


def continuous_report_paradigm(period: float = FULL_PERIOD) -> Paradigm:
    """Return the analysis of continuous report, for a feature that repeats after `period` degrees."""
    return Paradigm(
        continuous_report.report_tables,
        continuous_report.measures(period),
        continuous_report.FIGURES,
        continuous_report.axis_labels(period),
    )


CONTINUOUS_REPORT = continuous_report_paradigm()
CHANGE_DETECTION = Paradigm(
    lambda trials: {"capacity": capacity(trials)},
    (
        Measure(
            "k",
            "Items held, K",
            better="higher",
            chance=0,
            table="capacity",
            bounds=(None, "set_size"),
            within=("set_size",),
        ),
    ),
    (Curve("capacity", "set_size", "k", "Capacity by set size", levels=True),),
)
N_BACK = Paradigm(
    lambda trials: {"sensitivity": sensitivity(trials)},
    (Measure("d_prime", "d′", better="higher", chance=0, table="sensitivity", within=("n",)),),
    (Curve("sensitivity", "n", "d_prime", "Sensitivity by load", levels=True),),
    MappingProxyType({"n": "n"}),
)
AX_CPT = Paradigm(
    lambda trials: {"trial_types": error_rates(trials)},
    (Measure("errors", "Proportion of errors", "share", "lower", table="trial_types", within=("type",)),),
    (Curve("trial_types", "type", "errors", "Errors by type of pair", levels=True),),
    MappingProxyType({"type": "Cue and probe"}),
)
SERIAL_RECALL = Paradigm(
    lambda trials: {"serial_position": serial_position(trials)},
    (
        Measure(
            "correct",
            "Right in place",
            scale="share",
            better="higher",
            chance="chance",
            table="serial_position",
            within=("length", "position"),
        ),
    ),
    (Curve("serial_position", "position", "correct", "Serial position", levels=True, by="length"),),
)
