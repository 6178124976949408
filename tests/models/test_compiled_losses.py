"""A user's loss is compiled if it can be, and trains the same network either way."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from wmlab import Trials
from wmlab.core.objectives import Classes, LossAlone
from wmlab.core.population import Population
from wmlab.core.sequences import Shape
from wmlab.core.task_loss import TaskLoss
from wmlab.models.networks.model import RecurrentModel
from wmlab.models.networks.training_config import TrainingConfig

MIXING = torch.tensor([[1.0, 2, 0], [0, -1, 3], [0.5, 0, 1]])


def normal_likelihood(outputs, targets):
    mean, log_sd, _ = outputs.unbind(dim=1)
    return log_sd + 0.5 * ((targets[:, 0] - mean) / log_sd.exp()) ** 2


def focal(outputs, classes):
    log_chance = outputs.log_softmax(dim=1).gather(1, classes[:, None])[:, 0]
    return -((1 - log_chance.exp()) ** 2) * log_chance


def branching(outputs, targets):
    errors = (outputs - targets).abs().sum(dim=1)
    return errors if errors.sum() >= 0 else -errors


def of_values(loss):
    return LossAlone(TaskLoss(loss, takes_classes=False), values=3)


def summed(loss):
    return of_values(lambda outputs, targets: loss(outputs, targets, reduction="none").sum(dim=1))


COMPILED = {
    "absolute": summed(functional.l1_loss),
    "huber": summed(functional.huber_loss),
    "smooth": summed(functional.smooth_l1_loss),
    "squared": summed(functional.mse_loss),
    "binary": summed(functional.binary_cross_entropy_with_logits),
    "poisson": summed(functional.poisson_nll_loss),
    "normal": of_values(normal_likelihood),
    "circular": of_values(lambda outputs, targets: (1 - torch.cos(outputs - 6 * targets)).mean(dim=-1)),
    "cosine": of_values(lambda outputs, targets: 1 - functional.cosine_similarity(outputs, targets)),
    "quantile": of_values(
        lambda outputs, targets: torch.max(0.9 * (targets - outputs), 0.1 * (outputs - targets)).sum(1)
    ),
    "mixed": of_values(lambda outputs, targets: ((outputs - targets) @ MIXING)[:, 1:].norm(dim=1)),
    "soft classes": of_values(lambda outputs, targets: functional.cross_entropy(outputs, targets, reduction="none")),
    "smoothed": Classes(
        TaskLoss(torch.nn.CrossEntropyLoss(MIXING[0] + 1, reduction="none", label_smoothing=0.1), True)
    ),
    "focal": Classes(TaskLoss(focal, takes_classes=True)),
}
LEFT_TO_TORCH = {
    "branching": of_values(branching),
    "gamma": of_values(lambda outputs, targets: torch.lgamma(outputs.exp() + targets).sum(dim=1)),
    "rounded": of_values(lambda outputs, targets: (outputs - (3 * targets).long()).square().sum(dim=1)),
    "by batch size": of_values(lambda outputs, targets: (outputs - targets).square().sum(dim=1) * len(outputs)),
}


@pytest.mark.parametrize("name", COMPILED | LEFT_TO_TORCH)
def test_a_users_loss_takes_the_step_that_it_takes_on_torch(name):
    objective = (COMPILED | LEFT_TO_TORCH)[name]
    shape, rng = Shape(4, 2, 3, objective), np.random.default_rng(0)
    targets = rng.integers(3, size=(13, 2)) if objective.classifies else rng.random((13, 2, 3))
    trials = Trials(rng.normal(size=(13, 4, 2)), targets, rng.random((13, 2)) < 0.8, weights=rng.random(13))
    train = TrainingConfig(optimizer="sgd", clip=None)
    flat = 3 * RecurrentModel(7).initial(shape, rng)[None]
    fused, readable = (
        RecurrentModel(7, train=train, backend=backend).engine(shape, flat, Population(0, range(1)))
        for backend in ("fused", "torch")
    )
    losses = [engine.learn([0], lambda _: trials, np.ones(1), 0) for engine in (fused, readable)]
    np.testing.assert_allclose(*losses, rtol=1e-5)
    np.testing.assert_allclose(fused.flat, readable.flat, atol=2e-5, rtol=1e-5)
    assert (fused._loss_spec is not None) == (name in COMPILED)
