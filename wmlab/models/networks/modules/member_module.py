"""The training of one member's module, with a LightningModule, an optimiser and a Trainer of its own."""

import math
import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pytorch_lightning as lightning
import torch

from wmlab.core.checkpoint import Checkpoint
from wmlab.core.live_curves import LiveCurves
from wmlab.core.networks import TrainingData
from wmlab.core.population import Population
from wmlab.core.scoring import score
from wmlab.models.networks.lightning_setup import run_trainer
from wmlab.models.networks.modules.encoding import decoded, encoded
from wmlab.models.networks.modules.learner import Batch, as_batch, descend, optimizer_for
from wmlab.models.networks.modules.state import arrays, member_seed, reseed, seeded, tensors
from wmlab.models.networks.modules.stored import OUTPUTS, Blueprint, MemberModule, Weights
from wmlab.models.networks.modules.under_test import ModuleNetworks
from wmlab.models.networks.schedule import Schedule
from wmlab.models.networks.threads import one_thread
from wmlab.models.networks.training_config import TrainingConfig
from wmlab.models.networks.watching import add_latest_epoch

_MOST_STEPS_PER_BLOCK = 50
_MOST_INPUTS_PER_BLOCK = 10**6  # numbers, over all the block's trials and steps


class TrainedMember(NamedTuple):
    """The outcome of training one member."""

    weights: Weights
    curve: dict[str, np.ndarray]  # the member's rows of the `learning` table
    diverged: bool
    weights_by_epoch: dict[int, Weights]  # after each of `TrainingConfig.kept_epochs`, if the protocol wants them


class MemberLearner(lightning.LightningModule):
    """The LightningModule that trains one member. Its `population` holds that member alone.

    Lightning's batch is a *block* of optimiser steps, as its overhead would add half to a small module's step.
    """

    def __init__(
        self,
        member: MemberModule,
        config: TrainingConfig,
        data: TrainingData,
        population: Population,
        report: Callable[[float], None],
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.member = member
        self.module = member.module
        self.config = config
        self.data = data
        self.population = population
        self.report = report
        self.networks = ModuleNetworks([member.module], data.shape, population)
        self.schedule = Schedule.start(config, 1)
        self.seed = member_seed(population, population.members[0], "dropout")

        self.epoch_size = config.sequences_per_epoch(data.shape)
        self.batches_per_epoch = math.ceil(self.epoch_size / config.batch_size)
        inputs_per_batch = config.batch_size * data.shape.steps * data.shape.inputs
        steps_per_block = int(np.clip(_MOST_INPUTS_PER_BLOCK // inputs_per_batch, 1, _MOST_STEPS_PER_BLOCK))
        self.block_size = config.batch_size * steps_per_block  # in trials

        self.loss_sum = 0.0  # over the steps of the present epoch
        self.restored_optimizer_state: Weights = {}
        self.kept_epochs = config.kept_epochs if data.keeps_weights else []
        self.kept_weights: Weights = {}  # by "kept.EPOCH.NAME"

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Make the optimiser, in the state that `restore` found, if it was called."""
        self.optimizer = optimizer_for(self.module, self.config)
        parameters = self.optimizer.param_groups[0]["params"]
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key in self.restored_optimizer_state:
            _, index, name = key.split(".")
            like = {key: torch.zeros(()) if name == "step" else parameters[int(index)]}
            state.setdefault(int(index), {})[name] = tensors(self.restored_optimizer_state, like)[key]
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        return self.optimizer

    def train_dataloader(self) -> range:
        """Return the position in the epoch of each block's first trial."""
        return range(0, self.epoch_size, self.block_size)

    def training_step(self, start: int, block: int) -> None:
        """Take the optimiser steps of the block that starts at that trial, and save a checkpoint if one is due."""
        schedule = self.schedule
        if block < schedule.position[1]:
            return  # done before the checkpoint that this run began from
        self.optimizer.param_groups[0]["lr"] = float(schedule.lr[0])
        losses = []
        steps_taken = schedule.epoch * self.batches_per_epoch + start // self.config.batch_size
        for step, batch in enumerate(self._batches(start), steps_taken):
            reseed(self.seed + step)  # so that dropout is the same after a resume
            losses.append(descend(self.module, self.optimizer, batch, self.data.shape.objective, self.config.clip))
        self.loss_sum += torch.stack(losses).double().sum().item()
        schedule.position[1] = block + 1
        self.population.checkpoint.save_if_due(self.snapshot)
        self.report((steps_taken + len(losses)) / (self.config.epochs * self.batches_per_epoch))

    def on_train_epoch_end(self) -> None:
        """Validate, let the schedule set the rate or stop the training, and keep the weights if they are wanted."""
        validation = np.full((2, 1), np.nan)  # the loss and the accuracy of this one member
        if size := self.config.validation_trial_count(self.data):
            scores = score(self.networks, self.data.shape, self.data.validation, size, purpose="validation")
            validation = scores.loss_and_accuracy
            self.module.train()
        self.schedule.end_epoch(self.config, np.array([self.loss_sum / self.batches_per_epoch]), validation)
        add_latest_epoch(self.population.curves, self.schedule)
        self.loss_sum = 0.0
        self.trainer.should_stop = not self.schedule.active[0]
        if self.schedule.epoch in self.kept_epochs:
            self.kept_weights |= _prefixed(f"kept.{self.schedule.epoch}.", self.member.weights())

    def snapshot(self) -> dict[str, np.ndarray]:
        """Return all that `restore` needs to go on from this point, as named arrays."""
        optimizer_state: Weights = {}
        for index, state in self.optimizer.state_dict()["state"].items():
            optimizer_state |= _prefixed(f"optimizer.{index}.", arrays(state))
        generators = encoded((np.random.get_state(), random.getstate())) or ""  # torch's is seeded at each step
        progress = {"loss_sum": np.array([self.loss_sum]), "generators": np.frombuffer(generators.encode(), np.uint8)}
        weights = _prefixed("module.", self.member.weights())
        return weights | optimizer_state | self.schedule.arrays() | self.kept_weights | progress

    def restore(self, saved: dict[str, np.ndarray], device: str) -> None:
        """Go on from a snapshot. Call it within `seeded`, as it sets NumPy's and Python's global generators."""
        self.member.load(_unprefixed("module.", saved), device)
        numpy_state, python_state = decoded(saved["generators"].tobytes().decode())
        np.random.set_state(numpy_state)
        random.setstate(python_state)
        self.schedule = Schedule(**{name: saved[name] for name in self.schedule.arrays()})
        self.loss_sum = saved["loss_sum"][0]
        self.restored_optimizer_state = {key: array for key, array in saved.items() if key.startswith("optimizer.")}
        self.kept_weights = {key: array for key, array in saved.items() if key.startswith("kept.")}

    def weights_by_epoch(self, final_weights: Weights) -> dict[int, Weights]:
        """Return the weights after each kept epoch. The final ones stand in for any epoch after training stopped."""
        stand_in = {name: array for name, array in final_weights.items() if name != OUTPUTS}
        return {epoch: _unprefixed(f"kept.{epoch}.", self.kept_weights) or stand_in for epoch in self.kept_epochs}

    def _batches(self, start: int) -> Iterator[Batch]:
        """Draw the block of trials that starts at this position in the epoch, and return it in batches."""
        count = min(self.block_size, self.epoch_size - start)
        trials_seen = self.schedule.epoch * self.epoch_size + start
        block = as_batch(self.data.train(self.population.members[0], trials_seen, count))
        return zip(*(tensor.to(self.device).split(self.config.batch_size) for tensor in block), strict=True)


class MemberTraining(NamedTuple):
    """How to train any member of a population. It can be sent to another process."""

    blueprint: Blueprint
    config: TrainingConfig
    data: TrainingData
    device: str
    seed: int
    stage: int

    def fit(
        self,
        number: int,
        initial_weights: Weights | None,
        checkpoint: Checkpoint,
        curves: LiveCurves,
        report: Callable[[float], None],
    ) -> TrainedMember:
        """Train the member with this number, going on from the checkpoint if that holds anything.

        Without `initial_weights`, the member starts from its seed. `report` is called with the share that is done.
        """
        members = range(number, number + 1)
        population = Population(self.seed, members, checkpoint=checkpoint, stage=self.stage, curves=curves)
        if initial_weights is None:
            member = self.blueprint.build(member_seed(population, number))
        else:
            member = self.blueprint.rebuild(initial_weights, self.device)
        member.module.train()
        learner = MemberLearner(member, self.config, self.data, population, report)
        with one_thread(), seeded(learner.seed):
            if saved := checkpoint.load():
                learner.restore(saved, self.device)
            epochs_left = self.config.epochs - learner.schedule.epoch
            trains = learner.schedule.active[0] and epochs_left > 0
            if trains:
                run_trainer(learner, torch.device(self.device), epochs_left)
            # Checked first, as a job that resumed from the last snapshot would no longer see what that lacks.
            final_weights = member.final_weights(self.device)
            if trains:
                checkpoint.save(learner.snapshot)
        (curve,) = learner.schedule.curves(self.config, self.data)
        diverged = bool(learner.schedule.diverged[0])
        return TrainedMember(final_weights, curve, diverged, learner.weights_by_epoch(final_weights))


def _prefixed(prefix: str, weights: Weights) -> Weights:
    """Return the arrays with the prefix put before each name."""
    return {prefix + name: array for name, array in weights.items()}


def _unprefixed(prefix: str, saved: Weights) -> Weights:
    """Return the arrays whose names have the prefix, with the prefix taken off."""
    return {name.removeprefix(prefix): array for name, array in saved.items() if name.startswith(prefix)}
