"""The figures of networks that learned several tasks at once, with a panel or a row for each task."""

from collections.abc import Iterator, Sequence

import pandas as pd

from wmlab.analysis.by_task import conditions_by_task, scores_by_task
from wmlab.analysis.conditions import Condition, keys_of
from wmlab.analysis.figures.arrangement import (
    MOST_SERIES,
    Piece,
    Series,
    coloured,
    curve_scale,
    how_to_read_curves,
    labelled,
    left_out,
    references,
)
from wmlab.analysis.figures.canvas import (
    GREY,
    REFERENCE_LINE,
    ReportFigure,
    axis_scale,
    curve,
    legend,
    panels,
    plain,
    wrapped_panels,
)
from wmlab.analysis.samples import Metric
from wmlab.analysis.summary import estimate_as_columns
from wmlab.core.description import Curve, Measure
from wmlab.store.identity import grouped

_MOST_WIDE_PANELS = 6  # more tasks than this get four panels in a row
_MOST_TASKS_IN_HEADLINE = 4  # with more, the headline's figure cannot show them all
_ROW_SHARE = 0.6  # the share of the distance between two tasks that the conditions of one may fill

_SeriesByTask = dict[tuple[str, Metric], list[Series]]


def draw(conditions: Sequence[Condition]) -> Iterator[ReportFigure]:
    """Draw each task's learning curves, and if there are many tasks, all their scores in one figure."""
    if not conditions_by_task(conditions[:MOST_SERIES]):
        return
    shown = coloured(conditions[:MOST_SERIES], keys_of(conditions))
    series_by_task = {
        task_and_metric: [series for series in shown if any(series.condition is condition for condition in trained)]
        for task_and_metric, trained in conditions_by_task(conditions[:MOST_SERIES]).items()
    }
    note = left_out(len(shown), len(conditions))
    if len(series_by_task) > _MOST_TASKS_IN_HEADLINE:
        yield _draw_scores(series_by_task, note)
    yield _draw_learning(series_by_task, note)


def _draw_learning(series_by_task: _SeriesByTask, note: str) -> ReportFigure:
    """Draw a panel for each task, of the share that it gets right in validation, or else of its loss."""
    columns = 3 if len(series_by_task) <= _MOST_WIDE_PANELS else 4
    figure, all_axes = wrapped_panels(len(series_by_task), most_columns=columns)
    pieces: list[Piece] = []
    measures = []
    for axes, ((task, _), group) in zip(all_axes, series_by_task.items(), strict=True):
        trained = [series.condition for series in group]
        measure = _validation_measure(trained[0], task)
        measures.append(measure)
        axes.set(
            xlabel="Epoch", ylabel=_kind_of_score(measure, task).capitalize(), yscale=curve_scale(measure, trained)
        )
        has_learned = pd.concat([condition.members[f"{task}_learned"] for condition in trained])
        axes.set_title(f"{plain(task, 22)}\n{has_learned.sum():,} of {len(has_learned):,} learned it", fontsize=9)
        if measure.scale == "share":
            axes.set_ylim(0, 1.03)
        for series in group:
            sample = series.condition.curve(Curve("learning", "epoch", measure.name, hold=True), measure.name)
            drawn = curve(axes, sample, color=series.colour, label=plain(series.name, 70))
            pieces.append((series.condition, drawn.assign(trained_task=task, **references(series.condition, measure))))
        for chance in {series.condition.chance(measure) for series in group}:
            if chance is not None:
                axes.axhline(chance, label="chance", **REFERENCE_LINE)
    legend(figure)
    curves = how_to_read_curves([condition for condition, _ in pieces], measures)
    caption = f"One network learns all these tasks. {curves} A network that has stopped keeps its last value."
    return ReportFigure("learning_by_task", "Learning curves of each task", caption + note, figure, labelled(pieces))


def _draw_scores(series_by_task: _SeriesByTask, note: str) -> ReportFigure:
    """Draw a row for each task, in a panel for each kind of score."""
    kind_of = {
        (task, metric): _kind_of_score(group[0].condition.samples[metric].measure, task)
        for (task, metric), group in series_by_task.items()
    }
    kinds = grouped(kind_of, kind_of.__getitem__)
    figure, grid = panels(1, len(kinds), width=5, height=1 + 0.25 * max(map(len, kinds)))
    pieces: list[Piece] = []
    for axes, tasks in zip(grid.flat, kinds, strict=True):
        for row, (task, metric) in enumerate(tasks):
            for series in series_by_task[task, metric]:
                sample = series.condition.samples[metric]
                estimate = sample.estimate()
                y = row + _ROW_SHARE * ((series.place + 0.5) / series.colour_count - 0.5)
                axes.plot([estimate.low, estimate.high], [y, y], color=series.colour, linewidth=1.5)
                axes.plot(estimate.mean, y, series.marker, markersize=4, **series.style())
                axes.plot(sample.chance, row, "|", color=GREY, markersize=10, label="chance")
                numbers = {"trained_task": task, "metric": metric.metric, **estimate_as_columns(estimate)}
                pieces.append((series.condition, pd.DataFrame([numbers | {"chance": sample.chance}])))
        axes.set_yticks(range(len(tasks)), [plain(task, 24) for task, _ in tasks])
        axes.set(xlabel=f"Test {kind_of[tasks[0]]}", xscale=axis_scale(sample.measure))
        axes.set_ylim(len(tasks) - 0.5, -0.5)
    legend(figure)
    caption = f"The figure shows each task's mean score over members, with its 95% interval.{note}"
    return ReportFigure("tasks", "Results by task", caption, figure, labelled(pieces))


def _validation_measure(condition: Condition, task: str) -> Measure:
    """Return the task's score in validation if that is recorded, and otherwise its loss."""
    score = scores_by_task(condition)[task].metric.removeprefix(f"{task}_")
    recorded = score if condition.has("learning", f"{task}_validation_{score}") else "loss"
    return condition.description.measure("learning", f"{task}_validation_{recorded}")


def _kind_of_score(measure: Measure, task: str) -> str:
    """Return the label of one task's measure, without the task's name in front."""
    return measure.label.removeprefix(f"{task}: ")
