"""The figures that any result gets: its design, probes and leading measures, and its declared curves and maps."""

from collections.abc import Iterator, Sequence
from itertools import chain

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures import by_task, curves, factorial, headline, heat_maps, overview, probes
from wmlab.analysis.figures.canvas import ReportFigure
from wmlab.core.description import Curve, Figure, HeatMap, Measure


def report_figures(conditions: Sequence[Condition], with_headline: bool = True) -> Iterator[ReportFigure]:
    """Draw the figures of these conditions, in the order in which the report shows them.

    `with_headline` includes the figure of the leading measures by condition.
    """
    designs_by_measure = factorial.designs_to_draw(conditions)
    yield from factorial.draw(designs_by_measure)
    shown_of_people = [design.measure for design in chain(*designs_by_measure) if design.group.are_people]
    yield from overview.draw(conditions)
    are_all_people = all(condition.are_people for condition in conditions)
    if not (are_all_people and shown_of_people):  # the figure of the design has their only probe
        yield from probes.draw(conditions)
    if with_headline:
        yield from headline.draw(conditions)
    yield from by_task.draw(conditions)
    for figure, declaring_conditions in declared(conditions):
        if isinstance(figure, HeatMap):
            yield from heat_maps.draw(figure, declaring_conditions)
        elif isinstance(figure, Curve) and not any(_shows(figure, measure) for measure in shown_of_people):
            yield from curves.draw(figure, declaring_conditions)


def _shows(curve: Curve, measure: Measure) -> bool:
    """Say whether a curve shows just what the figure of that measure's design does."""
    return (curve.table, curve.y) == (measure.table, (measure.name,)) and curve.x in measure.within


def declared(conditions: Sequence[Condition]) -> list[tuple[Figure, list[Condition]]]:
    """Return each declared figure, with the conditions that declare it."""
    figures: dict[Figure, list[Condition]] = {}
    for condition in conditions:
        for figure in condition.description.figures:
            figures.setdefault(figure, []).append(condition)
    return list(figures.items())
