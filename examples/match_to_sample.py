"""Delayed match-to-sample: see a sample, wait, and say whether the test item is the same.

wmlab --config-dir examples -m gating=sub,mult task=match_to_sample
"""

from dataclasses import dataclass

import numpy as np

from wmlab import Trials


@dataclass(frozen=True)
class MatchToSample:
    """A task that shows a one-hot sample at its first step, and a test item at its last."""

    items: int = 4
    delay: int = 5  # the number of steps between the sample and the test item
    noise: float = 0.1  # the standard deviation of the noise on every input

    outputs = 2
    objective = "cross_entropy"
    chance = 0.5

    @property
    def steps(self):
        """The length of a trial."""
        return self.delay + 2

    @property
    def inputs(self):
        """The number of inputs, which is one for each item."""
        return self.items

    def sample(self, rng, count):
        """Draw `count` trials, in about half of which the test item matches."""
        sample = rng.integers(self.items, size=count)
        matches = rng.random(count) < 0.5
        lure = (sample + rng.integers(1, self.items, size=count)) % self.items
        test = np.where(matches, sample, lure)
        inputs = self.noise * rng.standard_normal((count, self.steps, self.items))
        inputs[np.arange(count), 0, sample] += 1
        inputs[np.arange(count), -1, test] += 1
        return Trials(inputs, matches)
