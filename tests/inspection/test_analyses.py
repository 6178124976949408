"""Each analysis, on a hand-built network whose answer is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TINY_CARDS, TINY_RNN

import wmlab
from wmlab.core.objectives import CLASSES, SQUARED_ERROR
from wmlab.core.population import Population
from wmlab.core.sequences import Demonstration
from wmlab.inspection import dynamics
from wmlab.inspection.analyses import examine
from wmlab.inspection.recurrence import recurrence_of
from wmlab.models.networks.cells import GatedCell, RateCell
from wmlab.models.networks.network import Network
from wmlab.tasks.sequences.orientations import Orientations

pytestmark = pytest.mark.slow
FORGET, GAIN = 0.95, 0.01
SHOWN = Orientations().demonstration(np.random.default_rng(0), 400)
CUE = next(step for step, event in SHOWN.events.items() if event == "cue")


def leaky_latch(leak_in=-30.0):
    """Make a network whose unit 1 stores GAIN × the cued value and keeps FORGET of it. Unit 0 stays empty."""
    inputs, bias = torch.zeros(2, 4, 2), torch.zeros(4, 2)
    inputs[1, 0, 1], inputs[0, 2, 1] = 60, GAIN  # the cue opens i, and the value drives z
    bias[0, 1], bias[1, 1], bias[3, 1] = leak_in, np.log(FORGET / (1 - FORGET)), 30
    weights = {"input": inputs.view(2, 8), "bias": bias.view(8), "recurrent": torch.zeros(2, 8)}
    readout = {
        "readout": torch.tensor([[0], [1 / GAIN / FORGET ** (19 - CUE)]]).float(),
        "readout_bias": torch.zeros(1),
    }
    return Network(GatedCell(), weights | readout).double()


def examined(network, shown=SHOWN):
    return examine(network, recurrence_of(network, shown.inputs), shown)


@pytest.fixture(scope="module")
def record():
    return examined(leaky_latch())


def test_gate_and_memory_traces(record):
    own = {name: np.array(values)[record["gates"]["cell"] == 1] for name, values in record["gates"].items()}
    assert record["gates"]["cell"][0] == 1
    assert own["input_gate"] == pytest.approx(np.eye(20)[CUE], abs=1e-6)
    assert own["forget_gate"] == pytest.approx(FORGET)
    assert own["memory"][CUE:] == pytest.approx(GAIN * SHOWN.targets[0] * FORGET ** np.arange(20 - CUE), rel=1e-3)


def test_the_states_lie_on_one_line(record):
    assert np.abs(record["trajectories"]["pc2"]).max() < 1e-4 * np.abs(record["trajectories"]["pc1"]).max()


def test_the_value_is_decodable_from_the_cue_on_but_read_out_only_on_time(record):
    step, decodable, read_out = (np.array(record["decoding"][name]) for name in ("step", "decodable", "read_out"))
    assert (decodable[step < CUE] < 0.05).all()
    assert (decodable[(step >= CUE) & (step < 30)] > 0.99).all()
    assert read_out[step == 19] == pytest.approx(1, abs=1e-4)
    assert read_out[-1] < 0


def test_drift(record):
    lost = (1 - FORGET**9) / 9
    assert record["members"]["shared_drift_per_step"] == pytest.approx(lost * SHOWN.targets.mean(), rel=1e-3)
    assert record["members"]["own_drift_per_step"] == pytest.approx(lost * SHOWN.targets.std(), rel=1e-3)


def test_the_fixed_point_and_its_time_constant():
    step = recurrence_of(leaky_latch(leak_in=0.0), SHOWN.inputs)  # at rest, i = 1/2
    found = dynamics.slow_points(step, np.random.default_rng(0).normal(size=(3, 4)), SHOWN.rest)
    c = 0.5 * np.tanh(GAIN * 0.5) / (1 - FORGET)
    assert found.states == pytest.approx(np.tile([0, np.tanh(c), 0, c], (3, 1)), abs=1e-6)
    assert found.time_constants == pytest.approx(-1 / np.log(FORGET))
    assert found.eigenvalues == pytest.approx(np.tile([FORGET, 0.5, 0, 0], (3, 1)), abs=1e-6)
    assert found.distinct()[1].tolist() == [3]


def test_a_search_that_is_cut_short_is_marked():
    network = recurrence_of(leaky_latch(leak_in=0.0), SHOWN.inputs)
    starts = np.random.default_rng(0).normal(size=(3, 4))
    assert dynamics.slow_points(network, starts, SHOWN.rest).converged.all()
    assert not dynamics.slow_points(network, starts, SHOWN.rest, iterations=2).converged.any()


def test_only_a_stable_fixed_point_has_a_time_constant():
    weights = {"input": torch.zeros(2, 2), "bias": torch.zeros(2), "recurrent": 1.15 * torch.eye(2)}
    weights |= {"readout": torch.ones(2, 1), "readout_bias": torch.zeros(1)}
    weights["input"][1] = 1e-3  # the cue nudges it, and the slow point that is found is the origin
    members = examined(Network(RateCell(1.0, "tanh", None, 0, 0), weights))["members"]
    assert members["unstable_fixed_points"] == 1 and "fixed_point_time_constant" not in members
    members = examined(leaky_latch(leak_in=0.0))["members"]
    assert members["fixed_point_time_constant"] == pytest.approx(-1 / np.log(FORGET), rel=1e-4)


def rate_network(inputs, bias, recurrent, activation):
    weights = {"input": inputs, "bias": bias, "recurrent": recurrent, "readout": torch.eye(2)}
    return Network(RateCell(1.0, activation, None, 0, 0), weights | {"readout_bias": torch.zeros(2)})


def test_a_minimum_that_is_fast_is_no_slow_point():
    climbing = rate_network(1e-3 * torch.eye(2), torch.ones(2), 1.01 * torch.eye(2), "relu")
    record = examined(climbing)
    assert record["members"]["slow_searches"] == 0 and "spectra" not in record
    assert not {"slow_point_error", "fixed_point_time_constant", "unstable_fixed_points"} & set(record["members"])


def test_the_readout_is_scored_against_the_answer_of_each_step():
    classes = np.random.default_rng(0).integers(2, size=(60, 5))
    shown = Demonstration.of(wmlab.Trials(np.eye(2)[classes], classes[:, 1:]), CLASSES)
    echo = rate_network(torch.eye(2), torch.zeros(2), torch.zeros(2, 2), "tanh")
    rows = examine(echo, None, shown)["decoding"]
    assert rows["is_due"].tolist() == (rows["read_out"] == 1).tolist() == [False, True, True, True, True]
    assert rows["measure"][0] == "Accuracy"


def test_a_loaded_member_is_a_module_that_scores_as_it_did():
    results = wmlab.run(*TINY_RNN.split(), "gating=sub,mult", "shards=2", "hydra.sweep.dir=out")
    network = wmlab.network(wmlab.load("out").where(gating="sub"), member=2)
    trials = Orientations(distractors=4).sample(Population(0, range(0)).rng(2, "test", 0), 50)
    mse = (network(torch.tensor(trials.inputs))[:, -1:] - torch.tensor(trials.targets)).square().mean()
    assert isinstance(network, torch.nn.Module)
    assert mse.item() == pytest.approx(results.table("members")["mse"][2], rel=1e-4)
    with pytest.raises(wmlab.UserError, match="where"):
        wmlab.network(results)


def test_probing_later_gives_what_probing_at_once_would():
    later = wmlab.probe(wmlab.run(*TINY_RNN.split()), distractors=np.arange(77, 78))
    at_once = wmlab.run(*TINY_RNN.split(), "protocol.distractors=[77]", "protocol.strengths=[]")
    assert later.table("probe").equals(at_once.table("probe"))


def test_every_trial_counts_wherever_its_answer_falls():
    rng, steps = np.random.default_rng(0), np.arange(40)
    due, inputs = rng.integers(19, 40, 400), rng.random((400, 40, 2))
    inputs[..., 1] = steps == due[:, None] - (19 - CUE)
    targets = (inputs[..., 0] * inputs[..., 1]).sum(axis=1, keepdims=True).repeat(40, axis=1)
    shown = Demonstration.of(wmlab.Trials(inputs, targets, steps == due[:, None]), SQUARED_ERROR)
    found = examined(leaky_latch(), shown)
    assert len(shown.inputs) == 400
    assert found["members"]["decodable_at_last_step"] > 0.99


def test_inspect_draws_what_the_network_does(cli):
    cli(TINY_RNN, "protocol.train_on.distractors=[2,7] shards=2 tracking=none hydra.sweep.dir=out")
    assert cli("inspect out --members 2")[0] == 0
    assert set(pd.read_csv("out/inspect/summary.csv")["n"]) == {2}
    data = {path.stem: pd.read_csv(path) for path in Path("out/inspect/figures").glob("*.csv")}
    assert set(data) > {"similarity", "cross_temporal", "gates", "trajectories", "decoding", "slow_points", "spectra"}
    shown = Orientations(distractors=7).demonstration(Population(0, range(0)).shared_rng("inspection"), 400)
    memory = wmlab.network(wmlab.load("out")).states(torch.tensor(shown.inputs[:1, :8]).float())[1][0].detach()
    assert data["gates"]["memory"].tolist() == pytest.approx(
        memory.numpy()[data["gates"]["step"], data["gates"]["cell"]], abs=1e-5
    )


def test_inspect_refuses_other_models(cli):
    cli(TINY_CARDS, "tracking=none hydra.sweep.dir=out")
    assert "not a network" in cli("inspect out")[1]
