"""Main effects and interactions as a table for reading."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.effects import FactorEffect, MeasureEffects
from wmlab.analysis.phrases import EQUAL, p_in_table
from wmlab.analysis.summary import number, with_interval
from wmlab.analysis.tables import Block, Table
from wmlab.analysis.words import listed, value_text

_OVERALL_MEAN = "Mean over all levels"
_HEADINGS = ("Tested in", "F or size of effect", "n", "Corrected p", "Finding")


def effects_table(tested: Sequence[MeasureEffects]) -> Table:
    """Tabulate the tests on each measure's own scale, with a block for each measure."""
    blocks = []
    shown: list[FactorEffect] = []
    for of_measure in tested:
        effects = [effect for effect in of_measure.effects if effect.is_on_own_scale]
        if effects:
            other_scale = "linear" if effects[0].is_log else "log"
            columns = [effects[0].label, *_HEADINGS, f"Corrected p on a {other_scale} scale"]
            blocks.append(Block(columns, [_table_row(effect, of_measure) for effect in effects]))
            shown += effects
    return Table("Effects", " ".join(_explain(shown)), blocks)


def _explain(effects: Sequence[FactorEffect]) -> Iterator[str]:
    """Yield the sentences of the legend, which explains only the kinds of row that the table has."""
    whom = "person" if all(effect.design.group.cohort for effect in effects) else "member"
    yield f"These rows test the factors that vary within each {whom}."
    if any(len(effect.design.varying_factors) > 1 for effect in effects):
        yield "Where several factors are crossed, a row averages over those that it does not name."
    if any(effect.compared is None for effect in effects):
        yield (
            "An F test (with the Greenhouse–Geisser correction) asks whether any of several levels differ, and the "
            "rows below it compare particular levels."
        )
    if any(effect.design.group.trained_ranges for effect in effects):
        yield "Where it is possible, the highest level is compared with a level that was used in training."
    yield from _explain_sizes(effects)
    if any(effect.pair for effect in effects):
        yield "Where a row sets one condition against another, it tests whether the effect differs between the two."
    if any(not effect.term for effect in effects):
        yield f"The exception is “{_OVERALL_MEAN}”, which compares their averages."
    yield "The p values of each measure are corrected by Holm's method."
    if any(effect.is_follow_up for effect in effects):
        yield "The rows that follow up an F test are corrected as one set, and the other rows as another."
    yield "A finding can depend on the scale, so the last column repeats each test on another scale, if possible."


def _explain_sizes(effects: Sequence[FactorEffect]) -> Iterator[str]:
    """Say how the ratios, the differences and the interactions are taken."""
    if any(effect.is_log for effect in effects):
        yield "A size marked × is a ratio. For “A against B”, it is A divided by B."
    if not all(effect.is_log for effect in effects):
        yield "A size without a mark is a difference. For “A against B”, it is A minus B."
    if any(len(effect.compared or ()) > 1 for effect in effects):
        yield "An interaction “A against B, at C against D” sets the size of “A against B” at C against its size at D."
    yield "The 95% confidence interval is in [ ]."


def _table_row(effect: FactorEffect, of_measure: MeasureEffects) -> list[str]:
    """Return what is tested and for whom, its size or F ratio, the members, the p, the finding and the check."""
    whom = " against ".join(effect.group_names(effect.names)) or effect.design.group.name
    members = ", ".join(str(len(design.matrix)) for design in effect.designs)
    twin = of_measure.on_other_scale(effect)
    other_p = p_in_table(twin.p_holm) if twin else ""
    finding = _finding(effect, of_measure)
    return [_title(effect), whom, _size_text(effect), members, p_in_table(effect.p_holm), finding, other_p]


def _finding(effect: FactorEffect, of_measure: MeasureEffects) -> str:
    """Say whether a test is clear, and whether the other scale gives another finding."""
    if effect.is_exactly_zero:
        return EQUAL
    if of_measure.is_reversed_on_other_scale(effect):
        return "Clear, but reversed on the other scale"
    twin = of_measure.on_other_scale(effect)
    if twin and twin.is_clear != effect.is_clear:
        return "Clear on this scale only" if effect.is_clear else "Clear on the other scale only"
    return "Unclear after correction" if effect.is_lost_to_correction else effect.finding.capitalize()


def _title(effect: FactorEffect) -> str:
    """Name a test, as in "Effect of delay", "Effect of delay: 9 against 1" or "Interaction of cue and delay"."""
    if not effect.term:
        return _OVERALL_MEAN
    factors = listed(map(effect.names.key, effect.term))
    title = f"Effect of {factors}" if len(effect.term) == 1 else f"Interaction of {factors}"
    if not effect.compared:
        return title
    pairs = [
        " against ".join(effect.names.value(factor, value_text(level)) for level in levels)
        for factor, levels in effect.compared.items()
    ]
    return f"{title}: {', at '.join(pairs)}"


def _size_text(effect: FactorEffect) -> str:
    """Write the F ratio, or else the size with its interval. Two groups' own effects come before their gap."""
    if effect.compared is None:
        return effect.f_text
    mark = "× " if effect.is_log else ""
    size = with_interval(effect.estimate.mean, effect.estimate.low, effect.estimate.high)
    if not (effect.pair and effect.compared):
        return mark + size
    first, second = (mark + number(of_group) for of_group in effect.contrast_in_each_group())
    return f"{first} against {second}, a {'ratio' if effect.is_log else 'difference'} of {size}"
