"""Optimiser steps for one member's module, and a learner that takes them online."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from wmlab.core.objectives import Objective
from wmlab.core.sequences import Trials
from wmlab.models.networks.modules.batches import TrialBatch, loss_of_outputs
from wmlab.models.networks.modules.state import seeded
from wmlab.models.networks.modules.stored import MemberModule
from wmlab.models.networks.modules.units import outputs_and_penalty
from wmlab.models.networks.threads import one_thread
from wmlab.models.networks.training_config import TrainingConfig


def optimizer_for(module: nn.Module, config: TrainingConfig) -> torch.optim.Optimizer:
    """Make the configured optimiser for the module's learned parameters."""
    learned = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if config.optimizer in ("rmsprop", "sgd"):
        with_momentum = torch.optim.RMSprop if config.optimizer == "rmsprop" else torch.optim.SGD
        return with_momentum(learned, config.lr, momentum=config.momentum, weight_decay=config.decay)
    adam = torch.optim.AdamW if config.optimizer == "adamw" else torch.optim.Adam
    is_real = all(parameter.is_floating_point() for parameter in learned)
    return adam(learned, config.lr, weight_decay=config.decay, fused=is_real)


def descend(
    module: nn.Module,
    optimizer: torch.optim.Optimizer,
    tensors: Sequence[Tensor],
    objective: Objective,
    clip: float | None,
) -> Tensor:
    """Take a step down the loss and any penalty, and return the loss. `tensors` are inputs, targets and weights."""
    inputs, targets, weights = tensors
    outputs, penalty = outputs_and_penalty(module, inputs)
    loss = loss_of_outputs(objective, outputs, targets, weights)
    optimizer.zero_grad()
    (loss + penalty).backward()
    clip_gradients(optimizer, clip)
    optimizer.step()
    return loss.detach()


def clip_gradients(optimizer: torch.optim.Optimizer, largest_norm: float | None) -> None:
    """Scale the gradients of all the optimiser's parameters down to that norm, if there is one and theirs is larger."""
    if largest_norm is not None:
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        nn.utils.clip_grad_norm_(parameters, largest_norm, foreach=True)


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
        batch = TrialBatch(trials, self._objective)
        tensors = batch.inputs, batch.targets, batch.weights
        with seeded(self._seed), one_thread():
            descend(self._module.train(), self._optimizer, tensors, self._objective, self._clip)

    def weights(self) -> dict[str, np.ndarray]:
        """Return the module's weights to be stored, and raise unless they bring it back."""
        return self._member.final_weights()
