"""The marks on a learning curve that show where members passed the stages of their curriculum."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from wmlab.analysis.figures.arrangement import Series
from wmlab.analysis.stages import has_curriculum
from wmlab.core.description import Curve

HOW_TO_READ_STAGES = (
    "A dot marks where a member passed a stage of the curriculum, and a numbered line where half of the members had "
    "passed that stage. Each member is scored at its own stage, so a mean may be over several."
)
_MOST_MARKED_MEMBERS = 30
_NUMBER_HEIGHT = 9  # in points; each condition has a row of numbers above the panel


def shows_stages(declared: Curve, group: Sequence[Series]) -> bool:
    """Say whether this is a curve over the training of members of whom some went through a curriculum."""
    is_over_training = (declared.table, declared.x) == ("learning", "epoch")
    return is_over_training and any(has_curriculum(series.condition) for series in group)


def mark_stages(axes: Axes, group: Sequence[Series], y: str) -> None:
    """Mark the passing of each stage on the curves of the column `y`.

    The epochs get a logarithmic axis, as a member that is stuck trains far longer than the stages of the others take.
    """
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    with_curriculum = [series for series in group if has_curriculum(series.condition)]
    for row, series in enumerate(with_curriculum):
        epochs = series.condition.table("learning")
        passing_epochs = epochs[epochs["passed"]]
        marked = passing_epochs[passing_epochs.index < _MOST_MARKED_MEMBERS]
        axes.plot(marked["epoch"], marked[y], ".", color=series.colour, markersize=3.5, zorder=4)
        half_of_members = (len(series.condition.members) + 1) // 2
        for stage, rows in passing_epochs.groupby("stage"):
            if len(rows) >= half_of_members:
                _mark_stage(axes, str(stage), np.sort(rows["epoch"])[half_of_members - 1], series, row)
    axes.set_title(axes.get_title(), fontsize=9, pad=6 + _NUMBER_HEIGHT * len(with_curriculum))


def _mark_stage(axes: Axes, number: str, epoch: int, series: Series, row: int) -> None:
    """Draw a dotted line at an epoch, with the number of a stage above the panel."""
    axes.axvline(epoch, color=series.colour, linewidth=0.7, linestyle=":")
    axes.annotate(
        number,
        (epoch, 1),
        xycoords=axes.get_xaxis_transform(),
        xytext=(0, 2 + _NUMBER_HEIGHT * row),
        textcoords="offset points",
        color=series.colour,
        fontsize=8,
        ha="center",
    )
