"""The base of the learning models, which makes an agent, a likelihood and a simulation of three short methods."""

import math
from abc import ABC, abstractmethod
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from wmlab.behaviour.rlwm import KEYS
from wmlab.core.agents import Step
from wmlab.core.errors import Misfit, SettingError
from wmlab.core.fitting import Likelihood, ParameterSets, PersonTrials, model_of_each_condition
from wmlab.core.play import Play
from wmlab.tasks.environments.key_learning import KeyLearning
from wmlab.tasks.environments.recorded_blocks import RecordedBlocks

_SUM_TOLERANCE = 1e-4


class Memory(SimpleNamespace):
    """What a learner knows within a block. Each attribute is a number or an array, and is kept as floats."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, np.array(value, float)[()])


class LearningModel(ABC):
    """The base class for a model of how people learn in the task `rlwm`.

    You write the model in plain NumPy, and wmlab compiles its likelihood. Make your subclass a dataclass whose fields
    are the model's parameters, and define the methods `start`, `policy` and `learn`. Each method receives an object
    `memory`, and must keep everything that the model learns in that object's attributes. The methods must draw no
    random numbers. An optional dict `ranges` gives the bounds of each parameter that is fitted by default.

    Example:
        >>> import dataclasses, numpy as np, wmlab
        >>> @dataclasses.dataclass
        ... class Delta(wmlab.LearningModel):
        ...     alpha: float = 0.5
        ...     def start(self, memory, set_size):
        ...         memory.Q = np.zeros((set_size, 3))
        ...     def policy(self, memory, picture):
        ...         return wmlab.softmax(4 * memory.Q[picture])
        ...     def learn(self, memory, picture, choice, reward):
        ...         memory.Q[picture, choice] += self.alpha * (reward - memory.Q[picture, choice])
        >>> agent, _ = wmlab.agent("task=rlwm", model=Delta())
        >>> wmlab.replay(agent, [wmlab.Step((0, 2), 1, reward=1)] * 2).round(2).tolist()
        [0.33, 0.79]
    """

    @abstractmethod
    def start(self, memory: Memory, set_size: int) -> None:
        """Set up the empty `memory` at the start of a block that has `set_size` new pictures."""

    @abstractmethod
    def policy(self, memory: Memory, picture: int) -> Any:
        """Return the probability of each of the three keys for this picture."""

    @abstractmethod
    def learn(self, memory: Memory, picture: int, choice: int, reward: float) -> None:
        """Update `memory` after the key `choice` was pressed for this picture, and earned this reward."""

    def agent(self, environment: Any, rng: np.random.Generator) -> "BlockLearner":
        """Return a new agent for the task `rlwm`."""
        if not isinstance(getattr(environment.unwrapped, "task", None), KeyLearning):
            raise Misfit("model", f"{type(self).__name__} learns keys for pictures, so it needs task=rlwm.")
        return BlockLearner(self)

    def likelihood(self, trials: PersonTrials) -> Likelihood:
        """Return the compiled function that scores many sets of parameters at once on a person's trials."""
        from wmlab.models.learning.likelihood import CompiledLikelihood

        return CompiledLikelihood(self, RecordedBlocks(trials), trials.folds)

    def simulate(self, trials: PersonTrials, parameters: ParameterSets, rng: np.random.Generator) -> pd.DataFrame:
        """Return the person's table with the model's own choices and rewards, for the same pictures."""
        blocks = RecordedBlocks(trials)
        models = model_of_each_condition(self, parameters, blocks.condition)
        learner = BlockLearner(self)
        play = Play(blocks.environment(), learner, rng)
        steps = []
        for block, conditions in blocks.to_play(rng):
            play.start(options={"block": block})
            for condition in conditions:
                learner.model = models[condition]
                steps.append(play.step()[0])
        return blocks.with_responses(steps)


class BlockLearner:
    """The agent of a `LearningModel`, which runs the model's methods as they are written."""

    def __init__(self, model: LearningModel) -> None:
        self.model = model
        self.reset()

    def reset(self) -> None:
        """Forget the last block. The next one's set size is known only once its first picture is shown."""
        self.memory = Memory()
        self._has_started = False

    def probabilities(self, observation: Any) -> Any:
        """Return the probability of each key."""
        picture, set_size = observation
        if not self._has_started:
            self.model.start(self.memory, set_size)
            self._has_started = True
        return _checked_policy(self.model.policy(self.memory, picture))

    def update(self, step: Step) -> None:
        """Learn from the trial."""
        self.model.learn(self.memory, step.observation[0], step.action, step.reward)


def _checked_policy(policy: Any) -> np.ndarray:
    """Return what `policy` gave, or raise if it is no distribution. Values that are not finite are a divergence."""
    probabilities = np.asarray(policy, float)
    if probabilities.shape == (KEYS,):
        values = probabilities.tolist()  # quicker than an array at this size
        total = sum(values)
        if not math.isfinite(total) or (abs(total - 1) < _SUM_TOLERANCE and min(values) >= 0):
            return probabilities
    raise SettingError(
        "model",
        f"`policy` must return {KEYS} numbers that are not negative and add up to 1, not {probabilities}. "
        "`wmlab.softmax` makes such numbers of any values.",
    )


def softmax(values: Any) -> np.ndarray:
    """Return probabilities that are proportional to `exp(values)`.

    Use this function in a `LearningModel`, because it compiles to faster code than a softmax that you write yourself.

    Args:
        values: A number for each action.

    Example:
        >>> softmax([0, 0, np.log(2)]).tolist()
        [0.25, 0.25, 0.5]
    """
    values = np.asanyarray(values)
    with np.errstate(over="ignore"):  # a value far below another gets 1 / ∞, which is right
        return 1 / np.exp(values - values[:, None]).sum(axis=1)
