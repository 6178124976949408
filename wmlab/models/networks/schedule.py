"""Each member's learning rate, stage of a curriculum, stopping and learning curve."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from wmlab.core.networks import Answerers, TrainingData
from wmlab.core.scoring import score
from wmlab.models.networks.training_config import TrainingConfig

_VALIDATION_SCORES = ("validation_loss", "validation_accuracy")
_CURVE_TYPES = {"stage": int, "passed": bool}  # The other curves are floats.
_MIN_RELATIVE_GAIN = 1e-4  # A smaller fall of the validation loss is no gain, as in torch's ReduceLROnPlateau.


@dataclass
class Schedule:
    """The progress of a population's training. Every field is an array, so it goes into a checkpoint as it is.

    Attributes:
        position: The number of finished epochs, and the number of finished blocks in the present epoch.
        active: Whether each member is still training.
        diverged: Whether each member was stopped for a loss that was not finite.
        lr: Each member's present learning rate.
        best: Each member's validation loss at its latest gain.
        epochs_without_gain: Each member's epochs since its latest gain or the latest cut of its rate.
        epochs_trained: The number of epochs that each member has trained for.
        stage: The stage of the curriculum that each member is at, counted from 0.
        last_stage: The stage at which a member that meets the criterion stops, and does not move on.
        history: The learning curves: (epoch, curve, member). The array doubles in length when it is full.
    """

    position: np.ndarray
    active: np.ndarray
    diverged: np.ndarray
    lr: np.ndarray
    best: np.ndarray
    epochs_without_gain: np.ndarray
    epochs_trained: np.ndarray
    stage: np.ndarray
    last_stage: np.ndarray
    history: np.ndarray

    @classmethod
    def start(cls, config: TrainingConfig, members: int, data: TrainingData | None = None) -> Self:
        """Return the schedule of that many members before any training."""
        curve_count = len(_curve_names(data.task_validators if data else ()))
        return cls(
            position=np.zeros(2, int),
            active=np.ones(members, bool),
            diverged=np.zeros(members, bool),
            lr=np.full(members, config.lr),
            best=np.full(members, np.inf),
            epochs_without_gain=np.zeros(members, int),
            epochs_trained=np.zeros(members, int),
            stage=np.zeros(members, int),
            last_stage=np.full(members, len(data.earlier_stages) if data else 0),
            history=np.zeros((1, curve_count, members)),
        )

    @property
    def epoch(self) -> int:
        """The number of finished epochs."""
        return int(self.position[0])

    @property
    def blocks_done(self) -> int:
        """The number of finished blocks in the present epoch."""
        return int(self.position[1])

    def data_of(self, row: int, data: TrainingData) -> TrainingData:
        """Return the data of the stage that the member in this row is at."""
        return data.stages[self.stage[row]]

    def rows_by_stage(self, data: TrainingData) -> list[tuple[TrainingData, list[int]]]:
        """Return the data of each stage at which members are training, with their rows.

        The trials of two stages may differ in length, so only the members of one stage can be run together.
        """
        stages_in_use = np.unique(self.stage[self.active])
        return [
            (data.stages[stage], np.flatnonzero(self.active & (self.stage == stage)).tolist())
            for stage in stages_in_use
        ]

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the fields by name, for a checkpoint."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def end_block(self, block: int) -> None:
        """Record that the block with this index in the present epoch is finished."""
        self.position[1] = block + 1

    def validate(self, networks: Answerers, config: TrainingConfig, data: TrainingData) -> np.ndarray:
        """Validate each active member at its own stage, and return its scores: (column, member).

        The columns are the loss and the accuracy, and then those of each task if there are several. What is not
        measured is NaN.
        """
        validation = np.full((len(_validation_names(data.task_validators)), len(self.active)), np.nan)
        if trial_count := config.validation_trial_count(data):
            for stage_data, rows in self.rows_by_stage(data):
                validation[:, rows] = _validation_scores(networks, stage_data, trial_count, rows)
        return validation

    def end_epoch(self, config: TrainingConfig, loss: np.ndarray, validation: np.ndarray) -> None:
        """Record an epoch, cut any rates that are due, and stop or move on the members that are good enough.

        `loss` is each member's mean training loss, and `validation` is what `validate` returns. A member that has
        diverged stops too.
        """
        self.epochs_trained += self.active
        self.diverged |= self.active & ~np.isfinite(loss)
        self.active &= ~self.diverged
        validation_losses = validation[::2]
        has_passed = np.zeros_like(self.active)
        if config.stop_below is not None:
            has_passed = self.active & (validation_losses < config.stop_below).all(axis=0)

        if self.epoch == len(self.history):
            self.history = np.concatenate([self.history, np.zeros_like(self.history)])
        self.history[self.epoch] = loss, *validation, self.lr, self.stage + 1, has_passed
        self.position[:] = self.epoch + 1, 0

        if config.plateau_patience is not None:
            self._count_epochs_without_gain(validation_losses[0])
            self._cut_rates(config, self.epochs_without_gain > config.plateau_patience)
        self.active &= ~(has_passed & (self.stage == self.last_stage))
        self._move_on(config, has_passed & self.active)

    def curves(self, config: TrainingConfig, data: TrainingData) -> list[dict[str, np.ndarray]]:
        """Return each member's columns of the `learning` table, without the curves that were not measured."""
        unmeasured = _unmeasured_curves(config, data)
        batches = config.batches_per_epoch(data.shape)
        rate_shares = config.rate_shares(batches * np.arange(1, self.epoch + 1) - 1, config.total_steps(data.shape))
        member_curves = []
        for row, epochs in enumerate(self.epochs_trained):
            columns = {"epoch": np.arange(1, epochs + 1)}
            for index, name in enumerate(_curve_names(data.task_validators)):
                if name not in unmeasured:
                    columns[name] = self.history[:epochs, index, row].astype(_CURVE_TYPES.get(name, float))
            columns["lr"] *= rate_shares[:epochs]
            member_curves.append(columns)
        return member_curves

    def _move_on(self, config: TrainingConfig, is_moving: np.ndarray) -> None:
        """Take these members to their next stage. They start it at the full rate, with no memory of a plateau."""
        self.stage += is_moving
        self.lr[is_moving] = config.lr
        self.best[is_moving] = np.inf
        self.epochs_without_gain[is_moving] = 0

    def _count_epochs_without_gain(self, validation_loss: np.ndarray) -> None:
        """Start the count again for the members whose validation loss is a new best, and add one for the rest."""
        gained = validation_loss < self.best * (1 - np.sign(self.best) * _MIN_RELATIVE_GAIN)  # A loss may be negative.
        self.best[gained] = validation_loss[gained]
        self.epochs_without_gain = np.where(gained, 0, self.epochs_without_gain + 1)

    def _cut_rates(self, config: TrainingConfig, is_stuck: np.ndarray) -> None:
        """Cut the learning rates of the members that are stuck on a plateau, and start their counts again."""
        lowest_lr = min(config.min_lr, config.lr)
        self.lr[is_stuck] = np.maximum(self.lr[is_stuck] * config.plateau_factor, lowest_lr)
        self.epochs_without_gain[is_stuck] = 0


def _curve_names(task_names: Iterable[str]) -> list[str]:
    """Return the names of the curves in a schedule's history. `task_names` is empty unless there are several tasks."""
    return ["loss", *_validation_names(task_names), "lr", "stage", "passed"]


def _unmeasured_curves(config: TrainingConfig, data: TrainingData) -> set[str]:
    """Return the names of the curves in a schedule's history that mean nothing for these settings and this data."""
    unmeasured = set()
    objective = data.shape.objective
    if not config.validation_trial_count(data):
        unmeasured |= set(_validation_names(data.task_validators))
    if not objective.classifies:
        unmeasured.add("validation_accuracy")
    for name, head in zip(data.task_validators, objective.heads_among(data.shape.outputs), strict=False):
        if not head.objective.classifies:
            unmeasured.add(f"{name}_validation_accuracy")
    if not data.earlier_stages:
        unmeasured |= {"stage", "passed"}
    return unmeasured


def _validation_names(task_names: Iterable[str]) -> list[str]:
    """Return the names of the scores of a validation, among which losses and accuracies take turns."""
    of_each_task = [f"{task_name}_{name}" for task_name in task_names for name in _VALIDATION_SCORES]
    return [*_VALIDATION_SCORES, *of_each_task]


def _validation_scores(networks: Answerers, data: TrainingData, trial_count: int, rows: list[int]) -> np.ndarray:
    """Return the scores of the members in these rows, (column, row). The loss of several tasks is their mean."""
    if not data.task_validators:
        scores = score(networks, data.shape, data.validation, trial_count, rows, purpose="validation")
        return scores.loss_and_accuracy
    by_task = np.array([validate(networks, trial_count, rows) for validate in data.task_validators.values()])
    mean_loss = by_task[:, 0].mean(axis=0)
    no_accuracy = np.full(len(rows), np.nan)
    return np.vstack([mean_loss, no_accuracy, *by_task])
