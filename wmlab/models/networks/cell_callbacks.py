"""The training of a cell's members under Lightning's callbacks, each with an engine and a Trainer of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wmlab.core.errors import SettingError
from wmlab.core.networks import Training
from wmlab.core.population import Population
from wmlab.models.networks.engine import Engine
from wmlab.models.networks.modules.batches import TrialBatch
from wmlab.models.networks.modules.callbacks import acts_at_each_step, require_usable_callbacks
from wmlab.models.networks.modules.course import Course, TrainedMember
from wmlab.models.networks.modules.hook_rehearsal import rehearse
from wmlab.models.networks.modules.learner import optimizer_for
from wmlab.models.networks.modules.lightning_modules import ManyStepLearner, follow_rate
from wmlab.models.networks.modules.processes import SoloTraining, fit_all, joined
from wmlab.models.networks.modules.state import arrays, tensors
from wmlab.models.networks.modules.stored import Weights
from wmlab.models.networks.modules.supervisor import Supervisor, Trainee
from wmlab.models.networks.threads import one_thread


class CellWeights(nn.Module):
    """One member's weights as parameters, which are views of its engine's: a change to them changes the network."""

    def __init__(self, engine: Engine, run: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        for name, view in engine.layout.split(engine.flat[0]).items():
            self.register_parameter(name.replace(".", "_"), nn.Parameter(view))
        self._run = run

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the network's outputs, (trials, steps, outputs), without noise or gradients."""
        return self._run(inputs)


@dataclass(frozen=True)
class CellTraining(SoloTraining):
    """How to train any member of a population of a cell's networks.

    Attributes:
        model: The `CellModel`, whose own training settings hold for its engines.
        on_torch: Whether the compiled cell is ruled out.
    """

    model: Any
    on_torch: bool = False

    def fit_population(self, population: Population) -> Training:
        """Train every member, and return them in one engine."""
        members = fit_all(self, population, self.model.cost(self.data.shape).flops)
        return joined(members, lambda weights: self.model.restore(self.data.shape, weights, population))

    def rehearse(self) -> None:
        """Raise unless every callback can act on each member's compiled network."""
        require_usable_callbacks(self.config, has_gradients=False)
        rehearse(self)

    def train(self, population: Population, weights: Weights | None, report: Callable[[float], None]) -> TrainedMember:
        """Train the only member of this population."""
        engine = self._engine_of(population, weights)
        course = Course(population.members[0], self.config, self.data)

        def present_weights() -> Weights:
            return {name: rows[0] for name, rows in engine.weights().items()}

        def load(state: Weights) -> None:
            engine.load_state_dict(tensors(state, like=engine.state_dict()))

        trainee = Trainee(
            self._learner_for(engine, course, present_weights),
            engine,
            in_blocks=not any(map(acts_at_each_step, self.config.callbacks.values())),
            weights=present_weights,
            state=lambda: arrays(engine.state_dict()),
            load=load,
        )
        supervisor = Supervisor(trainee, course, population, report)
        with one_thread():
            if supervisor.train(str(engine.flat.device)):
                supervisor.save_as_ended()
        return course.outcome(present_weights())

    def _engine_of(self, population: Population, weights: Weights | None) -> Engine:
        """Return an engine for this one member, with the given weights or else with fresh ones."""
        shape = self.data.shape
        if weights is None:
            flat = self.model.initial(shape, population.rng(population.members[0], "weights"))[None]
        else:
            layout = self.model.layout(shape)
            flat = layout.join({name: array[None] for name, array in weights.items()}).clip(*layout.bounds())
        return self.model.engine(shape, flat, population, replaces_fused=self.on_torch)

    def _learner_for(self, engine: Engine, course: Course, present_weights: Callable[[], Weights]) -> ManyStepLearner:
        """Return what callbacks see. The engine takes the steps, and reads only the rate from torch's optimiser."""

        @torch.no_grad()
        def run(inputs: Tensor) -> Tensor:
            return self.model.network(self.data.shape, present_weights()).to(inputs.device)(inputs)

        network = CellWeights(engine, run)
        settings_of_engine = _settings_of(optimizer_for(network, self.config))

        def take_steps(block: TrialBatch, optimizer: torch.optim.Optimizer) -> Tensor:
            if _settings_of(optimizer) != settings_of_engine:
                raise SettingError(
                    "train.callbacks",
                    "a callback froze weights or changed the optimiser, which has no effect on a cell's network. "
                    "There it may change only the rate and the weights' values. Write the network as a torch module.",
                )
            rates = []
            for rate in course.rates_of(block):
                follow_rate(optimizer, rate)
                rates.append(optimizer.param_groups[0]["lr"])
            return engine.learn([0], lambda row: block.trials, np.array([rates]), block.steps_taken)[0]

        return ManyStepLearner(network, lambda: optimizer_for(network, self.config), take_steps)


def _settings_of(optimizer: torch.optim.Optimizer) -> list[dict[str, Any]]:
    """Return all of an optimiser's settings but its rate, with whether each of its parameters is learned."""
    keys = [key for key in optimizer.defaults if key != "lr"]
    return [
        {key: group[key] for key in keys} | {"learned": [parameter.requires_grad for parameter in group["params"]]}
        for group in optimizer.param_groups
    ]
