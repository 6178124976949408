"""The trials of one member, as the batches that Lightning hands to steps and callbacks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from wmlab.core.objectives import Objective
from wmlab.core.sequences import Trials
from wmlab.models.networks.losses import mean_loss


@dataclass(eq=False)
class TrialBatch:
    """Some trials as tensors, which unpack as `inputs, targets, mask`. Answers lie in the last steps of a trial."""

    trials: Trials
    objective: Objective
    steps_taken: int = 0  # by the optimiser, before this batch
    device: torch.device | str = "cpu"

    @cached_property
    def inputs(self) -> Tensor:
        """The inputs, (trials, steps, inputs)."""
        return torch.tensor(self.trials.inputs, device=self.device)

    @cached_property
    def targets(self) -> Tensor:
        """The targets as floats, (trials, scored steps, values). A class is one value, its number."""
        return torch.tensor(self.trials.targets, device=self.device)

    @cached_property
    def mask(self) -> Tensor:
        """Whether an answer is due, (trials, scored steps)."""
        return torch.tensor(self.trials.mask, device=self.device)

    @cached_property
    def weights(self) -> Tensor:
        """How much each answer counts in the loss, (trials, scored steps). It is 0 where none is due."""
        return torch.tensor(self.trials.loss_weights(), device=self.device)

    def loss(self, outputs: Tensor) -> Tensor:
        """Return the task's mean loss for these outputs, which are (trials, steps, outputs)."""
        return loss_of_outputs(self.objective, outputs, self.targets, self.weights)

    def to(self, device: torch.device | str, **_: object) -> Self:
        """Return the batch with its tensors on this device. Lightning calls this before each step."""
        return replace(self, device=device)

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.inputs, self.targets, self.mask))

    def __getitem__(self, index: int) -> Tensor:
        return tuple(self)[index]


def loss_of_outputs(objective: Objective, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the mean loss of the answers that are due, given the outputs at all steps."""
    scored_steps = weights.shape[1]
    return mean_loss(objective, outputs[:, -scored_steps:], targets.to(outputs), weights)


@dataclass(frozen=True, eq=False)
class Loader:
    """What Lightning takes for a data loader: a number of batches, which `draw` yields anew in each epoch."""

    length: int
    draw: Callable[[], Iterator[TrialBatch]]

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[TrialBatch]:
        return self.draw()
