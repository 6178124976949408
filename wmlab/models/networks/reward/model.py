"""The model `actor_critic` (Wang et al. 2018). Importing it is quick, as torch loads when work starts."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from wmlab.core.agents import python_cost
from wmlab.core.description import Curve, Description, Measure
from wmlab.core.errors import Misfit, SettingError
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.core.play import environment_of
from wmlab.core.population import Population
from wmlab.core.protocol import Cost
from wmlab.core.sequences import Shape, Trials
from wmlab.core.settings import Count, NonNegative, Share
from wmlab.models.networks.model import RecurrentModel
from wmlab.models.networks.training_config import TrainingConfig
from wmlab.tasks.environments.card_sorting import CardSorting
from wmlab.tasks.environments.key_learning import KeyLearning
from wmlab.tasks.environments.sentences import SentenceTask
from wmlab.tasks.sequences.decisions import DecisionTask

if TYPE_CHECKING:
    from wmlab.models.networks.engine import Engine
    from wmlab.models.networks.reward.agent import NetworkAgent

_REWARDS_EACH_CHOICE = CardSorting | KeyLearning | DecisionTask
_SHORT_DISCOUNT, _LONG_DISCOUNT = 0.5, 0.99
_BYTES_PER_STRETCH_VALUE = 16  # a stretch's inputs and outputs exist in several copies
_CARD_IS_NOT_NEEDED = (
    "In this task, a response names a dimension of the card, such as its colour. A network can therefore find the rule "
    "from its rewards alone, without looking at the card. Its score shows how well it searches for the rule, and not "
    "that it can sort cards."
)


def _default_training() -> TrainingConfig:
    """Return the settings that conf/model/actor_critic.yaml has too."""
    return TrainingConfig(epochs=30, epoch_size=640, batch_size=32, lr=0.01)


@dataclass(frozen=True)
class ActorCritic(RecurrentModel):
    """A network of any cell that sees its last action and reward, and is trained by advantage actor-critic.

    It is trained on batches of episodes before its test. In the test it adapts through its states alone.
    """

    hidden: Count = 32
    train: TrainingConfig = field(default_factory=_default_training)
    device: Literal["cpu"] = "cpu"
    #: The network plays up to this many steps of each episode, and then updates its weights. A longer episode continues
    #: after the update.
    steps: Count = 60
    #: The discount factor γ. With `null`, it is 0.5 in a task that rewards each choice at once, and otherwise 0.99. The
    #: tasks `ax_cpt` and `one_two_ax` set it to 0.9.
    discount: Share | None = None
    #: The weight of the entropy bonus, which keeps the network exploring.
    entropy_weight: NonNegative = 0.05
    #: The weight of the critic's loss.
    value_weight: NonNegative = 0.5
    #: The learning rate during the test. At 0, the weights are frozen.
    test_lr: NonNegative = 0.0

    def check(self) -> None:
        """Refuse a cell that breaks its contract, and an epoch without a size."""
        super().check()
        if self.train.epoch_size is None:
            raise SettingError("train.epoch_size", "must be a number, as an environment has no fixed data set.")

    def agent(self, environment: Any, rng: np.random.Generator) -> "NetworkAgent":
        """Return one untrained member for this environment."""
        from wmlab.models.networks.reward.agent import NetworkAgent
        from wmlab.models.networks.reward.learner import StretchLearner
        from wmlab.models.networks.reward.loss import ActorCriticLoss
        from wmlab.models.networks.reward.trainer import BatchTrainer
        from wmlab.tasks.environments.observations import ObservationCode

        discount = self.discount
        if discount is None:
            is_immediate = isinstance(getattr(environment, "task", None), _REWARDS_EACH_CHOICE)
            discount = _SHORT_DISCOUNT if is_immediate else _LONG_DISCOUNT
        loss = ActorCriticLoss(discount, self.entropy_weight, self.value_weight)
        shape = self._shape_of(environment)
        learner = StretchLearner(self._engine_of_member(shape, None, rng), loss)
        trainer = BatchTrainer(learner, shape, rng)
        return NetworkAgent(learner, trainer, ObservationCode(environment), self.steps, self.test_lr)

    def shape_in(self, task: Any) -> Shape:
        """Return the shape of what a member sees and gives in this task.

        The inputs are the observation, the last action and the last reward. The outputs are a logit for each action,
        and then the value.
        """
        environment = environment_of(task)
        environment.close()
        return self._shape_of(environment)

    def played_trials(
        self, task: Any, weights: dict[str, np.ndarray] | None, rng: np.random.Generator, count: int
    ) -> Trials:
        """Return `count` fresh episodes as the member with these weights plays them, or else an untrained member.

        The targets are its actions, and the mask ends with the episode. The labels are `action` and `reward`, and on
        card sorting `rule`.
        """
        from wmlab.models.networks.reward.watching import watch_episodes

        return watch_episodes(self._engine_of_member(self.shape_in(task), weights, rng), task, count, self.steps, rng)

    def agent_cost(self, task: Any, trials: int) -> Cost:
        """Estimate the cost of training one member, and then of testing it for that many steps."""
        shape = self.shape_in(task)
        trained_steps = self.train.epochs * self.train.sequences_per_epoch(shape) * self.steps
        cost = super().cost(shape, trained_steps + trials)  # each step of training is played before it is learned from
        steps_in_python = 0 if isinstance(task, DecisionTask) else trials
        if not isinstance(task, _REWARDS_EACH_CHOICE | SentenceTask):
            steps_in_python += trained_steps
        stretch_bytes = _BYTES_PER_STRETCH_VALUE * self.train.batch_size * self.steps * (shape.inputs + shape.outputs)
        return cost._replace(
            flops=cost.flops + python_cost(steps_in_python).flops,
            thread_bytes=cost.thread_bytes + stretch_bytes,
            least_share=1,
        )

    def cost(self, shape: Shape, tested_steps: int = 0, updates: int | None = None) -> Cost:
        """Refuse a task that would tell the network the right answers."""
        raise Misfit("model", "it learns from reward, and so needs a task in which an agent can act.")

    def has_units(self, shape: Shape) -> bool:
        """Return False, as no intervention reaches a network that is tested as an agent."""
        return False

    def describe_for(self, task: Any) -> Description:
        """Return the learning curve, and what a reader must know about a network in this task."""
        step_reward = Measure("step_reward", "Reward per step", better="higher", table="training")
        episode_return = replace(step_reward, name="episode_return", label="Return of an episode")
        drawn = step_reward if isinstance(task, _REWARDS_EACH_CHOICE) else episode_return
        return Description(
            measures=(step_reward, episode_return),
            figures=(Curve("training", "epoch", drawn.name, "Training by reward, before the test"),),
            test_keys=("model.test_lr",),
            remarks=(_CARD_IS_NOT_NEEDED,) if isinstance(task, CardSorting) else (),
        )

    def unused_for(self, task: Any) -> dict[str, str]:
        """Return the keys that have no effect on this task, each with the reason."""
        if isinstance(task, DecisionTask | SentenceTask):
            return {"test_lr": "no model learns during this task's test"}
        return {}

    def _shape_of(self, environment: Any) -> Shape:
        from wmlab.tasks.environments.observations import ObservationCode

        actions = int(environment.action_space.n)
        return Shape(self.steps, ObservationCode(environment).size + actions + 1, actions + 1, SQUARED_ERROR)

    def _engine_of_member(
        self, shape: Shape, weights: dict[str, np.ndarray] | None, rng: np.random.Generator
    ) -> "Engine":
        """Return an engine of one member, with these weights or else fresh ones. `rng` seeds its noise."""
        weights = weights or self.layout(shape).split(self.initial(shape, rng))
        population = Population(int(rng.integers(2**62)), range(1))
        return self.restore(shape, {name: array[None] for name, array in weights.items()}, population)
