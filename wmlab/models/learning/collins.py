"""Three accounts of the task `rlwm`, with the equations and the names of Collins (2025).

Q holds slowly learned values, and W the contents of working memory. Both have a row for each picture and a column for
each key. The defaults of the parameters are round values near the median fits to Collins and Frank's (2012) people.
"""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Annotated

import numpy as np
from pydantic import Field

from wmlab.behaviour.rlwm import KEYS
from wmlab.core.intervals import Interval
from wmlab.core.settings import NonNegative, Real, Settings, Share
from wmlab.models.learning.model import LearningModel, Memory, softmax

_UNIT = Interval(0, 1)
_UNLEARNED = 1 / KEYS


@dataclass(frozen=True)
class QLearning(Settings, LearningModel):
    """Reinforcement learning alone, which is the same at every set size."""

    #: The learning rate.
    alpha: Share = 0.1
    #: The factor by which the learning rate is multiplied after an error. Below 1, the model learns less from errors
    #: than from rewards.
    bias: Share = 0.4
    #: The tendency to repeat a choice. It is added to the value of the key that was pressed last.
    stick: Annotated[Real, Field(ge=-1, le=1)] = 0.0
    #: The lapse rate: the probability of pressing a random key.
    epsilon: Share = 0.02
    #: The inverse temperature of the softmax. It is not fitted by default.
    beta: NonNegative = 25.0

    ranges = MappingProxyType({"alpha": _UNIT, "bias": _UNIT, "stick": Interval(-1, 1), "epsilon": _UNIT})

    def start(self, memory: Memory, set_size: int) -> None:
        """Begin a block with equal values, and no previous choice."""
        memory.Q = np.full((set_size, KEYS), _UNLEARNED)
        memory.was_chosen = np.zeros(KEYS)

    def policy(self, memory: Memory, picture: int) -> np.ndarray:
        """Return the probability of each key."""
        return self._noisy_softmax(memory.Q[picture], memory)

    def learn(self, memory: Memory, picture: int, choice: int, reward: float) -> None:
        """Move the chosen key's value towards its target."""
        error = self._target(reward) - memory.Q[picture, choice]
        memory.Q[picture, choice] += self.alpha * self._gain(reward) * error
        memory.was_chosen = np.arange(KEYS) == choice

    def _noisy_softmax(self, values: np.ndarray, memory: Memory) -> np.ndarray:
        """Return the policy of one table's values, with the pull of the last key and with lapses."""
        preferences = values + self.stick * memory.was_chosen
        return self.epsilon / KEYS + (1 - self.epsilon) * softmax(self.beta * preferences)

    def _gain(self, reward: float) -> float:
        return 1 if reward > 0 else self.bias

    def _target(self, reward: float) -> float:
        return reward


@dataclass(frozen=True)
class RLWM(QLearning):
    """Reinforcement learning beside a working memory, which learns at once but is small and fades."""

    #: The learning rate of the slow process: reinforcement learning in `rlwm`, and the habit in `wm_habit`.
    alpha: Share = 0.05
    #: The capacity of working memory, in pictures.
    K: NonNegative = 3.0
    #: The weight of working memory in a choice, when all pictures of the block fit in it.
    rho: Share = 0.97
    #: The fraction by which working memory decays on each trial.
    forget: Share = 0.15

    ranges = MappingProxyType(QLearning.ranges | {"K": Interval(2, 5, whole=True), "rho": _UNIT, "forget": _UNIT})
    starts = 20  # most starts end at a local optimum, where Q learns at once and so stands in for working memory

    def start(self, memory: Memory, set_size: int) -> None:
        """Begin a block with an empty working memory too."""
        super().start(memory, set_size)
        memory.W = np.full((set_size, KEYS), _UNLEARNED)

    def policy(self, memory: Memory, picture: int) -> np.ndarray:
        """Mix the two policies. Working memory weighs `rho` times the chance that it holds the picture."""
        set_size = len(memory.W)
        weight = self.rho * np.minimum(1, self.K / set_size)
        from_memory = self._noisy_softmax(memory.W[picture], memory)
        return weight * from_memory + (1 - weight) * super().policy(memory, picture)

    def learn(self, memory: Memory, picture: int, choice: int, reward: float) -> None:
        """Let all of working memory fade, and then store the outcome in it."""
        memory.W = (1 - self.forget) * memory.W + self.forget * _UNLEARNED
        memory.W[picture, choice] += self._gain(reward) * (reward - memory.W[picture, choice])
        super().learn(memory, picture, choice, reward)


@dataclass(frozen=True)
class WMHabit(RLWM):
    """Working memory beside a habit: the slow process strengthens the chosen key, whatever it earned."""

    starts = 10  # a habit cannot stand in for working memory

    def _target(self, reward: float) -> float:
        return 1
