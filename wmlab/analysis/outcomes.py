"""The comparisons of one family sorted by their outcome, and the sentences that any family may need."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from wmlab.analysis.comparison import WITHHELD, Comparison
from wmlab.analysis.phrases import (
    as_sentence,
    context_text,
    numbers_text,
    place_text,
    places_text,
    what_would_settle,
    why_unclear,
)
from wmlab.analysis.words import listed, measure_in_sentence
from wmlab.store.identity import grouped

_MOST_PLACES = 12  # more levels than this are counted, and not listed
_MOST_PLACES_IN_CONTEXTS = 6
_MOST_TASKS = 3


class Wording(NamedTuple):
    """Sentences for the two paragraphs that open the answer, and lines to follow those."""

    findings: list[str]
    details: list[str]
    failures: Sequence[str] = ()  # where nobody beat chance, for the second paragraph


class ByOutcome(NamedTuple):
    """Some comparisons, each under the one outcome that the answer gives for it."""

    clear: list[Comparison]
    negligible: list[Comparison]
    unclear: list[Comparison]
    failing: list[Comparison]  # neither side is clearly better than chance
    withheld: list[Comparison]

    @classmethod
    def of(cls, comparisons: Sequence[Comparison]) -> Self:
        """Sort the comparisons."""
        outcomes = cls([], [], [], [], [])
        for comparison in comparisons:
            if comparison.finding == WITHHELD:
                outcomes.withheld.append(comparison)
            elif comparison.both_fail:
                outcomes.failing.append(comparison)
            elif comparison.is_negligible:
                outcomes.negligible.append(comparison)
            elif comparison.is_clear:
                outcomes.clear.append(comparison)
            else:
                outcomes.unclear.append(comparison)
        return outcomes


def side_names(comparison: Comparison) -> frozenset[str]:
    """Return something that is equal for comparisons between the same two names, in any context."""
    return frozenset(comparison.pair.names)


def leads_in(clear: Sequence[Comparison]) -> list[list[Comparison]]:
    """Group the comparisons in which the same side leads the same other in the same sense, the commonest lead first."""

    def identity(comparison: Comparison) -> tuple[str, ...]:
        names = comparison.pair.names
        return names[comparison.leader], *names, "" if comparison.has_winner else comparison.label

    return sorted(grouped(clear, identity), key=len, reverse=True)


def lead_text(comparison: Comparison) -> str:
    """Say that one side did better than the other, or where neither can be called better, that it was higher."""
    leader, follower = (comparison.pair.phrases[side] for side in (comparison.leader, 1 - comparison.leader))
    if comparison.has_winner:
        return f"{leader} did better than {follower}"
    return f"the {measure_in_sentence(comparison.samples[0].measure)} was higher for {leader} than for {follower}"


def describe_lead(lead: Sequence[Comparison], family: Sequence[Comparison]) -> str:
    """Say that one side leads the other, and where. The same side leads in all of these comparisons."""
    where = where_text(lead, family, may_name_measures=lead[0].has_winner)
    are_all_clear_gaps = len(lead) == len(ByOutcome.of(family).clear) < len(family)
    if are_all_clear_gaps and where.endswith(" comparisons"):  # "in 5 of 10 comparisons" would sound like a draw
        where = "wherever the gap was clear"
    return as_sentence(lead_text(lead[0]), where)


def where_text(subset: Sequence[Comparison], family: Sequence[Comparison], may_name_measures: bool = True) -> str:
    """Say which these comparisons are, out of all between the same two names. Many are counted, and not listed."""
    whole = [comparison for comparison in family if side_names(comparison) == side_names(subset[0])]
    by_context = grouped(subset, context_text)
    has_contexts = bool(subset[0].pair.context)
    is_only_comparison = len(whole) == 1 and not subset[0].metric.probe
    if len(subset) == len(whole) and (has_contexts or is_only_comparison):
        return {1: "", 2: "in both comparisons"}.get(len(whole), f"in all {len(whole)} comparisons")
    items_to_list = sum(len({each.metric.cell for each in group}) + len(group[0].pair.context) for group in by_context)
    if items_to_list > (_MOST_PLACES_IN_CONTEXTS if has_contexts else _MOST_PLACES):
        if not may_name_measures:  # only one measure is spoken of, so comparisons of others do not count
            whole = [comparison for comparison in whole if comparison.label == subset[0].label]
        return f"in {'all' if len(subset) == len(whole) else f'{len(subset)} of'} {len(whole)} comparisons"
    names_measures = may_name_measures and len({comparison.label for comparison in whole}) > 1
    places = []
    for group in by_context:
        levels = places_text([comparison.metric for comparison in group], group[0].pair.sides, names_measures)
        context = context_text(group[0])
        places.append(f"{context} ({levels})" if context and levels else context or levels)
    return listed(places)


def after_negation(where: str) -> str:
    """Reword a phrase of `where_text` to follow a negation, where "all" becomes "any" and "both" "either"."""
    return where.replace("in all ", "in any of ").replace("in both comparisons", "in either comparison")


def describe_widest_gap(clear: Sequence[Comparison], subject: str = "The widest clear gap") -> str:
    """Give the numbers of the widest gap on the commonest measure, as gaps on different measures cannot be compared."""
    on_commonest_measure = max(grouped(clear, lambda comparison: comparison.metric.metric), key=len)
    widest = max(on_commonest_measure, key=_size_of_gap)
    return _single_out(subject, widest) if len(clear) > 1 else as_sentence(numbers_text(widest))


def _size_of_gap(comparison: Comparison) -> float:
    """Return the effect's size, or zero where the ranks alone decided."""
    effect = comparison.difference.effect.mean
    signed_size = np.log(effect) if comparison.is_ratio else effect
    return float(np.nan_to_num(abs(signed_size)))


def describe_nearest_to_clear(unclear: Sequence[Comparison]) -> str:
    """Give the numbers of the unclear comparison with the smallest p, and the members that it would need."""
    nearest = min(unclear, key=lambda comparison: comparison.difference.effect.p)
    if nearest.has_equal_means:
        return ""
    measures = listed(dict.fromkeys(f"the {measure_in_sentence(each.samples[0].measure)}" for each in unclear))
    subject = f"Of the unclear gaps in {measures}, the closest call" if len(unclear) > 1 else "The one unclear gap"
    return " ".join(filter(None, [_single_out(subject, nearest), why_unclear(nearest), what_would_settle(nearest)]))


def _single_out(subject: str, comparison: Comparison) -> str:
    """Give the numbers of one comparison of several, as in "The widest clear gap was at 9 items: …"."""
    place = place_text(comparison)
    if place.startswith("overall"):
        place = f"on the task {place}"
    place = place or f"between {' and '.join(comparison.pair.phrases)}"
    return as_sentence(f"{subject} was {place}:", numbers_text(comparison))


def describe_cautions(outcomes: ByOutcome, family: Sequence[Comparison]) -> Iterator[str]:
    """Yield lines on what is not compared, on what is not ranked, and on what "too small to matter" means."""
    if outcomes.withheld:
        yield _describe_withheld(outcomes.withheld, family)
    if any(_has_unequal_tests(comparison) for comparison in outcomes.clear):
        yield "If two conditions were tested on different versions of the task, a higher score is not called better."
    if margins := dict.fromkeys(comparison.margin.words for comparison in outcomes.negligible):
        yield f"A gap is called too small to matter if its 95% interval rules out {', or else '.join(margins)}."


def _describe_withheld(all_withheld: Sequence[Comparison], family: Sequence[Comparison]) -> str:
    """Say why the first pair with a withheld comparison is not compared, and count the other such pairs."""
    withheld, *of_other_pairs = grouped(all_withheld, side_names)
    first, second = withheld[0].pair.phrases
    by_task = grouped(withheld, _task_of)
    sentences = []
    for of_task in by_task[:_MOST_TASKS]:
        subject = (
            f"There is no verdict on {first} against {second} {after_negation(where_text(of_task, family))}".strip()
        )
        sentences.append(as_sentence(f"{subject}:", of_task[0].reason_to_withhold(of_task[0].pair.phrases)))
    if len(by_task) > _MOST_TASKS:
        sentences.append(f"The table of contrasts has the reasons for all {len(by_task)} such tasks.")
    if of_other_pairs:
        sentences.append(f"The table of contrasts gives the reasons for all {len(of_other_pairs) + 1} such pairs.")
    return " ".join(sentences)


def _task_of(comparison: Comparison) -> str:
    """Return which of a network's several tasks the comparison is about, or nothing."""
    return comparison.pair.a.judged_for(comparison.samples[0].measure).judged_on


def _has_unequal_tests(comparison: Comparison) -> bool:
    """Say whether two models would be ranked, if only they had met the same task settings."""
    are_models = not any(side.cohort for side in comparison.pair.sides)
    return are_models and not comparison.is_same_test and bool(comparison.samples[0].measure.better)
