"""Card sorting with a hidden rule that changes (Jovanovich's thesis, chapter III).

A card shows one feature on each of its dimensions, and the player picks a dimension. The rule is the dimension that
is right. A round is a run of trials under one rule.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from pydantic import Field

from wmlab.core.errors import SettingError
from wmlab.core.settings import Count, Real, Settings, Share
from wmlab.kernels.jit import inline

RULE, PREVIOUS_RULE, STREAK, ROUND, TRIAL = range(5)  # places in `Game.state`
ERRORS, PERSEVERATIVE, TRIALS = range(3)  # columns of `Game.tally`
LOGGED = ("rule", "choice", "rewarded")  # the first columns of `Game.log`, before the card
_FIRST_CARD_COLUMN = len(LOGGED)
_NO_RULE = -1  # the previous rule in the first round


@dataclass(frozen=True)
class CardSorting(Settings):
    """The card-sorting task. With the defaults of `validity`, `block` and `schedule`, it is the thesis's task."""

    #: The number of dimensions of a card, such as colour and shape.
    dimensions: Annotated[int, Field(ge=1, le=1000)] = 5
    #: The number of values that each dimension can take.
    features: Annotated[int, Field(ge=1, le=1000)] = 5
    #: The number of dimensions that can be the sorting rule.
    rules: Count = 3
    #: The number of correct responses in a row that end a round. The rule then changes.
    streak: Count = 8
    #: The reward for a correct response.
    reward_right: Real = 1.0
    #: The reward for a wrong response.
    reward_wrong: Real = 0.0
    #: The probability that the feedback on a trial is true. Otherwise the feedback is reversed.
    validity: Share = 1.0
    #: Set this to make rounds end at random, after this many trials on average. The rule then changes with probability
    #: 1 / `block` after each trial. With `null`, a round ends after a streak.
    block: Annotated[Real, Field(ge=1)] | None = None
    #: The number of rules in each phase of the run, such as `[2,3,4]`. The last phase lasts to the end. With `[]`,
    #: there are `task.rules` rules throughout.
    schedule: list[Count] = field(default_factory=list)
    #: The number of trials in each phase of `task.schedule`.
    phase: Annotated[int, Field(ge=8, le=10**9)] = 8000

    remembered = "rule"  # what `inspect` decodes from a network's activity

    def check(self) -> None:
        """Refuse more rules than dimensions, and rewards that do not favour a right answer."""
        most_rules = max(self.rule_counts)
        if most_rules > self.dimensions:
            key = "schedule" if self.schedule else "rules"
            raise SettingError(
                key, f"each rule needs a dimension, so it must be 1 to {self.dimensions}, not {most_rules}."
            )
        if self.reward_right <= self.reward_wrong:
            raise SettingError("reward_right", f"must be above task.reward_wrong, {self.reward_wrong}.")

    def unused(self) -> dict[str, str]:
        """Return the fields that `schedule` and `block` leave without effect, each with the reason."""
        unused = {"rules": "task.schedule sets their number"} if self.schedule else {"phase": "task.schedule is empty"}
        if self.block:
            unused["streak"] = "task.block ends the rounds"
        return unused

    @property
    def rule_counts(self) -> list[int]:
        """The number of rules in each phase. Without a schedule there is one phase."""
        return self.schedule or [self.rules]

    @property
    def is_classic(self) -> bool:
        """Whether this is the thesis's task, with true feedback, rounds that end by a streak, and fixed rules."""
        return self.validity == 1 and not self.block and not self.schedule

    @property
    def optimum(self) -> float:
        """The mean errors per round, in the classic task, of a player who tries the other rules in turn."""
        return self.rules / 2 if self.rules > 1 else 0.0

    @property
    def law(self) -> "Law":
        """The settings that a game follows, in a form that kernels can read."""
        return Law(
            rule_counts=np.array(self.rule_counts),
            phase=self.phase,
            streak=self.streak,
            hazard=1 / self.block if self.block else 0.0,
            validity=self.validity,
            reward_right=self.reward_right,
            reward_wrong=self.reward_wrong,
        )

    def game(self, rng: np.random.Generator, most_rounds: int, most_trials: int = 0, logs: bool = False) -> "Game":
        """Start a game under a random rule.

        The game has room to tally `most_rounds` rounds and to keep the history of `most_trials` trials. If `logs`, it
        also logs each of those trials with its card.
        """
        first_rule = rng.integers(self.rule_counts[0])
        logged_trials = most_trials if logs else 0
        return Game(
            rng=rng,
            features=self.features,
            law=self.law,
            state=np.array([first_rule, _NO_RULE, 0, 0, 0], np.int64),
            card=np.zeros(self.dimensions, np.uint32),
            tally=np.zeros((most_rounds, 3), np.int64),
            history=np.zeros(most_trials, np.uint16),
            log=np.zeros((logged_trials, len(LOGGED) + self.dimensions), np.int16),
        )

    def environment(self) -> Any:
        """Return this task as a Gymnasium environment."""
        from wmlab.tasks.environments.gymnasium_forms import CardSortingEnvironment

        return CardSortingEnvironment(self)


class Law(NamedTuple):
    """How the rule changes, and how answers are rewarded.

    `hazard` is the chance that a round ends at any one trial, or 0 if a streak ends it. The other attributes are those
    of `CardSorting`.
    """

    rule_counts: np.ndarray
    phase: int
    streak: int
    hazard: float
    validity: float
    reward_right: float
    reward_wrong: float


class Game(NamedTuple):
    """A game in progress. The functions below change its arrays in place, for Python agents and kernels alike.

    Attributes:
        rng: The generator of the cards, the rules and any false feedback.
        features: The number of features on each dimension.
        law: How the rule changes, and how answers are rewarded.
        state: The rule, the previous rule, the streak of right answers, and the numbers of the round and the trial.
        card: The feature shown on each dimension.
        tally: The errors, the perseverative errors and the trials, with a row for each round. The last row also takes
            any further rounds. An error is perseverative if it follows the previous rule.
        history: For each trial, twice the rule, plus 1 if the choice was right.
        log: The `LOGGED` columns and then the card, with a row for each trial. It has no rows if nothing is logged.
    """

    rng: np.random.Generator
    features: int
    law: Law
    state: np.ndarray
    card: np.ndarray
    tally: np.ndarray
    history: np.ndarray
    log: np.ndarray

    @property
    def rule(self) -> int:
        """The dimension that is right at present."""
        return int(self.state[RULE])

    def next_card(self) -> np.ndarray:
        """Deal a new card, and return a copy of it."""
        deal(self)
        return self.card.astype(np.int64)

    def reward_for(self, dimension: int) -> float:
        """Play the trial by picking that dimension, and return the reward."""
        return judge(self, dimension)


@inline
def is_unfinished(game: Game, until_round: int, until_trial: int) -> bool:
    """Say whether the game has reached neither that round nor that trial."""
    return game.state[ROUND] < until_round and game.state[TRIAL] < until_trial


@inline
def rules_at(law: Law, trial: int) -> int:
    """Return the number of possible rules at that trial."""
    return law.rule_counts[min(trial // law.phase, len(law.rule_counts) - 1)]


@inline
def deal(game: Game) -> None:
    """Draw a new feature for each dimension of the game's card."""
    for dimension in range(len(game.card)):
        game.card[dimension] = int(game.rng.random() * game.features)


@inline
def judge(game: Game, dimension: int) -> float:
    """Record the choice of a dimension, start a new round if this one is over, and return the reward.

    Errors and streaks go by the true rule, even when the feedback is false.
    """
    law, state = game.law, game.state
    is_right = dimension == state[RULE]
    is_feedback_true = law.validity == 1 or game.rng.random() < law.validity
    is_rewarded = is_right == is_feedback_true
    _record_trial(game, dimension, is_right, is_rewarded)
    state[TRIAL] += 1
    state[STREAK] = state[STREAK] + 1 if is_right else 0
    round_ends = game.rng.random() < law.hazard if law.hazard else state[STREAK] == law.streak
    rules = rules_at(law, state[TRIAL])
    if round_ends or state[RULE] >= rules:
        _start_round(game, rules)
    return law.reward_right if is_rewarded else law.reward_wrong


@inline
def _start_round(game: Game, rules: int) -> None:
    """Switch to another of the first `rules` rules. A rule that was just removed gives way to any of those left."""
    state = game.state
    candidates = rules - 1 if state[RULE] < rules else rules
    state[PREVIOUS_RULE] = state[RULE]
    state[RULE] = (state[RULE] + 1 + int(game.rng.random() * candidates)) % rules
    state[STREAK] = 0
    state[ROUND] += 1


@inline
def _record_trial(game: Game, dimension: int, is_right: bool, is_rewarded: bool) -> None:
    """Add a choice to the round's tally, and to the history and the log while they have room."""
    state = game.state
    tally = game.tally[min(state[ROUND], len(game.tally) - 1)]
    tally[TRIALS] += 1
    if not is_right:
        tally[ERRORS] += 1
        tally[PERSEVERATIVE] += dimension == state[PREVIOUS_RULE]
    if state[TRIAL] < len(game.history):
        game.history[state[TRIAL]] = 2 * state[RULE] + is_right
    if state[TRIAL] < len(game.log):
        row = game.log[state[TRIAL]]
        row[0], row[1], row[2] = state[RULE], dimension, is_rewarded  # in the order of `LOGGED`
        for card_dimension in range(len(game.card)):
            row[_FIRST_CARD_COLUMN + card_dimension] = game.card[card_dimension]


class Sorter(Protocol):
    """A player of card sorting that picks for itself, where an `Agent` would give probabilities."""

    def choose(self, card: np.ndarray) -> int:
        """Return the dimension to sort by, counted from 0. `card` holds the feature shown on each dimension."""

    def learn(self, reward: float) -> None:
        """Learn from the reward for the last choice."""


@runtime_checkable
class ValuesFeatures(Protocol):
    """A player that can say what value it puts on each feature."""

    def feature_values(self) -> dict[str, Any]:
        """Return the present values, as columns for the table `feature_values`."""


@runtime_checkable
class SorterModel(Protocol):
    """A model that makes one `Sorter` for each member."""

    def sorter(self, task: CardSorting, rng: np.random.Generator) -> Sorter:
        """Return a new, untrained sorter, which must draw every random number from `rng`."""
