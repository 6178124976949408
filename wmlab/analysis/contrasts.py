"""Effects between conditions, each with its own interval and p, and findings corrected within a family."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from wmlab.analysis import statistics
from wmlab.analysis.comparison import WITHHELD, Comparison
from wmlab.analysis.conditions import LEARNED, Condition
from wmlab.analysis.contrast_table import verdict_text
from wmlab.analysis.pairing import by_identity, complete_and_lacking
from wmlab.analysis.pairs import Pair, free_keys, pairs_along
from wmlab.analysis.samples import Metric, Sample, difference, paired_difference
from wmlab.analysis.summary import estimate_as_columns
from wmlab.store.identity import grouped, identity_of_test

_COLUMNS = [
    *("key", "a", "b", "given", "metric", "probe", "level"),
    *("mean_a", "mean_b", "kind", "effect", "low", "high", "n", "p", "p_holm"),
    *("finding", "better", "members_to_settle", "includes", "family", "withheld"),
    *("chance_a", "chance_b", "diverged_a", "diverged_b", "no_winner"),
    *("at", "paired", "lacking", "negligible", "verdict"),
]
_SIDES = ("a", "b")


def comparisons(conditions: Sequence[Condition]) -> list[Comparison]:
    """Compare the conditions that differ in one key. Each key's comparisons are corrected as one family."""
    keys = free_keys(conditions)
    return [comparison for key in keys for comparison in _compare_along(key, pairs_along(key, conditions, keys))]


def contrast(a: Condition, b: Condition) -> pd.DataFrame:
    """Compare any two conditions as a family of their own, and return rows like those of `contrasts.csv`."""
    return as_table(_compare_along("this pair", [Pair(a, b, context={})]))


def as_table(compared: Sequence[Comparison]) -> pd.DataFrame:
    """Return the table of `contrasts.csv`, which has a row for each comparison."""
    table = pd.DataFrame([_row(comparison) for comparison in compared], columns=_COLUMNS)
    return table.astype({"chance_a": float, "chance_b": float, "paired": bool, "negligible": bool})


def _compare_along(key: str, pairs: Sequence[Pair]) -> list[Comparison]:
    """Compare each pair on each measure. The headlines form one family, and each further measure forms another."""
    uncorrected = [comparison for pair in pairs for comparison in _compare_pair(key, pair)]
    uncorrected.sort(key=lambda comparison: not comparison.is_headline)
    return [comparison for family in grouped(uncorrected, _family_name) for comparison in _corrected(family)]


def _family_name(comparison: Comparison) -> str:
    return comparison.key if comparison.is_headline else f"{comparison.key}: {comparison.metric.metric}"


def _corrected(uncorrected: Sequence[Comparison]) -> list[Comparison]:
    """Correct the tests of one family together, by Holm's method.

    A comparison that is withheld is no test, and comparisons of the very same numbers count as one test.
    """
    first_of_test: dict[Hashable, Comparison] = {}
    for comparison in uncorrected:
        if not comparison.reason_to_withhold():
            first_of_test.setdefault(_test_identity(comparison), comparison)
    corrected_p = statistics.holm([comparison.difference.effect.p for comparison in first_of_test.values()])
    p_of_test = dict(zip(first_of_test, corrected_p.tolist(), strict=True))
    unclear_tests = int((corrected_p >= statistics.ALPHA).sum())

    def correct(comparison: Comparison) -> Comparison:
        if comparison.reason_to_withhold():
            return replace(comparison, tests_in_family=len(p_of_test))
        test = _test_identity(comparison)
        is_unclear = p_of_test[test] >= statistics.ALPHA
        return replace(
            comparison,
            p_holm=p_of_test[test],
            tests_in_family=len(p_of_test),
            is_repeat=first_of_test[test] is not comparison,
            members_to_settle=_members_to_settle(comparison, unclear_tests) if is_unclear else np.nan,
        )

    return [correct(comparison) for comparison in uncorrected]


def _compare_pair(key: str, pair: Pair) -> Iterator[Comparison]:
    """Compare a pair on its measures, and on the share that learned where that is telling."""
    a, b = pair.sides
    compared = _shared_samples(pair)
    headlines = [first for _, (first, second) in compared if first.measure.headline or second.measure.headline]
    is_among_learned = any(sample.includes == "learned" for sample in headlines)
    is_learning_telling = a.any_failed or b.any_failed or is_among_learned or not headlines
    if is_learning_telling and a.was_trained and b.was_trained:
        before_the_probes = sum(not metric.probe for metric, _ in compared)
        compared.insert(before_the_probes, (Metric(LEARNED.name), (a.share_learned, b.share_learned)))
    is_same_test = cache(partial(_is_same_test, pair))
    for metric, (first, second) in compared:
        probe = metric.probe if first.measure.table == "probe" else ""
        is_same = is_same_test(probe, metric.metric)
        if not pair.is_paired:
            yield Comparison(key, pair, metric, (first, second), difference(first, second), is_same)
            continue
        first, second = by_identity(first, a), by_identity(second, b)
        complete, lacking = complete_and_lacking([first, second])
        samples = first.among(complete), second.among(complete)
        yield Comparison(key, pair, metric, samples, paired_difference(*samples), is_same, lacking)


def _is_same_test(pair: Pair, probe: str, metric: str) -> bool:
    """Say whether both sides are models that met the same trials, so that one of them may be called better."""
    a, b = pair.sides
    if pair.has_people or a.cohort != b.cohort:
        return False
    return identity_of_test(a.jobs[0], probe, metric) == identity_of_test(b.jobs[0], probe, metric)


def _shared_samples(pair: Pair) -> list[tuple[Metric, tuple[Sample, Sample]]]:
    """Return each metric that both sides have, with its two samples, if either is a headline or has `within`."""
    shared = []
    for metric, first in pair.a.samples.items():
        second = pair.b.samples.get(metric)
        if second is not None and any(sample.measure.headline or sample.measure.within for sample in (first, second)):
            shared.append((metric, (first, second)))
    return shared


def _test_identity(comparison: Comparison) -> Hashable:
    """Return something that is equal for two comparisons that test the very same numbers."""
    first, second = comparison.samples
    return id(comparison.pair), first.measure.scale, first.array.tobytes(), second.array.tobytes()


def _members_to_settle(comparison: Comparison, unclear_tests: int) -> float:
    """Estimate how many members each condition would need to make an unclear finding clear.

    The count includes the members that will fail, and is rounded up to two significant digits.
    """
    first, second = comparison.samples
    if np.isnan(comparison.difference.effect.mean):
        return np.nan
    share_counted = min(np.isfinite(sample.array).sum() / len(sample.values) for sample in (first, second))
    alpha = statistics.ALPHA / unclear_tests
    count_needed = statistics.pairs_needed if comparison.pair.is_paired else statistics.members_needed
    needed = count_needed(first.array, second.array, first.measure.scale, alpha) / share_counted
    members_so_far = min(len(first.values), len(second.values))
    needed = max(needed, members_so_far + 1)
    if not np.isfinite(needed):
        return np.nan
    rounding_step = 10 ** max(int(np.log10(needed)) - 1, 0)
    return np.ceil(needed / rounding_step) * rounding_step


def _row(comparison: Comparison) -> dict[str, Any]:
    """Return a comparison's row of `contrasts.csv`. A comparison that is withheld shows no effect."""
    effect = comparison.difference.effect
    if comparison.finding == WITHHELD:
        effect = statistics.Effect(np.nan, np.nan, np.nan, effect.n, np.nan)
    row = comparison.pair.row_heading | comparison.metric.as_columns() | estimate_as_columns(effect, mean="effect")
    for side, sample in zip(_SIDES, comparison.samples, strict=True):
        row |= {f"mean_{side}": sample.mean, f"chance_{side}": sample.chance, f"diverged_{side}": sample.diverged}
    tests = "test" if comparison.tests_in_family == 1 else "tests"
    return row | {
        "kind": "a / b" if comparison.is_ratio else "a − b",
        "p": effect.p,
        "p_holm": comparison.p_holm,
        "finding": comparison.finding,
        "better": row[_SIDES[comparison.leader]] if comparison.has_winner else "",
        "members_to_settle": comparison.members_to_settle,
        "includes": _included_members(comparison),
        "family": f"{_family_name(comparison)} ({comparison.tests_in_family} {tests})",
        "withheld": comparison.reason_to_withhold(),
        "no_winner": _reason_for_no_winner(comparison),
        "paired": comparison.pair.is_paired,
        "lacking": ", ".join(comparison.lacking),
        "negligible": comparison.is_negligible,
        "verdict": verdict_text(comparison),
    }


def _included_members(comparison: Comparison) -> str:
    """Name the members that the means are over, going by the side that is more selective."""
    if comparison.pair.is_paired:
        return "paired"
    if comparison.pair.a.cohort and comparison.pair.b.cohort:
        return "all"
    if comparison.samples[0].measure.among == "learned":
        return "learned"
    return next((sample.includes for sample in comparison.samples if sample.includes != "all"), "all")


def _reason_for_no_winner(comparison: Comparison) -> str:
    """Say why neither side would be called better even if they clearly differed. Return nothing otherwise."""
    if comparison.pair.has_people:
        return "people are not ranked"
    if not comparison.is_same_test:
        return "they were tested on different task settings"
    return "neither is clearly better than chance" if comparison.both_fail else ""
