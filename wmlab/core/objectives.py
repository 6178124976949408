"""Objectives, which say what a task's answers are: how they are trained, read from the outputs, and scored.

In every method `outputs` and `targets` have a row for each answer. They are tensors in `losses`, and otherwise arrays.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from wmlab.core.description import Measure
from wmlab.core.errors import Misfit
from wmlab.core.settings import checked
from wmlab.core.task_loss import TaskLoss

if TYPE_CHECKING:
    from torch import Tensor

ObjectiveName = Literal["mse", "cross_entropy"]
Columns = dict[str, np.ndarray]

_HEADLINE: dict[str, Any] = {"headline": True, "chance": "chance", "reference": "chance"}
_FAR_WORSE_THAN_CHANCE = 100  # a member whose test loss is this many times chance's counts as diverged


@dataclass(frozen=True)
class Objective(ABC):
    """What a task's answers are, and how good an answer is.

    Attributes:
        task_loss: The task's own loss, which replaces the usual one in training and validation.
        classifies: Whether an answer is a class. The score is then an accuracy, and otherwise an error.
        score_name: The metric that `chance` is stated in, and that tests and probes lead with.
        loss_name: The metric that is the usual loss.
        error_words: What a criterion's statement calls the mean error.
        chance_words: What `chance` must be.
    """

    task_loss: TaskLoss | None = field(default=None, compare=False)

    classifies: ClassVar[bool] = False
    score_name: ClassVar[str] = "loss"
    loss_name: ClassVar[str] = "loss"
    error_words: ClassVar[str] = "mean loss"
    chance_words: ClassVar[str] = "a finite number"

    @abstractmethod
    def target_width(self, outputs: int) -> int:
        """Return the number of values in one target, for a task with that many outputs."""

    def heads_among(self, outputs: int) -> tuple[Head, ...]:
        """Return the heads of a network with that many outputs. One task has one head, with all of them."""
        return (Head(self, 0, outputs),)

    @property
    def uses_task_loss(self) -> bool:
        """Whether training calls a loss that a user wrote."""
        return self.task_loss is not None

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return the loss that training minimises, for each answer."""
        return self.task_loss(outputs, targets) if self.task_loss else self._usual_losses(outputs, targets)

    def metrics(self, outputs: np.ndarray, targets: np.ndarray) -> Columns:
        """Return each answer's scores by name. A task's own loss is among them, as `loss`."""
        metrics = self._usual_metrics(outputs, targets)
        if self.task_loss:
            metrics["loss"] = self.task_loss.evaluate(outputs, targets)
        return metrics

    def trained_metric(self, metrics: Columns) -> np.ndarray:
        """Pick out of the `metrics` the loss that training minimises."""
        return metrics["loss" if self.uses_task_loss else self.loss_name]

    def errors(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return each answer's error, which is its score turned so that lower is better."""
        return self.as_error(self.metrics(outputs, targets)[self.score_name].astype(float))

    def as_error(self, score: Any) -> Any:
        """Turn a score, such as a task's `chance`, into an error."""
        return 1 - score if self.classifies else score

    def responses(self, outputs: np.ndarray, targets: np.ndarray) -> Columns:
        """Return the targets and the responses as columns of the table `trials`."""
        columns = {}
        for name, values in {"target": targets, "response": outputs.astype(np.float32)}.items():
            for index, column in enumerate(values.T):
                columns[name if values.shape[1] == 1 else f"{name}_{index}"] = column
        return columns

    def best_constant_score(self, targets: np.ndarray, outputs: int) -> float:
        """Return the score of the best constant answer to these targets, which estimates a task's `chance`."""
        return float(self.metrics(self.best_constant_answers(targets, outputs), targets)[self.score_name].mean())

    def best_constant_answers(self, targets: np.ndarray, outputs: int) -> np.ndarray:
        """Return the outputs of the best constant answer, in a row for each target."""
        return np.broadcast_to(self._best_constant(targets, outputs), (len(targets), outputs))

    def problem_with_targets(self, targets: np.ndarray, outputs: int) -> str | None:
        """Describe why a network could not learn from these finite targets, or return None if it could."""
        return None

    def chance_range(self) -> tuple[float, float]:
        """Return the bounds that a task's `chance` must lie between."""
        return -np.inf, np.inf

    def sane_loss_limit(self, chance: float, outputs: int) -> float:
        """Return the value of the usual loss beyond which a member counts as diverged."""
        return np.inf

    def score_measure(self) -> Measure:
        """Return the headline measure of a test."""
        meaning = "The mean of the task's own loss, on trials that were not trained on."
        return Measure("loss", "Test loss", "linear", "lower", meaning=meaning, **_HEADLINE)

    def loss_measure(self, outputs: int) -> Measure:
        """Return the measure of the usual loss in the table `learning`, with its scale and its chance."""
        return Measure("loss", "Training loss", "linear", "lower", table="learning")

    def _usual_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        raise NotImplementedError

    def _usual_metrics(self, outputs: np.ndarray, targets: np.ndarray) -> Columns:
        return {}

    def _best_constant(self, targets: np.ndarray, outputs: int) -> np.ndarray:
        """Return the outputs that score best if they are given to every one of these targets."""
        raise NotImplementedError


@dataclass(frozen=True)
class SquaredError(Objective):
    """The objective `mse`: an answer is a value for each output, and is scored by its mean squared error."""

    score_name = loss_name = "mse"
    error_words = "mean squared error"
    chance_words = "an MSE above 0"

    def target_width(self, outputs: int) -> int:
        """Return the number of outputs, as each has a target."""
        return outputs

    def chance_range(self) -> tuple[float, float]:
        """Return the bounds of a squared error."""
        return 0, np.inf

    def sane_loss_limit(self, chance: float, outputs: int) -> float:
        """Return a large multiple of the error of chance."""
        return _FAR_WORSE_THAN_CHANCE * chance

    def score_measure(self) -> Measure:
        """Return the measure of the test's MSE."""
        meaning = "The mean squared error of the answers, on trials that were not trained on."
        return Measure("mse", "Test MSE", "log", "lower", meaning=meaning, **_HEADLINE)

    def loss_measure(self, outputs: int) -> Measure:
        """Return the measure of the training MSE, whose chance is the task's."""
        return Measure("loss", "Training loss", "log", "lower", table="learning", chance="chance", reference="chance")

    def _usual_losses(self, outputs: Any, targets: Any) -> Any:
        return ((outputs - targets) ** 2).mean(1)

    def _usual_metrics(self, outputs: np.ndarray, targets: np.ndarray) -> Columns:
        return {"mse": self._usual_losses(outputs, targets)}

    def _best_constant(self, targets: np.ndarray, outputs: int) -> np.ndarray:
        return targets.mean(axis=0, dtype=float)


@dataclass(frozen=True)
class Classes(Objective):
    """The objective `cross_entropy`: the outputs are logits, and an answer is the class with the largest."""

    classifies = True
    score_name = "accuracy"
    loss_name = "cross_entropy"
    error_words = "proportion of errors"
    chance_words = "an accuracy between 0 and 1"

    def target_width(self, outputs: int) -> int:
        """Return 1, as a target is the number of a class."""
        return 1

    def responses(self, outputs: np.ndarray, targets: np.ndarray) -> Columns:
        """Return the right class, the chosen class, and whether they are the same."""
        target = targets[:, 0].astype(int)
        response = outputs.argmax(axis=1)
        return {"target": target, "response": response, "correct": target == response}

    def problem_with_targets(self, targets: np.ndarray, outputs: int) -> str | None:
        """Describe targets that are not class numbers."""
        if np.isin(targets, np.arange(outputs)).all():
            return None
        return f"`targets` must be class numbers from 0 to {outputs - 1}."

    def chance_range(self) -> tuple[float, float]:
        """Return the bounds of an accuracy."""
        return 0, 1

    def sane_loss_limit(self, chance: float, outputs: int) -> float:
        """Return a large multiple of the cross-entropy of a uniform guess."""
        return _FAR_WORSE_THAN_CHANCE * np.log(outputs)

    def score_measure(self) -> Measure:
        """Return the measure of the test's accuracy."""
        return Measure("test_accuracy", "Test accuracy", "share", "higher", **_HEADLINE)

    def loss_measure(self, outputs: int) -> Measure:
        """Return the measure of the training cross-entropy. As `chance` is an accuracy, a uniform guess stands in."""
        return Measure("loss", "Training loss", "log", "lower", table="learning", chance=np.log(outputs))

    def _usual_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -outputs.log_softmax(dim=1).gather(1, targets.long())[:, 0]

    def _usual_metrics(self, outputs: np.ndarray, targets: np.ndarray) -> Columns:
        classes = targets.astype(int)
        logits = outputs - outputs.max(axis=1, keepdims=True)  # shifted, so that `exp` cannot overflow
        cross_entropy = np.log(np.exp(logits).sum(axis=1)) - np.take_along_axis(logits, classes, axis=1)[:, 0]
        return {"accuracy": outputs.argmax(axis=1) == classes[:, 0], "cross_entropy": cross_entropy}

    def _best_constant(self, targets: np.ndarray, outputs: int) -> np.ndarray:
        return np.bincount(targets[:, 0].astype(int), minlength=outputs) / len(targets)


@dataclass(frozen=True)
class LossAlone(Objective):
    """The objective of a task that has a `loss` and no `objective`: its answers are scored by that loss too.

    Attributes:
        values: The number of values in a target, which need not be the number of outputs.
    """

    values: int = 1

    def target_width(self, outputs: int) -> int:
        """Return the number of values in the task's targets."""
        return self.values

    def _best_constant(self, targets: np.ndarray, outputs: int) -> np.ndarray:
        assert self.task_loss
        return self.task_loss.best_outputs(np.random.default_rng(0).normal(0, 0.1, (1, outputs)), targets)


class Head(NamedTuple):
    """The outputs through which a network answers one of several tasks, and their objective. Heads may overlap."""

    objective: Objective
    first_output: int
    outputs: int

    @property
    def target_width(self) -> int:
        """The number of values in one of this head's targets."""
        return self.objective.target_width(self.outputs)

    @property
    def end_of_outputs(self) -> int:
        """The index after that of this head's last output."""
        return self.first_output + self.outputs

    def select(self, outputs: Any, targets: Any) -> tuple[Any, Any]:
        """Return this head's columns of a whole network's outputs and targets."""
        return outputs[:, self.first_output : self.end_of_outputs], targets[:, 1 : 1 + self.target_width]


@dataclass(frozen=True)
class SeveralObjectives(Objective):
    """The objective of several tasks in one network, in which each answer has the loss of its own task.

    A target is the index of its head, followed by that head's target, and padded with zeros.
    """

    heads: tuple[Head, ...] = ()

    def target_width(self, outputs: int) -> int:
        """Return the width of the widest head's targets, and one more for the head's index."""
        return 1 + max(head.target_width for head in self.heads)

    def heads_among(self, outputs: int) -> tuple[Head, ...]:
        """Return the tasks' heads."""
        return self.heads

    def targets_for(self, head_index: int, targets: np.ndarray) -> np.ndarray:
        """Return one head's targets, (..., values), in the form that this objective takes."""
        joint_targets = np.zeros((*targets.shape[:-1], self.target_width(0)), np.float32)
        joint_targets[..., 0] = head_index
        joint_targets[..., 1 : 1 + targets.shape[-1]] = targets
        return joint_targets

    @property
    def uses_task_loss(self) -> bool:
        """Whether any head has a loss that a user wrote."""
        return any(head.objective.uses_task_loss for head in self.heads)

    def _usual_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        losses = outputs.new_zeros(len(outputs))
        for index, head in enumerate(self.heads):
            is_of_head = targets[:, 0] == index
            head_outputs, head_targets = head.select(outputs, targets)
            if not head.objective.uses_task_loss:  # Masking, unlike picking rows, does not wait for a GPU.
                head_losses = head.objective.losses(head_outputs, head_targets * is_of_head[:, None])
                losses = head_losses.where(is_of_head, losses)
            elif is_of_head.any():
                head_losses = head.objective.losses(head_outputs[is_of_head], head_targets[is_of_head])
                losses = losses.masked_scatter(is_of_head, head_losses.to(losses))
        return losses

    def _usual_metrics(self, outputs: np.ndarray, targets: np.ndarray) -> Columns:
        losses = np.zeros(len(outputs))
        for index, head in enumerate(self.heads):
            is_of_head = targets[:, 0] == index
            metrics = head.objective.metrics(*head.select(outputs[is_of_head], targets[is_of_head]))
            losses[is_of_head] = head.objective.trained_metric(metrics)
        return {"loss": losses}


SQUARED_ERROR = SquaredError()
CLASSES = Classes()


def objective_of(task: Any) -> Objective:
    """Return a task's objective, from its `objective`, its `loss`, or both."""
    declared = getattr(task, "objective", None)
    if isinstance(declared, Objective):
        return declared
    loss = getattr(task, "loss", None)
    if declared is None and callable(loss):
        targets = task.sample(np.random.default_rng(0), 2).targets if hasattr(task, "sample") else _first_targets(task)
        return LossAlone(TaskLoss(loss, takes_classes=False), values=targets.shape[2])
    if declared is None:
        raise Misfit("task", f'{type(task).__name__} lacks `objective` ("mse" or "cross_entropy"), and has no `loss`.')
    kind = SquaredError if checked("task.objective", declared, ObjectiveName) == "mse" else Classes
    return kind(TaskLoss(loss, kind.classifies) if callable(loss) else None)


def _first_targets(dataset: Any) -> np.ndarray:
    """Return the targets of a data set's first training example."""
    training_examples, _ = dataset.load()
    return training_examples.take(np.arange(1)).targets
