"""An environment's observations as the vectors that a network takes."""

from typing import Any

import gymnasium
import numpy as np

from wmlab.core.errors import SettingError

_NO_BOUND = 1e6  # environments give a huge number, such as float32's largest, for a value that has no bound


class ObservationCode:
    """The way in which the observations of one space become vectors.

    A discrete value becomes a one-hot vector, and the parts of a tuple or a dict stand one after another. Each number
    of a `Box` that has bounds is divided by the larger of them, so that it lies from −1 to 1.

    Attributes:
        size: The length of a vector.
    """

    def __init__(self, environment: Any) -> None:
        space = getattr(environment, "observation_space", None)
        if not (isinstance(space, gymnasium.Space) and space.is_np_flattenable):
            raise SettingError(
                "task",
                f"its observations are {space}, and a network needs ones of a fixed size: Discrete, MultiDiscrete, "
                "MultiBinary or Box, or a Tuple or Dict of those.",
            )
        self._space = space
        flat_space: Any = gymnasium.spaces.flatten_space(space)
        bound = np.maximum(np.abs(flat_space.low.astype(float)), np.abs(flat_space.high.astype(float)))
        is_bounded = (bound > 0) & (bound < _NO_BOUND)
        self._scale = (1 / np.where(is_bounded, bound, 1)).astype(np.float32)
        self.size = len(bound)

    def encode(self, observation: Any) -> np.ndarray:
        """Return the vector of one observation."""
        return self._scale * np.asarray(gymnasium.spaces.flatten(self._space, observation))
