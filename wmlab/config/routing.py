"""The routing of keys to the parts that have them.

In a sweep over models, a key may belong to only some of them. So a key that one job has no place for is taken out of
its config and reported, and `unused_keys` refuses it only if no job takes it.
"""

from typing import Any

from wmlab.config.construction import ANY_KEY, FOR_THE_MODEL, constructor_of, defaults_of, keys_of, reserved_keys
from wmlab.config.parts import RunSettings
from wmlab.core.errors import SettingError, suggest
from wmlab.store.identity import MULTI_TASK
from wmlab.store.jobs import PARTS, TARGET, Config, flattened, is_object_node

TRAINING = "wmlab.models.networks.training_config.TrainingConfig"  # the class of the node `train`
IgnoredKeys = dict[str, SettingError]  # by dotted key, the error to raise if no job of the sweep has a place for it


def route_keys(config: Config, choices: dict[str, str]) -> IgnoredKeys:
    """Remove from the config, in place, what its parts have no key for, and return the removed keys.

    If the model takes training settings, the node `train` is also given its class.
    """
    model_class = constructor_of(config["model"])
    model_keys = keys_of(model_class) if model_class else []
    ignored = _remove_unwanted_root_keys(config, model_keys, choices)
    if "train" in model_keys:
        training = config.setdefault("train", {})
        if isinstance(training, dict):
            config["train"] = {TARGET: TRAINING} | training
    for part in PARTS:
        if part in config:
            ignored |= _remove_unknown_keys(part, config[part])
    return ignored | _likely_mistakes(config, ignored)


def does_not_apply(choices: dict[str, str]) -> str:
    """Return the end of a sentence which says that a setting is not for this job's task and model."""
    return f"does not apply to task={choices['task']} model={choices['model']}."


def _likely_mistakes(config: Config, ignored: IgnoredKeys) -> IgnoredKeys:
    """Return more helpful errors for the ignored keys that other jobs do have."""
    errors = {}
    for key in ignored:
        if key == "model.lr" and "train" in config:
            errors[key] = SettingError(key, "no such key. A network's learning rate is train.lr.")
        elif key.startswith("protocol.curriculum.") and config["task"].get(TARGET) == MULTI_TASK:
            errors[key] = SettingError("protocol.curriculum", "is for a single task, and this job has several.")
    return errors


def _remove_unwanted_root_keys(config: Config, model_keys: list[str], choices: dict[str, str]) -> IgnoredKeys:
    """Remove the gating, training settings, backend and device if the model does not ask for them.

    A backend or device that is `auto` or the default suits any model, and stays.
    """
    ignored: IgnoredKeys = {}
    for key in FOR_THE_MODEL:
        if key in model_keys or key not in config:
            continue
        if key in PARTS:
            node = config.pop(key)
            leaves = flattened(node, f"{key}.") if isinstance(node, dict) else {key: node}
            problem = f"this job has no `{key}` settings: it {does_not_apply(choices)}"
            ignored |= {leaf: SettingError(leaf, problem) for leaf in leaves}
        elif config[key] not in (defaults_of(RunSettings)[key], "auto"):
            ignored[key] = SettingError(key, does_not_apply(choices))
            del config[key]
    return ignored


def _remove_unknown_keys(key: str, node: Any) -> IgnoredKeys:
    """Remove the keys that a part's constructor does not take, from its node and from those of the parts within it."""
    target = constructor_of(node)
    if not target and not is_object_node(node):  # a plain value, and no part
        return {}
    known_names = keys_of(target) if target else []
    if ANY_KEY in known_names:
        return {}
    if key == "model":  # these are set at the root of the config
        known_names = [name for name in known_names if name not in FOR_THE_MODEL]
    ignored: IgnoredKeys = {}
    names = [name for name in node if name not in reserved_keys(node)]
    for name in names:
        if name in known_names:
            ignored |= _remove_unknown_keys(f"{key}.{name}", node[name])
            continue
        if target:
            error = SettingError(f"{key}.{name}", f"no such key. {suggest(str(name), known_names)}")
        else:
            error = SettingError(f"{key}.{name}", f"{key} is a plain object, so set this on the object.")
        leaves = flattened({name: node.pop(name)}, f"{key}.")
        ignored |= dict.fromkeys(leaves or [error.key], error)
    return ignored
