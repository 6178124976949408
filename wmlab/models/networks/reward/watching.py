"""Episodes that a network has played, as trials on which its activity can be looked at."""

from contextlib import closing
from typing import Any

import numpy as np

from wmlab.core.sequences import Trials
from wmlab.models.networks.engine import Engine
from wmlab.models.networks.reward.playing import BatchPlayer
from wmlab.tasks.batch_forms import batch_of
from wmlab.tasks.environments.card_batch import CardGames
from wmlab.tasks.environments.card_sorting import RULE


def watch_episodes(engine: Engine, task: Any, count: int, steps: int, rng: np.random.Generator) -> Trials:
    """Let the engine's member play the first `steps` steps of `count` episodes, without learning, and return them."""
    player = BatchPlayer(engine, count, rng)
    stretches = []
    rules = []
    with closing(batch_of(task, count, steps, rng)) as batch:
        episodes = batch.restart()
        for t in range(steps):  # a step at a time, to see the rule that holds at each
            if isinstance(episodes, CardGames):
                rules.append(episodes.states[:, RULE].copy())
            stretches.append(player.play(episodes, 1, ("activity", t)))

    is_taken = np.stack([stretch.feedback.lengths > 0 for stretch in stretches], axis=1)
    inputs = np.stack([stretch.inputs[:, 0] for stretch in stretches], axis=1) * is_taken[..., None]
    labels = {
        "action": np.hstack([stretch.feedback.actions for stretch in stretches]),
        "reward": np.hstack([stretch.feedback.rewards for stretch in stretches]),
    }
    if rules:
        labels["rule"] = np.stack(rules, axis=1)
    return Trials(inputs, labels["action"], is_taken, labels)
