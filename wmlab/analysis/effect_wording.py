"""Main effects and interactions in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from wmlab.analysis.designs import Design
from wmlab.analysis.effects import FactorEffect, MeasureEffects, cells_text
from wmlab.analysis.outcomes import Wording
from wmlab.analysis.phrases import p_text
from wmlab.analysis.summary import listed, number
from wmlab.analysis.words import measure_in_sentence
from wmlab.store.identity import grouped

_MOST_MEASURES = 2  # further measures are left to the table
_MOST_LEADING_TERMS = 4
_MOST_NAMED = 3  # more groups than this, or pairs of groups, are counted
_AFTER_CORRECTION = " after correction for the other tests"


def describe_effects(tested: Sequence[MeasureEffects]) -> list[str]:
    """Return a line for each term of the measures that belong in the answer, and one on how they were tested."""
    wording = wording_of_effects(tested)
    return list(filter(None, [*wording.findings, *wording.details]))


def wording_of_effects(tested: Sequence[MeasureEffects]) -> Wording:
    """Describe each term of the measures that belong in the answer, and say how they were tested.

    The first measure leads: of people its first few terms, and of models the interaction that their task is run for.
    """
    wording = Wording([], [])
    asked_for = [of_measure for of_measure in tested if of_measure.is_asked_for]
    for of_measure in asked_for[:_MOST_MEASURES]:
        on_own_scale = [effect for effect in of_measure.effects if effect.is_on_own_scale]
        by_term = grouped(filter(_is_worded, on_own_scale), lambda effect: effect.term)
        leading_terms = _MOST_LEADING_TERMS
        if not any(design.group.cohort for design in of_measure.designs):
            by_term.sort(key=lambda of_term: -len(of_term[0].term))
            leading_terms = 1
        for index, of_term in enumerate(by_term):
            sentences = _describe_term(of_term, of_measure) if of_term[0].term else _describe_groups(of_term)
            leads = of_measure is asked_for[0] and index < leading_terms
            (wording.findings if leads else wording.details).append(" ".join(sentences))
        wording.details.append(" ".join(_describe_method(on_own_scale, of_measure)))
    return wording


def _is_worded(effect: FactorEffect) -> bool:
    """Say whether the answer states a test.

    It leaves the overall means of models to the contrasts, which rank them. Where groups are tested together, it leaves
    each one's own tests to the table.
    """
    if effect.groups.is_part:
        return False
    return bool(effect.term) or all(design.group.cohort for design in effect.designs)


def _describe_groups(between_groups: list[FactorEffect]) -> Iterator[str]:
    """Say whether groups of people differ in their mean over all cells."""
    first = between_groups[0]
    factors = listed(map(first.design.group.names.key, first.design.varying_factors))
    measure = measure_in_sentence(first.design.measure)
    yield from _describe_differences(f"Averaged over {factors}, the {measure}", between_groups)


def _describe_term(of_term: list[FactorEffect], of_measure: MeasureEffects) -> Iterator[str]:
    """Yield sentences on whether one term is clear in each group, how large it is, and whether the groups differ."""
    tests = [effect for effect in of_term if not effect.is_follow_up]
    in_groups = [effect for effect in tests if not effect.pair]
    between_groups = [effect for effect in tests if effect.pair]
    if not in_groups:
        yield from _describe_differences(_subject(tests[0]), between_groups)
        return
    first = in_groups[0]
    is_alone = len(in_groups) == 1
    if is_alone and first.compared:
        whom = "" if len(of_measure.designs) == 1 else f" {_whom_text(first)}"
        yield f"{_subject(first)} was {_finding(first)}{whom}: {_contrast_clause(first)}."
    else:
        yield f"{_subject(first)} was {_verdicts_text(in_groups, is_alone=len(of_measure.designs) == 1)}."
    follow_ups = [effect for effect in of_term if effect.is_follow_up and effect.designs == first.designs]
    if is_alone and first.is_clear and follow_ups:
        yield f"For example, {_contrast_clause(max(follow_ups, key=_size))}."
    elif first.compared and not is_alone:
        yield f"Each of these numbers is {_contrast_in_words(first)}."
    subject = "This interaction" if len(first.term) > 1 else f"The effect of {first.names.key(first.term[0])}"
    yield from _describe_differences(subject, between_groups)
    if len(first.term) > 1:
        yield from _describe_other_scale(tests, of_measure)


def _describe_differences(subject: str, between_groups: list[FactorEffect]) -> Iterator[str]:
    """Say between which groups the subject differs. Of many pairs, count the clear ones, and give the clearest."""
    if len(between_groups) > _MOST_NAMED:
        clear = [effect for effect in between_groups if effect.is_clear]
        yield f"{subject} clearly differed in {len(clear)} of {len(between_groups)} pairs of conditions."
        between_groups = sorted(clear, key=lambda effect: effect.p)[:1]
        subject = "Above all, it"
    for effect in between_groups:
        verb = "clearly differed" if effect.is_clear else "did not clearly differ"
        size = ""
        if effect.compared is not None:
            size = "the first over the second is " if effect.is_log else "the first minus the second is "
        caveat = _AFTER_CORRECTION if effect.is_lost_to_correction else ""
        yield f"{subject} {verb} {_whom_text(effect)}{caveat} ({size}{_evidence(effect)})."
        subject = "It"


def _subject(effect: FactorEffect) -> str:
    """Name a term, as in "The interaction of A and B in the absolute error"."""
    factors = listed(map(effect.names.key, effect.term))
    measure = measure_in_sentence(effect.design.measure)
    if len(effect.term) == 1:
        return f"The effect of {factors} on the {measure}"
    return f"The interaction of {factors} in the {measure}"


def _finding(effect: FactorEffect) -> str:
    """Say whether a test is clear, and if only the correction keeps it from being so."""
    return effect.finding + (_AFTER_CORRECTION if effect.is_lost_to_correction else "")


def _verdicts_text(tests: list[FactorEffect], is_alone: bool) -> str:
    """Say of each test whether it is clear, with its numbers. Many tests are counted."""
    if len(tests) > _MOST_NAMED:
        clear = [effect for effect in tests if effect.is_clear]
        text = f"clear in {len(clear)} of {len(tests)} conditions"
        if clear:
            clearest = min(clear, key=lambda effect: effect.p)
            text += f", and clearest {_whom_text(clearest)} ({_evidence(clearest)})"
        return text
    verdicts = []
    for effect in tests:
        whom = "" if is_alone else f" {_whom_text(effect)}"
        verdicts.append(f"{_finding(effect)}{whom} ({_evidence(effect)})")
    return listed(verdicts)


def _whom_text(effect: FactorEffect) -> str:
    """Say which group a test is about, as in "for A", or which two, as in "between A and B"."""
    if effect.is_over_groups:
        return "across the groups"
    if not effect.pair:
        return f"for {effect.design.group.phrase}"
    context = f" with {effect.pair.a.names.phrase(effect.pair.context)}" if effect.pair.context else ""
    return f"between {' and '.join(effect.pair.phrases)}{context}"


def _evidence(effect: FactorEffect) -> str:
    """Give a contrast's size with its interval, or else the F ratio, and then the corrected p."""
    if effect.compared is None:
        return f"{effect.f_text}, {p_text(effect.p_holm)}"
    mean, low, high, _, _ = effect.estimate
    text = f"a factor of {number(mean)}" if effect.is_log else number(mean)
    if np.isfinite(low):
        text += f", 95% interval {number(low)} to {number(high)}"
    return f"{text}, {p_text(effect.p_holm)}"


def _compared_levels(effect: FactorEffect) -> list[tuple[str, str]]:
    """Return in words the two levels that a contrast compares of each factor. The second is the baseline."""
    return [
        (effect.names.phrase({factor: level}), effect.names.phrase({factor: baseline}))
        for factor, (level, baseline) in (effect.compared or {}).items()
    ]


def _quantity(levels: Sequence[tuple[str, str]], is_log: bool) -> str:
    """Name what these pairs of levels make of the mean, as in "the mean at A=2 minus the mean at A=1"."""
    if not levels:
        return "the mean"
    *earlier, (level, baseline) = levels
    operation = "over" if is_log else "minus"
    if not earlier:
        return f"the mean at {level} {operation} the mean at {baseline}"
    return f"{_named_quantity(earlier, is_log)} at {level}, {operation} the same at {baseline}"


def _named_quantity(levels: Sequence[tuple[str, str]], is_log: bool) -> str:
    """Name the same as `_quantity`, as a subject for further words."""
    if len(levels) == 1:
        level, baseline = levels[0]
        return f"the ratio of {level} to {baseline}" if is_log else f"the difference of {level} minus {baseline}"
    return f"({_quantity(levels, is_log)})" if levels else "the mean"


def _contrast_in_words(effect: FactorEffect) -> str:
    """Say what a contrast's number is."""
    return _quantity(_compared_levels(effect), effect.is_log)


def _contrast_clause(effect: FactorEffect) -> str:
    """State a contrast with its direction, as in "the mean was 3 higher at A=2 than at A=1 (95% interval …)"."""
    *earlier, (higher, lower) = _compared_levels(effect)
    mean, low, high, _, _ = effect.estimate
    if len(earlier) == 1 and _is_first_difference_negative(effect):  # a reader expects a positive one
        earlier = [(earlier[0][1], earlier[0][0])]
        mean, low, high = _turned(mean, low, high, effect.is_log)
    if mean < (1 if effect.is_log else 0):
        higher, lower = lower, higher
        mean, low, high = _turned(mean, low, high, effect.is_log)
    size = (
        f"{number(mean)} times as high at {higher} as" if effect.is_log else f"{number(mean)} higher at {higher} than"
    )
    interval = f"95% interval {number(low)} to {number(high)}, " if np.isfinite(low) else ""
    return f"{_named_quantity(earlier, effect.is_log)} was {size} at {lower} ({interval}{p_text(effect.p_holm)})"


def _turned(mean: float, low: float, high: float, is_log: bool) -> tuple[float, float, float]:
    """Return a contrast and the ends of its interval with the two levels swapped."""
    return (1 / mean, 1 / high, 1 / low) if is_log else (-mean, -high, -low)


def _is_first_difference_negative(effect: FactorEffect) -> bool:
    """Say whether the level that a contrast has of its first factor lies, on average, below that factor's baseline."""
    factor, levels = next(iter((effect.compared or {}).items()))
    place = effect.design.factors.index(factor)
    cells = [item for design in effect.designs for item in design.samples.items()]
    at_level, at_baseline = (sum(sample.mean for cell, sample in cells if cell[place] == level) for level in levels)
    return at_level < at_baseline


def _describe_other_scale(tests: list[FactorEffect], of_measure: MeasureEffects) -> Iterator[str]:
    """Say where an interaction's finding changes on the other scale, or that a clear one holds there."""
    twins = [(effect, twin) for effect in tests if (twin := of_measure.on_other_scale(effect))]
    if not twins:
        return
    opening = f"On a {twins[0][1].scale_name} scale"
    changed = [twin for effect, twin in twins if twin.is_clear != effect.is_clear]
    if in_groups := [twin for twin in changed if not twin.pair]:
        yield f"{opening} the interaction was {_verdicts_text(in_groups, is_alone=len(of_measure.designs) == 1)}."
    yield from _describe_differences(
        f"{opening} the interaction", [twin for twin in changed if twin.pair][:_MOST_NAMED]
    )
    if not changed and len(twins) == len(tests) and any(effect.is_clear for effect in tests):
        yield f"{opening} the findings on this interaction were the same."


def _describe_method(effects: list[FactorEffect], of_measure: MeasureEffects) -> Iterator[str]:
    """Say on which scale the terms were tested, and what they leave out."""
    designs = list(dict.fromkeys(effect.design for effect in effects if len(effect.designs) == 1))
    if not designs:
        return
    names = effects[0].names
    whom = "person" if all(design.group.cohort for design in designs) else "member"
    yield f"These effects are tested on the differences within each {whom}, on a {effects[0].scale_name} scale."
    as_run = {id(design.group): design for design in of_measure.designs}
    cut = [design for design in designs if len(design.samples) < len(as_run[id(design.group)].samples)]
    for text in list(dict.fromkeys(cells_text(design, names) for design in cut))[:_MOST_NAMED]:
        yield f"Not all combinations of levels can be compared, so the tests are over {text}."
    cells_in_groups = {id(design.group): cells_text(design, names) for design in designs}
    compared = dict.fromkeys(design for effect in effects if len(effect.designs) > 1 for design in effect.designs)
    shared_cells = [
        cells_text(design, names)
        for design in compared
        if cells_text(design, names) != cells_in_groups.get(id(design.group))
    ]
    for text in list(dict.fromkeys(shared_cells))[:_MOST_NAMED]:
        yield f"Tests of several groups are over the levels that all of them had: {text}."
    yield from _describe_lacking(designs, are_several=len(of_measure.designs) > 1)


def _describe_lacking(designs: list[Design], are_several: bool) -> Iterator[str]:
    """Say who is left out for lack of a value in some cell."""
    for design in [design for design in designs if design.lacking][:_MOST_NAMED]:
        scope = f" for {design.group.phrase}" if are_several else ""
        out_of = f"{len(design.matrix)} of {len(design.matrix) + len(design.lacking)}"
        if design.group.cohort:
            yield f"The tests are over {out_of} people{scope}, as a value is missing for {listed(design.lacking)}."
        else:
            yield f"The tests are over {out_of} members{scope}, as the others failed or lack a value."


def _size(effect: FactorEffect) -> float:
    """Return how far a contrast is from no effect."""
    return abs(np.log(effect.estimate.mean) if effect.is_log else effect.estimate.mean)
