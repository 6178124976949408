"""The resource models, in which every item is in memory, and precision falls with the set size.

The defaults are the medians of fits to the 19 people of Oberauer and Lin (2017).
"""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Annotated

import numpy as np
from pydantic import Field

from wmlab.core.intervals import Interval
from wmlab.core.settings import Real
from wmlab.models.visual.gamma_mixture import mean_over_gamma
from wmlab.models.visual.model import VisualModel
from wmlab.models.visual.von_mises import Precision, concentration, von_mises

Power = Annotated[Real, Field(ge=0, le=10)]


@dataclass(frozen=True)
class EqualPrecision(VisualModel):
    """The model in which all items of an array have the same precision, which is a power of the set size."""

    #: The precision (Fisher information) of an item at set size 1.
    precision: Precision = 13
    #: How fast precision falls with set size: it is proportional to `set_size ** -power`.
    power: Power = 2

    ranges = MappingProxyType({"precision": Interval(0.1, 500, log=True), "power": Interval(0, 4)})

    def density(self, error: np.ndarray, set_size: int) -> np.ndarray:
        """Return the von Mises density that has this set size's precision."""
        return von_mises(error, concentration(self.precision * set_size**-self.power))


@dataclass(frozen=True)
class VariablePrecision(VisualModel):
    """The model in which precision varies over items and trials, as a gamma distribution (van den Berg et al. 2012)."""

    #: The mean precision (Fisher information) of an item at set size 1.
    precision: Precision = 36
    #: How fast the mean precision falls with set size: it is proportional to `set_size ** -power`.
    power: Power = 1.2
    #: The scale τ of the gamma distribution of precision, which is its variance divided by its mean.
    scale: Annotated[Precision, Field(ge=0.001)] = 21

    ranges = MappingProxyType(
        {"precision": Interval(0.1, 500, log=True), "power": Interval(0, 4), "scale": Interval(0.1, 500, log=True)}
    )

    def density(self, error: np.ndarray, set_size: int) -> np.ndarray:
        """Return the mean of the von Mises density over the distribution of precision."""
        mean_precision = self.precision * set_size**-self.power
        return mean_over_gamma(lambda precision: von_mises(error, concentration(precision)), mean_precision, self.scale)
