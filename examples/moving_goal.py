"""A grid whose goal moves between two corners without notice. Either corner ends the episode.

wmlab --config-dir examples -m task=moving_goal model.atrs=1,2,3
"""

import gymnasium

MOVES = (-1, 0), (1, 0), (0, -1), (0, 1)  # each action's change of row and of column


class MovingGoal(gymnasium.Env):
    """A square grid in which the goal corner pays 1, and the opposite corner costs 1."""

    def __init__(self, side: int = 4, stay: int = 25):
        self.side = side
        self.stay = stay  # the number of episodes for which the goal stays in one corner
        self.corners = (0, 0), (side - 1, side - 1)
        self.observation_space = gymnasium.spaces.Discrete(side * side)
        self.action_space = gymnasium.spaces.Discrete(len(MOVES))
        self.episodes = 0

    def reset(self, *, seed=None, options=None):
        """Start an episode on a square that is equally far from both corners. A seed resets the episode count."""
        super().reset(seed=seed)
        self.episodes = self.episodes + 1 if seed is None else 0
        self.row = int(self.np_random.integers(self.side))
        self.column = self.side - 1 - self.row
        return self.row * self.side + self.column, {}

    def step(self, action):
        """Move one square, unless a wall is in the way, and end the episode at either corner."""
        down, right = MOVES[action]
        self.row = min(max(self.row + down, 0), self.side - 1)
        self.column = min(max(self.column + right, 0), self.side - 1)
        place = self.row, self.column
        goal = self.corners[self.episodes // self.stay % 2]
        terminated = place in self.corners
        reward = 0.0
        if terminated:
            reward = 1.0 if place == goal else -1.0
        return self.row * self.side + self.column, reward, terminated, False, {}
