"""The interface of a task that is made of sequences.

To write one, implement `SequenceTask`, whose `sample` returns `Trials`, or `Dataset` for a fixed set of examples. The
other protocols here are optional.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from wmlab.core.errors import SettingError
from wmlab.core.objectives import Objective, objective_of
from wmlab.core.settings import Count, checked


class Trials:
    """A batch of input sequences with their correct responses, which a task's method `sample` returns.

    Responses can be due only in the last k steps of a trial, and you choose k by the shape of `targets`. Each argument
    becomes an attribute of the object, with a length of 1 on any axis that you left out. So the attribute `targets`
    always has the shape (trials, k, values), and each label has the shape (trials, 1) or (trials, k).

    Args:
        inputs: What the network sees, of shape (trials, steps, features).
        targets: The correct responses, of shape (trials,) if only the last step is scored, or else (trials, k). They
            are class numbers under a cross-entropy loss. Under a mean squared error they are values, with a third axis
            if the network has several outputs.
        mask: True where a response is due, of shape (trials, k). By default one is due at all k steps.
        labels: Further columns for the table `trials`, by name. Each has a value for each trial, of shape (trials,), or
            for each response, of shape (trials, k).
        weights: The weight of each response in the training loss, which is a weighted mean. The shape is (trials,) or
            (trials, k). The scores of a test weigh all responses equally.

    Example:
        >>> values = np.random.default_rng(0).random((8, 5, 1))
        >>> len(Trials(values, targets=values[:, 0, 0], labels={"large": values[:, 0, 0] > 0.5}))
        8
    """

    def __init__(
        self, inputs: Any, targets: Any, mask: Any = None, labels: Mapping[str, Any] | None = None, weights: Any = None
    ) -> None:
        self.inputs = np.ascontiguousarray(inputs, np.float32)
        targets = np.ascontiguousarray(targets, np.float32)
        missing_axes = (1,) * (3 - targets.ndim)
        self.targets: np.ndarray = targets.reshape(targets.shape + missing_axes)
        due = np.ones_like(self.targets[..., 0]) if mask is None else mask
        self.mask = np.ascontiguousarray(due, bool)
        if mask is not None and np.asarray(mask).dtype != bool and (self.mask != np.asarray(mask)).any():
            raise SettingError("task", "`mask` must hold only true and false. To weigh answers, give `weights`.")
        self.labels = {name: _with_axis_for_steps(np.asarray(values)) for name, values in (labels or {}).items()}
        self.weights = None if weights is None else _with_axis_for_steps(np.asarray(weights, np.float32))

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: slice) -> "Trials":
        labels = {name: values[rows] for name, values in self.labels.items()}
        weights = None if self.weights is None else self.weights[rows]
        return Trials(self.inputs[rows], self.targets[rows], self.mask[rows], labels, weights)

    @staticmethod
    def joined(pieces: Sequence["Trials"]) -> "Trials":
        """Join sets of equally long trials into one set for training, which needs no labels and may lose them.

        A set with fewer scored steps than the others gets earlier ones, at which no answer is due.
        """
        if len(pieces) == 1:
            return pieces[0]
        scored_steps = max(piece.scored_steps for piece in pieces)
        targets, masks, weights = [], [], []
        for piece in pieces:
            earlier_steps = (scored_steps - piece.scored_steps, 0)
            targets.append(np.pad(piece.targets, ((0, 0), earlier_steps, (0, 0))))
            masks.append(np.pad(piece.mask, ((0, 0), earlier_steps)))
            weights.append(np.pad(piece.loss_weights(), ((0, 0), earlier_steps)))
        inputs = np.concatenate([piece.inputs for piece in pieces])
        return Trials(inputs, np.concatenate(targets), np.concatenate(masks), weights=np.concatenate(weights))

    @property
    def scored_steps(self) -> int:
        """The number of steps at the end of each trial that have a target."""
        return self.targets.shape[1]

    def loss_weights(self) -> np.ndarray:
        """Return how much each scored step counts in the loss, (trials, k), which is 0 where no answer is due."""
        if self.weights is None:
            return self.mask.astype(np.float32)
        return np.where(self.mask, self.weights, np.float32(0))

    def labels_of_answers(self) -> dict[str, np.ndarray]:
        """Return the labels with one value for each answer that is due."""
        return {name: np.broadcast_to(values, self.mask.shape)[self.mask] for name, values in self.labels.items()}


def _with_axis_for_steps(values: np.ndarray) -> np.ndarray:
    """Return one value for each trial as a column, and any other array as it is."""
    return values[:, None] if values.ndim == 1 else values


class Shape(NamedTuple):
    """What a network must know of its task.

    Attributes:
        steps: The number of steps in a trial.
        inputs: The number of input features at each step.
        outputs: The number of values in an answer, or the number of classes.
        objective: How answers are trained and scored.
        examples: The size of the training set if it is a fixed one, and otherwise None.
    """

    steps: int
    inputs: int
    outputs: int
    objective: Objective
    examples: int | None = None

    @classmethod
    def of(cls, task: "SequenceTask | Dataset") -> "Shape":
        """Return the shape that a task declares."""
        return cls(task.steps, task.inputs, task.outputs, objective_of(task))

    @property
    def target_width(self) -> int:
        """The number of values in one target."""
        return self.objective.target_width(self.outputs)

    def check(self) -> None:
        """Raise `SettingError` unless the sizes are positive whole numbers."""
        for name in ("steps", "inputs", "outputs"):
            checked(f"task.{name}", getattr(self, name), Count)

    def verified(self, trials: Trials, count: int, task: Any) -> Trials:
        """Return the trials if they are `count` sound trials of this shape, and otherwise raise `SettingError`.

        Kernels index the trials without checking bounds. `task` made the trials, and is named in the error.
        """
        if isinstance(trials, Trials):
            problem = self._problem_with_shapes(trials, count) or self._problem_with_values(trials)
        else:
            problem = f"`sample` must return wmlab.Trials, not {type(trials).__name__}."
        if problem:
            raise SettingError("task", f"in {type(task).__name__}, {problem}")
        return trials

    def _problem_with_shapes(self, trials: Trials, count: int) -> str | None:
        """Describe the first array of the trials that has the wrong shape, or return None if none has."""
        scored_steps = min(max(trials.scored_steps, 1), self.steps)
        for name, axes, expected in (
            ("inputs", "trials, steps, inputs", (count, self.steps, self.inputs)),
            ("targets", "trials, scored steps, values", (count, scored_steps, self.target_width)),
            ("mask", "trials, scored steps", (count, scored_steps)),
        ):
            actual = getattr(trials, name).shape
            if actual != expected:
                return f"`{name}` has shape {actual}, not ({axes}) = {expected}."
        columns = {f"the label `{name}`": values for name, values in trials.labels.items()}
        for name, values in (columns | {"`weights`": trials.weights}).items():
            if values is not None and values.shape not in ((count, 1), (count, scored_steps)):
                return f"{name} must have shape {(count,)} or {(count, scored_steps)}."
        return None

    def _problem_with_values(self, trials: Trials) -> str | None:
        """Describe why a network could not learn from the inputs or the targets, or return None if it could."""
        targets = trials.targets[trials.mask]
        for name, values in (("inputs", trials.inputs), ("targets", targets)):
            if not np.isfinite(values).all():
                return f"`{name}` holds NaN or infinity, which would make a good network diverge."
        if trials.weights is not None:
            weights = trials.loss_weights()
            if not (np.isfinite(weights) & (weights >= 0)).all():
                return "`weights` must be finite, and not negative."
        return self.objective.problem_with_targets(targets, self.outputs)


class _Sequences(Protocol):
    """What every task of sequences declares. Each of these may be a plain attribute or a property.

    A task also has an `objective`, which is "mse" if answers are values and "cross_entropy" if they are classes, or a
    method `loss(outputs, targets)` in torch, or both. `objectives.objective_of` reads them.
    """

    @property
    def steps(self) -> int:
        """The number of steps in every trial."""

    @property
    def inputs(self) -> int:
        """The number of input features at each step."""

    @property
    def outputs(self) -> int:
        """The number of values in an answer under MSE, or the number of classes under cross-entropy."""

    @property
    def chance(self) -> float:
        """The score of the best constant answer: its MSE, its accuracy, or without an `objective` its loss."""


@runtime_checkable
class SequenceTask(_Sequences, Protocol):
    """A task that draws fresh trials.

    A probe makes the task again with one argument changed, so keep each argument as an attribute of the same name.
    """

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw `count` trials, taking every random number from `rng`."""


class Examples(Protocol):
    """A fixed set of trials, such as the training set of a `Dataset`."""

    def __len__(self) -> int: ...

    def take(self, rows: np.ndarray) -> Trials:
        """Return the examples at these indices as trials."""


@runtime_checkable
class Dataset(_Sequences, Protocol):
    """A task with a fixed set of examples."""

    def load(self) -> tuple[Examples, Examples]:
        """Return the training examples and the test examples."""


@runtime_checkable
class ReadsFiles(Protocol):
    """A task whose data can change while its keys stay the same.

    Attributes:
        data_keys: The names of the task's fields that only say where the data is.
    """

    data_keys: tuple[str, ...]

    def data_digest(self) -> str:
        """Return a short text that changes if the data does, and is the same wherever the data is kept."""


@runtime_checkable
class ScoresItsAnswers(Protocol):
    """A task that has scores of its own, beside the loss and the accuracy."""

    def score_answers(self, outputs: np.ndarray, targets: np.ndarray, labels: dict[str, np.ndarray]) -> dict[str, Any]:
        """Return arrays by name, each with one value for each answer.

        The outputs, the targets and every label have a row for each step at which an answer was due. The values join
        the table `trials`, where a `target` or a `response` replaces the raw one. The means of the other numbers join
        the tables `members` and `probe`, and leave out any NaN.
        """


@runtime_checkable
class Tabulates(Protocol):
    """A task that makes tables of its own from the answers in the test."""

    def tabulate(self, trials: Any) -> dict[str, Any]:
        """Return further tables by name, given the table `trials`. All are DataFrames with a column `member`."""


class Demonstration(NamedTuple):
    """Trials on which to watch a trained network at work, each about a single answer.

    Attributes:
        inputs: The inputs, of shape (trials, steps, features).
        targets: One target for each trial.
        classifies: Whether the targets are class numbers.
        answer_steps: The step at which each trial's target is due. Later steps go past the trained length.
        rest: The input at a step when nothing is happening.
        events: The names of the events in the first trial, by step.
        due_targets: The target at each step, (trials, steps), or NaN where none is due. It may be left out.
    """

    inputs: np.ndarray
    targets: np.ndarray
    classifies: bool
    answer_steps: np.ndarray
    rest: np.ndarray
    events: dict[int, str]
    due_targets: np.ndarray | None = None

    @classmethod
    def of(cls, trials: Trials, objective: Objective) -> "Demonstration":
        """Make a demonstration from ordinary trials, in which each trial is about its own last answer.

        A trial without any answer is left out. The resting input is the mean input up to the answers.
        """
        rows = np.flatnonzero(trials.mask.any(axis=1))
        inputs = trials.inputs[rows]
        steps = inputs.shape[1]
        last_due = trials.scored_steps - 1 - trials.mask[rows, ::-1].argmax(axis=1)  # among the scored steps
        answer_steps = steps - trials.scored_steps + last_due
        rest = inputs[np.arange(steps) <= answer_steps[:, None]].mean(axis=0)
        due_targets = np.full(inputs.shape[:2], np.nan, np.float32)
        due_targets[:, -trials.scored_steps :] = np.where(trials.mask, trials.targets[..., 0], np.nan)[rows]
        return cls(inputs, trials.targets[rows, last_due, 0], objective.classifies, answer_steps, rest, {}, due_targets)


@runtime_checkable
class Demonstrates(Protocol):
    """A task that has clearer trials than its ordinary ones on which to inspect a network."""

    def demonstration(self, rng: np.random.Generator, count: int) -> Demonstration:
        """Draw `count` trials on which to watch a trained network."""


def verified_sample(task: SequenceTask, rng: np.random.Generator, count: int) -> Trials:
    """Draw trials from a task, and raise `SettingError` unless they are as the task declares."""
    return Shape.of(task).verified(task.sample(rng, count), count, task)


def level_while_probing(value: Any, trained_levels: Sequence[Any]) -> Any:
    """Return the level at which a field that was mixed in training stays while another field is probed.

    That is the task's own `value`, moved into the range of the sorted `trained_levels`. A text or None that was not
    trained gives way to the last trained level.
    """
    if value is None or isinstance(value, str):
        return value if value in trained_levels else trained_levels[-1]
    return min(max(value, trained_levels[0]), trained_levels[-1])


def best_constant_score(trials: Trials, task: Any) -> float:
    """Return the score of the best constant answer to a task's trials, which estimates its `chance`."""
    return objective_of(task).best_constant_score(trials.targets[trials.mask], task.outputs)
