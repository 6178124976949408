"""Cells with other gates, states, parameters and noise, and interventions on them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TINY_RNN, assert_same_tables

import wmlab
from wmlab import testing
from wmlab.core.networks import Intervention
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.core.population import Population
from wmlab.core.sequences import Shape, Trials
from wmlab.models.networks.cells import GruCell, RateCell
from wmlab.models.networks.model import RecurrentModel


class Leaky:
    """Learns a time constant for each unit, and has noise that grows with its input."""

    gates, states, noises = ("drive",), ("h",), ("xi",)

    def initial_parameters(self, rng, hidden):
        return {"keep": rng.normal(2, 1, hidden)}

    def step(self, drive, h, keep, xi):
        return keep.sigmoid() * h + drive.tanh() * (1 + 0.1 * xi)


class Sum:
    gates, states = ("drive",), ("total",)

    def step(self, drive, total):
        return total + drive


def run(extra="", **parts):
    return wmlab.run(*TINY_RNN.split(), *extra.split(), **parts)


def summing(gains, noise=0.0):
    """Make a network whose unit k adds up gains[k] times the input, with an output for each unit."""
    units = len(gains)
    weights = {"input": [gains], "recurrent": np.zeros((units, units)), "readout": np.eye(units)}
    weights |= {"bias": np.zeros(units), "readout_bias": np.zeros(units)}
    weights = {name: np.array([array], np.float32) for name, array in weights.items()}
    model = RecurrentModel(units, noise=noise, gating=Sum())
    return model.restore(Shape(9, 1, units, SQUARED_ERROR), weights, Population(0, range(1)))


def last_outputs(networks, inputs):
    return networks.predict([0], [Trials(inputs, np.zeros(len(inputs)))])[0][:, 0]


def test_the_gru_is_torchs():
    shape, model, rng = (
        Shape(15, 3, 1, SQUARED_ERROR),
        RecurrentModel(7, backend="torch", gating=GruCell()),
        np.random.default_rng(0),
    )
    engine = model.engine(shape, 2 * model.initial(shape, rng)[None], Population(0, range(1)))
    weights, gru = (
        {name: torch.tensor(rows[0]) for name, rows in engine.weights().items()},
        torch.nn.GRU(3, 7, batch_first=True),
    )
    names = {"weight_ih_l0": "input", "weight_hh_l0": "recurrent", "bias_ih_l0": "bias"}
    own_bias = {"bias_hh_l0": torch.cat([torch.zeros(14), weights["cell.bias"]])}
    gru.load_state_dict({theirs: weights[ours].t() for theirs, ours in names.items()} | own_bias)
    trials = Trials(rng.normal(size=(5, 15, 3)), rng.random(5))
    inputs, targets, mask = map(torch.tensor, (trials.inputs, trials.targets, trials.mask))
    outputs = gru(inputs)[0][:, -1:] @ weights["readout"] + weights["readout_bias"]
    (outputs - targets).square().mean().backward()
    np.testing.assert_allclose(engine.predict([0], [trials])[0], outputs.detach(), atol=1e-5)
    network = model.network(shape, {name: array.numpy() for name, array in weights.items()})
    np.testing.assert_allclose(network(inputs)[:, -1:].detach(), outputs.detach(), atol=1e-5)
    gradient = engine.layout.split(engine.gradient(engine.flat, inputs[None], targets[None], mask[None])[1][0])
    for theirs, ours in names.items():
        np.testing.assert_allclose(gradient[ours], getattr(gru, theirs).grad.t(), atol=1e-5)
    np.testing.assert_allclose(gradient["cell.bias"], gru.bias_hh_l0.grad[14:], atol=1e-5)


def test_a_rate_units_step_worked_by_hand():
    rate, x = RateCell(0.25, "relu", None, 0, 0.5).step(*torch.tensor([[6.0, -9], [2, 2], [1, -1]]))
    assert (x.tolist(), rate.tolist()) == ([3.5, -1.25], [3.5, 0])


def test_dales_signs_hold_through_training():
    weights = run("model=rate_rnn model.excitatory=0.75 train.epochs=20 train.lr=0.03").jobs[0].weights()["recurrent"]
    assert (weights[:, :6].min(), weights[:, 6:].max()) == (0, 0)  # some weights have pressed against the bound
    assert weights[:, :6].max() > 0 > weights[:, 6:].min()


def test_a_cost_on_rates_lowers_them():
    results, inputs = run("model=rate_rnn model.rate_cost=0,10 train.epochs=15"), torch.rand(20, 5, 2)
    free, costly = (wmlab.network(results.where({"model.rate_cost": cost})).states(inputs)[0] for cost in (0, 10))
    assert costly.square().mean() < 0.1 * free.square().mean()


def test_a_cell_learns_its_own_parameters_and_draws_from_the_members_stream():
    testing.check_cell(Leaky())
    together = run("train.epochs=1,4", gating=Leaky())
    early, late = (job.weights()["cell.keep"] for job in together.jobs)
    assert (early != late).all()
    assert together.table("members")["parameters"][0] == 8 * (8 + 2 + 1) + 9 + 8
    apart = run("train.epochs=1,4 shards=3", gating=Leaky())
    assert_same_tables(apart, together)


@pytest.mark.parametrize("model", ["gating=sub", "gating=gru", "model=rate_rnn"])
def test_noise_acts_on_every_cell_in_training_and_in_tests_and_is_repeatable(model):
    quiet, noisy = run(model), run(f"{model} model.noise=0.3")
    assert (noisy.table("learning")["loss"] != quiet.table("learning")["loss"]).all()
    assert_same_tables(wmlab.probe(noisy, distractors=[4, 20], strengths=[1, 2]), noisy)
    noisy.jobs[0].config["model"]["noise"] = 0.0
    assert (wmlab.probe(noisy, distractors=[4]).table("probe")["mse"] != noisy.table("members")["mse"]).all()


def test_noise_has_the_stated_size_at_each_step():
    assert last_outputs(summing([1, 1], noise=0.5), np.zeros((4000, 9, 1))).std(axis=0) == pytest.approx(1.5, rel=0.05)


def test_state_noise_follows_each_units_own_activity():
    first_step_only = np.random.default_rng(0).normal(size=(2000, 9, 1)) * np.eye(9)[0, :, None]
    disturbed = summing([1, 100]).under(Intervention(state_noise=0.1), Trials(first_step_only, np.zeros(2000)))
    assert last_outputs(disturbed, np.zeros((4000, 9, 1))).std(axis=0) == pytest.approx([0.3, 30], rel=0.07)


def test_a_lesion_silences_its_share_of_units_and_contains_every_smaller_one():
    networks, inputs = summing([1] * 8), np.ones((1, 9, 1))
    small, large = (last_outputs(networks.under(Intervention(lesions=x), None), inputs)[0] for x in (0.25, 0.5))
    assert (sorted(small), sorted(large)) == ([0] * 2 + [9] * 6, [0] * 4 + [9] * 4)
    assert (large <= small).all()
    assert last_outputs(networks, inputs).tolist() == [[9] * 8]


def test_interventions_are_probes_at_once_or_later(cli):
    levels = "protocol.distractors=[] protocol.strengths=[] protocol.state_noise=[0,2] protocol.lesions=[0,1]"
    at_once = run(f"{levels} gating=mult,gru train.epochs=30 hydra.sweep.dir=out")
    assert_same_tables(wmlab.probe(wmlab.load("out"), state_noise=[0, 2], lesions=[0, 1]), at_once)
    mse = at_once.table("probe").pivot(index=["gating", "member"], columns=["probe", "level"], values="mse")
    assert sorted(mse["lesions", 0]) == sorted(mse["state_noise", 0]) == sorted(at_once.table("members")["mse"])
    assert (mse["state_noise", 2] > 2 * mse["state_noise", 0]).all()
    assert (mse["lesions", 1] > 0.05).all()  # only the readout's bias is left
    assert [axes.get_xlabel() for axes in at_once.figures()["probes"].axes][1] == "Proportion of units silenced"


@pytest.mark.slow
def test_inspect_works_for_every_cell(cli, without_reports):
    run("seeds=1 model=rnn,rate_rnn,ssm hydra.sweep.dir=out", gating=["gru", Leaky()])
    assert cli("inspect out")[0] == 0
    gates = pd.read_csv("out/inspect/figures/gates.csv").groupby(["model", "gating"], dropna=False, sort=False).count()
    assert (gates[["memory", "reset_gate", "update_gate"]] > 0).to_numpy().tolist() == [[1, 1, 1], [1, 0, 0], [1, 0, 0]]
    assert "ssm" in Path("out/inspect/figures/spectra.csv").read_text()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"states": "h"}, "`states` must be a tuple of names"),
        ({"states": ("total", "other")}, r"a tensor for each state: \(total, other\)"),
        ({"apart": ("nope",)}, "`apart` names nope"),
        ({"states": ("h",)}, "`step` takes `total`, which is none of: h"),
        ({"initial_parameters": lambda self, rng, hidden: {"w": np.ones((hidden, hidden))}}, "of length `hidden`"),
    ],
)
def test_a_bad_declaration_is_named(members, message):
    with pytest.raises(wmlab.UserError, match=message):
        testing.check_cell(type("Mine", (Sum,), members)())
