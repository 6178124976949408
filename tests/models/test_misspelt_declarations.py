"""A misspelt declaration of a cell is refused, and a cell's other fields and methods are not."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

from wmlab.core.errors import SettingError
from wmlab.models.networks.cells import GatedCell
from wmlab.models.networks.wiring import Wiring


class Leaky:
    gates, states = ("drive",), ("h", "c")

    def step(self, drive, h, c):
        return drive.tanh() + c, h


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        ("weight_mask", lambda self, hidden: {"recurrent": 1 - np.eye(hidden)}, "weight_masks"),
        ("initial_state", lambda self, units: {"h": 0.1}, "initial_states"),
        ("init_states", {"h": 0.1}, "initial_states"),
        ("unit_constant", lambda self, hidden: {"rate": 0.1}, "unit_constants"),
        ("penalties", lambda self, weights: weights["input"].sum(), "penalty"),
        ("feedback", "c", "fed_back"),
        ("readout", "c", "read_out"),
        ("penalized", "c", "penalised"),
    ],
)
@pytest.mark.parametrize("base", [Leaky, GatedCell], ids=["declared", "plain"])
def test_a_near_miss_is_refused_with_the_right_name(base, name, value, meant):
    cell = object.__new__(type("Misspelt", (base,), {name: value}))
    with pytest.raises(SettingError, match=f"`{name}`.*Did you mean `{meant}`"):
        Wiring.of(cell)


@dataclass
class WithHelpers(Leaky):
    feedback: float = 0.5
    readout: str = "linear"
    penalized: bool = False

    def weight_mask(self, hidden):
        return torch.ones(hidden)

    def initial_state(self, batch):
        return torch.zeros(batch, 4)

    def step(self, drive, h, c):
        return self.weight_mask(h.shape[-1]) * drive.tanh() + self.feedback * c, h


def test_ordinary_fields_and_helpers_of_such_names_are_allowed():
    assert Wiring.of(WithHelpers()).masks(4) == {}
