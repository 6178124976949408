"""The loss of a batch in torch, which is the weighted mean of its answers' losses."""

import torch
from torch import Tensor

from wmlab.core.objectives import Objective


def mean_loss(objective: Objective, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return one member's loss. The objective sees only the answers that count.

    `outputs` and `targets` are (trials, scored steps, values), and `weights` is (trials, scored steps).
    """
    counts = weights > 0
    if not counts.any():
        return outputs[counts].sum()  # This is zero, and has a gradient.
    answer_weights = weights[counts]
    return (objective.losses(outputs[counts], targets[counts]) * answer_weights).sum() / answer_weights.sum()


def stacked_mean_losses(objective: Objective, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the `mean_loss` of each member, for tensors whose first axis is the member.

    A built-in loss is taken of all steps of all members at once and then masked, so that a GPU is not waited for.
    """
    if objective.uses_task_loss:
        return torch.stack([mean_loss(objective, *batch) for batch in zip(outputs, targets, weights, strict=True)])
    targets = targets.where(weights[..., None] > 0, 0)
    losses = objective.losses(outputs.flatten(0, 2), targets.flatten(0, 2)).view_as(weights)
    total_weights = weights.sum(dim=(1, 2))
    return (losses * weights).sum(dim=(1, 2)) / total_weights.where(total_weights > 0, 1)
