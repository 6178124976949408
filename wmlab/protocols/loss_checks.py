"""Checks, made before any training, of a loss that a user's task brings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wmlab.core.errors import SettingError
from wmlab.core.objectives import LossAlone, SquaredError, objective_of
from wmlab.core.sequences import Trials
from wmlab.protocols.repeatability import rehearsal_rng

_CHECKED_ANSWERS = 2000
ENOUGH_ANSWERS = 200  # with fewer, `chance` is not judged
_UNTRAINED_OUTPUT_SD = 0.5
_LARGEST_SHIFT = 0.25  # of chance's MSE, by which the outputs that a loss likes best may miss their targets
_CHANCE_TOLERANCE = 0.25  # in standard deviations of the loss of a single answer


def require_sound_loss(tasks: Sequence[Any], trials: Trials) -> None:
    """Refuse a task's own loss, if it has one, unless networks can learn from it and be judged rightly.

    `tasks` has the task at each level that is mixed in training, and `trials` are drawn from their mixture.
    """
    task = tasks[0]
    objective = objective_of(task)
    targets = trials.targets[trials.mask][:_CHECKED_ANSWERS]
    if not (objective.task_loss and len(targets)):
        return
    outputs = rehearsal_rng("outputs").normal(0, _UNTRAINED_OUTPUT_SD, (len(targets), task.outputs))
    objective.task_loss.require_sound(outputs, targets)
    _require_same_at_all_levels(tasks, outputs, targets)
    if isinstance(objective, SquaredError):
        _require_outputs_to_be_answers(task, objective, targets)
    if isinstance(objective, LossAlone) and len(tasks) == 1 and len(targets) >= ENOUGH_ANSWERS:
        _require_chance_of_loss(task, objective, targets)


def _require_same_at_all_levels(tasks: Sequence[Any], outputs: np.ndarray, targets: np.ndarray) -> None:
    """Refuse a loss that depends on a field that is mixed in training, as a mixed batch has one loss."""
    first_losses, *other_losses = (objective_of(task).metrics(outputs, targets)["loss"] for task in tasks)
    if not all(np.array_equal(losses, first_losses, equal_nan=True) for losses in other_losses):
        raise SettingError(
            "task",
            "`loss` differs between the levels that are mixed in training. Put what it needs to know of a trial in "
            "`targets`, or give `Trials` `weights`.",
        )


def _require_outputs_to_be_answers(task: Any, objective: SquaredError, targets: np.ndarray) -> None:
    """Refuse a loss that pulls the outputs away from the targets, as the MSE would then call a good network bad."""
    assert objective.task_loss
    best_outputs = objective.task_loss.best_outputs(targets, targets)
    if objective.errors(best_outputs, targets).mean() > _LARGEST_SHIFT * task.chance:
        raise SettingError(
            "task",
            f"in {type(task).__name__}, `loss` is lowest at outputs that are far from the targets, so the MSE cannot "
            'score them. Remove `objective = "mse"`, and answers are scored by `loss`.',
        )


def _require_chance_of_loss(task: Any, objective: LossAlone, targets: np.ndarray) -> None:
    """Refuse a `chance` that is not the loss of the best constant answer. A loss has no natural zero or scale."""
    losses = objective.errors(objective.best_constant_answers(targets, task.outputs), targets)
    is_within_spread = abs(task.chance - losses.mean()) <= _CHANCE_TOLERANCE * losses.std()
    if not (is_within_spread or np.isclose(task.chance, losses.mean(), rtol=0.01)):
        raise SettingError(
            "task",
            f"in {type(task).__name__}, `chance` is {task.chance:.3g}, but the best constant answer has a loss of "
            f"{losses.mean():.3g}. Set `chance` to that loss.",
        )
