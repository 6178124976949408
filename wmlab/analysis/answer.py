"""The answer to a sweep's question, in a few sentences that are made from its contrasts."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from wmlab.analysis.by_task import describe_each_task, scores_by_task
from wmlab.analysis.comparison import WITHHELD, Comparison
from wmlab.analysis.conditions import Condition
from wmlab.analysis.effect_wording import describe_effects
from wmlab.analysis.effects import MeasureEffects
from wmlab.analysis.experience import describe_experience
from wmlab.analysis.findings import describe_family
from wmlab.analysis.pairing_wording import describe_pairing
from wmlab.analysis.phrases import overall_text
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.settling import describe_unsettled_training
from wmlab.analysis.stages import describe_progress
from wmlab.analysis.summary import criteria_text, level_text, levels_text, listed, mean_in_words, number
from wmlab.store.identity import grouped, identity_of_training

# Up to this many swept keys, and groups of conditions, get sentences of their own.
_MOST_KEYS = 3
_MOST_GROUPS = 3


def answer(
    conditions: Sequence[Condition], comparisons: Sequence[Comparison], effects: Sequence[MeasureEffects] = ()
) -> list[str]:
    """Say what was found, who failed, and what else the reader must know. Each statement is a line."""
    if not conditions:
        return []
    comparisons = [comparison for comparison in comparisons if comparison.is_headline]
    findings = _describe_sole_condition(conditions[0]) if len(conditions) == 1 else _describe_contrasts(comparisons)
    return [
        *describe_effects(effects),
        *describe_each_task(conditions, comparisons),
        *findings,
        *describe_unsettled_training(conditions),
        *describe_pairing(comparisons),
        *_describe_worse_than_chance(conditions, comparisons),
        *_describe_identical_tables(conditions),
        *_describe_divergence(conditions),
        *describe_progress(conditions),
        *_describe_learning(conditions),
        *_describe_origins(conditions),
        *describe_experience(conditions),
        *dict.fromkeys(remark for condition in conditions for remark in condition.description.remarks),
    ]


def _describe_contrasts(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Describe the findings along each swept key, models first.

    The shares of members that learned are left out unless they clearly differ.
    """
    telling = [
        comparison
        for comparison in comparisons
        if not comparison.is_repeat and (comparison.is_clear or not comparison.is_about_learning)
    ]
    families = grouped(telling, lambda comparison: comparison.key)
    families.sort(key=lambda family: family[0].key not in ("model", "gating"))
    for family in families[:_MOST_KEYS]:
        yield from describe_family(family, in_full=family is families[0])
    other_keys = [family[0].pair.a.names.key(family[0].key) for family in families[_MOST_KEYS:]]
    if other_keys:
        yield f"The contrasts also cover {listed(other_keys)}."


def _describe_sole_condition(condition: Condition) -> Iterator[str]:
    """Give the mean of each headline measure, and the probe level at which the first probed measure is worst."""
    headlines = {
        metric: sample
        for metric, sample in condition.samples.items()
        if sample.measure.headline and np.isfinite(sample.mean)
    }
    scores_of_tasks = scores_by_task(condition).values()  # these have sentences of their own
    for metric, sample in headlines.items():
        if not metric.probe and metric not in scores_of_tasks:
            yield f"{sample.label} is {_mean_beside_chance(sample)}."
    probed = [metric for metric, sample in headlines.items() if metric.probe and sample.measure.better]
    levels = [metric for metric in probed if metric.metric == probed[0].metric and not headlines[metric].note]
    if levels:
        yield _describe_worst_level({metric: headlines[metric] for metric in levels}, condition)


def _describe_worst_level(samples: dict[Metric, Sample], condition: Condition) -> str:
    """Say at which level one measure is worst. Of people, say where it is highest or lowest."""
    is_lower_better = next(iter(samples.values())).measure.better == "lower"
    pick_worst = max if is_lower_better else min
    worst = pick_worst(samples, key=lambda metric: samples[metric].mean)
    sample = samples[worst]
    extreme = "highest" if is_lower_better else "lowest"
    place = f"{extreme if condition.cohort else 'worst'} at {level_text(worst, condition)}"
    if len(samples) == 1:
        return f"“{sample.label}” at {level_text(worst, condition)} is {_mean_beside_chance(sample)}."
    if all(other.mean == sample.mean for other in samples.values()):
        place = "the same at every level"
    is_probe = sample.measure.table == "probe" and not condition.cohort
    subject = f"Under load, {sample.label}" if is_probe else f"“{sample.label}”"
    return f"{subject} is {place}: {_mean_beside_chance(sample)}."


def _describe_worse_than_chance(conditions: Sequence[Condition], comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Say where a condition is clearly worse than chance, unless the contrasts say so of it and its rival together."""
    said = {
        (id(side), comparison.metric)
        for comparison in comparisons
        if comparison.finding != WITHHELD and comparison.both_are_worse_than_chance
        for side in comparison.pair.sides
    }
    sentences = []
    for condition in conditions:
        metrics = [
            metric
            for metric, sample in condition.samples.items()
            if sample.measure.headline and (id(condition), metric) not in said and sample.is_worse_than_chance
        ]
        if metrics:
            subject = condition.name if len(conditions) > 1 else "The mean" if condition.cohort else "It"
            sentences.append(f"{subject} is worse than chance{_places_text(metrics, condition)}.")
    if len(sentences) > _MOST_GROUPS:
        yield f"{len(sentences)} conditions are worse than chance on some test. summary.csv has chance beside each."
    elif sentences:
        yield " ".join(sentences)


def _places_text(metrics: Sequence[Metric], condition: Condition) -> str:
    """Say where these metrics were measured, as in " as trained; at PROBE=9 and 19". Without probes, say nothing."""
    if scores_by_task(condition):
        return " in " + listed(_task_place_text(metric, condition) for metric in metrics)
    if not condition.has("probe") and not any(metric.cell for metric in metrics):
        return ""
    places = []
    for of_probe in grouped(metrics, lambda metric: metric.probe):
        places.append(f"at {levels_text(of_probe, condition)}" if of_probe[0].cell else overall_text([condition]))
    return " " + "; ".join(places)


def _task_place_text(metric: Metric, condition: Condition) -> str:
    """Name a measure of one of several tasks, with its level if it has one."""
    label = f"“{condition.samples[metric].label}”"
    return f"{label} at {level_text(metric, condition)}" if metric.cell else label


def _mean_beside_chance(sample: Sample) -> str:
    """Write a mean for running text, with chance if that is known."""
    text = mean_in_words(sample)
    if sample.chance is not None:
        text += f", where chance is {number(sample.chance)}"
    return text


def _describe_identical_tables(conditions: Sequence[Condition]) -> Iterator[str]:
    """Name the conditions that ought to differ and gave the very same numbers, as when a key has no effect."""
    groups = list(_groups_with_identical_tables(conditions))
    for group in groups[:_MOST_GROUPS]:
        names = listed(condition.name for condition in group)
        yield f"{names} gave identical tables, so what differs between them had no effect in this run."
    if len(groups) > _MOST_GROUPS:
        yield f"So did {len(groups) - _MOST_GROUPS} more groups of conditions."


def _groups_with_identical_tables(conditions: Sequence[Condition]) -> Iterator[list[Condition]]:
    """Yield each group of conditions that were trained differently, and yet have the same numbers in every table."""
    candidates = [condition for condition in conditions if condition.counts["diverged"] < condition.counts["members"]]
    for with_same_members in grouped(candidates, lambda condition: _digest_of_numbers(condition.members)):
        if len(with_same_members) == 1:  # the larger tables then need no digest
            continue
        for group in grouped(with_same_members, _digests_of_all_tables):
            if len({identity_of_training(condition.jobs[0]) for condition in group}) > 1:
                yield group


def _digests_of_all_tables(condition: Condition) -> tuple[bytes, ...]:
    return tuple(_digest_of_numbers(table) for job in condition.jobs for table in job.tables.values())


def _digest_of_numbers(table: pd.DataFrame) -> bytes:
    numbers = table.select_dtypes([np.number, bool])
    return pd.util.hash_pandas_object(numbers, index=False).to_numpy().tobytes()


def _describe_divergence(conditions: Sequence[Condition]) -> Iterator[str]:
    """Count the members that diverged in training, and those whose outputs were not finite under a load."""
    counts = []
    for condition in conditions:
        out_of = f"of {condition.counts['members']}"
        if len(conditions) > 1:
            out_of += f" with {condition.name}"
        in_training = condition.counts["diverged"]
        if in_training:
            counts.append(f"{in_training} {out_of}")
        under_load = {  # all measures at one level have the same count, so they share an entry
            Metric("", metric.cell): sample.diverged
            for metric, sample in condition.samples.items()
            if sample.diverged > in_training
        }
        counts += [f"{count} {out_of} at {level_text(level, condition)}" for level, count in under_load.items()]
    if counts:
        yield f"Members diverged: {listed(counts)}. They have no score, are in no mean, and rank as the worst."


def _describe_learning(conditions: Sequence[Condition]) -> Iterator[str]:
    """Count the members that learned, and say what it means to have learned. People are not counted."""
    models = [condition for condition in conditions if condition.was_trained]
    if not models:
        return
    members = sum(condition.counts["members"] for condition in models)
    learned = sum(condition.counts["learned"] for condition in models)
    if learned < members:
        count = f"{learned:,} of {members:,} members learned{_where_members_failed(models)}."
    elif members > 1:
        count = f"All {members:,} members learned."
    else:
        count = "Its one member learned."
    yield f"{count} {criteria_text(models)}".strip()


def _where_members_failed(conditions: Sequence[Condition]) -> str:
    """List, after a colon, how many learned in each condition with failures, the worst first. One needs no list."""
    if len(conditions) == 1:
        return ""
    with_failures = [condition for condition in conditions if condition.any_failed]
    with_failures.sort(key=lambda condition: condition.share_learned.mean)
    counts = [
        f"{condition.counts['learned'] or 'none'} of {condition.counts['members']} with {condition.name}"
        for condition in with_failures
    ]
    text = f": {listed(counts, most=5)}"
    if len(with_failures) < len(conditions):
        text += "; in the other conditions, all did"
    return text


def _describe_origins(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say which trained weights the members started from, if they did not start afresh."""
    continued = [condition for condition in conditions if condition.jobs[0].origin_note]
    groups = grouped(continued, lambda condition: condition.jobs[0].origin_note)
    for group in groups[:_MOST_GROUPS]:
        scope = f"With {listed(condition.name for condition in group)}: " if len(group) < len(conditions) else ""
        yield scope + group[0].jobs[0].origin_note
    if len(groups) > _MOST_GROUPS:
        yield "For the others, each job's provenance.json names the weights that it started from."
