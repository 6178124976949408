"""The contract of a user's cell: `step` is a fixed function of its arguments, and treats each trial alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wmlab.core.errors import SettingError
from wmlab.models.networks.cell_contents import snapshot_of
from wmlab.models.networks.layout import Layout
from wmlab.models.networks.losses import penalises_weights, penalty_gradient
from wmlab.models.networks.rollout import Drive, are_same
from wmlab.models.networks.threads import one_thread
from wmlab.models.networks.wiring import Wiring

_MIN_TRIALS = 4
_MAX_VALUES = 2**14  # This bounds the trials × units of a member, so that a wide cell is checked on fewer trials.
_MAX_PENALISED_WEIGHTS = 10**7  # A larger network may not fit in memory, so its first batch tries the penalty.
_MEMBER_AXIS = 1  # These are axes of a `Drive`'s tensors, and of the states that it gives.
_TRIAL_AXIS = 2
# The other members or trials are changed by each (gain, shift) in turn: zeroed, moved far up, and moved far down.
_CHANGES = ((0, 0), (2, 5), (2, -5))
_PARAMETER_GAIN = 0.9  # The other members' parameters change only a little, which keeps their signs.
_MIN_AGREEING_SHARE = 0.9
_AXIS_ADVICE = "Its arguments are (members, trials, hidden), so reduce and index only along the last axis, dim=-1."


@one_thread()
@torch.inference_mode(False)
def require_sound_cell(wiring: Wiring, hidden: int) -> None:
    """Run the cell in training and in eval mode, and raise a `SettingError` that names any rule that it breaks."""
    # With more trials than units, a slice that was meant for units but acts on trials has an effect.
    trials = max(_MIN_TRIALS, min(hidden + 2, _MAX_VALUES // hidden))
    drive = Drive.random(wiring, hidden, members=2, trials=trials)
    _require_no_torch_parameters(wiring.cell)
    if not are_same(_declared_values(wiring, hidden), _declared_values(wiring, hidden)):
        raise SettingError(
            "gating",
            "The cell's `initial_states`, `unit_constants`, `weight_masks` or `signs` differ from call to call. "
            "Draw them from a fixed seed, as with np.random.default_rng(0).",
        )
    for training in (True, False):
        wiring_in_mode = wiring.in_mode(training)
        with torch.set_grad_enabled(training):
            _require_declared_states(wiring_in_mode, hidden)
            _require_no_memory(wiring_in_mode, wiring.in_mode(training), drive)
            _require_no_mixing(wiring_in_mode, drive)
            _require_any_batch_size(wiring_in_mode, drive)


@one_thread()
@torch.inference_mode(False)
def require_fitting_weights(layout: Layout) -> None:
    """Raise `SettingError` unless the cell's masks, and any `penalty` on weights, fit a network of this layout."""
    layout.masks()
    if not penalises_weights(layout) or layout.size > _MAX_PENALISED_WEIGHTS:
        return
    flat = torch.from_numpy(layout.initial(np.random.default_rng(0)))
    try:
        gradient = penalty_gradient(layout, flat)
    except KeyError as error:
        raise SettingError(
            "gating", f"`penalty` asks for {error}, but this network's weights are: {', '.join(layout.shapes)}."
        ) from error
    if not gradient.isfinite().all():
        raise SettingError(
            "gating",
            "The gradient of `penalty` is not finite at the initial weights, so every member would diverge. "
            "Keep roots and logarithms away from zero, as in `(w.square() + 1e-8).sqrt()`.",
        )
    if not are_same(gradient, penalty_gradient(layout, flat)):
        raise SettingError("gating", "`penalty` gave two answers for the same weights. Let it depend on them alone.")


def require_same_when_rebuilt(wiring: Wiring, rebuilt: Wiring, hidden: int) -> None:
    """Raise `SettingError` unless two cells that were built from one config compute the same."""
    if not are_same(_fingerprint(wiring, hidden), _fingerprint(rebuilt, hidden)):
        raise SettingError(
            "gating",
            f"{type(wiring.cell).__name__} computes something else each time that it is built, so its stored weights "
            "would run through another cell. Draw its constants from a fixed seed, as with np.random.default_rng(0).",
        )


@contextmanager
def require_unchanged_cell(wiring: Wiring, hidden: int) -> Iterator[None]:
    """Raise `SettingError` after the `with` block if the cell no longer computes what it did before the block.

    This catches state that no earlier check could see.
    """
    if wiring.is_built_in:
        yield
        return
    before = _fingerprint(wiring, hidden)
    yield
    if not are_same(before, _fingerprint(wiring, hidden)):
        raise SettingError(
            "gating",
            "`step` computes something else after training than before, so the stored weights would not give the "
            "trained network. Let it depend only on its arguments and on constants.",
        )


@one_thread()
@torch.inference_mode(False)
def _fingerprint(wiring: Wiring, hidden: int) -> Tensor:
    """Return one vector of what fresh copies of the cell compute in both modes, and of what it declares."""
    drive = Drive.random(wiring, hidden, members=1, trials=8)
    with torch.enable_grad():
        states_in_training = drive.states(wiring.in_mode(training=True))
    with torch.no_grad():
        states_in_tests = drive.states(wiring.in_mode(training=False))
    return torch.cat([states_in_training.flatten(), states_in_tests.flatten(), _declared_values(wiring, hidden)])


def _declared_values(wiring: Wiring, hidden: int) -> Tensor:
    """Return one vector of the cell's initial states, constants, masks and signs."""
    signs = wiring.signs(hidden)
    arrays: list[Any] = [
        wiring.initial_states(hidden),
        *wiring.constants_like(torch.zeros(hidden)).values(),
        *wiring.masks(hidden).values(),
        [] if signs is None else signs,
    ]
    return torch.cat([torch.as_tensor(array, dtype=torch.float32).flatten() for array in arrays])


def _require_no_torch_parameters(cell: object) -> None:
    """Raise if the cell holds a tensor that asks for gradients, as no engine would train it."""
    for value in (cell, *getattr(cell, "__dict__", {}).values()):
        tensors = value.parameters() if isinstance(value, torch.nn.Module) else [value]
        if any(getattr(tensor, "requires_grad", False) for tensor in tensors):
            raise SettingError(
                "gating",
                "The cell holds parameters that would never be trained. Declare `initial_parameters`, and pass them "
                "to a function in place of a module, such as `F.layer_norm` for `nn.LayerNorm`.",
            )


def _require_declared_states(wiring: Wiring, hidden: int) -> None:
    """Raise unless `step` returns a tensor of the right shape for each state, with a gradient for the readout."""
    generator = torch.Generator().manual_seed(0)
    members, trials = 2, 3
    shape = members, trials, hidden

    def draw(*size: int) -> Tensor:
        return torch.rand(*size, generator=generator, requires_grad=True)

    from_input, from_h = draw(2, members, trials, len(wiring.gates) * hidden)
    extras = {name: draw(members, 1, hidden) for name in wiring.parameters}
    extras |= {name: draw(*shape) for name in wiring.noises}
    old_states = draw(len(wiring.states), *shape).unbind()
    extras |= wiring.constants_like(old_states[0])
    states = wiring.unchecked_step(wiring.split(from_input, from_h), old_states, extras)

    if not (isinstance(states, tuple) and len(states) == len(wiring.states) and all(map(torch.is_tensor, states))):
        raise SettingError("gating", f"`step` must return a tensor for each state: ({', '.join(wiring.states)}).")
    for name, state in zip(wiring.states, states, strict=True):
        if state.shape != shape:
            raise SettingError(
                "gating",
                f"`step` returned `{name}` of shape {tuple(state.shape)} for inputs of shape {shape}. "
                "They must be the same.",
            )
    if torch.is_grad_enabled() and not states[wiring.read_out].requires_grad:
        raise SettingError(
            "gating",
            f"The cell cannot learn, as no gradient flows through the `{wiring.states[wiring.read_out]}` that `step` "
            "returned. Compute it from the gates with torch's operations, and do not detach it.",
        )


def _require_no_memory(wiring: Wiring, unused_copy: Wiring, drive: Drive) -> None:
    """Raise if the cell remembers anything outside its states, or draws random numbers of its own.

    This compares what the cell holds as well as its answers, as a counter may act only after many steps.
    """
    first_states = drive.states(wiring)
    before = snapshot_of(wiring.cell)  # By now the cell holds any constant that it makes on first use.
    second_states = drive.states(wiring)
    after = snapshot_of(wiring.cell)
    if changed := [name for name in before | after if before.get(name) != after.get(name)]:
        raise SettingError(
            "gating",
            f"`step` changes `{changed[0]}`, which all members would share and which is not stored with the weights. "
            "Keep what changes within a trial in `states`, and let nothing else change.",
        )
    if not are_same(first_states, second_states):
        raise SettingError("gating", "`step` gave two answers to the same input. For noise, declare `noises`.")
    if not are_same(first_states, drive.states(unused_copy)):
        raise SettingError(
            "gating",
            "`step` keeps something that it drew or saw on its first call, which is not stored with the weights. "
            "Make the cell's constants from a fixed seed, and not from its arguments.",
        )


def _require_no_mixing(wiring: Wiring, drive: Drive) -> None:
    """Raise if the first member's or the first trial's states or gradients change when the others' inputs do."""
    problems = {
        _MEMBER_AXIS: "`step` mixes members: one gives other results alone than beside others.",
        _TRIAL_AXIS: "`step` mixes the trials of a batch: a trial's answer depends on the trials beside it.",
    }
    usual_responses = _states_and_gradients(wiring, drive)
    for axis, problem in problems.items():
        for gain, shift in _CHANGES:
            changed_drive = Drive(
                _change_all_but_first(drive.from_input, axis, gain, shift),
                _change_all_but_first(drive.from_h, axis, gain, shift),
                _change_all_but_first(drive.noises, axis, gain, shift),
                _change_all_but_first(drive.parameters, axis, _PARAMETER_GAIN, 0),
            )
            responses = _states_and_gradients(wiring, changed_drive)
            if not are_same(responses.select(axis, 0), usual_responses.select(axis, 0)):
                raise SettingError("gating", f"{problem} {_AXIS_ADVICE}")


def _require_any_batch_size(wiring: Wiring, drive: Drive) -> None:
    """Raise unless the last trial of the last member gives the same states alone as it does in its batch.

    Run alone, that trial has another place in a tensor of another size.
    """
    together = drive.states(wiring)[:, -1:, -1:]
    alone = Drive(*(tensor[:, -1:, -1:] for tensor in drive)).states(wiring)
    # Rounding depends on the shape, and now and then carries a value over a threshold. So a few values may differ.
    agrees = torch.isclose(alone, together, rtol=1e-3, atol=1e-4, equal_nan=True)
    agreeing_share_by_state = agrees.float().mean(dim=(0, 1, 2, 4))
    if agreeing_share_by_state.min() < _MIN_AGREEING_SHARE:
        raise SettingError(
            "gating", f"`step` depends on the size of its batch, or on a trial's place in it. {_AXIS_ADVICE}"
        )


def _states_and_gradients(wiring: Wiring, drive: Drive) -> Tensor:
    """Return the states, and in training the gates' gradients beside them: (steps, members, trials, values)."""
    states = drive.states(wiring).flatten(3)
    if not torch.is_grad_enabled():
        return states
    gradients = drive.gradients(wiring)
    return torch.cat([states, gradients.from_input, gradients.from_h], dim=3)


def _change_all_but_first(tensor: Tensor, axis: int, gain: float, shift: float) -> Tensor:
    """Return `gain * tensor + shift`, except that the first slice along the axis keeps its values."""
    changed = gain * tensor + shift
    changed.select(axis, 0).copy_(tensor.select(axis, 0))
    return changed
