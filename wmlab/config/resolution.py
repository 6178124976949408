"""From one combination of values to a job's plain config: keys routed, defaults filled in, interpolations resolved."""

import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from wmlab.config.callback_nodes import by_name
from wmlab.config.construction import FOR_THE_MODEL, constructor_of, defaults_of, import_target, names_a_class
from wmlab.config.files import GROUPS
from wmlab.config.grid import Point
from wmlab.config.loader import REQUIRED, ConfigLoader
from wmlab.config.overrides import REMOVED
from wmlab.config.parts import RunSettings
from wmlab.config.routing import IgnoredKeys, does_not_apply, route_keys
from wmlab.config.several_tasks import add_listed_tasks
from wmlab.core.errors import SettingError, suggest
from wmlab.store import sources
from wmlab.store.jobs import PARTS, TARGET, Config, flattened, is_object_node

_NEEDS_RESOLVING = re.compile(r"\$\{|\?\?\?")  # an interpolation, or the mark of a required value


class Draft(NamedTuple):
    """A job whose config is complete, but whose parts have not been built or validated."""

    point: Point
    config: Config
    choices: dict[str, str]  # the option of each group, or the name of the class or object in its place
    code: sources.Digests  # the digests of the user's files that the job runs
    origins: dict[str, str]  # by key, the file that set it, or "" if the command did
    ignored: IgnoredKeys  # the keys that this job has no place for
    hydra: Config  # what `${hydra:…}` refers to


class Resolver:
    """The maker of a sweep's drafts, which keeps what they share: the user's imports and the interpolations' cache.

    Args:
        loader: The loader of the files, from which a set of several tasks takes each task's keys.
        stored_choices: The options of a stored job that the sweep starts from, whose config itself names none.
    """

    def __init__(self, loader: ConfigLoader, stored_choices: dict[str, str]) -> None:
        self._loader = loader
        self._stored_choices = stored_choices
        self._files_by_name: dict[str, sources.Digests] = {}
        self._interpolation_cache: dict[str, Any] = {}  # shared, so that `${now:…}` is one moment for all jobs

    def draft(self, point: Point, hydra: Config) -> Draft:
        """Return the draft of the job at one point of the grid. `hydra` holds what `${hydra:job.…}` refers to."""
        composed = point.composed
        _require_mappings(composed.config)
        objects = {group: node for group, node in point.groups.items() if is_object_node(node)}
        object_nodes = {group: composed.config.get(group, {}) | node for group, node in objects.items()}
        config = copy.deepcopy(composed.config | object_nodes)
        ignored = _apply_values(config, point)
        ignored |= add_listed_tasks(config, point, self._loader)
        if isinstance(config.get("train"), dict) and "callbacks" in config["train"]:
            config["train"]["callbacks"] = by_name(config["train"]["callbacks"])
        choices = self._choices_of(point, objects, config)
        code: sources.Digests = {}
        for key, dotted_name in _code_references(config):
            code |= self._import_user_code(key, dotted_name)
        ignored |= route_keys(config, choices)
        if "gating" not in config:
            choices.pop("gating", None)
            if point.groups.get("gating"):
                ignored["gating"] = SettingError("gating", f"{does_not_apply(choices)} Only model=rnn has one.")
        config = defaults_of(RunSettings) | _with_defaults(config)
        hydra_nodes = [hydra, composed.hydra["launcher"], composed.hydra["sweep"], composed.hydra["run"]]
        _require_known_root_keys(config, hydra_nodes)
        hydra = hydra | {"runtime": {"cwd": str(Path.cwd()), "choices": choices}}
        origins = composed.origins | point.files
        config = self.interpolated(config, hydra)
        _fit_suggested_curriculum(config, origins)
        return Draft(point, config, choices, code, origins, ignored, hydra)

    def interpolated(self, config: Config, hydra: Config, only: str | None = None) -> Any:
        """Return the config, or the value of its key `only`, with interpolations resolved. Raise if a `???` is left."""
        wanted = config[only] if only else config
        if not _NEEDS_RESOLVING.search(repr(wanted)):  # OmegaConf is slow, and most configs can do without it
            return wanted
        try:
            root = OmegaConf.create(_with_hydra_paths(config | {"hydra": hydra}))
            OmegaConf.set_cache(root, self._interpolation_cache or OmegaConf.get_cache(root))
            keys = [only] if only else list(config)
            values = {key: OmegaConf.select(root, key, throw_on_missing=True) for key in keys}
            for key, value in values.items():
                if OmegaConf.is_config(value):
                    values[key] = OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        except OmegaConfBaseException as error:
            raise SettingError(str(error.full_key), str(error).splitlines()[0]) from None
        self._interpolation_cache = OmegaConf.get_cache(root)
        return values[only] if only else values

    def _choices_of(self, point: Point, objects: dict[str, Config], config: Config) -> dict[str, str]:
        """Return the option of each group, and raise unless the job has a task, a model and a protocol.

        A part that comes from no option's file goes by the name of its class.
        """
        object_names = {group: node["name"] for group, node in objects.items()}
        all_choices = self._stored_choices | point.composed.choices | object_names
        choices = {group: option for group, option in all_choices.items() if not group.startswith("hydra/")}
        for part in ("task", "model", "protocol"):
            node = config.get(part, {})
            if not (is_object_node(node) or names_a_class(node)):
                raise SettingError(
                    part, f"needs a {TARGET}, which names its class. A task's file lists /model and /protocol."
                )
            choices.setdefault(part, str(node.get(TARGET)).rpartition(".")[2])
        return choices

    def _import_user_code(self, key: str, dotted_name: str) -> sources.Digests:
        """Return the digests of the user's files behind a dotted name. A `_target_` is imported afresh from them."""
        if dotted_name not in self._files_by_name:
            files = sources.user_files([dotted_name])
            if key.endswith(TARGET):
                with sources.importing_afresh(files):
                    import_target(key.removesuffix(f".{TARGET}"), dotted_name)
            self._files_by_name[dotted_name] = files
        return self._files_by_name[dotted_name]


def _require_mappings(config: Config) -> None:
    """Raise if a file gives a group, or `about`, a single value, as in `model: rnn`."""
    for group in GROUPS:
        if not isinstance(config.get(group, {}), dict):
            raise SettingError(group, f"is a group. In the file's defaults, write: override /{group}: {config[group]}")
    if not isinstance(config.get("about", {}), dict):
        raise SettingError("about", "must be a mapping, with a `title`.")


def _apply_values(config: Config, point: Point) -> IgnoredKeys:
    """Set a point's values in the config, in place, and return the keys that were to be removed but were not there."""
    ignored: IgnoredKeys = {}
    values = dict.fromkeys(point.composed.required, REQUIRED) | point.values
    for key, value in values.items():
        parent, name = _parent_node(config, key)
        if value is not REMOVED:
            parent[name] = copy.deepcopy(value)
        elif name in parent:
            del parent[name]
        elif key not in point.composed.grid:
            ignored[key] = SettingError(key, "is set in no file, so there is nothing to remove.")
    return ignored


def _fit_suggested_curriculum(config: Config, origins: dict[str, str]) -> None:
    """Make a rising curriculum that a task's file suggests end at the task's level, in place, as that may be swept."""
    curriculum = config["protocol"].get("curriculum")
    if not (isinstance(curriculum, dict) and len(curriculum) == 1):
        return
    ((name, levels),) = curriculum.items()
    last_level = config["task"].get(name)
    is_suggested = origins.get(f"protocol.curriculum.{name}", "").startswith("task/")
    is_mixed = f"protocol.train_on.{name}" in origins
    are_numbers = isinstance(levels, list) and all(isinstance(level, int | float) for level in [*levels, last_level])
    if is_suggested and not is_mixed and are_numbers and levels == sorted(levels):
        curriculum[name] = [*(level for level in levels if level < last_level), last_level]


def _parent_node(config: Config, key: str) -> tuple[Config, str]:
    """Return the mapping that holds a dotted key, creating it if need be, and the key's last word."""
    *path, name = key.split(".")
    node = config
    for step in path:
        node = node.setdefault(step, {})
        if not isinstance(node, dict):
            raise SettingError(key, f"`{step}` is a single value, with no keys.")
    return node, name


def _code_references(config: Config) -> Iterator[tuple[str, str]]:
    """Yield a key and a dotted name for each class that a job names, and each module that its objects refer to."""
    for part in PARTS:
        node = config.get(part)
        if not isinstance(node, dict):
            continue
        callbacks = node.get("callbacks", {}).values() if part == "train" else ()
        for object_node in filter(is_object_node, (node, *node.values(), *callbacks)):
            for module in object_node["modules"]:
                yield part, module
        for key, value in flattened(node, f"{part}.").items():
            if key.endswith(TARGET):
                yield key, str(value)


def _with_defaults(node: Any) -> Any:
    """Return a config with its classes' defaults filled in, so that an interpolation can refer to any key."""
    if not isinstance(node, dict):
        return node
    filled = {TARGET: node[TARGET]} if TARGET in node else {}  # the class stays the first key
    if target := constructor_of(node):
        defaults = defaults_of(target)
        filled |= {name: copy.deepcopy(value) for name, value in defaults.items() if name not in FOR_THE_MODEL}
    return filled | {name: _with_defaults(child) for name, child in node.items()}


def _require_known_root_keys(config: Config, hydra_nodes: list[Config]) -> None:
    """Raise for a root key that is not wmlab's, unless an interpolation in the config or Hydra's nodes refers to it."""
    known_keys = [*PARTS, *defaults_of(RunSettings), "tracking", "about"]
    text = repr(config) + repr(hydra_nodes)
    for key in config:
        if key in known_keys or key == "hydra":
            continue
        is_referred_to = re.search(rf"\$\{{\s*(oc\.select:)?\.*{re.escape(str(key))}\b", text)
        if not is_referred_to:
            raise SettingError(key, f"no such key. {suggest(str(key), [*known_keys, 'launcher', 'experiment'])}")


def _with_hydra_paths(node: Any) -> Any:
    """Rewrite each `${hydra:…}`, which needs a running Hydra job, to refer to the config's own node `hydra`."""
    if isinstance(node, dict):
        return {key: _with_hydra_paths(child) for key, child in node.items()}
    if isinstance(node, list):
        return [_with_hydra_paths(child) for child in node]
    return node.replace("${hydra:", "${hydra.") if isinstance(node, str) else node
