"""Writes numbers and tables as the findings show them."""

import numpy as np
import pandas as pd

from wmlab.analysis import statistics
from wmlab.core.description import Scale

Table = list[dict[str, str]]  # each row's cells, by their headings


def number(value: float, decimals: int | None = None) -> str:
    """Write a number with that many decimals, or by default with two significant digits or as a whole number."""
    if decimals is None:
        decimals = max(0, 1 - int(np.floor(np.log10(abs(float(f"{value:.2g}")))))) if value else 0
    return f"{value:z,.{decimals}f}".replace("-", "−")


def interval(row: pd.Series, column: str = "mean", decimals: int | None = None, bold: bool = False) -> str:
    """Write a row's value, followed by the interval in its columns `low` and `high`."""
    value, low, high = (number(row[name], decimals) for name in (column, "low", "high"))
    return f"**{value}** [{low}, {high}]" if bold else f"{value} [{low}, {high}]"


def mean_of(values: pd.Series, scale: Scale, decimals: int | None = None) -> str:
    """Write the mean of one value for each member, with the interval that wmlab's reports would give it."""
    estimate = statistics.estimate(values.to_numpy(dtype=float), scale)
    return interval(pd.Series(estimate._asdict(), dtype=float), "mean", decimals)


def contrast_of(first: pd.Series, second: pd.Series, scale: Scale, decimals: int | None = None) -> str:
    """Write the difference of two groups' means with its interval, or on the log scale their ratio."""
    effect = statistics.contrast(first.to_numpy(dtype=float), second.to_numpy(dtype=float), scale)
    return interval(pd.Series(effect._asdict()), "mean", decimals)


def learned(members: pd.DataFrame) -> str:
    """Count the members that learned."""
    return f"{(members['status'] == 'ok').sum():,} of {len(members):,}"


def markdown(table: Table) -> str:
    """Write a table in Markdown, with the headings of its first row. A cell that a row lacks is a dash."""
    headings = list(table[0])
    lines = [headings, ["---"] * len(headings), *([row.get(heading, "–") for heading in headings] for row in table)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
