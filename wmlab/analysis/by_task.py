"""How networks that learned several tasks at once did on each of them, in words."""

from collections.abc import Sequence

import numpy as np

from wmlab.analysis.comparison import UNCLEAR, Comparison
from wmlab.analysis.conditions import Condition
from wmlab.analysis.outcomes import Wording, lead_text
from wmlab.analysis.phrases import (
    as_sentence,
    chance_clause,
    gap_text,
    mean_number,
    mean_of,
    what_would_settle,
    why_unclear,
)
from wmlab.analysis.samples import Metric
from wmlab.analysis.summary import listed, mean_in_words

_MOST_TASKS = 3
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


def describe_each_task(conditions: Sequence[Condition], comparisons: Sequence[Comparison]) -> Wording:
    """Give for each task the conditions' scores, how many members learned it, and whether the conditions differ.

    A few tasks are in the first paragraph. Many get a line each after it, and the paragraph counts them.
    """
    trained_by_task = conditions_by_task(conditions)
    lines = [
        _describe_task(task, metric, trained, is_named=len(conditions) > 1)
        + _contrast_text([comparison for comparison in comparisons if comparison.metric == metric])
        for (task, metric), trained in trained_by_task.items()
    ]
    if len(lines) <= _MOST_TASKS:
        return Wording(lines, [])
    mostly_learned = sum(
        not any(condition.by_task[task].mostly_failed for condition in trained)
        for (task, _), trained in trained_by_task.items()
    )
    scope = " in every condition" if len(conditions) > 1 else ""
    return Wording([f"Of the {len(lines)} tasks, {mostly_learned} were learned by at least half{scope}."], lines)


def _describe_task(task: str, metric: Metric, trained: Sequence[Condition], is_named: bool) -> str:
    """Give the conditions' scores on one task. Of many conditions, give the lowest and the highest."""
    samples = [condition.samples[metric] for condition in trained]
    shown = _best_and_worst(trained, metric) if len(trained) > _MOST_CONDITIONS else trained
    scores = [_score_text(task, metric, condition, is_named) for condition in shown]
    means = f"was {listed(scores)}" if shown is trained else f"ranged from {' to '.join(scores)}"
    measure = mean_of(samples[0]).removesuffix(f" on {task}")
    return f"On {task}, the {measure} {means}{chance_clause(samples)}."


def _best_and_worst(conditions: Sequence[Condition], metric: Metric) -> list[Condition]:
    """Return the conditions with the lowest and the highest mean. One without a mean comes last."""
    by_mean = sorted(conditions, key=lambda condition: np.nan_to_num(condition.samples[metric].mean, nan=np.inf))
    return [by_mean[0], by_mean[-1]]


def _score_text(task: str, metric: Metric, condition: Condition, is_named: bool) -> str:
    """Write one condition's mean on a task, with the number of its members that learned this task."""
    has_learned = condition.members[f"{task}_learned"]
    sample = condition.samples[metric]
    mean = f"{mean_number(sample)} for {condition.phrase}" if is_named else mean_in_words(sample)
    return f"{mean} ({has_learned.sum():,} of {len(has_learned):,} learned it)"


def _contrast_text(comparisons: Sequence[Comparison]) -> str:
    """Say whether the conditions clearly differ on a task, given its comparisons. The text starts with a space."""
    tested = [comparison for comparison in comparisons if comparison.is_clear or comparison.finding == UNCLEAR]
    if not tested:
        return ""
    clear_count = sum(comparison.is_clear for comparison in tested)
    if len(tested) > 1:
        return f" The gap was clear in {clear_count or 'none'} of the {len(tested)} comparisons."
    (comparison,) = tested
    if comparison.has_equal_means:
        return " The means were equal."
    gap = gap_text(comparison)
    if comparison.both_fail:
        return " Neither was clearly better than chance."
    if comparison.is_negligible:
        return f" Any gap was too small to matter ({gap})."
    if comparison.is_clear:
        return " " + as_sentence(lead_text(comparison), f"({gap})")
    sentences = [f" The two did not clearly differ ({gap}).", why_unclear(comparison), what_would_settle(comparison)]
    return " ".join(filter(None, sentences))
