"""The figure of the leading measures by condition. A sweep over a number is drawn against that number."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wmlab.analysis.conditions import LEARNED, Condition, keys_of
from wmlab.analysis.figures.arrangement import (
    Piece,
    Series,
    axis_title,
    colour_keys,
    coloured,
    is_numeric,
    keys_title,
    labelled,
    left_out,
    membership_caption,
    references,
    values_text,
)
from wmlab.analysis.figures.canvas import (
    COLOURS,
    GREY,
    LOG_AXIS_RATIO,
    REFERENCE_LINE,
    ReportFigure,
    axis_scale,
    legend,
    make_room,
    mark_diverged,
    mark_fixed_chance,
    member_columns,
    panels,
    plain,
    tick_levels,
    wrapped_panels,
)
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.summary import counts_as_columns, estimate_as_columns, leading_measures
from wmlab.core.description import Measure

_MOST_CATEGORIES = 16
_MOST_UPRIGHT_CATEGORIES = 6  # the labels of more categories than this are slanted
_MOST_TICKED_NUMBERS = 12  # more numbers than this get Matplotlib's own ticks
_MOST_DOTS = 100  # for the members of one condition
_WIDEST_SIDE_BY_SIDE = 4  # panels of more inches than this stand one below the other
_CATEGORY_WIDTH = 0.8  # the share of the distance between two categories that the series of one may fill
_GOLDEN_ANGLE = 2.4  # in radians; the sines of its multiples scatter dots evenly, and without random numbers


class _HeadlineLayout(NamedTuple):
    """Which conditions the figure shows, and where they lie along the x axis."""

    series: list[Series]
    x_keys: list[str]
    categories: list[str] | None  # the labels along the x axis, or None if it shows the numbers of a single key
    is_dodged: bool  # whether the colours stand for other keys than the x axis, so that series share a place on it


def draw(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw a panel for each leading measure, and one for the share that learned if any member failed."""
    measures = leading_measures(conditions)
    conditions = [condition for condition in conditions if condition.was_trained or _has_any(condition, measures)]
    if not conditions:
        return
    layout = _lay_out(conditions)
    shown = [series.condition for series in layout.series]
    trained = [condition for condition in shown if condition.was_trained]
    if trained and (not measures or any(condition.any_failed for condition in trained)):
        measures.insert(1, LEARNED)
    figure, all_axes = _make_panels(len(measures), layout)
    x_title = keys_title(conditions[0], layout.x_keys, 40)
    pieces = []
    for axes, measure in zip(all_axes, measures, strict=True):
        pieces += _draw_panel(axes, measure, layout)
        axes.set(xlabel=x_title, ylabel=axis_title(measure, shown))
    legend(figure)
    marks = "people" if all(condition.cohort for condition in shown) else "members"
    crosses = " Any cross is a member that did not learn." if trained else ""
    caption = (
        f"Large marks are means, with 95% intervals if there are enough {marks}. "
        f"Dots are single {marks} (at most {_MOST_DOTS}).{crosses} "
        f"{membership_caption(shown, measures)}{left_out(len(shown), len(conditions))}"
    )
    yield ReportFigure("headline", "Results by condition", caption, figure, labelled(pieces))


def _has_any(condition: Condition, measures: Sequence[Measure]) -> bool:
    return any(Metric(measure.name) in condition.samples for measure in measures)


def _lay_out(conditions: Sequence[Condition]) -> _HeadlineLayout:
    """Put the last numeric key on the x axis, or if there is none, categories of the keys that have no colour."""
    keys = keys_of(conditions)
    numeric_keys = [key for key in keys if is_numeric(key, conditions)]
    if numeric_keys:
        x_key = numeric_keys[-1]
        lines = coloured(conditions, [key for key in keys if key != x_key])
        return _HeadlineLayout(_with_few_colours(lines), [x_key], categories=None, is_dodged=True)
    hue_keys = colour_keys(conditions)
    x_keys = [key for key in keys if key not in hue_keys] or hue_keys
    categories = list(dict.fromkeys(values_text(condition, x_keys) for condition in conditions))[:_MOST_CATEGORIES]
    shown = [series for series in coloured(conditions, hue_keys) if values_text(series.condition, x_keys) in categories]
    return _HeadlineLayout(shown, x_keys, categories, is_dodged=x_keys != hue_keys)


def _with_few_colours(all_series: list[Series]) -> list[Series]:
    """Keep an even choice of the colours, if there are too many lines to tell apart."""
    colour_count = all_series[0].colour_count
    if colour_count <= len(COLOURS):
        return all_series
    chosen_places = np.linspace(0, colour_count - 1, len(COLOURS)).round()
    return [series for series in all_series if series.place in chosen_places]


def _make_panels(count: int, layout: _HeadlineLayout) -> tuple[Figure, list[Axes]]:
    """Make panels that are wide enough for the categories, and stack them if they are too wide for a row."""
    width = 3.6
    if layout.categories is not None:
        series_per_category = layout.series[0].colour_count if layout.is_dodged else 1
        inches_per_category = max(1.15, 0.25 * series_per_category)
        width = max(3.2, 0.8 + len(layout.categories) * inches_per_category)
    if width <= _WIDEST_SIDE_BY_SIDE:
        return wrapped_panels(count, width=width, height=3.1)
    figure, grid = panels(count, 1, width=width, height=3.1)
    return figure, list(grid.flat)


def _draw_panel(axes: Axes, measure: Measure, layout: _HeadlineLayout) -> list[Piece]:
    """Draw one measure for the conditions that have it, with its dashed reference. Return what was drawn."""
    if measure is LEARNED:
        measured = [series for series in layout.series if series.condition.was_trained]
    else:
        measured = [series for series in layout.series if Metric(measure.name) in series.condition.samples]
    layout = layout._replace(series=measured)
    if not measured:
        pieces = []
    elif layout.categories is None:
        pieces = _draw_against_number(axes, measure.name, measured, layout.x_keys[0])
    else:
        _tick_categories(axes, layout.categories)
        pieces = _draw_by_category(axes, measure.name, layout, layout.categories)
    if measure.reference:
        _mark_reference(axes, measure.reference, layout)
    mark_fixed_chance(axes, measure)
    if measure is LEARNED:
        axes.set_ylim(-0.04, 1.04)
    return pieces


def _draw_against_number(axes: Axes, measure_name: str, all_series: list[Series], key: str) -> list[Piece]:
    """Draw a line for each colour, against the values of a numeric key. Return what was drawn.

    Each line is moved a little to the side, so that its intervals hide no other's.
    """
    numbers = sorted({series.condition.labels[key] for series in all_series})
    if numbers[0] > 0 and numbers[-1] > LOG_AXIS_RATIO * numbers[0]:
        axes.set_xscale("log")
    if len(numbers) <= _MOST_TICKED_NUMBERS:
        names = all_series[0].condition.names
        tick_levels(axes, numbers, [plain(names.value(key, number), 12) for number in numbers])
    scale = axes.xaxis.get_transform()
    smallest_step = np.diff(scale.transform(numbers)).min() if len(numbers) > 1 else 0
    places = list(dict.fromkeys(series.place for series in all_series))
    line_spacing = smallest_step * min(0.08, 0.4 / len(places))
    pieces = []
    for rank, place in enumerate(places):
        line = [series for series in all_series if series.place == place]
        line.sort(key=lambda series: series.condition.labels[key])
        true_x = np.array([series.condition.labels[key] for series in line], float)
        shift = line_spacing * (rank - (len(places) - 1) / 2)
        shifted_x = scale.inverted().transform(scale.transform(true_x) + shift)
        pieces += _draw_line(axes, measure_name, line, shifted_x)
    return pieces


def _draw_line(axes: Axes, measure_name: str, line: list[Series], x: np.ndarray) -> list[Piece]:
    """Draw a point for each series and join them, with a break at any mean that has a note. Return what was drawn."""
    rows = [
        _draw_point(axes, measure_name, series, position, jitter=0) for series, position in zip(line, x, strict=True)
    ]
    means = [np.nan if row["note"].item() else row["mean"].item() for row in rows]
    axes.plot(x, means, color=line[0].colour, linewidth=1.4)
    return [(series.condition, row) for series, row in zip(line, rows, strict=True)]


def _tick_categories(axes: Axes, categories: list[str]) -> None:
    """Label the x axis with the categories, slanted if they are many."""
    positions = range(len(categories))
    if len(categories) > _MOST_UPRIGHT_CATEGORIES:
        labels = [plain(category, 30) for category in categories]
        axes.set_xticks(positions, labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(positions, [plain(category, 16) for category in categories])
    axes.set_xlim(-0.6, len(categories) - 0.4)


def _draw_by_category(axes: Axes, measure_name: str, layout: _HeadlineLayout, categories: list[str]) -> list[Piece]:
    """Draw a point for each series at its category, on a bar if the measure is a share. Return what was drawn."""
    pieces = []
    for series in layout.series:
        x = float(categories.index(values_text(series.condition, layout.x_keys)))
        if layout.is_dodged:
            slot_width = _CATEGORY_WIDTH / series.colour_count
            x += slot_width * (series.place + 0.5) - _CATEGORY_WIDTH / 2
        else:
            slot_width = 0.5
            series = series._replace(name="")  # the x axis names it, so the legend need not
        row = _draw_point(axes, measure_name, series, x, jitter=0.3 * slot_width)
        is_share = _sample_of(series.condition, measure_name).measure.scale in ("share", "binary")
        if is_share and not row["note"].item():
            axes.bar(x, row["mean"].item(), 0.9 * slot_width, color=series.colour, alpha=0.25)
        pieces.append((series.condition, row))
    return pieces


def _draw_point(axes: Axes, measure_name: str, series: Series, x: float, jitter: float) -> pd.DataFrame:
    """Draw one condition's members, interval and mean at `x`. Return its row of the figure's data.

    The members are scattered up to `jitter` to either side. The mean is hollow if most of them failed.
    """
    sample = _sample_of(series.condition, measure_name)
    condition = series.condition.judged_for(sample.measure)
    estimate = sample.estimate()
    axes.set_yscale(axis_scale(sample.measure))
    _draw_members(axes, sample, series, x, jitter)
    if sample.diverged:
        mark_diverged(axes, x, sample.diverged, series.colour)
    if not sample.note and not sample.values_in_place_of_interval():
        ends = [estimate.low, estimate.high]
        axes.plot([x, x], ends, color=series.colour, linewidth=1.5, marker="_", markersize=6, zorder=3)
    look: dict[str, Any] = {"markerfacecolor": "white"} if condition.mostly_failed else {"markeredgecolor": "black"}
    axes.plot(x, estimate.mean, series.marker, markersize=5.5, zorder=4, **look, **series.style(sample))
    make_room(axes, x, estimate.mean)
    row = {
        "metric": measure_name,
        **estimate_as_columns(estimate),
        "includes": sample.includes,
        "note": sample.note,
        **references(condition, sample.measure),
        "learned": counts_as_columns(condition)["learned"],
        "diverged": sample.diverged,
    }
    members = member_columns(sample.values.head(_MOST_DOTS).to_frame(), sample.counted)
    return pd.concat([pd.DataFrame([row]), members], axis=1)


def _draw_members(axes: Axes, sample: Sample, series: Series, x: float, jitter: float) -> None:
    """Draw a dot for each member that learned, and a cross for each that did not. The share that learned gets none."""
    values = sample.values.head(0 if sample.measure is LEARNED else _MOST_DOTS)
    positions = x + jitter * np.sin(_GOLDEN_ANGLE * np.arange(len(values)))
    has_learned = values.index.isin(series.condition.judged_for(sample.measure).learned)
    for marker, is_marked in ((".", has_learned), ("x", ~has_learned)):
        axes.plot(positions[is_marked], values[is_marked], marker, color=series.colour, markersize=4, alpha=0.4)
    if not has_learned.all():
        axes.plot([], [], "x", color=GREY, markersize=4, label="did not learn")  # for the legend alone


def _sample_of(condition: Condition, measure_name: str) -> Sample:
    """Return the condition's sample of a column of `members`, or of the share that learned."""
    return condition.share_learned if measure_name == LEARNED.name else condition.samples[Metric(measure_name)]


def _mark_reference(axes: Axes, reference: str, layout: _HeadlineLayout) -> None:
    """Draw a column of `members` as a dashed curve if it varies with the number on the x axis, or else as levels."""
    points = set()
    for series in layout.series:
        condition = series.condition
        if reference in condition.members:
            x = condition.labels[layout.x_keys[0]] if layout.categories is None else 0
            points.add((x, condition.members[reference].iloc[0]))
    label = "chance" if reference.endswith("_chance") else reference  # each of several tasks has its own
    sorted_points = sorted(points)
    levels = {level for _, level in sorted_points}
    has_one_level_per_x = len({x for x, _ in points}) == len(points)
    if len(levels) > 1 and has_one_level_per_x:
        axes.plot(*zip(*sorted_points, strict=True), label=label, **REFERENCE_LINE)
    else:
        for level in levels:
            axes.axhline(level, label=label, **REFERENCE_LINE)
