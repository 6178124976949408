"""One member's weights and optimiser, which learn from the stretches that it played."""

import math
from functools import partial

from wmlab.core.errors import Diverged
from wmlab.core.networks import NoiseAddress
from wmlab.models.networks.engine import Engine
from wmlab.models.networks.reward.loss import ActorCriticLoss
from wmlab.models.networks.reward.playing import Stretch


class StretchLearner:
    """An engine of one member, which takes one step of its optimiser for each stretch."""

    def __init__(self, engine: Engine, loss: ActorCriticLoss) -> None:
        self.engine = engine
        self.updates = 0
        self._loss = loss

    @property
    def stream(self) -> NoiseAddress:
        """The address of the noise with which to play the stretch that will be learned from next."""
        return "training", self.updates

    def learn(self, stretch: Stretch, lr: float) -> None:
        """Take one step down the loss of the stretch. Raise `Diverged` if the loss is not a number."""
        feedback = stretch.feedback
        steps = feedback.lengths.max()
        feedback = feedback._replace(actions=feedback.actions[:, :steps], rewards=feedback.rewards[:, :steps])
        differentiate = partial(self._loss.differentiate, feedback)
        inputs = stretch.inputs[:, : steps + 1]
        loss = self.engine.learn_from(0, inputs, differentiate, lr, self.updates, stretch.first_states)
        self.updates += 1
        if not math.isfinite(loss):
            raise Diverged
