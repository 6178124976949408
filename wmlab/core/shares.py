"""Reports the progress of a population whose members run one by one."""

import time
from collections.abc import Callable

import numpy as np

from wmlab.core.population import Population
from wmlab.core.work_done import WorkDone

# A tally reports when a member has used this much more of its budget, or else after this time.
_SHARE_BETWEEN_REPORTS = 0.02
_SECONDS_BETWEEN_REPORTS = 0.1


class MemberShares:
    """A tally of members that run one by one, on any threads, which reports the population's progress."""

    def __init__(self, population: Population, may_stop: bool, note: Callable[[int], str] = lambda ended: "") -> None:
        """Start with no member begun. `note` makes the words for the user from the number of members that ended."""
        self._population = population
        self._may_stop = may_stop
        self._note = note
        self._spent = np.zeros(len(population))
        self._has_ended = np.zeros(len(population), bool)
        self._reported_at = -float("inf")

    def advance(self, member: int, spent: float) -> None:
        """Note the share of its budget that a member has used. This is cheap enough to call at every episode."""
        row = member - self._population.members.start
        has_moved = spent // _SHARE_BETWEEN_REPORTS != self._spent[row] // _SHARE_BETWEEN_REPORTS
        self._spent[row] = spent
        if has_moved or time.monotonic() - self._reported_at >= _SECONDS_BETWEEN_REPORTS:
            self._report()

    def end(self, member: int, spent: float = 0, has_just_run: bool = True) -> None:
        """Note that a member has ended. If nothing says how far it had come, it counts as having used its budget.

        One that comes from a checkpoint is not reported, as that would look like very quick progress.
        """
        row = member - self._population.members.start
        self._spent[row] = (spent or self._spent[row] or 1) if self._may_stop else 1
        self._has_ended[row] = True
        if has_just_run:
            self._report()

    def _report(self) -> None:
        self._reported_at = time.monotonic()
        work = WorkDone.of_members(self._spent.copy(), self._has_ended.copy(), self._may_stop)
        self._population.progress(work, self._note(int(self._has_ended.sum())))
