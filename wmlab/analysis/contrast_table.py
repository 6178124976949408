"""The comparisons of conditions as a table for reading, with a legend that explains only what the table shows."""

from collections.abc import Iterator, Sequence

import numpy as np

from wmlab.analysis.comparison import WITHHELD, Comparison
from wmlab.analysis.phrases import EQUAL, MOST_MEMBERS, p_in_table
from wmlab.analysis.statistics import ALPHA
from wmlab.analysis.summary import chance_text, failures_text, number, with_interval
from wmlab.analysis.tables import Block, Table, metric_title
from wmlab.analysis.words import capitalised
from wmlab.store.identity import grouped


def contrasts_table(comparisons: Sequence[Comparison]) -> Table:
    """Tabulate the comparisons, with a block for each pair of conditions."""
    blocks = []
    for of_one_pair in grouped(comparisons, lambda comparison: id(comparison.pair)):
        pair = of_one_pair[0].pair
        scope = pair.a.names.describe(pair.shared)
        heading = f"Measure ({scope})" if scope else "Measure"
        columns = [heading, *pair.names, "Chance", "Ratio or difference", "Corrected p", "Finding"]
        blocks.append(Block(columns, [_comparison_row(comparison) for comparison in of_one_pair]))
    tested = [comparison for comparison in comparisons if comparison.finding != WITHHELD]
    sentences = ["Each row compares two conditions.", *_explain_gaps(tested), *_explain_tests(tested)]
    return Table("Contrasts", " ".join([*sentences, *_explain_findings(tested)]), blocks)


def _explain_gaps(tested: Sequence[Comparison]) -> Iterator[str]:
    """Say how the ratios and the differences are taken."""
    if any(comparison.is_ratio for comparison in tested):
        yield "A ratio, marked ×, is the first mean divided by the second."
    if not all(comparison.is_ratio for comparison in tested):
        yield "A difference is the first mean minus the second."
    if tested:
        yield "The 95% confidence interval is in [ ]."


def _explain_tests(tested: Sequence[Comparison]) -> Iterator[str]:
    """Name the tests behind the p values, and say which are corrected together."""
    of_means = [comparison for comparison in tested if not comparison.is_about_learning]
    if any(comparison.pair.is_paired for comparison in of_means):
        yield "Two conditions with the same people are compared by a paired t test, using the people who did both."
    if not all(comparison.pair.is_paired for comparison in of_means):
        yield "The means of two independent samples are compared by Welch's t test."
    if len(of_means) < len(tested):
        yield "The proportions that learned are compared by Fisher's exact test."
    if any(sample.left_out for comparison in tested for sample in comparison.samples):
        yield "Where a mean leaves out members that failed, a rank test that puts those members last must agree."
    if any(comparison.tests_in_family > 1 for comparison in tested):
        yield "The p values are corrected by Holm's method, over all comparisons of one factor, such as model or group."
    if not all(comparison.is_headline for comparison in tested):
        yield "Each secondary measure is corrected separately from the main results."


def _explain_findings(tested: Sequence[Comparison]) -> Iterator[str]:
    """Explain the words in the last column."""
    if tested:
        yield f"A gap is clear if its corrected p is below {ALPHA}."
    if any(comparison.both_fail for comparison in tested):
        yield "If neither condition clearly beats chance, neither is called better, however small p is."
    if margins := dict.fromkeys(comparison.margin.words for comparison in tested if comparison.is_negligible):
        yield f"A gap is too small to matter if its interval rules out {', or else '.join(margins)}."
    if any("(needs " in verdict_text(comparison) for comparison in tested):
        yield (
            "“Needs” estimates the sample in each condition that would give an 80% chance of a clear result, if the "
            "true gap equals the measured one."
        )


def _comparison_row(comparison: Comparison) -> list[str]:
    """Return the metric's title, both means, chance, the effect, the corrected p and the finding."""
    title = metric_title(comparison.metric, comparison.pair.a, comparison.samples[0])
    means = [number(sample.mean) + failures_text(sample) for sample in comparison.samples]
    entries = [title, *means, chance_text(comparison.samples)]
    if comparison.finding == WITHHELD:
        return [*entries, "", "", verdict_text(comparison)]
    effect = comparison.difference.effect
    effect_text = with_interval(effect.mean, effect.low, effect.high)
    if comparison.is_ratio and effect_text != number(np.nan):
        effect_text = f"× {effect_text}"
    return [*entries, effect_text, p_in_table(comparison.p_holm), verdict_text(comparison)]


def verdict_text(comparison: Comparison) -> str:
    """Say in a few words what a comparison found, as in "LSTM is better" or "Unclear (needs 40 members)"."""
    if comparison.finding == WITHHELD:
        return f"Not compared: {comparison.reason_to_withhold(comparison.pair.phrases)}"
    if comparison.both_fail:
        return "Neither is clearly better than chance"
    if comparison.has_equal_means and not comparison.is_clear:
        return EQUAL
    if comparison.is_negligible:
        return "Clear, but too small to matter" if comparison.is_clear else "Too small to matter"
    if comparison.is_clear:
        leader = comparison.pair.names[comparison.leader]
        return capitalised(f"{leader} is better") if comparison.has_winner else f"Higher for {leader}"
    finding = "Unclear"
    if comparison.interval_excludes_no_effect:
        is_due_to_correction = comparison.difference.effect.p < ALPHA
        finding += " after correction" if is_due_to_correction else " by the stricter test"
    needed = comparison.members_to_settle
    if not needed <= MOST_MEMBERS or comparison.margin.holds(comparison.difference.effect.mean):
        return finding
    whom = "people" if all(side.cohort for side in comparison.pair.sides) else "members"
    return f"{finding} (needs {needed:,.0f} {whom})"
