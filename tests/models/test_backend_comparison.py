"""Every run compares its compiled cell with torch, and trains on torch if they differ."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from helpers import TINY_RNN, assert_same_tables

import wmlab
from wmlab.core.errors import say_once
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.core.population import Population
from wmlab.core.sequences import Shape, Trials
from wmlab.models.networks.backend_agreement import BackendComparison, made_up_trials
from wmlab.models.networks.cells import GatedCell
from wmlab.models.networks.fused import compiler
from wmlab.models.networks.fused.engine import FusedEngine
from wmlab.models.networks.fused.operations import OPERATIONS
from wmlab.models.networks.model import RecurrentModel

pytestmark = pytest.mark.slow
RIGHT = dict(OPERATIONS)
TINY_SORTER = "task=wcst model=rnn model.hidden=8 seeds=2 protocol.rounds=1 protocol.max_trials=30"


@pytest.fixture
def miscompile(monkeypatch):
    """Replace the compiled form of an operation, and keep the wrong code out of other tests' cache."""
    monkeypatch.setattr(compiler, "_compiled", cache(compiler._compiled.__wrapped__))
    say_once.cache_clear()
    return lambda name, operation: monkeypatch.setitem(OPERATIONS, name, operation)


def lines(caplog):
    return [line for logger, _, line in caplog.record_tuples if logger == "wmlab"]


def assert_same_weights(first, second):
    for name in ("input", "recurrent"):
        joined = (np.concatenate([job.weights()[name] for job in results.jobs]) for results in (first, second))
        np.testing.assert_allclose(*joined, atol=1e-6)


@pytest.mark.parametrize("keys", [TINY_RNN, TINY_SORTER], ids=["fit", "online"])
@pytest.mark.parametrize(("name", "difference"), [("tanh", "outputs"), ("sigmoid_backward", "gradients")])
def test_a_miscompiled_cell_runs_on_torch_or_is_refused(keys, name, difference, miscompile, caplog):
    miscompile(name, lambda *arguments: 1.05 * RIGHT[name](*arguments))
    assert_same_weights(wmlab.run(*keys.split(), "shards=2"), wmlab.run(*keys.split(), "backend=torch"))
    problem = f"The compiled GatedCell differs from torch's in its {difference}"
    assert lines(caplog) == [f"{problem}, so it runs on the slower torch backend."]
    with pytest.raises(wmlab.UserError, match=f"backend: {problem}. Use backend=auto"):
        wmlab.run(*keys.split(), "backend=fused")


class Loud:
    """Its inputs are larger than those of the made-up trials."""

    steps, inputs, outputs, objective, chance = 3, 1, 1, "mse", 1 / 12

    def __init__(self, gain: float = 1e4):
        self.gain = gain

    def sample(self, rng, count):
        values = rng.random((count, 3, 1))
        return Trials(self.gain * values, values[:, 0, 0])


def test_a_fault_that_only_the_tasks_trials_show_holds_for_probes_and_kept_epochs(miscompile, caplog):
    miscompile("tanh", lambda x: abs(x).where(">", 100, 0, RIGHT["tanh"](x)))
    keys = "seeds=2 model.hidden=8 train.epochs=2 train.epoch_size=40 protocol.test_size=20 protocol.test_along=true"
    wmlab.run(*keys.split(), task=Loud(1.0))
    assert not lines(caplog)
    keys += " protocol.levels.gain=[5000]"
    results = wmlab.run(*keys.split(), "hydra.sweep.dir=out", task=Loud())
    assert_same_tables(results, wmlab.run(*keys.split(), "backend=torch", task=Loud()))
    assert_same_tables(wmlab.probe(wmlab.load("out"), levels={"gain": [5000]}), results)
    wmlab.run(*keys.split(), "train.init_from=out", task=Loud())


def test_a_shard_without_member_0_can_compare_on_that_members_sentences():
    keys = "task=sentence", "model=rnn", "seeds=2", "train.epochs=1", "train.epoch_size=20"
    assert_same_tables(wmlab.run(*keys, "shards=2"), wmlab.run(*keys))


def test_restored_networks_are_compared_too(miscompile):
    shape, population = Shape(4, 2, 1, SQUARED_ERROR), Population(0, range(1))
    model = RecurrentModel(7)
    weights = model.layout(shape).split(model.initial(shape, np.random.default_rng(0))[None])
    assert isinstance(model.restore(shape, weights, population), FusedEngine)
    compiler._compiled.cache_clear()
    miscompile("tanh", RIGHT["sigmoid"])
    assert not isinstance(RecurrentModel(7).restore(shape, weights, population), FusedEngine)


@dataclass(frozen=True)
class Chaotic:
    gain: float
    gates = ("drive",)

    def step(self, drive):
        return (self.gain * drive).tanh()


class Spiking:
    gates, states, noises = ("drive",), ("spikes", "voltage"), ("xi",)

    def step(self, drive, voltage, xi):
        voltage = 0.9 * voltage + 3 * drive + 0.3 * xi
        smooth = (4 * voltage - 4).sigmoid()
        spikes = smooth + ((voltage > 1).float() - smooth).detach()
        return spikes, voltage * (1 - spikes)


class Exploding:
    gates = ("drive",)

    def step(self, drive, h):
        return h + (3 * drive).exp()


def difference(cell, seed, noise=0.0):
    shape, rng = Shape(64, 2, 1, SQUARED_ERROR), np.random.default_rng(seed)
    model = RecurrentModel(30, noise, gating=cell)
    comparison = BackendComparison(model.layout(shape), noise, model._traces, model.initial(shape, rng))
    trials = Trials(0.1 * rng.normal(size=(10, 64, 2)), rng.random(10))
    return comparison.difference(trials) or comparison.difference(made_up_trials(shape))


@pytest.mark.parametrize(
    ("cell", "noise"), [(Chaotic(6), 0), (Chaotic(30), 0.1), (Spiking(), 0), (Exploding(), 0), (GatedCell(), 3)]
)
def test_magnified_rounding_is_no_difference(cell, noise):
    assert [difference(cell, seed, noise) for seed in range(2)] == ["", ""]


def test_chaos_hides_no_fault(miscompile):
    miscompile("tanh_backward", lambda gradient, y: gradient * (1.05 - y * y))
    assert difference(Chaotic(6), seed=0) == "gradients"
