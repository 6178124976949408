"""A task at other levels of its fields: one level for a probe, or a mixture of levels for training."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np

from wmlab.core.errors import SettingError, suggest
from wmlab.core.objectives import Objective, objective_of
from wmlab.core.sequences import ScoresItsAnswers, SequenceTask, Shape, Trials, verified_sample

MOST_COMBINATIONS = 1000
_LabelPiece = tuple[tuple[np.ndarray, slice], np.ndarray]  # the (trials, steps) that one task filled, and its values


def task_at_levels(task: Any, key: str, levels: Mapping[str, Any]) -> Any:
    """Return the task with these fields at these levels. Errors blame the job's `key`.

    The task is made again by its constructor, so whatever it derives from those fields follows them.
    """
    parameters = inspect.signature(type(task)).parameters
    if missing := [parameter for parameter in parameters if not hasattr(task, parameter)]:
        raise SettingError(key, f"to be varied, a task must keep its arguments as attributes, and it lacks {missing}.")
    arguments = {parameter: getattr(task, parameter) for parameter in parameters}
    for name, level in levels.items():
        _require_field(arguments, name, level, key)
    try:
        return type(task)(**arguments | dict(levels))
    except SettingError as error:
        raise SettingError(key, f"at {', '.join(map(str, levels.values()))}, task.{error}") from None


def _require_field(arguments: Mapping[str, Any], name: str, level: Any, key: str) -> None:
    """Refuse a level unless the task's arguments have a field of that name and kind, which is text or number."""
    kind, types = ("text", str) if isinstance(level, str) else ("number", int | float)
    fields = [field for field, value in arguments.items() if isinstance(value, types | None)]
    if name not in fields:
        raise SettingError(key, f"the task has no {kind} `{name}` to vary. {suggest(name, fields)}")


@dataclass(frozen=True)
class Mixture:
    """A task that draws each trial from one of several tasks, all equally likely.

    A shorter trial is followed by blank steps at which no answer is due. A network cannot see ahead, so those steps
    change nothing.
    """

    tasks: list[SequenceTask]
    levels: list[dict[str, Any]]  # for each task, the level of each mixed field

    @classmethod
    def of(cls, task: SequenceTask, key: str, levels: Mapping[str, Sequence[Any]]) -> Self:
        """Mix the task at every combination of these fields' levels. With no fields, the mixture is the task alone."""
        count = prod(map(len, levels.values()))
        if count > MOST_COMBINATIONS:
            raise SettingError(
                key, f"has {count:,} combinations of levels, and the limit is {MOST_COMBINATIONS:,}. Mix fewer levels."
            )
        if not levels:
            return cls([task], [{}])
        combinations = [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]
        return cls([task_at_levels(task, key, combination) for combination in combinations], combinations)

    @property
    def longest(self) -> SequenceTask:
        """The task whose trials have the most steps."""
        return max(self.tasks, key=lambda task: task.steps)

    @property
    def steps(self) -> int:
        """The length that every trial is padded to."""
        return self.longest.steps

    @property
    def inputs(self) -> int:
        """The number of inputs at each step, which all the tasks share."""
        return self.tasks[0].inputs

    @property
    def outputs(self) -> int:
        """The number of outputs at each step, which all the tasks share."""
        return self.tasks[0].outputs

    @property
    def objective(self) -> Objective:
        """How the answers of all the tasks are trained and scored."""
        return objective_of(self.tasks[0])

    @property
    def chance(self) -> float:
        """The mean of the tasks' chance scores."""
        return float(np.mean([task.chance for task in self.tasks]))

    def tasks_at(self, name: str, level: Any) -> list[SequenceTask]:
        """Return the tasks in which the field `name` is at that level."""
        return [task for task, levels in zip(self.tasks, self.levels, strict=True) if levels[name] == level]

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw that many trials. If there are several tasks, each trial is labelled with its task's levels."""
        if len(self.tasks) == 1:
            return verified_sample(self.tasks[0], rng, count)
        task_indices = rng.integers(len(self.tasks), size=count)
        shape = Shape.of(self)
        inputs = np.zeros((count, shape.steps, shape.inputs), np.float32)
        targets = np.zeros((count, shape.steps, shape.target_width), np.float32)
        mask = np.zeros((count, shape.steps), bool)
        weights = np.zeros((count, shape.steps), np.float32)
        label_pieces: dict[str, list[_LabelPiece]] = {}
        for task_index in np.unique(task_indices):
            task = self.tasks[task_index]
            rows = np.flatnonzero(task_indices == task_index)
            trials = verified_sample(task, rng, len(rows))
            scored_steps = slice(task.steps - trials.scored_steps, task.steps)
            inputs[rows, : task.steps] = trials.inputs
            targets[rows, scored_steps] = trials.targets
            mask[rows, scored_steps] = trials.mask
            weights[rows, scored_steps] = trials.loss_weights()
            for name, values in trials.labels.items():
                label_pieces.setdefault(name, []).append(((rows, scored_steps), values))
        return Trials(inputs, targets, mask, self._labels(task_indices, label_pieces, mask), weights)

    def score_answers(self, outputs: np.ndarray, targets: np.ndarray, labels: dict[str, np.ndarray]) -> dict[str, Any]:
        """Have each answer scored by the task that set it, and return the scores in the order of the answers."""
        if not isinstance(self.tasks[0], ScoresItsAnswers):
            return {}
        if len(self.tasks) == 1 or not len(outputs):
            return self.tasks[0].score_answers(outputs, targets, labels)
        rows_by_task = []
        scores_by_task = []
        for task, levels in zip(self.tasks, self.levels, strict=True):
            rows = np.flatnonzero(np.all([labels[name] == level for name, level in levels.items()], axis=0))
            if len(rows) and isinstance(task, ScoresItsAnswers):
                task_labels = {name: values[rows] for name, values in labels.items()}
                rows_by_task.append(rows)
                scores_by_task.append(task.score_answers(outputs[rows], targets[rows], task_labels))
        answer_order = np.argsort(np.concatenate(rows_by_task))
        return {
            name: np.concatenate([scores[name] for scores in scores_by_task])[answer_order]
            for name in scores_by_task[0]
        }

    def _labels(
        self, task_indices: np.ndarray, label_pieces: dict[str, list[_LabelPiece]], mask: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the labels of mixed trials: the level of each mixed field, and then the tasks' own labels.

        A task's label that has the name of a mixed field is dropped if it says the same, and is otherwise renamed to
        `task_<name>`.
        """
        labels = {name: np.array([levels[name] for levels in self.levels])[task_indices] for name in self.levels[0]}
        for name, pieces in label_pieces.items():
            task_label = np.zeros(mask.shape, np.result_type(*(values for _, values in pieces)))
            for place, values in pieces:
                task_label[place] = values
            if name not in labels:
                labels[name] = task_label
            elif (task_label != labels[name][:, None])[mask].any():
                labels[f"task_{name}"] = task_label
        return labels
