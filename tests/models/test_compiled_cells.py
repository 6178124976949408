"""Any cell on the fused backend, against the torch backend."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from helpers import TINY_RNN, assert_same_tables
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

import wmlab
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.core.population import Population
from wmlab.core.sequences import Shape, Trials
from wmlab.kernels import native
from wmlab.models.networks.cells import GatedCell, GruCell
from wmlab.models.networks.fused.engine import FusedEngine
from wmlab.models.networks.model import RateModel, RecurrentModel

UNARY = {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": torch.relu,
    "softplus": functional.softplus,
    "steep softplus": lambda x: functional.softplus(x, beta=3, threshold=2),
    "silu": functional.silu,
    "elu": lambda x: functional.elu(x, 0.7),
    "leaky relu": lambda x: functional.leaky_relu(x, 0.2),
    "hardtanh": functional.hardtanh,
    "tanh gelu": lambda x: 0.5 * x * (1 + (0.8 * (x + 0.04 * x**3)).tanh()),
    "gaussian": lambda x: (-x.square()).exp(),
    "expm1": lambda x: x.tanh().expm1(),
    "log": lambda x: (x * x + 0.5).log(),
    "log1p": lambda x: x.abs().log1p(),
    "roots": lambda x: (1 + x * x).sqrt() + (2 + x * x).rsqrt() + (1 + x * x) ** 0.3 + (1 + x * x) ** -1.5,
    "power of a number": lambda x: 2 ** x.tanh(),
    "from one": lambda x: 1 - x,
    "reciprocal": lambda x: 1 / (1 + x * x),
    "clamp": lambda x: x.clamp(-0.3, 0.4) + x.clamp(min=0.1),
    "step": lambda x: x * (x > 0.1) + (x <= -0.2).float(),
    "in place": lambda x: x.clone().mul_(0.5).add_(1),
}
OVER_UNITS = {
    "centre": lambda x: x - x.mean(-1, keepdim=True),
    "layer norm": lambda x: functional.layer_norm(x, x.shape[-1:], eps=0.01),
    "softmax": lambda x: x.softmax(-1),
    "divisive": lambda x: x / (1 + x.norm(dim=-1, keepdim=True)),
    "extremes over units": lambda x: x * x.amax(-1, keepdim=True) - x.min(-1, keepdim=True).values,
}
BINARY = {
    "add": lambda a, b: torch.add(a, b, alpha=0.5),
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": lambda a, b: a / (1.5 + b.tanh()),
    "lerp": lambda a, b: a.lerp(b, 0.3) + a.lerp(b, b.sigmoid()),
    "extremes": lambda a, b: a.maximum(b) - 0.5 * a.minimum(-b),
    "where": lambda a, b: torch.where((a > 0.1) & ~(b > 0.2), a, 0.5 * b),
}


@dataclass(frozen=True)
class Random:
    """Applies a list of operations to its inputs and to the results so far."""

    program: tuple
    gates: tuple
    apart: tuple
    states: tuple
    noises: tuple
    activity_cost: float

    def initial_parameters(self, rng, hidden):
        return {"p": rng.normal(size=hidden)}

    def step(self, a, b, s0, p, s1=None, xi=None):
        values = [a, *(b if self.apart else [b]), s0, p + 0 * a, *(x for x in (s1, xi) if x is not None)]
        inputs = sum(value * (k + 1) / 9 for k, value in enumerate(values))
        for name, first, second in self.program:
            x, y = values[-1 - first % len(values)], values[second % len(values)]
            values.append(BINARY[name](x, y) if name in BINARY else (UNARY | OVER_UNITS)[name](x))
        return tuple((inputs + sum(values[-1 - k :: 2])).tanh() for k in range(len(self.states)))


def both(model, shape, members=1):
    flat = np.stack([model.initial(shape, np.random.default_rng(k)) for k in range(members)])
    fused, readable = (
        replace(model, backend=name).engine(shape, flat, Population(0, range(members))) for name in ("fused", "torch")
    )
    assert isinstance(fused, FusedEngine)
    return fused, readable


def assert_agree(model, shape, count):
    rng, (fused, readable) = np.random.default_rng(0), both(model, shape)
    trials = Trials(rng.normal(size=(count, shape.steps, shape.inputs)), rng.random((count, 2, shape.outputs)))
    np.testing.assert_allclose(fused.predict([0], [trials]), readable.predict([0], [trials]), atol=2e-4)
    batch = [torch.tensor(array[None]) for array in (trials.inputs, trials.targets, trials.mask)]
    loss, expected = readable.gradient(readable.flat, *batch, readable.disturbance([0], count, ("training", 0)))
    found_loss, found = fused.gradient(0, trials)
    assert found_loss == pytest.approx(loss.item(), rel=1e-3)
    np.testing.assert_allclose(found, expected[0], atol=1e-3 * expected.abs().max().item())


@pytest.mark.parametrize("name", UNARY | BINARY)
def test_each_operation_and_its_derivative(name):
    cell = Random(((name, 3, 1),), ("a", "b"), (), ("s0",), (), 0)
    assert_agree(RecurrentModel(11, gating=cell), Shape(3, 2, 1, SQUARED_ERROR), 4)


NAMES = st.sampled_from([*UNARY, *BINARY]) | st.sampled_from([*OVER_UNITS])


@settings(max_examples=25)
@given(
    cell=st.builds(
        Random,
        program=st.lists(st.tuples(NAMES, st.integers(0, 3), st.integers(0, 9)), max_size=5).map(tuple),
        gates=st.just(("a", "b")),
        apart=st.sampled_from([(), ("b",)]),
        states=st.sampled_from([("s0",), ("s0", "s1")]),
        noises=st.sampled_from([(), ("xi",)]),
        activity_cost=st.sampled_from([0, 0.5]),
    ),
    hidden=st.sampled_from([1, 5, 16, 21]),
    noise=st.sampled_from([0.0, 0.1]),
    count=st.sampled_from([1, 10, 13]),
)
def test_random_cells(cell, hidden, noise, count):
    assert_agree(RecurrentModel(hidden, noise, gating=cell), Shape(4, 3, 2, SQUARED_ERROR), count)


@pytest.mark.parametrize(
    "model",
    [RecurrentModel(9, 0.1, gating=GruCell()), RateModel(9, 0.1, excitatory=0.6, rate_cost=0.5, activation="softplus")],
    ids=["gru", "rate"],
)
def test_the_built_in_cells_train_alike_on_both_backends(model):
    shape, rng = Shape(12, 2, 1, SQUARED_ERROR), np.random.default_rng(0)
    engines, trials = both(model, shape, members=2), Trials(rng.normal(size=(90, 12, 2)), rng.random(90))
    losses = [engine.learn([0, 1], lambda _: trials, np.full(2, 0.01), 7) for engine in engines]
    np.testing.assert_allclose(*losses, rtol=1e-3)
    np.testing.assert_allclose(engines[0].flat, engines[1].flat, atol=1e-4)


def test_a_noisy_member_has_the_same_bits_alone_and_on_any_threads():
    wide = "gating=gru model.noise=0.1 model.hidden=72 task.distractors=24 train.batch_size=35 train.epochs=2"
    together, *others = (
        wmlab.run(*f"{TINY_RNN} {wide} {how}".split()) for how in ("threads=1", "threads=2", "shards=3")
    )
    for other in others:
        assert_same_tables(together, other)


@dataclass(frozen=True)
class Scaled:
    gain: float = 2.0
    how: str = ""

    def step(self, i, f, z, o, c):
        c = f.sigmoid() * c + self.gain * z.tanh()
        extra = {
            "erf": torch.erf,
            "cumsum": lambda h: h.cumsum(-1),
            "branch": lambda h: h.nan_to_num() if h.isnan().any() else h,
            "half": lambda h: h.half().float(),
            "bfloat": lambda h: h.bfloat16(),
            "double": lambda h: h * torch.linspace(0, 1, h.shape[-1], dtype=torch.float64),
        }
        return extra.get(self.how, torch.tanh)(c), c


class PerUnit:
    leak = torch.linspace(0.1, 0.9, 6)

    def step(self, i, f, z, o, c):
        return z.tanh() + c, self.leak * c + i.sigmoid() * torch.tensor(0.5)


def test_a_cell_may_hold_a_constant_for_each_unit():
    assert_agree(RecurrentModel(6, gating=PerUnit()), Shape(5, 2, 1, SQUARED_ERROR), 3)


class Gained:
    """It passes its own parameters to torch's norms, or else applies them itself."""

    gates = ("drive",)

    def __init__(self, passes_gains):
        self.passes_gains = passes_gains

    def initial_parameters(self, rng, hidden):
        return {"gain": rng.normal(size=hidden), "shift": rng.normal(size=hidden)}

    def step(self, drive, h, gain, shift):
        units = h.shape[-1:]
        if self.passes_gains:
            drive = functional.layer_norm(drive, units, gain, shift, 0.1)
            return functional.rms_norm(drive + h, units, weight=gain, eps=0.2)
        drive = functional.layer_norm(drive, units, eps=0.1) * gain + shift
        return functional.rms_norm(drive + h, units, eps=0.2) * gain


def test_a_cell_may_pass_its_parameters_to_a_norm_as_gains():
    shape = Shape(5, 2, 1, SQUARED_ERROR)
    passing, applying = (RecurrentModel(6, gating=Gained(passes_gains)) for passes_gains in (True, False))
    assert_agree(passing, shape, 3)
    trials = [Trials(np.random.default_rng(0).normal(size=(4, 5, 2)), np.zeros(4))] * 2
    np.testing.assert_array_equal(*(both(model, shape, 2)[1].predict([0, 1], trials) for model in (passing, applying)))


class Precise:
    """Its constants would be 0 in float32, and 2.5 without the cast to a whole number."""

    gates = ("drive",)
    keep = torch.linspace(1, 6, 6, dtype=torch.float64) * 1e-9 + 1

    def step(self, drive, h):
        return ((self.keep - 1) * 1e8).float() * h + drive.tanh() * torch.tensor(2.5).int()


def test_constants_keep_their_own_types():
    assert_agree(RecurrentModel(6, gating=Precise()), Shape(5, 2, 1, SQUARED_ERROR), 3)


class ExponentialGates:
    """The sLSTM of Beck et al. 2024, without its stabiliser. Its states grow huge, and their derivatives tiny."""

    gates, states = ("input_gate", "forget_gate", "candidate", "output_gate"), ("h", "c", "n")

    def step(self, i, f, z, o, c, n):
        c = f.exp() * c + i.exp() * z.tanh()
        n = f.exp() * n + i.exp()
        return o.sigmoid() * c / n, c, n


def test_tiny_derivatives_of_huge_states_are_kept():
    assert_agree(RecurrentModel(6, forget_bias=1.0, gating=ExponentialGates()), Shape(45, 2, 1, SQUARED_ERROR), 4)


@pytest.mark.parametrize("cell", [GatedCell(), Scaled(0.2)], ids=["built in", "own"])
def test_fading_derivatives_are_dropped_before_they_turn_denormal(cell):
    shape = Shape(400, 1, 1, SQUARED_ERROR)
    fused, _ = both(RecurrentModel(6, gating=cell), shape)
    smallest = []
    for steps in range(20, 400, 20):
        inputs = np.zeros((1, steps, 1))
        inputs[0, 0] = 1  # so the input weights' gradient is the derivative at the first step
        gradient = fused.layout.split(fused.gradient(0, Trials(inputs, np.ones(1)))[1])["input"]
        smallest.append(np.abs(gradient[gradient != 0]).min(initial=np.inf))
    assert 1e-30 < min(smallest) < 1e-15
    assert smallest[-1] == np.inf


def test_another_value_of_a_constant_compiles_nothing():
    assert_agree(RecurrentModel(6, 0.1, gating=Scaled(1.0)), Shape(3, 2, 1, SQUARED_ERROR), 2)
    compiled = native._compiled.cache_info().misses
    assert_agree(RecurrentModel(6, 0.2, gating=Scaled(0.3)), Shape(3, 2, 1, SQUARED_ERROR), 2)
    assert native._compiled.cache_info().misses == compiled


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("erf", "`erf`"),
        ("cumsum", "`cumsum`"),
        ("branch", "code that torch cannot trace"),
        ("half", "values of type torch.float16"),
        ("bfloat", "values of type torch.bfloat16"),
        ("double", "values of type torch.float64"),
    ],
)
def test_a_cell_that_is_not_covered_runs_on_torch_and_says_why_once(how, cause, caplog):
    results = wmlab.run(*TINY_RNN.split(), "seed=0,1", "train.epochs=1", gating=Scaled(how=how))
    assert results.table("members")["mse"].notna().all()
    assert [cause in line for logger, _, line in caplog.record_tuples if logger == "wmlab"] == [True]
    with pytest.raises(wmlab.UserError, match=f"backend: fused has no form of {cause}"):
        wmlab.run("backend=fused", gating=Scaled(how=how))
