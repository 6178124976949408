"""The contrasts along one key, in words: which condition is better where, by how much and how surely."""

from collections.abc import Iterator

import numpy as np

from wmlab.analysis.by_task import scores_by_task
from wmlab.analysis.comparison import UNCLEAR, WITHHELD, Comparison
from wmlab.analysis.phrases import context_text, measures_and_levels_text, members_needed_text, numbers_text, place_text
from wmlab.analysis.summary import listed
from wmlab.store.identity import grouped

# Up to this many pairs, places, cases and leaders are named one by one. Any more are counted or summed up.
_MOST_PAIRS = 3
_MOST_PLACES = 3
_MOST_CASES = 8
_MOST_LEADERS = 4

# A case is the comparisons of a family that share their metric and their context, so that only the key varies.
_Case = list[Comparison]


def describe_family(family: list[Comparison], in_full: bool) -> list[str]:
    """Put one family of comparisons into lines of text. `in_full` adds the numbers of the most telling ones."""
    pair = family[0].pair
    scope = f"With {pair.a.names.describe(pair.family_labels)}: " if pair.family_labels else ""
    return [scope + line for line in _FamilyWording(family, in_full).lines()]


class _FamilyWording:
    """A family's comparisons, sorted by their outcome, with the wording for each outcome."""

    def __init__(self, family: list[Comparison], in_full: bool) -> None:
        self._family = family
        self._in_full = in_full
        self._by_names = {_side_names(group[0]): group for group in grouped(family, _side_names)}
        self._has_several_pairs = len(self._by_names) > 1
        self._withheld = [comparison for comparison in family if comparison.finding == WITHHELD]
        tested = [comparison for comparison in family if comparison.finding != WITHHELD]
        self._failing = [comparison for comparison in tested if comparison.both_fail]
        self._passing = [comparison for comparison in tested if not comparison.both_fail]
        self._clear = [comparison for comparison in self._passing if comparison.is_clear]
        self._unclear = [comparison for comparison in self._passing if comparison.finding == UNCLEAR]
        if len(grouped(family, lambda comparison: id(comparison.pair))) == 1:
            self._unclear = [comparison for comparison in self._unclear if not _has_own_sentence(comparison)]

    def lines(self) -> Iterator[str]:
        """Yield the clear findings, and then where both sides fail, what is unclear and what is withheld."""
        if self._clear:
            yield from self._describe_clear()
        if any(_has_unequal_tests(comparison) for comparison in self._clear):
            yield "Where two conditions were tested on different task settings, neither is called better."
        if self._failing:
            yield self._describe_failing()
        if self._unclear:
            yield self._describe_unclear()
        if self._withheld:
            yield self._describe_withheld()

    def _describe_clear(self) -> list[str]:
        """Say which side leads which, the commonest lead first. With many pairs, name the best means instead."""
        leads = grouped(self._clear, _lead_identity)
        leads.sort(key=len, reverse=True)
        if self._in_full and not self._has_several_pairs:
            return [f"{self._describe_lead(lead)} {_describe_widest_gap(lead, with_names=False)}" for lead in leads]
        if len(self._by_names) <= _MOST_PAIRS:
            sentences = [self._describe_lead(lead) for lead in leads]
        elif any(comparison.pair.has_people for comparison in self._family):  # people are not ranked
            sentences = [f"{self._count_text(len(self._clear))} {'is' if len(self._clear) == 1 else 'are'} clear."]
        else:
            sentences = _describe_best_means(self._passing)
        if self._in_full:
            sentences.append(_describe_widest_gap(self._clear, with_names=True))
        return [" ".join(sentences)] if sentences else []

    def _describe_lead(self, lead: list[Comparison]) -> str:
        """Say that one side leads the other, and where. The same side leads in all of these comparisons."""
        first = lead[0]
        leader, follower = first.pair.names[first.leader], first.pair.names[1 - first.leader]
        where = self._where(lead)
        names_measure = not first.has_winner and f"“{first.label}”" in where
        return f"{leader} {'is higher than' if names_measure else _verb_of_lead(first)} {follower}{where}."

    def _describe_failing(self) -> str:
        """Say where both sides are worse than chance, and where else neither is clearly better than it."""
        if len(self._by_names) > _MOST_PAIRS:
            return f"In {self._count_text(len(self._failing))}, neither side is clearly better than chance."
        sentences = []
        for failing in grouped(
            self._failing, lambda comparison: (_side_names(comparison), comparison.both_are_worse_than_chance)
        ):
            first, second = failing[0].pair.names
            where = self._where(failing)
            if failing[0].both_are_worse_than_chance:
                sentences.append(f"Both {first} and {second} are worse than chance{where}.")
            else:
                sentences.append(f"Neither {first} nor {second} is clearly better than chance{_after_negation(where)}.")
        return " ".join(sentences)

    def _describe_unclear(self) -> str:
        """Say which comparisons are unclear, or how many. In full, add what would settle the nearest to clear."""
        if self._has_several_pairs:
            count = sum(comparison.finding == UNCLEAR for comparison in self._family)
            text = f"{self._count_text(count)} {'is' if count == 1 else 'are'} unclear."
        else:
            first, second = self._unclear[0].pair.names
            text = f"{first} and {second} do not clearly differ{_after_negation(self._where(self._unclear))}."
        if self._in_full:
            text += f" {_describe_nearest_to_clear(self._unclear)}"
        return text

    def _describe_withheld(self) -> str:
        """Say why the first pair with a withheld comparison is not compared, and count the other such pairs."""
        withheld, *of_other_pairs = grouped(self._withheld, _side_names)
        names = withheld[0].pair.names
        by_task = grouped(withheld, _task_of)
        sentences = []
        for of_task in by_task[:_MOST_PLACES]:
            where = _after_negation(self._where(of_task, may_be_brief=False))
            sentences.append(f"{' and '.join(names)} are not compared{where}: {of_task[0].reason_to_withhold(names)}.")
        if len(by_task) > _MOST_PLACES:
            sentences.append(f"The table of contrasts has the reasons for all {len(by_task)} such tasks.")
        text = " ".join(sentences)
        if of_other_pairs:
            text += f" The table of contrasts gives the reasons for all {len(of_other_pairs) + 1} such pairs."
        return text

    def _count_text(self, count: int) -> str:
        """Put a count beside the number that were tested, as in "3 of the 12 comparisons along gating"."""
        first = self._family[0]
        tested = len(self._family) - len(self._withheld)
        text = f"{count} of the {tested} comparisons along {first.pair.a.names.key(first.key)}"
        return f"{text} that could be tested" if self._withheld else text

    def _where(self, subset: list[Comparison], may_be_brief: bool = True) -> str:
        """Say which these comparisons are, out of all between the same two names. The text starts with a space.

        They are counted, and not listed, if the list would be long. In a family of several pairs the limit is lower,
        unless `may_be_brief` is off.
        """
        whole = self._by_names[_side_names(subset[0])]
        if len(subset) == len(whole):
            return {1: "", 2: " in both comparisons"}.get(len(whole), f" in all {len(whole)} comparisons")
        by_context = grouped(subset, context_text)
        items_to_list = len(subset) + sum(len(group[0].pair.context) for group in by_context)
        is_too_long = bool(subset[0].pair.context) and items_to_list > 2 * _MOST_PLACES
        is_brief = may_be_brief and self._has_several_pairs
        if is_too_long or (is_brief and len(subset) > _MOST_PLACES):
            return f" in {len(subset)} of {len(whole)} comparisons"
        places = [f"{measures_and_levels_text(group, whole)} {context_text(group[0])}".strip() for group in by_context]
        return f" {listed(places)}"


def _task_of(comparison: Comparison) -> str:
    """Return which of a network's several tasks the comparison is about, or nothing."""
    return comparison.pair.a.judged_for(comparison.samples[0].measure).judged_on


def _has_own_sentence(comparison: Comparison) -> bool:
    """Say whether this compares the scores on one of several tasks, which the answer gives task by task."""
    return comparison.metric in scores_by_task(comparison.pair.a).values()


def _has_unequal_tests(comparison: Comparison) -> bool:
    """Say whether two models would be ranked, if only they had met the same task settings."""
    are_models = not any(side.cohort for side in comparison.pair.sides)
    return are_models and not comparison.is_same_test and bool(comparison.samples[0].measure.better)


def _side_names(comparison: Comparison) -> frozenset[str]:
    return frozenset(comparison.pair.names)


def _lead_identity(comparison: Comparison) -> tuple[str, ...]:
    """Return something that is equal for comparisons in which the same side leads the same other, in the same sense."""
    names = comparison.pair.names
    return names[comparison.leader], *names, _verb_of_lead(comparison)


def _verb_of_lead(comparison: Comparison) -> str:
    """Return the words that stand between the leader's name and the other side's."""
    return "is better than" if comparison.has_winner else f"is higher in “{comparison.label}” than"


def _after_negation(where: str) -> str:
    """Reword a phrase of `_where` to follow a negation, where "all" becomes "any" and "both" "either"."""
    return where.replace(" in all ", " in any of ").replace(" in both comparisons", " in either comparison")


def _describe_best_means(tested: list[Comparison]) -> list[str]:
    """Name the conditions with the best means on the first measure.

    Where a key has many values, only some pairs are tested, so no test can name the best.
    """
    scores = [comparison for comparison in tested if not comparison.is_about_learning]
    scores = [comparison for comparison in scores if comparison.label == scores[0].label]
    if any(comparison.can_have_winner for comparison in scores):
        scores = [comparison for comparison in scores if comparison.can_have_winner]
    cases = grouped(scores, lambda comparison: (comparison.metric, context_text(comparison)))
    cases = [case for case in cases if _name_of_best(case)]
    if not cases:
        return []
    adjective = "best" if scores[0].can_have_winner else "highest"
    sentences = [f"The {adjective} mean of “{scores[0].label}” is that of {_leaders_text(cases)}."]
    if all(_has_one_baseline(case) for case in cases):
        sentences.append("Each was tested only against the first value at which most members learned.")
    return sentences


def _leaders_text(cases: list[_Case]) -> str:
    """List the conditions that have the best mean in any case, and where. The one that leads most often is first."""
    cases_by_leader = sorted(grouped(cases, _name_of_best), key=len, reverse=True)
    leaders = []
    for cases_led in cases_by_leader[:_MOST_LEADERS]:
        name = _name_of_best(cases_led[0])
        if len(cases) == 1:
            leaders.append(name)
        elif len(cases_led) <= _MOST_PLACES and len(cases) <= _MOST_CASES:
            leaders.append(f"{name} {listed(place_text(case[0]).strip() for case in cases_led)}")
        else:
            leaders.append(f"{name} in {len(cases_led)} of {len(cases)} cases")
    if len(cases_by_leader) > _MOST_LEADERS:
        leaders.append("and others")
    return "; ".join(leaders)


def _has_one_baseline(case: _Case) -> bool:
    """Say whether a case has several comparisons, which are all against the same condition."""
    return len(case) > 1 and all(comparison.pair.a is case[0].pair.a for comparison in case)


def _name_of_best(case: _Case) -> str:
    """Name the condition with the best mean, or those that tie for it. Return nothing if no mean counts.

    A mean that leaves out failures counts only if it clearly led another.
    """
    means = {}
    for comparison in case:
        pair = comparison.pair
        for side, sample in enumerate(comparison.samples):
            clearly_leads = comparison.is_clear and comparison.leader == side
            if np.isfinite(sample.mean) and (not sample.left_out or clearly_leads):
                name = pair.a.names.describe(pair.unshared_labels(pair.sides[side]))
                means[name] = sample.mean
    if not means:
        return ""
    best_mean = min(means.values()) if case[0].lower_leads else max(means.values())
    best = [name for name, mean in means.items() if mean == best_mean]
    return best[0] if len(best) == 1 else f"{listed(best, most=3)} alike"


def _describe_widest_gap(clear: list[Comparison], with_names: bool) -> str:
    """Give the numbers of the widest gap on the commonest measure, as gaps on different measures cannot be compared."""
    on_commonest_measure = max(grouped(clear, lambda comparison: comparison.metric.metric), key=len)
    widest = max(on_commonest_measure, key=_size_of_gap)
    opening = _single_out("The widest clear gap", widest) if len(clear) > 1 else ""
    return f"{opening}{numbers_text(widest, with_names)}."


def _size_of_gap(comparison: Comparison) -> float:
    """Return the effect's size, or zero where the ranks alone decided."""
    effect = comparison.difference.effect.mean
    signed_size = np.log(effect) if comparison.is_ratio else effect
    return float(np.nan_to_num(abs(signed_size)))


def _describe_nearest_to_clear(unclear: list[Comparison]) -> str:
    """Give the numbers of the comparison that is nearest to clear, and the members that it would need."""
    nearest = min(unclear, key=lambda comparison: np.nan_to_num(comparison.members_to_settle, nan=np.inf))
    if nearest.has_equal_means:
        return "The means are equal."
    opening = _single_out("The closest to a clear difference", nearest) if len(unclear) > 1 else ""
    return f"{opening}{numbers_text(nearest, with_names=True)}.{members_needed_text(nearest)}"


def _single_out(subject: str, comparison: Comparison) -> str:
    """Open a statement about one comparison of several, as in "The widest clear gap is at PROBE=9: "."""
    place = place_text(comparison)
    if place.startswith(" as trained"):
        place = f" on the task{place}"
    return f"{subject} is{place}: " if place else f"{subject}: "
