"""The figure that shows the effect of gating under every combination of the other swept keys."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wmlab.analysis.conditions import Condition, keys_of
from wmlab.analysis.figures.canvas import COLOURS, GREY, ReportFigure, legend, panels, plain
from wmlab.analysis.names import Names
from wmlab.store.jobs import as_text
from wmlab.studies.montero import specifications

_FEWEST_COMBINATIONS = 4
_MOST_COMBINATIONS = 128
_MOST_COMBINATIONS_ON_A_PAGE = 64
_FINDING_STYLES = {"helps": (COLOURS[0], "v"), "hurts": (COLOURS[1], "^"), "unclear": (GREY, "o")}  # colour and marker


def draw_gating_effects(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw a specification curve, with a column for each combination of the swept keys other than `gating`.

    From the top, the panels show the effect at each probe, the share of members that learned, and the values that make
    up each combination. Nothing is drawn if there are too few or too many combinations, or if none has an effect.
    """
    pairs = specifications.gating_pairs(conditions)
    if not _FEWEST_COMBINATIONS <= len(pairs) <= _MOST_COMBINATIONS:
        return
    effects = specifications.gating_effects(pairs)
    if effects["ratio"].isna().all():
        return
    keys = [key for key in keys_of(conditions) if key != "gating" and key in effects]
    probes = list(effects["probe"].unique())
    options = [(key, value) for key in keys for value in effects[key].unique()]
    # The combinations are ordered from left to right by their effect at one probe.
    combinations = effects.sort_values(["probe", "ratio"]).drop_duplicates(keys).reset_index(drop=True)
    placed_effects = effects.merge(combinations[keys].reset_index(names="x"), on=keys)

    heights = [*[2.3] * len(probes), 1.1, 0.22 * len(options) + 0.2]
    figure, grid = panels(
        len(heights),
        1,
        width=3.5 + min(0.21 * len(pairs), 9),
        height=sum(heights) / len(heights),
        fits_page=len(pairs) <= _MOST_COMBINATIONS_ON_A_PAGE,
        sharex=True,
        height_ratios=heights,
    )
    names = conditions[0].names
    *effect_axes, learned_axes, option_axes = grid.flat
    for axes, probe in zip(effect_axes, probes, strict=True):
        _draw_effects(axes, placed_effects[placed_effects["probe"] == probe], probe, names)
    _draw_shares_learned(learned_axes, combinations, names)
    _draw_options(option_axes, combinations, keys, options)
    legend(figure)
    yield ReportFigure("choices", "Where subtraction helps, and where it hurts", _caption(effects), figure, effects)


def _draw_effects(axes: Axes, effects: pd.DataFrame, probe: str, names: Names) -> None:
    """Draw each combination's ratio and interval at one probe. If the probe's level varies, write it by each point."""
    levels = names.levels(probe, sorted(set(effects["level"])))
    sides = " / ".join(names.value("gating", gating) for gating in ("sub", "mult"))
    axes.set(yscale="log", ylabel=plain(f"MSE of {sides} at {levels}", 24))
    if effects["level"].nunique() > 1:
        for row in effects.dropna(subset="ratio").itertuples():
            axes.annotate(f" {row.level:g}", (row.x, row.ratio), fontsize=7, va="bottom")
    axes.axhline(1, color="black", linewidth=0.8)
    for finding, (colour, marker) in _FINDING_STYLES.items():
        rows = effects[effects["subtraction"] == finding]
        label = "unclear" if finding == "unclear" else f"subtraction {finding}"
        axes.plot(rows["x"], rows["ratio"], marker, color=colour, markersize=5, label=label)
        axes.vlines(rows["x"], rows["low"], rows["high"], colour, linewidth=1)


def _draw_shares_learned(axes: Axes, combinations: pd.DataFrame, names: Names) -> None:
    """Draw the share of members that learned under each gating, for each combination."""
    for gating, marker in (("sub", "_"), ("mult", "|")):
        label = plain(f"{names.value('gating', gating)} learned")
        axes.plot(combinations[f"{gating}_learned"], marker, color="black", markersize=8, label=label)
    axes.set(ylim=(-0.15, 1.15), ylabel="Proportion that\nlearned")


def _draw_options(axes: Axes, combinations: pd.DataFrame, keys: list[str], options: list[tuple[str, Any]]) -> None:
    """Draw a row for each value of each key, with a mark under every combination that has that value."""
    for y, (key, value) in enumerate(options):
        columns = np.flatnonzero(combinations[key] == value)
        axes.plot(columns, np.full(len(columns), y), "s", color="#333333", markersize=5)
        if keys.index(key) % 2 == 0:  # every other key is shaded
            axes.axhspan(y - 0.5, y + 0.5, color="#f0f0f0", zorder=0, linewidth=0)
    axes.set_yticks(range(len(options)), [plain(f"{key}={as_text(value)}", 60) for key, value in options])
    axes.set(xticks=[], ylim=(len(options) - 0.5, -0.5))


def _caption(effects: pd.DataFrame) -> str:
    """Explain the figure, and count its findings."""
    tally = ", ".join(f"{finding}: {count}" for finding, count in effects["subtraction"].value_counts().items())
    reversal_rates = effects["three_seeds_reverse"]
    return (
        "Each column is one combination, marked below. Ratios of geometric means among members that learned, "
        "each with its own 95% interval; colours follow Holm's correction over the whole figure. Each probe is read "
        f"at the level nearest {specifications.LOAD} times the trained one, written beside the point if that differs. "
        f"Subtraction, over all panels: {tally}. Three members of each would "
        f"point the other way {reversal_rates.mean():.1%} of the time on average, "
        f"and {reversal_rates.max():.0%} at worst."
    )
