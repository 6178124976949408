"""The models `rnn`, `rate_rnn` and `stsp`, each of which builds a network of its own kind of cell."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from wmlab.core.sequences import Shape
from wmlab.core.settings import Count, NonNegative, Positive, Real, Share
from wmlab.models.networks.cell_model import CellModel
from wmlab.models.networks.cells import UNIT_TIME_CONSTANT_MS, GatedCell, PlasticCell, RateCell
from wmlab.models.networks.wiring import Wiring


@dataclass(frozen=True)
class RecurrentModel(CellModel):
    """The model `rnn`, a network of any gated cell: the LSTM, the subLSTM, the GRU or a user's own."""

    #: A number that is added to the forget gates' initial biases. A positive value makes an untrained network keep its
    #: memory for longer.
    forget_bias: Real = 0.0
    #: Whether to use chrono initialisation, in which the units start with time constants of up to the length of a
    #: trial.
    chrono: bool = False
    gating: Any = field(default_factory=GatedCell)

    @property
    def cell(self) -> Any:
        """The cell that `gating` holds."""
        return self.gating

    def unused(self) -> dict[str, str]:
        """Return the settings that have no effect on this cell, each with the reason."""
        if self._forget_direction:
            return {}
        reason = "the cell has no forget_gate or update_gate that changes how much of its state is kept"
        return dict.fromkeys(("forget_bias", "chrono"), reason)

    def initial(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        """Draw one member's initial flat vector, with its memory lengthened as `forget_bias` and `chrono` ask."""
        chrono_steps = shape.steps if self.chrono else None
        return self.layout(shape).initial(rng, self.forget_bias, chrono_steps, self._forget_direction)

    @cached_property
    def _forget_direction(self) -> int:
        """The way that the forget gate keeps the state: 1 when it is high, −1 when it is low, or 0 for no such gate."""
        wiring = Wiring.of(self.cell)
        if wiring.is_built_in:  # A high gate keeps the state in all of these, so planning needs no torch.
            return int(wiring.forget_gate is not None)
        from wmlab.models.networks.derivatives import forget_direction

        return forget_direction(wiring, self._checked_units)


@dataclass(frozen=True)
class RateModel(CellModel):
    """The model `rate_rnn`, a network of leaky rate units without gates."""

    #: The length of a step divided by the units' time constant.
    alpha: Annotated[Share, Field(gt=0)] = 0.5
    #: The function that turns a unit's state into its firing rate.
    activation: Literal["relu", "softplus", "tanh"] = "relu"
    #: The proportion of units that are excitatory, under Dale's law. With `null`, weights may have either sign.
    excitatory: Share | None = None
    #: The weight of an L2 penalty on firing rates. It has the same effect as `model.activity_cost`, and the two add up.
    rate_cost: NonNegative = 0.0

    @property
    def cell(self) -> RateCell:
        """The rate cell with this model's settings."""
        return RateCell(self.alpha, self.activation, self.excitatory, self.rate_cost, self.noise)

    @property
    def state_noise(self) -> float:
        """Zero, because the rate is a function of the noisy state, and so the cell adds the noise itself."""
        return 0.0


@dataclass(frozen=True)
class PlasticModel(CellModel):
    """The model `stsp`, a network of rate units with short-term synaptic plasticity (Masse et al. 2019)."""

    hidden: Count = 100
    noise: NonNegative = 0.2
    activity_cost: NonNegative = field(default=0.02, kw_only=True)
    #: The length of a step in milliseconds.
    step_ms: Annotated[Positive, Field(le=UNIT_TIME_CONSTANT_MS)] = 10.0
    #: The proportion of units that are excitatory. The others are inhibitory.
    excitatory: Share = 0.8

    @property
    def cell(self) -> PlasticCell:
        """The plastic cell with this model's settings."""
        return PlasticCell(self.step_ms, self.excitatory, self.noise)

    @property
    def state_noise(self) -> float:
        """Zero, because the cell adds the noise to its rates itself, and the synapses have none."""
        return 0.0
