"""The construction of one part from its config node, with each key checked against the constructor."""

import inspect
import logging
import sys
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, get_type_hints

from hydra.utils import get_object

from wmlab.config.objects import makes_agents, unpickled
from wmlab.core.errors import SettingError, UserError, suggest
from wmlab.core.settings import Settings, checked
from wmlab.models.networks.modules.model import ModuleModel, is_module_class
from wmlab.models.networks.torch_modes import torch_defaults
from wmlab.store.config_nodes import CALLBACKS
from wmlab.store.jobs import OBJECT_KEYS, PARTS, TARGET, Config, is_object_node

FOR_THE_MODEL = ("gating", "train", "backend", "device")  # root keys that a model is given, if it asks for them
ANY_KEY = "**"  # among the keys of a class, this says that its constructor takes `**kwargs`
_Parameters = dict[str, inspect.Parameter]
_SCALARS = (type(None), bool, int, float, str)
_WIDTH_PARAMETERS = 2  # a torch network's constructor starts with the task's numbers of inputs and outputs
logging.getLogger("hydra.utils").addHandler(logging.NullHandler())  # Hydra logs each error that it then raises


@torch_defaults()
def build(key: str, node: Any, offered: dict[str, Any] | None = None) -> tuple[Any, Config]:
    """Build the part that a config node describes.

    Args:
        key: The node's dotted key, for error messages.
        node: A mapping with a `_target_`, or the node of an object or class that was passed from Python.
        offered: Values from the config's root, of which the constructor gets those that it asks for.

    Returns:
        The part, and its node with the validated values. A `Settings` class's defaults are filled in.
    """
    target = constructor_of(node, key)
    if target is None:
        if is_object_node(node):
            return unpickled(node), node
        raise SettingError(key, f"must be a mapping with a {TARGET}, which names a class.")
    from_root = {name: value for name, value in (offered or {}).items() if name in keys_of(target)}
    parameters = {name: parameter for name, parameter in _parameters_of(target).items() if name not in from_root}
    reserved = {name: node[name] for name in reserved_keys(node)}
    settings = {name: value for name, value in node.items() if name not in reserved}
    arguments, filled = _build_arguments(key, settings, target, parameters)
    part = _construct(key, target, arguments, from_root)
    if isinstance(part, Settings) and type(part) is target:
        built_names = [name for name in settings if names_a_class(node[name]) or f"{key}.{name}" == CALLBACKS]
        filled = {name: filled[name] if name in built_names else getattr(part, name) for name in parameters}
    return part, reserved | {name: value for name, value in filled.items() if _is_plain_data(value)}


def _construct(key: str, target: Any, arguments: dict[str, Any], from_root: dict[str, Any]) -> Any:
    """Call a constructor, and turn whatever it raises into an error that names the full key at fault."""
    try:
        if _is_network(target):
            return ModuleModel(target, arguments, **from_root)
        return target(**arguments, **from_root)
    except SettingError as error:
        is_full_key = error.key in from_root or error.key.startswith(tuple(f"{part}." for part in PARTS))
        raise SettingError(error.key if is_full_key else f"{key}.{error.key}", error.problem) from None
    except Exception as error:
        raise SettingError(key, f"{target.__name__} raised {type(error).__name__}: {error}") from error


def _build_arguments(key: str, settings: Config, target: Any, parameters: _Parameters) -> tuple[dict[str, Any], Config]:
    """Return a constructor's arguments, with nested parts built, and the same arguments as a config holds them."""
    named = {
        name: parameter
        for name, parameter in parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    is_variadic = len(named) < len(parameters)
    arguments = {}
    filled = {}
    for name, value in settings.items():
        if name not in named and not is_variadic:
            raise SettingError(f"{key}.{name}", f"no such key. {suggest(name, named)}")
        if names_a_class(value) or is_object_node(value):
            arguments[name], filled[name] = build(f"{key}.{name}", value)
        elif f"{key}.{name}" == CALLBACKS:
            built = {label: build(f"{CALLBACKS}.{label}", child) for label, child in value.items()}
            arguments[name] = {label: callback for label, (callback, _) in built.items()}
            filled[name] = {label: child for label, (_, child) in built.items()}
        else:
            arguments[name] = _checked_argument(f"{key}.{name}", value, target, named.get(name))
            filled[name] = arguments[name] if type(arguments[name]) in _SCALARS else value
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise SettingError(f"{key}.{name}", "needs a value.")
    return arguments, filled


def _checked_argument(key: str, value: Any, target: Any, parameter: inspect.Parameter | None) -> Any:
    """Return a value after checking it against its parameter's annotation. `Settings` classes check their own."""
    _require_text_keys(key, value)
    if parameter is None or parameter.annotation is parameter.empty:
        return value
    if type(value) is type(parameter.default) and value == parameter.default:
        return value
    if inspect.isclass(target) and issubclass(target, Settings):
        return value
    # The annotation is resolved alone, so that another which cannot be resolved does not stand in the way.
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        hint = get_type_hints(holder, vars(sys.modules[target.__module__]), include_extras=True)["hint"]
    except NameError:  # the type is imported only for type checkers
        return value
    return checked(key, value, hint, strict=hint in (bool, int, float))  # text may stand for a Path, a list for a tuple


def _require_text_keys(key: str, value: Any) -> None:
    """Raise if any mapping within a value has a key that is not text, which JSON could not store."""
    if isinstance(value, list):
        for child in value:
            _require_text_keys(key, child)
    elif isinstance(value, dict):
        for name, child in value.items():
            if not isinstance(name, str):
                raise SettingError(
                    key, f"the key {name!r} must be text, as the plan is saved as JSON. Use a list, or quotes."
                )
            _require_text_keys(f"{key}.{name}", child)


def constructor_of(node: Any, key: str = "") -> Any:
    """Return the class that a node names or that was passed from Python, or None if the node has no class to call."""
    if is_object_node(node):
        part = unpickled(node)
        return part if inspect.isclass(part) else None
    return import_target(key, node[TARGET]) if names_a_class(node) else None


def import_target(key: str, path: Any) -> Any:
    """Import the class or function with this dotted name, which is the `_target_` of the node at `key`."""
    try:
        target = get_object(path)
    except (ImportError, ValueError, AttributeError) as error:
        cause = error.__cause__ or error
        message = f"{key}.{TARGET}: cannot load {path}: {type(cause).__name__}: {cause}."
        if module := sys.modules.get(str(path).partition(".")[0]):
            message += f" It was sought in {module}: if that is not your file, rename yours."
        raise UserError(message) from None
    if not callable(target):
        raise SettingError(f"{key}.{TARGET}", f"{path} is not a class.")
    return target


def keys_of(target: Any) -> list[str]:
    """Return the keys that a class takes, with `ANY_KEY` among them if it takes any others too."""
    keys = [
        ANY_KEY if parameter.kind == parameter.VAR_KEYWORD else parameter.name
        for parameter in _parameters_of(target).values()
        if parameter.kind != parameter.VAR_POSITIONAL
    ]
    if _is_network(target):
        keys += ["train", "backend", "device"]  # the `ModuleModel` around the network takes these
    return keys


@cache
def defaults_of(target: Any) -> Config:
    """Return those defaults of a class that a config can hold."""
    parameters = _parameters_of(target).values()
    defaults = {parameter.name: parameter.default for parameter in parameters if type(parameter.default) in _SCALARS}
    if is_dataclass(target) and issubclass(target, Settings):  # type: ignore[arg-type]
        from_factories = {
            field.name: field.default_factory() for field in fields(target) if field.default_factory is not MISSING
        }
        defaults |= {name: value for name, value in from_factories.items() if _is_plain_data(value)}
    return defaults


@cache
def _parameters_of(target: Any) -> _Parameters:
    """Return a constructor's parameters, without a torch network's first two, which its task decides."""
    parameters = list(inspect.signature(target).parameters.items())
    if not _is_network(target):
        return dict(parameters)
    if len(parameters) < _WIDTH_PARAMETERS:
        raise SettingError("model", f"{target.__name__} must be built as {target.__name__}(inputs, outputs, …).")
    return dict(parameters[_WIDTH_PARAMETERS:])


def _is_network(target: Any) -> bool:
    """Return whether a class is a whole torch network. A cell or an agent's model may be a torch module too."""
    has_forward = is_module_class(target) and target.forward.__name__ != "_forward_unimplemented"
    return has_forward and not makes_agents(target)


def names_a_class(node: Any) -> bool:
    """Return whether a config node is a mapping with a `_target_`."""
    return isinstance(node, dict) and TARGET in node


def reserved_keys(node: Any) -> Iterable[str]:
    """Return the keys that say which part a node stands for, and so are no arguments of its constructor."""
    return OBJECT_KEYS if is_object_node(node) else (TARGET,)


def _is_plain_data(value: Any) -> bool:
    return type(value) in (*_SCALARS, list, dict)
