"""The figures that show every condition of a large sweep at once, as a heat map."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wmlab.analysis.conditions import Condition, headline_measures
from wmlab.analysis.figures.arrangement import (
    MOST_SERIES,
    axis_title,
    is_numeric,
    keys_title,
    labelled,
    membership_caption,
    values_text,
)
from wmlab.analysis.figures.canvas import PAGE_INCHES, ReportFigure, colour_scale, panels, plain
from wmlab.analysis.pairs import free_keys
from wmlab.analysis.samples import Metric
from wmlab.analysis.summary import counts_as_columns, estimate_as_columns, number
from wmlab.core.description import Measure

# A map with up to this many columns and rows has its means written in it.
_MOST_WRITTEN_COLUMNS = 10
_MOST_WRITTEN_ROWS = 24
_TALLEST_INCHES = 9


def draw(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw a heat map for each headline measure, if the conditions are too many for the other figures.

    A sweep over a single number gets none, as the headline figure shows all of it as one line.
    """
    if len(conditions) <= MOST_SERIES:
        return
    keys = free_keys(conditions)
    is_one_line = len(keys) == 1 and is_numeric(keys[0], conditions)
    if not keys or is_one_line:
        return
    for index, measure in enumerate(headline_measures(conditions).values()):
        measured = [condition for condition in conditions if Metric(measure.name) in condition.samples]
        if measured:
            name = f"overview-{measure.name}" if index else "overview"
            yield _draw_measure(name, measure, measured, keys)


def _draw_measure(name: str, measure: Measure, conditions: list[Condition], keys: list[str]) -> ReportFigure:
    """Draw the map of one measure, with the keys divided between its rows and its columns."""
    row_keys, column_keys = _divide_keys(keys, conditions)
    estimates = [estimate_as_columns(condition.samples[Metric(measure.name)].estimate()) for condition in conditions]
    as_map = partial(_as_map, conditions=conditions, row_keys=row_keys, column_keys=column_keys)
    means = as_map([estimate["mean"] for estimate in estimates])
    mostly_failed = as_map([condition.judged_for(measure).mostly_failed for condition in conditions]) == 1

    width = min(3.6 + 0.9 * len(means.columns), PAGE_INCHES)
    height = min(2 + 0.28 * len(means), _TALLEST_INCHES)
    figure, grid = panels(1, 1, width, height)
    axes = grid[0, 0]
    _draw_map(axes, means, mostly_failed, measure, axis_title(measure, conditions))
    axes.set_xlabel(keys_title(conditions[0], column_keys, 50))
    axes.set_ylabel(keys_title(conditions[0], row_keys, 50))

    caption = "Each cell is one condition's mean."
    caption += " Brighter is lower." if measure.better == "lower" else " Brighter is higher."
    if any(condition.judged_for(measure).mostly_failed for condition in conditions):
        caption += " In those with a cross, most members did not learn."
    caption += f" {membership_caption(conditions, [measure])}"
    pieces = [
        (condition, pd.DataFrame([{**estimate, "metric": measure.name, **counts_as_columns(condition)}]))
        for condition, estimate in zip(conditions, estimates, strict=True)
    ]
    return ReportFigure(name, f"All {len(conditions):,} conditions", caption, figure, labelled(pieces))


def _as_map(
    values: Sequence[float], conditions: list[Condition], row_keys: list[str], column_keys: list[str]
) -> pd.DataFrame:
    """Lay one value for each condition out in rows and columns, which keep the order of the sweep."""
    rows = [values_text(condition, row_keys) for condition in conditions]
    columns = [values_text(condition, column_keys) for condition in conditions]
    table = pd.Series(values, pd.MultiIndex.from_arrays([rows, columns])).astype(float).unstack()
    return table.reindex(index=list(dict.fromkeys(rows)), columns=list(dict.fromkeys(columns)))


def _draw_map(axes: Axes, means: pd.DataFrame, mostly_failed: pd.DataFrame, measure: Measure, title: str) -> None:
    """Colour each mean, and cross those of conditions that mostly failed. `title` labels the bar of colours."""
    import seaborn

    has_room_for_numbers = len(means.columns) <= _MOST_WRITTEN_COLUMNS and len(means) <= _MOST_WRITTEN_ROWS
    annotations = False
    if has_room_for_numbers:
        annotations = (means.map(number) + np.where(mostly_failed, " ×", "")).to_numpy()
    tick_label = partial(plain, width=40)
    seaborn.heatmap(
        means.rename(index=tick_label, columns=tick_label),
        ax=axes,
        cmap="cividis_r" if measure.better == "lower" else "cividis",
        norm=colour_scale(measure),
        annot=annotations,
        fmt="",
        annot_kws={"fontsize": 8},
        cbar_kws={"label": title},
    )
    if not has_room_for_numbers:
        rows, columns = np.nonzero(mostly_failed.to_numpy())
        axes.scatter(columns + 0.5, rows + 0.5, marker="x", color="#d55e00", s=14, linewidths=1)
    axes.tick_params(axis="y", labelrotation=0)


def _divide_keys(keys: list[str], conditions: list[Condition]) -> tuple[list[str], list[str]]:
    """Return the keys of the rows and those of the columns, chosen to make the map nearly square.

    Each key, starting with the one that has most values, goes to the side that is shorter so far.
    """
    value_counts = {key: len({str(condition.labels.get(key)) for condition in conditions}) for key in keys}

    def length_of(side: list[str]) -> int:
        return prod(value_counts[key] for key in side)

    row_keys: list[str] = []
    column_keys: list[str] = []
    for key in sorted(keys, key=lambda key: value_counts[key], reverse=True):
        shorter_side = min(row_keys, column_keys, key=length_of)
        shorter_side.append(key)
    return sorted(row_keys, key=keys.index), sorted(column_keys, key=keys.index)
