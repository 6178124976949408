"""The conditions' own scores in words, where no pair of conditions tells the whole result."""

from collections.abc import Iterator, Sequence

import numpy as np

from wmlab.analysis.by_task import scores_by_task
from wmlab.analysis.conditions import Condition, headline_measures
from wmlab.analysis.phrases import as_sentence, chance_clause, mean_number, mean_of, overall_text
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.summary import failures_in_words, level_text, mean_in_words, number
from wmlab.analysis.words import listed, unit_sign
from wmlab.store.identity import grouped

_MOST_NAMED = 4  # of more conditions than this, only the lowest and the highest are named
_MOST_MEASURES = 2
_MOST_PROBES = 4


def describe_scores(conditions: Sequence[Condition]) -> Iterator[str]:
    """Give several conditions' means on the main test. Of many, give the lowest and the highest."""
    for name in list(headline_measures(conditions))[:_MOST_MEASURES]:
        scored = [(condition, sample) for condition in conditions if (sample := _score(condition, Metric(name)))]
        if not scored or len({sample.measure.unit for _, sample in scored}) > 1:
            continue
        samples = [sample for _, sample in scored]
        if len(scored) > 1 and len({sample.mean for sample in samples}) == 1:
            means = f"was {mean_number(samples[0])} in each of {len(scored)} conditions"
        elif len(scored) <= _MOST_NAMED:
            means = "was " + listed(f"{mean_number(sample)} for {condition.phrase}" for condition, sample in scored)
        else:
            scored.sort(key=lambda condition_and_sample: condition_and_sample[1].mean)
            extremes = [scored[0], scored[-1]]
            samples = [sample for _, sample in extremes]
            ends = (f"{mean_number(sample)} for {condition.phrase}" for condition, sample in extremes)
            means = "ranged from " + " to ".join(ends)
        yield as_sentence(
            _opening([condition for condition, _ in scored]),
            f"the {mean_of(samples[0])} {means}{chance_clause(samples)}",
        )


def describe_sole_condition(condition: Condition) -> Iterator[str]:
    """Give the mean of each headline measure, and how the first probed measure changes along each probe."""
    headlines = {metric: sample for metric in condition.samples if (sample := _score(condition, metric))}
    for metric, sample in headlines.items():
        if not metric.probe:
            yield as_sentence(_opening([condition]), f"the {mean_of(sample)} was {_mean_beside_chance(sample)}")
    probed = [metric for metric, sample in headlines.items() if metric.probe and not sample.note]
    levels = [metric for metric in probed if metric.metric == probed[0].metric]
    if len(levels) == 1:
        sample = headlines[levels[0]]
        yield f"At {level_text(levels[0], condition)}, the {mean_of(sample)} was {_mean_beside_chance(sample)}."
    elif levels:
        yield from _describe_courses(levels, condition)


def _describe_courses(levels: Sequence[Metric], condition: Condition) -> Iterator[str]:
    """Describe each of the first probes in turn. If all levels leave out as many members, that is said once."""
    samples = [condition.samples[metric] for metric in levels]
    is_said_once = samples[0].left_out > 0 and len({sample.left_out for sample in samples}) == 1
    subject = f"The {mean_of(samples[0])}"
    if is_said_once:
        subject += failures_in_words(samples[0])
    for of_probe in grouped(levels, lambda metric: metric.probe)[:_MOST_PROBES]:
        yield f"{subject} {_course(of_probe, condition, counts_members=not is_said_once)}."
        subject = "It"


def _score(condition: Condition, metric: Metric) -> Sample | None:
    """Return a headline's sample if it has a mean. The scores on several tasks are left to sentences of their own."""
    sample = condition.samples.get(metric)
    if sample is None or not sample.measure.headline or metric in scores_by_task(condition).values():
        return None
    return sample if np.isfinite(sample.mean) else None


def _opening(conditions: Sequence[Condition]) -> str:
    overall = overall_text(conditions)
    return f"{overall}," if overall else ""


def _course(levels: Sequence[Metric], condition: Condition, counts_members: bool) -> str:
    """Give the lowest and the highest mean along one probe, as in "ranged from 1 at 4 items to 2 at 9 …"."""

    def mean_text(metric: Metric) -> str:
        sample = condition.samples[metric]
        return mean_number(sample) if counts_members else number(sample.mean, unit_sign(sample.measure))

    def mean_at(metric: Metric) -> str:
        return f"{mean_text(metric)} at {level_text(metric, condition)}"

    by_mean = sorted(levels, key=lambda metric: condition.samples[metric].mean)
    lowest, highest = by_mean[0], by_mean[-1]
    if len(levels) == 1:
        return f"was {mean_at(lowest)}"
    if condition.samples[lowest].mean == condition.samples[highest].mean:
        factors = listed(map(condition.names.key, lowest.factors))
        return f"was {mean_text(lowest)} at every level of {factors}"
    return f"ranged from {mean_at(lowest)} to {mean_at(highest)}"


def _mean_beside_chance(sample: Sample) -> str:
    return mean_in_words(sample) + chance_clause([sample])
