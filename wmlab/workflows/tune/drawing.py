"""The figure of the searches: the score against each tuned key, and the best score so far."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.arrangement import Series, arrange
from wmlab.analysis.figures.canvas import GREY, REFERENCE_LINE, ReportFigure, legend, plain, wrapped_panels
from wmlab.workflows.tune.records import SearchNotes, searches_of
from wmlab.workflows.tune.statements import table_of_trials, trials_of

_CAPTION = (
    "Each point is one setting that the search tried (a trial of the search). A few members were trained with that "
    "setting, and the point shows their mean score on validation data, without any that diverged. Dotted lines bound "
    "the range that was searched. The winner's score is too optimistic, because it was picked as the best. So new "
    "members were then trained with the winning setting. All other results on this page are theirs, and so is any "
    "count of members in the legend."
)
_Searched = list[tuple[Series, SearchNotes]]


def draw_searches(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw a panel for each tuned key, and one for the progress of the search."""
    if not searches_of(conditions):
        return
    groups, left_out = arrange(conditions)
    shown = [(title, key, searched) for title, group in groups.items() for key, searched in _panels(group)]
    figure, all_axes = wrapped_panels(len(shown), width=3.8)
    for axes, (title, key, searched) in zip(all_axes, shown, strict=True):
        measure = searched[0][1].measure
        axes.set(ylabel=plain(measure.label or measure.name, 26), yscale="log" if measure.scale == "log" else "linear")
        axes.set_title(plain(title), fontsize=9)
        for series, search in searched:
            if key is None:
                _draw_progress(axes, series, search)
            else:
                _draw_scores(axes, series, search, key)
        _mark_chance(axes, searched)
    all_axes[0].plot([], [], "*", color=GREY, markersize=11, label="winner")
    legend(figure)
    yield ReportFigure(
        "search", "The search for the best settings", _CAPTION + left_out, figure, table_of_trials(conditions)
    )


def _panels(group: list[Series]) -> Iterator[tuple[str | None, _Searched]]:
    """Yield each tuned key with the series that searched it, and last None with all of them."""
    searched = [(series, search) for series in group for _, search in searches_of([series.condition])]
    for key in dict.fromkeys(key for _, search in searched for key in search.intervals):
        yield key, [(series, search) for series, search in searched if key in search.intervals]
    if searched:
        yield None, searched


def _mark_chance(axes: Axes, searched: _Searched) -> None:
    levels = {series.condition.chance(search.measure) for series, search in searched}
    for level in sorted(level for level in levels if level is not None):
        axes.axhline(level, label="chance", **REFERENCE_LINE)


def _draw_scores(axes: Axes, series: Series, search: SearchNotes, key: str) -> None:
    """Draw each trial's score against one key, with a cross at the top for a trial in which members failed."""
    interval = search.intervals[key]
    trials = trials_of(search)
    axes.set(xlabel=plain(series.condition.names.key(key)), xscale="log" if interval.log else "linear")
    if interval.whole and not interval.log:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.plot(trials[key], trials["score"], series.marker, markersize=4, alpha=0.7, **series.style())
    if failed := [trial.values[key] for trial in search.trials if trial.failure or trial.without_score]:
        top = axes.get_xaxis_transform()
        axes.plot(failed, np.ones(len(failed)), "x", color=series.colour, transform=top, clip_on=False)
        axes.plot([], [], "x", color=GREY, label="some or all members failed")
    winner = trials[trials["winner"]]
    axes.plot(winner[key], winner["score"], "*", color=series.colour, markersize=14, markeredgecolor="black", zorder=4)
    for end in (interval.low, interval.high):
        axes.axvline(end, color=GREY, linestyle=":", linewidth=1)


def _draw_progress(axes: Axes, series: Series, search: SearchNotes) -> None:
    """Draw the score of the trial that led after each, which need not be the best score if others had failures."""
    leaders = accumulate(search.trials, lambda *pair: min(pair, key=lambda trial: trial.rank(search.measure)))
    scores = np.array([leader.score for leader in leaders], float)
    axes.step(np.arange(1, len(scores) + 1), scores, where="post", color=series.colour)
    axes.set(xlabel="Settings tried", ylabel="Best score so far")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
