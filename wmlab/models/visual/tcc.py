"""Target confusability competition, or TCC (Schurgin, Wixted and Brady 2020), in a simple form.

The published model measures how similar colours look, and correlates the noise of neighbours. Here similarity falls
exponentially with distance, and the noise is independent, so the number of colours is part of the model.

The defaults are the medians of fits to the 19 people of Oberauer and Lin (2017).
"""

from dataclasses import dataclass
from functools import cache
from types import MappingProxyType
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from wmlab.core.intervals import Interval
from wmlab.core.settings import NonNegative, Real
from wmlab.models.visual.model import VisualModel

_MOST_D_PRIME = 15
_WIDTHS = Interval(0.05, 5, log=True)
_SIGNALS = np.arange(-6, _MOST_D_PRIME + 6, 0.25)  # the values of the highest signal that are summed over


@dataclass(frozen=True)
class ConfusabilityCompetition(VisualModel):
    """The model in which every colour feels familiar as far as it is like the target, and the most familiar wins."""

    #: The memory strength d′: the target's familiarity at set size 1, in standard deviations of the noise.
    d_prime: Annotated[Real, Field(ge=0, le=_MOST_D_PRIME)] = 3.2
    #: How fast d′ falls with set size: it is proportional to `set_size ** -power`.
    power: NonNegative = 0.7
    #: The distance on the colour wheel, in radians, over which the similarity of two colours falls to 1/e.
    width: Annotated[Real, Field(ge=_WIDTHS.low, le=_WIDTHS.high)] = 1
    #: The number of colours that compete to be reported. They are evenly spaced on the colour wheel.
    colours: Annotated[int, Field(ge=2, le=720)] = 360

    ranges = MappingProxyType({"d_prime": Interval(0.1, _MOST_D_PRIME), "power": Interval(0, 2), "width": _WIDTHS})

    def density(self, error: np.ndarray, set_size: int) -> np.ndarray:
        """Return the chance that the colour nearest to each error wins, spread evenly over that colour's arc."""
        arc = 2 * np.pi / self.colours
        places_from_target = np.minimum(np.rint(np.abs(error) / arc).astype(int), self.colours // 2)
        d_prime = self.d_prime * set_size**-self.power
        return _interpolated_chances(d_prime, self.width, self.colours)[:, places_from_target] / arc


def chances_of_winning(d_prime: float, width: float, colours: int) -> np.ndarray:
    """Return the chance that a colour has the highest signal, for the colours 0, 1, … places from the target.

    A colour's signal is its familiarity, `d_prime * exp(-distance / width)`, plus standard normal noise. It wins with
    the signal x if all the others are below x.
    """
    places, colours_at_place = _places(colours)
    familiarity = d_prime * np.exp(-places * (2 * np.pi / colours) / width)
    noise = _SIGNALS[(d_prime / 2 - 6 <= _SIGNALS) & (d_prime + 6 >= _SIGNALS), None] - familiarity
    is_below = ndtr(noise)
    all_are_below = np.exp(np.log(is_below) @ colours_at_place)
    chances = all_are_below @ (np.exp(-(noise**2) / 2) / is_below)
    return chances / (chances @ colours_at_place)


def _interpolated_chances(d_prime: Any, width: Any, colours: int) -> np.ndarray:
    """Return `chances_of_winning` for many pairs of d′ and width, as an array (pairs, places)."""
    pairs = np.column_stack([values.ravel() for values in np.broadcast_arrays(d_prime, np.log(width))])
    chances = np.exp(_spline_of_log_chances(colours)(pairs))
    _, colours_at_place = _places(colours)
    return chances / (chances @ colours_at_place)[:, None]  # so that no error of the spline can add to a likelihood


@cache
def _places(colours: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances 0, 1, … from the target, in colours, and how many colours lie at each."""
    colour = np.arange(colours)
    return np.unique(np.minimum(colour, colours - colour), return_counts=True)


@cache
def _spline_of_log_chances(colours: int) -> Any:
    """Tabulate the log of `chances_of_winning` over d′ and log width, and return a cubic spline through the table."""
    from scipy.interpolate import NdBSpline, make_interp_spline

    d_primes = np.linspace(0, _MOST_D_PRIME, 46)
    widths = np.geomspace(_WIDTHS.low, _WIDTHS.high, 24)
    table = np.log([[chances_of_winning(d_prime, width, colours) for d_prime in d_primes] for width in widths])
    over_widths = make_interp_spline(np.log(widths), table)
    over_both = make_interp_spline(d_primes, over_widths.c, axis=1)
    return NdBSpline((over_both.t, over_widths.t), over_both.c, k=3)
