"""The labels that tell jobs apart, such as `gating=sub train.lr=0.1`.

`with_labels` gives two jobs the same labels exactly if they are of the same condition, as `identity` defines it.
Pooling, contrasts and MLflow then go by the labels.
"""

from collections.abc import Sequence
from dataclasses import replace

from wmlab.store.config_nodes import CALLBACKS
from wmlab.store.identity import (
    MEMBER_SELECTION_KEYS,
    AnyJob,
    canonical,
    condition_labels,
    grouped,
    identity,
    task_names,
    without_mechanics,
)
from wmlab.store.jobs import Config, JobConfig, Labels, describe, is_object_node

_LabelsById = dict[int, Labels]  # by the `id` of each job
_INPUT_DIGESTS = ("data", "init_from")  # of what a key points at, whose label usually explains a difference in them
_GROUP_OF_PART = {"task": "task", "model": "model", "train": "model", "gating": "gating", "protocol": "protocol"}
_CODE_DIGITS = 8  # how much of a file's digest a label shows
_STATE_DIGITS = 6  # how much of an object's digest its name shows


def with_labels(jobs: Sequence[AnyJob]) -> list[AnyJob]:
    """Label each job with its swept keys as they ran, and with whatever else differs between it and the others.

    Jobs are compared within a section of the report, which holds one task of one experiment.
    """
    jobs = with_objects_named(jobs)
    labels: _LabelsById = {}
    for experiment in grouped(jobs, lambda job: job.labels.get("experiment")):
        sections = grouped(experiment, lambda job: job.choices["task"])
        for section in sections:
            labels |= _labels_of_section(section, shows_task=len(sections) > 1)
    return _with_shared_labels([replace(job, labels=labels[id(job)]) for job in jobs])


def with_objects_named(jobs: Sequence[AnyJob]) -> list[AnyJob]:
    """Give each part that was passed as an object a name of its own, in the jobs' choices and labels."""
    nodes_by_state = {node["state"]: node for job in jobs for node in job.config.values() if is_object_node(node)}
    if not nodes_by_state:
        return list(jobs)
    names: dict[tuple[str, str], str] = {}
    for namesakes in grouped(nodes_by_state.values(), lambda node: node["name"]):
        for node, suffix in zip(namesakes, _distinguishing_suffixes(namesakes), strict=True):
            names[node["name"], node["state"]] = node["name"] + suffix
    return [_with_names(job, names) for job in jobs]


def _distinguishing_suffixes(nodes: Sequence[Config]) -> list[str]:
    """Return a suffix for each object of one class: the attributes that differ, or else a digest of its state."""
    if len(nodes) == 1:
        return [""]

    def differs(key: str) -> bool:
        return len({canonical(node["attributes"].get(key)) for node in nodes}) > 1

    keys = [key for key in nodes[0]["attributes"] if differs(key)]
    descriptions = [describe({key: node["attributes"].get(key) for key in keys}) for node in nodes]
    if len(set(descriptions)) == len(nodes):
        return [f"({description})" for description in descriptions]
    return [f"@{node['state'][:_STATE_DIGITS]}" for node in nodes]


def _with_names(job: AnyJob, names: dict[tuple[str, str], str]) -> AnyJob:
    """Return the job with its objects renamed. `names` holds each new name by the object's old name and state."""
    name_of_group = {
        group: names.get((node["name"], node["state"]), node["name"])
        for group, node in job.config.items()
        if is_object_node(node)
    }
    labels = {key: name_of_group.get(key, value) for key, value in job.labels.items()}
    return replace(job, choices=job.choices | name_of_group, labels=labels)


def _with_shared_labels(jobs: Sequence[AnyJob]) -> list[AnyJob]:
    """Give all jobs of a condition the labels of its first, as there can be two ways to ask for the same job."""
    labels_of_condition: dict[str, Labels] = {}
    relabelled = []
    for job in jobs:
        shared_labels = labels_of_condition.setdefault(identity(job), condition_labels(job))
        if shared_labels == condition_labels(job):
            relabelled.append(job)
        else:
            mechanics = {key: value for key, value in job.labels.items() if key in MEMBER_SELECTION_KEYS}
            relabelled.append(replace(job, labels=shared_labels | mechanics))
    return relabelled


def _labels_of_section(jobs: Sequence[JobConfig], shows_task: bool) -> _LabelsById:
    """Return the labels of the jobs of one section of the report."""
    setting_keys = dict.fromkeys(key for job in jobs for key in job.settings)
    jobs_by_setting = {key: _jobs_that_use(key, jobs) for key in setting_keys}
    labels: _LabelsById = {id(job): {} for job in jobs}
    for key in _keys_to_show(jobs, jobs_by_setting, shows_task):
        jobs_with_a_value = [job for job in jobs if key in job.labels or job.configured(key) is not None]
        for job in jobs_by_setting.get(key, jobs_with_a_value):
            labels[id(job)][key] = job.configured(key)
    differing_code = _code_that_differs(jobs, labels)
    for job in jobs:
        versions = [f"{name}@{job.code[name][:_CODE_DIGITS]}" for name in differing_code if name in job.code]
        if versions:
            labels[id(job)]["code"] = ",".join(versions)
    return labels


def _keys_to_show(
    jobs: Sequence[JobConfig], jobs_by_setting: dict[str, list[JobConfig]], shows_task: bool
) -> list[str]:
    """Return the keys of a section's labels, in order: the task, swept keys, groups, other settings and the seed."""
    keys = [key for job in jobs for key in job.labels if key != "code"]
    if shows_task and "task" not in keys:
        keys.insert(0, "task")
    for group in ("model", "gating", "protocol"):
        if len({job.choices[group] for job in jobs if group in job.choices}) > 1:
            keys.append(group)
    keys += [key for key, jobs_with_key in jobs_by_setting.items() if _needs_a_label(key, jobs_with_key)]
    if len({job.config["seed"] for job in jobs}) > 1:
        keys.append("seed")
    return list(dict.fromkeys(keys))


def _code_that_differs(jobs: Sequence[JobConfig], labels: _LabelsById) -> list[str]:
    """Return the entries of `code` that differ between the jobs.

    Data and initial weights count only if they differ between jobs that `labels` does not yet tell apart.
    """
    equally_labelled = grouped(jobs, lambda job: canonical(without_mechanics(labels[id(job)])))
    names = []
    for name in dict.fromkeys(name for job in jobs for name in job.code):
        comparisons = equally_labelled if name in _INPUT_DIGESTS else [jobs]
        if any(len({job.code[name] for job in compared if name in job.code}) > 1 for compared in comparisons):
            names.append(name)
    return names


def _jobs_that_use(key: str, jobs: Sequence[JobConfig]) -> list[JobConfig]:
    """Return the jobs to which a setting applies.

    An entry of a mapping, such as one probe, may be set in only some of them. So a job counts if it has the same
    option as a job that has the key. A key of a callback, or of one of several tasks, applies only to its own jobs.
    """
    options_with_key = {_option_for(key, job) for job in jobs if key in job.settings}
    part = key.partition(".")[0]
    with_option = [
        job
        for job in jobs
        if part in job.config and key not in job.unused and _option_for(key, job) in options_with_key
    ]
    if key.startswith(f"{CALLBACKS}."):
        return [job for job in with_option if key.split(".")[2] in job.callback_names]
    task_name = key.removeprefix("task.").removeprefix("protocol.train_on.").partition(".")[0]
    return [job for job in with_option if task_name in task_names(job)] or with_option


def _needs_a_label(key: str, jobs: Sequence[JobConfig]) -> bool:
    """Return whether a setting differs between the jobs in a way that the names of their options do not explain.

    The name of an option stands for what its file sets, and not for a value that was set over it.
    """
    is_overridden = key == CALLBACKS or any(key in job.explicit for job in jobs)
    comparisons = [jobs] if is_overridden else grouped(jobs, lambda job: _option_for(key, job))
    return any(len({canonical(job.settings.get(key)) for job in compared}) > 1 for compared in comparisons)


def _option_for(key: str, job: JobConfig) -> str | None:
    """Return the job's option in the group that a key belongs to, such as `rnn` for `train.lr`."""
    part = key.partition(".")[0]
    return job.choices.get(_GROUP_OF_PART.get(part, ""))
