"""A task with a loss of its own: the network reports a remembered value, and how sure it is of it.

wmlab --config-dir examples -m gating=sub,mult task=uncertain_recall
"""

from dataclasses import dataclass

import numpy as np

from wmlab import Trials


@dataclass
class UncertainRecall:
    """A task that shows a noisy value and the noise's size once, and asks for the true value after a delay."""

    delay: int = 10

    inputs = 2  # the noisy value, and the size of its noise
    outputs = 2  # the mean and the log standard deviation of the network's belief
    chance = 0.5  # the loss of always reporting the prior, which is a standard normal distribution

    @property
    def steps(self):
        """The length of a trial."""
        return 1 + self.delay

    def sample(self, rng, count):
        """Draw `count` trials, each with its own value and size of noise."""
        values = rng.normal(size=count)
        noise_sizes = rng.uniform(0.1, 1, count)
        inputs = np.zeros((count, self.steps, self.inputs))
        inputs[:, 0, 0] = rng.normal(values, noise_sizes)
        inputs[:, 0, 1] = noise_sizes
        return Trials(inputs, targets=values)

    def loss(self, outputs, targets):
        """Return each target's negative log-likelihood under the reported normal distribution, up to a constant."""
        mean, log_sd = outputs.unbind(dim=1)
        return log_sd + 0.5 * ((targets[:, 0] - mean) / log_sd.exp()) ** 2
