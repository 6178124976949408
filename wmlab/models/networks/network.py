"""The network in readable form, for any cell and device.

The functions run many members at once, stacked along the first axis. `Network` is one member as a torch module.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from wmlab.core.objectives import Objective
from wmlab.models.networks.derivatives import forget_direction, reads_grad_mode
from wmlab.models.networks.layout import CELL_PREFIX
from wmlab.models.networks.wiring import Wiring

# Input terms and noise are made for several steps at once, up to this many steps × trials × units of a member.
_VALUES_AT_ONCE = 2**14


class Disturbance(NamedTuple):
    """The noise and the lesions that act on stacked members at each step. The default is neither.

    Attributes:
        draw_normal: A function from (steps, draws for each step) to the next standard normal values, which are
            (steps, draws, members, trials, hidden).
        noise_sd: The standard deviation of the noise on each state: (states, members, 1, hidden).
        intact: 0 for a silenced unit, and 1 for any other: (members, 1, hidden).
    """

    draw_normal: Callable[[int, int], Tensor] | None = None
    noise_sd: Tensor | None = None
    intact: Tensor | None = None


def stacked_states(
    wiring: Wiring, weights: dict[str, Tensor], inputs: Tensor, disturbance: Disturbance, start: Tensor | None = None
) -> Iterator[tuple[Tensor, ...]]:
    """Run the members from the cell's initial states or from `start`, and yield the states after each step.

    `inputs` is (members, trials, steps, features), and each state is (members, trials, hidden). `start` is
    (members, trials, state size), which is one step's states joined along their last axis.
    """
    members, hidden, _ = weights["recurrent"].shape
    trials = inputs.shape[1]
    if start is None:
        start = inputs.new_zeros(members, trials, len(wiring.states) * hidden)
    states = start.split(hidden, dim=-1)
    parameters = {name: weights[CELL_PREFIX + name][:, None] for name in wiring.parameters}
    draw_normal, noise_sd, intact = disturbance
    draws_per_step = wiring.draws_per_step(has_state_noise=noise_sd is not None)
    steps_at_once = max(1, _VALUES_AT_ONCE // (trials * hidden))
    for stretch in inputs.split(steps_at_once, dim=2):
        steps = stretch.shape[2]
        input_terms = torch.baddbmm(weights["bias"][:, None], stretch.flatten(1, 2), weights["input"])
        draws_by_step = draw_normal(steps, draws_per_step) if draw_normal and draws_per_step else [()] * steps
        for from_input, draws in zip(input_terms.unflatten(1, (trials, steps)).unbind(2), draws_by_step, strict=True):
            gates = wiring.split(from_input, states[0].bmm(weights["recurrent"]))
            cell_noises = dict(zip(wiring.noises, draws, strict=False))
            states = wiring.step(gates, states, parameters | cell_noises)
            if noise_sd is not None:
                state_draws = draws[len(wiring.noises) :]
                states = tuple(map(torch.addcmul, states, noise_sd, state_draws))  # Each is state + sd·draw.
            if intact is not None:
                states = tuple(state * intact for state in states)
            yield states


def read_out(weights: dict[str, Tensor], h: Tensor) -> Tensor:
    """Return the outputs, (members, rows, outputs), for first states h of shape (members, rows, hidden)."""
    return torch.baddbmm(weights["readout_bias"][:, None], h, weights["readout"])


def stacked_loss(objective: Objective, outputs: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    """Return each member's mean loss over the steps where an answer is due.

    `outputs` is (members, trials, steps, outputs). `mask` is (members, trials, steps), and true at those steps.
    """
    targets = targets.where(mask[..., None], 0)
    if not objective.classifies:
        losses = (outputs - targets).square().mean(dim=3)
    else:
        losses = -functional.log_softmax(outputs, dim=3).gather(3, targets.long())[..., 0]
    answers = mask.sum(dim=(1, 2)).clamp(min=1)
    return (losses * mask).sum(dim=(1, 2)) / answers


class Network(nn.Module):
    """One member as an ordinary module, without noise: (trials, steps, features) to (trials, steps, outputs).

    It starts in eval mode, where the cell computes what it did in the tests, with gradients or without.
    """

    def __init__(self, cell: Any, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.wiring = Wiring.of(cell).in_mode(training=False)
        self.cell = self.wiring.cell
        self.input = _linear_layer(weights["input"], weights["bias"])
        self.recurrent = _linear_layer(weights["recurrent"], None)
        self.readout = _linear_layer(weights["readout"], weights["readout_bias"])
        self.cell_parameters = nn.ParameterDict(
            {name: weights[CELL_PREFIX + name].clone() for name in self.wiring.parameters}
        )
        self._reads_grad_mode = reads_grad_mode(self.wiring, self.recurrent.in_features)
        if not isinstance(self.cell, nn.Module):  # `train` and `to` must still reach the modules that the cell holds.
            attributes = getattr(self.cell, "__dict__", {}).values()
            self.cell_modules = nn.ModuleList(value for value in attributes if isinstance(value, nn.Module))
        self.eval()

    @property
    def forget_direction(self) -> int:
        """The way that `wiring.forget_gate` keeps the state: 1 when high, −1 when low, or 0 if no gate does."""
        return forget_direction(self.wiring, self.recurrent.in_features)

    def preactivations(self, x: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        """Return W x + R h + b for each of the cell's gates."""
        return (self.input(x) + self.recurrent(h)).chunk(len(self.wiring.gates), dim=-1)

    def step(self, x: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        """Return the next states, from one step's input and the present states. Their leading axes are broadcast."""
        from_input = self.input(x)
        from_h = self.recurrent(states[0])
        leading_shape = torch.broadcast_shapes(from_input.shape[:-1], from_h.shape[:-1])

        def as_one_member(values: Tensor) -> Tensor:
            """Reshape to (1, trials, values), as in training the cell sees axes for members and trials."""
            return values.expand(*leading_shape, -1).reshape(1, -1, values.shape[-1])

        gates = self.wiring.split(as_one_member(from_input), as_one_member(from_h))
        old_states = [as_one_member(state) for state in states]
        extras = {name: values[None, None] for name, values in self.cell_parameters.items()}
        extras |= dict.fromkeys(self.wiring.noises, torch.zeros_like(old_states[0]))
        if self._reads_grad_mode and not self.training and torch.is_grad_enabled():
            # The tests ran without gradients. The cell is told the same here, and yet the caller gets gradients.
            with torch.no_grad(), _RecordingGradients():
                new_states = self.wiring.step(gates, old_states, extras)
        else:
            new_states = self.wiring.step(gates, old_states, extras)
        return tuple(state.reshape(*leading_shape, -1) for state in new_states)

    def states(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """Run the network from zero states, and return its states at every step.

        Args:
            inputs: (trials, steps, features).

        Returns:
            Each of the cell's states after each step, (trials, steps, hidden): h and c for the LSTM's kind.
        """
        states = (inputs.new_zeros(len(inputs), self.recurrent.in_features),) * len(self.wiring.states)
        history = []
        for x in inputs.unbind(1):
            states = self.step(x, *states)
            history.append(states)
        return tuple(torch.stack(state_by_step, dim=1) for state_by_step in zip(*history, strict=True))

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the outputs at every step, (trials, steps, outputs), for inputs (trials, steps, features)."""
        return self.readout(self.states(inputs)[0])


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
