"""The figures of the trained members' scores at each probed level."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wmlab.analysis.conditions import Condition, declared_measures
from wmlab.analysis.figures.arrangement import (
    Piece,
    Series,
    arrange,
    axis_title,
    how_to_read_curves,
    labelled,
    membership_caption,
)
from wmlab.analysis.figures.canvas import (
    LOG_AXIS_RATIO,
    PALE,
    REFERENCE_LINE,
    ReportFigure,
    axis_scale,
    curve,
    legend,
    mark_diverged,
    mark_fixed_chance,
    panels,
    plain,
    tick_levels,
    wrapped_panels,
)
from wmlab.analysis.samples import Sample
from wmlab.core.description import Measure
from wmlab.core.result import PROBE_FACTS

_MOST_ROWS = 4  # of panels


def draw(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw one figure for the protocol's score, and one for each further measure that the task declares.

    Those that show people come first.
    """
    measures = [measure for measure in declared_measures(conditions, "probe").values() if measure.drawn]
    figures = []
    for index, measure in enumerate(measures):
        measured = [condition for condition in conditions if condition.has("probe", measure.name)]
        if measured:
            figures.append((f"probes-{measure.name}" if index else "probes", measure, measured))
    figures.sort(key=lambda figure: not any(condition.are_people for condition in figure[2]))
    for name, measure, measured in figures:
        yield _draw_measure(name, measure, measured)


def _draw_measure(name: str, measure: Measure, conditions: Sequence[Condition]) -> ReportFigure:
    """Draw a panel for each probe, and a row of such panels for each group of conditions."""
    probes = list(dict.fromkeys(probe for condition in conditions for probe in _probes_of(condition)))
    groups, left_out_note = arrange(conditions, _MOST_ROWS)
    if len(groups) == 1:
        figure, all_axes = wrapped_panels(len(probes), sharey=True)
        grid: Any = [all_axes]
    else:
        figure, grid = panels(len(groups), len(probes), sharex="col", sharey=True)
    pieces = []
    for row, (title, group) in zip(grid, groups.items(), strict=True):
        for axes, probe in zip(row, probes, strict=True):
            if axes.get_subplotspec().is_first_col():
                axes.set_ylabel(axis_title(measure, conditions))
            axes.set_title(plain(title), fontsize=9)
            axes.tick_params(labelbottom=True)  # a shared axis would label only the last row
            pieces += _draw_panel(axes, measure, probe, group)
    legend(figure)
    title, whom = "Generalization to new versions of the task", "The same trained networks"
    if not all(condition.was_trained for condition in conditions):
        title = "Results by load"
        whom = "The same people" if all(condition.cohort for condition in conditions) else "The same members"
    caption = f"{whom} were tested at each level. {how_to_read_curves(conditions, [measure])} "
    caption += membership_caption(conditions, [measure]) + left_out_note
    return ReportFigure(name, title, caption, figure, labelled(pieces))


def _draw_panel(axes: Axes, measure: Measure, probe: str, group: list[Series]) -> list[Piece]:
    """Draw each condition's curve for one probe, with the trained levels and chance. Return what was drawn."""
    rows = pd.concat([series.condition.table("probe") for series in group]).query("probe == @probe")
    condition = group[0].condition
    x_title = condition.names.axis_title(probe, condition.description.axis_label(probe))
    axes.set(xlabel=plain(x_title), yscale=axis_scale(measure))
    _scale_to_levels(axes, rows["level"])
    _mark_trained(axes, rows)
    pieces = []
    for index, series in enumerate(group):
        if series.condition.has("probe", measure.name) and probe in _probes_of(series.condition):
            pieces.append((series.condition, _draw_series(axes, measure, probe, series, index)))
    mark_fixed_chance(axes, measure)
    if measure.reference in rows:
        reference = rows.groupby("level")[measure.reference].min()
        marker = "_" if len(reference) == 1 else ""  # a line through a single point would not show
        axes.plot(reference, marker=marker, markersize=30, label=measure.reference, **REFERENCE_LINE)
    return pieces


def _probes_of(condition: Condition) -> list[str]:
    return list(condition.table("probe")["probe"].unique())


def _scale_to_levels(axes: Axes, levels: pd.Series) -> None:
    """Tick the x axis at the levels, and make it logarithmic if they are far apart. Zero stays on the axis."""
    lowest, highest = levels.min(), levels.max()
    if highest > LOG_AXIS_RATIO * max(lowest, 1):
        if lowest > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=1)
    tick_levels(axes, np.unique(levels))


def _draw_series(axes: Axes, measure: Measure, probe: str, series: Series, index_in_panel: int) -> pd.DataFrame:
    """Draw one condition's curve, and count the members that diverged at each level. Return what was drawn."""
    condition = series.condition
    by_level: dict[Any, Sample] = {
        metric.level: sample
        for metric, sample in condition.samples.items()
        if metric.metric == measure.name and metric.probe == probe and sample.measure.table == "probe"
    }
    # A level at which most diverged is left blank, as the few that are left would make the curve fall under load.
    values = {
        level: sample.values * np.nan if sample.mostly_diverged else sample.values for level, sample in by_level.items()
    }
    sample = condition.sample(measure, pd.DataFrame(values).sort_index(axis=1).rename_axis(columns="level"))
    drawn = curve(axes, sample, marker=series.marker, **series.style(sample))
    drawn["diverged"] = [by_level[level].diverged for level in drawn["level"]]
    for level, at_level in by_level.items():
        if at_level.diverged > condition.counts["diverged"]:
            mark_diverged(axes, level, at_level.diverged, series.colour, row=index_in_panel)
    rows = condition.table("probe").query("probe == @probe").drop_duplicates("level")
    facts = rows[[name for name in PROBE_FACTS if name in rows and name != "member"]]
    return facts.merge(drawn, on="level")


def _mark_trained(axes: Axes, rows: pd.DataFrame) -> None:
    """Shade each level, or range of levels, that the members in these rows of `probe` were trained on."""
    if "trained" not in rows:
        return
    rows = rows.dropna(subset="trained")
    stops = rows["trained"]
    starts = rows.get("trained_from", stops).to_numpy()
    ranges = {(stop if pd.isna(start) else start, stop) for start, stop in zip(starts, stops, strict=True)}
    for start, stop in ranges:
        if start < stop:
            axes.axvspan(start, stop, color="#e8e8e8", linewidth=0, zorder=0, label="trained range")
        else:
            axes.axvline(stop, color=PALE, linewidth=7, zorder=0, label="trained here")
