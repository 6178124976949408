"""The activity of any torch module, read from its layers by forward hooks."""

from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from wmlab.models.networks.modules.state import seeded
from wmlab.models.networks.modules.units import Units

RECURRENT_LAYERS = (nn.RNNBase, nn.RNNCellBase)
_INPUT_SUFFIX = ".input"


class _Axes(NamedTuple):
    """Which axes of a layer's stacked outputs are the trials and the steps. All the others are units."""

    trials: int
    steps: int


class LayerRecorder:
    """Records each layer of a module that has some activity for each trial and step, under its name in the module.

    A layer may be called once or at each step, and may order its axes as it likes. To find them, the last step of the
    last trial is changed: a module cannot see ahead, so its activity changes only at the end of those two axes.
    """

    def __init__(self, module: nn.Module, inputs: Tensor) -> None:
        self._module = module
        self._layers = {name: layer for name, layer in module.named_modules() if name}
        steps = inputs.shape[1]
        trial_count = 4 if steps == 3 else 3  # so that the two axes differ in length
        original = inputs[torch.arange(trial_count) % len(inputs)]
        changed = original.clone()
        changed[-1, -1] = original[-1, -1].flip(0) + 1
        with seeded(0):
            before, _ = self._run(original)
        with seeded(0):
            after, _ = self._run(changed)
        axes = {name: _find_axes(before[name], after[name], trial_count, steps) for name in before if name in after}
        self._axes = {name: layer_axes for name, layer_axes in axes.items() if layer_axes}
        self.hidden_name = self._pick_hidden()

    def record(self, inputs: Tensor) -> dict[str, Tensor]:
        """Run the module, and return each layer's activity and the `output`, as (trials, steps, units)."""
        stacked, outputs = self._run(inputs)
        activity = {
            name: stacked[name].movedim(tuple(axes), (0, 1)).flatten(2)
            for name, axes in self._axes.items()
            if name in self._layers or name == self.hidden_name
        }
        return activity | {"output": outputs}

    def _pick_hidden(self) -> str | None:
        """Name the activity that best stands for the module's hidden units.

        It is the last `Units` layer, or else the last recurrent one, or else the input of the last layer with weights.
        """
        for kind in (Units, RECURRENT_LAYERS):
            if names := [name for name in self._axes if isinstance(self._layers.get(name), kind)]:
                return names[-1]
        inputs_of_layers = [name for name in self._axes if name not in self._layers]
        return inputs_of_layers[-1] if inputs_of_layers else None

    def _run(self, inputs: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Return each layer's outputs with its calls stacked, in the order in which layers ran, and the outputs."""
        calls: dict[str, list[Tensor]] = {}

        def keep(name: str, values: Any) -> None:
            if isinstance(values, tuple | list) and values:  # as a recurrent layer's outputs and last state
                values = values[0]
            if isinstance(values, Tensor):
                real_values = torch.view_as_real(values) if values.is_complex() else values
                calls.setdefault(name, []).append(real_values.clone())  # a later layer may work in place

        def keep_call(name: str, layer: nn.Module, arguments: tuple[Any, ...], outputs: Any) -> None:
            if list(layer.parameters(recurse=False)):
                keep(name + _INPUT_SUFFIX, arguments)
            keep(name, outputs)

        with ExitStack() as stack:
            for name, layer in self._layers.items():
                stack.enter_context(layer.register_forward_hook(partial(keep_call, name)))
            outputs = self._module(inputs)
        steps = inputs.shape[1]
        stackable = {name: values for name, values in calls.items() if len({value.shape for value in values}) == 1}
        return {name: _stack_calls(values, steps) for name, values in stackable.items()}, outputs


def _stack_calls(calls: list[Tensor], steps: int) -> Tensor:
    """Stack a layer's outputs on new first axes: the steps if it may have run at each, and then its calls."""
    stacked = torch.stack(calls)
    return stacked.unflatten(0, (steps, -1)) if len(calls) % steps == 0 else stacked


def _find_axes(before: Tensor, after: Tensor, trial_count: int, steps: int) -> _Axes | None:
    """Find the axes of trials and steps, given a layer's activity before and after the very last input was changed."""
    if before.shape != after.shape:
        return None
    tolerance = 1e-4 * float(before.float().nan_to_num().abs().max())  # a convolution by FFT rounds at every step
    changes = ((before.float() - after.float()).abs() > tolerance).nonzero()

    def axis_of_length(length: int) -> int | None:
        candidates = [axis for axis, size in enumerate(before.shape) if size == length]
        return next((axis for axis in candidates if (changes[:, axis] == length - 1).all()), None)

    trial_axis = axis_of_length(trial_count)
    step_axis = axis_of_length(steps)
    if trial_axis is None or step_axis is None:
        return None
    return _Axes(trial_axis, step_axis)
