"""The scorecard's figures: the effects and the curves beside people's, the training, and the search for noise."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from wmlab.analysis.figures.arrangement import MOST_SERIES
from wmlab.analysis.figures.canvas import GREY, MARKERS, PALE, ReportFigure, colour, legend, plain, wrapped_panels
from wmlab.people import card
from wmlab.store.identity import grouped
from wmlab.workflows.score.entries import Entry
from wmlab.workflows.score.scorecard import Scorecard
from wmlab.workflows.score.statements import title_with_unit
from wmlab.workflows.score.tables import calibration_rows, outcome_of, searches_of

_LONGEST_LABEL = 70  # characters
_TITLE_WIDTH = 22  # characters
_MODELS_SPREAD = 0.3  # the share of the way between two levels over which the models' markers are set apart
_DASHES = ("-", ":", "--")  # of the curves that share a panel


class _Palette:
    """The look of each model that is drawn, which is the same in every figure."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        all_names = list(dict.fromkeys(entry.name for entry in entries))
        self.names = all_names[:MOST_SERIES]
        self.entries = [entry for entry in entries if entry.name in self.names]
        is_cut = len(all_names) > MOST_SERIES
        self.remark = f" Only {MOST_SERIES} of the {len(all_names)} models are drawn." if is_cut else ""

    def style(self, entry: Entry) -> dict[str, Any]:
        """Return the model's colour and marker. The marker is hollow if the model is not ranked in this task."""
        index = self.names.index(entry.name)
        tint = colour(index, len(self.names))
        return {
            "color": tint,
            "marker": MARKERS[index % len(MARKERS)],
            "markersize": 4.5,
            "markerfacecolor": "white" if entry.mark else tint,
            "linewidth": 1.3,
        }

    def name_in(self, axes: Axes) -> None:
        """Give the axes an entry of the legend for each model."""
        for entry, *_ in grouped(self.entries, lambda entry: entry.name):
            style = self.style(entry)
            axes.plot([], [], label=plain(entry.name, _LONGEST_LABEL), **style | {"markerfacecolor": style["color"]})

    def by_task(self) -> list[list[Entry]]:
        """Group the entries by task, in the card's order."""
        groups = grouped(self.entries, lambda entry: entry.task)
        return sorted(groups, key=lambda group: list(card.TASKS).index(group[0].task))


def scorecard_figures(scorecard: Scorecard) -> Iterator[ReportFigure]:
    """Draw the curves and the effects beside people's, and then the networks' training."""
    palette = _Palette(scorecard.entries)
    sources = dict.fromkeys(entry.notes.people[0]["source"] for entry in palette.entries)
    ending = f"People's data are from {'; '.join(sources)}.{palette.remark}"
    if any(entry.mark for entry in palette.entries):
        ending = f"A hollow marker shows a model that was still improving in that task, or did not learn it. {ending}"
    yield _draw_curves(palette, ending)
    yield _draw_effects(scorecard, palette, ending)
    trained = [[entry for entry in group if entry.steps] for group in palette.by_task()]
    if any(trained):
        yield _draw_training([group for group in trained if group], palette)


def calibration_figure(entries: list[Entry]) -> ReportFigure:
    """Draw a panel for each task, with each model's overall error at the levels of noise that were tried."""
    palette = _Palette(entries)
    by_task = palette.by_task()
    figure, all_axes = wrapped_panels(len(by_task), width=3.4, height=2.7)
    for axes, of_task in zip(all_axes, by_task, strict=True):
        axes.axhline(of_task[0].errors[1], color=GREY, linestyle="--", linewidth=1, label="people")
        for search in searches_of(of_task):
            style = palette.style(search[0])
            style["markerfacecolor"] = style["color"]
            axes.plot([entry.noise or 0 for entry in search], [entry.errors[0] for entry in search], **style)
            axes.axvline(outcome_of(search).level, color=style["color"], linestyle=":", linewidth=1)
        _label(axes, card.TASKS[of_task[0].task].title, "Noise", "Overall error")
    palette.name_in(all_axes[0])
    legend(figure)
    caption = (
        "Markers show the networks' mean overall error at each level of noise that was tried. The dashed line is "
        f"people's overall error, and a dotted line is the level of noise that was fitted to it.{palette.remark}"
    )
    return ReportFigure("calibration", "Fitting the noise", caption, figure, calibration_rows(entries))


def _draw_effects(scorecard: Scorecard, palette: _Palette, ending: str) -> ReportFigure:
    """Draw a panel for each effect, with a row for people and one for each model."""
    height = 0.95 + 0.2 * len(palette.names)
    figure, all_axes = wrapped_panels(len(scorecard.standings), width=2.6, height=height)
    for axes, (name, standings) in zip(all_axes, scorecard.standings.items(), strict=True):
        effect, judged = card.EFFECTS[name], standings[0].row
        people, margin = judged["people"], judged["margin"]
        if pd.notna(people):
            axes.axvspan(people - margin, people + margin, color=PALE, linewidth=0, label="margin")
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.hlines(0, judged["people_low"], judged["people_high"], color="black", linewidth=1.3)
        axes.plot(people, 0, "ko", markersize=4.5, label="people")
        for standing in standings:
            if standing.entry.name in palette.names:
                row, style = standing.row, palette.style(standing.entry)
                y = 1 + palette.names.index(standing.entry.name)
                axes.hlines(y, row["low"], row["high"], color=style["color"], linewidth=1.3)
                axes.plot(row["value"], y, **style)
        axes.set(ylim=(len(palette.names) + 0.6, -0.6), yticks=[])
        axes.spines["left"].set_visible(False)
        _label(axes, title_with_unit(effect))
    palette.name_in(all_axes[0])
    legend(figure)
    caption = (
        "Each panel shows one effect, with the mean and 95% interval of people (black) and of each model. The thin "
        "line is at zero, where there is no effect. The grey band is people's mean plus or minus the margin. To match "
        "people, a model must lie within the band and must have learned the task. The verdict also allows for the "
        "uncertainty of people's mean, so it can be unclear for a bar that lies just inside or outside the band. "
        f"{ending}"
    )
    table = scorecard.table
    bands = {"band_low": table["people"] - table["margin"], "band_high": table["people"] + table["margin"]}
    title = "The size of each effect, in people and in the models"
    return ReportFigure("effects", title, caption, figure, table.assign(**bands, no_effect=0))


def _draw_curves(palette: _Palette, ending: str) -> ReportFigure:
    """Draw a panel for each measure of each task, with every model's curve over people's."""
    panels = [
        (curves, of_task)
        for of_task in palette.by_task()
        for curves in grouped(card.TASKS[of_task[0].task].curves.values(), lambda each: (each.x_label, each.y_label))
    ]
    figure, all_axes = wrapped_panels(len(panels), width=3.4, height=2.5)
    tables = []
    for axes, (curves, of_task) in zip(all_axes, panels, strict=True):
        tables += _draw_panel(axes, curves, of_task, palette)
    all_axes[0].plot([], [], "ko-", markersize=3.5, linewidth=1.8, label="people")
    palette.name_in(all_axes[0])
    legend(figure)
    caption = (
        "These are the measures from which the effects are computed. Black marks are people's means, with their 95% "
        f"intervals in grey. Coloured marks are the models' means, with their 95% intervals. {ending}"
    )
    title = "Performance in each task, in people and in the models"
    return ReportFigure("scorecard", title, caption, figure, pd.concat(tables, ignore_index=True))


def _draw_panel(
    axes: Axes, curves: Sequence[card.CardCurve], entries: Sequence[Entry], palette: _Palette
) -> list[pd.DataFrame]:
    """Draw some curves that share their axes, for people and for each model. Return the numbers that were drawn."""
    levels = list(dict.fromkeys(level for curve in curves for level in curve.levels))
    tables = []

    def points_of(figures: pd.DataFrame, curve: card.CardCurve, who: str) -> tuple[pd.Series, pd.DataFrame]:
        points = figures[(figures["kind"] == "curve") & (figures["name"] == curve.name)]
        points = points.sort_values("level", key=lambda column: column.map(levels.index))
        tables.append(points.drop(columns=["kind", "source"], errors="ignore").assign(who=who))
        return points["level"].map(levels.index).astype(float), points

    for curve, dashes in zip(curves, _DASHES, strict=False):
        x, points = points_of(entries[0].notes.figures_of_people, curve, "people")
        axes.vlines(x, points["low"], points["high"], color=PALE, linewidth=7)
        axes.plot(x, points["mean"], "ko", linestyle=dashes, markersize=3.5, linewidth=1.8)
        for place, entry in enumerate(entries):
            x, points = points_of(card.group_figures(entry.values), curve, entry.literal_name)
            x += _MODELS_SPREAD * ((place + 1) / (len(entries) + 1) - 0.5)
            style = palette.style(entry)
            axes.vlines(x, points["low"], points["high"], color=style["color"], linewidth=1)
            axes.plot(x, points["mean"], linestyle=dashes, **style)
        if len(curves) > 1:
            axes.plot([], [], color=GREY, linestyle=dashes, label=curve.title.lower())
    axes.set_xticks(range(len(levels)), levels)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    title = curves[0].title if len(curves) == 1 else card.TASKS[entries[0].task].title
    _label(axes, title, curves[0].x_label, curves[0].y_label)
    return tables


def _draw_training(by_task: Sequence[Sequence[Entry]], palette: _Palette) -> ReportFigure:
    """Draw a panel for each task, with each network's training loss."""
    figure, all_axes = wrapped_panels(len(by_task), width=3.4, height=2.5)
    tables = []
    for axes, of_task in zip(all_axes, by_task, strict=True):
        for entry in of_task:
            steps = entry.losses.index * entry.steps_per_epoch
            label = plain(entry.name, _LONGEST_LABEL)
            axes.plot(steps, entry.losses, markevery=[-1], label=label, **palette.style(entry))
            tables.append(
                pd.DataFrame({"who": entry.literal_name, "task": entry.task, "step": steps, "loss": entry.losses})
            )
        axes.set_ylim(bottom=0)
        _label(axes, card.TASKS[of_task[0].task].title, "Training step", "Training loss")
    legend(figure)
    caption = (
        "Each line is the mean over the members that were scored. They were scored at the end of training, where the "
        "marker is. If a line is still falling there, longer training might change the verdicts."
    )
    return ReportFigure(
        "training", "Training loss of the networks", caption, figure, pd.concat(tables, ignore_index=True)
    )


def _label(axes: Axes, title: str, x_label: str = "", y_label: str = "") -> None:
    axes.set_title(plain(title, _TITLE_WIDTH), fontsize=10)
    axes.set_xlabel(x_label, fontsize=9)
    axes.set_ylabel(plain(y_label, _TITLE_WIDTH), fontsize=9)
