"""Tests networks on trials, a block at a time, so that memory does not grow with the test."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from wmlab.core.criteria import Criterion
from wmlab.core.description import holds_numbers
from wmlab.core.errors import SettingError
from wmlab.core.networks import Answerers, TrialSource
from wmlab.core.sequences import ScoresItsAnswers, Shape, Trials

Values = dict[str, np.ndarray]

_BLOCK_VALUES = 2**19  # a block of trials aims to hold this many input values
_BLOCK_MULTIPLE = 10  # a block has a multiple of this many trials
_LARGEST_BLOCK = 500
_NOT_SCORES = ("target", "response")  # columns from a task's `score_answers` that are recorded, but not averaged


class Scores(NamedTuple):
    """Each member's mean scores over the steps at which an answer was due.

    All of a member's scores are NaN if any of its outputs is not finite.

    Attributes:
        loss: The loss that training minimises, in which each answer has its weight.
        metrics: The means of the objective's metrics by name, such as `mse`, or `accuracy` and `cross_entropy`.
        by_task: The means of the values that the task's `score_answers` returns, by name.
    """

    loss: np.ndarray
    metrics: Values
    by_task: Values

    @property
    def loss_and_accuracy(self) -> np.ndarray:
        """The two rows that validation records. The accuracy is NaN unless the answers are classes."""
        return np.stack([self.loss, self.metrics.get("accuracy", np.full_like(self.loss, np.nan))])


class _Answers(NamedTuple):
    """One member's answers to one block of trials.

    Attributes:
        place: The member's place among the rows that are tested.
        first_trial: The position of the block's first trial in the whole test.
        trials: The block of trials.
        outputs: The network's outputs, with a row for each answer that was due.
    """

    place: int
    first_trial: int
    trials: Trials
    outputs: np.ndarray


def score(
    networks: Answerers,
    shape: Shape,
    source: TrialSource,
    count: int,
    rows: Sequence[int] | None = None,
    task: Any = None,
    record: Callable[[int, Values], None] | None = None,
    purpose: str = "test",
) -> Scores:
    """Test networks on `count` trials each, and return their mean scores.

    Args:
        networks: The trained population.
        shape: The shape of the trials.
        source: The source of each member's trials.
        count: The number of trials for each member.
        rows: The places in the population of the members to test. By default all are tested.
        task: The task, which adds scores of its own if it has `score_answers`.
        record: A function to call for each member and block, with the member's row in the population and its
            columns of the table `trials`.
        purpose: The purpose in the address of the stream of the networks' noise.
    """
    if rows is None:
        rows = range(len(networks.population))
    losses = _Means(len(rows))
    metrics: dict[str, _Means] = {}
    task_scores: dict[str, _Means] = {}
    for answers in _answer_blocks(networks, shape, source, count, rows, purpose):
        trials = answers.trials
        block_metrics = _metrics_of(shape, answers)
        losses.add(answers.place, shape.objective.trained_metric(block_metrics), trials.loss_weights()[trials.mask])
        for name, values in block_metrics.items():
            metrics.setdefault(name, _Means(len(rows))).add(answers.place, values)
        task_columns = _scored_by_task(task, answers) if isinstance(task, ScoresItsAnswers) else {}
        for name, values in task_columns.items():
            if name not in _NOT_SCORES and holds_numbers(values):
                task_scores.setdefault(name, _Means(len(rows))).add(answers.place, values[~np.isnan(values)])
        if record:
            record(rows[answers.place], _trial_rows(shape, answers, task_columns))
    has_failed = np.isnan(losses.means())
    by_task = {name: np.where(has_failed, np.nan, scores.means()) for name, scores in task_scores.items()}
    return Scores(losses.means(), {name: means.means() for name, means in metrics.items()}, by_task)


def meet_criterion(
    networks: Answerers, shape: Shape, source: TrialSource, count: int, criterion: Criterion, chance: float
) -> np.ndarray:
    """Say of each member whether its answers to `count` trials are all finite and meet the criterion."""
    rows = range(len(networks.population))
    tallies: list[Any] = [0] * len(rows)
    is_finite = np.ones(len(rows), bool)
    with np.errstate(all="ignore"):  # a diverged member's outputs overflow
        for answers in _answer_blocks(networks, shape, source, count, rows, "test"):
            tallies[answers.place] += criterion.tally(answers.trials, answers.outputs)
            is_finite[answers.place] &= np.isfinite(answers.outputs).all()
        return is_finite & [criterion.is_met(tally, chance) for tally in tallies]


class _Means:
    """A running mean for each member."""

    def __init__(self, members: int) -> None:
        self._sums, self._counts = np.zeros(members), np.zeros(members)

    @np.errstate(invalid="ignore")
    def add(self, place: int, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Take further values into the mean of the member at that place. By default they count alike."""
        self._sums[place] += values.sum() if weights is None else (values * weights).sum()
        self._counts[place] += len(values) if weights is None else weights.sum(dtype=float)

    @np.errstate(invalid="ignore")
    def means(self) -> np.ndarray:
        """Return each member's mean, which is NaN if it has no values."""
        return self._sums / self._counts


def _answer_blocks(
    networks: Answerers, shape: Shape, source: TrialSource, count: int, rows: Sequence[int], purpose: str
) -> Iterator[_Answers]:
    """Run the networks on one block of trials after another, and yield each member's answers to each block."""
    members = networks.population.members
    block_size = trials_per_block(shape)

    def draw_blocks(start: int, size: int) -> list[Trials]:
        first_block = source(members[rows[0]], start, size)  # If members share their trials, the rest find them cached.
        return [first_block, *networks.population.map(lambda row: source(members[row], start, size), rows[1:])]

    for start in range(0, count, block_size):
        blocks = draw_blocks(start, min(block_size, count - start))
        predictions = networks.predict(rows, blocks, (purpose, start))
        for place, (trials, outputs) in enumerate(zip(blocks, predictions, strict=True)):
            yield _Answers(place, start, trials, outputs[trials.mask].astype(float))


def trials_per_block(shape: Shape) -> int:
    """Return the number of trials to test at once, which is smaller for longer or wider trials."""
    fitting_trials = _BLOCK_VALUES // (shape.steps * shape.inputs)
    rounded_down = fitting_trials // _BLOCK_MULTIPLE * _BLOCK_MULTIPLE
    return int(np.clip(rounded_down, _BLOCK_MULTIPLE, _LARGEST_BLOCK))


@np.errstate(all="ignore")
def _metrics_of(shape: Shape, answers: _Answers) -> Values:
    """Return the objective's metrics of each answer. All are NaN if any output is not finite."""
    outputs = answers.outputs
    targets = answers.trials.targets[answers.trials.mask]
    if np.isfinite(outputs).all():
        return shape.objective.metrics(outputs, targets)
    names = shape.objective.metrics(outputs[:0], targets[:0])
    return dict.fromkeys(names, np.full(len(outputs), np.nan))


def _scored_by_task(task: ScoresItsAnswers, answers: _Answers) -> Values:
    """Return what the task's `score_answers` makes of the answers, once its shapes are checked."""
    trials = answers.trials
    with np.errstate(all="ignore"):  # a diverged member's outputs are NaN
        columns = task.score_answers(answers.outputs, trials.targets[trials.mask], trials.labels_of_answers())
    if not isinstance(columns, dict):
        raise SettingError("task", f"`score_answers` must return a dict of arrays, not {type(columns).__name__}.")
    expected_shape = (len(answers.outputs),)
    for name, values in columns.items():
        if np.shape(values) != expected_shape:
            raise SettingError(
                "task",
                f"`score_answers` returned `{name}` of shape {np.shape(values)}, not (answers,) = {expected_shape}. "
                "Return one value for each answer.",
            )
    return {name: np.asarray(values) for name, values in columns.items()}


def _trial_rows(shape: Shape, answers: _Answers, task_columns: Values) -> Values:
    """Return the columns of the table `trials`, with a row for each answer.

    A `target` or `response` among the task's columns replaces the raw one, even if that has a column for each output.
    """
    trials = answers.trials
    trial, scored_step = np.nonzero(trials.mask)
    places = {"trial": answers.first_trial + trial, "step": shape.steps - trials.scored_steps + scored_step}
    labels = {f"task_{name}" if name in places else name: values for name, values in trials.labels_of_answers().items()}

    outcomes = shape.objective.responses(answers.outputs, trials.targets[trials.mask])
    for name in task_columns.keys() & _NOT_SCORES:
        for output in range(max(shape.outputs, shape.target_width)):
            outcomes.pop(f"{name}_{output}", None)
    return places | labels | _blanked_where_not_finite(outcomes | task_columns, answers.outputs)


def _blanked_where_not_finite(outcomes: Values, outputs: np.ndarray) -> Values:
    """Return the outcomes with NaN for the response and the scores of each answer whose outputs are not finite."""
    is_finite = np.isfinite(outputs).all(axis=1)
    if is_finite.all():
        return outcomes
    blanked = {
        name: np.where(is_finite, values, np.nan)
        for name, values in outcomes.items()
        if holds_numbers(values) and not name.startswith("target")
    }
    return outcomes | blanked
