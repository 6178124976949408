"""The form in which each task says what its files hold."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pandas as pd

from wmlab.behaviour.paradigms import Paradigm
from wmlab.people.reading.options import ReadingOptions
from wmlab.people.reading.sheet import Sheet

MOST_ITEMS = 64  # in one trial
NON_TARGET = "non_target"  # the only role that has several columns, each of whose names ends in a number
ACCURACY_NAMES = ("accuracy", "acc", "response_accuracy")


class TrialLayout(NamedTuple):
    """The columns of one task's files, and how they become its `trials` table.

    Attributes:
        roles: The columns that may be read, each with the other names that it is known by.
        required: Sets of roles. A file needs at least one role of each set.
        holds_trial: Says which rows are trials, as the rows of instructions and pauses are not.
        read: Returns the trials, indexed as the sheet is, with a further column that says which were `missed`. The
            sheet's rows are in the order of people and then of time, and its `member` column says whose each is.
        paradigm: Returns the analysis for the options.
        levels: The columns of the trials at each of whose values the paradigm measures.
        about_missed: The sentence that says how a missed response is treated.
    """

    roles: Mapping[str, tuple[str, ...]]
    required: tuple[tuple[str, ...], ...]
    holds_trial: Callable[[Sheet], pd.Series]
    read: Callable[[Sheet, ReadingOptions], pd.DataFrame]
    paradigm: Callable[[ReadingOptions], Paradigm]
    levels: tuple[str, ...]
    about_missed: str = "A trial without a response is left out of every mean and fit."


def has_any(sheet: Sheet, *roles: str) -> pd.Series:
    """Say which rows have a value for any of these roles. A role that the files lack has none."""
    has_value = pd.Series(False, sheet.entries.index)
    for role in roles:
        if role in sheet:
            has_value |= ~sheet.is_missing(role)
    return has_value
