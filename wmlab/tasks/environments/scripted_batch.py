"""Episodes side by side whose course does not depend on the actions, so that each can be drawn whole beforehand."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from wmlab.core.batches import RUNNING, TRUNCATED, Outcomes
from wmlab.kernels.jit import inline, kernel


class Scripts(NamedTuple):
    """Whole episodes, padded to one length.

    Attributes:
        shown: The places of the ones in each observation's vector, (episode, step, place).
        rewards: What each action would earn, (episode, step, action).
        lengths: The steps in each episode. After the last step, the last observation is shown again.
        endings: Whether each episode is then `TERMINATED` or `TRUNCATED`.
    """

    shown: np.ndarray
    rewards: np.ndarray
    lengths: np.ndarray
    endings: np.ndarray


DrawScripts = Callable[[int], Scripts]  # returns that many new episodes, always padded to the same length


class ScriptedEpisodes(NamedTuple):
    """A script in each row, with the number of its steps that have been `taken`. It is truncated at `most_steps`."""

    scripts: Scripts
    taken: np.ndarray
    most_steps: int
    now: Outcomes

    @classmethod
    def at_start(cls, scripts: Scripts, observed_values: int, most_steps: int = 0) -> Self:
        """Return these scripts with each showing its first observation. A `most_steps` of 0 truncates none."""
        size = len(scripts.lengths)
        episodes = cls(scripts, np.zeros(size, np.int64), most_steps, Outcomes.before_start(size, observed_values))
        episodes.rewind(np.arange(size))
        return episodes

    def rewind(self, rows: np.ndarray) -> None:
        """Start the scripts in these rows from their first step."""
        self.taken[rows] = 0
        self.now.endings[rows] = RUNNING
        self.now.observations[rows] = 0
        self.now.observations[rows[:, None], self.scripts.shown[rows, 0]] = 1

    @kernel
    def step(self, actions: np.ndarray) -> None:
        """Reward each row's action, and show its next observation."""
        scripts, now = self.scripts, self.now
        for row in range(len(actions)):
            if now.endings[row] != RUNNING:
                continue
            step = self.taken[row]
            now.rewards[row] = scripts.rewards[row, step, actions[row]]
            self.taken[row] += 1
            if self.taken[row] == scripts.lengths[row]:
                now.endings[row] = scripts.endings[row]
                continue
            _set_places(now.observations[row], scripts.shown[row, step], 0)
            _set_places(now.observations[row], scripts.shown[row, step + 1], 1)
            if self.taken[row] == self.most_steps:
                now.endings[row] = TRUNCATED


class ScriptedBatch:
    """A `Batch` of the episodes that `draw` gives. A `most_steps` of 0 truncates none."""

    def __init__(self, draw: DrawScripts, size: int, observed_values: int, most_steps: int = 0) -> None:
        self._draw = draw
        self._episodes = ScriptedEpisodes.at_start(draw(size), observed_values, most_steps)

    def restart(self) -> ScriptedEpisodes:
        """Start a new episode in each row that has none running."""
        rows = np.flatnonzero(self._episodes.now.endings != RUNNING)
        if len(rows):
            for of_all_rows, drawn in zip(self._episodes.scripts, self._draw(len(rows)), strict=True):
                of_all_rows[rows] = drawn
            self._episodes.rewind(rows)
        return self._episodes

    def close(self) -> None:
        """Do nothing, as the scripts are only arrays."""


@inline
def _set_places(observation: np.ndarray, places: np.ndarray, value: int) -> None:
    for i in range(len(places)):
        observation[places[i]] = value
