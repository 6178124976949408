"""Finding settings of a sequence task that cannot be told apart, as happens when the task never uses a key."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from wmlab.core.objectives import LossAlone, objective_of
from wmlab.core.sequences import SequenceTask, Shape, verified_sample
from wmlab.protocols.repeatability import digest_of_trials, rehearsal_rng, sample_size
from wmlab.protocols.task_checks import score_random_answers

Setting = TypeVar("Setting")
_TRIAL_COUNTS = (10, 300, 10_000)  # a rare event may not show in a few trials
_MOST_DRAWN_VALUES = 10**7  # trials × steps × inputs, in one draw
_MOST_SCORED_VALUES = 10**5  # the same for trials that are scored, as a task's own scoring may be slow


def find_indistinguishable(
    settings: Sequence[Setting], tasks_of: Callable[[Setting], Sequence[SequenceTask]], is_trained_on: bool = True
) -> list[Setting]:
    """Return a group of settings whose tasks all give the same trials and scores, or [] if all can be told apart.

    The cheapest evidence is tried first, and most settings differ at once. If the tasks are only tested on, then what
    only changes training is no evidence.
    """
    digests = [_digest_trials, _digest_scores, _digest_training if is_trained_on else _digest_scoring_loss]
    groups = _split_groups([list(settings)], lambda setting: tuple(map(Shape.of, tasks_of(setting))))
    for count in _TRIAL_COUNTS:
        for digest_task in digests:
            groups = _split_groups(groups, _evidence_from(digest_task, count, tasks_of))
    return groups[0] if groups else []


def _split_groups(groups: list[list[Setting]], evidence_of: Callable[[Setting], Hashable]) -> list[list[Setting]]:
    """Divide each group by the evidence, and drop the settings that then stand alone."""
    subgroups: dict[Hashable, list[Setting]] = {}
    for group_number, group in enumerate(groups):
        if len(group) < 2:
            continue
        for setting in group:
            subgroups.setdefault((group_number, evidence_of(setting)), []).append(setting)
    return [subgroup for subgroup in subgroups.values() if len(subgroup) > 1]


def _evidence_from(
    digest_task: Callable[[SequenceTask, int], Hashable],
    count: int,
    tasks_of: Callable[[Setting], Sequence[SequenceTask]],
) -> Callable[[Setting], Hashable]:
    """Return a function that digests up to `count` trials of each of a setting's tasks."""

    def evidence_of(setting: Setting) -> Hashable:
        return tuple(digest_task(task, sample_size(task, count, _MOST_DRAWN_VALUES)) for task in tasks_of(setting))

    return evidence_of


def _digest_trials(task: SequenceTask, count: int) -> bytes:
    """Return a digest of that many trials, drawn from a fixed seed."""
    return digest_of_trials(verified_sample(task, np.random.default_rng(0), count))


def _digest_training(task: SequenceTask, count: int) -> tuple[bytes, bytes]:
    """Return the weights of the answers, and the values of any loss of the task's own for random answers."""
    trials = verified_sample(task, np.random.default_rng(0), sample_size(task, count, _MOST_SCORED_VALUES))
    targets = trials.targets[trials.mask]
    losses = np.zeros(0)
    if task_loss := objective_of(task).task_loss:
        losses = task_loss.evaluate(rehearsal_rng("outputs").normal(size=(len(targets), task.outputs)), targets)
    return trials.loss_weights().tobytes(), losses.tobytes()


def _digest_scoring_loss(task: SequenceTask, count: int) -> bytes:
    """Return the values of the task's own loss for random answers, if a test is scored by that loss."""
    if not isinstance(objective_of(task), LossAlone):
        return b""
    _, losses = _digest_training(task, count)
    return losses


def _digest_scores(task: Any, count: int) -> tuple[bytes, ...]:
    """Return digests of the task's own scores and tables for random answers.

    The trials' labels are left out, as a label may echo a key that has no other effect.
    """
    if not (hasattr(task, "score_answers") or hasattr(task, "tabulate")):
        return ()
    trials = verified_sample(task, np.random.default_rng(0), sample_size(task, count, _MOST_SCORED_VALUES))
    scores, tables = score_random_answers(trials, task, task)
    unlabelled_tables = [table.drop(columns=list(trials.labels), errors="ignore") for table in tables.values()]
    table_digests = [pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in unlabelled_tables]
    score_digests = [values.tobytes() for values in scores.by_task.values()]
    return (*table_digests, *score_digests)
