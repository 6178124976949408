"""n-back: say whether each letter is the one that was shown n steps before."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from string import ascii_uppercase
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from wmlab import behaviour
from wmlab.behaviour.paradigms import N_BACK
from wmlab.core.criteria import Criterion, RightOnEveryKind
from wmlab.core.errors import SettingError
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count, Natural, Share
from wmlab.tasks.sequences.decisions import DecisionTask

_KINDS_OF_LETTER = 3
_MATCH, _LURE, _OTHER_LETTER = range(_KINDS_OF_LETTER)


@dataclass(frozen=True)
class NBack(DecisionTask):
    """The n-back task. A match repeats the letter n back, and a lure is a non-match that repeats one n ± 1 back."""

    #: The load: each letter is compared with the letter n steps before it.
    n: Count = 2
    #: The number of different letters.
    letters: Annotated[int, Field(ge=2, le=26)] = 6
    #: The number of letters in a trial.
    steps: Count = 20
    #: The proportion of letters that match the letter n steps back.
    matches: Annotated[Share, Field(gt=0, lt=1)] = 0.3
    #: The probability that a non-match is made into a lure, which repeats the letter n − 1 or n + 1 steps back.
    lures: Share = 0.0
    #: The number of extra inputs that tell the network which n applies. The first of them is on if n is 1, the second
    #: if n is 2, and so on. To train on several values of n, set this to the largest n.
    cues: Natural = 0

    measures = N_BACK.measures
    figures = N_BACK.figures
    axis_labels = N_BACK.axis_labels

    def check(self) -> None:
        """Refuse an n that has no cue, and a trial that is too short for any decision."""
        if 0 < self.cues < self.n:
            raise SettingError("cues", f"must be at least task.n, {self.n}, but is {self.cues}.")
        if self.steps <= self.n:
            raise SettingError("steps", f"must be above task.n, {self.n}, or no decision is ever due.")

    @property
    def alphabet(self) -> str:
        """The first `letters` capital letters."""
        return ascii_uppercase[: self.letters]

    @property
    def inputs(self) -> int:
        """One input for each letter, and then one for each cue."""
        return self.letters + self.cues

    @property
    def chance(self) -> float:
        """The accuracy of always giving the commoner answer."""
        return max(self.matches, 1 - self.matches)

    def labels(self, symbols: np.ndarray) -> dict[str, np.ndarray]:
        """Label each trial with its `n`."""
        return {"n": np.full(len(symbols), self.n)}

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw trials for a network. If there are cues, the cue of this n is on at every step."""
        trials = super().sample(rng, count)
        if self.cues:
            trials.inputs[..., self.letters + self.n - 1] = 1
        return trials

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for two thirds right on matches, on lures and on other letters, at the smallest trained n.

        Saying yes to any recent letter fails on the lures.
        """
        n = min(trained.get("n", [self.n]))
        wording = (
            f"it is correct at n = {n} on at least two thirds of each of three kinds of letter: matches, lures "
            "(letters that were shown n ± 1 steps back) and all others"
        )
        kind_of_each_answer = partial(_kinds_of_letter, n, self.letters)
        criterion = RightOnEveryKind(_KINDS_OF_LETTER, kind_of_each_answer, least_accuracy=2 / 3, wording=wording)
        return criterion, {"n": n}

    def fields_without_effect(self) -> dict[str, str]:
        """Return the fields that there is no point in probing, each with the reason."""
        return {"lures": "with two letters, a non-match can be only one of them"} if self.letters == 2 else {}

    def uncued_fields(self) -> dict[str, str]:
        """Return the fields that change the rule without showing in the inputs, each with the remedy."""
        return {} if self.cues else {"n": "Set task.cues to the largest n."}

    def tabulate(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the table `sensitivity`, with d′ at each n.

        A person's d′ comes from a short block, which bounds it. For comparison, `block_d_prime` takes each trial as
        such a block, and averages their d′.
        """
        by_trial = behaviour.sensitivity(trials, ("n", "trial"))
        block_d_prime = by_trial.groupby(["member", "n"])["d_prime"].mean()
        sensitivity = N_BACK.tabulate(trials)["sensitivity"]
        return {"sensitivity": sensitivity.join(block_d_prime.rename("block_d_prime"), on=["member", "n"])}

    def draw_symbols(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw the letters and the right answers of `count` trials, with a decision due after the first n letters."""
        shape = (count, self.steps)
        symbols = rng.integers(self.letters, size=shape)  # all but the first n are replaced below
        shifts = rng.integers(1, self.letters, size=shape)
        due = np.broadcast_to(np.arange(self.steps) >= self.n, shape)
        is_match = (rng.random(shape) < self.matches) & due
        wants_lure = rng.random(shape) < self.lures
        lure_lags = rng.choice(_lure_lags(self.n), size=shape)

        trials = np.arange(count)
        for step in range(self.n, self.steps):
            n_back = symbols[:, step - self.n]
            lure = symbols[trials, np.maximum(step - lure_lags[:, step], 0)]
            any_other_letter = (n_back + shifts[:, step]) % self.letters
            non_match = np.where(wants_lure[:, step] & (lure != n_back), lure, any_other_letter)
            symbols[:, step] = np.where(is_match[:, step], n_back, non_match)
        return symbols, is_match, due


def _lure_lags(n: int) -> list[int]:
    """Return how many steps back the letter that a lure repeats may be."""
    return [n - 1, n + 1] if n > 1 else [n + 1]


def _kinds_of_letter(n: int, letters: int, trials: Trials) -> np.ndarray:
    """Return, for each decision, whether its letter is a match, a lure or any other letter."""
    symbols = trials.inputs[..., :letters].argmax(axis=2)
    is_lure = np.zeros(symbols.shape, bool)
    for lag in _lure_lags(n):
        is_lure[:, lag:] |= symbols[:, lag:] == symbols[:, :-lag]
    is_match = trials.targets[..., 0] == 1
    return np.select([is_match, is_lure], [_MATCH, _LURE], _OTHER_LETTER)[trials.mask]
