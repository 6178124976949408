"""The two backends against each other, against torch's own LSTM and optimisers, and against hand-worked values."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from wmlab.core.objectives import CLASSES, SQUARED_ERROR
from wmlab.core.population import Population
from wmlab.core.sequences import Shape, Trials
from wmlab.models.networks.backends import fastest
from wmlab.models.networks.cells import GatedCell
from wmlab.models.networks.layout import Layout
from wmlab.models.networks.model import RecurrentModel
from wmlab.models.networks.training_config import TrainingConfig
from wmlab.models.networks.wiring import Wiring
from wmlab.testing import check_cell

OPERATORS = ("multiply", "subtract")
CELLS = [GatedCell(*options) for options in product(OPERATORS, OPERATORS, ("tanh", "sigmoid"), ("gated", "fixed"))]
SUB = GatedCell("subtract", "subtract", "sigmoid", init="fan_in")


def engines(shape, hidden, cell, members=1, **config):
    model = RecurrentModel(hidden, gating=cell, train=TrainingConfig(**config))
    flat = np.stack([2 * model.initial(shape, np.random.default_rng(k)) for k in range(members)])
    return [
        replace(model, backend=name).engine(shape, flat, Population(0, range(members))) for name in ("fused", "torch")
    ]


def random_trials(shape, count, scored_steps=1):
    rng = np.random.default_rng(0)
    size = count, scored_steps
    targets = (
        rng.random((*size, shape.outputs))
        if shape.objective == SQUARED_ERROR
        else rng.integers(shape.outputs, size=size)
    )
    mask = rng.random(size) < 0.7
    mask[:, -1] = True
    return Trials(rng.normal(size=(count, shape.steps, shape.inputs)), targets, mask)


def torch_gradient(engine, trials):
    loss, gradient = engine.gradient(
        engine.flat, *(torch.tensor(a[None]) for a in (trials.inputs, trials.targets, trials.mask))
    )
    return loss.item(), gradient[0].numpy()


@pytest.mark.parametrize(
    ("cell", "h", "c"), [(GatedCell(), 0.75 * np.tanh(1.2), 1.2), (SUB, 1 / (1 + np.exp(-1.5)) - 0.75, 1.5)]
)
def test_a_step_worked_by_hand(cell, h, c):
    # i = 1/4, f = 1/2, o = 3/4, and z is 0.8 under tanh and 3/4 under the sigmoid.
    third = np.log(3)
    found = cell.step(*torch.tensor([-third, 0, third, third, 2]))
    assert [value.item() for value in found] == pytest.approx([h, c])


@pytest.mark.parametrize("cell", CELLS, ids=repr)
@settings(max_examples=8)
@given(
    hidden=st.sampled_from([1, 3, 8, 13, 20, 32, 50]),
    shape=st.builds(
        Shape, st.integers(1, 23), st.integers(1, 9), st.integers(2, 4), st.sampled_from([SQUARED_ERROR, CLASSES])
    ),
    count=st.integers(1, 27),
    every_step=st.booleans(),
)
def test_outputs_and_gradients_agree(cell, hidden, shape, count, every_step):
    fused, readable = engines(shape, hidden, cell)
    trials = random_trials(shape, count, shape.steps if every_step else 1)
    np.testing.assert_allclose(fused.predict([0], [trials]), readable.predict([0], [trials]), atol=1e-4)
    (loss, gradient), (expected_loss, expected) = fused.gradient(0, trials), torch_gradient(readable, trials)
    assert loss == pytest.approx(expected_loss, rel=1e-4)
    np.testing.assert_allclose(gradient, expected, atol=1e-4 * np.abs(expected).max() + 1e-7)


def test_mult_is_torchs_lstm():
    shape = Shape(15, 3, 1, SQUARED_ERROR)
    fused, readable = engines(shape, 11, GatedCell())
    weights, trials = {name: torch.tensor(array[0]) for name, array in fused.weights().items()}, random_trials(shape, 7)
    lstm = torch.nn.LSTM(3, 11, batch_first=True)
    names = {"weight_ih_l0": "input", "weight_hh_l0": "recurrent", "bias_ih_l0": "bias"}
    lstm.load_state_dict(
        {theirs: weights[ours].t() for theirs, ours in names.items()} | {"bias_hh_l0": torch.zeros(44)}
    )
    outputs = lstm(torch.tensor(trials.inputs))[0][:, -1:] @ weights["readout"] + weights["readout_bias"]
    (outputs - torch.tensor(trials.targets)).square().mean().backward()
    for engine, gradient in ((fused, fused.gradient(0, trials)[1]), (readable, torch_gradient(readable, trials)[1])):
        np.testing.assert_allclose(engine.predict([0], [trials])[0], outputs.detach(), atol=1e-5)
        for theirs, ours in names.items():
            np.testing.assert_allclose(engine.layout.split(gradient)[ours], getattr(lstm, theirs).grad.t(), atol=1e-5)


@pytest.mark.parametrize("clip", [None, 0.05])
@pytest.mark.parametrize(
    ("settings", "make_optimizer"),
    [
        ({}, torch.optim.Adam),
        ({"weight_decay": 0.3}, partial(torch.optim.Adam, weight_decay=0.3)),
        ({"optimizer": "adamw"}, torch.optim.AdamW),
        ({"optimizer": "adamw", "weight_decay": 2.0}, partial(torch.optim.AdamW, weight_decay=2)),
        ({"optimizer": "rmsprop"}, partial(torch.optim.RMSprop, momentum=0.9)),
        ({"optimizer": "sgd", "weight_decay": 0.3}, partial(torch.optim.SGD, momentum=0.9, weight_decay=0.3)),
    ],
)
def test_both_backends_step_as_torchs_optimisers_do(settings, make_optimizer, clip):
    shape = Shape(6, 2, 1, SQUARED_ERROR)
    trials = random_trials(shape, 100)
    both = engines(shape, 5, SUB, clip=clip, batch_size=15, **settings)
    flat = both[1].flat.clone().requires_grad_()
    theirs = make_optimizer([flat])
    rates = np.linspace(0.004, 0.001, 7)
    for start, lr in zip(range(0, 100, 15), rates, strict=True):
        batch = trials[start : start + 15]
        tensors = [torch.tensor(array[None]) for array in (batch.inputs, batch.targets, batch.mask)]
        _, flat.grad = both[1].gradient(flat, *tensors)
        torch.nn.utils.clip_grad_norm_([flat], clip or np.inf)
        theirs.param_groups[0]["lr"] = lr
        theirs.step()
    for engine in both:
        engine.learn([0], lambda _: trials[:45], rates[None, :3], 0)
        engine.learn([0], lambda _: trials[45:], rates[None, 3:], 3)
        np.testing.assert_allclose(engine.flat, flat.detach(), atol=2e-5)


@pytest.mark.parametrize("backend", [0, 1], ids=["fused", "torch"])
def test_a_member_full_of_nan_leaves_the_others_alone(backend):
    shape = Shape(6, 2, 1, SQUARED_ERROR)
    healthy, sick = (engines(shape, 5, SUB, members=3, batch_size=7)[backend] for _ in range(2))
    sick.flat[0] = np.nan
    losses = [
        engine.learn([0, 1, 2], lambda _: random_trials(shape, 20), np.full(3, 0.01), 0) for engine in (healthy, sick)
    ]
    assert losses[1][0].isnan().all()
    assert torch.equal(healthy.flat[1:], sick.flat[1:])


def test_a_fixed_forget_gate_stays_constant_and_still_learns():
    shape = Shape(6, 2, 1, SQUARED_ERROR)
    for engine in engines(shape, 4, replace(SUB, forget="fixed")):
        before = engine.weights()["bias"][0, 4:8]
        engine.learn([0], lambda _: random_trials(shape, 40), np.array([0.01]), 0)
        after = engine.weights()
        assert not after["input"][..., 4:8].any()
        assert not after["recurrent"][..., 4:8].any()
        assert (after["bias"][0, 4:8] != before).all()


def test_initial_weights():
    def drawn(cell, forget_bias=0, chrono_steps=None):
        layout = Layout(2, 100, 1, Wiring.of(cell))
        return layout.split(layout.initial(np.random.default_rng(0), forget_bias, chrono_steps))

    assert np.abs(drawn(GatedCell())["input"]).max() == pytest.approx(0.1, rel=0.02)
    assert np.abs(drawn(SUB)["input"]).max() == pytest.approx(0.5**0.5, rel=0.02)
    assert np.abs(drawn(SUB)["recurrent"]).max() == pytest.approx(0.1, rel=0.02)
    assert drawn(SUB, 1)["bias"] - drawn(SUB)["bias"] == pytest.approx(np.repeat([0, 1, 0, 0], 100), abs=1e-6)
    i, f, z, _ = drawn(SUB, chrono_steps=784)["bias"].reshape(4, 100)
    assert 0 <= f.min() < f.max() <= np.log(783)
    assert (i == -f).all()
    assert (z == -f).all()


@pytest.mark.parametrize("cell", [GatedCell(), SUB])
def test_the_contract(cell):
    check_cell(cell)


def test_the_torch_backend_reads_nothing_back_while_it_learns():
    """Any read of a tensor on the meta device raises, where on a GPU it would stall the queue."""
    shape = Shape(6, 2, 3, CLASSES)
    engine = engines(shape, 5, SUB, members=3, batch_size=7)[1].to("meta")
    assert engine.learn([0, 2], lambda _: random_trials(shape, 20), np.full(3, 0.01), 0).shape == (3, 3)


def test_the_faster_engine_is_picked(monkeypatch):
    shape, clock = Shape(3, 2, 1, SQUARED_ERROR), iter([0, 10, 15, 20, 30, 31])
    slow, quick = engines(shape, 3, SUB)
    monkeypatch.setattr("wmlab.models.networks.backends.time", type("Clock", (), {"perf_counter": clock.__next__}))
    assert fastest([lambda: slow, lambda: quick], shape) is quick
