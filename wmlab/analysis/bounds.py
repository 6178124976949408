"""The range of values that a measure can take in a condition, which no interval passes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wmlab.analysis import statistics
from wmlab.core.description import Measure
from wmlab.core.result import TRAINING_TIME

if TYPE_CHECKING:
    from wmlab.analysis.conditions import Condition


def bounds_in(condition: "Condition", measure: Measure, rows: pd.DataFrame | None) -> tuple[float, float]:
    """Return the lowest and highest value that a measure can take. `rows` are its table's rows at one level."""
    lowest, highest = statistics.bounds_of(measure.scale)
    if is_positive_loss(condition, measure):
        lowest = 0
    if (measure.table, measure.name) == ("members", TRAINING_TIME):
        highest = training_limit(condition) or highest
    table = rows if measure.within and rows is not None else condition.members
    declared_low, declared_high = (table.get(bound) if isinstance(bound, str) else bound for bound in measure.bounds)
    if declared_low is not None:
        lowest = max(lowest, float(np.min(declared_low)))
    if declared_high is not None:
        highest = min(highest, float(np.max(declared_high)))
    return lowest, highest


def training_limit(condition: "Condition") -> int | None:
    """Return the longest time that the condition's members were allowed to train, if its settings have one."""
    return condition.jobs[0].configured(f"train.{TRAINING_TIME}")


def is_positive_loss(condition: "Condition", measure: Measure) -> bool:
    """Say whether this is a task's own loss, which may be negative, and was positive in every epoch and test."""
    is_loss = (measure.scale, measure.better) == ("linear", "lower") and measure.name.split("_")[-1] == "loss"
    if not (is_loss and condition.has("learning", "loss")):
        return False
    columns = [("learning", "loss"), (measure.table, measure.name)]
    return not any((condition.table(table)[name] <= 0).any() for table, name in columns if condition.has(table, name))
