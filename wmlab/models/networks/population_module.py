"""Train a whole population as one LightningModule, under one Trainer."""

import math

import numpy as np
import pytorch_lightning as lightning
import torch

from wmlab.core.networks import Training, TrainingData
from wmlab.core.sequences import Trials
from wmlab.models.networks.engine import Engine
from wmlab.models.networks.lightning_setup import run_trainer
from wmlab.models.networks.schedule import Schedule
from wmlab.models.networks.watching import add_latest_epoch, training_done

_BLOCK_VALUES = 100_000  # A block holds up to this many input values for each member, and at least one batch.


class PopulationModule(lightning.LightningModule):
    """The training loop of an engine's members, as Lightning runs it.

    Lightning's batch is a *block* of optimiser steps, so its overhead is paid once for many of them. Short epochs with
    nothing to decide between them share one block, and one of Lightning's epochs. Optimisation is manual, because each
    member has its own rate, clipping and stopping time.

    Attributes:
        loss_sums: The summed losses of the batches so far: (member, epoch in progress). They stay on the device, and
            are read only as epochs end.
        kept: The weights after each of the `kept_epochs`: (kept epoch, member, weight).
    """

    loss_sums: torch.Tensor
    kept: torch.Tensor

    def __init__(self, engine: Engine, data: TrainingData) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.engine = engine
        self.data = data
        self.config = engine.config
        self.population = engine.population
        self.schedule = Schedule.start(self.config, len(self.population), data)
        self.kept_epochs = np.array(self.config.kept_epochs if data.keeps_weights else [])

        batch_size = self.config.batch_size
        values_per_batch = batch_size * data.shape.steps * data.shape.inputs
        self.block_size = batch_size * max(1, _BLOCK_VALUES // values_per_batch)
        self.epoch_size = self.config.sequences_per_epoch(data.shape)
        self.batches_per_epoch = self.config.batches_per_epoch(data.shape)
        acts_between_epochs = self.config.validation_trial_count(data) or data.keeps_weights
        can_merge_epochs = not acts_between_epochs and self.epoch_size % batch_size == 0
        self.epochs_at_once = max(1, self.block_size // self.epoch_size) if can_merge_epochs else 1

        self.register_buffer("kept", engine.flat.new_zeros(len(self.kept_epochs), *engine.flat.shape))
        self.register_buffer("loss_sums", torch.zeros(len(self.population), self.epochs_at_once, dtype=torch.float64))

    @property
    def epochs_in_progress(self) -> int:
        """The number of training epochs in Lightning's present epoch."""
        return min(self.epochs_at_once, self.config.epochs - self.schedule.epoch)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        """Give Lightning no optimiser, as the engine takes the steps itself."""
        return []

    def train_dataloader(self) -> range:
        """Return the position in the epoch at which each block starts. The trials are drawn when they are needed."""
        return range(0, self.epoch_size, self.block_size)

    def training_step(self, start: int, block: int) -> None:
        """Train the active members on the block that begins `start` sequences into the epoch, and report progress."""
        schedule = self.schedule
        if block < schedule.blocks_done:
            return  # This block was done before the checkpoint that this run began from.
        members = self.population.members
        epochs = self.epochs_in_progress
        first_trial = schedule.epoch * self.epoch_size + start
        trial_count = min(self.block_size, self.epoch_size - start) * epochs

        def trials_of_row(row: int) -> Trials:
            return schedule.data_of(row, self.data).train(members[row], first_trial, trial_count)

        steps_taken = schedule.epoch * self.batches_per_epoch + start // self.config.batch_size
        steps = steps_taken + np.arange(math.ceil(trial_count / self.config.batch_size))
        rates = np.outer(schedule.lr, self.config.rate_shares(steps, self.config.total_steps(self.data.shape)))
        for _, rows in schedule.rows_by_stage(self.data):
            losses = self.engine.learn(rows, trials_of_row, rates, steps_taken)
            self.loss_sums[:, :epochs] += losses.double().view(len(members), epochs, -1).sum(dim=2)
        schedule.end_block(block)
        self.population.checkpoint.save_if_due(self.snapshot)
        self.population.progress(
            training_done(schedule, self.config, (first_trial + trial_count) / self.epoch_size),
            f"epoch {schedule.epoch + epochs}, {schedule.active.sum()} of {len(members)} still training",
        )

    def on_train_epoch_end(self) -> None:
        """Validate, record the epochs that have ended, keep the weights if asked, and stop once no member is active."""
        validation = self.schedule.validate(self.engine, self.config, self.data)
        loss_sums_by_epoch = self.loss_sums.cpu().numpy().T[: self.epochs_in_progress]
        for mean_loss in loss_sums_by_epoch / self.batches_per_epoch:
            self.schedule.end_epoch(self.config, mean_loss, validation)
        add_latest_epoch(self.population.curves, self.schedule)
        self.loss_sums.zero_()
        # The later kept epochs get these weights too, in case training stops before it reaches them.
        next_kept = np.searchsorted(self.kept_epochs, self.schedule.epoch)
        self.kept[next_kept:] = self.engine.flat
        self.trainer.should_stop = not self.schedule.active.any()

    def snapshot(self) -> dict[str, np.ndarray]:
        """Return the arrays of a checkpoint, which hold everything that training needs to go on."""
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()} | self.schedule.arrays()

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        """Take up the state of a `snapshot`."""
        self.load_state_dict({name: torch.tensor(saved[name]) for name in self.state_dict()})
        self.schedule = Schedule(**{name: saved[name] for name in self.schedule.arrays()})


def train_population(engine: Engine, data: TrainingData) -> Training:
    """Train the engine's members to the end, starting from the population's checkpoint if it has one."""
    module = PopulationModule(engine, data)
    if saved := engine.population.checkpoint.load():
        module.restore(saved)
    device = engine.flat.device  # Lightning moves the module to the CPU when it has finished.
    epochs_left = engine.config.epochs - module.schedule.epoch
    run_trainer(module, device, math.ceil(epochs_left / module.epochs_at_once))
    epochs_and_weights = zip(module.kept_epochs.tolist(), module.kept.cpu().numpy(), strict=True)
    weights_by_epoch = {epoch: engine.weights_by_name(flat) for epoch, flat in epochs_and_weights}
    curves = module.schedule.curves(engine.config, data)
    return Training(engine.to(device), curves, module.schedule.diverged, weights_by_epoch)
