"""Probes: tests of trained members at other levels of a task's field, or with their units disturbed."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from wmlab.core.networks import Answerers, Intervention, Networks
from wmlab.core.objectives import Objective
from wmlab.core.result import Columns, with_added_columns
from wmlab.core.scoring import Scores, score
from wmlab.core.sequences import SequenceTask, Shape, verified_sample
from wmlab.protocols.trial_sources import SourceMaker

_ACTIVITY_STEPS = 4000  # trials × steps on which a network's usual activity is measured, before it is disturbed
_FEWEST_ACTIVITY_TRIALS = 10


class Probe(NamedTuple):
    """One test of the trained members, at one level."""

    key: str  # the job's key that asked for the probe, such as `protocol.strengths`
    name: str  # the task's field, such as `strength`, or the kind of intervention
    level: float
    trained_levels: Sequence[Any]  # the levels that this field had in training, or none without training
    task: SequenceTask  # the task at this level
    intervention: Intervention | None = None


def run_probes(
    probes: Sequence[Probe], answerers: Answerers, objective: Objective, test_size: int, source_of: SourceMaker
) -> list[Columns]:
    """Test the members on `test_size` trials of each probe. Return each member's rows of the table `probe`."""
    if not probes:
        return []
    probe_scores = [_run_probe(probe, answerers, test_size, source_of) for probe in probes]
    main_scores = [scores.metrics[objective.score_name] for scores in probe_scores]
    level_columns = _level_columns(probes)
    rows_by_member: list[Columns] = []
    for row in range(len(answerers.population)):
        columns = level_columns | {objective.score_name: [by_member[row] for by_member in main_scores]}
        task_columns = {
            name: [scores.by_task[name][row] for scores in probe_scores] for name in probe_scores[0].by_task
        }
        rows_by_member.append(with_added_columns(columns, task_columns, "task"))
    return rows_by_member


def _run_probe(probe: Probe, answerers: Answerers, test_size: int, source_of: SourceMaker) -> Scores:
    """Return every member's scores on one probe."""
    population = answerers.population
    population.progress(None, f"probing {probe.name} = {probe.level:g}")
    source = source_of(partial(verified_sample, probe.task), population, "test")
    if probe.intervention and probe.level:
        count = max(_FEWEST_ACTIVITY_TRIALS, _ACTIVITY_STEPS // probe.task.steps)
        typical_trials = verified_sample(probe.task, population.shared_rng("activity"), count)
        answerers = cast(Networks, answerers).under(probe.intervention, typical_trials)
    return score(answerers, Shape.of(probe.task), source, test_size, task=probe.task)


def _level_columns(probes: Sequence[Probe]) -> dict[str, list[Any]]:
    """Return the columns of the table `probe` that say what was tested, which are the same for every member."""
    columns: dict[str, list[Any]] = {
        "probe": [probe.name for probe in probes],
        "level": [float(probe.level) for probe in probes],
    }
    if all(probe.trained_levels for probe in probes):
        columns["trained"] = [float(max(probe.trained_levels)) for probe in probes]
    columns["chance"] = [probe.task.chance for probe in probes]
    if any(len(probe.trained_levels) > 1 for probe in probes):
        columns["trained_from"] = [float(min(probe.trained_levels)) for probe in probes]
    return columns
