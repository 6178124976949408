"""The network in readable form, for any cell and device.

The functions run many members at once, stacked along the first axis. `Network` is one member as a torch module.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from wmlab.models.networks.cuda_graphs import constant_like
from wmlab.models.networks.derivatives import forget_direction, reads_grad_mode
from wmlab.models.networks.layout import CELL_PREFIX, by_layer, layer_prefix, recurrent_matrix
from wmlab.models.networks.wiring import Wiring

# Input terms and noise are made for several steps at once, up to this many steps × trials × units of a member.
_VALUES_AT_ONCE = 2**14


class Disturbance(NamedTuple):
    """The noise and the lesions that act on stacked members at each step. The default is neither.

    Attributes:
        draw_normal: A function from (steps, draws for each step) to the next standard normal values, which are
            (steps, draws, members, trials, hidden).
        noise_sd: The standard deviation of the noise on each state of each layer: (states, members, 1, hidden).
        intact: 0 for a silenced unit, and 1 for any other: (members, 1, layers × hidden).
    """

    draw_normal: Callable[[int, int], Tensor | Sequence[Tensor]] | None = None
    noise_sd: Tensor | None = None
    intact: Tensor | None = None


class _StackedLayer(NamedTuple):
    """One recurrent layer of stacked members, with what disturbs it."""

    input: Callable[[Tensor], Tensor]  # This gives W x + b.
    recurrent: Callable[[Tensor], Tensor]  # This gives R h.
    extras: dict[str, Tensor]  # The cell's parameters and constants, by name.
    noise_sd: Sequence[Tensor] = ()  # There is one for each state, or none.
    intact: Tensor | None = None

    def lesioned(self, states: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return the layer's states, with zeros for any silenced units."""
        return states if self.intact is None else [state * self.intact for state in states]


def _next_states(
    wiring: Wiring,
    layers: Sequence[_StackedLayer],
    from_input: Tensor,
    states: Sequence[Tensor],
    draws: Iterable[Tensor],
) -> tuple[Tensor, ...]:
    """Take one step through all the layers, given the first layer's input term W x + b.

    Each layer takes standard normal values from `draws`: those of the cell's noises, and then those of noisy states.
    """
    draws = iter(draws)
    all_new_states: list[Tensor] = []
    for layer, old_states in zip(layers, wiring.by_layer(states), strict=True):
        if all_new_states:
            from_input = layer.input(wiring.read_out_state(all_new_states))
        gates = wiring.split(from_input, layer.recurrent(old_states[wiring.fed_back]))
        noises = {name: next(draws) for name in wiring.noises}
        new_states = wiring.step(gates, old_states, layer.extras | noises)
        if layer.noise_sd:
            pairs = zip(new_states, layer.noise_sd, strict=True)
            new_states = tuple(state.addcmul(sd, next(draws)) for state, sd in pairs)
        all_new_states += layer.lesioned(new_states)
    return tuple(all_new_states)


def stacked_states(
    wiring: Wiring, weights: dict[str, Tensor], inputs: Tensor, disturbance: Disturbance, start: Tensor | None = None
) -> Iterator[tuple[Tensor, ...]]:
    """Run the members from the cell's initial states or from `start`, and yield all layers' states after each step.

    `inputs` is (members, trials, steps, features), and each state is (members, trials, hidden). `start` is
    (members, trials, state size), which is one step's states joined along their last axis.
    """
    members, hidden, _ = weights["readout"].shape
    trials = inputs.shape[1]
    layers = _stacked_layers(wiring, weights, disturbance)
    if start is None:
        initial = constant_like(inputs, wiring.initial_states(hidden))
        start = initial.flatten().repeat(members, trials, len(layers))
    start_by_layer = zip(layers, wiring.by_layer(start.split(hidden, dim=-1)), strict=True)
    states = tuple(state for layer, layer_start in start_by_layer for state in layer.lesioned(layer_start))

    draw_normal = disturbance.draw_normal
    draws_per_step = len(layers) * wiring.draws_per_step(has_state_noise=disturbance.noise_sd is not None)
    steps_at_once = max(1, _VALUES_AT_ONCE // (trials * hidden))
    for stretch in inputs.split(steps_at_once, dim=2):
        steps = stretch.shape[2]
        input_terms = layers[0].input(stretch.flatten(1, 2))
        draws_by_step: Iterable[Iterable[Tensor]] = [()] * steps
        if draw_normal and draws_per_step:
            draws_by_step = draw_normal(steps, draws_per_step)
        for from_input, draws in zip(input_terms.unflatten(1, (trials, steps)).unbind(2), draws_by_step, strict=True):
            states = _next_states(wiring, layers, from_input, states, draws)
            yield states


def _stacked_layers(wiring: Wiring, weights: dict[str, Tensor], disturbance: Disturbance) -> list[_StackedLayer]:
    """Sort the stacked members' weights, noise and lesions by layer."""
    _, noise_sd, intact = disturbance
    weights_by_layer = by_layer(weights)
    constants = wiring.constants_like(weights["readout"].mT)
    layers = []
    for index, layer in enumerate(weights_by_layer):
        parameters = {name: layer[CELL_PREFIX + name][:, None] for name in wiring.parameters}
        stacked_layer = _StackedLayer(
            input=partial(_affine, layer["input"], layer["bias"]),
            recurrent=partial(torch.bmm, mat2=recurrent_matrix(layer)),
            extras=parameters | constants,
            noise_sd=() if noise_sd is None else wiring.by_layer(noise_sd.unbind())[index],
            intact=None if intact is None else intact.chunk(len(weights_by_layer), dim=-1)[index],
        )
        layers.append(stacked_layer)
    return layers


def _affine(matrix: Tensor, bias: Tensor, values: Tensor) -> Tensor:
    """Return `values @ matrix + bias` for each member."""
    return torch.baddbmm(bias[:, None], values, matrix)


def read_out(weights: dict[str, Tensor], h: Tensor) -> Tensor:
    """Return the outputs, (members, rows, outputs), for read-out states h of shape (members, rows, hidden)."""
    return _affine(weights["readout"], weights["readout_bias"], h)


class RecurrentLayer(nn.Module):
    """The weights of one layer of a `Network`. Any factors of the recurrent weights are multiplied out."""

    def __init__(self, wiring: Wiring, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.input = _linear_layer(weights["input"], weights["bias"])
        self.recurrent = _linear_layer(recurrent_matrix(weights), None)
        self.cell_parameters = nn.ParameterDict(
            {name: weights[CELL_PREFIX + name].clone() for name in wiring.parameters}
        )


class Network(nn.Module):
    """A trained recurrent network is an ordinary torch module.

    It starts in `eval` mode, and you can still compute gradients. It behaves as it did in the tests, except that it
    runs without noise. To add the noise, give a `torch.Generator` to a method that takes one.

    Attributes:
        layers: The recurrent layers, from the input to the readout. Each has `input`, `recurrent` and
            `cell_parameters`.
        readout: The `torch.nn.Linear` layer that computes the outputs.
        cell: The cell, which holds the equations of one time step.
        state_names: The names of all layers' states, in the order in which `step` takes and returns them. A two-layer
            LSTM has `h`, `c`, `layer2.h` and `layer2.c`.
        noise: The standard deviation of the noise that was added to every state in training.
    """

    def __init__(self, cell: Any, weights: dict[str, Tensor], noise: float = 0.0) -> None:
        super().__init__()
        self.wiring = Wiring.of(cell).in_mode(training=False)
        self.cell = self.wiring.cell
        self.noise = noise
        self.layers: Any = nn.ModuleList(RecurrentLayer(self.wiring, layer) for layer in by_layer(weights))
        self.readout = _linear_layer(weights["readout"], weights["readout_bias"])
        self.state_names = self._in_each_layer(self.wiring.states)
        self._reads_grad_mode = reads_grad_mode(self.wiring, self.readout.in_features)
        if not isinstance(self.cell, nn.Module):  # `train` and `to` must still reach the modules that the cell holds.
            attributes = getattr(self.cell, "__dict__", {}).values()
            self.cell_modules = nn.ModuleList(value for value in attributes if isinstance(value, nn.Module))
        self.eval()

    @property
    def input(self) -> nn.Linear:
        """The first layer's input weights and biases, as a `torch.nn.Linear`."""
        return self.layers[0].input

    @property
    def recurrent(self) -> nn.Linear:
        """The first layer's recurrent weights, as a `torch.nn.Linear`. Low-rank factors are multiplied out."""
        return self.layers[0].recurrent

    @property
    def cell_parameters(self) -> nn.ParameterDict:
        """Any further parameters that the cell learned for each unit of the first layer, by name."""
        return self.layers[0].cell_parameters

    @property
    def forget_direction(self) -> int:
        """The direction in which the cell's forget gate acts.

        It is 1 if a high gate keeps the memory, as in the LSTM, and −1 if a low gate keeps it. It is 0 if the cell has
        no forget gate.
        """
        return forget_direction(self.wiring, self.readout.in_features)

    def initial_states(self) -> tuple[Tensor, ...]:
        """Return the states from which every trial starts. Each is a tensor with one value for each unit."""
        initial = self.wiring.initial_states(self.readout.in_features)
        return self.readout.weight.new_tensor(initial).repeat(len(self.layers), 1).unbind()

    def read_out_state(self, states: Sequence[Tensor]) -> Tensor:
        """Given all the states, return the state that `readout` receives. In an LSTM it is the last layer's `h`."""
        return self.wiring.read_out_state(states)

    def preactivations(self, x: Tensor, h: Tensor, layer: int = 0) -> tuple[Tensor, ...]:
        """Return the pre-activation W x + R h + b of each gate of one layer, at one step.

        `x` is the layer's input, and `h` is the state that is fed back from the step before. For the LSTM, the order is
        input gate, forget gate, candidate, output gate.
        """
        weights = self.layers[layer]
        return (weights.input(x) + weights.recurrent(h)).chunk(len(self.wiring.gates), dim=-1)

    def gate_preactivations(self, inputs: Tensor) -> dict[str, Tensor]:
        """Run the network, and return a dict of every gate's pre-activations, each of shape (trials, steps, hidden)."""
        first_h = self.initial_states()[self.wiring.fed_back].expand(len(inputs), 1, -1)
        preactivations: list[Tensor] = []
        x = inputs
        for layer, states in enumerate(self.wiring.by_layer(self.states(inputs))):
            previous_h = torch.cat([first_h, states[self.wiring.fed_back][:, :-1]], dim=1)
            preactivations += self.preactivations(x, previous_h, layer)
            x = states[self.wiring.read_out]
        return dict(zip(self._in_each_layer(self.wiring.gates), preactivations, strict=True))

    def step(self, x: Tensor, *states: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, ...]:
        """Take one time step: given the input `x` and the present states, return the next states.

        The leading axes of `x` and of the states are broadcast together. Pass a `generator` to add the noise that the
        network was trained with.
        """
        leading_shape = torch.broadcast_shapes(x.shape[:-1], *(state.shape[:-1] for state in states))

        def as_one_member(values: Tensor) -> Tensor:
            """Reshape to (1, trials, values), as in training the cell sees axes for members and trials."""
            return values.expand(*leading_shape, -1).reshape(1, -1, values.shape[-1])

        old_states = [as_one_member(state) for state in states]
        layers = self._as_stacked_layers(has_state_noise=generator is not None and self.noise > 0)
        draws = _normal_draws(old_states[0], generator)
        arguments = self.wiring, layers, as_one_member(self.input(x)), old_states, draws
        if self._reads_grad_mode and not self.training and torch.is_grad_enabled():
            # The tests ran without gradients. The cell is told the same here, and yet the caller gets gradients.
            with torch.no_grad(), _RecordingGradients():
                new_states = _next_states(*arguments)
        else:
            new_states = _next_states(*arguments)
        return tuple(state.reshape(*leading_shape, -1) for state in new_states)

    def states(self, inputs: Tensor, generator: torch.Generator | None = None) -> tuple[Tensor, ...]:
        """Run the network from its initial states, and return its states at every step.

        Args:
            inputs: The inputs, of shape (trials, steps, features).
            generator: A `torch.Generator` for the noise that the network was trained with. By default there is no
                noise.

        Returns:
            A tensor of shape (trials, steps, hidden) for each of `state_names`. For an LSTM these are `h` and `c`.
        """
        states = self.initial_states()
        history = []
        for x in inputs.unbind(1):
            states = self.step(x, *states, generator=generator)
            history.append(states)
        return tuple(torch.stack(state_by_step, dim=1) for state_by_step in zip(*history, strict=True))

    def named_states(self, inputs: Tensor, generator: torch.Generator | None = None) -> dict[str, Tensor]:
        """Return the same tensors as `states`, in a dict whose keys are the `state_names`."""
        return dict(zip(self.state_names, self.states(inputs, generator), strict=True))

    def forward(self, inputs: Tensor) -> Tensor:
        """Map inputs of shape (trials, steps, features) to outputs of shape (trials, steps, outputs)."""
        return self.readout(self.read_out_state(self.states(inputs)))

    def _in_each_layer(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return the names of a cell's states or gates as each layer has them in turn."""
        return tuple(layer_prefix(layer) + name for layer in range(len(self.layers)) for name in names)

    def _as_stacked_layers(self, has_state_noise: bool) -> list[_StackedLayer]:
        """Return the layers as those of a stack of one member."""
        constants = self.wiring.constants_like(self.readout.weight)
        noise_sd = [self.readout.weight.new_tensor(self.noise)] * len(self.wiring.states) if has_state_noise else []
        layers = []
        for layer in self.layers:
            parameters = {name: values[None, None] for name, values in layer.cell_parameters.items()}
            layers.append(_StackedLayer(layer.input, layer.recurrent, parameters | constants, noise_sd))
        return layers


def _normal_draws(state: Tensor, generator: torch.Generator | None) -> Iterator[Tensor]:
    """Yield standard normal values in the form of a state without end, or zeros if there is no generator."""
    while True:
        zeros = torch.zeros_like(state)
        yield zeros if generator is None else zeros.normal_(generator=generator)


class _RecordingGradients(TorchFunctionMode):
    """A mode that records each operation for autograd, even where `torch.is_grad_enabled()` tells a cell otherwise."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        with torch.enable_grad():
            return function(*arguments, **(options or {}))


def _linear_layer(matrix: Tensor, bias: Tensor | None) -> nn.Linear:
    """Return a layer with copies of a matrix, (inputs, outputs), and of any bias. It draws no random numbers."""
    layer = nn.Linear(matrix.shape[0], matrix.shape[1], bias=False, device="meta")
    layer.weight = nn.Parameter(matrix.T.clone())
    if bias is not None:
        layer.bias = nn.Parameter(bias.clone())
    return layer
