"""What a module keeps outside its `state_dict`: in itself, in its classes, and in the globals that they read."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from torch import nn

from wmlab.models.networks.modules.encoding import encoded

_TORCH_ATTRIBUTES = frozenset(vars(nn.Module()))
_LIGHTNING_ATTRIBUTES = {"_trainer", "_current_fx_name", "_metric_attributes"}  # those that a Trainer sets
_LIBRARIES = {"torch", "numpy", "pytorch_lightning", "lightning_fabric", "lightning", *sys.stdlib_module_names}


class Slot(NamedTuple):
    """A place that holds a value. The holder is an object, a class, or the dict of a file's globals."""

    holder: Any
    name: str

    def get(self) -> Any:
        """Return the value in this place."""
        return self.holder[self.name] if type(self.holder) is dict else getattr(self.holder, self.name)

    def set(self, value: Any) -> None:
        """Put a value in this place."""
        if type(self.holder) is dict:
            self.holder[self.name] = value
        elif isinstance(self.holder, nn.Module | type):
            setattr(self.holder, self.name, value)
        else:
            vars(self.holder)[self.name] = value  # it may be a frozen dataclass


def holders(module: Any) -> dict[str, Any]:
    """Return the module, its layers and the helper objects that they hold, by the prefix of their attributes."""
    by_prefix: dict[str, Any] = {}
    waiting: list[tuple[str, Any]] = [("", module)]
    visited = set()
    while waiting:
        prefix, holder = waiting.pop()
        if id(holder) in visited:
            continue
        visited.add(id(holder))
        by_prefix[prefix] = holder
        children = {name: value for name, value in vars(holder).items() if _is_holder(name, value)}
        if isinstance(holder, nn.Module):
            children |= dict(holder.named_children())
        waiting += [(f"{prefix}{name}.", child) for name, child in children.items()]
    return by_prefix


def instance_slots(module: nn.Module) -> dict[str, Slot]:
    """Return the module's attributes and non-persistent buffers, by their dotted names."""
    slots = {}
    for prefix, holder in holders(module).items():
        for name in _attribute_names(holder):
            slots[prefix + name] = Slot(holder, name)
    return slots


def shared_slots(module: Any) -> dict[str, Slot]:
    """Return the class attributes and globals of the user's module or callback, which all members would share."""
    slots: dict[str, Slot] = {}
    classes = [kind for holder in holders(module).values() for kind in users_classes(type(holder))]
    for kind in dict.fromkeys(classes):
        slots |= {f"{kind.__name__}.{name}": Slot(kind, name) for name in vars(kind) if not name.startswith("__")}
        undecorated = map(inspect.unwrap, vars(kind).values())
        for method in filter(inspect.isfunction, undecorated):
            global_names = [name for name in method.__code__.co_names if name in method.__globals__]
            slots |= {name: Slot(method.__globals__, name) for name in global_names}
    return slots


def texts_of(slots: Mapping[str, Slot]) -> dict[str, str]:
    """Return the encoded value of each slot that holds plain data."""
    texts = {name: encoded(slot.get()) for name, slot in slots.items()}
    return {name: text for name, text in texts.items() if text is not None}


def differing(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    """Return the names whose texts differ, or that only one side has."""
    return [name for name in {**first, **second} if first.get(name) != second.get(name)]


def users_classes(kind: type) -> list[type]:
    """Return the class and its bases, without those of torch, Lightning, NumPy and Python."""
    return [base for base in kind.__mro__ if base.__module__.partition(".")[0] not in _LIBRARIES]


def _is_holder(name: str, value: Any) -> bool:
    """Return whether the value's attributes count as the module's: it is a layer, a namespace or a user's object."""
    if name in _LIGHTNING_ATTRIBUTES:
        return False
    if isinstance(value, nn.Module | SimpleNamespace):
        return True
    return hasattr(value, "__dict__") and not isinstance(value, type) and bool(users_classes(type(value)))


def _attribute_names(holder: Any) -> Iterator[str]:
    """Yield the names of the holder's attributes and non-persistent buffers, without torch's bookkeeping."""
    if not isinstance(holder, nn.Module):
        yield from vars(holder)
        return
    yield from (name for name in vars(holder) if name not in _TORCH_ATTRIBUTES and name not in _LIGHTNING_ATTRIBUTES)
    yield from sorted(holder._non_persistent_buffers_set)
