"""Compiled clipping and optimisers for one member. `optimizers` has the readable form."""

import math
from typing import NamedTuple, Self

import numpy as np

from wmlab.kernels.jit import inline, subroutine
from wmlab.kernels.simd import LANES, fma, load, splat, total
from wmlab.models.networks.training_config import ADAM_DECAYS, EPSILON, NORM_EPSILON, RMSPROP_DECAY, TrainingConfig

_NEGLIGIBLE = 1e-17  # Smaller values are dropped, before they or their squares turn denormal, which is very slow.
_ADAM, _RMSPROP, _SGD = range(3)


class OptimizerRule(NamedTuple):
    """The settings of a step of training, in a form that kernels can take."""

    kind: int
    mean_decay: float  # For RMSprop and SGD this is the momentum.
    square_decay: float
    epsilon: float
    clip: float  # The largest norm of a gradient, which is infinite if there is no clipping.
    norm_epsilon: float  # Clipping adds this to the norm.
    coupled_decay: float  # This times the weights is added to the clipped gradient.
    decoupled_decay: float  # The weights shrink by this times the learning rate, as in AdamW.
    activity_cost: float
    bounds: np.ndarray  # (2, weight): each weight's lowest and highest value. It is empty if no weight is bounded.

    @classmethod
    def of(cls, config: TrainingConfig, activity_cost: float, bounds: np.ndarray) -> Self:
        """Gather the training config, the cost on activity and the weights' bounds."""
        kind = {"adam": _ADAM, "adamw": _ADAM, "rmsprop": _RMSPROP, "sgd": _SGD}[config.optimizer]
        mean_decay, square_decay = ADAM_DECAYS if kind == _ADAM else (config.momentum, RMSPROP_DECAY)
        is_decoupled = config.optimizer == "adamw"
        return cls(
            kind=kind,
            mean_decay=mean_decay,
            square_decay=square_decay,
            epsilon=EPSILON,
            clip=config.clip or np.inf,
            norm_epsilon=NORM_EPSILON,
            coupled_decay=0.0 if is_decoupled else config.decay,
            decoupled_decay=config.decay if is_decoupled else 0.0,
            activity_cost=activity_cost,
            bounds=bounds if np.isfinite(bounds).any() else bounds[:, :0].copy(),
        )


@subroutine
def descend(
    rule: OptimizerRule,
    flat: np.ndarray,
    moments: np.ndarray,
    gradient: np.ndarray,
    total_weight: float,
    lr: float,
    step: int,
) -> None:
    """Take one step down the clipped mean gradient, and update the weights `flat` and the `moments` in place.

    `gradient` is a sum over answers whose weights add up to `total_weight`, and is overwritten. `step` counts the
    optimiser's steps from 1.
    """
    lowest, highest = rule.bounds[0], rule.bounds[1]
    for i in range(len(lowest)):
        gradient[i] *= lowest[i] != highest[i]  # A weight that cannot move must not count towards the norm.
    mean_gradient_norm = _norm(gradient) / total_weight
    scale = np.float32(min(1.0, rule.clip / (mean_gradient_norm + rule.norm_epsilon)) / total_weight)
    coupled_decay = np.float32(rule.coupled_decay)
    kept_share = np.float32(1 - lr * rule.decoupled_decay)
    for i in range(len(flat)):
        gradient[i] = _zero_if_negligible(gradient[i] * scale + coupled_decay * flat[i])
        flat[i] *= kept_share
    if rule.kind == _ADAM:
        _adam_step(rule, flat, moments, gradient, lr, step)
    else:
        if rule.kind == _RMSPROP:
            _divide_by_running_size(rule, gradient, moments[1])
        _momentum_step(rule, flat, moments[0], gradient, lr)
    for i in range(len(lowest)):
        flat[i] = _clamped(flat[i], lowest[i], highest[i])


@inline
def _adam_step(
    rule: OptimizerRule, flat: np.ndarray, moments: np.ndarray, gradient: np.ndarray, lr: float, step: int
) -> None:
    """Take a step of Adam."""
    mean, square = moments[0], moments[1]
    epsilon = np.float32(rule.epsilon)
    mean_gain = np.float32(1 - rule.mean_decay)
    square_gain = np.float32(1 - rule.square_decay)
    # These two correct the moments for having started at zero.
    corrected_lr = np.float32(lr / (1 - rule.mean_decay ** float(step)))
    root_correction = np.float32((1 - rule.square_decay ** float(step)) ** -0.5)
    for i in range(len(flat)):
        g = gradient[i]
        mean[i] = _zero_if_negligible(mean[i] + mean_gain * (g - mean[i]))
        square[i] += square_gain * (g * g - square[i])
        flat[i] -= corrected_lr * mean[i] / (np.sqrt(square[i]) * root_correction + epsilon)


@inline
def _divide_by_running_size(rule: OptimizerRule, gradient: np.ndarray, square: np.ndarray) -> None:
    """Update RMSprop's running mean of the squared gradient, and divide the gradient by its root."""
    epsilon = np.float32(rule.epsilon)
    square_gain = np.float32(1 - rule.square_decay)
    for i in range(len(square)):
        square[i] += square_gain * (gradient[i] * gradient[i] - square[i])
        gradient[i] /= np.sqrt(square[i]) + epsilon


@inline
def _momentum_step(
    rule: OptimizerRule, flat: np.ndarray, velocity: np.ndarray, gradient: np.ndarray, lr: float
) -> None:
    """Take a step of gradient descent with momentum."""
    momentum = np.float32(rule.mean_decay)
    for i in range(len(flat)):
        velocity[i] = _zero_if_negligible(momentum * velocity[i] + gradient[i])
        flat[i] -= np.float32(lr) * velocity[i]


@inline
def _zero_if_negligible(x: np.float32) -> np.float32:
    return np.float32(0) if abs(x) < np.float32(_NEGLIGIBLE) else x


@inline
def _clamped(x: np.float32, lowest: np.float32, highest: np.float32) -> np.float32:
    """Return x within its bounds. A NaN is kept."""
    if x < lowest:
        return lowest
    return highest if x > highest else x


@inline
def _norm(values: np.ndarray) -> float:
    """Return the Euclidean norm of an array that is padded with zeros to whole vectors."""
    squares = splat(0.0)
    for i in range(0, len(values), LANES):
        squares = fma(load(values, i), load(values, i), squares)
    return math.sqrt(total(squares))
