"""What a search stores: its settings in the plan, and its trials with the jobs that confirm each winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from wmlab.analysis.conditions import Condition
from wmlab.core.description import Measure
from wmlab.core.intervals import Interval
from wmlab.core.settings import Count, Settings
from wmlab.store.jobs import Job


@dataclass(frozen=True)
class TuneKeys(Settings):
    """The `tune` keys, which every condition's search shares."""

    #: The number of settings that are tried for each condition. As in Optuna, each is called a trial.
    trials: Annotated[int, Field(ge=2, le=1000)] = 20
    #: The number of members that are trained for each trial. The winning setting is then run again, with as many fresh
    #: members as the key `seeds` says.
    seeds: Count = 4
    #: The number of trials of a condition that are proposed at once, and so can run in parallel. Which settings are
    #: tried depends on this number, but not on the launcher.
    batch: Count = 4
    #: The measure to optimise, such as `cross_entropy` or `epochs`. It must be a built-in measure in the table
    #: `members`, or one that you declare with `wmlab.Measure`. With `null`, it is the task's main measure. If you
    #: declare a measure with `headline=True`, and every condition on that task has it, your measure is the default.
    metric: str | None = None
    #: Whether higher or lower values of that measure are better. With `null`, wmlab uses the direction that is declared
    #: for the measure.
    better: Literal["higher", "lower"] | None = None


@dataclass(frozen=True)
class SearchSpace:
    """What one condition searches, and how its trials are run and scored."""

    intervals: dict[str, Interval]
    takers: dict[str, list[str]]  # by searched key, those that take its value: itself, and any that interpolates it
    trial: Job  # to be given each trial's values
    measure: Measure


@dataclass(frozen=True)
class TunedCondition:
    """One condition of a search. It has no space if no searched key applies to it."""

    job: Job  # of its whole population, to be given the winner's values
    space: SearchSpace | None = None


@dataclass(frozen=True)
class Trial:
    """One setting that was tried, and how it went."""

    trial: int  # its number
    values: dict[str, Any]
    score: float | None = None  # the mean of the members that gave one
    low: float | None = None
    high: float | None = None
    members: int | None = None
    learned: int | None = None
    diverged: int | None = None
    without_score: int = 0  # members
    failure: str | None = None  # why it has no score

    def rank(self, measure: Measure) -> tuple[float, bool, float]:
        """Return what orders trials, the best first: members without a score, whether none learned, and the score."""
        if self.score is None:
            return inf, True, inf
        return self.without_score, not self.learned, self.score if measure.better == "lower" else -self.score


@dataclass(frozen=True)
class SearchNotes:
    """One condition's finished search."""

    workflow: ClassVar[str] = "tune"

    intervals: dict[str, Interval]
    measure: Measure
    trials: list[Trial]
    winner: int
    budget: tuple[int, int]  # trials, and members of each


def searches_of(conditions: Sequence[Condition]) -> list[tuple[Condition, SearchNotes]]:
    """Return the conditions that were tuned, each with its search."""
    return [(condition, notes) for condition in conditions if (notes := condition.jobs[0].notes_as(SearchNotes))]
