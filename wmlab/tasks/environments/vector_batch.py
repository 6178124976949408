"""Episodes of any environment side by side, through `gymnasium.vector`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import gymnasium
import numpy as np

from wmlab.core.batches import RUNNING, TERMINATED, TRUNCATED, Outcomes
from wmlab.core.errors import SettingError
from wmlab.tasks.environments.gymnasium_forms import Outcome
from wmlab.tasks.environments.observations import ObservationCode


class VectorBatch:
    """A `Batch` with a copy of the environment in each row."""

    def __init__(
        self, make_environment: Callable[[], Any], size: int, most_steps: int, rng: np.random.Generator
    ) -> None:
        self._rows = [_HeldEpisodes(make_environment(), most_steps, int(rng.integers(2**31))) for _ in range(size)]
        self._vector = gymnasium.vector.SyncVectorEnv([partial(_itself, row) for row in self._rows], copy=False)
        self.now = Outcomes.before_start(size, self._rows[0].code.size)

    def restart(self) -> Self:
        """Start a new episode in each row that has none running."""
        self.now.observations[:], _ = self._vector.reset()
        self.now.endings[:] = RUNNING
        return self

    def step(self, actions: np.ndarray) -> None:
        """Take each row's action, unless its episode has ended."""
        self.now.observations[:], self.now.rewards[:], *_ = self._vector.step(actions)
        self.now.endings[:] = [row.ending for row in self._rows]
        if not np.isfinite(self.now.rewards).all():
            raise SettingError("task", f"`step` must give a finite number as the reward, not {self.now.rewards.min()}.")

    def close(self) -> None:
        """Close every copy of the environment."""
        self._vector.close()


class _HeldEpisodes(gymnasium.Env):
    """One row of a vector, which holds still at the end of an episode until the whole vector is reset.

    A vector resets an environment that reports its end, and Gymnasium's versions differ on which step then gets the
    last observation. A truncated episode is valued by that observation, so the end is kept in `ending` instead.
    """

    def __init__(self, environment: Any, most_steps: int, seed: int) -> None:
        self.code = ObservationCode(environment)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self.code.size,))
        self.action_space = gymnasium.spaces.Discrete(environment.action_space.n)
        self.ending = TERMINATED
        self._environment = environment
        self._first_action = int(environment.action_space.start)
        self._most_steps = most_steps
        self._first_seed: int | None = seed

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a new episode if the last has ended, and return the present observation."""
        if self.ending != RUNNING:
            observation, _ = self._environment.reset(seed=self._first_seed)
            self._observation = self.code.encode(observation)
            self._first_seed = None
            self._steps = 0
            self.ending = RUNNING
        return self._observation, {}

    def step(self, action: Any) -> Outcome:
        """Take the action, or do nothing if the episode has ended."""
        if self.ending != RUNNING:
            return self._observation, 0.0, False, False, {}
        observation, reward, terminated, truncated, _ = self._environment.step(self._first_action + int(action))
        self._observation = self.code.encode(observation)
        self._steps += 1
        if terminated:
            self.ending = TERMINATED
        elif truncated or self._steps == self._most_steps:
            self.ending = TRUNCATED
        return self._observation, float(reward), False, False, {}

    def close(self) -> None:
        """Close the environment."""
        self._environment.close()


def _itself(row: _HeldEpisodes) -> _HeldEpisodes:
    return row
