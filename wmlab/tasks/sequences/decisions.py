"""What the continuous-performance tasks share: a sequence of symbols, with a yes-or-no decision at some of them."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from wmlab.core.errors import SettingError
from wmlab.core.objectives import ObjectiveName
from wmlab.core.sequences import Trials
from wmlab.core.settings import Settings


class SymbolTrials(NamedTuple):
    """Trials in the form that an agent takes. Each array has shape (trials, steps).

    Attributes:
        symbols: Each symbol's place in the alphabet, or −1 after the end of a shorter trial.
        answers: The right answer at each step.
        due: Whether an answer is due at each step.
    """

    symbols: np.ndarray
    answers: np.ndarray
    due: np.ndarray

    @classmethod
    def of(cls, trials: Trials) -> "SymbolTrials":
        """Convert a network's trials, whose inputs are one-hot."""
        symbols = np.where(trials.inputs.any(axis=2), trials.inputs.argmax(axis=2), -1)
        return cls(symbols, trials.targets[..., 0].astype(np.int64), trials.mask.copy())


class DecisionTask(Settings, ABC):
    """The base of the tasks that show one symbol at a step, which both networks and agents can learn.

    A subclass gives its `alphabet`, `steps` and `chance`, and draws its symbols in `stream`.
    """

    @property
    @abstractmethod
    def alphabet(self) -> str:
        """One character for each symbol. A symbol's number is its place here."""

    @abstractmethod
    def draw_symbols(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw `count` trials, and return their symbols, their right answers, and where a decision is due.

        Each array has shape (trials, steps).
        """

    @property
    def inputs(self) -> int:
        """One input for each symbol."""
        return len(self.alphabet)

    @property
    def outputs(self) -> int:
        """Two classes: 0 for no, and 1 for yes."""
        return 2

    @property
    def objective(self) -> ObjectiveName:
        """Cross-entropy, as an answer is a class."""
        return "cross_entropy"

    def environment(self) -> Any:
        """Return this task as a Gymnasium environment, or raise `SettingError` if it has inputs beside its symbols."""
        from wmlab.tasks.environments.gymnasium_forms import DecisionEnvironment

        if self.inputs > len(self.alphabet):
            raise SettingError(
                "task", "an agent sees one symbol at a step, and so no cue beside it. Leave out the cues."
            )
        return DecisionEnvironment(self)

    def labels(self, symbols: np.ndarray) -> dict[str, np.ndarray]:
        """Return the labels of the trials that have these symbols. By default there are none."""
        return {}

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw trials for a network, with each symbol as a one-hot input."""
        symbols, answers, due = self.draw_symbols(rng, count)
        inputs = np.eye(self.inputs, dtype=np.float32)[symbols]
        return Trials(inputs, answers, due, self.labels(symbols))
