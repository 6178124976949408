"""The interface of a batch of episodes that are played side by side, on which a network is trained by reward."""

from typing import NamedTuple, Protocol, Self

import numpy as np

RUNNING, TERMINATED, TRUNCATED = range(3)  # the values of `Outcomes.endings`


class Outcomes(NamedTuple):
    """What the latest step led to in each row of a batch.

    Attributes:
        observations: Each row's observation as a vector, (row, value). After an episode's end it stays the last one.
        rewards: Each row's reward.
        endings: Whether each row's episode is `RUNNING`, `TERMINATED` or `TRUNCATED`.
    """

    observations: np.ndarray
    rewards: np.ndarray
    endings: np.ndarray

    @classmethod
    def before_start(cls, rows: int, observed_values: int) -> Self:
        """Return the outcomes of a batch in which no episode is running yet."""
        observations = np.zeros((rows, observed_values), np.float32)
        return cls(observations, np.zeros(rows, np.float32), np.full(rows, TERMINATED))


class RunningEpisodes(Protocol):
    """An episode in each row of a batch. If this is a named tuple, its `step` is a kernel."""

    @property
    def now(self) -> Outcomes:
        """The outcomes of the latest step."""

    def step(self, actions: np.ndarray) -> None:
        """Take each row's action, counted from 0, and overwrite `now`. A row whose episode has ended is left alone."""


class Batch(Protocol):
    """A source of episodes, with one in each of a fixed number of rows."""

    def restart(self) -> RunningEpisodes:
        """Start a new episode in each row that has none running, and return the episodes of all rows."""

    def close(self) -> None:
        """Release whatever the environments hold."""
