"""A rehearsal of a module before training, to check that its members repeat, stay apart and can be stored.

Every verdict rests on outputs, so a module may keep any log or cache that does not change them.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from torch import nn

from wmlab.core.errors import SettingError
from wmlab.core.sequences import Shape
from wmlab.models.networks.modules.attributes import Slot, differing, instance_slots, shared_slots, texts_of
from wmlab.models.networks.modules.checks import perturb, require_causal_module, require_right_shape
from wmlab.models.networks.modules.state import arrays
from wmlab.models.networks.modules.stored import (
    ATTRIBUTES,
    Blueprint,
    MemberModule,
    agree,
    line_of,
    listed,
    not_stored_error,
    outputs_of,
)
from wmlab.models.networks.modules.units import require_usable_penalty

_MANY_CALLS = 1_000_003  # a prime, so that a counter with a short period does not land where it began
_LARGEST_IDLE_BYTES = 10**6  # a larger attribute gets room only if it is seen to change


def rehearsed(blueprint: Blueprint) -> Blueprint:
    """Raise unless members repeat, stay apart and can be stored. Return the blueprint with room for their state."""
    shape = blueprint.shape
    untrained = blueprint.build(1).module
    shared = shared_slots(untrained)
    shared_at_first = texts_of(shared)
    require_right_shape(untrained, shape)

    member = blueprint.build(0)
    _require_same_shapes(member.module, untrained)
    training_outputs = _exercise(member.module, shape)
    test_outputs = outputs_of(member.module, shape)

    twin = blueprint.build(0)
    trains_alike = agree(_exercise(twin.module, shape), training_outputs)
    repeats = trains_alike and agree(outputs_of(twin.module, shape), test_outputs)
    shared_changes = differing(shared_at_first, texts_of(shared))
    if not repeats:
        raise _shared_state_error(member.module, shared_changes) if shared_changes else _unseeded_error(member, twin)
    _require_unchanged_by_tests(twin.module, shape, test_outputs)
    for training in (False, True):
        if counters := _counters_that_matter(twin.module, shape, shared, shared_changes, training):
            raise _shared_state_error(member.module, counters)

    require_causal_module(twin.module, shape)
    require_usable_penalty(twin.module, shape)
    blueprint = replace(blueprint, attribute_bytes=_attribute_bytes(member))
    _require_storable(replace(member, blueprint=blueprint))
    return blueprint


def require_seed_suffices(blueprint: Blueprint) -> None:
    """Raise unless a seed and a `state_dict` bring a trained module back, as older folders hold nothing else."""
    member = blueprint.build(0)
    _exercise(member.module, blueprint.shape)
    weights = member.weights()
    del weights[ATTRIBUTES]
    rebuilt = blueprint.rebuild(weights).module
    if agree(outputs_of(rebuilt, blueprint.shape), outputs_of(member.module, blueprint.shape)):
        return
    names = differing(texts_of(instance_slots(member.module)), texts_of(instance_slots(rebuilt)))
    raise SettingError(
        "model",
        f"these {type(rebuilt).__name__} networks cannot be brought back, as the earlier wmlab that trained them did "
        f"not store {listed(names) or 'all that they depend on'}, which their seed does not restore. Train them again.",
    )


def _exercise(module: nn.Module, shape: Shape) -> np.ndarray:
    """Move the weights, and return the outputs of two passes in training mode.

    An optimiser would show no more, and takes over a second to import.
    """
    perturb(module)
    return np.stack([outputs_of(module, shape, training=True) for _ in range(2)])


def _require_same_shapes(module: nn.Module, other_member: nn.Module) -> None:
    """Raise unless two members have weights of the same shapes."""
    if names := differing(_shape_texts(module), _shape_texts(other_member)):
        raise SettingError(
            "model",
            f"in {type(module).__name__}, the shape of {listed(names)} differs between members, so they cannot be "
            "stored together. Give it a fixed shape, such as that of a mask.",
        )


def _require_unchanged_by_tests(module: nn.Module, shape: Shape, first_outputs: np.ndarray) -> None:
    """Raise if testing the module changes its later outputs, either at once or after many calls."""
    before = _state_texts(module)
    repeats = agree(outputs_of(module, shape), first_outputs)
    changes = differing(before, _state_texts(module))
    if repeats:
        changes = _counters_that_matter(module, shape, instance_slots(module), changes, training=False)
    if changes or not repeats:
        raise SettingError(
            "model",
            f"{type(module).__name__} changes {listed(changes) or 'its state'} while it is tested, so a trial's "
            "outputs depend on the trials before it. Start each call of `forward` from the same state, change "
            "attributes only `if self.training`, and draw noise from torch's global generator.",
        )


def _require_storable(member: MemberModule) -> None:
    """Raise unless the module that is rebuilt from the member's weights gives the same outputs.

    Training mode is compared too, as a job that resumes goes on training from what was stored.
    """
    module, shape = member.module, member.blueprint.shape
    try:
        rebuilt = member.blueprint.rebuild(member.weights()).module
    except (RuntimeError, KeyError) as error:
        raise SettingError(
            "model",
            f"{type(module).__name__} changes the names or shapes in its `state_dict` as it runs, so it cannot be "
            f"rebuilt from it. Make every parameter and buffer in `__init__`, at its final shape. {error}",
        ) from error
    for training in (False, True):
        if not agree(outputs_of(rebuilt, shape, training), outputs_of(module, shape, training)):
            raise not_stored_error(module, rebuilt)


def _counters_that_matter(
    module: nn.Module,
    shape: Shape,
    slots: Mapping[str, Slot],
    changed: list[str],
    training: bool,
) -> list[str]:
    """Return the names of the changed numbers that would move the outputs after many calls, if not after a few."""

    def outputs_with(slot: Slot, value: float) -> np.ndarray:
        slot.set(value)
        return outputs_of(module, shape, training)

    counters = []
    for name in changed:
        if name in slots and type(slots[name].get()) in (int, float):
            slot = slots[name]
            count = slot.get()
            early = outputs_with(slot, count)
            late = outputs_with(slot, count + _MANY_CALLS)
            again = outputs_with(slot, count)
            if agree(again, early) and not agree(late, early):  # otherwise the module's own state has moved them
                counters.append(name)
    return counters


def _attribute_bytes(member: MemberModule) -> dict[str, int]:
    """Return the bytes to set aside for storing each attribute.

    Unchanged attributes get room too, as an attribute may change only every hundredth step.
    """
    idle = {name: text for name, text in member.initial_attributes.items() if len(text) <= _LARGEST_IDLE_BYTES}
    return {name: len(line_of(name, text)) for name, text in (idle | member.changed_attributes()).items()}


def _shape_texts(module: nn.Module) -> dict[str, str]:
    """Return the shape of each array of the `state_dict`, as text to compare."""
    return {name: str(array.shape) for name, array in arrays(module.state_dict()).items()}


def _state_texts(module: nn.Module) -> dict[str, str]:
    """Return the module's attributes and buffers, as text to compare."""
    buffers = {name: array.tobytes().hex() for name, array in arrays(dict(module.named_buffers())).items()}
    return texts_of(instance_slots(module)) | buffers


def _shared_state_error(module: nn.Module, names: list[str]) -> SettingError:
    """Return the error for a module that changes these class attributes or globals."""
    return SettingError(
        "model",
        f"{type(module).__name__} keeps state in a class attribute or a global ({listed(names)}), so one member would "
        "change the others. Keep that state on `self`.",
    )


def _unseeded_error(member: MemberModule, twin: MemberModule) -> SettingError:
    """Return the error for two members that have the same seed, but give different outputs."""
    initial_differences = differing(member.initial_attributes, twin.initial_attributes)
    names = initial_differences or differing(_state_texts(member.module), _state_texts(twin.module))
    evidence = f", and differ in {listed(names)}" if names else ""
    return SettingError(
        "model",
        f"two {type(member.module).__name__} modules with the same seed give different outputs{evidence}. Either "
        "`__init__` or `forward` draws from an unseeded generator, such as `np.random.default_rng()`, or the modules "
        "share state. Draw from torch's global generator, as `torch.randn` does, and keep state on `self`.",
    )
