"""The factors that vary within members: a person's conditions, a network's probe levels, and the labels of trials."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np

from wmlab.analysis.conditions import Condition
from wmlab.analysis.pairing import by_identity, complete_and_lacking, population_of
from wmlab.analysis.pairs import free_keys
from wmlab.analysis.samples import Sample
from wmlab.analysis.words import is_number
from wmlab.core.description import Measure
from wmlab.store.identity import grouped

Levels = tuple[Any, ...]  # one cell of a design: a level of each factor, in the factors' order


@dataclass(frozen=True, eq=False)
class Design:
    """One measure of one set of members, in each cell of the factors that vary within those members."""

    group: Condition  # stands for the members, and has only the labels that all their cells share
    factors: tuple[str, ...]  # those that tell conditions apart, and then the measure's own
    own_factors: tuple[str, ...]  # the measure's own: a probe, or its columns `within`
    samples: dict[Levels, Sample]

    @property
    def measure(self) -> Measure:
        """The measure that its samples hold."""
        return next(iter(self.samples.values())).measure

    @cached_property
    def levels(self) -> dict[str, list[Any]]:
        """Each factor's levels. Numbers are in rising order, and any others in the order in which they appear."""
        levels = {}
        for factor, values in zip(self.factors, zip(*self.samples, strict=True), strict=True):
            distinct = list(dict.fromkeys(values))
            levels[factor] = sorted(distinct) if all(map(is_number, distinct)) else distinct
        return levels

    @property
    def varying_factors(self) -> list[str]:
        """The factors that have several levels."""
        return [factor for factor, levels in self.levels.items() if len(levels) > 1]

    @cached_property
    def lacking(self) -> list[str]:
        """The members that have no value in some cell."""
        return complete_and_lacking(list(self.samples.values()))[1]

    @cached_property
    def matrix(self) -> np.ndarray:
        """A crossed design's values, with a row for each complete member. The last factor varies fastest."""
        complete, _ = complete_and_lacking(list(self.samples.values()))
        columns = [self.samples[cell]._replace(counted=complete).array for cell in product(*self.levels.values())]
        return np.column_stack(columns)

    @cached_property
    def filled_cells(self) -> set[Levels]:
        """The cells whose mean may be compared, and rests on at least half of the members that count in it."""
        return {
            cell
            for cell, sample in self.samples.items()
            if not sample.note and 2 * len(sample.by_member()) >= max(len(sample.counted), 1)
        }

    def was_trained_at(self, factor: str, level: float) -> bool:
        """Say whether a level of a probe lies within the range on which the members were trained."""
        if self.measure.table != "probe" or factor not in self.group.trained_ranges:
            return False
        lowest, highest = self.group.trained_ranges[factor]
        return lowest <= level <= highest

    def crossed(self, among: Collection[Levels]) -> Self | None:
        """Return the design of these cells, with levels dropped until each occurs with all of the other factors'.

        Return None if no factor is then left with two levels.
        """
        cells = [cell for cell in self.samples if cell in among]
        while cells and len(cells) < prod(len(set(values)) for values in zip(*cells, strict=True)):
            cells = _without_emptiest_level(cells)
        if len(cells) < 2:
            return None
        return replace(self, samples={cell: self.samples[cell] for cell in cells})


def designs_of(conditions: Sequence[Condition]) -> list[list[Design]]:
    """Return the designs of the headline measures, and then of the others that have `within`.

    Each inner list is about one measure and its own factors, and has a design for each set of members.
    """
    populations = grouped(conditions, population_of)
    designs = [design for population in populations for design in _designs_of_population(population)]
    families = grouped(designs, lambda design: (design.measure.name, design.own_factors))
    families = [family for family in families if is_headline(family) or family[0].measure.within]
    return sorted(families, key=lambda family: not is_headline(family))


def is_headline(designs: Sequence[Design]) -> bool:
    """Say whether the measure of these designs is a headline in any of them."""
    return any(design.measure.headline for design in designs)


def _designs_of_population(conditions: Sequence[Condition]) -> Iterator[Design]:
    """Yield a design for each measure of some conditions that hold the same members, if any factor varies."""
    keys = free_keys(conditions)
    first = conditions[0]
    shared_labels = {
        key: value
        for key, value in first.labels.items()
        if all(key in condition.labels and condition.labels[key] == value for condition in conditions)
    }
    group = replace(first, labels=shared_labels)
    samples_of_measure: dict[tuple[str, tuple[str, ...]], dict[Levels, Sample]] = {}
    for condition in conditions:
        for metric, sample in condition.samples.items():
            cell = (*(condition.labels.get(key) for key in keys), *(level for _, level in metric.cell))
            samples = samples_of_measure.setdefault((metric.metric, metric.factors), {})
            samples[cell] = by_identity(sample, condition)
    for (_, own_factors), samples in samples_of_measure.items():
        if len(samples) > 1:
            names = [f"own_{factor}" if factor in keys else factor for factor in own_factors]
            yield Design(group, (*keys, *names), own_factors, samples)


def _without_emptiest_level(cells: list[Levels]) -> list[Levels]:
    """Drop the level, of any factor, that has the smallest share of the cells that it could have."""
    counts_by_factor = [Counter(values) for values in zip(*cells, strict=True)]
    all_cells = prod(map(len, counts_by_factor))
    share_filled = {
        (position, level): count * len(counts) / all_cells
        for position, counts in enumerate(counts_by_factor)
        for level, count in counts.items()
    }
    position, level = min(share_filled, key=share_filled.__getitem__)
    return [cell for cell in cells if cell[position] != level]
