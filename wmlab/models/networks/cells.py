"""The built-in recurrent cells.

A cell computes one step of memory from its gates' pre-activations, `a = W x_t + R h_{t-1} + b`. `wiring.Wiring`
explains what a cell may declare, and how its `step` is called.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from wmlab.core.description import StudyFigure
from wmlab.core.settings import NonNegative, Settings, Share

if TYPE_CHECKING:
    from torch import Tensor

UNIT_TIME_CONSTANT_MS = 100  # This is the time constant of a `PlasticCell`'s rate.


@dataclass(frozen=True)
class GatedCell(Settings):
    """The LSTM (the defaults), the subLSTM of Costa et al. 2017, and every cell between them."""

    #: How the input gate i acts on the candidate z: the memory gains z · i (`multiply`) or z − i (`subtract`).
    input: Literal["multiply", "subtract"] = "multiply"
    #: How the output gate o acts on the squashed memory m: the output is m · o (`multiply`) or m − o (`subtract`).
    output: Literal["multiply", "subtract"] = "multiply"
    #: The nonlinearity that is applied to the candidate and to the memory.
    squash: Literal["tanh", "sigmoid"] = "tanh"
    #: Whether the forget gate depends on the input and the state (`gated`), or is one learned constant for each unit
    #: (`fixed`).
    forget: Literal["gated", "fixed"] = "gated"
    #: The range of the initial input weights. With `hidden` it is ±1/√(number of units), as in `torch.nn.LSTM`. With
    #: `fan_in` it is ±1/√(number of inputs), as in the subLSTM's original code.
    init: Literal["hidden", "fan_in"] = "hidden"

    figures = (StudyFigure("choices"),)

    def step(self, i: Tensor, f: Tensor, z: Tensor, o: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """Return the new output h and the new memory c.

        `i`, `f`, `z` and `o` are the pre-activations of the input gate, the forget gate, the candidate and the
        output gate, and `c` is the old memory.
        """
        i, f, z, o = i.sigmoid(), f.sigmoid(), self._squashed(z), o.sigmoid()
        c = f * c + (z - i if self.input == "subtract" else z * i)
        h = self._squashed(c) - o if self.output == "subtract" else self._squashed(c) * o
        return h, c

    def _squashed(self, x: Tensor) -> Tensor:
        return x.tanh() if self.squash == "tanh" else x.sigmoid()


@dataclass(frozen=True)
class GruCell(Settings):
    """The gated recurrent unit (Cho et al. 2014), as `torch.nn.GRU` has it."""

    gates = "reset_gate", "update_gate", "candidate"
    apart = ("candidate",)
    states = ("h",)

    def initial_parameters(self, rng: np.random.Generator, hidden: int) -> dict[str, np.ndarray]:
        """Draw the bias of the candidate's recurrent term, which the reset gate scales along with that term."""
        return {"bias": rng.uniform(-1, 1, hidden) / np.sqrt(hidden)}

    def step(self, reset: Tensor, update: Tensor, candidate: tuple[Tensor, Tensor], h: Tensor, bias: Tensor) -> Tensor:
        """Return the new state: the old state where the update gate is high, and the candidate where it is low."""
        from_input, from_h = candidate
        proposed = (from_input + reset.sigmoid() * (from_h + bias)).tanh()
        return proposed + update.sigmoid() * (h - proposed)


@dataclass(frozen=True)
class RateCell(Settings):
    """A leaky rate unit, with Dale's law if `excitatory` is set (Song, Yang and Wang 2016).

    Attributes:
        alpha: The length of a step, divided by the units' time constant.
        activation: The function that turns a unit's state x into its rate.
        excitatory: The share of units that are excitatory, or None to leave the weights' signs free.
        activity_cost: The weight of an L2 penalty on activity: the loss gains `activity_cost * mean(rate ** 2)`.
        noise: The standard deviation of the noise that is added to x at each step.
    """

    alpha: Annotated[Share, Field(gt=0)]
    activation: Literal["relu", "softplus", "tanh"]
    excitatory: Share | None
    activity_cost: NonNegative
    noise: NonNegative

    gates = ("drive",)
    states = "rate", "x"

    @property
    def noises(self) -> tuple[str, ...]:
        """The names of the standard normal draws that `step` takes. A cell without noise asks for none."""
        return ("xi",) if self.noise else ()

    def signs(self, hidden: int) -> np.ndarray | None:
        """Return 1 for each excitatory unit and −1 for each inhibitory one, or None without Dale's law."""
        return None if self.excitatory is None else _unit_signs(self.excitatory, hidden)

    def step(self, drive: Tensor, x: Tensor, xi: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Move x towards the drive by the share `alpha`, add any noise, and return the new rate and the new x."""
        from torch.nn import functional

        x = x.lerp(drive, self.alpha)
        if xi is not None:
            x = x + self.noise * xi
        rate = getattr(functional, self.activation)(x)
        return rate, x


@dataclass(frozen=True)
class PlasticCell(Settings):
    """A rate unit whose synapses have short-term plasticity, with transmitter x and use u (Masse et al. 2019)."""

    step_ms: float
    excitatory: Share
    noise: NonNegative

    gates = ("drive",)
    states = "rate", "transmitted", "x", "u"
    noises = ("xi",)
    fed_back = "transmitted"

    def unit_constants(self, hidden: int) -> dict[str, np.ndarray]:
        """Return u at rest, and the time constants in seconds. Even units facilitate, and odd units depress."""
        kinds = {"u_0": (0.15, 0.45), "tau_x": (0.2, 1.5), "tau_u": (1.5, 0.2)}
        return {name: np.resize(pair, hidden) for name, pair in kinds.items()}

    def initial_states(self, hidden: int) -> dict[str, np.ndarray]:
        """Start the synapses at rest."""
        return {"x": np.ones(hidden), "u": self.unit_constants(hidden)["u_0"]}

    def signs(self, hidden: int) -> np.ndarray:
        """Return 1 for each excitatory unit and −1 for each inhibitory one."""
        return _unit_signs(self.excitatory, hidden)

    def weight_masks(self, hidden: int) -> dict[str, np.ndarray]:
        """Connect no unit to itself."""
        return {"recurrent": ~np.eye(hidden, dtype=bool)}

    def step(
        self, drive: Tensor, rate: Tensor, x: Tensor, u: Tensor, u_0: Tensor, tau_x: Tensor, tau_u: Tensor, xi: Tensor
    ) -> tuple[Tensor, ...]:
        """Move the rate towards the drive, and let it use up x and raise u."""
        dt = self.step_ms / 1000
        rate = (rate.lerp(drive, self.step_ms / UNIT_TIME_CONSTANT_MS) + self.noise * xi).relu()
        x = (x + dt * ((1 - x) / tau_x - u * x * rate)).clamp(0, 1)
        u = (u + dt * ((u_0 - u) / tau_u + u_0 * (1 - u) * rate)).clamp(0, 1)
        return rate, u * x * rate, x, u


def _unit_signs(excitatory: float, hidden: int) -> np.ndarray:
    """Return 1 for the first units, which make up the share `excitatory`, and −1 for the rest."""
    return np.where(np.arange(hidden) < round(excitatory * hidden), 1, -1)
