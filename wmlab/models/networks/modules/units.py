"""The layer that says where a module's hidden units are, what an intervention does there, and penalties."""

import inspect
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Real

import numpy as np
import torch
from torch import Tensor, nn

from wmlab.core.errors import SettingError
from wmlab.core.networks import Intervention
from wmlab.core.sequences import Shape
from wmlab.models.networks.modules.hooks import is_ignored_by_own_step, overrides
from wmlab.models.networks.modules.state import seeded
from wmlab.models.networks.threads import one_thread


class Units(nn.Identity):
    """A layer that marks the hidden units of your own torch module.

    Pass the module's hidden activity through this layer, with the units on the last axis. The layer changes nothing,
    except in the probes `protocol.state_noise` and `protocol.lesions`, where it adds noise or silences units. In a
    recurrent loop, call it at every step, so that the disturbance carries over to the next step.

    Example:
        >>> Units()(torch.ones(2)).tolist()
        [1.0, 1.0]
    """


def has_units(module: nn.Module) -> bool:
    """Return whether the module has a `Units` layer."""
    return any(isinstance(layer, Units) for layer in module.modules())


def outputs_and_penalty(module: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor | float]:
    """Return the outputs, and what the module adds to the loss: its method `penalty`, and its `activity_cost`.

    That cost multiplies the mean square of all that passed through `Units` layers.
    """
    activity_cost = getattr(module, "activity_cost", None)
    if activity_cost is None and not _has_penalty(module):
        return module(inputs), 0.0
    outputs, activities = _outputs_and_activities(module, inputs)
    penalty = module.penalty(activities) if _has_penalty(module) else 0.0  # type: ignore[operator]
    if activity_cost is not None:
        squares = sum(activity.abs().square().sum() for activity in activities)
        count = sum(activity.numel() for activity in activities)
        penalty = penalty + activity_cost * squares / max(count, 1)
    return outputs, penalty


def require_usable_penalty(module: nn.Module, shape: Shape) -> None:
    """Raise unless the module's `penalty` and `activity_cost`, if it has them, are added to its loss."""
    name = type(module).__name__
    has_by_name = {"penalty": _has_penalty(module), "activity_cost": bool(getattr(module, "activity_cost", None))}
    for attribute, has_it in has_by_name.items():
        if has_it and is_ignored_by_own_step(type(module), attribute):
            problem = f"{name}'s `{attribute}` would have no effect, as its own `training_step` gives the whole loss."
            raise SettingError("model", f"{problem} Add the penalty there.")
    if overrides(type(module), "training_step"):
        return
    _require_usable_activity_cost(module, shape)
    if not _has_penalty(module):
        return
    module.train()
    with one_thread(), seeded(0):
        _, activities = _outputs_and_activities(module, torch.rand(2, shape.steps, shape.inputs))
        penalty = module.penalty(activities)  # type: ignore[operator]
    is_switched_off = isinstance(penalty, Real) and penalty == 0 and activities
    if not (is_switched_off or (torch.is_tensor(penalty) and penalty.ndim == 0 and penalty.requires_grad)):
        raise SettingError(
            "model",
            f"{name}'s `penalty` must return one number, as a tensor that depends on the weights, but gives "
            f"{penalty!r:.60}. It got the activity of {len(activities)} calls of wmlab.Units layers.",
        )


def _has_penalty(module: nn.Module) -> bool:
    return inspect.isfunction(getattr(type(module), "penalty", None))


def _require_usable_activity_cost(module: nn.Module, shape: Shape) -> None:
    """Raise if the module or one of its layers has an `activity_cost` that training would not apply."""
    name = type(module).__name__
    cost = getattr(module, "activity_cost", None)
    if cost is not None and not (isinstance(cost, Real) and 0 <= float(cost) < math.inf):
        raise SettingError(
            "model",
            f"{name}'s `activity_cost` must be a number, 0 or more: wmlab multiplies it by the mean squared activity "
            f"of the module's wmlab.Units layers. It is {cost!r}.",
        )
    for path, layer in module.named_modules():
        layer_cost = getattr(layer, "activity_cost", None)
        if layer_cost is not None and not (isinstance(layer_cost, Real) and layer_cost in (0, cost)):
            raise SettingError(
                "model",
                f"`{path}.activity_cost` would have no effect, as only {name}'s own `activity_cost` is added to the "
                "loss. Set it there, and pass the activity through a wmlab.Units layer.",
            )
    if not cost:
        return
    module.train()
    with one_thread(), seeded(0):
        _, activities = _outputs_and_activities(module, torch.rand(2, shape.steps, shape.inputs))
    if not any(activity.requires_grad for activity in activities):
        raise SettingError(
            "model",
            f"{name}'s `activity_cost` would have no effect, as no learned activity passes through a wmlab.Units "
            "layer in training. Pass the hidden activity through one.",
        )


def spreads(module: nn.Module, inputs: Tensor) -> dict[nn.Module, Tensor]:
    """Return each unit's standard deviation over the trials and steps of these inputs, by `Units` layer."""
    activities: dict[nn.Module, list[Tensor]] = {}

    def record(layer: nn.Module, _: object, activity: Tensor) -> None:
        activities.setdefault(layer, []).append(activity.flatten(0, -2))

    with _hooked(module, record):
        module(inputs)
    return {layer: torch.cat(pieces).std(dim=0) for layer, pieces in activities.items()}


@contextmanager
def disturbed(
    module: nn.Module,
    intervention: Intervention,
    spread_by_layer: dict[nn.Module, Tensor],
    lesion_rng: np.random.Generator,
    noise_rng: np.random.Generator,
) -> Iterator[None]:
    """Apply the intervention to every `Units` layer within the block.

    The silenced units are drawn once. Noise is drawn afresh at each call of a layer, and scaled by each unit's spread.
    """
    intact = {
        layer: torch.from_numpy(intervention.intact(lesion_rng, len(spread))).to(spread)
        for layer, spread in spread_by_layer.items()
    }

    def disturb(layer: nn.Module, _: object, activity: Tensor) -> Tensor:
        if intervention.state_noise:
            draws = torch.from_numpy(noise_rng.standard_normal(activity.shape, np.float32)).to(activity)
            activity = activity + intervention.state_noise * spread_by_layer[layer] * draws
        return activity * intact[layer]

    with _hooked(module, disturb):
        yield


def _outputs_and_activities(module: nn.Module, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Run the module, and return its outputs and all the activity that passed through its `Units` layers."""
    activities: list[Tensor] = []
    with _hooked(module, lambda layer, _, activity: activities.append(activity)):
        outputs = module(inputs)
    return outputs, activities


@contextmanager
def _hooked(module: nn.Module, hook: object) -> Iterator[None]:
    """Register a forward hook on each of the module's `Units` layers within the block."""
    with ExitStack() as stack:
        for layer in module.modules():
            if isinstance(layer, Units):
                stack.enter_context(layer.register_forward_hook(hook))  # type: ignore[arg-type]
        yield
