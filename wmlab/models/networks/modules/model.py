"""The model for any `torch.nn.Module` class that is built as `Class(inputs, outputs, …)`.

This file is imported whatever the model, so it imports torch only inside its methods.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from wmlab.core.errors import SettingError
from wmlab.core.networks import Networks, OnlineLearner, Training, TrainingData
from wmlab.core.population import Population
from wmlab.core.protocol import Cost
from wmlab.core.sequences import Shape
from wmlab.core.settings import Settings
from wmlab.models.networks.modules.hooks import has_hooks, require_usable_lightning_module, unused_training_keys
from wmlab.models.networks.torch_modes import torch_defaults
from wmlab.models.networks.training_config import Device, TrainingConfig

if TYPE_CHECKING:
    from torch import nn

    from wmlab.models.networks.modules.stored import Blueprint

_OVERHEAD_FLOPS = 1e8  # the matrix work that takes as long as torch's overhead on one optimiser step
_PROCESS_BYTES = 6e8  # of a process that has imported torch


def is_module_class(target: Any) -> bool:
    """Return whether the target is a subclass of `torch.nn.Module`, without importing torch."""
    return isinstance(target, type) and any(kind.__module__ == "torch.nn.modules.module" for kind in target.__mro__)


@dataclass(frozen=True)
class ModuleModel(Settings):
    """A `NetworkModel` whose members are each built as `kind(inputs, outputs, **arguments)`."""

    kind: Callable[..., Any]
    arguments: dict[str, Any] = field(default_factory=dict)
    train: TrainingConfig = field(default_factory=TrainingConfig)
    backend: Literal["auto", "torch"] = "auto"
    device: Device = "cpu"

    @property
    def declaring(self) -> Any:
        """The class that declares the model's keys, and any `measures` and `figures`."""
        return self.kind

    @property
    def kept_epochs(self) -> list[int]:
        """The epochs after which the weights are kept, if the protocol wants them."""
        return self.train.kept_epochs

    def require_hardware(self) -> None:
        """Raise unless this machine has the configured device."""
        from wmlab.models.networks.backends import require_device

        require_device(self.device)

    @torch_defaults()
    def require_accepts_shape(self, shape: Shape) -> None:
        """Raise unless the module can be tested on such trials, which may be far longer than those it trains on."""
        from wmlab.models.networks.modules.checks import perturb, require_causal_module, require_right_shape

        if shape in self._checked or shape in self._testable:
            return
        module = self._blueprint(shape).build(0).module
        perturb(module)
        try:
            require_right_shape(module, shape)
            require_causal_module(module, shape)
        except SettingError:
            self._checked_blueprint(shape)  # names the cause if it is unseeded noise, or state kept between calls
            raise
        self._testable.add(shape)

    def has_units(self, shape: Shape) -> bool:
        """Return whether the module has a `Units` layer, on which an intervention can act."""
        from wmlab.models.networks.modules.units import has_units

        return has_units(self._blueprint(shape).build(0).module)

    def weight_shapes(self, shape: Shape) -> dict[str, tuple[int, ...]]:
        """Return the shape of each array in one member's stored `state_dict`."""
        from wmlab.models.networks.modules.state import arrays

        module = self._blueprint(shape).build(0).module
        return {name: array.shape for name, array in arrays(module.state_dict()).items()}

    def cost(self, shape: Shape, tested_steps: int = 0, updates: int | None = None) -> Cost:
        """Estimate one member's cost of training, as configured or for that many online `updates`, and of testing."""
        attribute_bytes = self._checked_blueprint(shape).room
        weight_count = sum(int(np.prod(axes)) for axes in self.weight_shapes(shape).values())
        train = self.train
        epoch_size = train.sequences_per_epoch(shape)
        batch_size = min(train.batch_size, epoch_size)
        if updates is None:
            train.require_to_suit(shape)
            updates = train.total_steps(shape)
        training_flops = updates * (_OVERHEAD_FLOPS + 12 * weight_count * batch_size * shape.steps)
        test_flops = 10 * weight_count * tested_steps
        activity_bytes = 400 * weight_count**0.5 * batch_size * shape.steps
        result_bytes = 4 * weight_count + attribute_bytes + 8 * shape.steps * shape.outputs + 48 * train.epochs
        return Cost(
            member_bytes=3 * result_bytes,
            thread_bytes=_PROCESS_BYTES + 40 * weight_count + activity_bytes,
            flops=training_flops + test_flops,
            result_bytes=result_bytes,
            least_share=train.least_share,
        )

    def fit(self, data: TrainingData, population: Population) -> Training:
        """Train every member of the population, and return the networks as they are rebuilt from their weights."""
        from wmlab.models.networks.modules.member_module import MemberTraining
        from wmlab.models.networks.modules.processes import fit_all, joined

        self.require_hardware()
        blueprint = self._checked_blueprint(data.shape)
        training = MemberTraining(self.train, self._with_validation(data), self._torch_device, blueprint)
        members = fit_all(training, population, self.cost(data.shape).flops)
        return joined(members, lambda weights: self.restore(data.shape, weights, population))

    @property
    def hook_key(self) -> str | None:
        """The key that brings a user's Lightning hooks into training, if any does."""
        if self.train.callbacks:
            return "train.callbacks"
        return "model" if has_hooks(self.kind) else None  # type: ignore[arg-type]

    def rehearse_hooks(self, data: TrainingData) -> None:
        """Raise unless the callbacks, and a LightningModule's own hooks, work on each member separately."""
        from wmlab.models.networks.modules.callbacks import require_usable_callbacks
        from wmlab.models.networks.modules.hook_rehearsal import rehearse
        from wmlab.models.networks.modules.member_module import MemberTraining

        require_usable_callbacks(self.train, has_gradients=True)
        rehearse(MemberTraining(self.train, data, "cpu", self._checked_blueprint(data.shape)))

    def unused_training(self) -> dict[str, str]:
        """Return the keys of `train` that have no effect on this module, each with the reason."""
        reasons = self.train.unused() | unused_training_keys(self.kind)  # type: ignore[arg-type]
        if self.hook_key:
            reasons.pop("validation_size", None)
        return reasons

    def restore(self, shape: Shape, weights: dict[str, np.ndarray], population: Population) -> Networks:
        """Rebuild a trained population from stored weights, which have a row for each member."""
        from wmlab.models.networks.modules.under_test import ModuleNetworks

        blueprint = self._blueprint(shape)
        rows = [{name: array[row] for name, array in weights.items()} for row in range(len(population))]
        modules = [blueprint.rebuild_as_trained(row, self._torch_device) for row in rows]
        return ModuleNetworks(modules, shape, population, weights)

    def online(self, shape: Shape, rng: np.random.Generator) -> OnlineLearner:
        """Make one untrained member that learns as it goes."""
        from wmlab.models.networks.modules.learner import OnlineModule
        from wmlab.models.networks.modules.state import draw_seed

        member = self._checked_blueprint(shape).build(draw_seed(rng))
        return OnlineModule(member, self.train)

    def network(self, shape: Shape, weights: dict[str, np.ndarray]) -> "nn.Module":
        """Rebuild one member from its own weights, as a torch module in evaluation mode."""
        module = self._blueprint(shape).rebuild_as_trained(weights)
        module.eval()
        return module

    def with_seeds(
        self, shape: Shape, weights: dict[str, np.ndarray], population: Population, purpose: str
    ) -> dict[str, np.ndarray]:
        """Return the stored weights with each member's seed.

        Older folders lack the seeds. They are then drawn again, from the stream that `purpose` names.
        """
        from wmlab.models.networks.modules.rehearsal import require_seed_suffices
        from wmlab.models.networks.modules.state import member_seed
        from wmlab.models.networks.modules.stored import SEED

        if SEED in weights:
            return weights
        require_seed_suffices(self._blueprint(shape))
        seeds = [member_seed(population, member, purpose) for member in population.members]
        return weights | {SEED: np.array(seeds)}

    @property
    def _torch_device(self) -> str:
        """The name of the device to run on, with `auto` resolved."""
        import torch

        if self.device != "auto":
            return self.device
        return "cuda" if torch.cuda.is_available() else "cpu"

    def _with_validation(self, data: TrainingData) -> TrainingData:
        """Return the data with a validation after each epoch, if the module has hooks that may want it."""
        if not self.hook_key:
            return data
        return replace(data, validation_size=data.validation_size or self.train.validation_size)

    def _blueprint(self, shape: Shape) -> "Blueprint":
        """Return how to build a member for such trials, without checking the module."""
        from wmlab.models.networks.modules.stored import Blueprint

        return Blueprint(self.kind, self.arguments, shape)

    @torch_defaults()
    def _checked_blueprint(self, shape: Shape) -> "Blueprint":
        """Return the blueprint to train from. The checks run once for each shape."""
        from wmlab.models.networks.modules.rehearsal import rehearsed

        if shape not in self._checked:
            require_usable_lightning_module(self.kind)  # type: ignore[arg-type]
            self._checked[shape] = rehearsed(self._blueprint(shape))
        return self._checked[shape]

    @cached_property
    def _checked(self) -> dict[Shape, "Blueprint"]:
        """The blueprint for each shape of trials that has passed all the checks for training."""
        return {}

    @cached_property
    def _testable(self) -> set[Shape]:
        """The shapes of trials that have passed the fewer checks of `require_accepts_shape`."""
        return set()
