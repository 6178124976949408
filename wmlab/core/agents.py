"""The interface of an agent: a model that acts in an environment with Gymnasium's shape, and learns from reward.

To write one, implement `AgentModel`, which makes an `Agent` for each member. The other protocols here are optional.
"""

from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from wmlab.core.authorship import is_built_in
from wmlab.core.description import Description
from wmlab.core.protocol import Cost
from wmlab.core.result import Record
from wmlab.core.sequences import Shape, Trials

_PYTHON_STEP_FLOPS = 1e6  # the amount of matrix work that takes about as long as one step of an agent in Python


class Step(NamedTuple):
    """One step in an environment, from which an agent learns.

    An agent's method `update` receives a `Step`. The action need not be one that the agent would have chosen: in a fit,
    it is the participant's choice.

    Args:
        observation: What the agent saw. It is the observation that was last passed to the agent's `probabilities`.
        action: The action that was taken, counted from 0.
        reward: The reward for that action.
        next_observation: The observation that followed the action.
        terminated: Whether the episode reached its end, so that no more reward can follow.
        truncated: Whether the episode was cut short, as by a time limit. More reward could then have followed.
        info: The dict of further information that the environment's `step` returned.

    Example:
        >>> Step(observation=3, action=1, reward=0.0).terminated
        False
    """

    observation: Any
    action: int
    reward: float
    next_observation: Any = None
    terminated: bool = False
    truncated: bool = False
    info: dict[str, Any] | None = None


class Agent(Protocol):
    """One member's learner, which gives the probabilities of its actions and learns from what follows.

    wmlab draws the action from those probabilities. An agent may also have two further methods:

    - `reset()` or `reset(info)` is called when an episode starts.
    - `see_outcome(step)` is called after every step and before `update`. It is called in a test too.
    """

    def probabilities(self, observation: Any) -> Any:
        """Return the probability of each action, as an array or a list that adds up to 1.

        This is called once per step, before `update`.
        """

    def update(self, step: Step) -> None:
        """Learn from one step. This is not called while the agent is being tested."""


class BlindAgent(NamedTuple):
    """An agent that ignores what it sees and learns nothing. Its `policy` holds the probability of each action."""

    policy: np.ndarray

    @classmethod
    def at_random(cls, environment: Any) -> Self:
        """Return an agent that takes each of the environment's actions equally often."""
        actions = int(environment.action_space.n)
        return cls(np.full(actions, 1 / actions))

    def probabilities(self, observation: Any) -> np.ndarray:
        """Return the same probabilities whatever the observation."""
        return self.policy

    def update(self, step: Step) -> None:
        """Learn nothing."""


@runtime_checkable
class AgentModel(Protocol):
    """A model that makes one agent for each member."""

    def agent(self, environment: Any, rng: np.random.Generator) -> Agent:
        """Return a new, untrained agent for the environment's `observation_space` and `action_space`.

        The agent must draw every random number from `rng`, which is its member's stream. It must share no state with
        other agents, as members run on several threads.
        """


@runtime_checkable
class TrainedByReward(AgentModel, Protocol):
    """A model of networks that are trained on batches of episodes, as its `train` says, and then tested as agents.

    Its agents have `train_for_an_epoch(batch)`, which returns what was earned by name, and count their `epochs_done`.
    """

    @property
    def train(self) -> Any:
        """The settings of training, with its `epochs` and its `batch_size`."""

    def agent_cost(self, task: Any, trials: int) -> Cost:
        """Return the cost of training one member, and then of testing it for that many steps."""

    def shape_in(self, task: Any) -> Shape:
        """Return the shape of what a member sees and gives in this task."""

    def played_trials(
        self, task: Any, weights: dict[str, np.ndarray] | None, rng: np.random.Generator, count: int
    ) -> Trials:
        """Return `count` fresh episodes as the member with these weights plays them, or else an untrained member."""


@runtime_checkable
class HasRecord(Protocol):
    """An agent that adds to the result's tables."""

    def record(self) -> Record:
        """Return the agent's rows as `{table: {column: values}}`. This is called at the end of its run."""


@runtime_checkable
class HasWeights(Protocol):
    """An agent whose weights are saved with the result."""

    def weights(self) -> dict[str, np.ndarray]:
        """Return the agent's arrays by name. Their shapes must be the same for every member."""


@runtime_checkable
class StatesItsCost(Protocol):
    """A model that knows what its agents cost, so that no agent need be tried out before the sweep."""

    def agent_cost(self, task: Any, trials: int) -> Cost:
        """Return the cost of one agent that plays that many trials of the task."""


@runtime_checkable
class DependsOnTask(Protocol):
    """A model whose agents differ by task, so that its measures and the keys that it uses differ too."""

    def describe_for(self, task: Any) -> Description:
        """Return the measures and figures that the model has on this task."""

    def unused_for(self, task: Any) -> dict[str, str]:
        """Return the model's fields that have no effect on this task, each with the reason."""


def kernel_of(agent: Any, name: str) -> Any:
    """Return the agent's compiled loop of that name, or None if it has none.

    A user's subclass counts as having none, because the compiled loop would skip the methods that it overrides.
    """
    return getattr(agent, name, None) if is_built_in(agent) else None


def python_cost(steps: int) -> Cost:
    """Guess the cost of that many steps of an agent whose model does not state its cost."""
    return Cost(member_bytes=0, thread_bytes=0, flops=_PYTHON_STEP_FLOPS * steps)
