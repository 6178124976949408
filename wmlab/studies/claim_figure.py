"""The figure that shows, for each claim of an experiment, the very measure on which the claim is judged."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wmlab.analysis.figures.canvas import (
    COLOURS,
    MARKERS,
    REFERENCE_LINE,
    ReportFigure,
    legend,
    make_room,
    plain,
    wrapped_panels,
)
from wmlab.analysis.samples import Sample
from wmlab.analysis.summary import estimate_as_columns
from wmlab.store.jobs import describe
from wmlab.studies.claims import FIGURE_NAME
from wmlab.studies.evidence import Evidence
from wmlab.studies.verdict_wording import measure_text, side_names

_MOST_DOTS = 100  # for the members of one side at one level
_SIDE_SPACING = 0.3  # as a share of the distance between two levels
_CHARACTERS_ON_AXIS = 44
_JITTER = 0.08
_REGION_COLOUR = "#009E73"
_CAPTION = (
    "Each panel shows the measure on which one claim is judged. Large marks are means with their own 95% intervals, "
    f"and dots are up to {_MOST_DOTS} members. Where a claim is about a single mean, the green band is the range in "
    "which the claim needs that mean to lie."
)


def draw_claims(tested: Sequence[Evidence]) -> Iterator[ReportFigure]:
    """Draw a panel for each claim, or nothing if there is none."""
    if not tested:
        return
    figure, all_axes = wrapped_panels(len(tested), most_columns=2, width=3.9, height=2.9)
    rows = [row for axes, evidence in zip(all_axes, tested, strict=True) for row in _draw_panel(axes, evidence)]
    legend(figure)
    yield ReportFigure(FIGURE_NAME, "The measures of the claims", _CAPTION, figure, pd.DataFrame(rows))


def _draw_panel(axes: Axes, evidence: Evidence) -> list[dict[str, Any]]:
    """Draw each side at each level of one claim. Return a row for each mean."""
    claim, definition = evidence.claim, evidence.claim.definition
    axes.set_yscale("log" if definition.scale == "log" else "linear")
    axes.set_ylabel(plain(definition.term, 24))
    axes.set_title(plain(f"{evidence.verdict.capitalize()}: {claim.statement}", 48), fontsize=9)
    tick_width = _CHARACTERS_ON_AXIS // len(claim.at)
    axes.set_xticks(range(len(claim.at)), [plain(_tick_text(evidence, level), tick_width) for level in claim.at])
    if "level" in claim.at[0]:
        axes.set_xlabel(plain(evidence.conditions[0].description.axis_label(claim.at[0]["probe"])))
    if definition.is_score and (chance := evidence.samples[0][0].chance) is not None:
        axes.axhline(chance, label="chance", **REFERENCE_LINE)
    axes.set_xlim(-0.6, len(claim.at) - 0.4)
    rows = []
    for position, (level, samples) in enumerate(zip(claim.at, evidence.samples, strict=True)):
        for side, sample in enumerate(samples):
            x = position + _SIDE_SPACING * (side - (len(samples) - 1) / 2)
            _draw_sample(axes, x, sample, _style(evidence, side))
            settings = describe(level | claim.sides[side])
            heading = {"claim": claim.claim, "measure": measure_text(evidence, level), "at": settings}
            rows.append(heading | estimate_as_columns(sample.estimate()))
    if claim.b is None:
        _shade_region(axes, claim.region)
    return rows


def _tick_text(evidence: Evidence, level: dict[str, Any]) -> str:
    """Name a level: by its probe, or else by the settings that tell it from the others."""
    if "level" in level:
        return f"{level['level']:g}"
    claim = evidence.claim
    settings = claim.definition.settings_in(level)
    if claim.b is None and not settings:
        settings = claim.a
    return evidence.names.describe(settings)


def _style(evidence: Evidence, side: int) -> dict[str, Any]:
    """Return a side's colour and marker. Of two sides, each has a name in the legend."""
    if evidence.claim.b is None:
        return {"color": "black", "marker": "D"}
    name = side_names(evidence)[side].removeprefix("the ")
    return {"color": COLOURS[side], "marker": MARKERS[side], "label": plain(name)}


def _draw_sample(axes: Axes, x: float, sample: Sample, style: dict[str, Any]) -> None:
    """Draw the members that are in a mean, the mean, and its interval. Members that are 0 or 1 get no dots."""
    values = sample.array[: 0 if sample.measure.scale == "binary" else _MOST_DOTS]
    positions = x + np.linspace(-_JITTER, _JITTER, len(values))
    axes.plot(positions, values, ".", color=style["color"], markersize=3, alpha=0.3)
    estimate = sample.estimate()
    if not sample.note and not sample.values_in_place_of_interval():
        axes.plot([x, x], [estimate.low, estimate.high], color=style["color"], linewidth=1.5, marker="_", zorder=3)
    axes.plot(x, estimate.mean, linestyle="", markersize=5, markeredgecolor="black", zorder=4, **style)
    make_room(axes, x, estimate.mean)


def _shade_region(axes: Axes, region: tuple[float, float]) -> None:
    """Shade the range that a claim needs, after making room for its finite ends."""
    ends = np.array([end for end in region if np.isfinite(end)])
    make_room(axes, np.zeros(len(ends)), ends)
    axes.autoscale_view(scalex=False)
    bottom, top = axes.get_ylim()
    axes.axhspan(max(region[0], bottom), min(region[1], top), color=_REGION_COLOUR, alpha=0.15, linewidth=0, zorder=0)
    axes.set_ylim(bottom, top)
