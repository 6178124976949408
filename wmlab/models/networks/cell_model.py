"""What all models of a cell share. Importing it is quick, as torch, Lightning and Numba load when work starts."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from wmlab.core.errors import SettingError, say_once
from wmlab.core.networks import OnlineLearner, Training, TrainingData
from wmlab.core.population import Population
from wmlab.core.protocol import Cost
from wmlab.core.sequences import Shape, Trials
from wmlab.core.settings import Count, NonNegative, Settings
from wmlab.models.networks.cell_cost import flops_of_member, fused_cost, torch_cost
from wmlab.models.networks.layout import ON_TORCH, SHARD_ROWS, Layout
from wmlab.models.networks.training_config import Device, TrainingConfig
from wmlab.models.networks.wiring import Wiring

if TYPE_CHECKING:
    from wmlab.models.networks.engine import Engine
    from wmlab.models.networks.fused.tracing import Traces
    from wmlab.models.networks.network import Network

_MAX_CHECKED_UNITS = 100_000  # A cell is checked with at most this many. A larger network is refused for its memory.
_MAX_LAYERS = 64
_comparison_lock = threading.Lock()  # Members that learn online are made on many threads, and share one comparison.


@dataclass(frozen=True)
class CellModel(Settings, ABC):
    """A network of recurrent layers of one cell, and a linear readout."""

    #: The number of units in each recurrent layer.
    hidden: Count = 50
    #: The standard deviation of the noise that is added to the units at each step, both in training and in tests.
    noise: NonNegative = 0.0
    train: TrainingConfig = field(default_factory=TrainingConfig)
    backend: Literal["auto", "fused", "torch"] = "auto"
    device: Device = "cpu"
    #: The number of recurrent layers.
    layers: Annotated[Count, Field(le=_MAX_LAYERS)] = field(default=1, kw_only=True)
    #: The rank of each layer's recurrent weight matrix, or `null` for full rank. It can be at most `model.hidden`, and
    #: cannot be combined with Dale's law or with masked recurrent weights.
    rank: Count | None = field(default=None, kw_only=True)
    #: The weight of an L2 penalty on activity: the loss gains this times the mean squared activity.
    activity_cost: NonNegative = field(default=0.0, kw_only=True)

    @property
    @abstractmethod
    def cell(self) -> Any:
        """The recurrent cell."""

    @property
    def state_noise(self) -> float:
        """The standard deviation of the noise that the engine adds to every state after each step."""
        return self.noise

    @property
    def kept_epochs(self) -> list[int]:
        """The epochs after which a run that is tested along training keeps its weights."""
        return self.train.kept_epochs

    def check(self) -> None:
        """Raise `SettingError` if a user's cell breaks its contract, or if the chosen backend cannot run it."""
        wiring = Wiring.of(self.cell)
        if self.backend == "fused" and self._asks_for_gpu:
            raise SettingError("backend", "fused runs only on the CPU. Valid choices: auto, torch.")
        if not wiring.is_built_in:
            from wmlab.models.networks.cell_checks import require_sound_cell

            require_sound_cell(wiring, self._checked_units)
        if self.rank:
            self._require_rank_fits(wiring, self.rank)
        if self.backend == "fused" and self._not_covered:
            raise SettingError("backend", f"fused has no form of {self._not_covered}. Valid choices: auto, torch.")

    def require_same_cell(self, rebuild: Callable[[], "CellModel"]) -> None:
        """Raise unless the cell computes the same once `rebuild` has made the model again from its config."""
        wiring = Wiring.of(self.cell)
        if not wiring.is_built_in:
            from wmlab.models.networks.cell_checks import require_same_when_rebuilt

            require_same_when_rebuilt(wiring, Wiring.of(rebuild().cell), self._checked_units)

    def require_hardware(self) -> None:
        """Raise `SettingError` if the model asks for a GPU that this machine lacks."""
        if self._asks_for_gpu:
            from wmlab.models.networks.backends import require_device

            require_device(self.device)

    def require_accepts_shape(self, shape: Shape) -> None:
        """Raise `SettingError` if a user's masks or penalty do not fit the weights for trials of this shape."""
        layout = self.layout(shape)
        if not layout.wiring.is_built_in:
            from wmlab.models.networks.cell_checks import require_fitting_weights

            require_fitting_weights(layout._replace(hidden=self._checked_units))

    def has_units(self, shape: Shape) -> bool:
        """Return True, as an intervention can always act on the hidden units."""
        return True

    def layout(self, shape: Shape) -> Layout:
        """Return the order of one member's weights in its flat vector, for trials of this shape."""
        wiring = Wiring.of(self.cell, self.activity_cost)
        return Layout(shape.inputs, self.hidden, shape.outputs, wiring, self.layers, self.rank)

    def weight_shapes(self, shape: Shape) -> dict[str, tuple[int, ...]]:
        """Return the shape of each of one member's arrays of weights, by name."""
        return self.layout(shape).shapes

    def cost(self, shape: Shape, tested_steps: int = 0, updates: int | None = None) -> Cost:
        """Estimate the cost of training as configured, or for that many online `updates`, and then of testing."""
        self.require_accepts_shape(shape)  # Every protocol asks for the cost before work starts.
        if updates is None:
            self.train.require_to_suit(shape)
        layout = self.layout(shape)
        flops = flops_of_member(layout, self.train, shape, tested_steps, updates)
        if self._can_fuse and self.device == "cpu":
            return fused_cost(layout, self.train, shape, flops)
        return torch_cost(layout, self.train, shape, flops, self._gpu_bytes())

    def fit(self, data: TrainingData, population: Population) -> Training:
        """Train every member, from the population's initial weights if it has any, and otherwise from fresh ones."""
        from wmlab.models.networks.cell_checks import require_unchanged_cell
        from wmlab.models.networks.population_module import train_population

        shape = data.shape
        if population.initial_weights:
            layout = self.layout(shape)
            flat = layout.join(population.initial_weights).clip(*layout.bounds())
        else:
            flat = np.stack([self.initial(shape, population.rng(member, "weights")) for member in population.members])
        # Every shard and chunk compares on member 0's trials, so that they all choose the same backend.
        differs = self._compiled_cell_differs(shape, lambda: data.train(0, 0, SHARD_ROWS))
        with require_unchanged_cell(Wiring.of(self.cell), self.hidden):
            if self.train.callbacks:
                from wmlab.models.networks.cell_callbacks import CellTraining

                return CellTraining(self.train, data, self.device, self, differs).fit_population(population)
            return train_population(self.engine(shape, flat, population, replaces_fused=differs), data)

    @property
    def hook_key(self) -> str | None:
        """The key that brings a user's Lightning hooks into training, if any does."""
        return "train.callbacks" if self.train.callbacks else None

    def rehearse_hooks(self, data: TrainingData) -> None:
        """Raise unless the callbacks work on each member separately."""
        from wmlab.models.networks.cell_callbacks import CellTraining

        CellTraining(self.train, data, "cpu", replace(self, device="cpu")).rehearse()

    def restore(self, shape: Shape, weights: dict[str, np.ndarray], population: Population) -> "Engine":
        """Return an engine with a population's stored weights. Members that fell back to torch stay on torch."""
        differs = ON_TORCH in weights or self._compiled_cell_differs(shape)
        return self.engine(shape, self.layout(shape).join(weights), population, replaces_fused=differs)

    def online(self, shape: Shape, rng: np.random.Generator) -> OnlineLearner:
        """Return one fresh network that learns as it is given trials. `rng` draws its weights and seeds its noise."""
        from wmlab.models.networks.online import OnlineNetwork

        flat = self.initial(shape, rng)[None]
        population = Population(int(rng.integers(2**62)), range(1))
        return OnlineNetwork(self.engine(shape, flat, population, replaces_fused=self._compiled_cell_differs(shape)))

    def network(self, shape: Shape, weights: dict[str, np.ndarray]) -> "Network":
        """Return one member as an ordinary torch module, given that member's weights."""
        import torch

        from wmlab.models.networks.network import Network

        return Network(self.cell, {name: torch.tensor(array) for name, array in weights.items()}, self.state_noise)

    def initial(self, shape: Shape, rng: np.random.Generator) -> np.ndarray:
        """Draw one member's initial weights, as a flat vector."""
        return self.layout(shape).initial(rng)

    def engine(self, shape: Shape, flat: np.ndarray, population: Population, replaces_fused: bool = False) -> "Engine":
        """Return an engine for the weights `flat`, (member, weight), on the backend and device that suit the settings.

        `replaces_fused` rules out the fused backend, for a compiled cell that was seen to differ from torch's.
        """
        import torch

        from wmlab.models.networks.backends import fastest
        from wmlab.models.networks.fused.engine import FusedEngine
        from wmlab.models.networks.torch_engine import TorchEngine

        def engine_on(device: str) -> "Engine":
            arguments = self.layout(shape), shape.objective, self.train, flat, population, self.state_noise
            if self._can_fuse and device == "cpu" and not replaces_fused:
                return FusedEngine(self._traces, *arguments)
            torch.set_num_threads(population.threads)
            engine = TorchEngine(*arguments).to(device)
            engine.replaces_fused = replaces_fused
            return engine

        self.require_hardware()
        if self.backend == "auto" and self.device == "cpu" and self._not_covered:
            say_once(f"{type(self.cell).__name__} uses {self._not_covered}, so it runs on the slower torch backend.")
        if self.device != "auto":
            return engine_on(self.device)
        if torch.cuda.is_available() and self.backend != "fused":
            return fastest([lambda: engine_on("cpu"), lambda: engine_on("cuda")], shape)
        return engine_on("cpu")

    def _require_rank_fits(self, wiring: Wiring, rank: int) -> None:
        """Raise `SettingError` unless the recurrent weights can be a product of two factors of this rank."""
        if rank > self.hidden:
            raise SettingError("rank", f"should be at most the {self.hidden} units of `hidden`, but is {rank}.")
        if wiring.signs(self._checked_units) is not None or "recurrent" in wiring.masks(self._checked_units):
            raise SettingError(
                "rank",
                "cannot be set under Dale's law or with masked recurrent weights, as a product of two factors keeps "
                "neither signs nor zeros. Use model.rank=null.",
            )

    def _compiled_cell_differs(self, shape: Shape, draw_real_trials: Callable[[], Trials] | None = None) -> bool:
        """Return whether the compiled cell differs from torch's, and warn if so. Under backend=fused, raise instead."""
        with _comparison_lock:
            difference = self._compare_backends(shape, draw_real_trials)
        if not difference:
            return False
        problem = f"The compiled {type(self.cell).__name__} differs from torch's in its {difference}"
        if self.backend == "fused":
            raise SettingError("backend", f"{problem}. Use backend=auto or backend=torch.")
        say_once(f"{problem}, so it runs on the slower torch backend.")
        return True

    def _compare_backends(self, shape: Shape, draw_real_trials: Callable[[], Trials] | None) -> str:
        """Return what differs between the backends on made-up trials or on any real ones, or "" if nothing does."""
        from wmlab.models.networks.backend_agreement import BackendComparison, made_up_trials

        if not self._can_fuse or self._asks_for_gpu:
            return ""
        flat = self.initial(shape, np.random.default_rng(0))
        comparison = BackendComparison(self.layout(shape), self.state_noise, self._traces, flat)
        if shape not in self._differences:
            self._differences[shape] = comparison.difference(made_up_trials(shape))
        if draw_real_trials and not self._differences[shape]:
            return comparison.difference(draw_real_trials())
        return self._differences[shape]

    @cached_property
    def _differences(self) -> dict[Shape, str]:
        """What differed between the backends on the made-up trials, for each shape that has been compared."""
        return {}

    @property
    def _checked_units(self) -> int:
        """The number of units with which the cell is tried out."""
        return min(self.hidden, _MAX_CHECKED_UNITS)

    @property
    def _asks_for_gpu(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def _can_fuse(self) -> bool:
        """Whether the `backend` setting and the cell both allow the fused backend."""
        return self.backend != "torch" and not self._not_covered

    @cached_property
    def _traces(self) -> "Traces":
        """The cell's traces, from which the fused backend compiles it."""
        from wmlab.models.networks.fused.tracing import trace_both_modes

        return trace_both_modes(Wiring.of(self.cell), self.hidden)

    @cached_property
    def _not_covered(self) -> str:
        """A phrase for what the cell does that has no compiled form, or "" if the cell can be compiled."""
        if Wiring.of(self.cell).is_built_in:
            return ""
        from wmlab.models.networks.fused.tracing import NotCovered

        try:
            _ = self._traces
        except NotCovered as cause:
            return str(cause)
        return ""

    def _gpu_bytes(self) -> int:
        """Return the memory of the GPU that the model asks for, or 0 if it asks for none or that GPU is absent."""
        if not self._asks_for_gpu:
            return 0
        from wmlab.models.networks.backends import gpu_bytes

        return gpu_bytes(self.device)
