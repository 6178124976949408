"""The activity of any network, by name. Everything that analyses activity gets it from here.

A network says what its activity is by a method `named_states`. A module without one is read through its layers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from wmlab.core.errors import UserError, suggest
from wmlab.inspection.layers import LayerRecorder
from wmlab.models.networks.modules.state import draw_seed, seeded
from wmlab.models.networks.network import Network

# Which activity is meant: the hidden units, one name, several names side by side, or a function of all by name.
StateChoice = str | Sequence[str] | Callable[[Mapping[str, np.ndarray]], np.ndarray] | None
_STEPS_AT_ONCE = 20_000  # trials × steps


@runtime_checkable
class NamesItsStates(Protocol):
    """A network that says what its activity is."""

    def named_states(self, inputs: Tensor) -> dict[str, Tensor]:
        """Return its states after each step, as (trials, steps, units). The first is its hidden activity."""


class Recorder:
    """Runs one network on some inputs, and records its activity as arrays of shape (trials, steps, units).

    Args:
        network: A cell's `Network`, or any module from (trials, steps, inputs) to (trials, steps, outputs).
        inputs: The inputs, of that shape.
        noise_rng: Draws the noise with which a cell's network was trained and tested. Without it there is none.
    """

    def __init__(self, network: nn.Module, inputs: np.ndarray, noise_rng: np.random.Generator | None = None) -> None:
        self._network: Any = network
        self._inputs = torch.tensor(inputs, dtype=next(network.parameters()).real.dtype)
        self._noise_seed = None if noise_rng is None else draw_seed(noise_rng)
        self._layers = None
        if not isinstance(network, NamesItsStates):
            with torch.no_grad():
                self._layers = LayerRecorder(network, self._inputs)

    def state_names(self) -> list[str]:
        """Name the network's states. The first is its hidden units: of a cell, the state that is read out."""
        if isinstance(self._network, Network):
            names = self._network.state_names
            return list(dict.fromkeys([self._network.read_out_state(names), *names]))  # type: ignore[arg-type,list-item]
        if self._layers is None:
            with torch.no_grad():
                return list(self._network.named_states(self._inputs[:2]))
        if self._layers.hidden_name is None:
            raise UserError(
                f"No layer of {type(self._network).__name__} has activity for each trial and step. Pass its hidden "
                "activity through a wmlab.Units layer, or give it a method `named_states`."
            )
        return [self._layers.hidden_name]

    def record(self, state: StateChoice = None) -> np.ndarray:
        """Return the chosen activity on all trials."""
        return np.concatenate(list(self.blocks_of(state)))

    def record_each(self, names: Sequence[str], steps: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
        """Return each named activity on all trials, at these steps."""
        blocks = [{name: block[name][:, steps] for name in names} for block in self._blocks()]
        return {name: np.concatenate([block[name] for block in blocks]) for name in names}

    def blocks_of(self, state: StateChoice) -> Iterator[np.ndarray]:
        """Yield the chosen activity for a few trials at a time."""
        choice = self.state_names()[0] if state is None else state
        for block in self._blocks():
            yield _chosen(block, choice)

    def _blocks(self) -> Iterator[Mapping[str, np.ndarray]]:
        """Yield all activity by name for a few trials at a time, so that what is not wanted takes little memory."""
        generator = None if self._noise_seed is None else torch.Generator().manual_seed(self._noise_seed)
        trials_at_once = max(1, _STEPS_AT_ONCE // self._inputs.shape[1])
        for index, inputs in enumerate(self._inputs.split(trials_at_once)):
            with torch.no_grad(), seeded(index + (self._noise_seed or 0)):  # a module may draw from the global streams
                activity = self._run(inputs, generator)
            yield activity

    def _run(self, inputs: Tensor, generator: torch.Generator | None) -> Mapping[str, np.ndarray]:
        """Return all activity by name on these inputs."""
        if self._layers:
            return _NamedActivity(self._layers.record(inputs))
        if isinstance(self._network, Network):
            return _CellActivity(self._network, inputs, generator)
        return _NamedActivity(self._network.named_states(inputs) | {"output": self._network(inputs)})


class _NamedActivity(dict[str, np.ndarray]):
    """Activity by name, which lists the valid names if asked for another."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__({name: values.detach().numpy() for name, values in tensors.items()})

    def __missing__(self, name: str) -> np.ndarray:
        raise UserError(f"This network has no state or layer {name}. {suggest(str(name), self)}")


class _CellActivity(_NamedActivity):
    """A cell's states and `output`. The gates take a further run, so they are recorded once one is asked for."""

    def __init__(self, network: Network, inputs: Tensor, generator: torch.Generator | None) -> None:
        states = network.named_states(inputs, generator)
        super().__init__(states | {"output": network.readout(network.read_out_state(tuple(states.values())))})
        self._network = network
        self._inputs = inputs
        self._has_noise = generator is not None and bool(network.noise or network.wiring.noises)

    @torch.no_grad()
    def __missing__(self, name: str) -> np.ndarray:
        preactivations = self._network.gate_preactivations(self._inputs)
        self.update({gate: values.sigmoid().numpy() for gate, values in preactivations.items() if is_gate(gate)})
        if name not in self:
            return super().__missing__(name)
        if self._has_noise:
            raise UserError(f"Gates are recorded only without noise. For {name}, pass noise=False.")
        return self[name]


def is_gate(name: str) -> bool:
    """Say whether the pre-activation of that name opens and shuts, so that its sigmoid means something."""
    return name.endswith("_gate")


def _chosen(activity: Mapping[str, np.ndarray], state: Any) -> np.ndarray:
    """Return the activity that `state` picks or computes."""
    if isinstance(state, str):
        return activity[state]
    if isinstance(state, tuple | list) and state:
        return np.concatenate([activity[name] for name in state], axis=2)
    if not callable(state):
        raise UserError(f"state must be a name, a list of names or a function, not {state!r}.")
    values = np.asarray(state(activity))
    if values.ndim != 3 or values.shape[:2] != activity["output"].shape[:2]:
        raise UserError(f"The function `state` must return (trials, steps, units), but it returned {values.shape}.")
    return values
