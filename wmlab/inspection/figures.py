"""The figures of `wmlab inspect`."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.arrangement import coloured, labelled
from wmlab.analysis.figures.canvas import (
    COLOURS,
    GREY,
    PALE,
    REFERENCE_LINE,
    ReportFigure,
    curve,
    legend,
    panels,
    plain,
    wrapped_panels,
)
from wmlab.core.description import Measure
from wmlab.inspection.dynamics import LONGEST_TIME_CONSTANT, SLOW_POINT_SPEED

_UNCONVERGED = "search had not come to rest"
_DECODERS = {"decodable": "A decoder fitted at each step", "read_out": "The network's own readout"}
_TARGET_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.9, 256)))  # short of its palest end
_LEAST_DRAWN_SPEED = 1e-12  # a logarithmic axis has no place for a speed of zero


def report_figures(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw the inspection's figures, one at a time, from conditions whose tables `examine` made."""
    figures_by_table = {
        "gates": _gates_figure,
        "trajectories": _trajectories_figure,
        "decoding": _decoding_figure,
        "slow_points": _slow_points_figure,
        "spectra": _spectra_figure,
    }
    for table, draw in figures_by_table.items():
        if having_table := [condition for condition in conditions if condition.has(table)]:
            yield draw(having_table)


def tick_whole_steps(*step_axes: Axis) -> None:
    """Put the ticks of these axes at whole steps only."""
    for axis in step_axes:
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


def _gates_figure(conditions: Sequence[Condition]) -> ReportFigure:
    """Draw the memory and the gates through one trial, with a row of panels for each condition."""
    drawn_rows = [(condition, _first_members_rows(condition, "gates")) for condition in conditions]
    # Each gate has a column of panels, so that it can be compared between the rows.
    columns_by_condition = sorted((_traced_columns(rows) for _, rows in drawn_rows), key=len, reverse=True)
    columns = list(dict.fromkeys(chain.from_iterable(columns_by_condition)))
    figure, grid = panels(len(conditions), len(columns), width=2.9, height=2.2)
    for panel_row, (condition, rows) in zip(grid, drawn_rows, strict=True):
        for axes, column in zip(panel_row, columns, strict=True):
            if column in rows:
                _draw_traces(axes, rows, column)
                axes.set_title(plain(condition.description.axis_label(column)), fontsize=10)
            else:
                axes.set_axis_off()
        panel_row[0].set_ylabel(plain(condition.name, 24))
    legend(figure)
    caption = (
        "Each row shows one trial of the first member of a condition. Each line is one of the five hidden units whose "
        "memory covaries most with the target."
    )
    title = "Gates and memory around a cue and a distractor"
    return ReportFigure("gates", title, caption, figure, labelled(drawn_rows))


def _traced_columns(rows: pd.DataFrame) -> list[str]:
    """Return the columns of the table `gates` that get a panel: the memory, and each gate that the cell has."""
    return ["memory", *(column for column in rows if column.endswith("_gate"))]


def _draw_traces(axes: Axes, rows: pd.DataFrame, column: str) -> None:
    """Draw one column of the table `gates` with a line for each unit, and mark the trial's events."""
    for (_, trace), colour in zip(rows.groupby("cell", sort=False), COLOURS, strict=False):
        axes.plot(trace["step"], trace[column], color=colour, linewidth=1.2)
    events = rows[rows["event"] != ""].drop_duplicates("step")
    for event in events.itertuples():
        dashes = "-" if event.event == "cue" else ":"
        axes.axvline(event.step, color=GREY, linestyle=dashes, linewidth=1, zorder=0, label=event.event)
    axes.set(xlabel="Step", ylim=(None, None) if column == "memory" else (-0.03, 1.03))
    tick_whole_steps(axes.xaxis)


def _trajectories_figure(conditions: Sequence[Condition]) -> ReportFigure:
    """Draw the first member's states and slow points on two principal components, with a panel for each condition."""
    drawn_rows = [(condition, _first_members_rows(condition, "trajectories")) for condition in conditions]
    figure, all_axes = wrapped_panels(len(conditions), width=4.4, height=3.8)
    for axes, (condition, rows) in zip(all_axes, drawn_rows, strict=True):
        shades = ScalarMappable(Normalize(rows["target"].min(), rows["target"].max()), _TARGET_COLOURS)
        are_whole_numbers = (rows["target"] % 1 == 0).all()
        figure.colorbar(shades, ax=axes, label="Last correct response", ticks=MaxNLocator(6, integer=are_whole_numbers))
        _draw_paths(axes, rows, _answer_step(condition), shades)
        if condition.has("slow_points"):
            _draw_slow_points(axes, _first_members_rows(condition, "slow_points"))
        axes.set(xlabel="First component", ylabel="Second component")
        axes.set_title(plain(condition.name), fontsize=10)
    legend(figure)
    caption = (
        "Each line is the path of the first member's state through one trial, projected onto the first two principal "
        "components. Its colour shows the correct response at the end of that trial (its first number, if a response "
        "has several). The line is dotted after the last response was due."
    )
    return ReportFigure("trajectories", "State trajectories", caption, figure, labelled(drawn_rows))


def _draw_slow_points(axes: Axes, points: pd.DataFrame) -> None:
    """Mark where each search for a slow point ended, in grey if the state is not slow there."""
    if points["slow"].any():
        axes.plot("pc1", "pc2", "kx", data=points[points["slow"]], label="slow point")
    if not points["slow"].all():
        axes.plot("pc1", "pc2", "+", data=points[~points["slow"]], color=GREY, label="search found no slow point")


def _draw_paths(axes: Axes, rows: pd.DataFrame, answer_step: int, shades: ScalarMappable) -> None:
    """Draw each trial's path, shaded by its target: solid up to a dot where the answer is due, and dotted after it."""
    for _, path in rows.groupby("trial"):
        colour = shades.to_rgba(path["target"].iloc[0])
        axes.plot("pc1", "pc2", data=path[path["step"] <= answer_step], color=colour, linewidth=1, label="")
        axes.plot("pc1", "pc2", ":", data=path[path["step"] >= answer_step], color=colour, linewidth=0.8, label="")
        axes.plot("pc1", "pc2", "o", data=path[path["step"] == answer_step], color=colour, markersize=5, label="")
    axes.plot([], [], "o", color=GREY, markersize=5, label="last response")  # for the legend alone


def _decoding_figure(conditions: Sequence[Condition]) -> ReportFigure:
    """Draw how well the target can be read at each step, by a fitted decoder and by the network's readout."""
    figure, grid = panels(1, 2, width=4.4, height=3.2, sharey=True)
    measures = sorted({condition.table("decoding")["measure"].iloc[0] for condition in conditions})
    drawn_rows = []
    for axes, (column, title) in zip(grid.flat, _DECODERS.items(), strict=True):
        for series in coloured(conditions, list(conditions[0].labels)):
            condition = series.condition
            scores = condition.by_member("decoding", "step", column).clip(lower=-1)
            rows = curve(axes, condition.sample(Measure(column, bounds=(-1, 1)), scores), **series.style())
            drawn_rows.append((condition, rows.assign(decoder=column)))
            _shade_due_steps(axes, _first_members_rows(condition, "decoding"))
        axes.set(xlabel="Step", ylim=(-1.05 if "R²" in measures else -0.05, 1.05))
        tick_whole_steps(axes.xaxis)
        axes.set_title(title, fontsize=10)
    grid[0, 0].set_ylabel(" or ".join(measures))
    legend(figure)
    caption = (
        "The panels show how well the next correct response can be read from the network at each step, on held-out "
        "trials. Thick lines are means, bands are 95% intervals, and thin lines are single networks."
    )
    caption += _remark_on_later_steps(conditions)
    if "R²" in measures:
        caption += " An R² below −1 counts as −1."
    return ReportFigure("decoding", "Decoding the response", caption, figure, labelled(drawn_rows))


def _remark_on_later_steps(conditions: Sequence[Condition]) -> str:
    """Say after a space why a figure goes on after the last response was due, if it does."""
    if all(condition.table("decoding")["step"].max() <= _answer_step(condition) for condition in conditions):
        return ""
    return " The recording goes on after the last response was due, to show how long the memory lasts."


def _shade_due_steps(axes: Axes, rows: pd.DataFrame) -> None:
    """Shade each of the decoded steps at which an answer is due, up to halfway to its neighbours."""
    steps = rows["step"].to_numpy()
    edges = np.concatenate([[steps[0] - 0.5], (steps[1:] + steps[:-1]) / 2, [steps[-1] + 0.5]])
    for place in np.flatnonzero(rows["is_due"]):
        axes.axvspan(*edges[place : place + 2], color=PALE, linewidth=0, zorder=0, label="response due", aa=False)


def _slow_points_figure(conditions: Sequence[Condition]) -> ReportFigure:
    """Draw the time constant against the speed where the searches ended, for all examined members."""
    figure, grid = panels(1, 1, width=6, height=3.4)
    axes = grid[0, 0]
    for series in coloured(conditions, list(conditions[0].labels)):
        rows = series.condition.table("slow_points")
        speeds = np.maximum(rows["speed"], _LEAST_DRAWN_SPEED)
        time_constants = rows["time_constant"]
        converged = rows["converged"]
        hollow = {"markerfacecolor": "none", "clip_on": False}  # so that no mark hides another, or is cut off
        axes.plot(speeds[converged], time_constants[converged], series.marker, **hollow, **series.style())
        if not converged.all():
            axes.plot(speeds[~converged], time_constants[~converged], "+", color=series.colour, alpha=0.6)
            axes.plot([], [], "+", color=GREY, label=_UNCONVERGED)  # for the legend alone
    axes.set(xscale="log", yscale="symlog", xlabel="Speed ‖F(s) − s‖", ylabel="Slowest time constant (steps)")
    axes.axvline(SLOW_POINT_SPEED, label="points to the left are slow", **REFERENCE_LINE)
    band = (LONGEST_TIME_CONSTANT / 1.5, 1.5 * LONGEST_TIME_CONSTANT)
    axes.axhspan(*band, color=PALE, linewidth=0, zorder=0, label="neither decays nor grows")
    axes.set_ylim(top=2 * LONGEST_TIME_CONSTANT)
    legend(figure)
    caption = (
        "Each mark is the end of one search for a state that hardly changes while the network gets a constant input. "
        "The searches start from states at the end of a trial. The speed is how far the state moves in one step, so "
        "fixed points are at the far left. The time constant is the number of steps in which a small disturbance "
        "decays, and is negative if the disturbance grows. The grey band holds the time constants beyond "
        f"±{LONGEST_TIME_CONSTANT:,} steps. A search that stalls short of a fixed point always lands in that band, in "
        "any network, so the band is no sign of a long memory."
    )
    drawn_rows = [(condition, condition.table("slow_points")) for condition in conditions]
    return ReportFigure(
        "slow_points", "Where the searches for slow points ended", caption, figure, labelled(drawn_rows)
    )


def _spectra_figure(conditions: Sequence[Condition]) -> ReportFigure:
    """Draw the eigenvalues at each member's slowest point in the complex plane, with a panel for each condition."""
    figure, all_axes = wrapped_panels(len(conditions), width=3.6, height=3.4)
    drawn_rows = [(condition, condition.table("spectra")) for condition in conditions]
    for axes, series in zip(all_axes, coloured(conditions, list(conditions[0].labels)), strict=True):
        rows = series.condition.table("spectra")
        axes.add_patch(Circle((0, 0), 1, fill=False, color=GREY, linewidth=0.8))
        axes.plot(rows["real"], rows["imaginary"], ".", color=series.colour, alpha=0.4, markersize=4)
        axes.set(xlabel="Real part", ylabel="Imaginary part", aspect="equal")
        axes.set_title(plain(series.condition.name), fontsize=10)
    caption = (
        "Each dot is an eigenvalue of the Jacobian of one step, at a member's slowest point. Members without a slow "
        "point are left out. An eigenvalue just inside the unit circle means that a disturbance of the state decays "
        "slowly. An eigenvalue outside the circle means that it grows, and one off the real axis that it rotates."
    )
    return ReportFigure("spectra", "Spectra at the slow points", caption, figure, labelled(drawn_rows))


def _first_members_rows(condition: Condition, table: str) -> pd.DataFrame:
    """Return the rows of a table that belong to the first examined member."""
    return condition.table(table).loc[[0]]


def _answer_step(condition: Condition) -> int:
    """Return the step at which the answer is due in the aligned trials."""
    return condition.table("decoding")["answer_step"].iloc[0]
