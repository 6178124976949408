"""The interfaces of the models of sequence tasks, from the smallest to the largest.

A test needs only `Answerers`. A `ClosedForm` answers as it is, and a `Trainable` model makes members that have learned
from a task's trials. A `NetworkModel` is a trainable model whose members have weights and hidden units. A user's cell
or torch module need not implement it, as the built-in models that wrap them do.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from wmlab.core.population import Population
from wmlab.core.protocol import Cost
from wmlab.core.sequences import Shape, Trials

# A function that returns trials, given a member, the position of the first trial, and the number of trials.
TrialSource = Callable[[int, int, int], Trials]
# The purpose of some trials and the position of the first. Together they address the stream of a network's noise.
NoiseAddress = tuple[str, int]
TEST: NoiseAddress = ("test", 0)
# A function that draws a member's outputs for some trials, of shape (trials, scored steps, outputs).
Responder = Callable[[Trials, np.random.Generator], np.ndarray]
# A function that validates the members in some rows on a number of trials, and returns (loss and accuracy, row).
Validator = Callable[["Answerers", int, Sequence[int]], np.ndarray]


@dataclass(frozen=True)
class TrainingData:
    """What a protocol gives a model to train on.

    Attributes:
        shape: The shape of the trials.
        train: The source of training trials.
        validation: The source of validation trials.
        validation_size: The number of validation trials, or None if the model may draw as many as it likes.
        keeps_weights: Whether to keep the weights as they are after each of the model's `kept_epochs`.
        earlier_stages: The stages of a curriculum that a member must pass, in order, before it trains on these trials.
        task_validators: If several tasks are learned at once, a function for each that validates members on it alone.
    """

    shape: Shape
    train: TrialSource
    validation: TrialSource
    validation_size: int | None = None
    keeps_weights: bool = False
    earlier_stages: tuple["TrainingData", ...] = ()
    task_validators: Mapping[str, Validator] = field(default_factory=dict)

    @property
    def stages(self) -> tuple["TrainingData", ...]:
        """The data of every stage of training, of which this is the last."""
        return (*self.earlier_stages, self)


class Intervention(NamedTuple):
    """A disturbance of a trained network while it is tested.

    Attributes:
        state_noise: The size of the noise that is added to each state at each step, in standard deviations of that
            unit's own activity.
        lesions: The share of units that are silenced.
    """

    state_noise: float = 0
    lesions: float = 0

    def intact(self, rng: np.random.Generator, units: int) -> np.ndarray:
        """Draw a mask that is 0 for each silenced unit, and 1 for each intact one.

        From the same `rng`, a larger lesion contains a smaller one.
        """
        silenced_count = round(self.lesions * units)
        return (rng.permutation(units) >= silenced_count).astype(np.float32)


class Answerers(Protocol):
    """The members of a population, ready to be tested. A row is a member's place in the population, counted from 0."""

    @property
    def population(self) -> Population:
        """The population that these members belong to."""

    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Give each row's member that row's trials, and return its outputs: (trials, scored steps, outputs).

        A noisy member draws its noise from its stream at the address `stream`.
        """


@runtime_checkable
class ClosedForm(Protocol):
    """A model that learns nothing, and whose equations give its answers. Its members differ only in their draws."""

    def responder(self) -> Responder:
        """Return the function that answers trials, which raises `Misfit` for trials that the model cannot do."""


class Learners(Answerers, Protocol):
    """The members of a population after their training."""

    @property
    def parameter_count(self) -> float:
        """The number of parameters in one member."""

    def weights(self) -> dict[str, np.ndarray]:
        """Return the weights by name, with a row for each member."""


class Networks(Learners, Protocol):
    """Trained members whose hidden units can be disturbed."""

    def under(self, intervention: Intervention, typical: Trials) -> "Networks":
        """Return the same networks under an intervention. Their usual activity is measured on the `typical` trials."""


class Training(NamedTuple):
    """The outcome of training a population.

    Attributes:
        networks: The trained members.
        curves: Each member's rows of the table `learning`, by column.
        diverged: Whether each member diverged.
        kept: The weights after each of the kept epochs, by epoch. A member that has stopped keeps its last weights.
    """

    networks: Learners
    curves: list[dict[str, np.ndarray]]
    diverged: np.ndarray
    kept: dict[int, dict[str, np.ndarray]]


class OnlineLearner(Protocol):
    """One network that learns as it goes, from the trials that its caller gives it."""

    def predict(self, trials: Trials) -> np.ndarray:
        """Return the network's outputs: (trials, scored steps, outputs)."""

    def update(self, trials: Trials) -> None:
        """Take one step of the optimiser on these trials."""

    def weights(self) -> dict[str, np.ndarray]:
        """Return the network's weights by name."""


class Trainable(Protocol):
    """A model whose members learn from a task's trials."""

    def cost(self, shape: Shape, tested_steps: int = 0) -> Cost:
        """Return the cost of training one member and then testing it for `tested_steps` steps."""

    def fit(self, data: TrainingData, population: Population) -> Training:
        """Train each member of the population."""


@runtime_checkable
class NetworkModel(Trainable, Protocol):
    """A kind of network together with the way in which it is trained."""

    @property
    def kept_epochs(self) -> list[int]:
        """The epochs after which `fit` keeps the weights, if its data asks for that."""

    def cost(self, shape: Shape, tested_steps: int = 0, updates: int | None = None) -> Cost:
        """Return the cost of training one member and then testing it for `tested_steps` steps.

        Training is as configured, unless `updates` gives a number of online updates in its place.
        """

    def require_accepts_shape(self, shape: Shape) -> None:
        """Raise `SettingError` unless the model's networks can be run on trials of this shape."""

    def has_units(self, shape: Shape) -> bool:
        """Say whether the networks have hidden units that an `Intervention` can act on."""

    def require_hardware(self) -> None:
        """Raise `SettingError` if this machine lacks the device that the model is set to run on."""

    def weight_shapes(self, shape: Shape) -> dict[str, tuple[int, ...]]:
        """Return the shape of each of one member's weights, by name."""

    def restore(self, shape: Shape, weights: dict[str, np.ndarray], population: Population) -> Networks:
        """Make the population's networks from saved weights, which have a row for each member."""

    def online(self, shape: Shape, rng: np.random.Generator) -> OnlineLearner:
        """Make one untrained network that learns as it goes."""

    def network(self, shape: Shape, weights: dict[str, np.ndarray]) -> object:
        """Return one member's network as a torch module, given that member's weights."""
