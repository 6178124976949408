"""The share of a population's work that is done, when nobody knows beforehand how soon its members will stop."""

import time
from collections.abc import Callable

import numpy as np

from wmlab.core.population import Population

# A tally reports when a member has used this much more of its budget, or else after this time.
_SHARE_BETWEEN_REPORTS = 0.02
_SECONDS_BETWEEN_REPORTS = 0.1


def expected_share(spent: np.ndarray, has_ended: np.ndarray, may_stop: bool) -> float:
    """Return the work that is done, as a share of all that the members are expected to need.

    Args:
        spent: The share of its budget, such as `train.epochs`, that each member has used. It is 0 before its start.
        has_ended: Whether each member has ended.
        may_stop: Whether a member may end before its budget does, as when it meets a criterion.
    """
    has_started = has_ended | (spent > 0)
    if has_ended.all() or not has_started.any():
        return float(has_ended.all())
    is_running = has_started & ~has_ended
    needed = np.where(has_ended, spent, 1.0)
    if may_stop:
        needed[is_running] = _expected_ends(spent[is_running], spent[has_ended])
        needed[~has_started] = needed[has_started].mean()
    return float(spent.sum() / max(needed.sum(), np.finfo(float).tiny))


def _expected_ends(running: np.ndarray, ended: np.ndarray) -> np.ndarray:
    """Return the share of its budget at which each running member should end, given where others have ended.

    With nothing to go by, the guess is midway between now and the budget on a logarithmic scale, which is wrong by
    the smallest factor at worst. It comes nearer as more of the members stop. Members that ended later than a running
    one has come are better evidence, so the guess counts as only one more of them.
    """
    share_running = len(running) / (len(running) + len(ended))
    guesses = running ** (1 - share_running / 2)
    ended_later = ended > running[:, None]
    return (guesses + ended_later @ ended) / (1 + ended_later.sum(axis=1))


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
        done = expected_share(self._spent.copy(), self._has_ended.copy(), self._may_stop)
        self._population.progress(done, self._note(int(self._has_ended.sum())))
