"""What the results hold on one claim: each side's sample at each level, and the verdict that they give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from wmlab.analysis import statistics
from wmlab.analysis.conditions import Condition
from wmlab.analysis.names import Names
from wmlab.analysis.samples import Sample
from wmlab.studies.claims import INCONCLUSIVE, Claim, MeanOrEffect, verdict_over_levels

ChangedKeys = Callable[[Condition], list[str]]  # returns the keys in which a condition departs from its experiment


@dataclass(frozen=True)
class Evidence:
    """A claim with the conditions that test it."""

    claim: Claim
    conditions_by_level: list[list[Condition]]  # for each of the claim's levels, a condition for each side

    @cached_property
    def conditions(self) -> list[Condition]:
        """Each of its conditions once."""
        return list({id(condition): condition for sides in self.conditions_by_level for condition in sides}.values())

    @cached_property
    def names(self) -> Names:
        """The names that are true of its own conditions, whatever other experiments did to the same options."""
        return self.conditions[0].names.for_jobs([condition.jobs[0] for condition in self.conditions])

    @cached_property
    def samples(self) -> list[list[Sample]]:
        """The claim's measure at each level, for each side."""
        return [
            [self._measure(condition, level | side) for condition, side in zip(sides, self.claim.sides, strict=True)]
            for level, sides in zip(self.claim.at, self.conditions_by_level, strict=True)
        ]

    @property
    def verdict(self) -> str:
        """The verdict over all levels. It is inconclusive if most members of some condition failed."""
        return INCONCLUSIVE if self.failure_note else self._outcome[0]

    @property
    def worst_level(self) -> int:
        """The index of the level that is least favourable to the claim."""
        return self._outcome[1]

    @property
    def estimate(self) -> MeanOrEffect:
        """The mean or the effect at that level."""
        return self._outcome[2]

    @property
    def failure_note(self) -> str:
        """The first reason, if there is any, why one of the means is not to be compared."""
        return next((sample.note for sides in self.samples for sample in sides if sample.note), "")

    @property
    def most_diverged(self) -> int:
        """The largest number of members that diverged at one level."""
        return max(sum(sample.diverged for sample in sides) for sides in self.samples)

    @cached_property
    def _outcome(self) -> tuple[str, int, MeanOrEffect]:
        return verdict_over_levels(self.samples, self.claim.region)

    def _measure(self, condition: Condition, settings: dict[str, Any]) -> Sample:
        """Take the claim's measure of one condition, on the scale that the measure states."""
        definition = self.claim.definition
        sample = definition.function(condition, *definition.arguments_in(settings))
        measure = replace(sample.measure, scale=definition.scale)
        return sample._replace(measure=measure, bounds=statistics.bounds_of(definition.scale))


def evidence_on(claim: Claim, conditions: Sequence[Condition], changed_keys: ChangedKeys) -> Evidence | None:
    """Return the evidence on a claim, or None unless each side at each level has exactly one condition.

    A condition with changed keys is no test of its experiment's claims.
    """
    as_stated = [condition for condition in of_experiment(claim, conditions) if not changed_keys(condition)]
    conditions_by_level = []
    for level in claim.at:
        wanted = [claim.definition.settings_in(level | side) for side in claim.sides]
        matches = [[condition for condition in as_stated if condition.jobs[0].matches(each)] for each in wanted]
        if any(len(candidates) != 1 for candidates in matches):
            return None
        conditions_by_level.append([candidates[0] for candidates in matches])
    return Evidence(claim, conditions_by_level)


def of_experiment(claim: Claim, conditions: Sequence[Condition]) -> list[Condition]:
    """Return the conditions of the experiment that tests the claim."""
    return [condition for condition in conditions if condition.jobs[0].matches({"experiment": claim.experiment})]
