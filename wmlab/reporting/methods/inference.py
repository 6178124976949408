"""The sentences on the intervals, tests and corrections that a report used, and on no others."""

from collections.abc import Iterator, Sequence

import numpy as np

from wmlab.analysis.comparison import WITHHELD, Comparison
from wmlab.analysis.conditions import Condition
from wmlab.analysis.effects import FactorEffect
from wmlab.analysis.statistics import ALPHA
from wmlab.analysis.words import capitalised, measure_in_sentence, series


def describe_intervals(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say how the means and their intervals were computed."""
    samples = [sample for condition in conditions for sample in condition.samples.values() if len(sample.counted) > 1]
    scales = {sample.measure.scale for sample in samples}
    units = dict.fromkeys("participants" if condition.cohort else "members" for condition in conditions)
    if scales - {"binary"}:
        yield (
            f"Means are given with {1 - ALPHA:.0%} confidence intervals over {series(units, 'or')} (Student's t, "
            "widened for skew by a Cornish–Fisher term)."
        )
    if "binary" in scales:
        yield "Proportions of yes-or-no outcomes have Clopper–Pearson intervals."
    logged = (sample.measure for sample in samples if sample.measure.scale == "log")
    if on_log_scale := dict.fromkeys(f"the {measure_in_sentence(measure)}" for measure in logged):
        verb = "was" if len(on_log_scale) == 1 else "were"
        subject = capitalised(series(on_log_scale))
        yield f"{subject} {verb} analysed on a log scale, so the means are geometric."


def describe_contrasts(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Name the tests that compared conditions, and their correction."""
    tested = [comparison for comparison in comparisons if comparison.finding != WITHHELD]
    if not tested:
        return
    tests = dict.fromkeys(filter(None, map(_test_of, tested)))
    if tests:
        yield f"Conditions were compared by {series(tests)}."
    if any(comparison.is_ratio for comparison in tested):
        yield "Geometric means were compared as ratios."
    if any(map(_has_rank_test, tested)):
        yield (
            "Where members were left out, a Mann–Whitney test ranked them as the worst, and the larger p of the two "
            "tests was used (or that of the ranks alone, if most members of a condition diverged)."
        )
    sizes = sorted({comparison.tests_in_family for comparison in tested})
    if sizes == [1]:
        yield f"Tests were two-sided at α = {ALPHA}, and each was the only one of its family, so none was corrected."
    else:
        size = f"{sizes[0]:,}" if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,}"
        yield (
            f"Tests were two-sided at α = {ALPHA}, and p values (but not intervals) were corrected by Holm's method, "
            f"within each family of tests about one factor ({size} tests)."
        )
    if margins := dict.fromkeys(comparison.margin.words for comparison in tested if comparison.is_negligible):
        yield f"A gap counted as too small to matter if its interval ruled out {', or else '.join(margins)}."
    if withheld := len(comparisons) - len(tested):
        yield f"Of {len(comparisons):,} comparisons, {withheld:,} could not be tested (contrasts.csv says why)."


def describe_effects(effects: Sequence[FactorEffect]) -> Iterator[str]:
    """Name the tests of the factors that varied within members."""
    if not effects:
        return
    tests = series(dict.fromkeys(map(_test_of_effect, sorted(effects, key=lambda effect: len(effect.designs)))))
    yield f"Factors that varied within individuals were tested by {tests}, with Holm's correction for each measure."
    if not all(effect.is_on_own_scale for effect in effects):
        yield "Unless some values were negative or near zero, these tests were run on both a linear and a log scale."


def _test_of(comparison: Comparison) -> str:
    """Name the test of a comparison's means, or nothing if none was needed or the ranks alone decided."""
    first, second = (sample.by_member().to_numpy(float) for sample in comparison.samples)
    if any(sample.mostly_diverged for sample in comparison.samples) and _has_rank_test(comparison):
        return ""
    is_binary = comparison.samples[0].measure.scale == "binary"
    if not is_binary and np.array_equal(first, second):  # there was nothing to test
        return ""
    if comparison.pair.is_paired:
        if is_binary:
            return "McNemar's exact test (for paired yes-or-no outcomes)"
        has_variance = np.ptp(first / second if comparison.is_ratio else first - second) > 0
        return "paired t tests" if has_variance else "the sign test (where every participant had the same difference)"
    if is_binary:
        what = "the proportions that learned" if comparison.is_about_learning else "yes-or-no outcomes"
        return f"Fisher's exact test with Newcombe's interval (for {what})"
    has_variance = np.ptp(first) > 0 or np.ptp(second) > 0
    return "Welch's t tests" if has_variance else "an exact permutation test (where neither side varied)"


def _has_rank_test(comparison: Comparison) -> bool:
    any_left_out = any(sample.left_out for sample in comparison.samples)
    return any_left_out and bool(comparison.samples[0].measure.better) and not comparison.pair.is_paired


def _test_of_effect(effect: FactorEffect) -> str:
    is_of_one_group = len(effect.designs) == 1
    if effect.compared is None and is_of_one_group:
        return "repeated-measures F tests with the Greenhouse–Geisser correction"
    if effect.compared is None or len(effect.designs) > 2:
        return "the ANOVA-type statistic of Brunner, Dette and Munk (across groups)"
    return "one-sample t tests of contrast scores" if is_of_one_group else "Welch's t tests of contrast scores"
