"""Card sorting by a network, which learns online from a window of the latest cards and their right answers."""

from dataclasses import dataclass

import numpy as np

from wmlab.core.agents import python_cost
from wmlab.core.networks import NetworkModel, OnlineLearner
from wmlab.core.objectives import CLASSES
from wmlab.core.protocol import Cost
from wmlab.core.sequences import Shape, Trials
from wmlab.tasks.environments.card_sorting import CardSorting

_COST_PER_TRIAL = 10  # the Python around a trial takes about as long as this many of `python_cost`'s steps


@dataclass(frozen=True)
class WindowSorters:
    """A model of networks, with the methods of a model of card sorters."""

    model: NetworkModel
    window: int  # how many of the latest trials a network sees

    def sorter(self, task: CardSorting, rng: np.random.Generator) -> "WindowSorter":
        """Return a sorter with a new network."""
        network = self.model.online(window_shape(task, self.window), rng)
        return WindowSorter(network, task, self.window)

    def agent_cost(self, task: CardSorting, trials: int) -> Cost:
        """Return the cost of one member that plays that many trials, with an update after each."""
        cost = self.model.cost(window_shape(task, self.window), updates=trials)
        return cost._replace(flops=cost.flops + python_cost(_COST_PER_TRIAL * trials).flops)


def window_shape(task: CardSorting, window: int) -> Shape:
    """Return the shape of a window, which has a step for each card, and an input and an output for each feature."""
    features = task.dimensions * task.features
    return Shape(steps=window, inputs=features, outputs=features, objective=CLASSES)


class WindowSorter:
    """A sorter whose network sees the latest cards, and is trained to name the feature that was right on each."""

    def __init__(self, network: OnlineLearner, task: CardSorting, window: int) -> None:
        self._network = network
        self._first_features = np.arange(task.dimensions) * task.features  # where each dimension's inputs start
        blank = np.zeros((1, window))
        self._window = Trials(np.zeros((1, window, task.dimensions * task.features)), blank, blank)

    def choose(self, card: np.ndarray) -> int:
        """Move the window on to this card, and return the dimension whose feature gets the highest output."""
        window = self._window
        self._shown_features = self._first_features + card
        for array in (window.inputs, window.targets, window.mask):
            array[0, :-1] = array[0, 1:]
            array[0, -1] = 0
        window.inputs[0, -1, self._shown_features] = 1
        return int(self._network.predict(window)[0, -1, self._shown_features].argmax())

    def see_answer(self, dimension: int) -> None:
        """Make the latest card's feature on the right dimension the target for that card."""
        self._window.targets[0, -1] = self._shown_features[dimension]
        self._window.mask[0, -1] = True

    def learn(self, reward: float) -> None:
        """Take one optimiser step on the window. The reward is not needed, as the window holds the answers."""
        self._network.update(self._window)

    def weights(self) -> dict[str, np.ndarray]:
        """Return the network's weights."""
        return self._network.weights()
