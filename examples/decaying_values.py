"""Q-learning in which all values decay, with separate learning rates for gains and losses.

wmlab --config-dir examples fit PEOPLE model=decaying_values,rlwm
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import wmlab


@dataclass(frozen=True)
class DecayingValues(wmlab.LearningModel):
    gain_rate: float = 0.6  # the learning rate after a better outcome than expected
    loss_rate: float = 0.2  # the learning rate after a worse outcome than expected
    decay: float = 0.05  # the proportion by which every value returns to its initial 1/3 on each trial
    beta: float = 8.0  # the inverse temperature

    ranges: ClassVar = {"gain_rate": (0, 1), "loss_rate": (0, 1), "decay": (0, 1), "beta": (0, 30)}

    def start(self, memory, set_size):
        """Start a block with equal values for the three keys of every picture."""
        memory.Q = np.full((set_size, 3), 1 / 3)

    def policy(self, memory, picture):
        """Return the probability of pressing each key."""
        return wmlab.softmax(self.beta * memory.Q[picture])

    def learn(self, memory, picture, choice, reward):
        """Let all values decay, and then move the chosen key's value towards the reward."""
        memory.Q += self.decay * (1 / 3 - memory.Q)
        error = reward - memory.Q[picture, choice]
        rate = self.gain_rate if error > 0 else self.loss_rate
        memory.Q[picture, choice] += rate * error
