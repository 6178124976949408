"""Activity and fixed points of modules that were not written with inspection in mind."""

import numpy as np
import pytest
import torch
from torch import nn

from wmlab import Units, UserError
from wmlab.inspection.dynamics import slow_points
from wmlab.inspection.recording import Recorder
from wmlab.inspection.recurrence import recurrence_of
from wmlab.models.networks.modules.ssm import StateSpaceModel
from wmlab.models.networks.modules.state import seeded
from wmlab.models.networks.modules.transformer import Transformer

# Trials, steps and units are equally many, so that no axis can be told by its length.
INPUTS = np.random.default_rng(0).normal(size=(4, 4, 2)).astype(np.float32)


class StepsFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(2, 4, num_layers=2)
        self.head = nn.Sequential(nn.Linear(4, 5), nn.ReLU(inplace=True), nn.Linear(5, 1))

    def hidden(self, x):
        return self.lstm(x.transpose(0, 1))[0].transpose(0, 1)

    def forward(self, x):
        return self.head(self.hidden(x))


class Looped(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(2, 4)
        self.head = nn.Linear(4, 1)

    def hidden(self, x):
        states = [torch.zeros(len(x), 4)]
        for step in x.unbind(1):
            states.append(self.cell(step, states[-1]))
        return torch.stack(states[1:], dim=1)

    def forward(self, x):
        return self.head(self.hidden(x))


class Convolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.ConstantPad1d((2, 0), 0), nn.Conv1d(2, 4, 3), nn.Tanh())
        self.head = nn.Conv1d(4, 1, 1)

    def hidden(self, x):
        return self.body(x.mT).mT

    def forward(self, x):
        return self.head(self.body(x.mT)).mT


class HalfMarked(nn.Module):
    """Only one of its two states passes through `Units`."""

    def __init__(self):
        super().__init__()
        self.input = nn.Linear(2, 4)
        self.units = Units()

    def hidden(self, x):
        slow, states = 0, [0]
        for step in x.unbind(1):
            slow = 0.9 * slow + self.input(step)
            states.append(self.units(0.5 * states[-1] + slow))
        return torch.stack(states[1:], dim=1)

    def forward(self, x):
        return self.hidden(x)[..., :1]


class LooksBack(StepsFirst):
    """It is recurrent, and also sums over its past."""

    def forward(self, x):
        return self.head(self.hidden(x).cumsum(dim=1))


class Declared(nn.Module):
    """Its unit is bistable: s ↦ tanh(2 s + x)."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(2.0))

    def step(self, x, s):
        return (torch.tanh(self.gain * s + x[:, :1]),)

    def states(self, inputs):
        history = [torch.zeros(len(inputs), 1)]
        for x in inputs.unbind(1):
            history += self.step(x, history[-1])
        return (torch.stack(history[1:], dim=1),)

    def named_states(self, inputs):
        return {"s": self.states(inputs)[0]}

    def forward(self, inputs):
        return self.states(inputs)[0]


def built(kind, *arguments):
    with seeded(0):
        return kind(*arguments).eval()


@pytest.mark.parametrize("kind", [StepsFirst, Looped, Convolution, HalfMarked])
def test_the_hidden_activity_is_found_whatever_the_order_of_its_axes(kind):
    module = built(kind)
    assert Recorder(module, INPUTS).record() == pytest.approx(module.hidden(torch.tensor(INPUTS)).detach().numpy())


def test_any_layer_can_be_named_and_keeps_what_a_later_one_overwrites():
    recorder = Recorder(built(StepsFirst), INPUTS)
    before, after = recorder.record("head.0"), recorder.record("head.1")
    assert before.min() < 0 and (before.clip(0) == after).all()
    assert recorder.record(["lstm", "output"]).shape == (4, 4, 5)
    assert (recorder.record(lambda named: 2 * named["head.0"]) == 2 * before).all()
    with pytest.raises(UserError, match="Did you mean lstm"):
        recorder.record("lsmt")
    with pytest.raises(UserError, match="must return"):
        recorder.record(lambda named: named["lstm"][0])


@pytest.mark.parametrize(("kind", "layer", "units"), [(StepsFirst, "lstm", slice(4, 8)), (Looped, "cell", slice(4))])
def test_the_fixed_point_is_where_the_module_settles(kind, layer, units):
    module = built(kind)
    settled = Recorder(module, np.full((1, 200, 2), 0.3)).record(layer)[0, -1]
    recurrence = recurrence_of(module, INPUTS)
    points = slow_points(recurrence, recurrence.visited(INPUTS)[:, -1], np.full(2, 0.3))
    assert points.states[:, units] == pytest.approx(np.tile(settled, (4, 1)), abs=1e-5)
    assert not points.unstable_modes.any()


def test_the_spectrum_of_the_state_space_model_is_its_modes():
    module = built(StateSpaceModel, 2, 1, 3)
    modes = torch.complex(-module.log_decay.exp(), module.log_phase.exp()).exp().detach().numpy()
    recurrence = recurrence_of(module, INPUTS)
    points = slow_points(recurrence, recurrence.visited(INPUTS)[:1, -1], np.zeros(2))
    eigenvalues = points.eigenvalues[0]
    assert np.sort(eigenvalues[eigenvalues.imag > 0]) == pytest.approx(np.sort(modes), abs=1e-6)


def test_a_module_may_declare_its_states_and_step():
    module = Declared()
    assert Recorder(module, INPUTS).state_names() == ["s"]
    starts = np.array([[-2], [0.01], [0.9], [3]])
    points, searches = slow_points(recurrence_of(module, INPUTS), starts, np.zeros(2)).distinct()
    order = np.argsort(points.states[:, 0])
    assert points.states[order, 0] == pytest.approx([-0.9575, 0, 0.9575], abs=1e-4)
    assert points.eigenvalues[order, 0] == pytest.approx(2 * (1 - points.states[order, 0] ** 2))
    assert (points.unstable_modes[order].tolist(), searches[order].tolist()) == ([0, 1, 0], [1, 1, 2])


@pytest.mark.parametrize("arguments", [(Transformer, 2, 1, 4), (Convolution,), (HalfMarked,), (LooksBack,)])
def test_a_module_whose_memory_is_not_all_in_a_step_is_refused(arguments):
    with pytest.raises(UserError, match="has no recurrent step"):
        recurrence_of(built(*arguments), INPUTS)
