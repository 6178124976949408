"""The figure of a declared `Curve`: one column against another, such as a learning curve."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.arrangement import (
    MOST_PANELS,
    Piece,
    Series,
    arrange,
    axis_title,
    curve_scale,
    how_to_read_curves,
    labelled,
    membership_caption,
    references,
)
from wmlab.analysis.figures.canvas import (
    REFERENCE_LINE,
    ReportFigure,
    curve,
    legend,
    mark_fixed_chance,
    panels,
    plain,
    wrapped_panels,
)
from wmlab.analysis.figures.stages import (
    HOW_TO_READ_PROGRESS,
    HOW_TO_READ_STAGES,
    STAGE,
    mark_stages,
    shows_stages,
)
from wmlab.core.description import Curve, Measure

_MOST_DOUBLED_PANELS = 4  # where each panel is repeated on a logarithmic axis
_MOST_SPLIT_PANELS = 2 * MOST_PANELS  # where a column splits the figure
_NARROW_TITLE = 22  # characters in a line, above the small panels of a split figure
_WIDE_TITLE = 32


class _Panel(NamedTuple):
    """What one panel shows."""

    title: str
    group: list[Series]
    only: dict[str, Any]  # the column that splits the figure, if one does, with this panel's value of it


def draw(declared: Curve, conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw each condition's mean curve and its band. Yield nothing if no condition has numbers to show."""
    y, measured = _choose_column(declared, conditions)
    if not measured:
        return
    description = measured[0].description
    measure = description.measure(declared.table, y)
    shown_panels, left_out_note = _divide_into_panels(declared, measured)
    figure, views_by_panel = _make_axes(declared, len(shown_panels))
    pieces = []
    for views, panel in zip(views_by_panel, shown_panels, strict=True):
        views[0].set_yscale(curve_scale(measure, measured))
        pieces += _draw_panel(views, panel, declared, measure)
        for axes in views:
            axes.set(xlabel=plain(description.axis_label(declared.x)), ylabel=axis_title(measure, measured))
            axes.set_title(plain(panel.title, _NARROW_TITLE if declared.by else _WIDE_TITLE), fontsize=9)
        if shows_stages(declared, panel.group):
            mark_stages(views[0], panel.group, measure.name, measured)
    if measure.scale == "count":
        for axes in figure.axes:
            axes.set_ylim(0)
    legend(figure)
    caption = f"{_how_to_read(declared, measured, measure)} {membership_caption(measured, [measure])}{left_out_note}"
    if any(shows_stages(declared, panel.group) for panel in shown_panels):
        caption += f" {HOW_TO_READ_PROGRESS if measure.name == STAGE else HOW_TO_READ_STAGES}"
    yield ReportFigure(declared.name, declared.title or declared.name, caption, figure, labelled(pieces))


def _choose_column(declared: Curve, conditions: Sequence[Condition]) -> tuple[str, list[Condition]]:
    """Return the first of the declared y columns that most conditions have, and the conditions that have it."""
    needed_columns = [declared.x, declared.by] if declared.by else [declared.x]
    conditions_with = {
        y: [condition for condition in conditions if condition.has_numbers(declared.table, y, *needed_columns)]
        for y in declared.y
    }
    y = max(conditions_with, key=lambda name: len(conditions_with[name]))
    return y, conditions_with[y]


def _divide_into_panels(declared: Curve, conditions: Sequence[Condition]) -> tuple[list[_Panel], str]:
    """Return the panels to draw, and a note for the caption if any conditions or panels are left out."""
    groups, note = arrange(conditions, _MOST_DOUBLED_PANELS if declared.log_panel else MOST_PANELS)
    if not declared.by:
        return [_Panel(title, group, {}) for title, group in groups.items()], note
    split_panels = []
    for title, group in groups.items():
        values_by_series = [series.condition.panel_values(declared) for series in group]
        for value in sorted(set().union(*values_by_series)):
            with_value = [series for series, values in zip(group, values_by_series, strict=True) if value in values]
            only = {declared.by: value}
            split_panels.append(
                _Panel(", ".join(filter(None, [title, conditions[0].names.describe(only)])), with_value, only)
            )
    if len(split_panels) > _MOST_SPLIT_PANELS:
        note += f" Only {_MOST_SPLIT_PANELS} of the {len(split_panels)} panels are drawn."
    return split_panels[:_MOST_SPLIT_PANELS], note


def _make_axes(declared: Curve, panel_count: int) -> tuple[Figure, Any]:
    """Make the figure. Return it, and each panel's views: its axes, and with `log_panel` a second, logarithmic one."""
    if declared.log_panel:
        return panels(panel_count, 2, width=4.6, height=3.4)
    size: dict[str, Any] = {}
    if panel_count == 1:
        size = {"width": 5.4}
    elif declared.by:
        size = {"width": 2.9, "height": 2.4}
    figure, all_axes = wrapped_panels(panel_count, sharey=True, **size)
    return figure, [[axes] for axes in all_axes]


def _draw_panel(views: Sequence[Axes], panel: _Panel, declared: Curve, measure: Measure) -> list[Piece]:
    """Draw the panel's curves and dashed references in each of its views. Return what was drawn."""
    for axes in views[1:]:
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.yaxis.set_major_formatter("{x:g}")
    as_steps = measure.name == STAGE and shows_stages(declared, panel.group)
    pieces = []
    for series in panel.group:
        sample = series.condition.curve(declared, measure.name, **panel.only)
        marker = series.marker if declared.levels and not declared.by else ""
        for axes in views:
            drawn = curve(axes, sample, _shows_members(declared), as_steps, marker=marker, **series.style(sample))
        pieces.append((series.condition, drawn.assign(**panel.only, **references(series.condition, measure))))
    is_x_whole = sample.values.columns.dtype.kind in "iu"
    for axes in views:
        _mark_references(axes, measure, panel.group)
        if is_x_whole:
            most_intervals = 8 if declared.levels else 4
            axes.xaxis.set_major_locator(MaxNLocator(most_intervals, integer=True, min_n_ticks=1))
    return pieces


def _mark_references(axes: Axes, measure: Measure, group: list[Series]) -> None:
    """Draw a dashed line at each value that the measure's reference has in these conditions, or else at chance."""
    tables = [series.condition.members for series in group]
    for level in {members[measure.reference].iloc[0] for members in tables if measure.reference in members}:
        axes.axhline(level, label=measure.reference, **REFERENCE_LINE)
    mark_fixed_chance(axes, measure)


def _shows_members(declared: Curve) -> bool:
    """Say whether members get thin lines. They get none where panels are doubled or split."""
    return not declared.log_panel and not declared.by


def _how_to_read(declared: Curve, conditions: Sequence[Condition], measure: Measure) -> str:
    """Say for the caption what the lines are, and for a curve over time, where it ends."""
    text = how_to_read_curves(conditions, [measure], _shows_members(declared))
    if declared.levels:
        return text
    if declared.hold:
        return f"{text} A member that has stopped training keeps its last value."
    return f"{text} A mean is drawn only as far as all of its members have data."
