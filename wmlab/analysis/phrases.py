"""Phrases for sentences about comparisons: where a comparison was made, and what its numbers are."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from wmlab.analysis import statistics
from wmlab.analysis.comparison import UNCLEAR, Comparison
from wmlab.analysis.conditions import LEARNED, Condition, member_noun
from wmlab.analysis.samples import Metric, Sample
from wmlab.analysis.summary import chance_text, failures_in_words, level_text, levels_text, number
from wmlab.analysis.words import capitalised, listed, measure_in_sentence, series, unit_sign
from wmlab.store.identity import grouped

MOST_MEMBERS = 10_000  # no more members than this are worth asking for
EQUAL = "Equal in this sample"  # a table's finding where no gap at all was measured
_SMALLEST_WRITTEN_P = 0.0001
_LARGEST_WRITTEN_P = 0.99


def mean_of(sample: Sample) -> str:
    """Name a sample's mean, as in "mean test error"."""
    words = measure_in_sentence(sample.measure)
    return words if sample.measure is LEARNED or words.startswith("mean ") else f"mean {words}"


def mean_number(sample: Sample) -> str:
    """Write a mean without its interval, and with the members that it leaves out."""
    text = number(sample.mean, unit_sign(sample.measure)) if np.isfinite(sample.mean) else "missing"
    return text + failures_in_words(sample)


def chance_clause(samples: Sequence[Sample]) -> str:
    """Return a clause such as ", where chance is 0.5", or nothing if chance is unknown."""
    chance = chance_text(samples, unit_sign(samples[0].measure))
    return f", where chance is {chance}" if chance else ""


def context_text(comparison: Comparison) -> str:
    """Name any settings that tell a comparison's pair from the rest of its family, as in "with 3 layers"."""
    pair = comparison.pair
    if not pair.context:
        return ""
    return f"{'on' if list(pair.context) == ['protocol'] else 'with'} {pair.a.names.phrase(pair.context)}"


def overall_text(conditions: Sequence[Condition]) -> str:
    """Return the words that tell a measure of the main test from the same measure at a level, if there are levels."""
    if not any(metric.cell for metric in conditions[0].samples):
        return ""
    are_probed = all(condition.was_trained and condition.has("probe") for condition in conditions)
    return "on trials like those in training" if are_probed else "overall"


def place_text(comparison: Comparison) -> str:
    """Say where a comparison was made, as in "at 9 items with 3 layers". Return nothing if that is plain."""
    if comparison.metric.probe:
        level = f"at {level_text(comparison.metric, comparison.pair.a)}"
    else:
        level = "" if comparison.is_about_learning else overall_text(comparison.pair.sides)
    return f"{level} {context_text(comparison)}".strip()


def places_text(metrics: Sequence[Metric], conditions: Sequence[Condition], names_measures: bool) -> str:
    """List where some metrics lie, as in "overall and at 9 and 19 items".

    With `names_measures`, each measure is named before its own levels.
    """
    condition = conditions[0]
    measures_by_levels: dict[str, list[str]] = {}
    for of_measure in grouped(metrics, lambda metric: _sample_of(metric, condition).label):
        sample = _sample_of(of_measure[0], condition)
        places = [
            f"at {levels_text(of_probe, condition)}" if of_probe[0].cell else overall_text(conditions)
            for of_probe in grouped(of_measure, lambda metric: metric.probe)
        ]
        levels = "" if sample.measure is LEARNED else series(filter(None, places))
        measures_by_levels.setdefault(levels, []).append(measure_in_sentence(sample.measure))
    if not names_measures:
        return listed(filter(None, measures_by_levels))
    return listed(f"in {listed(measures)} {levels}".strip() for levels, measures in measures_by_levels.items())


def _sample_of(metric: Metric, condition: Condition) -> Sample:
    return condition.share_learned if metric == Metric(LEARNED.name) else condition.samples[metric]


def units_needed(comparison: Comparison) -> str:
    """Name what `members_to_settle` counts."""
    if comparison.pair.is_paired:
        return "people in all"
    if all(side.cohort for side in comparison.pair.sides):
        return "people in each group"
    return f"{member_noun(comparison.pair.sides)}s in each condition"


def what_would_settle(comparison: Comparison) -> str:
    """Say how many members would settle an unclear comparison, unless the gap is too small for that."""
    if comparison.margin.holds(comparison.difference.effect.mean):
        return "The measured gap is small, but its interval does not rule out one that matters."
    needed = comparison.members_to_settle
    if not needed <= MOST_MEMBERS:
        return ""
    return f"If that gap is real, it would take about {needed:,.0f} {units_needed(comparison)} to show it."


def why_unclear(comparison: Comparison) -> str:
    """Say why a comparison is unclear although its interval excludes no effect, if it does."""
    if comparison.finding != UNCLEAR or not comparison.interval_excludes_no_effect:
        return ""
    opening = "The interval on its own suggests a gap, but"
    if comparison.difference.effect.p < statistics.ALPHA:
        return f"{opening} the gap is not clear after correction for multiple comparisons."
    if any(sample.left_out for sample in comparison.samples):
        return f"{opening} it leaves out the members that failed, and the gap is not clear when they are ranked last."
    return f"{opening} the exact test, which decides, is stricter with so few members."


def numbers_text(comparison: Comparison) -> str:
    """Give both means with their names, the leader's first, then the gap with its interval and p, and then chance."""
    leader_first = (comparison.leader, 1 - comparison.leader)
    samples = [comparison.samples[side] for side in leader_first]
    means = [f"{mean_number(comparison.samples[side])} for {comparison.pair.phrases[side]}" for side in leader_first]
    text = f"the {mean_of(samples[0])} was {means[0]} and {means[1]}"
    if not comparison.has_equal_means:
        text += f" ({gap_text(comparison)})"
    chance = chance_text(samples, unit_sign(samples[0].measure))
    return f"{text}. Chance is {chance}" if chance else text


def gap_text(comparison: Comparison) -> str:
    """State the gap with its interval and p, or only p where the ranks alone decided."""
    evidence = p_text(comparison.p_holm)
    if np.isnan(comparison.difference.effect.mean):
        return f"{evidence} in a rank test with failures as the worst"
    gap, low, high = _gap_of_higher_side(comparison)
    sign = unit_sign(comparison.samples[0].measure)
    write = _factor_text if comparison.is_ratio else partial(number, sign=sign)
    if np.isfinite(low):
        evidence = f"95% interval {write(low)} to {write(high)}, {evidence}"
    if any(sample.left_out for sample in comparison.samples):
        evidence += " with failures ranked as the worst"
    if comparison.pair.is_paired:
        evidence += f", paired over {comparison.difference.effect.n} people"
    kind = "factor" if comparison.is_ratio else "difference"
    return f"a {kind} of {write(gap)}, {evidence}"


def _factor_text(factor: float) -> str:
    """Write a factor, with two decimals if it is near 1."""
    return f"{factor:.2f}" if 0.5 <= factor < 2 else number(factor)


def _gap_of_higher_side(comparison: Comparison) -> tuple[float, float, float]:
    """Return the effect and the ends of its interval, turned so that a difference is positive and a ratio above 1."""
    effect = comparison.difference.effect
    if comparison.difference.first_is_higher:
        return effect.mean, effect.low, effect.high
    if comparison.is_ratio:
        return 1 / effect.mean, 1 / effect.high, 1 / effect.low
    return abs(effect.mean), -effect.high, -effect.low


def p_text(p: float, name: str = "corrected p") -> str:
    """Write a p with two digits, or as a bound if it is very small or nearly 1."""
    if p < _SMALLEST_WRITTEN_P:
        return f"{name} < {_SMALLEST_WRITTEN_P}"
    if p > _LARGEST_WRITTEN_P:
        return f"{name} > {_LARGEST_WRITTEN_P}"
    return f"{name} = {p:.2g}"


def p_in_table(p: float) -> str:
    """Write a p for an entry of a table: with two digits, or as a bound if it is very small."""
    return f"< {_SMALLEST_WRITTEN_P}" if p < _SMALLEST_WRITTEN_P else f"{p:.2g}"


def as_sentence(*parts: str) -> str:
    """Join the parts that are not empty, with a capital and a full stop."""
    return capitalised(" ".join(filter(None, parts))) + "."
