"""1-2-AX: say yes to A then X if the last digit was 1, and to B then Y if it was 2.

Digits, first letters (A, B, C) and second letters (X, Y, Z) are each numbered from 0 here. So a pair is a target if
both of its letters have the number of the last digit.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wmlab.core.criteria import Criterion, RightOnEveryKind
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count
from wmlab.tasks.sequences.decisions import DecisionTask

_A, _X = 2, 5  # places in the alphabet
_KINDS_OF_PAIR = 5


@dataclass(frozen=True)
class OneTwoAx(DecisionTask):
    """The 1-2-AX task. A trial is a sequence of runs, each a digit that is followed by some pairs of letters."""

    #: The largest number of letter pairs after a digit. Each digit is followed by 1 to this many pairs.
    pairs: Count = 4
    #: Sets the length of a trial, which is `task.blocks` × (1 + 2 × `task.pairs`) steps. So a trial has at least this
    #: many digits.
    blocks: Count = 3

    @property
    def alphabet(self) -> str:
        """The two digits, the three first letters and the three second letters."""
        return "12ABCXYZ"

    @property
    def steps(self) -> int:
        """The steps that `blocks` of the longest runs take."""
        return self.blocks * (1 + 2 * self.pairs)

    @property
    def chance(self) -> float:
        """The accuracy of always saying no.

        Half the pairs are AX or BY, of which one in two is a target. The rest are any of the nine pairs.
        """
        return 1 - (1 / 4 + 1 / 18)

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for two thirds right on every kind of pair. Ignoring the digit or either letter fails on one kind."""
        wording = (
            "it is correct on at least two thirds of each of five kinds of pair: targets, the targets of the other "
            "digit, pairs with only the target's first letter, pairs with only its second letter, and all others"
        )
        return RightOnEveryKind(_KINDS_OF_PAIR, _kinds_of_pair, least_accuracy=2 / 3, wording=wording), {}

    def draw_symbols(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw the symbols and the right answers of `count` trials, with a decision due at each second letter."""
        # Every step gets a digit, a length of run and a pair, which are used only if a run or a pair starts there.
        shape = (self.steps, count)
        digits = rng.integers(2, size=shape)
        pairs_in_run = rng.integers(1, self.pairs + 1, size=shape)
        firsts, seconds = _draw_pairs(rng, shape)

        symbols = np.zeros(shape, int)
        answers, due = np.zeros((2, *shape), bool)
        last_digit = np.zeros(count, int)
        letters_left = np.zeros(count, int)
        for step in range(self.steps):
            starts_run = letters_left == 0
            due[step] = letters_left % 2 == 1
            last_digit = np.where(starts_run, digits[step], last_digit)
            letter = np.where(due[step], _X + seconds[step - 1], _A + firsts[step])
            symbols[step] = np.where(starts_run, last_digit, letter)
            answers[step] = due[step] & (firsts[step - 1] == last_digit) & (seconds[step - 1] == last_digit)
            letters_left = np.where(starts_run, 2 * pairs_in_run[step], letters_left - 1)
        return symbols.T, answers.T, due.T


def _draw_pairs(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Draw first and second letters, of shape (2, *shape). Half the pairs are AX or BY, and the rest are any pair."""
    is_ax_or_by = rng.random(shape) < 0.5
    ax_or_by = rng.integers(2, size=shape)
    any_pair = rng.integers(3, size=(2, *shape))
    return np.where(is_ax_or_by, ax_or_by, any_pair)


def _kinds_of_pair(trials: Trials) -> np.ndarray:
    """Return the kind of each decision's pair, numbered in the order of the criterion's wording."""
    symbols = trials.inputs.argmax(axis=2)
    steps_of_digits = np.where(symbols < _A, np.arange(symbols.shape[1]), 0)
    step_of_last_digit = np.maximum.accumulate(steps_of_digits, axis=1)
    digit = np.take_along_axis(symbols, step_of_last_digit, axis=1)[trials.mask]
    first = np.roll(symbols, 1, axis=1)[trials.mask] - _A
    second = symbols[trials.mask] - _X
    is_target = (first == digit) & (second == digit)
    is_other_digits_target = (first == 1 - digit) & (second == first)
    kinds = [is_target, is_other_digits_target, first == digit, second == digit]
    return np.select(kinds, range(len(kinds)), default=len(kinds))
