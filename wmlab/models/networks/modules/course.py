"""One member's way through its epochs: its trials, its learning curve and its kept weights."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from wmlab.core.networks import Answerers, TrainingData
from wmlab.core.result import with_added_columns
from wmlab.models.networks.modules.batches import Loader, TrialBatch
from wmlab.models.networks.modules.stored import OUTPUTS, Weights
from wmlab.models.networks.schedule import Schedule
from wmlab.models.networks.training_config import TrainingConfig

ACTUAL_RATE = "wmlab.lr"  # among the logged columns: the optimiser's rate, which then replaces the scheduled one
_MOST_STEPS_PER_BLOCK = 50
_MOST_INPUTS_PER_BLOCK = 10**6  # numbers, over all the block's trials and steps


class TrainedMember(NamedTuple):
    """The outcome of training one member."""

    weights: Weights
    curve: dict[str, np.ndarray]  # the member's rows of the `learning` table
    diverged: bool
    weights_by_epoch: dict[int, Weights]  # after each of `TrainingConfig.kept_epochs`, if the protocol wants them


class Course:
    """The trials of one member, and the record of its training. Trials are drawn in *blocks* of many steps.

    Attributes:
        loss_sum: The sum of the losses of the present epoch's steps.
        steps_in_epoch: The number of those steps.
        logged: The columns that the user's code has added to the learning curve.
    """

    def __init__(self, member: int, config: TrainingConfig, data: TrainingData) -> None:
        self.config = config
        self.data = data
        self.schedule = Schedule.start(config, 1, data)
        self.loss_sum = 0.0
        self.steps_in_epoch = 0
        self.logged: dict[str, list[float]] = {}
        self._stage_data = data  # of the epoch that was last begun
        self._member = member
        self._kept_epochs = config.kept_epochs if data.keeps_weights else []
        self._kept_weights: Weights = {}  # by "kept.EPOCH.NAME"
        self._epoch_size = config.sequences_per_epoch(data.shape)
        self._steps_per_epoch = config.batches_per_epoch(data.shape)
        inputs_per_step = config.batch_size * data.shape.steps * data.shape.inputs
        steps_per_block = int(np.clip(_MOST_INPUTS_PER_BLOCK // inputs_per_step, 1, _MOST_STEPS_PER_BLOCK))
        self._block_size = config.batch_size * steps_per_block  # in trials

    @property
    def has_ended(self) -> bool:
        """Whether the member has stopped, or has trained for all its epochs."""
        return not self.schedule.active[0] or self.schedule.epoch >= self.config.epochs

    @property
    def has_moved_on(self) -> bool:
        """Whether the next epoch is at a later stage of the curriculum than the last finished one."""
        (curve,) = self.schedule.curves(self.config, self.data)
        return "passed" in curve and bool(curve["passed"][-1])

    @property
    def total_steps(self) -> int:
        """The number of the optimiser's steps in all epochs."""
        return self.config.total_steps(self.data.shape)

    @property
    def steps_taken(self) -> int:
        """The number of the optimiser's steps so far."""
        return self.schedule.epoch * self._steps_per_epoch + self.steps_in_epoch

    def training_loader(self, in_blocks: bool) -> Loader:
        """Return what is left of each epoch, with a batch for each block or else for each step."""
        batch_size = self._block_size if in_blocks else self.config.batch_size
        return Loader(math.ceil(self._epoch_size / batch_size), lambda: self._training_batches(batch_size))

    def validation_loader(self) -> Loader:
        """Return the validation trials of the stage at which the member has just trained."""
        count = self.config.validation_trial_count(self.data)

        def batches() -> Iterator[TrialBatch]:
            data = self._stage_data
            for start in range(0, count, self._block_size):
                trials = data.validation(self._member, start, min(self._block_size, count - start))
                yield TrialBatch(trials, data.shape.objective)

        return Loader(math.ceil(count / self._block_size), batches)

    def rates(self, first_step: int, count: int) -> list[float]:
        """Return the learning rates that the settings ask for, at that many steps of the present epoch."""
        shares = self.config.rate_shares(np.arange(first_step, first_step + count), self.total_steps)
        return (self.schedule.lr[0] * shares).tolist()

    def rates_of(self, batch: TrialBatch) -> list[float]:
        """Return the `rates` of all the steps in one of Lightning's batches."""
        return self.rates(batch.steps_taken, math.ceil(len(batch.trials) / self.config.batch_size))

    def end_epoch(self, networks: Answerers) -> None:
        """Validate, and let the schedule record the epoch, cut the rate, move to the next stage or stop."""
        validation = self.schedule.validate(networks, self.config, self.data)
        self.schedule.end_epoch(self.config, np.array([self.loss_sum / self.steps_in_epoch]), validation)
        self.loss_sum = 0.0
        self.steps_in_epoch = 0

    def add_logged(self, values: Mapping[str, float]) -> None:
        """Add the last finished epoch's row to the logged columns. A new column is NaN in the earlier rows."""
        for name in {**self.logged, **values}:
            column = self.logged.setdefault(name, [math.nan] * (self.schedule.epoch - 1))
            column.append(values.get(name, math.nan))

    def latest_row(self) -> dict[str, float]:
        """Return the last finished epoch's losses and accuracies, by their names in the table `learning`."""
        (curve,) = self.schedule.curves(self.config, self.data)
        return {name: float(values[-1]) for name, values in curve.items() if name.endswith(("loss", "accuracy"))}

    @property
    def keeps_present_weights(self) -> bool:
        """Whether the weights after the last finished epoch are wanted."""
        return self.schedule.epoch in self._kept_epochs and not self.steps_in_epoch

    def keep(self, weights: Weights) -> None:
        """Keep the weights after the last finished epoch."""
        self._kept_weights |= prefixed(f"kept.{self.schedule.epoch}.", weights)

    def snapshot(self) -> Weights:
        """Return all that `restore` needs, as named arrays."""
        progress = {"loss_sum": np.array([self.loss_sum]), "steps_in_epoch": np.array([self.steps_in_epoch])}
        return self.schedule.arrays() | self._kept_weights | prefixed("logged.", self._logged_arrays()) | progress

    def restore(self, saved: Weights) -> None:
        """Go on from a snapshot."""
        self.schedule = Schedule(**{name: saved[name] for name in self.schedule.arrays()})
        self.loss_sum = saved["loss_sum"][0]
        self.steps_in_epoch = int(saved["steps_in_epoch"][0])
        self.logged = {name: column.tolist() for name, column in unprefixed("logged.", saved).items()}
        self._kept_weights = {name: array for name, array in saved.items() if name.startswith("kept.")}

    def outcome(self, final_weights: Weights) -> TrainedMember:
        """Return the trained member. Its final weights stand in for those of any kept epoch from its last one on."""
        (curve,) = self.schedule.curves(self.config, self.data)
        logged = self._logged_arrays()
        if ACTUAL_RATE in logged:
            curve["lr"] = logged.pop(ACTUAL_RATE)
        curve = with_added_columns(curve, logged, "model")
        stand_in = {name: array for name, array in final_weights.items() if name != OUTPUTS}
        kept = {epoch: unprefixed(f"kept.{epoch}.", self._kept_weights) or stand_in for epoch in self._kept_epochs}
        return TrainedMember(final_weights, curve, bool(self.schedule.diverged[0]), kept)

    def _logged_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.array(self.logged[name]) for name in sorted(self.logged)}

    def _training_batches(self, batch_size: int) -> Iterator[TrialBatch]:
        """Yield the present epoch's trials from the first that is not yet trained on."""
        data = self._stage_data = self.schedule.data_of(0, self.data)
        epoch = self.schedule.epoch
        for start in range(self.steps_in_epoch * self.config.batch_size, self._epoch_size, self._block_size):
            count = min(self._block_size, self._epoch_size - start)
            block = data.train(self._member, epoch * self._epoch_size + start, count)
            for offset in range(0, count, batch_size):
                steps_taken = epoch * self._steps_per_epoch + (start + offset) // self.config.batch_size
                yield TrialBatch(block[offset : offset + batch_size], data.shape.objective, steps_taken)


def prefixed(prefix: str, weights: Mapping[str, np.ndarray]) -> Weights:
    """Return the arrays with the prefix put before each name."""
    return {prefix + name: array for name, array in weights.items()}


def unprefixed(prefix: str, saved: Mapping[str, np.ndarray]) -> Weights:
    """Return the arrays whose names have the prefix, with the prefix taken off."""
    return {name.removeprefix(prefix): array for name, array in saved.items() if name.startswith(prefix)}
