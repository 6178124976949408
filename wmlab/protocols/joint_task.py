"""Several tasks as the one task that a network sees, and that network as each task sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, cast

import numpy as np

from wmlab.core.errors import SettingError
from wmlab.core.networks import TEST, Answerers, Intervention, Networks, NoiseAddress, TrialSource
from wmlab.core.objectives import Head, SeveralObjectives
from wmlab.core.population import Population
from wmlab.core.sequences import Shape, Trials
from wmlab.protocols.levels import Mixture
from wmlab.protocols.repeatability import sample_size
from wmlab.protocols.trial_sources import training_trials

_WEIGHED_TRIALS = 500  # a task's mean number of answers in a trial is estimated from this many


@dataclass(frozen=True)
class JointTask:
    """A task whose every trial comes from one of several tasks, and says which.

    The inputs are those of the tasks, followed by one cue for each task, which is 1 throughout its trials. A shorter
    trial is followed by blank steps at which no answer is due.

    Attributes:
        tasks: The trials of each task, by its name.
        shares_channels: Whether all tasks start at the first input and the first output. If not, they lie side by side.
    """

    tasks: dict[str, Mixture]
    shares_channels: bool = False

    @cached_property
    def steps(self) -> int:
        """The length that every training trial is padded to."""
        return max(task.steps for task in self.tasks.values())

    @cached_property
    def inputs(self) -> int:
        """The number of all tasks' inputs and cues."""
        return max(columns.stop for columns in self._input_columns) + len(self.tasks)

    @cached_property
    def outputs(self) -> int:
        """The number of all tasks' outputs."""
        return max(columns.stop for columns in self._output_columns)

    @cached_property
    def objective(self) -> SeveralObjectives:
        """The objective in which each answer has the loss of its own task."""
        tasks_and_columns = zip(self.tasks.values(), self._output_columns, strict=True)
        heads = [Head(task.objective, columns.start, task.outputs) for task, columns in tasks_and_columns]
        return SeveralObjectives(heads=tuple(heads))

    @property
    def chance(self) -> float:
        """NaN, as only each task has a score of guessing."""
        return np.nan

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw that many trials, each from any of the tasks, and label each with the name of its `task`."""
        return self._named(*self._drawn(rng, count))

    def labelled_sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw as `sample` does, and keep the tasks' own labels. Trials of a task without a label have NaN or None."""
        task_indices, trials_by_task = self._drawn(rng, count)
        trials = self._named(task_indices, trials_by_task)
        for name in dict.fromkeys(name for part in trials_by_task.values() for name in part.labels):
            having_label = {index: part for index, part in trials_by_task.items() if name in part.labels}
            trials.labels.setdefault(name, self._joint_label(name, task_indices, having_label))
        return trials

    def training_trials(self, population: Population) -> TrialSource:
        """Return a source of endless fresh trials in which the tasks take turns, so that every batch is balanced."""
        sources = [_training_source(task, index, population) for index, task in enumerate(self.tasks.values())]

        def trials(member: int, start: int, count: int) -> Trials:
            turns, task_indices = np.divmod(np.arange(start, start + count), len(sources))
            trials_by_task = {}
            for index in np.unique(task_indices):
                turns_of_task = turns[task_indices == index]
                trials_by_task[index] = sources[index](member, int(turns_of_task[0]), len(turns_of_task))
            return self._combined(task_indices, trials_by_task)

        return trials

    def shown(self, index: int, trials: Trials) -> np.ndarray:
        """Return the network's inputs on trials of the task with this index, at their own length."""
        inputs = np.zeros((*trials.inputs.shape[:2], self.inputs), np.float32)
        inputs[..., self._input_columns[index]] = trials.inputs
        inputs[..., self.inputs - len(self.tasks) + index] = 1
        return inputs

    def require_answers(self) -> None:
        """Refuse a task that asks for no answer that counts, as it could not be given its share of the loss."""
        for name, weight in zip(self.tasks, self._weights_per_trial, strict=True):
            if not weight:
                raise SettingError(f"task.{name}", "asks for no answer that counts. Check its `mask` and `weights`.")

    def alone(self, name: str, networks: Answerers) -> "OnOneTask":
        """Return the networks as answerers of the task with this name."""
        index = list(self.tasks).index(name)
        return OnOneTask(networks, self, index, self._output_columns[index])

    def _drawn(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, dict[int, Trials]]:
        """Draw the index of each trial's task, and the trials of each task."""
        task_indices = rng.integers(len(self.tasks), size=count)
        tasks = list(self.tasks.values())
        trials_by_task = {
            index: tasks[index].sample(rng, int((task_indices == index).sum())) for index in np.unique(task_indices)
        }
        return task_indices, trials_by_task

    def _named(self, task_indices: np.ndarray, trials_by_task: dict[int, Trials]) -> Trials:
        """Combine the tasks' trials, and label each with the name of its `task`."""
        trials = self._combined(task_indices, trials_by_task)
        trials.labels["task"] = np.array(list(self.tasks))[task_indices, None]
        return trials

    def _joint_label(self, name: str, task_indices: np.ndarray, trials_by_task: dict[int, Trials]) -> np.ndarray:
        """Put each task's values of a label into its rows: in one column, or at each of its scored steps."""
        columns = [trials.labels[name] for trials in trials_by_task.values()]
        is_numeric = all(values.dtype.kind in "biuf" for values in columns)
        width = 1 if all(values.shape[1] == 1 for values in columns) else self.steps
        label = np.full((len(task_indices), width), np.nan if is_numeric else None)
        for (index, trials), values in zip(trials_by_task.items(), columns, strict=True):
            steps = trials.inputs.shape[1]
            places = slice(None) if values.shape[1] == 1 else slice(steps - trials.scored_steps, steps)
            label[task_indices == index, places] = values if is_numeric else values.astype(str)
        return label

    def _combined(self, task_indices: np.ndarray, trials_by_task: dict[int, Trials]) -> Trials:
        """Put each task's trials into the rows that have its index. Weigh the answers so that the tasks count alike."""
        count = len(task_indices)
        inputs = np.zeros((count, self.steps, self.inputs), np.float32)
        targets = np.zeros((count, self.steps, self.objective.target_width(self.outputs)), np.float32)
        mask = np.zeros((count, self.steps), bool)
        weights = np.zeros((count, self.steps), np.float32)
        for index, trials in trials_by_task.items():
            rows = np.flatnonzero(task_indices == index)
            steps = trials.inputs.shape[1]
            scored_steps = slice(steps - trials.scored_steps, steps)
            inputs[rows, :steps] = self.shown(index, trials)
            due_targets = np.where(trials.mask[..., None], trials.targets, 0)
            targets[rows, scored_steps] = self.objective.targets_for(index, due_targets)
            mask[rows, scored_steps] = trials.mask
            weights[rows, scored_steps] = trials.loss_weights() / self._weights_per_trial[index]
        return Trials(inputs, targets, mask, weights=weights)

    @cached_property
    def _weights_per_trial(self) -> list[float]:
        """Each task's mean number of answers in a trial, or if it weighs them, their mean summed weight."""
        means = []
        for task in self.tasks.values():
            trials = task.sample(np.random.default_rng(0), sample_size(task, _WEIGHED_TRIALS))
            means.append(float(trials.loss_weights().sum() / len(trials)))
        return means

    @cached_property
    def _input_columns(self) -> list[slice]:
        return self._columns([task.inputs for task in self.tasks.values()])

    @cached_property
    def _output_columns(self) -> list[slice]:
        return self._columns([task.outputs for task in self.tasks.values()])

    def _columns(self, widths: list[int]) -> list[slice]:
        """Return the network's columns that belong to each task, given how many each task has."""
        stops = widths if self.shares_channels else accumulate(widths)
        return [slice(stop - width, stop) for stop, width in zip(stops, widths, strict=True)]


class OnOneTask(NamedTuple):
    """Networks of several tasks, as `Networks` that take one task's own trials and give its own outputs."""

    networks: Answerers
    joint: JointTask
    task_index: int
    output_columns: slice

    @property
    def population(self) -> Population:
        """The population that these members belong to."""
        return self.networks.population

    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Return each row's outputs for this task: (trials, scored steps, the task's outputs)."""
        distinct_trials = {id(row_trials): row_trials for row_trials in trials}  # Members may share theirs.
        cued = {key: self._cued(row_trials) for key, row_trials in distinct_trials.items()}
        all_outputs = self.networks.predict(rows, [cued[id(row_trials)] for row_trials in trials], stream)
        return [outputs[..., self.output_columns] for outputs in all_outputs]

    def under(self, intervention: Intervention, typical: Trials) -> "OnOneTask":
        """Return the same networks under an intervention. A lesion silences the same units in every task."""
        return self._replace(networks=cast(Networks, self.networks).under(intervention, self._cued(typical)))

    def _cued(self, trials: Trials) -> Trials:
        """Return the task's trials with the inputs that the network takes."""
        return Trials(self.joint.shown(self.task_index, trials), trials.targets, trials.mask)


def _training_source(task: Any, index: int, population: Population) -> TrialSource:
    """Return the training trials of one of the tasks, from a random stream that the others do not share."""
    return training_trials(Shape.of(task), population, lambda member: task.sample, stream=[index])
