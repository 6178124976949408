"""A model of continuous report whose errors have heavy tails, and no guesses.

wmlab --config-dir examples -m task=continuous_report model=wrapped_cauchy,variable_precision
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import wmlab


@dataclass(frozen=True)
class WrappedCauchy(wmlab.VisualModel):
    """A model whose errors follow a wrapped Cauchy distribution, which widens as a power of the set size."""

    width: float = 0.1  # the distribution's scale at set size 1, in radians
    power: float = 1.0  # how fast the width grows with the set size

    ranges: ClassVar = {"width": wmlab.Interval(0.01, 3, log=True), "power": wmlab.Interval(0, 3)}

    def density(self, error, set_size):
        """Return the density per radian of each error."""
        rho = np.exp(-self.width * set_size**self.power)
        return (1 - rho**2) / (2 * np.pi * (1 + rho**2 - 2 * rho * np.cos(error)))
