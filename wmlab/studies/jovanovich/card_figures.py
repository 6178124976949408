"""The thesis's figures 6 to 8, which show what the ATRs (abstract task representations) learn in card sorting."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.arrangement import labelled, left_out, membership_caption
from wmlab.analysis.figures.canvas import GREY, ReportFigure, colour, curve, legend, panels, plain
from wmlab.core.description import Measure

_VALUE = Measure("value", among="learned", table="traces")
_MOST_CONDITIONS = 5
_MOST_WIDE_PANELS = 3  # with more side by side, titles are shorter and ticks fewer
_MOST_ATRS = 7
_MOST_NAMED_ATRS = 3  # with more in a panel, only the first has room for the word "ATR"
_MOMENT_TITLES = {"early": "end of round 1", "unlearning": "50 trials later", "late": "end of the run"}


def draw_atr_values(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw each ATR's value and the switch threshold along the run: the means above, and one member below."""
    shown = conditions[:_MOST_CONDITIONS]
    is_crowded = len(shown) > _MOST_WIDE_PANELS
    figure, grid = panels(2, len(shown), width=2.7 if len(shown) > 1 else 6, height=2.5, sharey=True)
    atr_count = min(max(condition.members["atrs"].max() for condition in shown), _MOST_ATRS)
    drawn_rows = []
    for (mean_axes, member_axes), condition in zip(grid.T, shown, strict=True):
        drawn_rows += [(condition, rows) for rows in _draw_traces(mean_axes, member_axes, condition, atr_count)]
        mean_axes.set_title(plain(condition.name, 20 if is_crowded else 28), fontsize=9)
        member_axes.set_xlabel("Trial")
        for axes in (mean_axes, member_axes):
            axes.xaxis.set_major_locator(MaxNLocator(2 if is_crowded else 4))
    grid[0, 0].set_ylabel("Mean value")
    grid[1, 0].set_ylabel("One member's value")
    legend(figure)
    caption = (
        "The value of an abstract task representation (ATR) is the reward that the agent expects while using it. The "
        "agent switches to another ATR when a reward is much smaller than it expected: that is, when the reward minus "
        "the expected reward is below the threshold. The top row shows means with 95% intervals, up to the end of "
        "the shortest run in the mean. The bottom row shows a single member. "
    )
    if any(condition.jobs[0].configured("model.add_below") is not None for condition in shown):
        caption += "When an agent adds an ATR, its values and its threshold are reset. "
    caption += membership_caption(shown, [_VALUE]) + left_out(len(shown), len(conditions))
    yield ReportFigure("atr_values", "ATR values and the switch threshold", caption, figure, labelled(drawn_rows))


def draw_feature_values(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw the value that each ATR of one member gives each feature, at three moments of the run."""
    shown = conditions[:_MOST_CONDITIONS]
    drawn_rows = [
        (condition, condition.table("feature_values").loc[condition.included[0]].query(f"atr < {_MOST_ATRS}"))
        for condition in shown
    ]
    figure, grid = panels(len(shown), len(_MOMENT_TITLES), width=3.8, height=1.7)
    for panel_row, (condition, rows) in zip(grid, drawn_rows, strict=True):
        is_top_row = panel_row[0] is grid[0, 0]
        dimensions = rows["dimension"].max() + 1
        for axes, (moment, title) in zip(panel_row, _MOMENT_TITLES.items(), strict=True):
            image = _draw_value_map(axes, rows[rows["moment"] == moment], dimensions)
            axes.set_title(title if is_top_row else "", fontsize=10)
        panel_row[0].set_ylabel(plain(condition.name, 16), fontsize=9)
    figure.colorbar(image, ax=grid, label="Value of choosing it", fraction=0.03)
    caption = (
        "Each row of panels shows a single member of one condition. Each block is one abstract task representation "
        "(ATR). In a block, each column is a dimension of the cards, and the rows are that dimension's features. "
        f"A bright column is a dimension that the ATR stands for.{left_out(len(shown), len(conditions))}"
    )
    title = "The value of each feature under each ATR"
    yield ReportFigure("feature_values", title, caption, figure, labelled(drawn_rows))


def _draw_traces(mean_axes: Axes, member_axes: Axes, condition: Condition, atr_count: int) -> list[pd.DataFrame]:
    """Draw one condition's threshold and up to `atr_count` of its ATRs in both panels. Return the rows drawn."""
    thresholds = condition.by_member("traces", "trial", "threshold", atr=0)
    common_trials = thresholds.loc[condition.included].dropna(axis=1).columns
    lines = [("threshold", GREY, thresholds)]
    for atr in range(min(condition.table("traces")["atr"].max() + 1, atr_count)):
        values = condition.by_member("traces", "trial", "value", atr=atr)
        lines.append((f"ATR {atr + 1}", colour(atr, atr_count), values))

    first_member = condition.included[0]
    drawn_rows = []
    for name, line_colour, values in lines:
        common_values = values.reindex(columns=common_trials)
        # An ATR's mean starts once most members have grown it.
        most_have_it = common_values.loc[condition.included].notna().mean() > 0.5
        sample = condition.sample(_VALUE, common_values.loc[:, most_have_it])
        mean_rows = curve(mean_axes, sample, show_members=False, color=line_colour, label=name)
        drawn_rows.append(mean_rows.assign(panel="mean", line=name))

        member_values = values.loc[first_member].dropna()
        member_axes.plot(member_values, color=line_colour, linewidth=1.2)
        member_rows = member_values.reset_index(name="value")
        drawn_rows.append(member_rows.assign(panel="one member", member=first_member, line=name))
    return drawn_rows


def _draw_value_map(axes: Axes, rows: pd.DataFrame, dimensions: int) -> AxesImage:
    """Draw one moment's values as a heat map, with a block for each ATR and in it a column for each dimension."""
    values = rows.pivot(index="feature", columns=["atr", "dimension"], values="value").sort_index(axis=1)
    image = axes.imshow(values, cmap="cividis", vmin=0, vmax=1, aspect="auto")
    block_starts = range(0, values.shape[1], dimensions)
    axes.vlines([start - 0.5 for start in block_starts[1:]], -0.5, len(values) - 0.5, color="white", linewidth=3)
    has_room = len(block_starts) <= _MOST_NAMED_ATRS
    names = [f"ATR {atr + 1}" if has_room or atr == 0 else str(atr + 1) for atr in range(len(block_starts))]
    axes.set_xticks([start + (dimensions - 1) / 2 for start in block_starts], names)
    axes.tick_params(length=0, labelleft=False)
    return image
