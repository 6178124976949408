"""The figure of a factorial design: one factor on the x axis, a colour for the others, and a line for each member."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wmlab.analysis.conditions import Condition
from wmlab.analysis.designs import Design, designs_of, is_headline
from wmlab.analysis.figures.arrangement import MOST_PANELS, Piece, axis_title, labelled, left_out, membership_caption
from wmlab.analysis.figures.canvas import (
    MARKERS,
    ReportFigure,
    axis_scale,
    colour,
    legend,
    make_room,
    mark_fixed_chance,
    member_columns,
    plain,
    wrapped_panels,
)
from wmlab.analysis.samples import Sample
from wmlab.analysis.summary import estimate_as_columns, number
from wmlab.analysis.words import is_number, value_text
from wmlab.core.description import Measure

_MOST_MEMBER_LINES = 60
_MOST_TICKS = 13  # of more levels than this, only some are labelled
_DODGE = 0.08  # between the lines of a panel, as a share of the distance between two levels
_WIDEST_DODGE = 0.4  # of all lines together


class _Line(NamedTuple):
    """The cells of a design that differ only in the factor on the x axis."""

    design: Design
    labels: dict[str, Any]  # the levels of the other factors
    samples: dict[Any, Sample]  # by the level on the x axis


def designs_to_draw(conditions: Sequence[Condition]) -> list[list[Design]]:
    """Return the designs of each headline that people did in several conditions, or that varies within members."""
    return [designs for designs in designs_of(conditions) if is_headline(designs) and _is_factorial(designs)]


def draw(designs_by_measure: Sequence[Sequence[Design]]) -> Iterator[ReportFigure]:
    """Draw a figure for each measure's designs."""
    for index, designs in enumerate(designs_by_measure):
        yield _draw_measure(f"design-{designs[0].measure.name}" if index else "design", designs)


def _is_factorial(designs: Sequence[Design]) -> bool:
    """Say whether any of the designs is more than a probe, which has a figure of its own."""
    return any(design.measure.within or len(design.factors) > len(design.own_factors) for design in designs)


def _draw_measure(name: str, designs: Sequence[Design]) -> ReportFigure:
    """Draw a panel for each group of members. With a single factor, the groups share a panel and get a colour each."""
    x_factor = _factor_for_x(designs)
    shown = [design for design in designs if x_factor in design.factors][:MOST_PANELS]
    x_levels = list(dict.fromkeys(level for design in shown for level in design.levels[x_factor]))
    if all(map(is_number, x_levels)):
        x_levels.sort()
    lines_by_panel = {design.group.name if len(shown) > 1 else "": _lines_of(design, x_factor) for design in shown}
    shares_panel = all(len(lines) == 1 for lines in lines_by_panel.values())
    if shares_panel:
        lines_by_panel = {"": [lines[0] for lines in lines_by_panel.values()]}
    measure, groups = shown[0].measure, [design.group for design in shown]

    def name_of(line: _Line) -> str:
        group = line.design.group
        return group.names.describe(group.labels if shares_panel else line.labels)

    line_names = list(dict.fromkeys(name_of(line) for lines in lines_by_panel.values() for line in lines))
    width = 5.4 if len(lines_by_panel) == 1 else 3.6
    figure, all_axes = wrapped_panels(len(lines_by_panel), width=width, height=3.4, sharey=True)
    pieces: list[Piece] = []
    for axes, (title, lines) in zip(all_axes, lines_by_panel.items(), strict=True):
        axes.set_title(plain(title), fontsize=9)
        axes.set_yscale(axis_scale(measure))
        axes.set_ylabel(axis_title(measure, groups) if axes.get_subplotspec().is_first_col() else "")  # type: ignore[union-attr]
        positions = _lay_out_x(axes, x_factor, x_levels, groups[0])
        for rank, line in enumerate(lines):
            place = line_names.index(name_of(line))
            style = {"color": colour(place, len(line_names)), "marker": MARKERS[place % len(MARKERS)]}
            rows = _draw_line(axes, line, _dodged(positions, rank, len(lines)), plain(name_of(line), 70), style)
            pieces.append((line.design.group, _with_cells(rows, line, x_factor)))
    chance_note = _mark_chance(all_axes, measure)
    legend(figure)
    caption = _caption(groups, measure, chance_note) + left_out(len(shown), len(designs))
    return ReportFigure(name, f"{measure.label or measure.name}, in each condition", caption, figure, labelled(pieces))


def _factor_for_x(designs: Sequence[Design]) -> str:
    """Return the factor with most levels, among the measure's own if any of those varies."""
    design = max(designs, key=lambda design: len(design.samples))
    own_factors = design.factors[len(design.factors) - len(design.own_factors) :]
    candidates = [factor for factor in own_factors if factor in design.varying_factors] or design.varying_factors
    return max(candidates, key=lambda factor: len(design.levels[factor]))


def _lines_of(design: Design, x_factor: str) -> list[_Line]:
    """Divide a design's cells into lines, in the order of the other factors' levels."""

    def order(cell: tuple[Any, ...]) -> list[int]:
        return [levels.index(level) for levels, level in zip(design.levels.values(), cell, strict=True)]

    lines: dict[tuple[Any, ...], _Line] = {}
    for cell in sorted(design.samples, key=order):
        labels = dict(zip(design.factors, cell, strict=True))
        x_level = labels.pop(x_factor)
        line = lines.setdefault(tuple(labels.values()), _Line(design, labels, {}))
        line.samples[x_level] = design.samples[cell]
    return list(lines.values())


def _lay_out_x(axes: Axes, factor: str, levels: list[Any], group: Condition) -> dict[Any, float]:
    """Label the x axis, and return where each level lies. Numbers keep their distances, and names are evenly spread."""
    positions = np.array(levels if all(map(is_number, levels)) else range(len(levels)), float)
    texts = [plain(group.names.value(factor, value_text(level)), 14) for level in levels]
    if len(levels) <= _MOST_TICKS:
        axes.set_xticks(positions, texts)
    else:
        stride = len(levels) // _MOST_TICKS + 1
        axes.set_xticks(positions[::stride], texts[::stride])
    axes.set_xlabel(plain(group.names.renamings.get(factor) or group.description.axis_label(factor)))
    axes.set_xmargin(0.25 if len(levels) == 2 else 0.08)
    return dict(zip(levels, positions.tolist(), strict=True))


def _dodged(positions: dict[Any, float], rank: int, lines: int) -> dict[Any, float]:
    """Move one of a panel's lines a little to the side, so that its intervals hide no other's."""
    smallest_step = np.diff(list(positions.values())).min()
    shift = smallest_step * min(_DODGE, _WIDEST_DODGE / lines) * (rank - (lines - 1) / 2)
    return {level: position + shift for level, position in positions.items()}


def _draw_line(axes: Axes, line: _Line, positions: dict[Any, float], name: str, style: dict[str, Any]) -> pd.DataFrame:
    """Draw the means and their intervals over a thin line for each member. Return a row for each point."""
    samples = list(line.samples.values())
    x = np.array([positions[level] for level in line.samples])
    by_member = pd.concat([sample.by_member() for sample in samples], axis=1).head(_MOST_MEMBER_LINES)
    axes.plot(x, by_member.to_numpy().T, color=style["color"], linewidth=0.5, alpha=0.25)
    rows = pd.DataFrame(
        {**estimate_as_columns(sample.estimate()), "includes": sample.includes, "note": sample.note}
        for sample in samples
    )
    has_interval = [not (sample.note or sample.values_in_place_of_interval()) for sample in samples]
    ends = rows[has_interval]
    axes.vlines(x[has_interval], ends["low"], ends["high"], color=style["color"], linewidth=1.5, zorder=3)
    look: dict[str, Any] = {"markeredgecolor": "black", "markeredgewidth": 0.6, "linewidth": 1.8}
    if notes := [sample.note for sample in samples if sample.note]:  # such a mean must not pass for the condition's
        look = {"markerfacecolor": "white", "linestyle": "--", "linewidth": 1}
        name = f"{name} ({notes[0]})".strip()
    axes.plot(x, rows["mean"], markersize=5, zorder=4, label=name, **look, **style)
    make_room(axes, x, rows["mean"])
    prefix = "id_" if line.design.group.cohort else "member_"  # a design knows its people by their ids
    return pd.concat([rows, member_columns(by_member, by_member.index, prefix)], axis=1)


def _with_cells(rows: pd.DataFrame, line: _Line, x_factor: str) -> pd.DataFrame:
    """Put the measure's name and each point's levels before a line's rows."""
    cells = pd.DataFrame({**line.labels, x_factor: list(line.samples)})
    cells = cells.rename(columns={name: f"own_{name}" for name in ("metric", *rows)})
    return pd.concat([cells.assign(metric=line.design.measure.name), rows], axis=1)


def _mark_chance(all_axes: Sequence[Axes], measure: Measure) -> str:
    """Draw chance, unless it is so far away that it would flatten the lines. Then return its value in words."""
    if not isinstance(measure.chance, float):
        return ""
    low, high = all_axes[0].get_ylim()
    if not low - (high - low) / 2 <= measure.chance <= high + (high - low) / 2:
        return f" Chance is {number(measure.chance)}."
    for axes in all_axes:
        mark_fixed_chance(axes, measure)
    return ""


def _caption(groups: Sequence[Condition], measure: Measure, chance_note: str) -> str:
    """Say what the marks are, and that the bars are not what the tests go by."""
    whom = "people" if all(group.cohort for group in groups) else "members"
    return (
        f"Points are means, bars are their 95% confidence intervals, and thin lines are single {whom} (up to "
        f"{_MOST_MEMBER_LINES}). The intervals include the variation between {whom}, so they can overlap even where a "
        f"paired test is clear.{chance_note} "
        f"{membership_caption(groups, [measure])}"
    )
