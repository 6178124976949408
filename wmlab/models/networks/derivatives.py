"""Find out from a cell's derivative what its declarations do not say."""

import numpy as np
import torch

from wmlab.models.networks.layout import CELL_PREFIX, Layout, by_layer
from wmlab.models.networks.rollout import Drive, are_same
from wmlab.models.networks.threads import one_thread
from wmlab.models.networks.wiring import Wiring

_VALUES_PER_GATE = 2048  # About this many trials × units are drawn for each gate and step.
_MIN_TRIALS = 4
_SATURATING = 3.0  # This pre-activation nearly saturates a gate.


@one_thread()
@torch.inference_mode(False)
def forget_direction(wiring: Wiring, hidden: int) -> int:
    """Return 1 if a high `wiring.forget_gate` keeps the state, −1 if a low one does, and 0 if no gate does."""
    if wiring.forget_gate is None:
        return 0
    columns = slice(wiring.forget_gate * hidden, (wiring.forget_gate + 1) * hidden)
    wiring = wiring.in_mode(training=True)
    drive = _random_drive(wiring, hidden)
    states = drive.states(wiring)[-1].unbind(2)
    drive.from_h[..., columns] = 0
    drive.from_input[..., columns] = _SATURATING
    retention_if_high = _retention(wiring, drive, states)
    drive.from_input[..., columns] = -_SATURATING
    retention_if_low = _retention(wiring, drive, states)
    # Each unit has one vote in each trial, so that a few huge slopes cannot decide.
    votes_for_high = int((retention_if_high > retention_if_low).sum())
    votes_for_low = int((retention_if_high < retention_if_low).sum())
    return int(np.sign(votes_for_high - votes_for_low))


@one_thread()
@torch.inference_mode(False)
def used_weights(layout: Layout) -> np.ndarray:
    """Return a mask over a member's flat vector, which is false for the weights that no gradient can reach.

    A gate's input weights, its recurrent weights and each of the cell's parameters are judged as wholes.
    """
    wiring = layout.wiring.in_mode(training=True)
    hidden = layout.hidden
    gradients = _random_drive(wiring, hidden).gradients(wiring)

    def used_columns(gradient: torch.Tensor) -> np.ndarray:
        is_gate_used = gradient.reshape(-1, len(wiring.gates), hidden).ne(0).any(dim=(0, 2))
        return is_gate_used.repeat_interleave(hidden).numpy()

    used = np.ones(layout.size, bool)
    for layer in by_layer(layout.split(used)):
        layer["input"][:] = layer["bias"][:] = used_columns(gradients.from_input)
        if layout.rank:
            layer["recurrent_right"][:] = used_columns(gradients.from_h)
            layer["recurrent_left"][:] = layer["recurrent_right"].any()
        else:
            layer["recurrent"][:] = used_columns(gradients.from_h)
        for name, gradient in zip(wiring.parameters, gradients.parameters, strict=True):
            layer[CELL_PREFIX + name][:] = bool(gradient.ne(0).any())
    return used


@one_thread()
@torch.inference_mode(False)
def reads_grad_mode(wiring: Wiring, hidden: int) -> bool:
    """Return whether the cell's values in eval mode depend on whether gradients are recorded."""
    wiring = wiring.in_mode(training=False)
    drive = _random_drive(wiring, hidden)
    with torch.no_grad():
        states_without_gradients = drive.states(wiring)
    drive.from_input.requires_grad_()
    drive.from_h.requires_grad_()
    with torch.enable_grad():
        return not are_same(drive.states(wiring), states_without_gradients)


def _random_drive(wiring: Wiring, hidden: int) -> Drive:
    """Return a drive for one member, with more trials the fewer units the cell has."""
    return Drive.random(wiring, hidden, members=1, trials=max(_MIN_TRIALS, _VALUES_PER_GATE // hidden))


@torch.enable_grad()
def _retention(wiring: Wiring, drive: Drive, states: tuple[torch.Tensor, ...]) -> torch.Tensor:
    """Return how much of its states each unit keeps over the drive's first step: (members, trials, hidden).

    That is the size of each new state's derivative by its own old value, summed over the states.
    """
    old_states = tuple(state.detach().requires_grad_() for state in states)
    # The units are summed with alternating signs, because in a plain sum a layer norm's slopes would cancel.
    signs = (-1.0) ** torch.arange(old_states[0].shape[-1])
    retention = torch.zeros_like(old_states[0])
    for old, new in zip(old_states, drive.step(wiring, 0, old_states), strict=True):
        if new.requires_grad:
            (slope,) = torch.autograd.grad((new * signs).sum(), old, retain_graph=True, materialize_grads=True)
            retention += slope.abs()
    return retention
