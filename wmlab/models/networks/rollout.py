"""Run a cell alone for a few steps on random pre-activations, to see what it does without a network or a task."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from wmlab.models.networks.declarations import initial_parameters
from wmlab.models.networks.wiring import Wiring

_SCALES = (0.3, 1.0, 3.0, 10.0)  # The trials take these scales in turn, so that small and saturating values both occur.


class Drive(NamedTuple):
    """Everything that a cell is given over a few steps. Members and trials are each tensor's second and third axes."""

    from_input: Tensor  # The input terms W x + b: (steps, members, trials, gates × hidden).
    from_h: Tensor  # The recurrent terms R h, of the same shape. They are drawn, and do not follow the states.
    noises: Tensor  # (steps, members, trials, noises × hidden)
    parameters: Tensor  # (parameters, members, 1, hidden)

    @classmethod
    def random(cls, wiring: Wiring, hidden: int, members: int, trials: int) -> Self:
        """Draw a drive from a fixed seed. Every call gives the same values, and leaves the global generators alone."""
        rng = np.random.default_rng(0)
        steps = len(wiring.states) + 2  # These are enough for a value to pass through every state.
        leading_shape = steps, members, trials
        scales = np.resize(_SCALES, (trials, 1))
        from_input, from_h = scales * rng.standard_normal((2, *leading_shape, len(wiring.gates) * hidden), np.float32)
        noises = rng.standard_normal((*leading_shape, len(wiring.noises) * hidden), np.float32)
        parameters = np.zeros((len(wiring.parameters), members, 1, hidden))
        for member in range(members):
            for index, name in enumerate(wiring.parameters):
                parameters[index, member] = initial_parameters(wiring.cell, rng, hidden)[name]
        return cls(*(torch.tensor(array, dtype=torch.float32) for array in (from_input, from_h, noises, parameters)))

    def step(self, wiring: Wiring, step: int, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """Return the cell's new states, given its old states and that step of the drive."""
        hidden = self.parameters.shape[-1]
        extras = dict(zip(wiring.parameters, self.parameters, strict=True)) | wiring.constants_like(states[0])
        extras |= zip(wiring.noises, self.noises[step].split(hidden, dim=-1), strict=False)
        gates = wiring.split(self.from_input[step], self.from_h[step])
        return wiring.step(gates, states, extras)

    def states(self, wiring: Wiring) -> Tensor:
        """Return the states after each step, from the initial ones on: (steps, members, trials, states, hidden)."""
        steps, members, trials, _ = self.from_input.shape
        hidden = self.parameters.shape[-1]
        states = tuple(
            torch.tensor(initial, dtype=torch.float32).repeat(members, trials, 1)
            for initial in wiring.initial_states(hidden)
        )
        history = []
        for step in range(steps):
            states = self.step(wiring, step, states)
            history.append(torch.stack(states, dim=2))
        return torch.stack(history)

    @torch.enable_grad()
    def gradients(self, wiring: Wiring) -> "Drive":
        """Return the derivative, by each tensor of the drive, of a weighted sum of the states that a network reads."""
        leaves = Drive(*(tensor.detach().requires_grad_() for tensor in self))
        read_states = leaves.states(wiring)[..., sorted({wiring.read_out, wiring.fed_back}), :]
        # The units get unequal weights, because the plain sum of a softmax is constant.
        readout = torch.arange(1, read_states.shape[-2:].numel() + 1).sin()
        return Drive(*torch.autograd.grad((read_states.flatten(-2) * readout).sum(), leaves, materialize_grads=True))


def are_same(first: Tensor, second: Tensor) -> bool:
    """Return whether all values are exactly equal, where NaN equals NaN."""
    return torch.allclose(first, second, rtol=0, atol=0, equal_nan=True)
