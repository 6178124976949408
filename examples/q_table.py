"""Q-learning with a table, for any environment whose observations are whole numbers.

wmlab --config-dir examples -m task=gym model=q_table,ntl
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class QTable:
    """The model, which holds the settings that all members share."""

    lr: float = 0.1
    discount: float = 0.9
    epsilon: float = 0.005  # the probability of a random action

    def agent(self, environment, rng):
        """Return a new agent. wmlab calls this once for each member, that is, for each seed."""
        return Learner(self, environment.action_space.n)


class Learner:
    """One member's agent, with a value for each observation and action."""

    def __init__(self, model, actions):
        self.model = model
        self.q = defaultdict(lambda: np.zeros(actions))

    def probabilities(self, observation):
        """Return the probability of each action: epsilon-greedy, with ties shared equally."""
        values = self.q[str(observation)]
        is_best = values == values.max()
        return self.model.epsilon / len(values) + (1 - self.model.epsilon) * is_best / is_best.sum()

    def update(self, step):
        """Move the chosen action's value towards the reward plus the next observation's discounted best value."""
        values = self.q[str(step.observation)]
        ahead = 0 if step.terminated else self.q[str(step.next_observation)].max()
        values[step.action] += self.model.lr * (step.reward + self.model.discount * ahead - values[step.action])
