"""The meanings of the measures and axes that a report shows."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources

import yaml

from wmlab.analysis.conditions import Condition
from wmlab.analysis.words import capitalised
from wmlab.core.description import Curve, HeatMap, Measure


def meanings_of_measures(conditions: Sequence[Condition]) -> dict[str, str]:
    """Return the meaning of each measure in the tables and figures of these conditions, by its label."""
    meanings: dict[str, str] = {}
    for measure in (measure for condition in conditions for measure in _shown_measures(condition)):
        label = measure.label or measure.name
        if meaning := meaning_of(measure):
            meanings[label] = max(meanings.get(label, ""), meaning, key=len)  # two measures may share a label
    return meanings


def meanings_of_axes(conditions: Sequence[Condition]) -> dict[str, str]:
    """Return the meanings of the built-in probes and reference lines that the figures of these conditions show."""
    meanings = {}
    for condition in conditions:
        shown = {*(metric.probe for metric in condition.samples), *condition.members}
        for key, words in condition.names.words.items():
            if words.meaning and key in shown:
                meanings[capitalised(condition.names.key(key))] = words.meaning
    return meanings


def meaning_of(measure: Measure) -> str:
    """Return the meaning that a measure declares, or else that of the built-in measure with its label, if any."""
    if measure.meaning:
        return measure.meaning
    label = measure.label.rpartition(": ")[2].replace("Share ", "Proportion ")  # as earlier versions stored it
    candidates = (label, label.partition(",")[0], measure.name if measure.name in _KNOWN_BY_NAME else "")
    return next((_glossary()[key] for key in candidates if key in _glossary()), "")


_KNOWN_BY_NAME = ("experience", "epochs_to_criterion")  # the first has a label that varies, and the second has none


def _shown_measures(condition: Condition) -> Iterator[Measure]:
    """Yield the measures that have a mean, the headlines first, and then those that the declared figures draw."""
    yield from condition.headlines("members")
    yield from (sample.measure for sample in condition.samples.values())
    for figure in condition.description.figures:
        if isinstance(figure, Curve | HeatMap):
            columns = figure.y if isinstance(figure, Curve) else (figure.value,)
            drawn = [column for column in columns if condition.has_numbers(figure.table, column)][:1]
            yield from (condition.description.measure(figure.table, column) for column in drawn)


@cache
def _glossary() -> dict[str, str]:
    return yaml.safe_load(resources.files(__package__).joinpath("measures.yaml").read_bytes())
