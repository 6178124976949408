"""The marks on a learning curve that show where members passed the stages of their curriculum."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.arrangement import Series
from wmlab.analysis.figures.canvas import GREY, plain
from wmlab.analysis.stages import has_curriculum
from wmlab.core.description import Curve

STAGE = "stage"  # the column of `learning`
HOW_TO_READ_PROGRESS = "The mean lies between two stages when the members are at different stages."
HOW_TO_READ_STAGES = (
    "A dot marks the epoch at which a member passed a stage of the curriculum. A numbered line marks the epoch by "
    "which half of the members had passed that stage. Each member is scored on the stage that it has reached, so a "
    "mean may mix scores from different stages."
)
_MOST_MARKED_MEMBERS = 30
_MOST_TICKED_STAGES = 12
_NUMBER_HEIGHT = 9  # in points; each condition has a row of numbers above the panel


def shows_stages(declared: Curve, group: Sequence[Series]) -> bool:
    """Say whether this is a curve over the training of members of whom some went through a curriculum."""
    is_over_training = (declared.table, declared.x) == ("learning", "epoch")
    return is_over_training and any(has_curriculum(series.condition) for series in group)


def mark_stages(axes: Axes, group: Sequence[Series], y: str, conditions: Sequence[Condition]) -> None:
    """Mark the passing of each stage on the curves of the column `y`, or if that is the stage, name the levels.

    `conditions` are those of all panels, which share the y axis.
    The x axis becomes logarithmic, as a member that is stuck trains far longer than the stages of the others take.
    """
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    if y == STAGE:
        axes.set_xlim(left=0.9)  # the first step starts half an epoch earlier
        _tick_stages(axes, conditions)
        return
    axes.plot([], [], ":", color=GREY, linewidth=0.7, label="half had passed the numbered stage")  # for the legend
    with_curriculum = [series for series in group if has_curriculum(series.condition)]
    for row, series in enumerate(with_curriculum):
        curves = series.condition.table("learning")
        passing_epochs = curves[curves["passed"]]
        marked = passing_epochs[passing_epochs.index < _MOST_MARKED_MEMBERS]
        axes.plot(marked["epoch"], marked[y], ".", color=series.colour, markersize=3.5, zorder=4)
        half_of_members = (len(series.condition.members) + 1) // 2
        for stage, rows in passing_epochs.groupby("stage"):
            if len(rows) >= half_of_members:
                _mark_stage(axes, str(stage), np.sort(rows["epoch"])[half_of_members - 1], series, row)
    axes.set_title(axes.get_title(), fontsize=9, pad=6 + _NUMBER_HEIGHT * len(with_curriculum))


def _tick_stages(axes: Axes, conditions: Sequence[Condition]) -> None:
    """Tick the y axis at whole stages, each with its levels unless the conditions differ in them."""
    with_curriculum = list(filter(has_curriculum, conditions))
    count = max(int(condition.members["stages"].max()) for condition in with_curriculum)
    levels = [_levels_by_stage(condition) for condition in with_curriculum]
    stages = range(1, count + 1, -(-count // _MOST_TICKED_STAGES))
    labels = []
    for stage in stages:
        texts = {by_stage[stage] for by_stage in levels if stage in by_stage}
        labels.append(plain(f"{stage}: {texts.pop()}" if len(texts) == 1 else str(stage), 24))
    axes.set_yticks(stages, labels)
    axes.set_ylim(0.8, count + 0.2)


def _levels_by_stage(condition: Condition) -> dict[int, str]:
    """Return the levels of each stage that a member trained on, as in "FIELD=9"."""
    rows = condition.table("learning").drop_duplicates(STAGE).set_index(STAGE)
    fields = [name for name in re.findall(r"(\w+)=", condition.members["reached"].iloc[0]) if name in rows]
    return {stage: " ".join(f"{name}={rows.at[stage, name]}" for name in fields) for stage in rows.index if fields}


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
