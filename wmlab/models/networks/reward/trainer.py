"""The training of one member on batches of episodes, and its learning curve."""

import numpy as np

from wmlab.core.batches import RUNNING, Batch
from wmlab.core.sequences import Shape
from wmlab.models.networks.reward.learner import StretchLearner
from wmlab.models.networks.reward.playing import BatchPlayer


class BatchTrainer:
    """The loop that plays a stretch of each episode of a batch, learns from it, and replaces the episodes that ended.

    Attributes:
        curve: A row of the table `training` for each epoch so far.
        experience: The number of steps that have been taken in all episodes.
    """

    def __init__(self, learner: StretchLearner, shape: Shape, action_rng: np.random.Generator) -> None:
        config = learner.engine.config
        self.curve: list[dict[str, float]] = []
        self.experience = 0
        self._learner = learner
        self._steps = shape.steps
        self._updates_per_epoch = config.batches_per_epoch(shape)
        self._total_updates = config.total_steps(shape)
        self._player = BatchPlayer(learner.engine, config.batch_size, action_rng)
        self._returns_so_far = np.zeros(config.batch_size)

    def train_for_an_epoch(self, batch: Batch) -> dict[str, float]:
        """Train for one epoch. Return the mean reward of a step, and the mean return of an episode.

        The return is NaN if no episode ended.
        """
        config = self._learner.engine.config
        experience_before = self.experience
        total_reward = 0.0
        returns: list[float] = []
        updates = self._learner.updates + np.arange(self._updates_per_epoch)
        for rate_share in config.rate_shares(updates, self._total_updates):
            episodes = batch.restart()
            stretch = self._player.play(episodes, self._steps, self._learner.stream)
            self._learner.learn(stretch, config.lr * float(rate_share))

            rewards = stretch.feedback.rewards.sum(axis=1, dtype=float)
            has_ended = episodes.now.endings != RUNNING
            self.experience += int(stretch.feedback.lengths.sum())
            total_reward += rewards.sum()
            self._returns_so_far += rewards
            returns += self._returns_so_far[has_ended].tolist()
            self._returns_so_far[has_ended] = 0
        means = {
            "step_reward": total_reward / (self.experience - experience_before),
            "episode_return": float(np.mean(returns)) if returns else np.nan,
        }
        self.curve.append({"epoch": len(self.curve) + 1, "experience": self.experience, **means})
        return means
