"""Where each weight sits in a member's flat vector, which values it may take, and how it starts."""

from itertools import accumulate
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np

from wmlab.models.networks.cells import GatedCell
from wmlab.models.networks.declarations import fitted_mask, initial_parameters
from wmlab.models.networks.wiring import Wiring

SHARD_ROWS = 10  # The fused backend takes a batch in shards of this many sequences, and noise is drawn by shard.
CELL_PREFIX = "cell."  # Among a network's weights, this starts the names of the cell's own parameters.
ON_TORCH = "wmlab.on_torch"  # Among stored weights, this key marks members whose compiled cell differed from torch's.


def shard_count(sequences: int) -> int:
    """Return the number of shards that this many sequences fill, of which the last may be short."""
    return ceil(sequences / SHARD_ROWS)


def layer_prefix(layer: int) -> str:
    """Return what starts the names of a layer's weights and states: nothing for the first, and then "layer2."."""
    return f"layer{layer + 1}." if layer else ""


def by_layer(weights: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the weights of each recurrent layer, named as the first layer's are."""
    layers: list[dict[str, Any]] = []
    while (prefix := layer_prefix(len(layers))) + "bias" in weights:
        layers.append({name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)})
    return layers


def recurrent_matrix(layer: dict[str, Any]) -> Any:
    """Return a layer's recurrent weights, which under a limit on their rank are the product of two factors."""
    return layer["recurrent"] if "recurrent" in layer else layer["recurrent_left"] @ layer["recurrent_right"]


class Layout(NamedTuple):
    """The order of one network's weights in a flat vector.

    First comes the matrix from [h, x, 1] to the gates' pre-activations, then the readout and its bias, and then the
    cell's own parameters. Each further layer follows with its matrix and its parameters. Under a `rank`, two factors
    take the place of the matrix's rows for h.
    """

    inputs: int
    hidden: int
    outputs: int
    wiring: Wiring
    layers: int = 1
    rank: int | None = None

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each named array of weights, in the order of the flat vector."""
        preactivations = len(self.wiring.gates) * self.hidden
        shapes: dict[str, tuple[int, ...]] = {}
        for layer in range(self.layers):
            prefix = layer_prefix(layer)
            if self.rank:
                shapes[prefix + "recurrent_left"] = self.hidden, self.rank
                shapes[prefix + "recurrent_right"] = self.rank, preactivations
            else:
                shapes[prefix + "recurrent"] = self.hidden, preactivations
            shapes[prefix + "input"] = self.hidden if layer else self.inputs, preactivations
            shapes[prefix + "bias"] = (preactivations,)
            if layer == 0:
                shapes["readout"] = self.hidden, self.outputs
                shapes["readout_bias"] = (self.outputs,)
            shapes |= {prefix + CELL_PREFIX + name: (self.hidden,) for name in self.wiring.parameters}
        return shapes

    @property
    def size(self) -> int:
        """The length of the flat vector."""
        return sum(map(prod, self.shapes.values()))

    @property
    def starts(self) -> dict[str, int]:
        """Where each named array of weights starts in the flat vector."""
        shapes = self.shapes
        return dict(zip(shapes, accumulate(map(prod, shapes.values()), initial=0), strict=False))

    @property
    def dense_size(self) -> int:
        """The number of weights once any factors are multiplied out, which sets the work of a step."""
        return self._replace(rank=None).size

    @property
    def units(self) -> int:
        """The number of units in all layers together."""
        return self.layers * self.hidden

    @property
    def state_size(self) -> int:
        """The number of values in all the states of one sequence."""
        return len(self.wiring.states) * self.units

    def initial_states(self) -> np.ndarray:
        """Return the states from which every sequence starts, as one flat vector: by layer, state and unit."""
        return np.tile(self.wiring.initial_states(self.hidden).ravel(), self.layers).astype(np.float32)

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

    def masks(self) -> dict[str, np.ndarray]:
        """Return a mask for each array that has one, by its name. A mask is false where a weight stays zero.

        The cell's mask for "input" acts on the task's inputs, and its mask for "recurrent" acts in every layer.
        """
        shapes = self.shapes
        masks = {}
        for name, mask in self.wiring.masks(self.hidden).items():
            gates = 1 if name == "readout" else len(self.wiring.gates)
            for layer in range(self.layers if name == "recurrent" else 1):
                masks[layer_prefix(layer) + name] = fitted_mask(name, mask, shapes[name], gates)
        return masks

    def bounds(self) -> np.ndarray:
        """Return each weight's lowest and highest value: (2, size).

        Both are 0 for a masked weight, and for the weights into a fixed forget gate. Under Dale's law, one is 0 for
        each weight from a unit to a unit.
        """
        bounds = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), self.size, axis=1)
        views = self.split(bounds)
        if self.wiring.is_plain and getattr(self.wiring.cell, "forget", "gated") == "fixed":
            forget_columns = slice(self.hidden, 2 * self.hidden)
            for layer in by_layer(views):
                layer["recurrent_right" if self.rank else "recurrent"][..., forget_columns] = 0
                layer["input"][..., forget_columns] = 0
        signs = self.wiring.signs(self.hidden)
        if signs is not None:
            for lowest, highest in _between_units(views):
                lowest[signs > 0] = 0
                highest[signs < 0] = 0
        for name, mask in self.masks().items():
            views[name][:, ~mask] = 0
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
        flat = rng.uniform(-self._bound, self._bound, self.size).astype(np.float32)
        weights = self.split(flat)
        for layer in by_layer(weights):
            self._scale_matrices(layer, rng)
            if self.wiring.forget_gate is not None and direction:
                biases = layer["bias"].reshape(-1, self.hidden)
                forget_biases = biases[self.wiring.forget_gate]
                if chrono_steps:
                    biases_by_gate = dict(zip(self.wiring.gates, biases, strict=True))
                    _set_chrono_biases(biases_by_gate, forget_biases, self.wiring.cell, rng, chrono_steps)
                    forget_biases *= direction
                forget_biases += direction * forget_bias
            if self.wiring.parameters:
                for name, values in initial_parameters(self.wiring.cell, rng, self.hidden).items():
                    layer[CELL_PREFIX + name][:] = values
        signs = self.wiring.signs(self.hidden)
        if signs is not None:
            for matrix in _between_units(weights):
                _impose_signs(matrix, signs)
        return flat.clip(*self.bounds())

    @property
    def _bound(self) -> float:
        """The largest size of an ordinary initial weight."""
        return self.hidden**-0.5

    def _scale_matrices(self, layer: dict[str, np.ndarray], rng: np.random.Generator) -> None:
        """Scale a layer's input weights and any factors, drawn as ordinary weights, and add a second bias."""
        is_scaled_by_fan_in = getattr(self.wiring.cell, "init", "hidden") == "fan_in"
        input_bound = len(layer["input"]) ** -0.5 if is_scaled_by_fan_in else self._bound
        layer["input"] *= input_bound / self._bound
        layer["bias"] += rng.uniform(-input_bound, input_bound, len(layer["bias"]))
        if self.rank:
            # With this gain on both factors, an entry of their product has the variance of an ordinary weight.
            gain = (3 * self.hidden / self.rank) ** 0.25
            layer["recurrent_left"] *= gain
            layer["recurrent_right"] *= gain


def _between_units(weights: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Return the matrices that lead from units to units: each layer's recurrent one, and those between the layers."""
    layers = by_layer(weights)
    return [layer["recurrent"] for layer in layers] + [layer["input"] for layer in layers[1:]]


def _set_chrono_biases(
    biases_by_gate: dict[str, np.ndarray], forget_biases: np.ndarray, cell: Any, rng: np.random.Generator, steps: int
) -> None:
    """Spread the units' time constants up to `steps`, and shut each unit's input side to match."""
    forget_biases[:] = np.log(rng.uniform(1, max(steps - 1, 1), len(forget_biases)))
    if "input_gate" in biases_by_gate:
        biases_by_gate["input_gate"][:] = -forget_biases
    if isinstance(cell, GatedCell) and cell.input == "subtract" and cell.squash == "sigmoid":
        biases_by_gate["candidate"][:] = -forget_biases  # The difference z − i is shut only when both terms are.


def _impose_signs(matrix: np.ndarray, signs: np.ndarray) -> None:
    """Give each unit's outgoing weights its sign, and scale inhibition so that it balances excitation on average."""
    excitatory_count = max((signs > 0).sum(), 1)
    inhibitory_count = max((signs < 0).sum(), 1)
    gains = np.where(signs > 0, 1, -excitatory_count / inhibitory_count)
    matrix[:] = np.abs(matrix) * gains[:, None]
