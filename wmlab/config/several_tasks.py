"""The nodes of the tasks that `task.tasks` names, which are taken from those tasks' own files."""

import copy
from typing import Any

from wmlab.config.construction import names_a_class
from wmlab.config.grid import Point
from wmlab.config.loader import ConfigLoader
from wmlab.config.objects import pickled
from wmlab.config.overrides import Axes, Axis
from wmlab.config.routing import IgnoredKeys
from wmlab.core.errors import SettingError, suggest
from wmlab.store.identity import MULTI_TASK
from wmlab.store.jobs import TARGET, Config, flattened, is_object_node
from wmlab.tasks.sequences.multi import require_task_names


def add_listed_tasks(config: Config, point: Point, loader: ConfigLoader) -> IgnoredKeys:
    """Complete the node of each task in `task.tasks`, in place, and return the keys of tasks that are not listed.

    A task gets the keys of its file's node `task`, and the levels that this file mixes in training. Its other
    suggestions, for the model, the training and the probes, are for that task alone.
    """
    task_node = config.get("task", {})
    if task_node.get(TARGET) != MULTI_TASK:
        return {}
    names = task_node.get("tasks")
    require_task_names(names)
    ignored = _remove_unlisted_tasks(config, point, names)
    for name in names:
        node = task_node.setdefault(name, {})
        if not isinstance(node, dict):
            raise SettingError(f"task.{name}", f"holds that task's keys. Did you mean task.{name}.task={node}?")
        if is_object_node(node):
            for key in point.values:
                if key.startswith(f"task.{name}."):
                    raise SettingError(key, f"{name} is a plain object, so set this on the object.")
        elif not names_a_class(node):
            _add_from_file(config, name, loader)
    return ignored


def axes_of_named_tasks(tasks: dict[str, Any]) -> Axes:
    """Return the axes that put these tasks into one network. Each is an object, or the name of a task's file."""
    require_task_names(list(tasks))
    values: Config = {"task": "multi", "task.tasks": list(tasks)}
    for name, task in tasks.items():
        if not isinstance(task, str):
            values[f"task.{name}"] = pickled(f"task.{name}", task)
        elif task != name:
            values[f"task.{name}.task"] = task
    return {key: Axis(key, [value], swept=False) for key, value in values.items()}


def _add_from_file(config: Config, name: str, loader: ConfigLoader) -> None:
    """Put what a task's file says beneath the keys that are already set for it."""
    set_keys = config["task"][name]
    option = set_keys.pop("task", name)
    options = loader.options("task")
    if option not in options:
        key = "task.tasks" if option == name else f"task.{name}.task"
        raise SettingError(key, f"there is no task {option}. {suggest(str(option), options)}")
    from_file = _with_references_moved(loader.compose({"task": option}).config, name)
    if from_file["task"].get(TARGET) == MULTI_TASK:
        raise SettingError("task.tasks", f"{option} is itself several tasks. Run it as task={option}.")
    config["task"][name] = _merged(from_file["task"], set_keys)

    suggested_mixture = from_file.get("protocol", {}).get("train_on", {})
    still_mixed = {field: levels for field, levels in suggested_mixture.items() if field not in set_keys}
    if still_mixed:
        config["protocol"] = _merged({"train_on": {name: still_mixed}}, config.get("protocol", {}))


def _remove_unlisted_tasks(config: Config, point: Point, names: list[str]) -> IgnoredKeys:
    """Remove the settings of tasks that this job lacks. Return those that the command set, and not a file."""
    train_on = config.get("protocol", {}).get("train_on", {})
    ignored: IgnoredKeys = {}
    for prefix, node in (("task.", config["task"]), ("protocol.train_on.", train_on)):
        if not isinstance(node, dict):
            continue
        for name in [name for name in node if name not in names and isinstance(node[name], dict)]:
            for key in flattened(node.pop(name), f"{prefix}{name}."):
                if key in point.values:
                    ignored[key] = SettingError(key, f"{name} is not among task.tasks. {suggest(name, names)}")
    return ignored


def _with_references_moved(node: Any, name: str) -> Any:
    """Return a copy of a task's config in which interpolations of its own keys refer to `task.NAME`."""
    if isinstance(node, dict):
        return {key: _with_references_moved(child, name) for key, child in node.items()}
    if isinstance(node, list):
        return [_with_references_moved(child, name) for child in node]
    return node.replace("${task.", f"${{task.{name}.") if isinstance(node, str) else node


def _merged(defaults: Any, settings: Any) -> Any:
    """Return the settings, with the defaults for whatever they lack at any depth."""
    if not (isinstance(defaults, dict) and isinstance(settings, dict)):
        return copy.deepcopy(settings)
    return defaults | {key: _merged(defaults.get(key), value) for key, value in settings.items()}
