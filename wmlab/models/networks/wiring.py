"""What a cell declares, and how its `step` is called."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wmlab.core.errors import Misfit, SettingError
from wmlab.models.networks import cells, declarations
from wmlab.models.networks.misspellings import require_no_misspelling

if TYPE_CHECKING:
    from torch import Tensor

PLAIN_GATES = "input_gate", "forget_gate", "candidate", "output_gate"  # This is the order of torch.nn.LSTM.
PLAIN_STATES = "h", "c"


@dataclass(frozen=True)
class Wiring:
    """A cell, with the names of what its `step` takes and returns.

    `step` gets the gates' pre-activations in order, and then by name whichever states, parameters, constants and
    noises it asks for. A cell that declares no `gates` is *plain*: it is called as `step(i, f, z, o, c)`, and returns
    `(h, c)`.

    Attributes:
        cell: The object whose `step` is called.
        gates: The names of the gates, each of which has weights and a bias for every unit.
        states: The names of the states, which `step` returns in this order.
        apart: The names of gates whose input and recurrent terms are passed separately, as the pair
            `(W x + b, R h)`. A GRU's candidate needs that.
        parameters: The names of the cell's own learned parameters, each with one number for every unit.
        constants: The names of the cell's fixed constants, each with one number for every unit.
        noises: The names of standard normal draws, which are fresh for each unit and step.
        asked: The names that `step` takes after its gates, or None for a plain cell.
        fed_back: The index of the state h that the recurrent weights read.
        read_out: The index of the state that the readout reads, or the next layer if there is one.
        penalised: The index of the state whose activity has a cost.
        activity_cost: The weight of an L2 penalty: the loss gains this times the penalised state's mean square.
    """

    cell: Any
    gates: tuple[str, ...] = PLAIN_GATES
    states: tuple[str, ...] = PLAIN_STATES
    apart: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    constants: tuple[str, ...] = ()
    noises: tuple[str, ...] = ()
    asked: tuple[str, ...] | None = None
    fed_back: int = 0
    read_out: int = 0
    penalised: int = 0
    activity_cost: float = 0.0

    @classmethod
    def of(cls, cell: Any, activity_cost: float = 0.0) -> Self:
        """Read a cell's declarations, and raise `SettingError` if they do not fit each other or its `step`.

        `activity_cost` is added to any that the cell declares.
        """
        if not callable(getattr(cell, "step", None)):
            raise Misfit("gating", f"{type(cell).__name__} lacks `step`, which a cell needs.")
        require_no_misspelling(cell)
        declared: dict[str, Any] = {}
        if isinstance(getattr(cell, "gates", None), tuple | list):
            declared |= declarations.declared_names(cell)
            activity_cost += float(getattr(cell, "activity_cost", 0))
        elif hasattr(cell, "unit_constants"):
            raise SettingError("gating", "`step` can take `unit_constants` only if the cell declares its `gates`.")
        declared |= declarations.state_roles(cell, declared.get("states", PLAIN_STATES))
        return cls(cell, **declared, activity_cost=activity_cost)

    def in_mode(self, training: bool) -> Self:
        """Return the wiring of a copy of the cell, whose torch modules are in training or in eval mode."""
        from torch.nn import Module

        if isinstance(self.cell, Module):
            cell = copy.deepcopy(self.cell)
            cell.train(training)
            return replace(self, cell=cell)
        cell = copy.copy(self.cell)
        for name, value in getattr(self.cell, "__dict__", {}).items():
            if isinstance(value, Module):
                vars(cell)[name] = copy.deepcopy(value).train(training)
        return replace(self, cell=cell)

    @property
    def is_built_in(self) -> bool:
        """Whether the cell is one of wmlab's own. A user's subclass of one is not."""
        return type(self.cell).__module__ == cells.__name__

    @property
    def is_plain(self) -> bool:
        """Whether the cell declares no gates, and so has those of an LSTM."""
        return self.asked is None

    @property
    def forget_gate(self) -> int | None:
        """The index of the gate that decides how much of the state is kept, or None if no gate is named so.

        `derivatives.forget_direction` finds out which way the gate acts.
        """
        for name in ("forget_gate", "update_gate"):
            if name in self.gates:
                return self.gates.index(name)
        return None

    def signs(self, hidden: int) -> np.ndarray | None:
        """Return the sign of each unit's outgoing recurrent weights, or None unless the cell obeys Dale's law."""
        if self.is_plain or not hasattr(self.cell, "signs"):
            return None
        return self.cell.signs(hidden)

    def draws_per_step(self, has_state_noise: bool) -> int:
        """Count a unit's standard normal draws at each step: the cell's `noises`, and then one for each noisy state."""
        state_draws = len(self.states) if has_state_noise else 0
        return len(self.noises) + state_draws

    def masks(self, hidden: int) -> dict[str, np.ndarray]:
        """Return the cell's masks by the name of their weights. A mask is false where a weight stays zero."""
        return declarations.weight_masks(self.cell, hidden)

    def initial_states(self, hidden: int) -> np.ndarray:
        """Return the states from which every sequence starts: (states, hidden)."""
        return declarations.unit_values(self.cell, "initial_states", self.states, hidden)

    def constants_like(self, state: Tensor) -> dict[str, Tensor]:
        """Return the cell's fixed constants by name, each (1, 1, hidden), in this state's precision and device."""
        from wmlab.models.networks.cuda_graphs import constant_like

        constants = declarations.unit_values(self.cell, "unit_constants", self.constants, state.shape[-1])
        return {
            name: constant_like(state, row[None, None]) for name, row in zip(self.constants, constants, strict=True)
        }

    def by_layer(self, states: Sequence[Tensor]) -> list[Sequence[Tensor]]:
        """Cut all of a network's states, of which the first layer's come first, into those of each layer."""
        count = len(self.states)
        return [states[start : start + count] for start in range(0, len(states), count)]

    def read_out_state(self, states: Sequence[Tensor]) -> Tensor:
        """Return the last layer's read-out state, given all of a network's states."""
        return self.by_layer(states)[-1][self.read_out]

    def penalised_activity(self, states: Sequence[Tensor]) -> Tensor:
        """Return the penalised states of all layers side by side, given all of a network's states."""
        import torch

        return torch.cat([layer_states[self.penalised] for layer_states in self.by_layer(states)], dim=-1)

    def split(self, from_input: Tensor, from_h: Tensor) -> list[Any]:
        """Return each gate's pre-activation from the terms W x + b and R h, or the pair if the gate is `apart`."""
        gate_count = len(self.gates)
        if not self.apart:
            return list((from_input + from_h).chunk(gate_count, dim=-1))
        terms = zip(self.gates, from_input.chunk(gate_count, dim=-1), from_h.chunk(gate_count, dim=-1), strict=True)
        return [
            (input_term, recurrent_term) if name in self.apart else input_term + recurrent_term
            for name, input_term, recurrent_term in terms
        ]

    def step(self, gates: Sequence[Any], states: Sequence[Tensor], extras: Mapping[str, Tensor]) -> tuple[Tensor, ...]:
        """Return the cell's new states. `extras` holds its parameters, constants and noises by name.

        The new states are cast to the precision of the old ones, which a float64 constant would otherwise raise.
        """
        return tuple(state.to(states[0].dtype) for state in self.unchecked_step(gates, states, extras))

    def unchecked_step(self, gates: Sequence[Any], states: Sequence[Tensor], extras: Mapping[str, Tensor]) -> Any:
        """Return whatever the cell's `step` returns. A lone result of a cell that declares gates is put in a tuple."""
        from wmlab.models.networks.norm_gains import BroadcastGains

        if self.asked is None:
            return self.cell.step(*gates, states[1])
        offered = {**dict(zip(self.states, states, strict=True)), **extras}
        may_pass_gains = (self.parameters or self.constants) and not self.is_built_in
        with BroadcastGains() if may_pass_gains else nullcontext():
            new_states = self.cell.step(*gates, **{name: offered[name] for name in self.asked})
        return new_states if isinstance(new_states, tuple) else (new_states,)
