"""What a run finds out about a user's cell before it trains: its modes, its mixing, its state and its derivative."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import pytest
import torch
from helpers import TINY_RNN
from torch import nn
from torch.nn import functional

import wmlab
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.core.population import Population
from wmlab.core.sequences import Shape, Trials
from wmlab.models.networks.cells import GatedCell, GruCell
from wmlab.models.networks.fused.engine import FusedEngine
from wmlab.models.networks.model import RecurrentModel

SHAPE = Shape(5, 2, 1, SQUARED_ERROR)
RNG = np.random.default_rng(0)
TRIALS = Trials(RNG.normal(size=(7, 5, 2)), RNG.random(7))


@dataclass(frozen=True)
class Then:
    """A leaky unit, whose new state goes through a function."""

    function: object
    gates = ("drive",)

    def step(self, drive, h):
        return self.function(0.5 * h + drive.tanh())


def engine_of(cell, backend="auto"):
    model = RecurrentModel(6, gating=cell, backend=backend)
    return model.engine(SHAPE, model.initial(SHAPE, np.random.default_rng(0))[None], Population(0, range(1)))


def network_of(cell):
    weights = {name: rows[0] for name, rows in engine_of(cell, "torch").weights().items()}
    return RecurrentModel(6, gating=cell).network(SHAPE, weights)


def outputs_of(engine):
    return engine.predict([0], [TRIALS])[0]


def weights_after_a_step(engine):
    engine.learn([0], lambda _: TRIALS, np.array([0.1]), 0)
    engine.learn([0], lambda _: TRIALS, np.array([0.1]), 1)
    return engine.flat


class ByGradMode:
    gates = ("drive",)

    def step(self, drive, h):
        return (0.5 * h + drive.tanh()) * (2 if torch.is_grad_enabled() else 0.5)


class ByTraining(nn.Module):
    gates = ("drive",)

    def step(self, drive, h):
        return (0.5 * h + drive.tanh()) * (2 if self.training else 0.5)


class HoldsAModule:
    gates = ("drive",)

    def __init__(self):
        self.inner = ByTraining()

    def step(self, drive, h):
        return self.inner.step(drive, h)


MODAL = [ByGradMode(), ByTraining(), ByTraining().eval(), HoldsAModule()]
AS_TRAINED, AS_TESTED = Then(lambda h: 2 * h), Then(lambda h: 0.5 * h)


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize("cell", MODAL)
def test_a_cell_trains_in_training_mode_and_is_tested_in_eval_mode(cell, backend):
    mode = getattr(cell, "training", None)
    with torch.no_grad():  # the caller's own mode has no say
        engine = engine_of(cell, backend)
        np.testing.assert_allclose(outputs_of(engine), outputs_of(engine_of(AS_TESTED, "torch")), atol=1e-5)
        np.testing.assert_allclose(
            weights_after_a_step(engine), weights_after_a_step(engine_of(AS_TRAINED, "torch")), atol=1e-4
        )
    assert getattr(cell, "training", None) == mode


@pytest.mark.parametrize("cell", MODAL)
def test_the_returned_network_is_the_tested_one_with_gradients_or_without(cell):
    inputs = torch.tensor(TRIALS.inputs, requires_grad=True)
    network, expected = network_of(cell), network_of(AS_TESTED)(inputs)
    torch.testing.assert_close(network(inputs), expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (network(inputs), expected)))
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            torch.testing.assert_close(network_of(cell)(inputs), expected)
    torch.testing.assert_close(network.train()(inputs), network_of(AS_TRAINED)(inputs))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda h: h - h.mean(1, keepdim=True), "mixes the trials"),
        (lambda h: h.softmax(dim=1), "mixes the trials"),
        (lambda h: h + 1e-4 * h.roll(1, 1), "mixes the trials"),
        (lambda h: h + h.mean(1, keepdim=True) - h.mean(1, keepdim=True).detach(), "mixes the trials"),
        (lambda h: h if torch.is_grad_enabled() else h - h.mean(1, keepdim=True), "mixes the trials"),
        (lambda h: h - h.mean(), "mixes members"),
        (lambda h: h - h.mean(0), "mixes members"),
        (lambda h: h if h.sum() > 0 else -h, "mixes members"),
        (lambda h: h / h.shape[1], "size of its batch"),
        (lambda h: torch.cat([h[:, :4], -h[:, 4:]], dim=1), "a trial's place"),
    ],
)
def test_a_cell_that_mixes_trials_or_members_is_refused(function, message):
    with pytest.raises(wmlab.UserError, match=f"gating: `step` .*{message}.*dim=-1"):
        wmlab.run(*TINY_RNN.split(), gating=Then(function))


@pytest.mark.parametrize(
    "function",
    [
        lambda h: functional.layer_norm(h, h.shape[-1:]),
        nn.LayerNorm(6, elementwise_affine=False),
        lambda h: h.softmax(dim=-1),
        lambda h: h - h.mean(2, keepdim=True),
        lambda h: h @ torch.ones(6, 6).tril(),
        lambda h: h * (h >= h.topk(2).values[..., -1:]),
        lambda h: h * torch.linspace(0, 1, 6, dtype=torch.float64),
        lambda h: h.half(),
    ],
)
def test_a_cell_that_mixes_only_units_is_the_same_as_a_network(function):
    network, inputs = network_of(Then(function)), torch.tensor(TRIALS.inputs)
    expected = outputs_of(engine_of(Then(function)))
    np.testing.assert_allclose(network(inputs)[:, -1:].detach(), expected, atol=1e-5)
    (alone,) = network.step(inputs[0, 0], torch.zeros(6))
    torch.testing.assert_close(alone, network.states(inputs)[0][0, 0])


class Annealed:
    """Its gain falls only after more steps than any check takes."""

    gates = ("drive",)

    def __init__(self, next_step):
        self.next_step = next_step

    def step(self, drive, h):
        return h + drive.tanh() * (1 if self.next_step() < 10**6 else 0.5)


class Counts:
    gates = ("drive",)
    steps = 0

    def step(self, drive, h):
        self.steps += 1
        return h + drive.tanh() * (1 - 1e-12 * self.steps)


class CountsInItsClass(Counts):
    def step(self, drive, h):
        type(self).steps += 1
        return h + drive.tanh()


class CountsInABuffer(nn.Module):
    gates = ("drive",)

    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.tensor(0))

    def step(self, drive, h):
        self.steps += self.training
        return h + drive.tanh() * (self.steps < 10**6)


def counter_in_a_closure():
    steps = count()
    return lambda: next(steps)


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        (Counts(), "self.steps"),
        (CountsInItsClass(), "self.CountsInItsClass.steps"),
        (CountsInABuffer(), "self._buffers.steps"),
        (Annealed(counter_in_a_closure()), "self.next_step.steps"),
    ],
)
def test_a_cell_with_state_of_its_own_is_refused(cell, name):
    with pytest.raises(wmlab.UserError, match=f"`step` changes `{name}`"):
        RecurrentModel(6, gating=cell)


def test_state_that_no_check_can_see_fails_the_run_afterwards(tmp_path, monkeypatch):
    flag = tmp_path / "trained"
    monkeypatch.setattr("wmlab.models.networks.population_module.run_trainer", lambda *_: flag.touch())
    with pytest.raises(wmlab.UserError, match="something else after training"):
        wmlab.run(*TINY_RNN.split(), gating=Then(lambda h: 0.5 * h if flag.exists() else h))


class LazyLeak:
    gates = ("drive",)

    def __init__(self, seed):
        self.seed = seed

    @cached_property
    def leak(self):
        return torch.tensor(np.random.default_rng(self.seed).random(6), dtype=torch.float32)

    def step(self, drive, h):
        return self.leak * h + drive.tanh()


class DrawnLeak(LazyLeak):
    def __init__(self, seed):
        self.leak = LazyLeak(seed).leak


def test_a_constant_may_be_made_on_first_use_but_only_from_a_seed():
    assert isinstance(engine_of(LazyLeak(seed=0)), FusedEngine)
    with pytest.raises(wmlab.UserError, match="drew or saw on its first call"):
        RecurrentModel(6, gating=LazyLeak(seed=None))


def test_a_cell_must_be_the_same_when_it_is_built_again():
    def require_same(seed):
        RecurrentModel(6, gating=DrawnLeak(seed)).require_same_cell(lambda: RecurrentModel(6, gating=DrawnLeak(seed)))

    require_same(seed=0)
    with pytest.raises(wmlab.UserError, match="DrawnLeak computes something else each time that it is built"):
        require_same(seed=None)


def test_a_run_refuses_a_cell_that_draws_its_constants_without_a_seed():
    class Unseeded(DrawnLeak):
        def __init__(self):
            super().__init__(seed=None)

    with pytest.raises(wmlab.UserError, match="each time that it is built"):
        wmlab.run("task=orient_recall", "model.hidden=6", gating=Unseeded)


class MinGru:
    """As Feng et al. 2024 publish it: the gates see only the input, and a high update gate overwrites."""

    gates = apart = ("update_gate", "candidate")

    def step(self, update, candidate, h):
        z = update[0].sigmoid()
        return (1 - z) * h + z * candidate[0]


class MirroredMinGru(MinGru):
    def step(self, update, candidate, h):
        return super().step((-update[0], None), candidate, h)


class NeverForgets(MinGru):
    def step(self, update, candidate, h):
        return h + update[0].sigmoid() * candidate[0]


class NormedLstm:
    def step(self, i, f, z, o, c):
        c = functional.layer_norm(f.sigmoid() * c + i.sigmoid() * z.tanh(), c.shape[-1:])
        return o.sigmoid() * c.tanh(), c


@pytest.mark.parametrize(
    ("cell", "direction"),
    [
        (GatedCell(), 1),
        (GatedCell("subtract", "subtract", "sigmoid"), 1),
        (GruCell(), 1),
        (NormedLstm(), 1),
        (MirroredMinGru(), 1),
        (MinGru(), -1),
        (NeverForgets(), 0),
        (AS_TESTED, 0),
    ],
)
def test_the_derivative_shows_which_way_a_gate_keeps_the_state(cell, direction):
    assert network_of(cell).forget_direction == direction


@pytest.mark.parametrize("setting", [{"forget_bias": 3.0}, {"chrono": True}])
def test_long_memory_at_the_start_does_not_depend_on_the_gates_convention(setting):
    def kept(cell):
        shape = Shape(100, 2, 1, SQUARED_ERROR)
        model = RecurrentModel(6, gating=cell, **setting)
        bias = torch.tensor(model.layout(shape).split(model.initial(shape, np.random.default_rng(0)))["bias"][:6])
        return cell.step((bias, None), (torch.zeros(6), None), torch.ones(6))

    assert kept(MinGru()).mean() > 0.9
    assert kept(MirroredMinGru()).mean() > 0.9


def test_a_forget_bias_that_could_do_nothing_is_refused():
    with pytest.raises(wmlab.UserError, match="changes how much of its state is kept"):
        wmlab.run(*TINY_RNN.split(), "model.forget_bias=2", gating=NeverForgets())


class Wasteful:
    """Uses neither its last gate, which feeds a state that nothing reads, nor its second parameter."""

    gates, states = ("drive", "delayed", "idle"), ("h", "line", "dead_end")

    def initial_parameters(self, rng, hidden):
        return {"gain": 0.0, "spare": 1.0}

    def step(self, drive, delayed, idle, line, gain, spare):
        return gain.exp() * drive.tanh() + line, (delayed - 4).relu(), spare * idle


@pytest.mark.parametrize(
    ("cell", "count"),
    [
        (GatedCell(), 4 * 6 * (6 + 2 + 1) + 7),
        (GatedCell(forget="fixed"), 3 * 6 * (6 + 2 + 1) + 6 + 7),
        (GruCell(), 3 * 6 * (6 + 2 + 1) + 6 + 7),
        (MinGru(), 2 * 6 * (2 + 1) + 7),
        (Wasteful(), 2 * 6 * (6 + 2 + 1) + 6 + 7),
    ],
)
def test_only_the_weights_that_a_cell_uses_are_counted(cell, count):
    assert engine_of(cell, "torch").parameter_count == count
