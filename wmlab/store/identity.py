"""The one definition of a condition: the resolved settings and the code that ran.

The functions that return text let jobs be compared and grouped: equal text means equal in that respect.
"""

import json
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, TypeVar

from wmlab.core.sequences import level_while_probing
from wmlab.store.jobs import TARGET, JobConfig, JobResult, Labels, is_object_node

AnyJob = TypeVar("AnyJob", bound=JobConfig)
Item = TypeVar("Item")

# These keys say which of a condition's members are run, and how. They are no part of the condition.
MEMBER_SELECTION_KEYS = ("seed", "seeds", "first_member", "shards", "shard", "threads", "checkpoint_seconds")
MULTI_TASK = "wmlab.tasks.sequences.multi.MultiTask"  # the class of a job's task, if that is several
_PROTOCOL_KEYS_OF_THE_TEST = (TARGET, "split", "max_steps")  # these change what a member must do


def identity(job: JobConfig, ignoring: Collection[str] = ()) -> str:
    """Return text that is equal for two jobs exactly if they are of the same condition.

    The keys in `ignoring`, and all keys below them, are left out of the comparison. Experiments are reported apart,
    so each has conditions of its own.
    """
    ignored_prefixes = tuple(f"{key}." for key in ignoring)
    settings = {key: value for key, value in job.settings.items() if not f"{key}.".startswith(ignored_prefixes)}
    factors = job.cohort.factors if job.cohort else {}
    return canonical([job.labels.get("experiment"), settings | factors, job.code])


def identity_of_training(job: JobResult) -> str:
    """Return text that is equal for two jobs whose members were trained in the same way.

    With the same seed, such jobs hold the same members, however these were tested and whichever backend or device
    computed them.
    """
    return identity(job, ignoring=("backend", "device", *job.description.test_keys))


def identity_of_test(job: JobConfig, probe: str = "", metric: str = "") -> str:
    """Return text that is equal for two jobs that were tested on the same task.

    With `probe`, the name of a task key, compare the task as it was while that key was probed. Otherwise compare the
    task as it was in training. Of several tasks in one network, compare the one whose name the `metric` starts with.
    """
    task = dict(job.config.get("task", {}))
    protocol = job.config.get("protocol", {})
    mixed_levels = protocol.get("train_on", {})
    if names := [name for name in task_names(job) if metric.startswith(f"{name}_")]:
        name = max(names, key=len)
        task, mixed_levels = dict(task[name]), mixed_levels.get(name, {})
    elif task_names(job):
        task, mixed_levels = task | {"train_on": mixed_levels}, {}
    if is_object_node(task):
        task = {"state": task["state"]}
    for name, levels in mixed_levels.items():
        if probe:
            task[name] = level_while_probing(task.get(name), levels)
        else:
            task[name] = levels if len(levels) > 1 else levels[0]
    task.pop(probe, None)
    task_module = task.get(TARGET, "").rpartition(".")[0]
    task_file = task_module.replace(".", "/") + ".py"
    digests = [job.code.get(task_file), job.code.get("data")]
    return canonical([task, digests, [protocol.get(key) for key in _PROTOCOL_KEYS_OF_THE_TEST]])


def task_names(job: JobConfig) -> list[str]:
    """Return the names of a job's tasks if it trains one network on several, and otherwise none."""
    task = job.config.get("task", {})
    return task["tasks"] if task.get(TARGET) == MULTI_TASK else []


def canonical(value: Any) -> str:
    """Return JSON text that is equal for equal values, such as 1 and 1.0, or two mappings in different orders."""
    with_whole_numbers = json.loads(json.dumps(value), parse_float=_as_int_if_whole)
    return json.dumps(with_whole_numbers, sort_keys=True)


def _as_int_if_whole(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() else number


def condition_labels(job: JobConfig) -> Labels:
    """Return the labels that name a job's condition, which are all but those of `MEMBER_SELECTION_KEYS`."""
    return without_mechanics(job.labels)


def without_mechanics(labels: Labels) -> Labels:
    """Return the labels without those that only say which members are run, and how."""
    return {key: value for key, value in labels.items() if key not in MEMBER_SELECTION_KEYS}


def by_condition(jobs: Iterable[AnyJob]) -> list[list[AnyJob]]:
    """Group labelled jobs by their condition."""
    return grouped(jobs, lambda job: canonical(condition_labels(job)))


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Group the items that have the same `key`. Groups and items stay in their order of appearance."""
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
