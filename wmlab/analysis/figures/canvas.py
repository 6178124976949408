"""The look that all figures share, and the pieces that they are drawn from."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from wmlab.analysis.figures import log_ticks
from wmlab.analysis.samples import Sample
from wmlab.analysis.statistics import Estimate
from wmlab.core.description import Measure

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv<>"
GREY = "#666666"
PALE = "#dddddd"
REFERENCE_LINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}  # the style of a level like chance
LOG_AXIS_RATIO = 25  # levels that span a larger factor than this get a logarithmic axis
REPORT_DPI = 200

# Sizes, in inches.
PAGE_INCHES = 7.8  # the width that a figure keeps to, unless its panels would become too narrow
_NARROWEST_PANEL = 1.55
_NARROWEST_FIGURE = 5
_TOP_MARGIN = 0.4
_AXIS_MARGIN = 0.8  # the part of a panel's width that lies beside its axes
_LEGEND_HANDLE_WIDTH = 0.6
_LEGEND_CHARACTER_WIDTH = 0.07
_LEGEND_LINE_HEIGHT = 0.19
_TICK_CHARACTER_WIDTH = 0.08
_TICK_LABEL_GAP = 0.01

_HEIGHT_EXPONENT = 0.4  # a panel that is narrowed by some factor is lowered by this power of the factor
MOST_MEMBER_LINES = 30
_MOST_POINTS = 250  # a longer curve is thinned
_RUNAWAY_FACTOR = 30  # a logarithmic axis makes room for members up to this many times the mean
FEWEST_FOR_BAND = 4  # the band of fewer members than this would fill the panel, so their own lines stand for it
_FEWEST_FOR_WHOLE_BAND = 5  # the band of fewer members than this may run off the panel


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook, whether or not pyplot was ever imported."""

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=110)


@dataclass(frozen=True)
class ReportFigure:
    """A figure, with the words and the data that a report gives beside it."""

    name: str  # the name of its files, without the ending
    title: str
    caption: str
    figure: Figure
    data: pd.DataFrame  # the numbers that were drawn

    def __post_init__(self) -> None:
        log_ticks.write_plainly(self.figure)

    def rendered(self, suffix: str, dpi: int = REPORT_DPI) -> bytes:
        """Return the content of the figure's file in a format such as `png` or `pdf`."""
        return render(self.figure, suffix, dpi, fixes_layout=True)


def panels(
    rows: int, columns: int, width: float = 3.6, height: float = 2.9, fits_page: bool = True, **shared: Any
) -> tuple[Figure, Any]:
    """Make a figure with a grid of panels. Return it, and its axes as an array of shape (rows, columns).

    `width` and `height` are one panel's, in inches. With `fits_page`, the panels shrink to fit the page's width.
    The other keywords, such as `sharey`, go to Matplotlib's `subplots`.
    """
    fitted_width = min(width, max(PAGE_INCHES / columns, _NARROWEST_PANEL)) if fits_page else width
    fitted_height = height * (fitted_width / width) ** _HEIGHT_EXPONENT if columns > 1 else height
    size = max(fitted_width * columns, _NARROWEST_FIGURE), fitted_height * rows + _TOP_MARGIN
    figure = NotebookFigure(figsize=size, layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **shared)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, grid


def wrapped_panels(count: int, most_columns: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    """Make a figure with this many panels, wrapped into rows. Return it, and a flat list of its axes.

    Four panels make a square, and more than twelve get four columns. The options are those of `panels`.
    """
    if count == 4:
        columns = 2
    elif count > 12:
        columns = 4
    else:
        columns = min(count, most_columns)
    figure, grid = panels(ceil(count / columns), columns, **options)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def colour(index: int, count: int) -> Any:
    """Return one of `count` colours. Where `COLOURS` are too few, they come from viridis, short of its palest end."""
    if count <= len(COLOURS):
        return COLOURS[index]
    return colormaps["viridis"](0.92 * index / (count - 1))


def axis_scale(measure: Measure) -> str:
    """Return Matplotlib's name for the scale of an axis that shows this measure."""
    return "log" if measure.scale == "log" else "linear"


def colour_scale(measure: Measure, lowest: float | None = None, highest: float | None = None) -> Normalize:
    """Return the scale of a heat map's colours. Without limits, it takes those of the data."""
    return LogNorm(lowest, highest) if measure.scale == "log" else Normalize(lowest, highest)


def plain(text: str, width: int = 32) -> str:
    """Wrap a user's text to a width in characters, and escape it so that it is never read as mathematics.

    A word that is too long for a line breaks after an equals sign or an underscore, if it has one.
    """
    words = [_with_line_breaks(word, width) for word in text.split()]
    return textwrap.fill(" ".join(words), width).replace("$", r"\$")


def _with_line_breaks(word: str, width: int) -> str:
    """Put a space after the last equals sign or underscore that fits on a line, for as long as the rest is too long."""
    if len(word) <= width:
        return word
    end = word.find("=", 0, width) + 1 or word.rfind("_", 0, width) + 1 or width
    return f"{word[:end]} {_with_line_breaks(word[end:], width)}"


def legend(figure: Figure) -> None:
    """Put one legend for all panels above the figure, with the conditions first.

    The figure grows by the legend's extra lines, so that the panels keep their size.
    """
    handle_of: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        handle_of |= dict(zip(labels, handles, strict=True))
    if not handle_of:
        return
    labels = sorted(handle_of, key=lambda label: not _stands_for_condition(handle_of[label]))
    lines = [line for label in labels for line in label.splitlines()]
    column_width = _LEGEND_HANDLE_WIDTH + _LEGEND_CHARACTER_WIDTH * max(map(len, lines))
    columns = max(1, int(figure.get_figwidth() / column_width))
    extra_lines = ceil(len(lines) / columns) - 1
    figure.set_figheight(figure.get_figheight() + _LEGEND_LINE_HEIGHT * extra_lines)
    handles = [handle_of[label] for label in labels]
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=9)


def _stands_for_condition(handle: Any) -> bool:
    """Say whether a legend's entry is a coloured line, and not a grey mark like that of chance."""
    return isinstance(handle, Line2D) and handle.get_color() not in (GREY, PALE)


def curve(axes: Axes, sample: Sample, show_members: bool = True, as_steps: bool = False, **style: Any) -> pd.DataFrame:
    """Draw a sample's mean and its 95% band, over thin lines for the members. Return the numbers that were drawn.

    The sample has a column for each point. The style must have a `color`, and goes to Matplotlib's `plot`.
    With `as_steps`, the points are whole numbers, and each value is drawn level from half below to half above its own.
    """
    sample = _with_fewer_points(sample)
    if as_steps:
        _draw_curve(axes, _as_steps(sample), show_members, style)
        return _curve_data(sample, sample.estimate())
    return _curve_data(sample, _draw_curve(axes, sample, show_members, style))


def _as_steps(sample: Sample) -> Sample:
    """Return the sample with each point twice, half a unit to either side."""
    sides = [sample.values.set_axis(sample.values.columns + shift, axis=1) for shift in (0.5, -0.5)]
    return sample._replace(values=pd.concat(sides, axis=1).sort_index(axis=1, kind="stable"))


def _draw_curve(axes: Axes, sample: Sample, show_members: bool, style: dict[str, Any]) -> Estimate:
    """Draw the lines and the band of `curve`, and return the estimate that they show."""
    x = _x_positions(axes, sample.values.columns)
    estimate = sample.estimate()
    member_count = estimate.n.max(initial=0)
    if show_members or member_count < FEWEST_FOR_BAND:
        _draw_member_lines(axes, x, sample, estimate.mean, style["color"])
    if len(x) == 1:
        style = style | {"marker": style.get("marker") or "o"}
    if sample.note:  # a mean over the few that learned must not pass for the condition's
        axes.plot(x, estimate.mean, linewidth=1, linestyle="--", markersize=4, markerfacecolor="white", **style)
    else:
        axes.plot(x, estimate.mean, linewidth=1.8, markersize=4, zorder=3, **style)
        if member_count >= FEWEST_FOR_BAND:
            may_run_off = show_members and member_count < _FEWEST_FOR_WHOLE_BAND
            _draw_band(axes, x, estimate, style["color"], may_run_off)
    make_room(axes, x, estimate.mean)
    return estimate


def _with_fewer_points(sample: Sample) -> Sample:
    """Thin a long curve to evenly spaced points, and return a short one as it is."""
    points = sample.values.shape[1]
    if points <= _MOST_POINTS:
        return sample
    positions = np.linspace(0, points - 1, _MOST_POINTS).astype(int)
    return sample._replace(values=sample.values.iloc[:, positions])


def _x_positions(axes: Axes, points: pd.Index) -> Any:
    """Return where the points lie along the x axis. Points that are not numbers are added to it as categories."""
    x = np.asarray(points)
    if x.dtype.kind in "iuf":
        return x
    categories = [plain(str(point), 16) for point in x]
    axes.xaxis.update_units(categories)
    return axes.xaxis.convert_units(categories)


def _draw_member_lines(axes: Axes, x: Any, sample: Sample, mean: np.ndarray, tint: Any) -> None:
    """Draw a thin line for each of the first members, dotted if the mean leaves the member out."""
    by_member = sample.values.head(MOST_MEMBER_LINES)
    curves = by_member.to_numpy(float)
    dashes = ["-" if member in sample.counted else ":" for member in by_member.index]
    lines = LineCollection([np.column_stack([x, y]) for y in curves], colors=tint, linestyles=dashes, lw=0.5, alpha=0.3)
    is_logarithmic = "log" in (sample.measure.scale, axes.get_yscale())
    axes.add_collection(lines, autolim=not is_logarithmic)
    if is_logarithmic:
        for y in curves:  # one runaway member must not flatten the rest
            make_room(axes, x, np.minimum(y, _RUNAWAY_FACTOR * mean))


def _draw_band(axes: Axes, x: Any, estimate: Estimate, tint: Any, may_run_off: bool) -> None:
    """Shade the interval. If it `may_run_off` the panel, it leaves the limits of the axes as they were."""
    earlier_limits = axes.dataLim.frozen()
    edge_width = 1.8 if len(x) == 1 else 0  # the band of a single point is nothing but its edge
    axes.fill_between(x, estimate.low, estimate.high, color=tint, alpha=0.22, linewidth=edge_width)
    if may_run_off:
        axes.dataLim = earlier_limits


def _curve_data(sample: Sample, estimate: Estimate) -> pd.DataFrame:
    """Return a row for each point of a curve: its x, the mean with its interval, and the first members' values."""
    means = pd.DataFrame(
        {"metric": sample.measure.name, **estimate._asdict(), "includes": sample.includes, "note": sample.note}
    )
    members = member_columns(sample.values.head(MOST_MEMBER_LINES), sample.counted)
    x_column = sample.values.columns.to_frame(index=False)
    x_column = x_column.rename(columns={name: f"own_{name}" for name in (*means, *members)})
    return pd.concat([x_column, means, members], axis=1)


def member_columns(by_member: pd.DataFrame, counted: pd.Index, prefix: str = "member_") -> pd.DataFrame:
    """Return the members' part of a figure's data, from a table with a row for each member.

    It has a row for each point, a column `left_out` that lists the members not `counted`, and one for each member.
    """
    columns = by_member.T.reset_index(drop=True).add_prefix(prefix).rename_axis(columns=None)
    columns.insert(0, "left_out", " ".join(str(member) for member in by_member.index if member not in counted))
    return columns


def mark_fixed_chance(axes: Axes, measure: Measure) -> None:
    """Draw chance as a dashed line, for a measure that states it as a number and has no other such line."""
    if isinstance(measure.chance, float) and measure.reference is None:
        axes.axhline(measure.chance, label="chance", **REFERENCE_LINE)


def mark_diverged(axes: Axes, x: float, count: int, tint: Any, row: int = 0) -> None:
    """Write at the top of a panel how many members gave no number at `x`. Each series has a `row` of its own."""
    axes.plot(  # for the legend alone
        [], [], linestyle="", marker="$†$", markersize=9, markeredgewidth=0, color=GREY, label="members that diverged"
    )
    axes.update_datalim([(x, 1)], updatey=False)  # nothing else is drawn there if all diverged
    offset = (0, -9 * row)
    position = {"xycoords": axes.get_xaxis_transform(), "textcoords": "offset points", "ha": "center", "va": "top"}
    axes.annotate(f"{count}†", (x, 1), offset, color=tint, fontsize=8, **position)  # type: ignore[arg-type]


def tick_levels(axes: Axes, levels: Any, texts: Sequence[str] = ()) -> None:
    """Put a tick on the x axis at each of the sorted levels, and label it wherever there is room.

    The labels are the `texts`, or by default the levels themselves.
    """
    texts = texts or [f"{level:g}" for level in levels]
    panel_inches = axes.get_figure(root=True).get_figwidth() / axes.get_gridspec().ncols  # type: ignore[union-attr]
    scaled = axes.xaxis.get_transform().transform(levels)
    centres = (panel_inches - _AXIS_MARGIN) * (scaled - scaled[0]) / (np.ptp(scaled) or 1)
    labels = []
    free_from = -np.inf
    for text, centre in zip(texts, centres, strict=True):
        half_width = _TICK_CHARACTER_WIDTH / 2 * len(text)
        label = text if centre - half_width >= free_from else ""
        if label:
            free_from = centre + half_width + _TICK_LABEL_GAP
        labels.append(label)
    axes.set_xticks(levels, labels)
    axes.set_xticks([], minor=True)


def make_room(axes: Axes, x: Any, y: Any) -> None:
    """Widen the limits of the axes to hold these points, with 1% to spare above and below.

    Values that differ only by rounding, as when all members are at chance, would otherwise leave an axis no height.
    """
    below_and_above = np.outer([0.99, 1.01], y).ravel()
    axes.update_datalim(np.column_stack([np.tile(x, 2), below_and_above]))


def render(figure: Figure, suffix: str, dpi: int, fixes_layout: bool = False) -> bytes:
    """Return the content of the figure's file. A PDF gets TrueType fonts, as journals refuse those of Type 3.

    With `fixes_layout`, the layout is found once for all formats. Matplotlib would draw each format twice for it.
    """
    output = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Data has no positive values|Glyph")
        layout_engine = figure.get_layout_engine()
        if fixes_layout and layout_engine:
            figure.set_dpi(dpi)
            layout_engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(output, format=suffix, dpi=dpi)
    return output.getvalue()
