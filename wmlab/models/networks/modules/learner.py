"""Optimiser steps for one member's module, and a learner that takes them online."""

import numpy as np
import torch
from torch import Tensor, nn

from wmlab.core.objectives import Objective
from wmlab.core.sequences import Trials
from wmlab.models.networks.losses import mean_loss
from wmlab.models.networks.modules.state import seeded
from wmlab.models.networks.modules.stored import MemberModule
from wmlab.models.networks.modules.units import outputs_and_activity_cost
from wmlab.models.networks.threads import one_thread
from wmlab.models.networks.training_config import TrainingConfig

Batch = tuple[Tensor, Tensor, Tensor]  # inputs, targets, and the weight of each scored step in the loss


def optimizer_for(module: nn.Module, config: TrainingConfig) -> torch.optim.Optimizer:
    """Make the configured optimiser for the module's learned parameters."""
    learned = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if config.optimizer == "rmsprop":
        return torch.optim.RMSprop(learned, config.lr, momentum=config.momentum)
    return torch.optim.Adam(learned, config.lr, fused=all(parameter.is_floating_point() for parameter in learned))


def as_batch(trials: Trials) -> Batch:
    """Copy the trials into tensors."""
    return torch.tensor(trials.inputs), torch.tensor(trials.targets), torch.tensor(trials.loss_weights())


def descend(
    module: nn.Module, optimizer: torch.optim.Optimizer, batch: Batch, objective: Objective, clip: float | None
) -> Tensor:
    """Take a step down the loss and any activity cost. Return the mean loss of the answers that are due."""
    inputs, targets, weights = batch
    outputs, activity_cost = outputs_and_activity_cost(module, inputs)
    scored_steps = weights.shape[1]
    loss = mean_loss(objective, outputs[:, -scored_steps:], targets.to(outputs), weights)
    optimizer.zero_grad()
    (loss + activity_cost).backward()
    if clip is not None:
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], clip, foreach=True)
    optimizer.step()
    return loss.detach()


class OnlineModule:
    """An `OnlineLearner` that takes one optimiser step whenever it is given trials."""

    def __init__(self, member: MemberModule, config: TrainingConfig) -> None:
        self._member = member
        self._module = member.module
        self._objective = member.blueprint.shape.objective
        self._clip = config.clip
        self._seed = member.seed
        self._optimizer = optimizer_for(member.module, config)

    @torch.no_grad()
    def predict(self, trials: Trials) -> np.ndarray:
        """Return the module's outputs at the scored steps of the trials."""
        with seeded(self._seed), one_thread():
            return self._module.eval()(torch.tensor(trials.inputs))[:, -trials.scored_steps :].numpy()

    def update(self, trials: Trials) -> None:
        """Take one optimiser step on the trials, with a new seed for any noise that the module draws."""
        self._seed += 1
        with seeded(self._seed), one_thread():
            descend(self._module.train(), self._optimizer, as_batch(trials), self._objective, self._clip)

    def weights(self) -> dict[str, np.ndarray]:
        """Return the module's weights to be stored, and raise unless they bring it back."""
        return self._member.final_weights()
