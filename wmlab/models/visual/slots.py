"""The slot models, in which memory holds a limited number of items (Zhang and Luck 2008).

The defaults are the medians of fits to the 19 people of Oberauer and Lin (2017).
"""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Annotated

import numpy as np
from pydantic import Field

from wmlab.core.intervals import Interval
from wmlab.core.settings import Real
from wmlab.models.visual.model import VisualModel
from wmlab.models.visual.von_mises import GUESS, Precision, concentration, von_mises

Capacity = Annotated[Real, Field(ge=0, le=100)]
_CAPACITIES = Interval(0.5, 12, log=True)
# The likelihood has a kink at each whole K, and often a narrow peak just below it, which ten starts can miss.
_STARTS = 40


@dataclass(frozen=True)
class Slots(VisualModel):
    """The model in which an item either has a slot and is recalled with a fixed precision, or is guessed."""

    #: The number of slots, K. It need not be a whole number.
    capacity: Capacity = 1.94
    #: The concentration κ of the von Mises distribution of errors, for an item that has a slot.
    kappa: Precision = 12

    ranges = MappingProxyType({"capacity": _CAPACITIES, "kappa": Interval(0.5, 500, log=True)})
    starts = _STARTS

    def density(self, error: np.ndarray, set_size: int) -> np.ndarray:
        """Return the density of a mixture of recall and guesses."""
        in_memory = np.minimum(1, self.capacity / set_size)
        return in_memory * von_mises(error, self.kappa) + (1 - in_memory) * GUESS


@dataclass(frozen=True)
class SlotsAveraging(VisualModel):
    """The model in which the slots are shared as evenly as they can be, and an item's slots add their precisions."""

    #: The number of slots, K. It need not be a whole number.
    capacity: Capacity = 1.98
    #: The precision (Fisher information) that one slot gives to its item.
    precision: Precision = 6.5

    ranges = MappingProxyType({"capacity": _CAPACITIES, "precision": Interval(0.1, 500, log=True)})
    starts = _STARTS

    def density(self, error: np.ndarray, set_size: int) -> np.ndarray:
        """Return the density of a mixture of items with ⌊K/N⌋ slots and with one more. No slot is a guess."""
        slots, chance_of_more = np.divmod(self.capacity / set_size, 1)
        with_fewer = von_mises(error, concentration(slots * self.precision))
        with_more = von_mises(error, concentration((slots + 1) * self.precision))
        return (1 - chance_of_more) * with_fewer + chance_of_more * with_more
