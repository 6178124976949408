"""Reads the runs in the current folder, and picks rows from their tables."""

from functools import cache
from typing import Any

import pandas as pd

import wmlab

CELLS = {"sub": "subLSTM", "mult": "LSTM"}


@cache
def load(folder: str) -> wmlab.Results:
    """Return the results in one of the folders that rerun.sh makes."""
    return wmlab.load(folder)


@cache
def from_papers(experiment: str) -> wmlab.Results:
    """Return the results of one experiment of `wmlab reproduce`."""
    return load("papers").where(experiment=experiment)


def rows_with(table: pd.DataFrame, values: dict[str, Any] | None = None, **more: Any) -> pd.DataFrame:
    """Return the rows that have all the given values. Give a column with a dot in its name in `values`."""
    for column, value in {**(values or {}), **more}.items():
        table = table[table[column] == value]
    return table


def row_with(table: pd.DataFrame, values: dict[str, Any] | None = None, **more: Any) -> pd.Series:
    """Return the one row that has all the given values, and raise if there are none or several."""
    rows = rows_with(table, values, **more)
    if len(rows) != 1:
        raise LookupError(f"{len(rows)} rows have {(values or {}) | more}, but a table's cell needs exactly one.")
    return rows.iloc[0]


def headline(results: wmlab.Results, metric: str) -> pd.Series:
    """Return the summary of one measure of one condition, on the task as it was trained."""
    return row_with(results.summary(), metric=metric, at="")
