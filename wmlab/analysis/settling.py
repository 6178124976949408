"""Whether training had settled when it ended, without which a comparison shows a budget and not a limit."""

from collections.abc import Iterator, Sequence

import numpy as np

from wmlab.analysis.conditions import Condition
from wmlab.analysis.summary import listed
from wmlab.analysis.words import capitalised
from wmlab.core.description import Curve

LEAST_FALL = 0.05  # of the loss between the last two quarters of training, for a network to be still improving
_NEGLIGIBLE_FALL = 0.001  # of the first epoch's loss; a loss near zero can halve for ever, and change no answer
_FEWEST_EPOCHS = 4  # fewer have no quarters


def is_still_falling(losses: np.ndarray) -> bool:
    """Say whether the mean loss in the last quarter of training lies clearly below that in the quarter before.

    Training that is too short to have quarters has not been shown to settle.
    """
    if len(losses) < _FEWEST_EPOCHS:
        return True
    quarter = len(losses) // 4
    before, last = losses[-2 * quarter : -quarter].mean(), losses[-quarter:].mean()
    return bool(before - last > max(LEAST_FALL * abs(before), _NEGLIGIBLE_FALL * abs(losses[0])))


def describe_unsettled_training(conditions: Sequence[Condition]) -> Iterator[str]:
    """Name the conditions whose training by reward ended before the reward had settled."""
    conditions_by_reason: dict[str, list[Condition]] = {}
    for condition in conditions:
        rewards = _rewards_by_epoch(condition)
        if len(rewards) and is_still_falling(-rewards):
            reason = "the reward was still rising when training ended"
            if len(rewards) < _FEWEST_EPOCHS:
                reason = "training was too short to show that the reward had settled"
            conditions_by_reason.setdefault(reason, []).append(condition)
    for reason, unsettled in conditions_by_reason.items():
        scope = f"for {listed(condition.phrase for condition in unsettled)}, " if len(conditions) > 1 else ""
        yield capitalised(f"{scope}{reason}. The networks may do better if you train them for longer.")


def _rewards_by_epoch(condition: Condition) -> np.ndarray:
    """Return the members' mean of what the figure of training by reward shows, or nothing if there was none."""
    if condition.has("training", "epoch", "step_reward"):
        for figure in condition.description.figures:
            if isinstance(figure, Curve) and figure.table == "training":
                return condition.by_member("training", "epoch", figure.y[0]).mean().dropna().to_numpy()
    return np.array([])
