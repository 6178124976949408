"""Main effects and interactions as a table for reading."""

from collections.abc import Sequence

from wmlab.analysis.effects import FactorEffect, MeasureEffects
from wmlab.analysis.summary import with_interval
from wmlab.analysis.tables import Block, Table

_HOW_TO_READ = (
    "Each member's own differences are tested, averaged over the other factors. A row with two conditions has the "
    "first's effect less the second's. A ratio (×) is from the log scale. A term with several contrasts has an F test, "
    "with Greenhouse and Geisser's correction, and below it single contrasts with their own 95% intervals. p is "
    "corrected by Holm's method: for each measure, the terms as one family and those single contrasts as another. "
    "An interaction can vanish on another scale, so the last column has the p from there."
)


def effects_table(tested: Sequence[MeasureEffects]) -> Table:
    """Tabulate the tests on each measure's own scale, with a block for each measure."""
    blocks = []
    for of_measure in tested:
        effects = [effect for effect in of_measure.effects if effect.is_on_own_scale]
        if effects:
            other_scale = "linear" if effects[0].is_log else "log"
            columns = [effects[0].label, "Of", "Effect", "n", "Corrected p", "Finding", f"p on a {other_scale} scale"]
            blocks.append(Block(columns, [_table_row(effect, of_measure) for effect in effects]))
    return Table("Effects", _HOW_TO_READ, blocks)


def _table_row(effect: FactorEffect, of_measure: MeasureEffects) -> list[str]:
    """Return the term, whom it is of, its size or F ratio, the members, the corrected p, the finding and the check."""
    term = effect.term_text(effect.names)
    title = f"{term}: {effect.contrast_text}" if effect.compared else term
    whom = (" / " if effect.is_log else " − ").join(effect.group_names(effect.names)) or effect.design.group.name
    size = effect.f_text
    if effect.compared is not None:
        size = with_interval(effect.estimate.mean, effect.estimate.low, effect.estimate.high)
        size = f"× {size}" if effect.is_log else size
    members = ", ".join(str(len(design.matrix)) for design in effect.designs)
    twin = of_measure.on_other_scale(effect)
    other_p = f"{twin.p_holm:.2g}" if twin else ""
    finding = "Unclear after correction" if effect.is_lost_to_correction else effect.finding.capitalize()
    return [title, whom, size, members, f"{effect.p_holm:.2g}", finding, other_p]
