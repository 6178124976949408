"""How two conditions compare, in words: first on the task as they were trained, and then over the probes."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.by_task import scores_by_task
from wmlab.analysis.chance_wording import describe_worse_than_chance
from wmlab.analysis.comparison import WITHHELD, Comparison
from wmlab.analysis.outcomes import (
    ByOutcome,
    Wording,
    after_negation,
    describe_cautions,
    describe_lead,
    describe_nearest_to_clear,
    describe_widest_gap,
    lead_text,
    leads_in,
    where_text,
)
from wmlab.analysis.phrases import as_sentence, gap_text, numbers_text, place_text, what_would_settle, why_unclear

_MOST_MEASURES = 2  # of the main test; further ones are left to the details


def describe_two_conditions(comparisons: Sequence[Comparison]) -> Wording:
    """Put the comparisons of the only two conditions of a sweep into words."""
    family = [comparison for comparison in comparisons if not comparison.is_repeat]
    with_own_sentence = scores_by_task(family[0].pair.a).values()
    on_main_test = [
        " ".join(filter(None, _describe_main_test(comparison)))
        for comparison in family
        if not comparison.metric.probe and comparison.finding != WITHHELD and comparison.metric not in with_own_sentence
    ]
    probed = ByOutcome.of([comparison for comparison in family if comparison.metric.probe])
    findings = [*on_main_test[:_MOST_MEASURES], *_describe_probes(probed, family)]
    failures = list(_describe_failures(probed.failing, comparisons))
    details = on_main_test[_MOST_MEASURES:]
    if probed.unclear:
        details.append(describe_nearest_to_clear(probed.unclear))
    return Wording(findings, [*details, *describe_cautions(ByOutcome.of(family), family)], failures)


def _describe_main_test(comparison: Comparison) -> Iterator[str]:
    """Give the outcome of one comparison that is at no level of a probe, with all of its numbers."""
    if comparison.is_about_learning and comparison.has_winner:
        leader, follower = (comparison.pair.phrases[side] for side in (comparison.leader, 1 - comparison.leader))
        yield as_sentence(f"{leader} learned more often than {follower} ({gap_text(comparison)})")
        return
    place = place_text(comparison)
    opening = f"{place}," if place else ""
    if comparison.is_clear and not (comparison.has_winner or comparison.both_fail or comparison.is_negligible):
        yield as_sentence(opening, "the two clearly differed:", numbers_text(comparison))
        return
    yield as_sentence(opening, f"{_outcome_text(comparison)}:", numbers_text(comparison))
    if not (comparison.is_clear or comparison.both_fail or comparison.is_negligible or comparison.has_equal_means):
        yield why_unclear(comparison)
        yield what_would_settle(comparison)


def _outcome_text(comparison: Comparison) -> str:
    """Return a clause that says how one comparison came out."""
    if comparison.both_fail:
        return "neither was clearly better than chance"
    if comparison.has_equal_means:
        return "the two had equal means"
    if comparison.is_negligible and comparison.is_clear:
        return "the gap between the two was clear, but too small to matter"
    if comparison.is_negligible:
        return "any gap between the two was too small to matter"
    return lead_text(comparison) if comparison.is_clear else "the two did not clearly differ"


def _describe_probes(probed: ByOutcome, family: Sequence[Comparison]) -> Iterator[str]:
    """Say at which levels each side leads, with its widest gap, and where neither leads."""
    for lead in leads_in(probed.clear):
        yield describe_lead(lead, family)
        yield describe_widest_gap(lead, "The widest of these gaps")
    if probed.negligible:
        yield as_sentence("Any gap was too small to matter", where_text(probed.negligible, family))
    if probed.unclear:
        yield as_sentence("The two did not clearly differ", after_negation(where_text(probed.unclear, family)))


def _describe_failures(failing: Sequence[Comparison], comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Say at which levels neither side beats chance, and then where each is worse than chance."""
    sides = comparisons[0].pair.sides
    repeats = {comparison.metric for comparison in comparisons if comparison.is_repeat}
    if all(comparison.both_are_worse_than_chance for comparison in failing):
        yield from describe_worse_than_chance(sides, left_out=repeats)
        return
    neither = " nor ".join(comparisons[0].pair.phrases)
    where = after_negation(where_text(failing, comparisons))
    yield as_sentence(f"Neither {neither} was clearly better than chance", where)
    yield from describe_worse_than_chance(sides, repeats, just_listed={comparison.metric for comparison in failing})
