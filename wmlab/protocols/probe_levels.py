"""Making probes from the levels that a job asks for, and checking that those levels differ."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from wmlab.core.authorship import is_built_in
from wmlab.core.errors import SettingError
from wmlab.core.networks import Intervention
from wmlab.core.sequences import SequenceTask, level_while_probing
from wmlab.protocols.idle_keys import find_indistinguishable
from wmlab.protocols.levels import Mixture, task_at_levels
from wmlab.protocols.probes import Probe

TRAIN_ON_KEY = "protocol.train_on"
MixedLevels = Mapping[str, Sequence[Any]]  # the levels that are mixed in training, by the task's field


class ProbeRequest(NamedTuple):
    """The levels at which one of the job's keys asks for probes."""

    key: str  # such as `protocol.strengths`
    name: str  # the task's field, such as `strength`, or the kind of intervention
    levels: Sequence[float]


def field_probes(task: Any, requests: Sequence[ProbeRequest], train_on: MixedLevels) -> list[Probe]:
    """Return a probe for each level of a task's field that is asked for, unless that field has no effect.

    A level that two keys ask for is probed once.
    """
    idle_fields = fields_without_effect(task, train_on)
    asking_keys: dict[tuple[str, float], str] = {}
    for key, name, levels in requests:
        if name not in idle_fields:
            asking_keys |= {(name, level): key for level in levels}
    resting_levels = _resting_levels(task, train_on)
    probes = []
    for (name, level), key in asking_keys.items():
        task_at_level = task_at_levels(task, key, resting_levels | {name: level})
        if name not in train_on and getattr(task, name) is None:
            raise SettingError(
                key, f"task.{name} is null, so there is no trained level to probe from. Give task.{name} a value."
            )
        trained_levels = train_on.get(name) or [getattr(task, name)]
        probes.append(Probe(key, name, level, trained_levels, task_at_level))
    return probes


def intervention_probes(task: Any, requests: Sequence[ProbeRequest], train_on: MixedLevels) -> list[Probe]:
    """Return a probe for each level of state noise or lesion that is asked for. Training had level 0 of both."""
    resting_task = task_at_levels(task, TRAIN_ON_KEY, _resting_levels(task, train_on)) if train_on else task
    return [
        Probe(key, name, level, [0], resting_task, Intervention(**{name: level}))
        for key, name, levels in requests
        for level in levels
    ]


def fields_without_effect(task: Any, train_on: MixedLevels) -> dict[str, str]:
    """Return the fields that a built-in task knows to have no effect at its settings, each with the reason.

    A task's file may suggest probes of such a field. They are left out.
    """
    if not (is_built_in(task) and hasattr(task, "fields_without_effect")):
        return {}
    return task_at_levels(task, TRAIN_ON_KEY, _resting_levels(task, train_on)).fields_without_effect()


def require_levels_to_differ(task: SequenceTask, train_on: MixedLevels, mixture: Mixture, probes: list[Probe]) -> None:
    """Refuse two levels of a field that give the same trials and scores, as the flat curve would mislead."""
    for name, levels in train_on.items():
        tasks_by_level = {level: mixture.tasks_at(name, level) for level in levels}
        _require_effect(f"{TRAIN_ON_KEY}.{name}", name, tasks_by_level, is_trained_on=True)
    resting_levels = _resting_levels(task, train_on)
    probed_fields = dict.fromkeys((probe.key, probe.name) for probe in probes if not probe.intervention)
    for key, name in probed_fields:
        tasks_by_level = {probe.level: [probe.task] for probe in probes if probe.name == name}
        trained_level = resting_levels.get(name, getattr(task, name))
        tasks_by_level.setdefault(trained_level, [task_at_levels(task, key, resting_levels)])
        _require_effect(key, name, tasks_by_level, is_trained_on=False)


def _resting_levels(task: Any, train_on: MixedLevels) -> dict[str, Any]:
    """Return the level at which each field that was mixed in training stays while something else is probed."""
    return {name: level_while_probing(getattr(task, name), levels) for name, levels in train_on.items()}


def _require_effect(key: str, name: str, tasks_by_level: dict[Any, list[SequenceTask]], is_trained_on: bool) -> None:
    """Refuse the field `name` if two of its levels give the same trials and scores."""
    if alike := find_indistinguishable(list(tasks_by_level), lambda level: tasks_by_level[level], is_trained_on):
        raise SettingError(
            key,
            f"task.{name}={alike[0]} and task.{name}={alike[1]} give the same trials and scores, so the result would "
            f"look like no effect. Make the task use `{name}`, or leave out one of these levels.",
        )
