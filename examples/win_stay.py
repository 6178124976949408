"""Win-stay, lose-shift: sort cards by one dimension while that is rewarded, and otherwise try another at random.

wmlab --config-dir examples -m task=wcst model=win_stay,ntl
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class WinStayLoseShift:
    """The model, which holds the settings that all members share."""

    lapse: float = 0.0  # the probability of shifting after a win

    def sorter(self, task, rng):
        """Return a new card sorter. wmlab calls this once for each member, that is, for each seed."""
        return Player(task, self.lapse, rng)


class Player:
    """One member's card sorter, which remembers only the dimension that it sorts by."""

    def __init__(self, task, lapse, rng):
        self.task = task
        self.lapse = lapse
        self.rng = rng
        self.dimension = int(rng.integers(task.dimensions))

    def choose(self, card):
        """Return the dimension by which to sort this card."""
        return self.dimension

    def learn(self, reward):
        """Shift to another dimension after a loss, and with probability `lapse` after a win."""
        if reward < self.task.reward_right or self.rng.random() < self.lapse:
            shift = int(self.rng.integers(1, self.task.dimensions))
            self.dimension = (self.dimension + shift) % self.task.dimensions
