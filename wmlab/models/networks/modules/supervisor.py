"""The callback that takes one member through its course, under a Trainer of its own."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as lightning
import torch

from wmlab.core.networks import Answerers
from wmlab.core.population import Population
from wmlab.models.networks.lightning_setup import JobTrainer, run_trainer
from wmlab.models.networks.modules.batches import TrialBatch
from wmlab.models.networks.modules.callbacks import forget_best_score
from wmlab.models.networks.modules.course import ACTUAL_RATE, Course, prefixed, unprefixed
from wmlab.models.networks.modules.encoding import decoded, encoded
from wmlab.models.networks.modules.hooks import overrides
from wmlab.models.networks.modules.learner import clip_gradients
from wmlab.models.networks.modules.lightning_modules import TASK_LOSSES, ManyStepLearner, follow_rate
from wmlab.models.networks.modules.metrics import MetricLog
from wmlab.models.networks.modules.state import member_seed, reseed, seeded
from wmlab.models.networks.modules.stored import Weights
from wmlab.models.networks.modules.trainer_state import TrainerState


@dataclass(frozen=True)
class Trainee:
    """One member as its supervisor sees it, whether it is a torch module or a cell's network.

    Attributes:
        learner: What Lightning trains, and callbacks are given.
        networks: The same member, to validate.
        in_blocks: Whether one of Lightning's batches is a block of many steps, so that its overhead is paid rarely.
        weights: A function that returns the weights, as they are stored.
        state: A function that returns all that `load` needs to put the member back as it is.
    """

    learner: lightning.LightningModule
    networks: Answerers
    in_blocks: bool
    weights: Callable[[], Weights]
    state: Callable[[], Weights]
    load: Callable[[Weights], None]


class Supervisor(lightning.Callback):
    """The first of a member's callbacks. It sets the rate, validates, records, stops, saves and resumes.

    As it is first, the start of an epoch is the first moment at which all other hooks are done with the last one.
    """

    def __init__(
        self, trainee: Trainee, course: Course, population: Population, report: Callable[[float], None]
    ) -> None:
        """Supervise the only member of `population`. `report` is called with the share of its steps that are done."""
        self.callbacks = deepcopy(list(course.config.callbacks.values()))
        self.metrics = MetricLog()
        self._trainee = trainee
        self._course = course
        self._population = population
        self._report = report
        self._seed = member_seed(population, population.members[0], "dropout")
        # Without a user's hooks there is nothing to log, and a checkpoint can be saved within an epoch.
        self._has_users_hooks = bool(self.callbacks) or not trainee.in_blocks
        self._has_own_optimizers = overrides(type(trainee.learner), "configure_optimizers")
        self._saved: Weights | None = None  # the checkpoint to resume from, until training starts
        self._trainer_state: TrainerState | None = None
        self._latest_rate = math.nan  # the first optimiser's, at the last step
        self._is_epoch_open = False  # whether an epoch has ended, but is not yet logged

    def train(self, device: str) -> bool:
        """Train the member to its end, from any checkpoint. Return False if that held a member that had ended."""
        course = self._course
        saved = self._population.checkpoint.load()
        if saved:
            course.restore(saved)
            if course.has_ended:
                self._trainee.load(unprefixed("member.", saved))
                return False
            self._saved = saved
        loaders = [course.training_loader(self._trainee.in_blocks)]
        if self._has_users_hooks:
            loaders.append(course.validation_loader())
        logger = self.metrics if self._has_users_hooks else None
        with seeded(self._seed):
            callbacks = [self, *self.callbacks]
            run_trainer(self._trainee.learner, torch.device(device), course.config.epochs, loaders, callbacks, logger)
        course.schedule.active[0] = False
        return True

    def save_as_ended(self) -> None:
        """Save a checkpoint of the member after its training."""
        self._population.checkpoint.save(self._snapshot)

    def on_train_epoch_start(self, trainer: Any, learner: lightning.LightningModule) -> None:
        """Resume if this is the first epoch. Otherwise log the last one, keep its weights, and save if that is due."""
        course = self._course
        if self._trainer_state is None:
            self._trainer_state = TrainerState(trainer, [self.metrics, *self.callbacks])
            if self._saved:
                self._resume(trainer, self._trainer_state, self._saved)
        else:
            self._log_epoch(trainer)
            if course.keeps_present_weights:
                course.keep(self._trainee.weights())
            if course.has_moved_on:
                for callback in self.callbacks:
                    forget_best_score(callback)
            self._save_if_due(trainer)
        reseed(self._seed - 1 - course.schedule.epoch)  # for what hooks draw
        self._set_rate(trainer, course.steps_taken)

    def on_train_batch_start(
        self, trainer: Any, learner: lightning.LightningModule, batch: TrialBatch, index: int
    ) -> None:
        """Set the rate, and seed the step so that dropout is the same after a resume."""
        reseed(self._seed + batch.steps_taken)
        self._set_rate(trainer, batch.steps_taken)
        if self._has_users_hooks and trainer.optimizers:
            rates = self._course.rates_of(batch)  # within a block, the rate moves on as these do
            self._latest_rate = float(trainer.optimizers[0].param_groups[0]["lr"]) * (rates[-1] / (rates[0] or 1))

    def on_before_optimizer_step(self, trainer: Any, learner: lightning.LightningModule, optimizer: Any) -> None:
        """Clip the gradients for wmlab's own optimiser."""
        if not self._has_own_optimizers:
            clip_gradients(optimizer, self._course.config.clip)

    def on_train_batch_end(
        self, trainer: Any, learner: lightning.LightningModule, outputs: Any, batch: TrialBatch, index: int
    ) -> None:
        """Add up the losses, save a checkpoint if one is due, and report the progress."""
        course = self._course
        losses = _losses_of_steps(trainer, learner, outputs, batch)
        course.loss_sum += losses.double().sum().item()
        course.steps_in_epoch += losses.numel()
        if isinstance(learner, ManyStepLearner):
            trainer.set_global_step(course.steps_taken)  # Lightning counted the block as one step
        if not self._has_users_hooks:
            self._save_if_due(trainer)
        self._report(course.steps_taken / course.total_steps)

    def on_validation_batch_start(self, trainer: Any, *_: Any, **__: Any) -> None:
        """End the epoch now: after any hook has swapped in averaged weights, and before any reads the scores."""
        self._end_epoch(trainer)

    def on_train_epoch_end(self, trainer: Any, learner: lightning.LightningModule) -> None:
        """End the epoch, unless Lightning's validation has."""
        self._end_epoch(trainer)

    def on_train_end(self, trainer: Any, learner: lightning.LightningModule) -> None:
        """Log the last epoch."""
        self._log_epoch(trainer)

    def _set_rate(self, trainer: JobTrainer, step: int) -> None:
        if not self._has_own_optimizers:
            follow_rate(trainer.optimizers[0], self._course.rates(step, 1)[0])

    def _end_epoch(self, trainer: JobTrainer) -> None:
        """Validate, and let the schedule record the epoch, change the rate or stop the member."""
        course = self._course
        if not course.steps_in_epoch:
            return
        with _keeping_modes(trainer.lightning_module):
            course.end_epoch(self._trainee.networks)
        self._is_epoch_open = True
        if self._has_users_hooks:
            self.metrics.offer(trainer, course.latest_row())
        if course.has_ended:
            trainer.should_stop = True

    def _log_epoch(self, trainer: JobTrainer) -> None:
        """Note what was logged in the epoch that has ended, and add it to the member's live curves."""
        if not self._is_epoch_open:
            return
        self._is_epoch_open = False
        values = self._course.latest_row()
        if self._has_users_hooks:
            logged = self.metrics.latest(trainer)
            self._course.add_logged(logged | {ACTUAL_RATE: self._latest_rate})
            values |= {name: value for name, value in logged.items() if name not in values}
        self._population.curves.add(self._course.schedule.epoch, values)

    def _snapshot(self) -> Weights:
        return prefixed("member.", self._trainee.state()) | self._course.snapshot()

    def _save_if_due(self, trainer: JobTrainer) -> None:
        """Save all that `_resume` needs. If that cannot be done, a resumed job repeats those epochs."""
        checkpoint = self._population.checkpoint
        if not (checkpoint.is_due and self._trainer_state):
            return
        pickled = self._trainer_state.dumps()
        if pickled is None:
            checkpoint.postpone()
            return
        generators = encoded((np.random.get_state(), random.getstate())) or ""  # torch's is seeded at each step
        of_trainer = {
            "trainer": np.frombuffer(pickled, np.uint8),
            "generators": np.frombuffer(generators.encode(), np.uint8),
            "global_step": np.array([trainer.global_step]),
        }
        checkpoint.save(lambda: self._snapshot() | of_trainer)

    def _resume(self, trainer: JobTrainer, trainer_state: TrainerState, saved: Weights) -> None:
        """Put back the saved state, over whatever the hooks did at the start of training."""
        self._trainee.load(unprefixed("member.", saved))
        trainer_state.loads(saved["trainer"].tobytes())
        trainer.skip_epochs(self._course.schedule.epoch)
        trainer.set_global_step(int(saved["global_step"][0]))
        numpy_state, python_state = decoded(saved["generators"].tobytes().decode())
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def _losses_of_steps(
    trainer: JobTrainer, learner: lightning.LightningModule, outputs: Any, batch: TrialBatch
) -> torch.Tensor:
    """Return the loss of each step in a batch. If a user's step returns none, the task's loss after it stands in."""
    if outputs and TASK_LOSSES in outputs:
        return outputs[TASK_LOSSES]
    if outputs and "loss" in outputs:
        return outputs["loss"].detach().mean() * trainer.accumulate_grad_batches  # by which Lightning has divided it
    with torch.no_grad(), _keeping_modes(learner):
        return batch.loss(learner.eval()(batch.inputs))


@contextmanager
def _keeping_modes(module: torch.nn.Module) -> Iterator[None]:
    """Put each layer back in training or evaluation mode after the block, as it was before."""
    modes = {layer: layer.training for layer in module.modules()}
    yield
    for layer, is_training in modes.items():
        layer.training = is_training
