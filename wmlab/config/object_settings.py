"""The settings of wmlab's own parts that were passed as objects, as data from which a report can describe them."""

from dataclasses import fields, is_dataclass
from typing import Any

from wmlab.core.authorship import is_built_in
from wmlab.core.settings import Settings
from wmlab.store.jobs import TARGET, Config, is_object_node

_HELD_BY_A_MODEL = ("gating", "train")  # a config has these at its root, and a model object as attributes


def object_settings(config: Config, built: dict[str, Any]) -> Config:
    """Return a config node for each built-in part that the config holds as a pickle, and for the parts of a model."""
    objects = {key: part for key, part in built.items() if is_object_node(config[key])}
    nodes = {key: _as_data(part) for key, part in objects.items() if isinstance(part, Settings) and is_built_in(part)}
    for key in _HELD_BY_A_MODEL:
        if key not in config and isinstance(getattr(objects.get("model"), key, None), Settings):
            nodes[key] = _as_data(getattr(objects["model"], key))
            nodes.get("model", {}).pop(key, None)
    for key in ("backend", "device"):  # the members' numbers depend on neither, but for rounding
        nodes.get("model", {}).pop(key, None)
    return nodes


def _as_data(value: Any) -> Any:
    """Return a value as JSON can hold it. A part becomes its class and the settings that have an effect."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _as_data(item) for key, item in value.items()}
    node = {TARGET: f"{type(value).__module__}.{type(value).__name__}"}
    if not (isinstance(value, Settings) and is_dataclass(value)):
        return node
    names = [setting.name for setting in fields(value) if setting.name not in value.unused()]
    return node | {name: _as_data(getattr(value, name)) for name in names}
