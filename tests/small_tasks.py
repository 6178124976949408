"""Sequence tasks as a user would write them, small enough to be learned in a moment."""

from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True)
class Sign:
    """Say at each step whether the input is above zero, or under the other rule, below it."""

    steps: int = 1
    rule: str = "above"
    shows_rule: bool = False
    spread: float = 1.0
    inputs, outputs, objective, chance = 2, 2, "cross_entropy", 0.5

    def sample(self, rng, count):
        values = self.spread * rng.standard_normal((count, self.steps))
        cue = np.full_like(values, self.shows_rule and self.rule == "below")
        return wmlab.Trials(np.stack([values, cue], axis=2), (values > 0) == (self.rule == "above"))


@dataclass(frozen=True)
class Repeats:
    """Say whether each of two symbols is the one `lag` steps back. Each lag draws other symbols from one seed."""

    lag: int = 1
    steps: int = 8
    inputs, outputs, objective, chance = 1, 2, "cross_entropy", 0.5

    def sample(self, rng, count):
        rng.random(self.lag)
        symbols = rng.integers(2, size=(count, self.steps))
        return wmlab.Trials(symbols[..., None], symbols[:, self.lag :] == symbols[:, : -self.lag])


class Quantile:
    """Give the 90% quantile of a uniform value, which only this task's own loss asks for."""

    steps, inputs, outputs, chance = 1, 1, 1, 0.045

    def sample(self, rng, count):
        return wmlab.Trials(np.ones((count, 1, 1)), rng.random(count))

    def loss(self, outputs, targets):
        shortfall = (targets - outputs)[:, 0]
        return (0.9 * shortfall).maximum(-0.1 * shortfall)
