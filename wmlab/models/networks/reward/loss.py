"""The loss of advantage actor-critic (Mnih et al. 2016), and its derivative by a network's outputs."""

from typing import NamedTuple

import numpy as np

from wmlab.kernels.jit import kernel


class Feedback(NamedTuple):
    """What was done and earned in a stretch of steps of several episodes.

    Attributes:
        actions: The action that was taken, (episode, step).
        rewards: The reward for it, (episode, step).
        lengths: How many of the steps each episode took.
        is_terminated: Whether each episode then reached an end, and was not merely cut short.
    """

    actions: np.ndarray
    rewards: np.ndarray
    lengths: np.ndarray
    is_terminated: np.ndarray


class ActorCriticLoss(NamedTuple):
    """The mean over steps of −A·log π(a) + `value_weight`·A²/2 − `entropy_weight`·H(π).

    The advantage A is the return less the value. The first term treats it as a constant, and the second treats the
    return as one. H is the entropy.
    """

    discount: float
    entropy_weight: float
    value_weight: float

    def differentiate(self, feedback: Feedback, outputs: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss, and its derivative by the outputs.

        `outputs` is (episode, step, output), with a logit for each action and then the value. It has one step more
        than the feedback, which gives the value of the last observation.
        """
        logits, values = outputs[:, :-1, :-1], outputs[:, :, -1]
        is_taken = np.arange(logits.shape[1]) < feedback.lengths[:, None]
        share = (is_taken / is_taken.sum()).astype(np.float32)  # of each step in the mean
        advantages = advantages_of(feedback, values, self.discount)

        log_policy = log_softmax(logits)
        policy = np.exp(log_policy)
        entropy = -_sum_over_actions(policy * log_policy)
        is_chosen = feedback.actions[..., None] == np.arange(logits.shape[2])
        actor_loss = -advantages * _sum_over_actions(log_policy * is_chosen)
        critic_loss = advantages**2 / 2
        loss = np.sum(share * (actor_loss + self.value_weight * critic_loss - self.entropy_weight * entropy))

        actor_derivative = advantages[..., None] * (policy - is_chosen)
        entropy_derivative = -policy * (log_policy + entropy[..., None])
        derivative = np.zeros_like(outputs)
        derivative[:, :-1, :-1] = share[..., None] * (actor_derivative - self.entropy_weight * entropy_derivative)
        derivative[:, :-1, -1] = -self.value_weight * share * advantages
        return float(loss), derivative


def advantages_of(feedback: Feedback, values: np.ndarray, discount: float) -> np.ndarray:
    """Return each step's discounted return less its value, (episode, step), which is 0 after an episode's end.

    `values` has one step more than the feedback. An episode that was cut short goes on to earn the value of its last
    observation, and one that terminated earns nothing more.
    """
    advantages = np.zeros(feedback.rewards.shape, np.float32)
    rewards, values = (np.ascontiguousarray(array, np.float32) for array in (feedback.rewards, values))
    _fill_advantages(rewards, values, feedback.lengths, feedback.is_terminated, discount, advantages)
    return advantages


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the log probability of each action, given logits along the last axis."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(_sum_over_actions(np.exp(shifted)))[..., None]


def _sum_over_actions(array: np.ndarray) -> np.ndarray:
    """Sum along the last axis. On so short an axis `einsum` is several times as fast as `sum`."""
    return np.einsum("...a->...", array)


@kernel
def _fill_advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    is_terminated: np.ndarray,
    discount: float,
    advantages: np.ndarray,
) -> None:
    """Add up each episode's rewards from its end backwards, and write the advantages."""
    for episode in range(len(lengths)):
        length = lengths[episode]
        future_return = 0.0 if is_terminated[episode] else values[episode, length]
        for t in range(length - 1, -1, -1):
            future_return = rewards[episode, t] + discount * future_return
            advantages[episode, t] = future_return - values[episode, t]
