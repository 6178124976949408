"""Games of card sorting side by side, in a form that kernels can play."""

from typing import NamedTuple

import numpy as np

from wmlab.core.batches import RUNNING, TRUNCATED, Outcomes
from wmlab.kernels.jit import inline, kernel
from wmlab.tasks.environments.card_sorting import TRIAL, CardSorting, Game, deal, judge


class CardGames(NamedTuple):
    """A game in each row. A game has no end, so it is truncated after `most_trials`.

    Attributes:
        game: What the rows share: the generator, the law and scratch space.
        states: Each row's `Game.state`.
        most_trials: The trials in a game.
        now: The outcomes of the latest trial.
    """

    game: Game
    states: np.ndarray
    most_trials: int
    now: Outcomes

    @kernel
    def step(self, actions: np.ndarray) -> None:
        """Judge each row's choice of a dimension, and deal its next card."""
        shared, now = self.game, self.now
        for row in range(len(actions)):
            if now.endings[row] != RUNNING:
                continue
            state = self.states[row]
            game = Game(
                shared.rng, shared.features, shared.law, state, shared.card, shared.tally, shared.history, shared.log
            )
            now.rewards[row] = judge(game, actions[row])
            _show_new_card(game, now.observations[row])
            if state[TRIAL] == self.most_trials:
                now.endings[row] = TRUNCATED


class CardBatch:
    """A `Batch` of games of card sorting."""

    def __init__(self, task: CardSorting, size: int, most_trials: int, rng: np.random.Generator) -> None:
        self._task = task
        game = task.game(rng, most_rounds=1)
        now = Outcomes.before_start(size, task.dimensions * task.features)
        self._games = CardGames(game, np.tile(game.state, (size, 1)), most_trials, now)

    def restart(self) -> CardGames:
        """Start a new game in each row that has none running."""
        games = self._games
        for row in np.flatnonzero(games.now.endings != RUNNING):
            games.states[row] = self._task.game(games.game.rng, most_rounds=1).state
            games.now.endings[row] = RUNNING
            _show_new_card(games.game, games.now.observations[row])
        return games

    def close(self) -> None:
        """Do nothing, as the games hold only arrays."""


@inline
def _show_new_card(game: Game, observation: np.ndarray) -> None:
    """Deal a card, and write its features to `observation` as a one-hot vector for each dimension."""
    deal(game)
    for i in range(len(observation)):
        observation[i] = 0
    for dimension in range(len(game.card)):
        observation[dimension * game.features + game.card[dimension]] = 1
