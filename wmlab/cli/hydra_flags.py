"""The flags with which any Hydra program shows its config: --cfg, --info, and --help for a job's keys."""

from collections.abc import Iterator, Sequence
from typing import Any

from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher

from wmlab.cli.printing import say, show_table
from wmlab.config.files import as_yaml
from wmlab.config.meanings import key_meanings
from wmlab.config.parts import assemble
from wmlab.config.planner import Planner
from wmlab.core.errors import SettingError
from wmlab.store.jobs import TARGET, as_label, as_text, flattened

_KEY_COLUMNS = ["key", "value", "meaning"]


def print_config(planner: Planner, overrides: Sequence[str], which: str, package: str | None) -> None:
    """Print each job's resolved config as YAML, without fetching any data.

    `which` is `job`, `hydra` or `all`, and `package` picks one key.
    """
    plan, output = planner.plan(overrides, fetch_data=False)
    jobs = [job for job in plan.jobs if job.first_member == 0 or job.config["shard"]]  # a population's shards are alike
    sweep_settings = {"sweep": {"dir": output and str(output)}, "launcher": plan.launcher}
    hydra_nodes = [{"hydra": sweep_settings | {"runtime": {"choices": job.choices}}} for job in jobs]
    documents: list[Any]
    if which == "job":
        documents = [job.config for job in jobs]
    elif which == "hydra":
        documents = hydra_nodes[:1]
    else:
        documents = [node | job.config for node, job in zip(hydra_nodes, jobs, strict=True)]
    if package and package != "_global_":
        documents = [_value_at(package, document) for document in documents]
    print("---\n".join(map(_as_document, documents)), end="")


def print_info(planner: Planner, overrides: Sequence[str], which: str) -> None:
    """Print how the first job's config was composed."""
    composed = planner.drafts(planner.axes(overrides))[0].point.composed
    files = planner.loader.files
    if which in ("all", "plugins"):
        show_table(["Installed launchers"], [[kind.__name__] for kind in Plugins.instance().discover(Launcher)])
    if which in ("all", "searchpath"):
        show_table(["Config search path"], [[folder] for folder in files.folders])
    if which in ("all", "defaults", "defaults-tree"):
        show_table(["Defaults list: later files win", "file"], [(name, files.paths[name]) for name in composed.files])
    if which in ("all", "config"):
        print_config(planner, overrides, "all", None)


def print_keys(planner: Planner, overrides: Sequence[str]) -> None:
    """Print the first job's keys and values. A key's meaning is its comment in its class."""
    draft = planner.drafts(planner.axes(overrides))[0]
    parts = assemble(draft.config)
    files = planner.loader.files
    for key, part in parts.built.items():
        if key in draft.choices:
            option = f"{key}/{draft.choices[key]}"
            description = files.description(option) if option in files.paths else ""
            say(f"{key}={draft.choices[key]}: {description}")
        else:
            say(key)
        show_table(_KEY_COLUMNS, _key_rows(f"{key}.", part, parts.config[key]))
    say("The run")
    run_settings = {name: parts.config[name] for name in vars(parts.run)}
    show_table(_KEY_COLUMNS, _key_rows("", parts.run, run_settings))


def _value_at(dotted_key: str, node: Any) -> Any:
    for name in dotted_key.split("."):
        if not isinstance(node, dict) or name not in node:
            raise SettingError("--package", f"there is no {dotted_key}. Leave it out to see all keys.")
        node = node[name]
    return node


def _as_document(value: Any) -> str:
    return as_yaml(value) if isinstance(value, dict | list) else f"{as_text(value)}\n"


def _key_rows(prefix: str, part: Any, node: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yield the key, value and meaning of each setting of a part, and of the parts within it."""
    meanings = key_meanings(getattr(part, "declaring", type(part)))
    for name, value in node.items():
        if name == TARGET:
            continue
        key = prefix + name
        if isinstance(value, dict) and TARGET in value:
            yield from _key_rows(f"{key}.", getattr(part, name, None), value)
            continue
        leaves = flattened(value, f"{key}.") if isinstance(value, dict) and value else {key: value}
        for leaf_key, leaf_value in leaves.items():
            yield leaf_key, as_text(as_label(leaf_value)), meanings.get(name, "")
