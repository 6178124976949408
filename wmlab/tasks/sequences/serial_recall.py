"""Serial recall: hear a list of digits, and then give them back in order."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from wmlab.behaviour.paradigms import SERIAL_RECALL
from wmlab.core.criteria import BelowShareOfChance, Criterion
from wmlab.core.objectives import CLASSES, ObjectiveName
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count, Natural, Settings

_RECALL_SIGNAL = -1  # its place among the inputs
# To have learned, a member must hold more than this many items, or more than this share of a short list.
_ITEMS_TO_HOLD = 2.5
_SHARE_TO_HOLD = 0.75


@dataclass(frozen=True)
class SerialRecall(Settings):
    """The task of giving back a list in order, one item at a step, after a delay.

    The last input is on throughout recall. A network is not told what it has answered.
    """

    #: The number of items in a list. By default, training and the main test mix the lengths in
    #: `protocol.train_on.length`, so this key applies only when another key, such as the delay, is probed.
    length: Count = 9
    #: The number of different items. No item is repeated in a list until all of them have appeared.
    items: Annotated[int, Field(ge=2, le=1000)] = 10
    #: The number of blank steps between the list and its recall.
    delay: Natural = 1

    measures = SERIAL_RECALL.measures
    figures = SERIAL_RECALL.figures

    @property
    def steps(self) -> int:
        """The steps of the list, the delay and the recall together."""
        return 2 * self.length + self.delay

    @property
    def inputs(self) -> int:
        """One input for each item, and one for the signal to recall."""
        return self.items + 1

    @property
    def outputs(self) -> int:
        """One class for each item."""
        return self.items

    @property
    def objective(self) -> ObjectiveName:
        """Cross-entropy, as an answer is an item."""
        return "cross_entropy"

    @property
    def chance(self) -> float:
        """The accuracy of guessing an item."""
        return 1 / self.items

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw lists, each cut from successive shuffles of all items, and label each answer with its position."""
        shuffles_per_list = math.ceil(self.length / self.items)
        shuffles = rng.random((count, shuffles_per_list, self.items)).argsort(axis=2)
        lists = shuffles.reshape(count, -1)[:, : self.length]
        positions = np.arange(self.length)
        inputs = np.zeros((count, self.steps, self.inputs), np.float32)
        inputs[np.arange(count)[:, None], positions, lists] = 1
        inputs[:, -self.length :, _RECALL_SIGNAL] = 1
        labels = {"length": np.full(count, self.length), "position": np.broadcast_to(positions + 1, lists.shape)}
        return Trials(inputs, lists, labels=labels)

    def learning_criterion(self, trained: Mapping[str, list[Any]]) -> tuple[Criterion, dict[str, Any]]:
        """Ask for more than the first and the last item, or the right items in any order, would give.

        Members are judged on the shortest lists that they were trained on.
        """
        length = min(trained.get("length", [self.length]))
        span = min(_ITEMS_TO_HOLD, _SHARE_TO_HOLD * length)
        wording = f"it is more accurate on lists of {length} items than if it held {span:g} items and guessed the rest"
        return BelowShareOfChance(CLASSES, 1 - span / length, wording), {"length": length}

    def tabulate(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the table `serial_position`, with the accuracy at each position of each length of list."""
        return SERIAL_RECALL.tabulate(trials)
