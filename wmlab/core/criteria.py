"""Criteria that say whether a member has learned a sequence task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from wmlab.core.objectives import CLASSES, LossAlone, Objective
from wmlab.core.sequences import Trials

_STANDARD_ERRORS = 3  # a member must beat chance by this many to be clearly better
_SUMS_OVER_TRIALS = 5  # how many sums stand before those of a constant answer in the tally of `ClearlyBetterThanChance`


class Criterion(ABC):
    """A rule that judges one member by its answers.

    The answers come a block of trials at a time. So `tally` reduces each block to a few sums, the caller adds them up,
    and `is_met` judges the total.
    """

    @property
    @abstractmethod
    def statement(self) -> str:
        """The end of the sentence "A member has learned if …"."""

    @abstractmethod
    def tally(self, trials: Trials, outputs: np.ndarray) -> np.ndarray:
        """Return one block's sums, to be added up over blocks. `outputs` has a row for each answer that was due."""

    @abstractmethod
    def is_met(self, tally: np.ndarray, chance: float) -> bool:
        """Say whether a member has learned, given its tally over all blocks and the task's `chance`."""


@runtime_checkable
class StatesItsCriterion(Protocol):
    """A task that knows which simple strategies must not count as having learned it."""

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Return the criterion, and the easy values of the task's fields at which to judge it.

        `trained` has the levels of each field that was mixed in training.
        """


@dataclass(frozen=True)
class BelowShareOfChance(Criterion):
    """The criterion that a member's mean error is below some share of the error of chance.

    Attributes:
        objective: The task's objective, which says what an error is.
        share: The share of chance's error that the member must get below.
        wording: A statement in the task's own terms, to replace the general one.
    """

    objective: Objective
    share: float
    wording: str = ""

    @property
    def statement(self) -> str:
        """The end of the sentence "A member has learned if …"."""
        error = self.objective.error_words
        return self.wording or f"its {error} is below {100 * self.share:g}% of the chance level"

    def tally(self, trials: Trials, outputs: np.ndarray) -> np.ndarray:
        """Return the summed error, and the number of answers."""
        return np.array([errors_of(self.objective, trials, outputs).sum(), len(outputs)])

    def is_met(self, tally: np.ndarray, chance: float) -> bool:
        """Say whether the mean error is below the share of chance's error."""
        summed_error, answers = tally
        return bool(summed_error < answers * self.share * self.objective.as_error(chance))


@dataclass(frozen=True)
class ClearlyBetterThanChance(Criterion):
    """The criterion that a member's mean error is three standard errors below that of any constant answer.

    The member must beat both the task's `chance` and the best constant answer to the very trials that it was given.

    Attributes:
        objective: The task's objective, which says what an error is.
        outputs: The task's number of outputs.
    """

    objective: Objective
    outputs: int

    @property
    def statement(self) -> str:
        """The end of the sentence "A member has learned if …"."""
        return "it does better than chance by at least three standard errors"

    def tally(self, trials: Trials, outputs: np.ndarray) -> np.ndarray:
        """Return the sums that give the mean error and its standard error, and then a constant answer's error.

        The first are sums over whole trials, because the answers within a trial are not independent.
        """
        trial_of_answer = np.nonzero(trials.mask)[0]
        errors = np.bincount(trial_of_answer, errors_of(self.objective, trials, outputs), len(trials))
        answers = trials.mask.sum(axis=1)
        trial_sums = [errors.sum(), answers.sum(), errors @ errors, errors @ answers, answers @ answers]

        targets = trials.targets[trials.mask].astype(float)
        if self.objective.classifies:
            return np.concatenate([trial_sums, np.bincount(targets[:, 0].astype(int), minlength=self.outputs)])
        if isinstance(self.objective, LossAlone):
            mean_outputs = np.broadcast_to(outputs.sum(axis=0) / max(len(outputs), 1), outputs.shape)
            return np.array([*trial_sums, self.objective.errors(mean_outputs, targets).sum()])
        return np.concatenate([trial_sums, targets.sum(axis=0), np.square(targets).sum(axis=0)])

    def is_met(self, tally: np.ndarray, chance: float) -> bool:
        """Say whether the mean error plus three standard errors is below the error of any constant answer."""
        errors, answers, squared_errors, products, squared_answers = tally[:_SUMS_OVER_TRIALS]
        if not answers:
            return False
        mean = errors / answers
        squared_residuals = squared_errors - 2 * mean * products + mean**2 * squared_answers
        standard_error = np.sqrt(max(squared_residuals, 0)) / answers
        constant_error = self._error_of_best_constant(tally[_SUMS_OVER_TRIALS:], answers)
        error_to_beat = min(self.objective.as_error(chance), constant_error)
        return bool(mean + _STANDARD_ERRORS * standard_error < error_to_beat)

    def _error_of_best_constant(self, target_sums: np.ndarray, answers: float) -> float:
        """Return the mean error of always answering with the commonest class, or with the mean target.

        A task's own loss has no formula for its best constant answer, so the member's own mean output stands in.
        """
        if self.objective.classifies:
            return 1 - target_sums.max() / answers
        if isinstance(self.objective, LossAlone):
            return target_sums[0] / answers
        means, mean_squares = np.split(target_sums / answers, 2)
        return np.mean(mean_squares - means**2)


@dataclass(frozen=True)
class RightOnEveryKind(Criterion):
    """The criterion that a member gets enough answers of every kind right.

    A member that takes a shortcut does well overall, but fails the kind of answer that the shortcut gets wrong.

    Attributes:
        kinds: The number of kinds.
        kind_of_each_answer: A function that returns the kind, numbered from 0, of each answer that is due.
        least_accuracy: The share of each kind's answers that must be right.
        wording: The statement, in the task's own terms.
    """

    kinds: int
    kind_of_each_answer: Callable[[Trials], np.ndarray]
    least_accuracy: float
    wording: str

    @property
    def statement(self) -> str:
        """The end of the sentence "A member has learned if …"."""
        return self.wording

    def tally(self, trials: Trials, outputs: np.ndarray) -> np.ndarray:
        """Return the number of errors of each kind, and the number of answers of each kind."""
        kinds = self.kind_of_each_answer(trials)
        errors = errors_of(CLASSES, trials, outputs)
        return np.stack([np.bincount(kinds, errors, self.kinds), np.bincount(kinds, minlength=self.kinds)])

    def is_met(self, tally: np.ndarray, chance: float) -> bool:
        """Say whether the accuracy is high enough on every kind that occurred."""
        errors, answers = tally
        return bool((answers - errors >= self.least_accuracy * answers).all())


def errors_of(objective: Objective, trials: Trials, outputs: np.ndarray) -> np.ndarray:
    """Return the error of each answer that was due in the trials, such as its squared error, or 1 if it is wrong."""
    return objective.errors(outputs, trials.targets[trials.mask])
