"""What a cell declares, and how its `step` is called."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wmlab.core.errors import Misfit, SettingError
from wmlab.models.networks import cells

if TYPE_CHECKING:
    from torch import Tensor

PLAIN_GATES = "input_gate", "forget_gate", "candidate", "output_gate"  # This is the order of torch.nn.LSTM.
_DEFAULT_DECLARATIONS = {"gates": (), "states": ("h",), "apart": (), "noises": ()}  # For a cell that declares gates.


@dataclass(frozen=True)
class Wiring:
    """A cell, with the names of what its `step` takes and returns.

    `step` gets the gates' pre-activations in order, and then by name whichever states, parameters and noises it asks
    for. A cell that declares no `gates` is *plain*: it is called as `step(i, f, z, o, c)`, and returns `(h, c)`.

    Attributes:
        cell: The object whose `step` is called.
        gates: The names of the gates, each of which has weights and a bias for every unit.
        states: The names of the states, which `step` returns in this order. The first is fed back and read out.
        apart: The names of gates whose input and recurrent terms are passed separately, as the pair
            `(W x + b, R h)`. A GRU's candidate needs that.
        parameters: The names of the cell's own learned parameters, each with one number for every unit.
        noises: The names of standard normal draws, which are fresh for each unit and step.
        asked: The names that `step` takes after its gates, or None for a plain cell.
    """

    cell: Any
    gates: tuple[str, ...] = PLAIN_GATES
    states: tuple[str, ...] = ("h", "c")
    apart: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    noises: tuple[str, ...] = ()
    asked: tuple[str, ...] | None = None

    @classmethod
    def of(cls, cell: Any) -> Self:
        """Read a cell's declarations, and raise `SettingError` if they do not fit each other or its `step`."""
        if not callable(getattr(cell, "step", None)):
            raise Misfit("gating", f"{type(cell).__name__} lacks `step`, which a cell needs.")
        if not isinstance(getattr(cell, "gates", None), tuple | list):
            return cls(cell)
        declared = _declared_names(cell)
        offered = [*declared["states"], *declared["parameters"], *declared["noises"]]
        has_distinct_names = len(set(offered)) == len(offered)
        if not (declared["gates"] and declared["states"] and has_distinct_names):
            raise SettingError(
                "gating", "A cell needs a gate and a state, and a name of its own for each state, parameter and noise."
            )
        if unknown_gates := set(declared["apart"]) - set(declared["gates"]):
            raise SettingError(
                "gating", f"`apart` names {', '.join(unknown_gates)}, which is not among the cell's `gates`."
            )
        return cls(cell, **declared, asked=_asked_names(cell, len(declared["gates"]), offered))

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

    @property
    def activity_cost(self) -> float:
        """The weight of an L2 penalty on the first state h: the loss gains `activity_cost * mean(h ** 2)`."""
        return 0.0 if self.is_plain else float(getattr(self.cell, "activity_cost", 0))

    def signs(self, hidden: int) -> np.ndarray | None:
        """Return the sign of each unit's outgoing recurrent weights, or None unless the cell obeys Dale's law."""
        if self.is_plain or not hasattr(self.cell, "signs"):
            return None
        return self.cell.signs(hidden)

    def draws_per_step(self, has_state_noise: bool) -> int:
        """Count a unit's standard normal draws at each step: the cell's `noises`, and then one for each noisy state."""
        state_draws = len(self.states) if has_state_noise else 0
        return len(self.noises) + state_draws

    def constants_like(self, state: Tensor) -> dict[str, Tensor]:
        """Return the cell's fixed constants by name, for states of this width, precision and device."""
        return {}

    def read_out_state(self, states: Sequence[Tensor]) -> Tensor:
        """Return the state that the readout reads, given all of a network's states."""
        return states[0]

    def penalised_activity(self, states: Sequence[Tensor]) -> Tensor:
        """Return the activity whose mean square `activity_cost` weighs, given all of a network's states."""
        return states[0]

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
        """Return the cell's new states. `extras` holds its parameters and noises by name.

        The new states are cast to the precision of the old ones, which a float64 constant would otherwise raise.
        """
        return tuple(state.to(states[0].dtype) for state in self.unchecked_step(gates, states, extras))

    def unchecked_step(self, gates: Sequence[Any], states: Sequence[Tensor], extras: Mapping[str, Tensor]) -> Any:
        """Return whatever the cell's `step` returns. A lone result of a cell that declares gates is put in a tuple."""
        if self.asked is None:
            return self.cell.step(*gates, states[1])
        offered = {**dict(zip(self.states, states, strict=True)), **extras}
        new_states = self.cell.step(*gates, **{name: offered[name] for name in self.asked})
        return new_states if isinstance(new_states, tuple) else (new_states,)


def initial_parameters(cell: Any, rng: np.random.Generator, hidden: int) -> dict[str, np.ndarray]:
    """Return the initial values of the cell's own parameters, if it has any. Each is a number, or one for each unit."""
    if not hasattr(cell, "initial_parameters"):
        return {}
    parameters = cell.initial_parameters(rng, hidden)
    if not isinstance(parameters, dict) or any(np.shape(value) not in ((), (hidden,)) for value in parameters.values()):
        raise SettingError(
            "gating", "`initial_parameters` must return a dict of numbers, or of arrays of length `hidden`."
        )
    return parameters


def _declared_names(cell: Any) -> dict[str, tuple[str, ...]]:
    """Return the names that a cell declares, under the keys "gates", "states", "apart", "noises" and "parameters"."""
    declared = {key: getattr(cell, key, default) for key, default in _DEFAULT_DECLARATIONS.items()}
    declared["parameters"] = list(initial_parameters(cell, np.random.default_rng(0), hidden=2))
    for key, names in declared.items():
        if not (isinstance(names, tuple | list) and all(isinstance(name, str) for name in names)):
            raise SettingError("gating", f'`{key}` must be a tuple of names, such as ("a",), not {names!r}.')
    return {key: tuple(names) for key, names in declared.items()}


def _asked_names(cell: Any, gate_count: int, offered: Sequence[str]) -> tuple[str, ...]:
    """Return the offered names that `step` takes after its gates, and raise if it requires any other."""
    arguments = list(inspect.signature(cell.step).parameters.values())[gate_count:]
    for argument in arguments:
        if argument.name not in offered and argument.default is argument.empty:
            raise SettingError(
                "gating",
                f"After its gates, `step` takes `{argument.name}`, which is none of: {', '.join(offered)}. "
                "Declare it as a state, a parameter or a noise, or give it a default.",
            )
    return tuple(argument.name for argument in arguments if argument.name in offered)
