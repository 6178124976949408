"""The contrasts along one key among several conditions, in words: which is better where, and how surely."""

from collections.abc import Hashable, Sequence

import numpy as np

from wmlab.analysis.comparison import Comparison
from wmlab.analysis.names import MODEL_KEYS
from wmlab.analysis.outcomes import (
    ByOutcome,
    Wording,
    describe_cautions,
    describe_lead,
    describe_nearest_to_clear,
    describe_widest_gap,
    leads_in,
    side_names,
)
from wmlab.analysis.phrases import as_sentence, context_text, mean_of, place_text
from wmlab.analysis.words import listed, series
from wmlab.store.identity import grouped

# Up to this many pairs, places, cases and leaders are named one by one. Any more are counted or summed up.
_MOST_PAIRS = 3
_MOST_PLACES = 3
_MOST_CASES = 8
_MOST_LEADERS = 4

# A case is the comparisons of a family that share their metric and their context, so that only the key varies.
_Case = list[Comparison]


def describe_family(family: list[Comparison], in_full: bool) -> Wording:
    """Put one family of comparisons into words. `in_full` adds the numbers of the most telling ones."""
    outcomes = ByOutcome.of(family)
    findings = _describe_leaders(outcomes, family) if outcomes.clear else []
    do_leads_tell_all = len(outcomes.clear) == len(family) and len(leads_in(family)) == len(findings) == 1
    if not do_leads_tell_all or family[0].pair.family_labels:
        findings.insert(0, _describe_counts(outcomes, family, in_full))
    if not in_full:  # the first family has said which conditions failed too often to be compared
        outcomes = outcomes._replace(withheld=[each for each in outcomes.withheld if each.pair.obstacle])
    details: list[str] = []
    if outcomes.clear and in_full:
        findings.append(describe_widest_gap(outcomes.clear))
    if outcomes.unclear and in_full:
        (details if outcomes.clear else findings).append(describe_nearest_to_clear(outcomes.unclear))
    return Wording(findings, [*details, *describe_cautions(outcomes, family)])


def _describe_counts(outcomes: ByOutcome, family: Sequence[Comparison], in_full: bool) -> str:
    """Count the comparisons that were tested, by their outcome. `in_full` adds how they are counted."""
    tested = len(family) - len(outcomes.withheld)
    if not tested:
        return ""
    kind = _what_is_compared(family)
    if in_full:
        kind += _how_it_is_counted(family)
    present = [(words, len(comparisons)) for words, comparisons in _with_words(outcomes) if comparisons]
    if len(present) == 1:
        how_many = {1: "The one comparison", 2: "Both comparisons"}.get(tested, f"All {tested:,} comparisons")
        return f"{how_many} {kind} {present[0][0]}."
    counts = listed(f"{count:,} {words}" for words, count in present)
    if outcomes.clear:
        return f"Of {tested:,} comparisons {kind}, {counts}."
    return f"None of the {tested:,} comparisons {kind} favoured either side: {counts}."


def _what_is_compared(family: Sequence[Comparison]) -> str:
    """Say what a family compares, as in "between gatings with 2 layers"."""
    pair = family[0].pair
    text = f"between {pair.a.names.plural(family[0].key)}"
    if pair.family_labels:
        preposition = "for" if set(pair.family_labels) & set(MODEL_KEYS) else "with"
        text += f" {preposition} {pair.a.names.phrase(pair.family_labels)}"
    return text


def _how_it_is_counted(family: Sequence[Comparison]) -> str:
    """Say in parentheses why a family has more comparisons than pairs, if it does."""
    if len({comparison.metric.cell for comparison in family}) > 1:
        return " (counting each level of the task separately)"
    if len({comparison.metric for comparison in family}) > 1:
        return " (counting each measure separately)"
    return ""


def _with_words(outcomes: ByOutcome) -> list[tuple[str, list[Comparison]]]:
    """Return the comparisons of each outcome, after the words that say what they showed."""
    return [
        ("showed a clear gap", outcomes.clear),
        ("ruled out any gap that matters", outcomes.negligible),
        ("gave an unclear result", outcomes.unclear),
        ("found neither side clearly better than chance", outcomes.failing),
    ]


def _describe_leaders(outcomes: ByOutcome, family: Sequence[Comparison]) -> list[str]:
    """Say which side leads which, the commonest lead first. With many pairs, name the best means instead."""
    leads = leads_in(outcomes.clear)
    if len(set(map(side_names, family))) <= _MOST_PAIRS and len(leads) <= _MOST_LEADERS:
        return [describe_lead(lead, family) for lead in leads]
    if any(comparison.pair.has_people for comparison in family):  # people are not ranked
        return []
    return _describe_best_means(outcomes, family)


def _describe_best_means(outcomes: ByOutcome, family: Sequence[Comparison]) -> list[str]:
    """Name the conditions with the best means on the first measure.

    Where a key has many values, only some pairs are tested, so no test can name the best.
    """
    left_out = {*outcomes.failing, *outcomes.withheld}
    scores = [comparison for comparison in family if comparison not in left_out and not comparison.is_about_learning]
    scores = [comparison for comparison in scores if comparison.label == scores[0].label]
    if any(comparison.can_have_winner for comparison in scores):
        scores = [comparison for comparison in scores if comparison.can_have_winner]
    cases = [case for case in grouped(scores, _case_of) if _name_of_best(case)]
    if not cases:
        return []
    adjective = "best" if scores[0].can_have_winner else "highest"
    subject = f"The condition with the {adjective} {mean_of(scores[0].samples[0])}"
    sentences = [as_sentence(subject, "was", _leaders_text(cases))]
    failed_cases = {_case_of(comparison) for comparison in outcomes.failing if comparison.label == scores[0].label}
    if count := len(failed_cases - set(map(_case_of, scores))):
        where = f"the {_kind_of(cases)} at which no condition was clearly better than chance"
        sentences.append(f"That count leaves out {where} ({count} more).")
    if all(_has_one_baseline(case) for case in cases):
        sentences.append(
            "With so many conditions, each was tested only against the first one in which most members learned."
        )
    return sentences


def _case_of(comparison: Comparison) -> Hashable:
    return comparison.metric, context_text(comparison)


def _leaders_text(cases: list[_Case]) -> str:
    """List the conditions that have the best mean in any case, and where. The one that leads most often is first."""
    cases_by_leader = sorted(grouped(cases, _name_of_best), key=len, reverse=True)
    leaders = []
    for cases_led in cases_by_leader[:_MOST_LEADERS]:
        name = _name_of_best(cases_led[0])
        if len(cases) == 1:
            leaders.append(name)
        elif len(cases_led) == len(cases):
            how_many = "both" if len(cases) == 2 else f"all {len(cases)}"
            leaders.append(f"{name} in {how_many} {_kind_of(cases)}")
        elif len(cases_led) <= _MOST_PLACES and len(cases) <= _MOST_CASES:
            leaders.append(f"{name} {listed(place_text(case[0]) for case in cases_led)}")
        elif leaders:
            leaders.append(f"{name} in {len(cases_led)}")
        else:
            leaders.append(f"{name} in {len(cases_led)} of {len(cases)} {_kind_of(cases)}")
    if len(cases_by_leader) > _MOST_LEADERS:
        leaders.append("some other condition in the rest")
    return series(leaders)


def _kind_of(cases: list[_Case]) -> str:
    """Say in the plural what tells the cases apart."""
    has_levels = len({case[0].metric for case in cases}) > 1
    pairs = [case[0].pair for case in cases]
    keys = list(dict.fromkeys(pair.a.names.key(key) for pair in pairs for key in pair.context))
    if not keys:
        return "levels of the task"
    return f"combinations of {listed([*keys, 'level of the task'])}" if has_levels else f"settings of {listed(keys)}"


def _has_one_baseline(case: _Case) -> bool:
    """Say whether a case has several comparisons, which are all against the same condition."""
    return len(case) > 1 and all(comparison.pair.a is case[0].pair.a for comparison in case)


def _name_of_best(case: _Case) -> str:
    """Name the condition with the best mean, or those that tie for it. Return nothing if no mean counts.

    A mean that leaves out failures counts only if it clearly led another.
    """
    means = {}
    for comparison in case:
        for side, sample in enumerate(comparison.samples):
            clearly_leads = comparison.is_clear and comparison.leader == side
            if np.isfinite(sample.mean) and (not sample.left_out or clearly_leads):
                means[comparison.pair.phrases[side]] = sample.mean
    if not means:
        return ""
    best_mean = min(means.values()) if case[0].lower_leads else max(means.values())
    best = [name for name, mean in means.items() if mean == best_mean]
    return best[0] if len(best) == 1 else f"{listed(best, most=3)} (a tie)"
