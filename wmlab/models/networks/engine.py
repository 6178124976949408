"""What the two backends share: a population's weights and optimiser state, and the operations on them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import torch

from wmlab.core.networks import TEST, Intervention, NoiseAddress
from wmlab.core.objectives import Objective
from wmlab.core.population import Population
from wmlab.core.sequences import Trials
from wmlab.kernels.noise import noise_key
from wmlab.models.networks.derivatives import used_weights
from wmlab.models.networks.layout import ON_TORCH, Layout
from wmlab.models.networks.training_config import TrainingConfig

TrialsOfRow = Callable[[int], Trials]  # A function that gives the training trials of the member in a row.
# A function from a batch's outputs, (sequences, scored steps, outputs), to its loss and the loss's derivative by them.
Differentiate = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Engine(torch.nn.Module, ABC):
    """A population of networks, with the means to train and test them.

    Each member (one seed's network) has a row in each buffer. No sum runs over members, so a NaN in one member
    reaches no other.

    Attributes:
        flat: The weights, (member, weight), in the order of the `layout`.
        moments: The optimiser's two running averages, (member, 2, weight).
        noise: The standard deviation of the noise that is added to every state after each step.
        added_noise: The standard deviation of the noise that an intervention adds: (member, state size).
        intact: 0 for a unit that an intervention silences, and 1 for any other: (member, layers × hidden).
        replaces_fused: Whether this engine stands in for the fused one, whose compiled cell differed from torch's.
    """

    flat: torch.Tensor
    moments: torch.Tensor
    added_noise: np.ndarray | None = None
    intact: np.ndarray | None = None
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

        `lr` holds the learning rates of all members, as (members,) or (members, batches). `steps_taken` counts the
        optimiser steps before these.
        """

    @abstractmethod
    def learn_from(
        self,
        row: int,
        inputs: np.ndarray,
        differentiate: Differentiate,
        lr: float,
        steps_taken: int,
        states: np.ndarray | None = None,
        scored_steps: int | None = None,
    ) -> float:
        """Take one optimiser step of one member on a loss that the caller computes, and return that loss.

        Args:
            row: The member's row.
            inputs: One batch, (sequences, steps, features).
            differentiate: Gives the loss and its derivative. It must not run this engine. Penalties are added here.
            lr: The learning rate.
            steps_taken: The number of optimiser steps before this one, which also addresses any noise.
            states: The states to start from, (sequences, state size), if not the cell's initial ones.
            scored_steps: The number of last steps whose outputs the loss takes. By default it takes all.
        """

    @abstractmethod
    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Return each row's outputs on its trials: (trials, scored steps, outputs). `stream` addresses any noise."""

    @abstractmethod
    def state_moments(self, trials: Trials, stream: NoiseAddress) -> np.ndarray:
        """Return the mean and the mean square of each state over all trials and steps: (member, 2, state size)."""

    def under(self, intervention: Intervention, typical: Trials) -> Self:
        """Return the same networks under an intervention. Their usual activity is measured on the `typical` trials.

        A lesion silences its share of the units in each layer.
        """
        disturbed = copy.copy(self)
        if intervention.state_noise:
            mean, mean_square = self.state_moments(typical, ("activity", 0)).swapaxes(0, 1)
            activity_sd = np.sqrt(np.maximum(mean_square - mean**2, 0))
            disturbed.added_noise = intervention.state_noise * activity_sd
        if intervention.lesions:
            rngs = [self.population.rng(member, "lesions") for member in self.population.members]
            layers = range(self.layout.layers)
            intact = np.array([[intervention.intact(rng, self.layout.hidden) for _ in layers] for rng in rngs])
            disturbed.intact = intact.reshape(len(rngs), -1)
        return disturbed

    @property
    def parameter_count(self) -> int:
        """The number of one member's weights that training can change."""
        return int((self.layout.trainable() & used_weights(self.layout)).sum())

    def rates_by_batch(self, lr: np.ndarray, batch_count: int) -> np.ndarray:
        """Return the learning rates that `learn` was given as (members, batches)."""
        return np.array(np.broadcast_to(lr.reshape(len(lr), -1), (len(lr), batch_count)), float, order="C")

    def state_noise_sd(self, row: int) -> np.ndarray | None:
        """Return the size of the model's and an intervention's noise together, (state size,), or None for no noise."""
        if self.added_noise is not None:
            return np.hypot(self.added_noise[row], self.noise).astype(np.float32)
        return np.full(self.layout.state_size, self.noise, np.float32) if self.noise else None

    def noise_key(self, row: int, purpose: str) -> int:
        """Return the key of a member's noise in trials of this purpose. Both backends draw the same from it."""
        address = self.population.members[row], f"{purpose} noise"
        if address not in self._noise_keys:
            self._noise_keys[address] = noise_key(self.population.rng(*address))
        return self._noise_keys[address]

    @cached_property
    def _noise_keys(self) -> dict[tuple[int, str], int]:
        """The keys that have been drawn, as drawing one takes about as long as a batch does."""
        return {}

    def weights(self) -> dict[str, np.ndarray]:
        """Return a copy of the present weights by name. The first axis of each array is the member."""
        return self.weights_by_name(self.flat.cpu().numpy())

    def weights_by_name(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """Split flat weights, (member, weight), into the named copies that a model's `restore` takes."""
        weights = {name: view.copy() for name, view in self.layout.split(flat).items()}
        if self.replaces_fused:
            weights[ON_TORCH] = np.ones((len(flat), 1), np.float32)
        return weights
