"""How networks that learned several tasks at once did on each of them, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from wmlab.analysis.comparison import UNCLEAR, Comparison
from wmlab.analysis.conditions import Condition
from wmlab.analysis.phrases import members_needed_text
from wmlab.analysis.samples import Metric
from wmlab.analysis.summary import chance_text, listed, mean_in_words

_MOST_CONDITIONS = 4  # with more, only the best and the worst on a task are named


def scores_by_task(condition: Condition) -> dict[str, Metric]:
    """Return the metric of each task's score by the task's name, or nothing unless there are several tasks."""
    if not condition.by_task:
        return {}
    rows = condition.table("tasks").drop_duplicates("task")
    return {task: Metric(f"{task}_{metric}") for task, metric in zip(rows["task"], rows["metric"], strict=True)}


def conditions_by_task(conditions: Sequence[Condition]) -> dict[tuple[str, Metric], list[Condition]]:
    """Return the conditions that were trained on each task, by the task's name and the metric of its score."""
    by_task: dict[tuple[str, Metric], list[Condition]] = {}
    for condition in conditions:
        for task_and_metric in scores_by_task(condition).items():
            by_task.setdefault(task_and_metric, []).append(condition)
    return by_task


def describe_each_task(conditions: Sequence[Condition], comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Give for each task the conditions' scores, how many members learned it, and whether the conditions differ."""
    for (task, metric), trained in conditions_by_task(conditions).items():
        samples = [condition.samples[metric] for condition in trained]
        shown = _best_and_worst(trained, metric) if len(trained) > _MOST_CONDITIONS else trained
        scores = [_score_text(task, metric, condition, is_named=len(conditions) > 1) for condition in shown]
        verb = "ranges from" if shown is not trained else "is"
        joined_scores = " to ".join(scores) if shown is not trained else listed(scores)
        text = f"{samples[0].label} {verb} {joined_scores}. Chance is {chance_text(samples)}."
        yield text + _contrast_text([comparison for comparison in comparisons if comparison.metric == metric])


def _best_and_worst(conditions: Sequence[Condition], metric: Metric) -> list[Condition]:
    """Return the conditions with the lowest and the highest mean. One without a mean comes last."""
    by_mean = sorted(conditions, key=lambda condition: np.nan_to_num(condition.samples[metric].mean, nan=np.inf))
    return [by_mean[0], by_mean[-1]]


def _score_text(task: str, metric: Metric, condition: Condition, is_named: bool) -> str:
    """Write one condition's mean on a task, with the number of its members that learned this task."""
    has_learned = condition.members[f"{task}_learned"]
    scope = f" with {condition.name}" if is_named else ""
    return (
        f"{mean_in_words(condition.samples[metric])}{scope} ({has_learned.sum():,} of {len(has_learned):,} learned it)"
    )


def _contrast_text(comparisons: Sequence[Comparison]) -> str:
    """Say whether the conditions clearly differ on a task, given its comparisons. The text starts with a space."""
    tested = [comparison for comparison in comparisons if comparison.is_clear or comparison.finding == UNCLEAR]
    if not tested:
        return ""
    clear_count = sum(comparison.is_clear for comparison in tested)
    if len(tested) > 1:
        return f" Of the {len(tested)} comparisons, {clear_count or 'none'} {'are' if clear_count > 1 else 'is'} clear."
    (comparison,) = tested
    if comparison.has_equal_means:
        return " The means are equal."
    if comparison.is_clear and comparison.has_winner:
        return f" {comparison.pair.names[comparison.leader]} is clearly better."
    if comparison.is_clear:
        return " The difference is clear."
    return f" The difference is unclear.{members_needed_text(comparison)}"
