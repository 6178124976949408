"""The training of one member's module, with a LightningModule, an optimiser and a Trainer of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pytorch_lightning as lightning
import torch
from torch import nn

from wmlab.core.population import Population
from wmlab.models.networks.modules.batches import TrialBatch
from wmlab.models.networks.modules.callbacks import acts_at_each_step
from wmlab.models.networks.modules.course import Course, TrainedMember
from wmlab.models.networks.modules.hooks import has_hooks, overrides
from wmlab.models.networks.modules.learner import descend, optimizer_for
from wmlab.models.networks.modules.lightning_modules import ManyStepLearner, StepLearner, follow_rate
from wmlab.models.networks.modules.processes import SoloTraining
from wmlab.models.networks.modules.state import member_seed, reseed
from wmlab.models.networks.modules.stored import Blueprint, Weights
from wmlab.models.networks.modules.supervisor import Supervisor, Trainee
from wmlab.models.networks.modules.under_test import ModuleNetworks
from wmlab.models.networks.threads import one_thread


@dataclass(frozen=True)
class MemberTraining(SoloTraining):
    """How to train any member of a population of modules."""

    blueprint: Blueprint

    def train(self, population: Population, weights: Weights | None, report: Callable[[float], None]) -> TrainedMember:
        """Train the only member of this population."""
        (number,) = population.members
        if weights is None:
            member = self.blueprint.build(member_seed(population, number))
        else:
            member = self.blueprint.rebuild(weights, self.device)
        member.module.train()
        course = Course(number, self.config, self.data)
        learner = self._learner_for(member.module, course, member_seed(population, number, "dropout"))
        trainee = Trainee(
            learner,
            ModuleNetworks([member.module], self.data.shape, population),
            in_blocks=isinstance(learner, ManyStepLearner),
            weights=member.weights,
            state=member.weights,
            load=partial(member.load, device=self.device),
        )
        supervisor = Supervisor(trainee, course, population, report)
        with one_thread():
            has_trained = supervisor.train(self.device)
            # Checked first, as a job that resumed from the last snapshot would no longer see what that lacks.
            final_weights = member.final_weights(self.device)
        if has_trained:
            supervisor.save_as_ended()
        return course.outcome(final_weights)

    def _learner_for(self, module: nn.Module, course: Course, seed: int) -> lightning.LightningModule:
        """Return what Lightning is to train. That takes blocks of steps, unless a user's code wants to see each."""
        config = self.config

        def make_optimizer() -> torch.optim.Optimizer:
            return optimizer_for(module, config)

        def take_steps(block: TrialBatch, optimizer: torch.optim.Optimizer) -> torch.Tensor:
            tensors = (tensor.split(config.batch_size) for tensor in (block.inputs, block.targets, block.weights))
            batches = list(zip(*tensors, strict=True))
            losses = []
            for index, rate in enumerate(course.rates_of(block)):
                reseed(seed + block.steps_taken + index)
                follow_rate(optimizer, rate)
                losses.append(descend(module, optimizer, batches[index], block.objective, config.clip))
            return torch.stack(losses)

        if isinstance(module, lightning.LightningModule) and (config.callbacks or has_hooks(type(module))):
            return _completed(module, StepLearner(module, make_optimizer))
        if any(map(acts_at_each_step, config.callbacks.values())):
            return StepLearner(module, make_optimizer)
        return ManyStepLearner(module, make_optimizer, take_steps)


def _completed(module: lightning.LightningModule, lender: StepLearner) -> lightning.LightningModule:
    """Return a user's LightningModule, with wmlab's own in place of any of the three methods that it lacks."""
    for name in ("training_step", "validation_step", "configure_optimizers"):
        if not overrides(type(module), name):
            setattr(module, name, getattr(lender, name))
    return module
