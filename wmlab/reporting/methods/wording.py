"""Describes a job's parts from its stored config, in the words that each part's package has for it.

The packages `tasks`, `models` and `protocols` each have a file `methods.yaml`, with an entry for each class:

    sentences   Each has a start, `says`, and perhaps details, `with`. These are Jinja templates over the part's
                settings. A template is left out if it gives no text, or needs a setting that had no effect.
    silent      The settings that need no words, or that the paragraph states from the tables.
    libraries   The packages whose versions matter.

A template may also use `members`, which has the columns of that table, `setting(DOTTED_KEY)`, `task_class`, and
`is_built_in`, which is true if neither the task nor the model is a user's.

A setting that no template states is listed by its key, as are all settings of a part that has no entry. So a part
without words of its own is described plainly, and no setting is lost. Templates come only from wmlab's own files.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import jinja2
import jinja2.meta
import pandas as pd
import yaml

from wmlab.analysis.conditions import Condition
from wmlab.analysis.words import series
from wmlab.core.locations import PACKAGE
from wmlab.reporting.methods.statements import Clause, Statement, counted, uncapitalised, value_text
from wmlab.store.config_nodes import CALLBACKS
from wmlab.store.identity import task_names
from wmlab.store.jobs import OBJECT_KEYS, TARGET, Config, JobResult, flattened, is_object_node

_PACKAGES = ("tasks", "models", "protocols")
_NOUNS = {"task": "task", "model": "model", "gating": "cell", "protocol": "protocol", "train": "training"}
_MIXED_LEVELS = "protocol.train_on"


@dataclass(frozen=True)
class PartWording:
    """One class's entry in a file `methods.yaml`."""

    sentences: list[dict[str, Any]]
    silent: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)


def describe_part(condition: Condition, key: str, omitting: Collection[str] = ()) -> list[Statement]:
    """Describe one of a condition's parts, such as its `task`, and then any parts within that.

    `omitting` has the names of settings that are not to be stated, such as those that a fit has left free.
    """
    job = _with_objects_spelled_out(condition.jobs[0])
    node = _node_at(job, key)
    if not isinstance(node, dict):
        return []
    settings = {name: value for name, value in _effective_settings(job, key, node).items() if name not in omitting}
    if key == "train":
        settings |= {f"callbacks.{name}": callback for name, callback in settings.pop("callbacks", {}).items()}
    inner_parts = [name for name, value in settings.items() if _is_part(value)]
    settings = {name: value for name, value in settings.items() if name not in inner_parts}

    wording = _wordings().get(node.get(TARGET, ""))
    statements = list(_worded(wording, job, condition.members, key, settings)) if wording else []
    stated = {name for statement in statements for name in _keys_in(statement)}
    silent = wording.silent if wording else []
    others = {
        f"{key}.{name}": Clause(value_text({name: value}), frozenset([f"{key}.{name}"]))
        for name, value in settings.items()
        if f"{key}.{name}" not in stated and name not in silent and value != {}
    }
    if not wording:
        start = _plain_start(job, key, node)
        if key == "model" and condition.has_numbers("members", "parameters"):
            others["parameters"] = Clause(spread_text(condition.members["parameters"], "parameter"))
        statements = [Statement((key, start), Clause(start), dict(others.items()))]
    elif others:
        start = f"The {_NOUNS.get(key, 'part')} had further settings"
        statements.append(Statement((key, start), Clause(start), dict(others.items())))

    for name in inner_parts:
        inner = describe_part(condition, f"{key}.{name}")
        statements += [_about(name, statement) for statement in inner] if name in task_names(job) else inner
    return statements


def libraries_of(job: JobResult) -> list[str]:
    """Return the packages that the job's parts name as mattering to them."""
    targets = [value for key, value in flattened(_with_objects_spelled_out(job).config).items() if key.endswith(TARGET)]
    return [name for target in targets if target in _wordings() for name in _wordings()[target].libraries]


def spread_text(values: pd.Series, noun: str) -> str:
    """Write a column of counts as its one value, or else as its median and range."""
    if values.min() == values.max():
        return counted(values.min(), noun)
    extremes = f"{value_text(values.min())} to {value_text(values.max())}"
    return f"a median of {counted(values.median(), noun)} (range {extremes})"


def _mixed_settings(train_on: Config) -> str:
    """List the settings of which several levels were trained on."""
    names = [name for name, levels in flattened(train_on).items() if len(levels) > 1]
    return series(name.replace("_", " ").replace(".", " ") for name in names)


@cache
def _wordings() -> dict[str, PartWording]:
    texts = [(PACKAGE / package / "methods.yaml").read_text(encoding="utf-8") for package in _PACKAGES]
    return {target: PartWording(**entry) for text in texts for target, entry in yaml.safe_load(text).items()}


@cache
def _template(text: str) -> tuple[jinja2.Template, set[str]]:
    """Compile a template, and return it with the names that it uses."""
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, finalize=value_text)
    environment.filters |= {
        "count": counted,
        "spread": spread_text,
        "all": lambda values: series(map(value_text, values)),
        "mixed": _mixed_settings,
    }
    return environment.from_string(text), jinja2.meta.find_undeclared_variables(environment.parse(text))


def _worded(
    wording: PartWording, job: JobResult, members: pd.DataFrame, key: str, settings: Config
) -> Iterator[Statement]:
    """Fill in the sentences of a part's entry."""
    context = settings | {
        "members": {name: column for name, column in members.items() if column.notna().any()},
        "is_built_in": all(job.configured(f"{part}.{TARGET}") in _wordings() for part in ("task", "model")),
        "setting": lambda dotted_key: job.configured(dotted_key) if _had_effect(job, dotted_key) else None,
        "task_class": str(job.configured(f"task.{TARGET}")).rpartition(".")[2],
    }

    def filled(text: str) -> Clause:
        template, names = _template(text)
        try:
            words = template.render(context).split()
        except jinja2.UndefinedError:
            return Clause("")
        return Clause(" ".join(words), frozenset(f"{key}.{name}" for name in names))

    for sentence in wording.sentences:
        start = filled(sentence["says"])
        details = dict(enumerate(map(filled, sentence.get("with", ())))) if start.text else {}
        yield Statement((key, sentence["says"]), start, dict(details.items()))


def _with_objects_spelled_out(job: JobResult) -> JobResult:
    """Return the job with the settings of wmlab's parts that were passed as objects, as if files had named them."""
    nodes = job.description.object_settings
    return replace(job, config=job.config | nodes) if nodes else job


def _keys_in(statement: Statement) -> set[str]:
    return {key for clause in (statement.start, *statement.details.values()) for key in clause.keys}


def _node_at(job: JobResult, key: str) -> Any:
    node: Any = job.config
    for name in key.split("."):
        node = node.get(name) if isinstance(node, dict) else None
    return node


def _is_part(node: Any) -> bool:
    return isinstance(node, dict) and (TARGET in node or is_object_node(node))


def _had_effect(job: JobResult, key: str) -> bool:
    return key not in job.unused and key not in job.description.idle_keys


def _effective_settings(job: JobResult, key: str, node: Config) -> Config:
    """Return the settings of a part that had an effect. A task's setting that was mixed has the list of its levels."""
    if is_object_node(node):
        node = node["attributes"] | {name: value for name, value in node.items() if name not in OBJECT_KEYS}
    settings = {}
    for name, value in node.items():
        if name == TARGET or not _had_effect(job, f"{key}.{name}"):
            continue
        if isinstance(value, dict) and not _is_part(value):
            value = {entry: item for entry, item in value.items() if _had_effect(job, f"{key}.{name}.{entry}")}
        settings[name] = value
    if key.startswith("task"):
        mixed_levels = _node_at(job, _MIXED_LEVELS + key.removeprefix("task")) or {}
        for name, levels in mixed_levels.items():
            if isinstance(levels, list):
                settings[name] = levels if len(levels) > 1 else levels[0]
    return settings


def _plain_start(job: JobResult, key: str, node: Config) -> str:
    """Start the sentence on a part that has no entry: with its own words if it has any, or else with its name."""
    if own_words := job.description.methods_texts.get(key):
        return " ".join(own_words.split()).removesuffix(".")
    class_name = node["name"] if is_object_node(node) else node.get(TARGET, job.choices.get(key, "unnamed"))
    if key.startswith(CALLBACKS):
        return f"Training used the callback {class_name}"
    is_among_tasks = key.removeprefix("task.") in task_names(job)
    return f"The {'task' if is_among_tasks else _NOUNS.get(key, f'part {key}')} was {class_name}"


def _about(task_name: str, statement: Statement) -> Statement:
    """Make a statement say which of several tasks it is about."""
    text = statement.start.text
    if not text:
        return statement
    return replace(statement, start=statement.start._replace(text=f"In {task_name}, {uncapitalised(text)}"))
