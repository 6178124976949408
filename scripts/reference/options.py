"""Reads the built-in options: each one's file, its keys with their defaults, and the models that fit each task."""

import inspect
from dataclasses import is_dataclass
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from value_types import allowed_values

from wmlab.config.construction import FOR_THE_MODEL, build, constructor_of, defaults_of, keys_of, names_a_class
from wmlab.config.files import ConfigFiles
from wmlab.config.meanings import key_meanings
from wmlab.core.errors import Misfit
from wmlab.store.jobs import PARTS, flattened

FILES = ConfigFiles()
# Trying a model on these tasks would take a download or NeuroGym, or the files of other tasks. They take any network.
_TASKS_THAT_ARE_NOT_TRIED = ("seq_mnist", "neurogym", "multi", "yang19")


class Key(NamedTuple):
    """One key of an option."""

    name: str
    values: str
    default: Any
    meaning: str
    origin: type  # the base class that first declares it


def keys_of_class(prefix: str, part_class: type, node: dict[str, Any] | None = None) -> list[Key]:
    """Return the keys of a class. Their defaults are the values in a file's `node`, or else those of the class."""
    defaults = defaults_of(part_class) | (node or {})
    meanings = key_meanings(part_class)
    hints = get_type_hints(part_class if is_dataclass(part_class) else part_class.__init__, include_extras=True)
    keys = []
    for name in keys_of(part_class):
        if name not in defaults or (prefix == "model." and name in FOR_THE_MODEL):
            continue
        default = defaults[name]
        if names_a_class(default):
            keys += keys_of_class(f"{prefix}{name}.", constructor_of(default), default)
        else:
            values = allowed_values(hints[name])
            keys.append(Key(prefix + name, values, default, meanings.get(name, ""), _origin(part_class, name)))
    return keys


def _origin(part_class: type, name: str) -> type:
    bases = (base for base in reversed(part_class.__mro__) if name in inspect.get_annotations(base))
    return next(bases, part_class)


def keys_of_option(group: str, option: str) -> list[Key]:
    """Return the keys of an option such as `model=rnn`, with the defaults that it has unless a task changes them."""
    return keys_of_class(f"{group}.", class_of(group, option), _node(group, option))


def class_of(group: str, option: str) -> type:
    """Return the class that an option's file names."""
    return constructor_of(_node(group, option))


def other_settings(group: str, option: str) -> dict[str, Any]:
    """Return what an option's file sets outside its own group, such as a task's `train.epochs`."""
    content = FILES.content(f"{group}/{option}")
    if group not in content:
        return {}
    return flattened({key: node for key, node in content.items() if key not in (group, "defaults")})


def chosen_options(group: str, option: str) -> dict[str, str]:
    """Return the options that an option's file chooses in other groups, such as a task's default model."""
    entries = [entry for entry in FILES.content(f"{group}/{option}").get("defaults", []) if isinstance(entry, dict)]
    choices = {path.removeprefix("/"): choice for entry in entries for path, choice in entry.items()}
    return {other_group: choice for other_group, choice in choices.items() if other_group in PARTS}


def supervised_networks() -> list[str]:
    """Return the models that can be trained on any task of sequences."""
    return [model for model in FILES.options("model") if _fits("orient_add", model)]


def models_of_task(task: str) -> list[str]:
    """Return the models that the task's default protocol accepts for it."""
    if task in _TASKS_THAT_ARE_NOT_TRIED:
        return supervised_networks()
    return [model for model in FILES.options("model") if _fits(task, model)]


@cache
def _fits(task: str, model: str) -> bool:
    protocol = _built("protocol", chosen_options("task", task)["protocol"])
    try:
        protocol.prepare(_built("task", task), _built("model", model))
    except Misfit:
        return False
    return True


@cache
def _built(group: str, option: str) -> Any:
    return build(group, _node(group, option))[0]


def _node(group: str, option: str) -> dict[str, Any]:
    """Return the part of an option's file that describes the option itself."""
    content = FILES.content(f"{group}/{option}")
    return content.get(group, content)
