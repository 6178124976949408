"""The tables of keys.md."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any

import options
from markup import fence, link, listed, paragraphs, table
from options import FILES, Key

from wmlab.store.jobs import as_label, as_text, flattened

_DIGITS = 3  # to which a default such as 1/3 is rounded
_SHORTEST_ROUNDED = 12  # characters


def overview() -> str:
    """Return the table of the models and protocols that go with each task. Tasks that agree in both share a row."""
    tasks_by_row: dict[tuple[str, ...], list[str]] = {}
    for task in FILES.options("task"):
        tasks_by_row.setdefault((*_model_cells(task), _protocols_cell(task)), []).append(task)
    rows = [(_links("task", tasks), *row) for row, tasks in tasks_by_row.items()]
    return table(["Task", "Default model", "All models", "Protocols"], rows)


def supervised_networks() -> str:
    """Return the supervised networks as a list in a sentence."""
    return listed(link(f"model={model}", model) for model in options.supervised_networks())


def group(name: str, order: str) -> str:
    """Return a section for each option of a group: first those that `order` names, and then any others.

    A key that an earlier option inherits from the same class, with the same meaning, is explained only once.
    """
    first_options = order.split()
    explained_by: dict[Key, str] = {}
    sections = []
    for option in [*first_options, *(option for option in FILES.options(name) if option not in first_options)]:
        heading = f"{name}={option}"
        keys_by_owner: dict[str, list[Key]] = {}
        for key in options.keys_of_option(name, option):
            owner = explained_by.setdefault(key._replace(default=None), heading)
            keys_by_owner.setdefault(owner, []).append(key)
        sections += [
            f"### `{heading}`",
            FILES.description(f"{name}/{option}"),
            *_key_blocks(heading, keys_by_owner),
            _other_defaults(name, option),
        ]
    return paragraphs(*sections)


def keys(prefix: str, class_name: str, **file_values: Any) -> str:
    """Return the table of a class of settings that no option's file names. `file_values` replace its defaults."""
    return _key_table(options.keys_of_class(prefix, resolve_name(class_name), file_values))


def option_table(group: str) -> str:
    """Return a table that describes each option of a group."""
    rows = [(f"`{group}={option}`", FILES.description(f"{group}/{option}")) for option in FILES.options(group)]
    return table(["Option", "Meaning"], rows)


def launchers() -> str:
    """Return a section for each launcher, with the keys that its file sets and the comments beside them."""
    sections = []
    for option in FILES.options("launcher"):
        name = f"launcher/{option}"
        lines = FILES.paths[name].read_text(encoding="utf-8").splitlines()
        comments = {line.split(":")[0].strip(): line.partition("  # ")[2] for line in lines}
        settings = flattened(FILES.content(name)["hydra"], "hydra.")
        rows = [(f"`{key}`", f"`{_text(value)}`", comments[key.split(".")[-1]]) for key, value in settings.items()]
        sections += [f"### `launcher={option}`", FILES.description(name), table(["Key", "Default", "Meaning"], rows)]
    return paragraphs(*sections)


def _model_cells(task: str) -> tuple[str, str]:
    """Return a task's default model, and all its models. The supervised networks are named as one."""
    default = _links("model", [options.chosen_options("task", task)["model"]])
    models = options.models_of_task(task)
    networks = options.supervised_networks()
    if not set(networks) <= set(models):
        return default, _links("model", models)
    others = _links("model", [model for model in models if model not in networks])
    return default, ", ".join(filter(None, ["any supervised network", others]))


def _protocols_cell(task: str) -> str:
    """List a task's default protocol, and the others of its class."""
    default = options.chosen_options("task", task)["protocol"]
    default_class = options.class_of("protocol", default)
    others = [name for name in FILES.options("protocol") if options.class_of("protocol", name) is default_class]
    return _links("protocol", dict.fromkeys([default, *others]))


def _links(group: str, names: Iterable[str]) -> str:
    return ", ".join(link(f"{group}={name}", name) for name in names)


def _key_table(keys: Iterable[Key]) -> str:
    rows = [(f"`{key.name}`", f"`{_text(key.default)}`", key.values, key.meaning) for key in keys]
    return table(["Key", "Default", "Values", "Meaning"], rows)


def _key_blocks(heading: str, keys_by_owner: dict[str, list[Key]]) -> list[str]:
    """Return a table of the keys that an option explains, and a line for those that each other option explains."""
    if not keys_by_owner:
        return ["It has no keys."]
    blocks = [_key_table(keys_by_owner.get(heading, []))]
    for owner, shared_keys in keys_by_owner.items():
        if owner != heading:
            defaults = listed(f"`{key.name}={_text(key.default)}`" for key in shared_keys)
            also = "also " if any(blocks) else ""
            sharing = f"`{heading}` {also}has keys that are explained under {link(owner)}."
            blocks.append(f"{sharing} Here their defaults are {defaults}.")
    return blocks


def _other_defaults(group: str, option: str) -> str:
    """Return the defaults that an option's file sets for other groups, as a block of overrides."""
    settings = options.chosen_options(group, option) | options.other_settings(group, option)
    if not settings:
        return ""
    lines = [f"{key}={_text(value)}" for key, value in settings.items()]
    return paragraphs(f"Choosing this {group} also sets these defaults:", fence("text", "\n".join(lines)))


def _text(value: Any) -> str:
    """Return a value as it is written on the command line. A long fraction is cut short."""
    text = as_text(as_label(value))
    if isinstance(value, float) and len(text) >= _SHORTEST_ROUNDED:
        return f"{value:.{_DIGITS}g}…"
    return text or "''"
