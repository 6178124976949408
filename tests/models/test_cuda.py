"""The torch backend on a GPU, against the compiled backend on the CPU."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from wmlab import Trials
from wmlab.core.networks import Intervention
from wmlab.core.objectives import CLASSES, SQUARED_ERROR, Head, SeveralObjectives, SquaredError
from wmlab.core.population import Population
from wmlab.core.sequences import Shape
from wmlab.core.task_loss import TaskLoss
from wmlab.models.networks.cells import GatedCell, GruCell
from wmlab.models.networks.model import RateModel, RecurrentModel
from wmlab.models.networks.training_config import TrainingConfig

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
TRAINING = TrainingConfig(batch_size=10)
ABSOLUTE_ERROR = SquaredError(TaskLoss(lambda outputs, targets: (outputs - targets).abs().mean(1), False))
TWO_HEADS = SeveralObjectives(heads=(Head(CLASSES, 0, 2), Head(SQUARED_ERROR, 2, 1)))


@dataclass(frozen=True)
class Waiting(GatedCell):
    """A cell that copies a number from the host at each step, which no graph can hold."""

    def step(self, i, f, z, o, c):
        return super().step(i, f, z, o, c * torch.tensor(0.9).to(c.device))


def engines_and_trials(model, objective):
    shape = Shape(12, 2, 3, objective)
    flat = np.stack([model.initial(shape, np.random.default_rng(member)) for member in range(4)])
    engines = [replace(model, device=device).engine(shape, flat, Population(0, range(4))) for device in ("cpu", "cuda")]

    def trials_of(row):
        rng = np.random.default_rng(row)
        targets = rng.integers(2, size=(55, 2, shape.target_width))
        return Trials(rng.normal(size=(55, 12, 2)), targets, weights=rng.random(55))

    return *engines, trials_of


@pytest.mark.parametrize(
    ("model", "objective", "is_recorded"),
    [
        (RecurrentModel(20, train=TRAINING), SQUARED_ERROR, True),
        (RecurrentModel(20, 0.1, layers=2, gating=GruCell(), train=TRAINING), CLASSES, True),
        (RecurrentModel(20, rank=2, train=replace(TRAINING, optimizer="adamw")), TWO_HEADS, True),
        (RateModel(20, 0.1, excitatory=0.8, rate_cost=0.1, train=replace(TRAINING, optimizer="sgd")), CLASSES, True),
        (RecurrentModel(20, train=TRAINING), ABSOLUTE_ERROR, False),
        (RecurrentModel(20, gating=Waiting(), train=TRAINING), SQUARED_ERROR, False),
    ],
)
def test_a_gpu_trains_and_tests_as_the_cpu_does(model, objective, is_recorded):
    cpu, gpu, trials_of = engines_and_trials(model, objective)
    rates = np.linspace(0.001, 0.003, 24).reshape(4, 6)
    for block, rows in enumerate([range(4), range(4), [0, 2], [1, 3]]):  # Members stop, or are at different stages.
        expected_losses, losses = (engine.learn(rows, trials_of, rates, 6 * block) for engine in (cpu, gpu))
        np.testing.assert_allclose(losses.cpu(), expected_losses, atol=1e-4)
    np.testing.assert_allclose(gpu.flat.cpu(), cpu.flat, atol=3e-4)
    assert bool(gpu._step._recordings) == is_recorded

    trials = trials_of(0)
    disturbed = [engine.under(Intervention(0.5, 0.2), trials) for engine in (cpu, gpu)]
    np.testing.assert_allclose(*(engine.predict([3], [trials]) for engine in disturbed), atol=1e-3)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_recorded_steps_never_wait_for_the_gpu():
    _, gpu, trials_of = engines_and_trials(RecurrentModel(20, 0.1, train=TRAINING), SQUARED_ERROR)
    gpu.learn(range(4), trials_of, np.full(4, 0.003), 0)
    before = gpu.flat.clone()
    torch.cuda.set_sync_debug_mode("error")
    try:
        gpu.learn(range(4), trials_of, np.full(4, 0.003), 6)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not torch.equal(gpu.flat, before)
