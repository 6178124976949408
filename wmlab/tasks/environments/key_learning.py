"""The task `rlwm`, in which a player learns which of three keys goes with each picture (Collins and Frank 2012).

Every block has new pictures. Few of them fit in working memory, while many must be learned slowly from reward.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from wmlab.behaviour.rlwm import KEYS
from wmlab.core.settings import Settings

MOST_PICTURES = 20  # in a block
_SHOWINGS_SHUFFLED_TOGETHER = 2

SetSizes = Annotated[list[Annotated[int, Field(ge=1, le=MOST_PICTURES)]], Field(min_length=1)]


class PictureBlock(NamedTuple):
    """The trials of one block. Each list has an entry for each trial.

    Attributes:
        set_size: The number of pictures.
        pictures: The picture that is shown, counted from 0.
        correct_actions: The key that goes with it.
        rewards: What a wrong key earns, and what the right one does.
    """

    set_size: int
    pictures: list[int]
    correct_actions: list[int]
    rewards: list[tuple[float, float]]


@dataclass(frozen=True)
class KeyLearning(Settings):
    """Blocks in which each picture is shown again and again, and its key earns 1 while the others earn 0."""

    #: The numbers of pictures that a block can have. All of these set sizes occur equally often.
    set_sizes: SetSizes = field(default_factory=lambda: [2, 3, 4, 5, 6])
    #: The number of times that each picture is shown in its block.
    showings: Annotated[int, Field(ge=1, le=10_000)] = 10

    @property
    def longest_block(self) -> int:
        """The number of trials in a block of the largest set size."""
        return max(self.set_sizes) * self.showings

    def block(self, set_size: int, rng: np.random.Generator) -> PictureBlock:
        """Draw a block. Each picture's key is drawn on its own, so that it tells nothing of the others."""
        key_of_picture = rng.integers(KEYS, size=set_size)
        in_turn = np.tile(np.arange(set_size), self.showings)
        stretch = np.arange(len(in_turn)) // (_SHOWINGS_SHUFFLED_TOGETHER * set_size)
        pictures = in_turn[np.argsort(stretch + rng.random(len(in_turn)))]
        return PictureBlock(set_size, pictures.tolist(), key_of_picture[pictures].tolist(), [(0, 1)] * len(pictures))

    def environment(self) -> Any:
        """Return this task as a Gymnasium environment, in which an episode is a block."""
        from wmlab.tasks.environments.key_learning_environment import KeyLearningEnvironment

        return KeyLearningEnvironment(self)
