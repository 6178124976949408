"""Clipping and the optimisers for stacked members in torch, as torch.optim defines them for one network."""

from torch import Tensor

from wmlab.models.networks.training_config import ADAM_DECAYS, EPSILON, NORM_EPSILON, RMSPROP_DECAY, TrainingConfig


def descended(
    config: TrainingConfig, flat: Tensor, moments: Tensor, gradient: Tensor, lr: Tensor | float, step: Tensor | int
) -> Tensor:
    """Return the weights after one step down the clipped gradient, and update the `moments` in place.

    `flat` and `gradient` are (member, weight), `moments` is (member, 2, weight), and `lr` is (member, 1). `step` counts
    the optimiser's steps from 1.
    """
    gradient = _clipped(gradient, config.clip)
    if config.optimizer == "adamw":
        flat = flat * (1 - lr * config.decay)
    elif config.decay:
        gradient = gradient + config.decay * flat
    return flat - lr * _direction(config, gradient, moments, step)


def _clipped(gradient: Tensor, limit: float | None) -> Tensor:
    """Return each member's gradient, scaled down to a norm of at most `limit`."""
    if limit is None:
        return gradient
    norms = gradient.norm(dim=1, keepdim=True)
    return gradient * (limit / (norms + NORM_EPSILON)).clamp(max=1)


def _direction(config: TrainingConfig, gradient: Tensor, moments: Tensor, step: Tensor | int) -> Tensor:
    """Update `moments` in place, and return what the optimiser subtracts from the weights at a learning rate of 1."""
    mean, square = moments.unbind(1)
    if config.optimizer in ("adam", "adamw"):
        mean_decay, square_decay = ADAM_DECAYS
        mean.lerp_(gradient, 1 - mean_decay)
        square.lerp_(gradient.square(), 1 - square_decay)
        corrected_mean = mean / (1 - mean_decay**step)
        corrected_square = square / (1 - square_decay**step)
        return corrected_mean / (corrected_square.sqrt() + EPSILON)
    if config.optimizer == "rmsprop":
        square.lerp_(gradient.square(), 1 - RMSPROP_DECAY)
        gradient = gradient / (square.sqrt() + EPSILON)
    return mean.mul_(config.momentum).add_(gradient)
