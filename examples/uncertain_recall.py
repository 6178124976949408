"""A task with a loss of its own: the network reports a remembered value, and how sure it is of it.

wmlab --config-dir examples -m gating=sub,mult task=uncertain_recall
"""

from dataclasses import dataclass

import numpy as np

from wmlab import Trials


@dataclass
class UncertainRecall:
    """A value is shown once, through noise of a stated size, and is asked for after a delay."""

    delay: int = 10

    inputs = 2  # the noisy value, and the size of its noise
    outputs = 2  # the mean and the log standard deviation of the network's belief
    chance = 0.5  # the loss of always answering with the values' own distribution

    @property
    def steps(self):
        return 1 + self.delay

    def sample(self, rng, count):
        values = rng.normal(size=count)
        noise_sizes = rng.uniform(0.1, 1, count)
        inputs = np.zeros((count, self.steps, self.inputs))
        inputs[:, 0, 0] = rng.normal(values, noise_sizes)
        inputs[:, 0, 1] = noise_sizes
        return Trials(inputs, targets=values)

    def loss(self, outputs, targets):
        """Return each answer's negative log likelihood under a normal distribution, but for a constant."""
        mean, log_sd = outputs.unbind(dim=1)
        return log_sd + 0.5 * ((targets[:, 0] - mean) / log_sd.exp()) ** 2
