"""Main effects and interactions in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from wmlab.analysis.designs import Design
from wmlab.analysis.effect_sizes import contrast_clause, contrast_definition, evidence_text, group_lead_text
from wmlab.analysis.effects import FactorEffect, MeasureEffects, cells_text
from wmlab.analysis.outcomes import Wording
from wmlab.analysis.summary import listed
from wmlab.analysis.words import measure_in_sentence
from wmlab.store.identity import grouped

_MOST_MEASURES = 2  # further measures are left to the table
_MOST_LEADING_TERMS = 4  # with more tests than this, the opening only names those that are unclear
_MOST_UNCLEAR_NAMED = 7
_MOST_NAMED = 3  # more groups than this, or pairs of groups, are counted
_AFTER_CORRECTION = " after correction for the other tests"

_Tests = list[FactorEffect]  # tests of one term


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
        is_of_people = any(design.group.cohort for design in of_measure.designs)
        if not is_of_people:
            by_term.sort(key=lambda of_term: -len(of_term[0].term))
        leading: list[_Tests] = []
        further = by_term
        if of_measure is asked_for[0]:
            leading, further = _leading_tests_of_people(by_term) if is_of_people else (by_term[:1], by_term[1:])
        wording.findings.extend(_describe_tests(tests, of_measure) for tests in leading)
        if of_measure is asked_for[0] and is_of_people:
            wording.findings.extend(_name_unclear(further))
        wording.details.extend(_describe_tests(tests, of_measure) for tests in further)
        wording.details.append(" ".join(_describe_method(on_own_scale, of_measure)))
    return wording


def _leading_tests_of_people(by_term: list[_Tests]) -> tuple[list[_Tests], list[_Tests]]:
    """Part the tests into those that open the answer and the others. Of many tests, only clear ones open it."""
    by_question = [tests for of_term in by_term for tests in grouped(of_term, lambda effect: bool(effect.pair))]
    if len(by_question) <= _MOST_LEADING_TERMS:
        return by_term, []
    leading = list(filter(_is_any_clear, by_question))[:_MOST_LEADING_TERMS]
    return leading, [tests for tests in by_question if tests not in leading]


def _is_any_clear(tests: _Tests) -> bool:
    return any(effect.is_clear and not effect.is_follow_up for effect in tests)


def _name_unclear(by_question: list[_Tests]) -> Iterator[str]:
    """Name together, without numbers, the terms whose tests are all unclear."""
    unclear = [tests[0] for tests in by_question if not _is_any_clear(tests)]
    if not unclear:
        return
    terms = sorted((effect.term_text(effect.names) for effect in unclear), key=lambda text: text.count("×"))
    subject, verb = ("test", "was") if len(terms) == 1 else ("tests", "were")
    measure = measure_in_sentence(unclear[0].design.measure)
    yield f"For the {measure}, the {subject} of {listed(terms, _MOST_UNCLEAR_NAMED)} {verb} unclear."


def _describe_tests(tests: _Tests, of_measure: MeasureEffects) -> str:
    return " ".join(_describe_term(tests, of_measure) if tests[0].term else _describe_groups(tests))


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
        yield f"{_subject(first)} was {_finding(first)}{whom}: {contrast_clause(first)}."
    else:
        yield f"{_subject(first)} was {_verdicts_text(in_groups, is_alone=len(of_measure.designs) == 1)}."
    follow_ups = [effect for effect in of_term if effect.is_follow_up and effect.designs == first.designs]
    if is_alone and first.is_clear and follow_ups:
        yield f"For example, {contrast_clause(max(follow_ups, key=_size))}."
    elif first.compared and not is_alone:
        yield f"Each of these numbers is {contrast_definition(first)}."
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
        if effect.is_clear and not effect.term:
            yield f"{subject} was clearly {group_lead_text(effect)}."
            subject = "It"
            continue
        verb = "clearly differed" if effect.is_clear else "did not clearly differ"
        size = ""
        if effect.compared is not None:
            size = "the first divided by the second is " if effect.is_log else "the first minus the second is "
        caveat = _AFTER_CORRECTION if effect.is_lost_to_correction else ""
        yield f"{subject} {verb} {_whom_text(effect)}{caveat} ({size}{evidence_text(effect)})."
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
            text += f", and clearest {_whom_text(clearest)} ({evidence_text(clearest)})"
        return text
    verdicts = []
    for effect in tests:
        whom = "" if is_alone else f" {_whom_text(effect)}"
        verdicts.append(f"{_finding(effect)}{whom} ({evidence_text(effect)})")
    return listed(verdicts)


def _whom_text(effect: FactorEffect) -> str:
    """Say which group a test is about, as in "for A", or which two, as in "between A and B"."""
    if effect.is_over_groups:
        return "on average over the groups"
    if not effect.pair:
        return f"for {effect.design.group.phrase}"
    context = f" with {effect.pair.a.names.phrase(effect.pair.context)}" if effect.pair.context else ""
    return f"between {' and '.join(effect.pair.phrases)}{context}"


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
    reversed_tests = [effect for effect in tests if of_measure.is_reversed_on_other_scale(effect)]
    for effect in reversed_tests[:_MOST_NAMED]:
        subject = "the difference in the interaction" if effect.pair else "the interaction"
        yield f"{opening} {subject} {_whom_text(effect)} was also clear, but went the opposite way."
    if not changed and not reversed_tests and len(twins) == len(tests) and any(effect.is_clear for effect in tests):
        yield f"{opening} the findings on this interaction were the same."


def _describe_method(effects: list[FactorEffect], of_measure: MeasureEffects) -> Iterator[str]:
    """Say on which scale the terms were tested, and what they leave out."""
    designs = list(dict.fromkeys(effect.design for effect in effects if len(effect.designs) == 1))
    if not designs:
        return
    names = effects[0].names
    whom = "person" if all(design.group.cohort for design in designs) else "member"
    measure = measure_in_sentence(effects[0].design.measure)
    scale = effects[0].scale_name
    yield f"To test the effects on the {measure}, levels were compared within each {whom}, on a {scale} scale."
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
