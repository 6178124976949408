"""What the two backends share: a population's weights and optimiser state, and the operations on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch

from wmlab.core.networks import TEST, Intervention, NoiseAddress
from wmlab.core.objectives import Objective
from wmlab.core.population import Population
from wmlab.core.sequences import Trials
from wmlab.models.networks.derivatives import used_weights
from wmlab.models.networks.layout import ON_TORCH, Layout
from wmlab.models.networks.training_config import TrainingConfig

TrialsOfRow = Callable[[int], Trials]  # A function that gives the training trials of the member in a row.


class Engine(torch.nn.Module, ABC):
    """A population of networks, with the means to train and test them.

    Each member (one seed's network) has a row in each buffer. No sum runs over members, so a NaN in one member
    reaches no other.

    Attributes:
        flat: The weights, (member, weight), in the order of the `layout`.
        moments: The optimiser's two running averages, (member, 2, weight).
        noise: The standard deviation of the noise that is added to every state after each step.
        replaces_fused: Whether this engine stands in for the fused one, whose compiled cell differed from torch's.
    """

    flat: torch.Tensor
    moments: torch.Tensor
    replaces_fused = False

    def __init__(
        self,
        layout: Layout,
        objective: Objective,
        config: TrainingConfig,
        flat: np.ndarray,
        population: Population,
        noise: float,
    ) -> None:
        super().__init__()
        self.layout = layout
        self.objective = objective
        self.config = config
        self.population = population
        self.noise = noise
        self.register_buffer("flat", torch.tensor(flat))
        self.register_buffer("moments", torch.zeros(len(flat), 2, layout.size))

    @abstractmethod
    def learn(self, rows: Sequence[int], trials: TrialsOfRow, lr: np.ndarray, steps_taken: int) -> torch.Tensor:
        """Take one optimiser step for each batch of each row's trials, and return the losses: (all members, batches).

        `lr` holds the learning rates of all members. `steps_taken` counts the optimiser steps before these.
        """

    @abstractmethod
    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Return each row's outputs on its trials: (trials, scored steps, outputs). `stream` addresses any noise."""

    @abstractmethod
    def under(self, intervention: Intervention, typical: Trials) -> "Engine":
        """Return the same networks under an intervention. Their usual activity is measured on the `typical` trials."""

    @property
    def parameter_count(self) -> int:
        """The number of one member's weights that training can change."""
        return int((self.layout.trainable() & used_weights(self.layout)).sum())

    @property
    def draws_per_step(self) -> int:
        """The number of standard normal draws that each unit needs at each step."""
        return self.layout.wiring.draws_per_step(has_state_noise=bool(self.noise))

    def noise_rng(self, row: int, stream: NoiseAddress, shard: int) -> np.random.Generator:
        """Return the generator of a member's noise for one shard of some trials.

        Both backends draw (step, draw, sequence, unit) from it, so they see the same noise.
        """
        purpose, position = stream
        return self.population.rng(self.population.members[row], f"{purpose} noise", position, shard)

    def weights(self) -> dict[str, np.ndarray]:
        """Return a copy of the present weights by name. The first axis of each array is the member."""
        return self.weights_by_name(self.flat.cpu().numpy())

    def weights_by_name(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """Split flat weights, (member, weight), into the named copies that a model's `restore` takes."""
        weights = {name: view.copy() for name, view in self.layout.split(flat).items()}
        if self.replaces_fused:
            weights[ON_TORCH] = np.ones((len(flat), 1), np.float32)
        return weights
