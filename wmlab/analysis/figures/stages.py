"""The marks on a learning curve that show where each member passed a stage of its curriculum."""

from matplotlib.axes import Axes

from wmlab.analysis.figures.arrangement import Series
from wmlab.analysis.figures.canvas import make_room
from wmlab.analysis.stages import has_curriculum
from wmlab.core.description import Curve

HOW_TO_READ_STAGES = (
    "A number marks where a member passed that stage of the curriculum. Each member is scored at its own stage, so a "
    "mean may be over several."
)
_MOST_MARKED_MEMBERS = 30


def shows_stages(declared: Curve, series: Series) -> bool:
    """Say whether this is a learning curve of members that went through a curriculum."""
    return (declared.table, declared.name) == ("learning", "learning") and has_curriculum(series.condition)


def mark_stages(axes: Axes, series: Series, y: str) -> None:
    """Write the number of a stage on a member's curve of the column `y`, at the epoch in which it passed that stage."""
    epochs = series.condition.table("learning")
    passing_epochs = epochs[epochs["passed"] & (epochs.index < _MOST_MARKED_MEMBERS)]
    for stage, rows in passing_epochs.groupby("stage"):
        look = {"marker": f"${stage}$", "markersize": 6, "markeredgewidth": 0.3, "color": series.colour, "zorder": 4}
        axes.plot(rows["epoch"], rows[y], linestyle="none", **look)
        make_room(axes, rows["epoch"].to_numpy(), rows[y].to_numpy())
