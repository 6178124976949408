"""The two loops of an agent: one in which it plays, and one in which it follows someone else's choices."""

import copy
import inspect
import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, count
from numbers import Real
from typing import Any, Self

import numpy as np

from wmlab.core.agents import Agent, AgentModel, Step
from wmlab.core.errors import Diverged, Misfit, SettingError, UserError
from wmlab.core.settings import require

AgentMaker = Callable[[Any, Any, np.random.Generator], Agent]  # takes a model, an environment and a generator
Generators = Callable[[str], np.random.Generator]  # returns one member's stream for a purpose

_WHOLE_NUMBER = int | np.integer
_SUM_TOLERANCE = 1e-4  # how far from 1 the sum of an agent's probabilities may be


def environment_of(task: Any, rng: np.random.Generator | None = None) -> Any:
    """Return a fresh environment of the task, which either is an environment or has `environment()` to make one.

    If `rng` is given, it seeds what the environment's spaces sample.
    """
    import gymnasium

    if isinstance(task, gymnasium.Env):
        environment = copy.deepcopy(task)
    elif callable(getattr(task, "environment", None)):
        environment = task.environment()
    else:
        raise Misfit("task", f"{type(task).__name__} is no `gymnasium.Env`, and has no `environment()` to make one.")
    action_space = getattr(environment, "action_space", None)
    if not isinstance(action_space, gymnasium.spaces.Discrete):
        raise SettingError("task", f"its actions are {action_space}, and an agent needs a Discrete space of them.")
    if rng is not None:
        _seed_spaces(environment, rng)
    return environment


def agent_for(model: Any, environment: Any, rng: np.random.Generator) -> Agent:
    """Have the model make an agent for this environment, and check that both have the methods that they need."""
    require(model, AgentModel, "model")
    agent = model.agent(environment, rng)
    require(agent, Agent, "model")
    return agent


class Play:
    """An agent in its environment. It can be pickled between any two steps.

    Attributes:
        environment: The environment, whose actions are `Discrete`.
        agent: The agent, which counts those actions from 0 wherever the environment starts them.
        action_rng: The generator from which actions are drawn.
        actions: The number of actions.
    """

    def __init__(self, environment: Any, agent: Agent, action_rng: np.random.Generator) -> None:
        self.environment = environment
        self.agent = agent
        self.action_rng = action_rng
        self.actions = int(environment.action_space.n)
        self._first_action = int(environment.action_space.start)
        self._wants_info = _reset_takes_info(agent)

    @classmethod
    def of_member(cls, task: Any, model: Any, generators: Generators, make_agent: AgentMaker = agent_for) -> Self:
        """Give one member an environment and an agent of its own, which draw from that member's streams."""
        environment = environment_of(task, generators("spaces"))
        agent = make_agent(model, environment, generators("agent"))
        return cls(environment, agent, generators("actions"))

    def episode(self, most_steps: int = 0, learns: bool = True, **reset: Any) -> Iterator[tuple[Step, list[float]]]:
        """Play a whole episode, and yield each step with the probabilities that the agent gave to all actions.

        Args:
            most_steps: The number of steps after which the episode is truncated, or 0 for no limit.
            learns: Whether the agent learns from the steps, which it does not in a test.
            **reset: The arguments of the environment's `reset`.
        """
        self.start(**reset)
        for step_number in count(1):
            step, probabilities = self.step(learns, is_last=step_number == most_steps)
            yield step, probabilities
            if step.terminated or step.truncated:
                return

    def start(self, **reset: Any) -> None:
        """Start an episode: reset the environment with these arguments, and then the agent."""
        observation, info = self.environment.reset(**reset)
        self._observation = _copy_of(observation)
        _reset_agent(self.agent, {"info": info} if self._wants_info else {})

    def step(self, learns: bool = True, is_last: bool = False) -> tuple[Step, list[float]]:
        """Draw an action, take it, and tell the agent. Return the step, and the probabilities of all actions.

        If `is_last`, the step is marked as truncated unless it terminates the episode.
        """
        probabilities = _checked_probabilities(self.agent, self._observation, self.actions)
        cumulative = list(accumulate(probabilities))
        action = bisect_right(cumulative, self.action_rng.random() * cumulative[-1], hi=self.actions - 1)
        next_observation, reward, terminated, truncated, info = self.environment.step(self._first_action + action)
        truncated = not terminated and bool(truncated or is_last)
        step = Step(
            self._observation, action, _as_reward(reward), _copy_of(next_observation), bool(terminated), truncated, info
        )
        _tell_agent(self.agent, step, learns)
        self._observation = step.next_observation
        return step, probabilities


def replay(agent: Agent, steps: Iterable[Step]) -> np.ndarray:
    """Compute how likely an agent would have been to make someone else's choices.

    The agent goes through the steps in order, and learns from each as if it had made that choice itself.

    Args:
        agent: An untrained agent, such as `wmlab.agent` returns.
        steps: A `Step` for each choice of that person, with the observation before it and the reward after it. A new
            episode starts after a step that is terminated or truncated. If the agent has a method `reset(info)`, that
            method gets an empty dict at each new episode.

    Returns:
        An array with the probability that the agent gave to each choice, before it learned from that step.

    Example:
        >>> import wmlab
        >>> observer, _ = wmlab.agent("task=wcst", "model=ideal", "task.rules=2")
        >>> card = [0, 1, 2, 3, 4]
        >>> wmlab.replay(observer, [wmlab.Step(card, 0, reward=0), wmlab.Step(card, 0, reward=0)]).tolist()
        [1.0, 0.0]
    """
    choice_probabilities = []
    starts_episode = True
    for number, step in enumerate(steps):
        if not _is_finite_number(step.reward):
            raise UserError(
                f"Step {number} has the reward {step.reward!r}. Give a number, or leave a missed trial out."
            )
        if starts_episode:
            _reset_agent(agent, {"info": {}} if _reset_takes_info(agent) else {})
        probabilities = _checked_probabilities(agent, step.observation)
        choice = checked_index(step.action, len(probabilities), "action")
        choice_probabilities.append(probabilities[choice])
        _tell_agent(agent, step, learns=True)
        starts_episode = step.terminated or step.truncated
    return np.array(choice_probabilities)


def epsilon_greedy(values: np.ndarray, epsilon: float) -> np.ndarray:
    """Return the probabilities of a policy that picks at random with chance `epsilon`, and else the best value."""
    probabilities = np.empty(len(values))
    probabilities.fill(epsilon / len(values))  # `np.full` takes several times as long at this size
    probabilities[values.argmax()] += 1 - epsilon
    return probabilities


def flat(observation: Any) -> np.ndarray:
    """Return all the numbers of an observation as one vector, from any nesting of tuples, lists and dicts."""
    parts = [observation[key] for key in sorted(observation)] if isinstance(observation, dict) else observation
    if isinstance(parts, (list, tuple)) and parts:
        return np.concatenate([flat(part) for part in parts])
    return np.asarray(parts).ravel()


def checked_index(value: Any, size: int, name: str) -> int:
    """Return the value as an index of `size` items, or raise `SettingError` under that name if it is not one.

    Kernels index with such values, and check no bounds.
    """
    if not (isinstance(value, _WHOLE_NUMBER) and 0 <= value < size):
        raise SettingError(name, f"must be a whole number from 0 to {size - 1}, not {value!r}.")
    return int(value)


def _seed_spaces(environment: Any, rng: np.random.Generator) -> None:
    """Seed `sample()` of the environment's spaces and of the innermost environment's, which `reset` leaves unseeded."""
    for layer in (getattr(environment, "unwrapped", environment), environment):
        for name in ("action_space", "observation_space"):
            space = getattr(layer, name, None)
            if space is not None:
                space.seed(int(rng.integers(2**31)))


def _reset_takes_info(agent: Any) -> bool:
    reset = getattr(agent, "reset", None)
    return callable(reset) and "info" in inspect.signature(reset).parameters


def _reset_agent(agent: Any, arguments: dict[str, Any]) -> None:
    """Tell the agent that an episode starts, if it has a `reset`."""
    if hasattr(agent, "reset"):
        agent.reset(**arguments)


def _tell_agent(agent: Any, step: Step, learns: bool) -> None:
    """Show the agent what its action led to, and let it learn unless it is being tested."""
    if hasattr(agent, "see_outcome"):
        agent.see_outcome(step)
    if learns:
        agent.update(step)


def _checked_probabilities(agent: Agent, observation: Any, actions: int | None = None) -> list[float]:
    """Ask the agent for its probabilities, and check that they are a distribution over `actions`, if that is given.

    They are returned as a list, which is quicker than an array at this size.
    """
    returned = np.asarray(agent.probabilities(observation), float)
    actions = actions or returned.size
    if returned.shape == (actions,):
        probabilities = returned.tolist()
        total = sum(probabilities)
        if not math.isfinite(total):
            raise Diverged
        if abs(total - 1) < _SUM_TOLERANCE and min(probabilities) >= 0:
            return probabilities
    wanted = f"{actions} numbers that are not negative and add up to 1"
    raise SettingError("model", f"`probabilities` must return {wanted}, not {returned}.")


def _as_reward(reward: Any) -> float:
    """Return the environment's reward as a float."""
    if not _is_finite_number(reward):
        raise SettingError("task", f"`step` must give a finite number as the reward, not {reward!r}.")
    return float(reward)


def _is_finite_number(value: Any) -> bool:
    """Say whether this is a finite number, or an array or a tensor without axes that holds one."""
    if type(value) is float:  # by far the commonest case, and the quickest test
        return math.isfinite(value)
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    return isinstance(number, Real) and math.isfinite(number)


def _copy_of(observation: Any) -> Any:
    """Copy an observation, as an environment may hand out one array or dict again and again."""
    if type(observation) is np.ndarray:
        return observation.copy()
    if isinstance(observation, _WHOLE_NUMBER):
        return observation
    return tuple(map(_copy_of, observation)) if type(observation) is tuple else copy.deepcopy(observation)
