"""A network's recurrent step, as a map s ↦ F(x, s) on one joint state such as s = (h, c)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wmlab.core.errors import UserError
from wmlab.inspection.layers import RECURRENT_LAYERS
from wmlab.models.networks.modules.units import Units

_MOST_STATE_VALUES = 2048  # each step of a search for a fixed point takes the cube of this
_CHECKED_TRIALS = 3


class NoRecurrentStep(UserError):
    """The refusal of a network that cannot be searched for fixed points."""


@contextmanager
def _in_float64() -> Iterator[None]:
    """Make float64 the default within the block, as a module may make tensors of its own."""
    previous_dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(previous_dtype)


class Recurrence(ABC):
    """One way to step a network from any state. All tensors are in float64."""

    def __init__(self, network: nn.Module) -> None:
        self.network: Any = network

    def visited(self, inputs: np.ndarray) -> np.ndarray:
        """Run the network on these inputs, and return its joint state after each step: (trials, steps, values)."""
        with _in_float64(), torch.no_grad():
            return self._visit(torch.tensor(inputs, dtype=torch.float64)).numpy()

    def advance(self, x: Tensor, states: Tensor) -> Tensor:
        """Return the joint states one step later, given a row of input and of state for each."""
        with _in_float64():
            return self._advance(x, states)

    @torch.no_grad()
    def is_whole(self, inputs: np.ndarray) -> bool:
        """Say whether the joint state is all that the network remembers on these inputs."""
        states = torch.tensor(self.visited(inputs))
        later_inputs = torch.tensor(inputs[:, 1:], dtype=torch.float64)
        advanced = self.advance(later_inputs.flatten(0, 1), states[:, :-1].flatten(0, 1))
        return _agree(advanced, states[:, 1:].flatten(0, 1))

    @abstractmethod
    def _visit(self, inputs: Tensor) -> Tensor:
        """Return the joint state after each step."""

    @abstractmethod
    def _advance(self, x: Tensor, states: Tensor) -> Tensor:
        """Return the joint states one step later."""


class DeclaredStep(Recurrence):
    """The step of a network that has the methods `states(inputs)` and `step(x, *states)`, as every cell's does."""

    def split(self, states: Tensor) -> tuple[Tensor, ...]:
        """Split joint states into the network's own, such as h and c."""
        return states.split(self._widths, dim=-1)

    def _visit(self, inputs: Tensor) -> Tensor:
        states = self.network.states(inputs)
        self._widths = [state.shape[-1] for state in states]
        return torch.cat(tuple(states), dim=2)

    def _advance(self, x: Tensor, states: Tensor) -> Tensor:
        return torch.cat(tuple(self.network.step(x, *self.split(states))), dim=-1)


class _TorchLayerStep(Recurrence):
    """The step of a module whose memory is in torch's recurrent layers, which are given their states."""

    def is_whole(self, inputs: np.ndarray) -> bool:
        """Say whether the module, run a step at a time, gives the outputs that it gives on whole trials."""
        with _in_float64(), torch.no_grad():
            x = torch.tensor(inputs, dtype=torch.float64)
            _, outputs = self._run_by_steps(x)
            return _agree(outputs, self.network(x))

    def _visit(self, inputs: Tensor) -> Tensor:
        states, _ = self._run_by_steps(inputs)
        return states

    def _advance(self, x: Tensor, states: Tensor) -> Tensor:
        new_states, _ = self._run_step(x, states)
        return new_states

    def _run_by_steps(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the joint states and the outputs at every step."""
        states, outputs = [], []
        state = None
        for x in inputs.unbind(1):
            state, output = self._run_step(x, state)
            states.append(state)
            outputs.append(output)
        return torch.stack(states, dim=1), torch.stack(outputs, dim=1)

    def _run_step(self, x: Tensor, states: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the next joint states and the outputs. Without `states`, the module starts from its own."""
        new_states: dict[nn.Module, tuple[Tensor, ...]] = {}

        def keep_state(layer: nn.Module, _: Any, outputs: Any) -> None:
            state = outputs[1] if isinstance(layer, nn.RNNBase) else outputs
            new_states[layer] = state if isinstance(state, tuple) else (state,)

        def replace_state(layer: nn.Module, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
            return arguments[:1], options | {"hx": old_states[layer]}

        with ExitStack() as stack:
            old_states = {} if states is None else self._states_by_layer(states)
            for layer in _layers_of_kind(self.network, RECURRENT_LAYERS):
                stack.enter_context(layer.register_forward_hook(keep_state))
                if layer in old_states:
                    stack.enter_context(layer.register_forward_pre_hook(replace_state, with_kwargs=True))
            outputs = self.network(x[:, None])[:, 0]
        # torch has the trials on the last axis but one, whatever `batch_first` says.
        by_trial = {layer: [part.movedim(-2, 0) for part in state] for layer, state in new_states.items()}
        self._shapes = {layer: [part.shape[1:] for part in state] for layer, state in by_trial.items()}
        return torch.cat([part.flatten(1) for state in by_trial.values() for part in state], dim=1), outputs

    def _states_by_layer(self, states: Tensor) -> dict[nn.Module, Any]:
        """Split joint states into the argument `hx` of each layer."""
        widths = [shape.numel() for shapes in self._shapes.values() for shape in shapes]
        columns = iter(states.split(widths, dim=1))
        by_layer = {}
        for layer, shapes in self._shapes.items():
            parts = tuple(next(columns).unflatten(1, shape).movedim(0, -2).contiguous() for shape in shapes)
            by_layer[layer] = parts if len(parts) > 1 else parts[0]
        return by_layer


class _UnitsStep(Recurrence):
    """The step of a module that passes its state through `Units` at each step.

    It runs two steps, and replaces what leaves those layers at the first.
    """

    def _visit(self, inputs: Tensor) -> Tensor:
        calls = self._run(inputs, replacements=[])
        calls_per_step = max(len(calls) // inputs.shape[1], 1)
        self._widths = [values.shape[-1] for values in calls[:calls_per_step]]
        return torch.cat(calls, dim=-1).reshape(*inputs.shape[:2], sum(self._widths))

    def _advance(self, x: Tensor, states: Tensor) -> Tensor:
        calls = self._run(torch.stack([x, x], dim=1), [part.contiguous() for part in states.split(self._widths, 1)])
        return torch.cat(calls[len(self._widths) :], dim=1)

    def _run(self, inputs: Tensor, replacements: list[Tensor]) -> list[Tensor]:
        """Return what left a `Units` layer at each call that was for one step. The first of these are replaced."""
        calls: list[Tensor] = []

        def pass_on(_: nn.Module, arguments: Any, values: Tensor) -> Tensor:
            if values.ndim != 2:
                return values
            calls.append(replacements[len(calls)] if len(calls) < len(replacements) else values)
            return calls[-1]

        with ExitStack() as stack:
            for layer in _layers_of_kind(self.network, Units):
                stack.enter_context(layer.register_forward_hook(pass_on))
            self.network(inputs)
        return calls


def recurrence_of(network: nn.Module, inputs: np.ndarray) -> Recurrence:
    """Put the network in float64 and return its step, checked on these inputs, or raise `NoRecurrentStep`."""
    network.double().requires_grad_(False)
    checked_inputs = inputs[:_CHECKED_TRIALS]
    if checked_inputs.shape[1] == 1:
        checked_inputs = checked_inputs.repeat(2, axis=1)
    for recurrence in _candidates(network):
        if _steps_rightly(recurrence, checked_inputs):
            _require_small_state(recurrence.visited(checked_inputs).shape[2])
            return recurrence
    raise NoRecurrentStep(
        f"{type(network).__name__} has no recurrent step that carries all of its memory, so it has no fixed points. "
        "If it is recurrent, keep its state in torch's recurrent layers, or pass the whole state through wmlab.Units "
        "at each step, or give it the methods `states(inputs)` and `step(x, *states)`."
    )


def _candidates(network: nn.Module) -> list[Recurrence]:
    """Return the ways in which the network might be stepped."""
    candidates: list[Recurrence] = []
    if callable(getattr(network, "states", None)) and callable(getattr(network, "step", None)):
        candidates.append(DeclaredStep(network))
    if _layers_of_kind(network, RECURRENT_LAYERS):
        candidates.append(_TorchLayerStep(network))
    if _layers_of_kind(network, Units):
        candidates.append(_UnitsStep(network))
    return candidates


def _steps_rightly(recurrence: Recurrence, inputs: np.ndarray) -> bool:
    """Say whether this way of stepping gives what the network itself does."""
    try:
        return recurrence.is_whole(inputs)
    except (RuntimeError, ValueError, TypeError, IndexError):  # the module was not written to be run in this way
        return False


def _require_small_state(values: int) -> None:
    if values > _MOST_STATE_VALUES:
        raise NoRecurrentStep(
            f"The joint state has {values:,} values, and fixed points are sought for at most {_MOST_STATE_VALUES:,}."
        )


def _layers_of_kind(network: nn.Module, kind: Any) -> list[nn.Module]:
    return [layer for layer in network.modules() if isinstance(layer, kind)]


def _agree(first: Tensor, second: Tensor) -> bool:
    """Say whether two results are the same but for rounding."""
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-6, atol=1e-8, equal_nan=True)
