"""Sequence tasks as a user would write them, small enough to be learned in a moment."""

from dataclasses import dataclass

import wmlab


@dataclass(frozen=True)
class Echo:
    """Give back the input. With `noise`, no network can."""

    source: str = "noise"
    steps, inputs, outputs, objective, chance = 1, 1, 1, "mse", 1.0

    def sample(self, rng, count):
        values, noise = rng.standard_normal((2, count))
        targets = {"input": values, "also_input": values + 0.01 * noise, "noise": noise}[self.source]
        return wmlab.Trials(values[:, None, None], targets)
