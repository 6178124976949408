"""What a user's LightningModule does for itself, and a check for the parts of it that would never run.

This file is imported while a sweep is planned, so it imports neither torch nor Lightning.
"""

import inspect
from collections.abc import Iterable
from types import CodeType

from wmlab.core.errors import SettingError

_LIGHTNING = "pytorch_lightning"
_OTHER_LIGHTNING = "lightning"  # the same classes under another name, which this Trainer does not take
_TRAINER_PROPERTIES = ("current_epoch", "global_step", "trainer")
# wmlab supplies the trials, tests the members and saves their checkpoints itself.
_NEVER_CALLED = ("dataloader", "test", "predict", "sanity", "checkpoint")  # as words in a hook's name
_OPTIMIZER_KEYS = (
    *("optimizer", "lr", "momentum", "weight_decay", "schedule", "warmup", "clip"),
    *("plateau_patience", "plateau_factor", "min_lr"),
)


def overridden_hooks(kind: type) -> list[str]:
    """Return the names of the methods of LightningModule or Callback that this class defines anew."""
    bases = [base for base in kind.__mro__ if _is_base_of_lightning(base)]
    hooks = {name for base in bases for name, value in vars(base).items() if inspect.isfunction(value)}
    of_torch = {name for base in kind.__mro__ if _package_of(base) == "torch" for name in dir(base)}
    defined = (name for base in kind.__mro__ if base not in bases for name in vars(base))
    return [name for name in dict.fromkeys(defined) if name in hooks - of_torch and not name.startswith("_")]


def has_hooks(kind: type) -> bool:
    """Return whether a module's class is a LightningModule that takes part in its own training."""
    return bool(overridden_hooks(kind))


def overrides(kind: type, hook: str) -> bool:
    """Return whether a user has defined this hook in the class."""
    return hook in overridden_hooks(kind) and _package_of(kind) != "wmlab"


def unused_training_keys(kind: type) -> dict[str, str]:
    """Return the keys of `train` that have no effect on a module of this class, each with the reason."""
    if not overrides(kind, "configure_optimizers"):
        return {}
    return dict.fromkeys(_OPTIMIZER_KEYS, f"{kind.__name__} has its own `configure_optimizers`")


def require_hooks_to_run(kind: type, key: str, given_hooks: Iterable[str] = ()) -> None:
    """Raise if a user's LightningModule or callback has a hook that would never be called.

    `key` names it in the message. `given_hooks` are those that the object was given as functions.
    """
    hooks = overridden_hooks(kind)
    if hooks and any(_package_of(base) == _OTHER_LIGHTNING for base in kind.__mro__):
        raise SettingError(key, f"{kind.__name__} is built on `lightning`. Import its base from `{_LIGHTNING}`.")
    users_hooks = [name for name in hooks if _package_of(_definer(kind, name)) != _LIGHTNING]
    if idle := [name for name in (*users_hooks, *given_hooks) if set(name.split("_")) & set(_NEVER_CALLED)]:
        raise SettingError(
            key,
            f"{kind.__name__} has {_listed(idle)}, which would never be called: wmlab supplies the trials, tests "
            "the members and saves their checkpoints itself. Remove that code.",
        )


def require_usable_lightning_module(kind: type) -> None:
    """Raise if the class has Lightning's code that would not run, or needs a Trainer once it is trained."""
    if not any(map(_is_base_of_lightning, kind.__mro__)):
        return
    require_hooks_to_run(kind, "model")
    names_in_forward = _names_reached(kind, ["forward"])
    if progress := [name for name in _TRAINER_PROPERTIES if name in names_in_forward]:
        raise SettingError(
            "model",
            f"{kind.__name__}'s `forward` reads Lightning's {_listed(progress)}, which a stored network does not have. "
            "Copy it to an attribute of your own, in a hook such as `on_train_epoch_start`.",
        )


def is_ignored_by_own_step(kind: type, name: str) -> bool:
    """Return whether the class has its own `training_step`, in which it makes no use of the attribute `name`."""
    return overrides(kind, "training_step") and name not in _names_reached(kind, ["training_step"])


def _names_reached(kind: type, methods: list[str]) -> set[str]:
    """Return the names that these methods use, and those used by the user's other methods that they call."""
    names: set[str] = set()
    waiting = list(methods)
    while waiting:
        name = waiting.pop()
        definer = _definer(kind, name)
        if name in names or _package_of(definer) in (_LIGHTNING, _OTHER_LIGHTNING, "torch", "builtins"):
            names.add(name)
            continue
        names.add(name)
        method = vars(definer)[name]
        function = inspect.unwrap(method.fget if isinstance(method, property) and method.fget else method)
        if inspect.isfunction(function):
            waiting += _names_in(function.__code__)
    return names


def _names_in(code: CodeType) -> list[str]:
    nested = [name for inner in filter(inspect.iscode, code.co_consts) for name in _names_in(inner)]
    return [*code.co_names, *nested]


def _definer(kind: type, name: str) -> type:
    """Return the class from which `kind` gets this attribute, or `object` if it has none."""
    return next((base for base in kind.__mro__ if name in vars(base)), object)


def _is_base_of_lightning(kind: type) -> bool:
    """Return whether a class is LightningModule, one of its mixins, or Callback itself."""
    is_lightnings = _package_of(kind) in (_LIGHTNING, _OTHER_LIGHTNING)
    return is_lightnings and (".core." in kind.__module__ or kind.__name__ == "Callback")


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
