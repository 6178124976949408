"""Phrases for sentences about comparisons: where a comparison was made, and what its numbers are."""

from collections.abc import Sequence

import numpy as np

from wmlab.analysis.comparison import Comparison
from wmlab.analysis.conditions import Condition
from wmlab.analysis.summary import chance_text, failures_text, level_text, levels_text, listed, number
from wmlab.store.identity import grouped

MOST_MEMBERS = 10_000  # no more members than this are worth asking for
_SMALLEST_WRITTEN_P = 0.0001


def context_text(comparison: Comparison) -> str:
    """Name any settings that tell a comparison's pair from the rest of its family, as in "with KEY=VALUE"."""
    pair = comparison.pair
    return f"with {pair.a.names.describe(pair.context)}" if pair.context else ""


def overall_text(conditions: Sequence[Condition]) -> str:
    """Return the words that tell a measure of the main test from the same measure in a probe."""
    return "as trained" if all(condition.was_trained for condition in conditions) else "overall"


def place_text(comparison: Comparison) -> str:
    """Say where a comparison was made, as in " at PROBE=9 with KEY=VALUE". Return nothing if that is plain."""
    text = ""
    if comparison.metric.probe:
        text = f" at {level_text(comparison.metric, comparison.pair.a)}"
    elif comparison.pair.a.has("probe"):
        text = f" {overall_text(comparison.pair.sides)}"
    if context := context_text(comparison):
        text += f" {context}"
    return text


def measures_and_levels_text(subset: list[Comparison], whole: list[Comparison]) -> str:
    """List the measures and probe levels of some comparisons, as far as that tells them from the rest of `whole`."""
    has_several_measures = len({comparison.label for comparison in whole}) > 1
    has_probes = any(comparison.metric.probe for comparison in whole)
    texts = []
    for first, *further in grouped(subset, lambda comparison: (comparison.metric.metric, comparison.metric.probe)):
        levels = ""
        if first.metric.probe:
            levels = f"at {levels_text([comparison.metric for comparison in (first, *further)], first.pair.a)}"
        elif has_probes and not first.is_about_learning:
            levels = overall_text(first.pair.sides)
        texts.append(f"in “{first.label}” {levels}".strip() if has_several_measures else levels)
    holds_lists = any(" and " in text for text in texts)
    return "; ".join(texts) if holds_lists else listed(texts)


def units_needed(comparison: Comparison) -> str:
    """Name what `members_to_settle` counts."""
    if comparison.pair.is_paired:
        return "people in all"
    return "people in each" if all(side.cohort for side in comparison.pair.sides) else "members in each"


def members_needed_text(comparison: Comparison) -> str:
    """Say how many members would settle an unclear comparison, if that is known. The text starts with a space."""
    needed = comparison.members_to_settle
    if np.isnan(needed):
        return ""
    count = f"about {needed:,.0f}" if needed <= MOST_MEMBERS else f"over {MOST_MEMBERS:,}"
    return f" If that gap is real, it would take {count} {units_needed(comparison)} to show it."


def numbers_text(comparison: Comparison, with_names: bool) -> str:
    """Give both means, the leader's first, and then chance, the gap, its interval and p."""
    leader_first = (comparison.leader, 1 - comparison.leader)
    samples = [comparison.samples[side] for side in leader_first]
    means = []
    for side, sample in zip(leader_first, samples, strict=True):
        mean = number(sample.mean) if np.isfinite(sample.mean) else "no number"
        mean += failures_text(sample)
        if with_names:
            mean += f" for {comparison.pair.names[side]}"
        means.append(mean)
    text = f"“{comparison.label}” is {means[0]} against {means[1]}"
    if chance := chance_text(samples):
        text += f" (chance: {chance})"
    return f"{text}, {_gap_text(comparison)}"


def _gap_text(comparison: Comparison) -> str:
    """State the gap with its interval and p, or only p where the ranks alone decided."""
    evidence = p_text(comparison.p_holm)
    if np.isnan(comparison.difference.effect.mean):
        return f"in a rank test with failures as the worst ({evidence})"
    gap, low, high = _gap_of_higher_side(comparison)
    if np.isfinite(low):
        evidence = f"95% interval {number(low)} to {number(high)}; {evidence}"
    if any(sample.left_out for sample in comparison.samples):
        evidence += ", with failures ranked as the worst"
    if comparison.pair.is_paired:
        evidence += f", paired over {comparison.difference.effect.n} people"
    kind = "factor" if comparison.is_ratio else "difference"
    return f"a {kind} of {number(gap)} ({evidence})"


def _gap_of_higher_side(comparison: Comparison) -> tuple[float, float, float]:
    """Return the effect and the ends of its interval, turned so that a difference is positive and a ratio above 1."""
    effect = comparison.difference.effect
    if comparison.difference.first_is_higher:
        return effect.mean, effect.low, effect.high
    if comparison.is_ratio:
        return 1 / effect.mean, 1 / effect.high, 1 / effect.low
    return abs(effect.mean), -effect.high, -effect.low


def p_text(corrected_p: float) -> str:
    """Write a corrected p with two digits, or as a bound if it is very small."""
    if corrected_p < _SMALLEST_WRITTEN_P:
        return f"corrected p < {_SMALLEST_WRITTEN_P}"
    return f"corrected p = {corrected_p:.2g}"
