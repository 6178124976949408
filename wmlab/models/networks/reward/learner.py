"""One member's weights and optimiser, which learn from the stretches that it played."""

import math
from functools import partial

import numpy as np

from wmlab.core.errors import Diverged
from wmlab.core.networks import NoiseAddress
from wmlab.models.networks.engine import Engine
from wmlab.models.networks.reward.loss import ActorCriticLoss, advantages_of
from wmlab.models.networks.reward.playing import Stretch


class StretchLearner:
    """An engine of one member, which takes one step of its optimiser for each stretch.

    A critic that must reach large values saturates the units that the actor needs, and tiny rewards are drowned by the
    bonus for entropy. So rewards are counted in a unit that grows to fit them: the largest reward so far, or half the
    largest discounted return within a stretch, if that is more.
    """

    def __init__(self, engine: Engine, loss: ActorCriticLoss) -> None:
        self.engine = engine
        self.updates = 0
        self._loss = loss
        self._reward_unit = 0.0

    @property
    def stream(self) -> NoiseAddress:
        """The address of the noise with which to play the stretch that will be learned from next."""
        return "training", self.updates

    def learn(self, stretch: Stretch, lr: float) -> None:
        """Take one step down the loss of the stretch. Raise `Diverged` if the loss is not a number."""
        feedback = stretch.feedback
        no_values = np.zeros(stretch.inputs.shape[:2], np.float32)
        returns = advantages_of(feedback, no_values, self._loss.discount)
        self._reward_unit = float(max(self._reward_unit, abs(feedback.rewards).max(), abs(returns).max() / 2))

        steps = feedback.lengths.max()
        rewards = feedback.rewards[:, :steps] / (self._reward_unit or 1)
        feedback = feedback._replace(actions=feedback.actions[:, :steps], rewards=rewards)
        differentiate = partial(self._loss.differentiate, feedback)
        inputs = stretch.inputs[:, : steps + 1]
        loss = self.engine.learn_from(0, inputs, differentiate, lr, self.updates, stretch.first_states)
        self.updates += 1
        if not math.isfinite(loss):
            raise Diverged
