"""The LightningModules through which wmlab trains one member, and the rate of its optimiser."""

from collections.abc import Callable
from typing import Any

import pytorch_lightning as lightning
import torch
from torch import Tensor, nn

from wmlab.models.networks.modules.batches import TrialBatch
from wmlab.models.networks.modules.units import outputs_and_penalty

TASK_LOSSES = "task_losses"  # among a step's outputs: the losses without any penalty
SCHEDULED_RATE = "scheduled_lr"  # in an optimiser's group: the rate that wmlab last asked for


class StepLearner(lightning.LightningModule):
    """A `network` that learns the task's loss and its own penalty, with one step for each of Lightning's batches."""

    def __init__(self, network: nn.Module, make_optimizer: Callable[[], torch.optim.Optimizer]) -> None:
        super().__init__()
        self.network = network
        self._make_optimizer = make_optimizer

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the network's outputs."""
        return self.network(inputs)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Make the optimiser."""
        return self._make_optimizer()

    def training_step(self, batch: TrialBatch, index: int) -> dict[str, Tensor]:
        """Return the loss to descend, and the task's part of it."""
        outputs, penalty = outputs_and_penalty(self.network, batch.inputs)
        loss = batch.loss(outputs)
        return {"loss": loss + penalty, TASK_LOSSES: loss.detach()}

    def validation_step(self, batch: TrialBatch, index: int) -> None:
        """Do nothing, as wmlab has scored these trials. Without this method Lightning calls no hook of validation."""


class ManyStepLearner(StepLearner):
    """A learner whose function `take_steps` does all the steps of a batch itself, and returns their losses.

    To Lightning its optimisation is automatic, so that a scheduler which a callback adds is stepped.
    """

    def __init__(
        self,
        network: nn.Module,
        make_optimizer: Callable[[], torch.optim.Optimizer],
        take_steps: Callable[[TrialBatch, torch.optim.Optimizer], Tensor],
    ) -> None:
        super().__init__(network, make_optimizer)
        self._take_steps = take_steps

    def training_step(self, batch: TrialBatch, index: int) -> dict[str, Tensor]:
        """Take the batch's steps."""
        losses = self._take_steps(batch, self.trainer.optimizers[0])
        return {"loss": losses.mean(), TASK_LOSSES: losses}

    def backward(self, *_: Any, **__: Any) -> None:
        """Do nothing, as the steps are taken."""

    def optimizer_step(self, epoch: int, index: int, optimizer: Any, closure: Any = None) -> None:
        """Run `training_step`, and take no further step."""
        closure()


def follow_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    """Set the learning rate. If a callback has changed it by some factor, the new rate keeps that factor."""
    for group in optimizer.param_groups:
        if group.setdefault(SCHEDULED_RATE, group["lr"]) != rate:
            group["lr"] = rate * _rate_factor(group)
            group[SCHEDULED_RATE] = rate


def _rate_factor(group: dict[str, Any]) -> float:
    """Return the factor by which callbacks have changed the rate of one of an optimiser's groups."""
    return group["lr"] / group[SCHEDULED_RATE] if group[SCHEDULED_RATE] else 1.0
