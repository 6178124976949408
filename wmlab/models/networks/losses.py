"""The loss of a batch in torch, which is the weighted mean of its answers' losses, and a cell's penalty on weights."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from wmlab.core.errors import SettingError
from wmlab.core.objectives import Objective
from wmlab.models.networks.layout import Layout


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


def differentiator(
    objective: Objective, targets: np.ndarray, weights: np.ndarray
) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """Return the function from a batch's outputs to their `mean_loss` and its derivative, all as arrays.

    NumPy picks and weighs the answers, since each operation that autograd records costs as much as a step of a cell.
    """
    counts = weights > 0
    shares = weights[counts]
    shares /= shares.sum()

    @torch.enable_grad()
    def differentiate(outputs: np.ndarray) -> tuple[float, np.ndarray]:
        derivatives = np.zeros_like(outputs)
        if not len(shares):
            return 0.0, derivatives
        answers = torch.from_numpy(outputs[counts]).requires_grad_()
        losses = objective.losses(answers, torch.from_numpy(targets[counts]))
        derivatives[counts] = torch.autograd.grad(losses, answers, torch.from_numpy(shares))[0].numpy()
        return float(np.einsum("i,i", losses.detach().numpy(), shares)), derivatives

    return differentiate


def penalises_weights(layout: Layout) -> bool:
    """Say whether the cell adds a penalty of its own on the weights."""
    return callable(getattr(layout.wiring.cell, "penalty", None))


@torch.enable_grad()
def penalty_gradient(layout: Layout, flat: Tensor) -> Tensor:
    """Return the gradient of the cell's `penalty`, which takes one member's weights by name."""
    leaf = flat.detach().clone().requires_grad_()
    penalty = layout.wiring.cell.penalty(layout.split(leaf))
    if not (isinstance(penalty, Tensor) and penalty.numel() == 1 and penalty.requires_grad):
        raise SettingError("gating", "`penalty` must return one number as a tensor, which depends on the weights.")
    return torch.autograd.grad(penalty, leaf)[0]
