"""Initial states, constants, the roles of states, masks, layers and rank, on both backends and in `Network`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TINY_RNN
from hypothesis import given, settings
from hypothesis import strategies as st

from wmlab.config.planner import Planner
from wmlab.core.errors import SettingError
from wmlab.core.networks import Intervention
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.core.population import Population
from wmlab.core.sequences import Shape, Trials
from wmlab.models.networks.cells import GatedCell, GruCell, PlasticCell
from wmlab.models.networks.fused.engine import FusedEngine
from wmlab.models.networks.model import PlasticModel, RateModel, RecurrentModel
from wmlab.models.networks.network import Disturbance, stacked_states
from wmlab.models.networks.wiring import Wiring
from wmlab.running.execution import compute

SHAPE = Shape(12, 3, 2, SQUARED_ERROR)
BACKENDS = "fused", "torch"


class ThreeRoles:
    """Gives each role to another state, and has every kind of declaration that the engines must follow."""

    gates, states = ("drive", "write_gate"), ("cost", "sent", "shown")
    fed_back, read_out, penalised = "sent", "shown", "cost"

    def initial_states(self, hidden):
        return {"sent": np.linspace(-1, 1, hidden), "shown": 0.5}

    def unit_constants(self, hidden):
        return {"leak": np.linspace(0.2, 0.8, hidden)}

    def initial_parameters(self, rng, hidden):
        return {"gain": rng.normal(1, 0.2, hidden)}

    def step(self, drive, write, sent, shown, leak, gain):
        shown = leak * shown + write.sigmoid() * drive.tanh()
        return drive * gain, (shown - 0.3 * sent).tanh(), shown


class Sparse(GatedCell):
    def weight_masks(self, hidden):
        is_first_half = np.arange(hidden) < hidden // 2
        return {"recurrent": np.tri(hidden), "input": is_first_half, "readout": ~is_first_half[:, None]}


def engine_of(model, backend, members=range(1)):
    flat = np.stack([model.initial(SHAPE, np.random.default_rng(member)) for member in members])
    engine = replace(model, backend=backend).engine(SHAPE, flat, Population(0, members))
    assert isinstance(engine, FusedEngine) == (backend == "fused")
    return engine


def some_trials(count=13):
    rng = np.random.default_rng(0)
    return Trials(rng.normal(size=(count, SHAPE.steps, SHAPE.inputs)), rng.random((count, 2, SHAPE.outputs)))


def first_weights(engine):
    return {name: rows[0] for name, rows in engine.weights().items()}


def gradient_of(engine, trials):
    return engine.gradient(0, trials)[1] if isinstance(engine, FusedEngine) else engine.first_gradient(trials)


def assert_matches(model, reference):
    """Compare both backends and `Network` with `reference(weights, inputs)`, which gives outputs and a penalty."""
    trials = some_trials()
    inputs = torch.tensor(trials.inputs)
    arrays = first_weights(engine_of(model, "torch"))
    weights = {name: torch.tensor(array, requires_grad=True) for name, array in arrays.items()}
    outputs, penalty = reference(weights, inputs)
    ((outputs[:, -2:] - torch.tensor(trials.targets)).square().mean() + penalty).backward()
    expected = np.concatenate([weight.grad.ravel() for weight in weights.values()]) * model.layout(SHAPE).trainable()
    torch.testing.assert_close(model.network(SHAPE, arrays)(inputs), outputs, atol=1e-5, rtol=1e-4)
    for backend in BACKENDS:
        engine = engine_of(model, backend)
        np.testing.assert_allclose(engine.predict([0], [trials])[0], outputs[:, -2:].detach(), atol=1e-5)
        np.testing.assert_allclose(gradient_of(engine, trials), expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(("layers", "rank"), [(3, None), (1, 2), (2, 1)])
def test_layers_and_rank_give_torchs_lstm(layers, rank):
    def reference(weights, inputs):
        parameters = {}
        for layer, prefix in enumerate(["", "layer2.", "layer3."][:layers]):
            recurrent = weights.get(prefix + "recurrent")
            if rank:
                recurrent = weights[prefix + "recurrent_left"] @ weights[prefix + "recurrent_right"]
                assert torch.linalg.matrix_rank(recurrent) == rank
            parameters[f"weight_hh_l{layer}"] = recurrent.T
            parameters[f"weight_ih_l{layer}"] = weights[prefix + "input"].T
            parameters[f"bias_ih_l{layer}"] = weights[prefix + "bias"]
            parameters[f"bias_hh_l{layer}"] = torch.zeros(28)
        h, _ = torch.func.functional_call(torch.nn.LSTM(3, 7, layers, batch_first=True), parameters, inputs)
        return h @ weights["readout"] + weights["readout_bias"], 0

    assert_matches(RecurrentModel(7, layers=layers, rank=rank), reference)


def test_each_role_follows_its_state_through_two_layers():
    def reference(weights, inputs):
        costs = []
        for prefix in ("", "layer2."):
            sent, shown, history = torch.linspace(-1, 1, 18), 0.5, []
            for x in inputs.unbind(1):
                terms = x @ weights[prefix + "input"] + sent @ weights[prefix + "recurrent"] + weights[prefix + "bias"]
                constants = torch.linspace(0.2, 0.8, 18), weights[prefix + "cell.gain"]
                cost, sent, shown = ThreeRoles().step(*terms.chunk(2, dim=1), sent, shown, *constants)
                costs.append(cost)
                history.append(shown)
            inputs = torch.stack(history, dim=1)
        return inputs @ weights["readout"] + weights["readout_bias"], 0.7 * torch.stack(costs).square().mean()

    assert_matches(RecurrentModel(18, gating=ThreeRoles(), layers=2, activity_cost=0.7), reference)


def test_the_plastic_network_follows_the_equations_in_their_published_order():
    def reference(weights, inputs):
        facilitates = torch.arange(10) % 2 == 0
        rest, tau_x, tau_u = (torch.where(facilitates, *pair) for pair in ((0.15, 0.45), (0.2, 1.5), (1.5, 0.2)))
        rate, x, u, rates = torch.zeros(10), torch.ones(10), rest, []
        for step_input in inputs.unbind(1):
            x = (x + 0.05 * ((1 - x) / tau_x - u * x * rate)).clamp(0, 1)
            u = (u + 0.05 * ((rest - u) / tau_u + rest * (1 - u) * rate)).clamp(0, 1)
            drive = (u * x * rate) @ weights["recurrent"] + step_input @ weights["input"] + weights["bias"]
            rate = (0.5 * rate + 0.5 * drive).relu()
            rates.append(rate)
        rates = torch.stack(rates, dim=1)
        return rates @ weights["readout"] + weights["readout_bias"], 0.02 * rates.square().mean()

    assert_matches(PlasticModel(10, noise=0, step_ms=50), reference)


def test_a_plastic_step_worked_by_hand():
    wiring = Wiring.of(PlasticCell(10, 0.8, 0.5))
    _, _, x, u = torch.tensor(wiring.initial_states(2), dtype=torch.float32)
    rate = torch.full((2,), 10.0)
    extras = wiring.constants_like(rate) | {"xi": torch.tensor([2.0, 0])}
    rate, transmitted, x, u = (state.ravel() for state in wiring.step([rate * 10], [rate, rate, x, u], extras))
    assert rate.tolist() == pytest.approx([20, 19])
    assert x.tolist() == pytest.approx([1 - 0.03, 1 - 0.0855])
    assert u.tolist() == pytest.approx([0.15 + 0.0255, 0.45 + 0.047025])
    assert transmitted[0] == pytest.approx(0.1755 * 0.97 * 20)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    cell=st.sampled_from([GruCell(), GatedCell("subtract", forget="fixed", init="fan_in"), ThreeRoles()]),
    hidden=st.sampled_from([2, 21]),
    layers=st.integers(1, 3),
    rank=st.sampled_from([None, 1, 2]),
    noise=st.sampled_from([0.0, 0.1]),
    count=st.sampled_from([1, 10, 23]),
)
def test_the_backends_agree_on_any_structure(cell, hidden, layers, rank, noise, count):
    model = RecurrentModel(hidden, noise, gating=cell, layers=layers, rank=rank, activity_cost=0.3)
    fused, readable = (gradient_of(engine_of(model, backend), some_trials(count)) for backend in BACKENDS)
    np.testing.assert_allclose(fused, readable, atol=1e-3 * np.abs(readable).max())


@pytest.mark.parametrize("intervention", [Intervention(lesions=0.3), Intervention(0.5), Intervention(0.5, 0.3)])
def test_probes_stay_compiled_and_agree_with_torch(intervention):
    model, trials = RecurrentModel(18, 0.05, gating=ThreeRoles(), layers=2), some_trials()
    fused, readable = (engine_of(model, backend, range(2)).under(intervention, trials) for backend in BACKENDS)
    assert isinstance(fused, FusedEngine)
    outputs = fused.predict([1], [trials])
    np.testing.assert_allclose(outputs, readable.predict([1], [trials]), atol=1e-4)
    assert not np.allclose(outputs, engine_of(model, "fused", range(2)).predict([1], [trials]), atol=1e-2)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_silenced_unit_sends_nothing_even_from_its_initial_state(backend):
    engine, trials = engine_of(RecurrentModel(18, gating=ThreeRoles()), backend), some_trials()
    trials = Trials(trials.inputs[:, :2], trials.targets)
    lesioned = engine.under(Intervention(lesions=0.5), trials)
    before = lesioned.predict([0], [trials])
    lesioned.layout.split(lesioned.flat[0])["recurrent"][lesioned.intact[0] == 0] += 1
    np.testing.assert_array_equal(lesioned.predict([0], [trials]), before)


def test_a_run_can_go_on_from_its_flat_states():
    engine = engine_of(RecurrentModel(5, gating=ThreeRoles(), layers=2), "torch")
    inputs = torch.tensor(some_trials().inputs)[None]

    def last_states(stretch, start=None):
        *_, states = stacked_states(engine.testing_wiring, engine.weights_of([0]), stretch, Disturbance(), start)
        return torch.cat(states, dim=-1)

    first_part = last_states(inputs[:, :, :2], torch.tensor(engine.layout.initial_states()).expand(1, 13, -1))
    torch.testing.assert_close(last_states(inputs[:, :, 2:3], first_part), last_states(inputs[:, :, :3]))


@pytest.mark.slow
def test_both_backends_learn_alike_from_given_states():
    model, inputs = RecurrentModel(18, 0.1, gating=ThreeRoles(), layers=2, rank=3), some_trials().inputs[:, :3]
    states = np.random.default_rng(1).normal(size=(13, model.layout(SHAPE).state_size)).astype(np.float32)

    def step_from(backend, start):
        engine = engine_of(model, backend)
        engine.learn_from(0, inputs, lambda outputs: (0.0, outputs), 0.01, 0, start)
        return engine.moments[0, 0]

    torch.testing.assert_close(step_from("fused", states), step_from("torch", states), atol=1e-5, rtol=1e-3)
    assert not torch.allclose(step_from("fused", states), step_from("fused", None), atol=1e-3)


def test_a_network_names_its_states_and_gates():
    model, inputs = RecurrentModel(5, gating=ThreeRoles(), layers=2), torch.tensor(some_trials().inputs)
    network = model.network(SHAPE, first_weights(engine_of(model, "torch")))
    states, gates = network.named_states(inputs), network.gate_preactivations(inputs)
    assert list(states) == ["cost", "sent", "shown", "layer2.cost", "layer2.sent", "layer2.shown"]
    assert list(gates) == ["drive", "write_gate", "layer2.drive", "layer2.write_gate"]
    torch.testing.assert_close(gates["layer2.drive"] * network.layers[1].cell_parameters["gain"], states["layer2.cost"])


@pytest.mark.parametrize("model", [RecurrentModel(7, 0.3), RateModel(7, 0.3)], ids=["on every state", "the cell's"])
def test_a_network_has_its_noise_only_when_given_a_generator(model):
    network, inputs = model.network(SHAPE, first_weights(engine_of(model, "torch"))), torch.ones(2000, 1, 3)
    added = network.states(inputs, torch.Generator().manual_seed(0))[1] - network.states(inputs)[1]
    assert added.std().item() == pytest.approx(0.3, rel=0.03)


@pytest.mark.parametrize("backend", BACKENDS)
def test_masked_weights_stay_zero_and_are_not_counted(backend):
    engine = engine_of(RecurrentModel(4, gating=Sparse(), layers=2), backend)
    engine.learn([0], lambda _: some_trials(30), np.array([0.1]), 0)
    exists = {name: array != 0 for name, array in first_weights(engine).items()}
    for name in ("recurrent", "layer2.recurrent"):
        np.testing.assert_array_equal(exists[name], np.tile(np.tri(4), 4))
    np.testing.assert_array_equal(exists["input"], np.tile([1, 1, 0, 0], (3, 4)))
    np.testing.assert_array_equal(exists["readout"], [[0, 0], [0, 0], [1, 1], [1, 1]])
    assert engine.parameter_count == sum(array.sum() for array in exists.values()) == 2 * (40 + 16) + 24 + 64 + 4 + 2


def test_dales_law_holds_between_layers_and_no_plastic_unit_reaches_itself():
    engine = engine_of(PlasticModel(10, layers=2), "fused")
    engine.learn([0], lambda _: some_trials(100), np.array([0.1]), 0)
    weights = first_weights(engine)
    for name in ("recurrent", "layer2.recurrent", "layer2.input"):
        assert weights[name][:8].min() == 0 >= weights[name][8:].max()
        assert weights[name].diagonal().any() == (name == "layer2.input")


def test_factors_start_at_the_scale_of_ordinary_weights_and_are_what_is_counted():
    model = RecurrentModel(200, rank=8)
    engine = engine_of(model, "torch")
    recurrent = model.network(SHAPE, first_weights(engine)).recurrent.weight
    assert recurrent.std().item() == pytest.approx((3 * 200) ** -0.5, rel=0.05)
    assert engine.parameter_count == 8 * (200 + 800) + 4 * 800 + 201 * 2


@pytest.mark.parametrize(
    "model",
    [RecurrentModel(7, 0.1, layers=2, rank=2, activity_cost=0.1), PlasticModel(10, step_ms=50)],
    ids=["layers and rank", "stsp"],
)
def test_a_member_learns_the_same_alone_beside_a_diverged_one_and_in_two_parts(model):
    trials, lr = some_trials(60), np.full(2, 0.01)
    together, alone = engine_of(model, "fused", range(2)), engine_of(model, "fused", range(1, 2))
    together.flat[0] = np.nan
    together.learn([0, 1], lambda _: trials, lr, 0)
    alone.learn([0], lambda _: trials[:20], lr, 0)
    resumed = engine_of(model, "fused", range(1, 2))
    resumed.load_state_dict(alone.state_dict())
    resumed.learn([0], lambda _: trials[20:], lr, 1)
    assert torch.equal(resumed.flat[0], together.flat[1])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["model=stsp model.layers=2", "gating=gru model.rank=2 model.noise=0.1"])
def test_a_job_resumes_to_the_same_end(model):
    (job,) = Planner().plan(f"{TINY_RNN} {model} train.epochs=500 checkpoint_seconds=0".split())[0].jobs
    reports = []

    def interrupt_once(work, note):
        reports.append(work.spent)
        if len(reports) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compute(job, interrupt_once, Path())
    resumed, whole = compute(job, interrupt_once, Path())[0], compute(job)[0]
    assert reports == sorted(reports)
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(resumed.tables[name], table, check_exact=True)


def changed(**members):
    return type("Changed", (ThreeRoles,), members)()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (changed(fed_back="h"), r"`fed_back` must name one of the cell's states \(cost, sent, shown\), but is 'h'"),
        (changed(penalised=0), "`penalised` must name one"),
        (changed(initial_states={"sent": 1}), "`initial_states` must be a method"),
        (changed(initial_states=lambda _, n: {"x": 1}), "names 'x', which is none of: cost, sent, shown"),
        (changed(initial_states=lambda _, n: {"sent": [1, 2]}), "`sent` as a finite number, or as one for each"),
        (changed(unit_constants=lambda _, n: {"leak": np.nan}), "`leak` as a finite number"),
        (changed(unit_constants=lambda _, n: {"gain": 1}), "a name of its own"),
        (changed(unit_constants=lambda _, n: {"leak": np.random.default_rng().random(n)}), "from a fixed seed"),
        (changed(weight_masks=lambda _, n: {"bias": 1}), "none of: recurrent, input, readout"),
        (changed(weight_masks=lambda _, n: {"recurrent": 0.5}), "1 for each weight that exists"),
        (changed(weight_masks=lambda _, n: {"readout": np.ones(n)}), r"\(6,\), which does not broadcast to \(6, 2\)"),
        (changed(penalty=lambda _, weights: 0.1), "`penalty` must return one number as a tensor"),
        (changed(penalty=lambda _, weights: weights["W"].sum()), "asks for 'W', but .* are: recurrent, input"),
        (changed(penalty=lambda _, weights: weights["input"].sqrt().sum()), "not finite at the initial weights"),
        (changed(penalty=lambda _, weights: weights["bias"] @ torch.rand(12)), "two answers for the same weights"),
        (type("Plain", (GatedCell,), {"unit_constants": dict})(), "only if the cell declares its `gates`"),
    ],
)
def test_bad_declarations_are_refused_before_any_work(cell, message):
    with pytest.raises(SettingError, match=message):
        RecurrentModel(6, gating=cell).cost(SHAPE)


def test_a_sound_penalty_is_accepted():
    assert RecurrentModel(6, gating=changed(penalty=lambda _, weights: weights["input"].abs().sum())).cost(SHAPE).flops


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RecurrentModel(6, rank=7), "at most the 6 units"),
        (lambda: RateModel(6, excitatory=0.5, rank=2), "neither signs nor zeros"),
        (lambda: RecurrentModel(6, gating=Sparse(), rank=2), "neither signs nor zeros"),
        (lambda: RecurrentModel(layers=10**6), "less than or equal to 64"),
        (lambda: PlasticModel(step_ms=200), "less than or equal to 100"),
    ],
)
def test_settings_that_make_no_sense_are_refused(make, message):
    with pytest.raises(SettingError, match=message):
        make()
