"""Where each weight sits in a member's flat vector, which values it may take, and how it starts."""

from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np

from wmlab.models.networks.cells import GatedCell
from wmlab.models.networks.wiring import Wiring, initial_parameters

SHARD_ROWS = 10  # The fused backend takes a batch in shards of this many sequences, and noise is drawn by shard.
CELL_PREFIX = "cell."  # Among a network's weights, this starts the names of the cell's own parameters.
ON_TORCH = "wmlab.on_torch"  # Among stored weights, this key marks members whose compiled cell differed from torch's.


def shard_count(sequences: int) -> int:
    """Return the number of shards that this many sequences fill, of which the last may be short."""
    return ceil(sequences / SHARD_ROWS)


class Layout(NamedTuple):
    """The order of one network's weights in a flat vector.

    First comes the matrix from [h, x, 1] to the gates' pre-activations, then the readout from [h, 1] to the outputs,
    and then the cell's own parameters.
    """

    inputs: int
    hidden: int
    outputs: int
    wiring: Wiring

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each named array of weights, in the order of the flat vector."""
        preactivations = len(self.wiring.gates) * self.hidden
        return {
            "recurrent": (self.hidden, preactivations),
            "input": (self.inputs, preactivations),
            "bias": (preactivations,),
            "readout": (self.hidden, self.outputs),
            "readout_bias": (self.outputs,),
            **{CELL_PREFIX + name: (self.hidden,) for name in self.wiring.parameters},
        }

    @property
    def size(self) -> int:
        """The length of the flat vector."""
        return sum(map(prod, self.shapes.values()))

    @property
    def state_size(self) -> int:
        """The number of values in all the states of one sequence."""
        return len(self.wiring.states) * self.hidden

    def initial_states(self) -> np.ndarray:
        """Return the states from which every sequence starts, as one flat vector."""
        return np.zeros(self.state_size, np.float32)

    def split(self, flat: Any) -> dict[str, Any]:
        """Return named views of an array or a tensor of shape (..., size). Each view keeps the leading axes."""
        views = {}
        start = 0
        for name, shape in self.shapes.items():
            stop = start + prod(shape)
            views[name] = flat[..., start:stop].reshape(*flat.shape[:-1], *shape)
            start = stop
        return views

    def join(self, named: dict[str, np.ndarray]) -> np.ndarray:
        """Join named arrays whose first axis is the member into (member, size). This is the inverse of `split`."""
        return np.concatenate([named[name].reshape(len(named[name]), -1) for name in self.shapes], axis=1)

    def bounds(self) -> np.ndarray:
        """Return each weight's lowest and highest value: (2, size).

        Both are 0 for the weights into a fixed forget gate. Under Dale's law, one is 0 for each recurrent weight.
        """
        bounds = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), self.size, axis=1)
        views = self.split(bounds)
        if self.wiring.is_plain and getattr(self.wiring.cell, "forget", "gated") == "fixed":
            forget_columns = slice(self.hidden, 2 * self.hidden)
            views["recurrent"][..., forget_columns] = 0
            views["input"][..., forget_columns] = 0
        signs = self.wiring.signs(self.hidden)
        if signs is not None:
            lowest, highest = views["recurrent"]
            lowest[signs > 0] = 0
            highest[signs < 0] = 0
        return bounds

    def trainable(self) -> np.ndarray:
        """Return a mask over the flat vector, which is true for each weight that its bounds leave room to change."""
        lowest, highest = self.bounds()
        return lowest != highest

    def initial(
        self, rng: np.random.Generator, forget_bias: float = 0, chrono_steps: int | None = None, direction: int = 1
    ) -> np.ndarray:
        """Draw one member's initial flat vector.

        The weights are uniform in ±1/√hidden, as in torch.nn.LSTM, whose two biases are summed here. Under
        `init=fan_in` the input weights and one of those biases are uniform in ±1/√inputs instead, as in the two
        torch.nn.Linear layers of the authors' subLSTM.

        Args:
            rng: The source of every draw.
            forget_bias: How far to move the forget gate's biases towards keeping the state.
            chrono_steps: If given, the units' time constants are spread up to this many steps.
            direction: The cell's `forget_direction`. At 0, `forget_bias` and `chrono_steps` have no effect.
        """
        cell = self.wiring.cell
        bound = self.hidden**-0.5
        input_bound = self.inputs**-0.5 if getattr(cell, "init", "hidden") == "fan_in" else bound
        flat = rng.uniform(-bound, bound, self.size).astype(np.float32)
        weights = self.split(flat)
        weights["input"] *= input_bound / bound
        weights["bias"] += rng.uniform(-input_bound, input_bound, len(weights["bias"]))

        if self.wiring.forget_gate is not None and direction:
            biases = weights["bias"].reshape(-1, self.hidden)
            forget_biases = biases[self.wiring.forget_gate]
            if chrono_steps:
                biases_by_gate = dict(zip(self.wiring.gates, biases, strict=True))
                _set_chrono_biases(biases_by_gate, forget_biases, cell, rng, chrono_steps)
                forget_biases *= direction
            forget_biases += direction * forget_bias
        signs = self.wiring.signs(self.hidden)
        if signs is not None:
            _impose_signs(weights["recurrent"], signs)
        if self.wiring.parameters:
            for name, values in initial_parameters(cell, rng, self.hidden).items():
                weights[CELL_PREFIX + name][:] = values
        return flat.clip(*self.bounds())


def _set_chrono_biases(
    biases_by_gate: dict[str, np.ndarray], forget_biases: np.ndarray, cell: Any, rng: np.random.Generator, steps: int
) -> None:
    """Spread the units' time constants up to `steps`, and shut each unit's input side to match."""
    forget_biases[:] = np.log(rng.uniform(1, max(steps - 1, 1), len(forget_biases)))
    if "input_gate" in biases_by_gate:
        biases_by_gate["input_gate"][:] = -forget_biases
    if isinstance(cell, GatedCell) and cell.input == "subtract" and cell.squash == "sigmoid":
        biases_by_gate["candidate"][:] = -forget_biases  # The difference z − i is shut only when both terms are.


def _impose_signs(recurrent: np.ndarray, signs: np.ndarray) -> None:
    """Give each unit's outgoing weights its sign, and scale inhibition so that it balances excitation on average."""
    excitatory_count = max((signs > 0).sum(), 1)
    inhibitory_count = max((signs < 0).sum(), 1)
    gains = np.where(signs > 0, 1, -excitatory_count / inhibitory_count)
    recurrent[:] = np.abs(recurrent) * gains[:, None]
