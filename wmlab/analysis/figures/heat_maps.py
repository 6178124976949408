"""The figure of a declared `HeatMap`: one column's mean over two others."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.arrangement import MOST_PANELS, axis_title, labelled, left_out, membership_caption
from wmlab.analysis.figures.canvas import ReportFigure, colour_scale, plain, wrapped_panels
from wmlab.analysis.sampling import binned
from wmlab.core.description import HeatMap, Measure

_MOST_TICKS = 8  # on each axis


def draw(declared: HeatMap, conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw a panel for each condition, all on one scale of colours. Yield nothing if there are no numbers to show."""
    measured = [
        condition
        for condition in conditions
        if condition.has_numbers(declared.table, declared.value, declared.x, declared.y)
    ]
    if not measured:
        return
    description = measured[0].description
    measure = description.measure(declared.table, declared.value)
    maps = [(condition, _means_by_position(condition, declared, measure)) for condition in measured[:MOST_PANELS]]
    maps = [(condition, means) for condition, means in maps if means.notna().any()]
    if not maps:
        return
    all_means = pd.concat(means for _, means in maps)
    shared_scale = colour_scale(measure, all_means.min(), all_means.max())
    figure, all_axes = wrapped_panels(len(maps), height=3.2)
    pieces = []
    for axes, (condition, means) in zip(all_axes, maps, strict=True):
        table = means.unstack()
        image = axes.imshow(table, cmap="cividis", norm=shared_scale, aspect="auto", origin="lower")
        axes.set_xticks(*_ticks(table.columns))
        axes.set_yticks(*_ticks(table.index))
        axes.set(xlabel=plain(description.axis_label(declared.x)), ylabel=plain(description.axis_label(declared.y)))
        axes.set_title(plain(condition.name), fontsize=9)
        pieces.append((condition, means.reset_index(name="mean").assign(metric=measure.name)))
    figure.colorbar(image, ax=all_axes, label=axis_title(measure, measured))
    caption = f"Each cell is the mean over members of each member's own mean. {membership_caption(measured, [measure])}"
    caption += left_out(len(maps), len(measured))
    yield ReportFigure(declared.name, declared.title or declared.name, caption, figure, labelled(pieces))


def _means_by_position(condition: Condition, declared: HeatMap, measure: Measure) -> pd.Series:
    """Average the declared value within each member, and then over members. The result is indexed by (y, x).

    On the log scale the mean over members is geometric.
    """
    rows = condition.table(declared.table)
    member_and_position = [rows.index, binned(rows[declared.y]), binned(rows[declared.x])]
    by_member = rows[declared.value].astype(float).groupby(member_and_position).mean().unstack([1, 2])
    sample = condition.sample(measure, by_member)
    counted = sample.values.loc[sample.counted]
    if measure.scale == "log":
        return np.exp(np.log(counted.where(counted > 0)).mean())
    return counted.mean()


def _ticks(values: pd.Index) -> tuple[Any, list[str]]:
    """Return the positions and labels of a few evenly spaced ticks, for an axis with a row or column for each value."""
    positions = range(0, len(values), ceil(len(values) / _MOST_TICKS))
    texts = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in values[list(positions)]]
    return positions, [plain(text, 12) for text in texts]
