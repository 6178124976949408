"""Chance in an environment: the returns of policies that ignore what they see, and whether an agent beats them."""

from typing import Any, NamedTuple, Self

import numpy as np

from wmlab.core.agents import BlindAgent
from wmlab.core.play import Play, environment_of, flat
from wmlab.core.population import Population

CRITERION = (
    "its late episodes earn clearly more reward (p < 0.01) than those of an agent that acts at random. If the "
    "observations vary, it must also beat an agent that always takes the same action"
)
_MOST_EPISODES = 300  # a blind policy stops after this many episodes,
_MOST_STEPS = 4000  # or after this many steps, whichever comes first
_FEWEST_EPISODES = 2
_MOST_CONSTANT_POLICIES = 10
_FEWEST_LATE_EPISODES = 10  # unless that is over half of the run
_MOST_LATE_EPISODES = 2000  # bounds the cost of the permutation test
_PERMUTATIONS = 999
_ALPHA = 0.01


class BlindReturns(NamedTuple):
    """The return of each episode under each blind policy. The first policy acts at random."""

    by_policy: list[np.ndarray]

    @classmethod
    def measure(cls, task: Any, population: Population, max_steps: int) -> Self:
        """Play the policy that acts at random, and then each policy that always takes one action.

        Where there is nothing to see, as in a bandit, finding the best action is the whole task. The constant policies
        are then no measure of chance, and are left out.
        """
        environment = environment_of(task, population.shared_rng("spaces"))
        rng = population.shared_rng("chance")
        random_play = Play(environment, BlindAgent.at_random(environment), rng)
        random_returns, observation_varies = _play_policy(random_play, max_steps)
        by_policy = [random_returns]
        if observation_varies:
            actions = int(environment.action_space.n)
            for policy in np.eye(min(actions, _MOST_CONSTANT_POLICIES), actions):
                returns, _ = _play_policy(Play(environment, BlindAgent(policy), rng), max_steps)
                by_policy.append(returns)
        environment.close()
        return cls(by_policy)

    @property
    def chance(self) -> float:
        """The mean return of the best blind policy."""
        return max(returns.mean() for returns in self.by_policy)

    def are_beaten_by(self, returns: np.ndarray, rng: np.random.Generator) -> bool:
        """Say whether the last tenth of an agent's returns, or its last ten, are clearly above chance."""
        late_count = max(len(returns) // 10, min(_FEWEST_LATE_EPISODES, len(returns) // 2), 1)
        late_returns = returns[-min(late_count, _MOST_LATE_EPISODES) :]
        random_returns = self.by_policy[0]
        best_returns = max(self.by_policy, key=np.mean)
        if not _is_clearly_above(late_returns, random_returns, rng):
            return False
        return best_returns is random_returns or _is_clearly_above(late_returns, best_returns, rng)


def _play_policy(play: Play, max_steps: int) -> tuple[np.ndarray, bool]:
    """Play one blind policy. Return each episode's return, and whether the observation ever changed."""
    returns: list[float] = []
    observations: set[str] = set()
    steps_taken = 0
    while len(returns) < _FEWEST_EPISODES or (len(returns) < _MOST_EPISODES and steps_taken < _MOST_STEPS):
        seed = None if returns else int(play.action_rng.integers(2**31))
        steps = [step for step, _ in play.episode(max_steps, seed=seed)]
        returns.append(sum(step.reward for step in steps))
        steps_taken += len(steps)
        if len(observations) < 2:
            observations |= {repr(flat(step.observation).tolist()) for step in steps}
    return np.array(returns), len(observations) > 1


def _is_clearly_above(returns: np.ndarray, blind_returns: np.ndarray, rng: np.random.Generator) -> bool:
    """Run a one-sided permutation test of the means, which holds however few and skewed the returns are."""
    pooled = np.append(returns, blind_returns)
    shuffled = rng.permuted(np.tile(pooled, (_PERMUTATIONS, 1)), axis=1)
    shuffled_means = shuffled[:, : len(returns)].mean(axis=1)
    is_tie = np.isclose(shuffled_means, returns.mean(), rtol=1e-9, atol=1e-12)
    is_as_high = (shuffled_means > returns.mean()) | is_tie
    p_value = (1 + is_as_high.sum()) / (1 + _PERMUTATIONS)
    return bool(p_value < _ALPHA)
