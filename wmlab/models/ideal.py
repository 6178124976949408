"""`model=ideal`: a Bayesian observer who knows how card sorting works, and picks the likeliest rule."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from wmlab.core.protocol import Cost
from wmlab.core.settings import Settings
from wmlab.kernels.jit import inline, kernel
from wmlab.models.sorting import GreedySorter, require_card_sorting
from wmlab.tasks.environments.card_sorting import TRIAL, CardSorting, Game, Law, deal, is_unfinished, judge, rules_at

_LITERAL_SLOWDOWN = 300  # how many times longer a trial takes in Python than in the kernel


@dataclass(frozen=True)
class IdealObserver(Settings):
    """The model whose agents infer the rule of card sorting exactly. It has nothing to fit or to tune."""

    backend: Literal["auto", "fused", "literal"] = "auto"
    device: Literal["cpu", "auto"] = "cpu"

    knows_the_task = True  # so it gets no practice

    def sorter(self, task: CardSorting, rng: np.random.Generator) -> "Observer":
        """Make one member's observer for this task."""
        observer_class = Observer if self.backend == "literal" else FusedObserver
        return observer_class(task, rng)

    def agent(self, environment: Any, rng: np.random.Generator) -> "Observer":
        """Make one member's observer for this environment, which must be card sorting."""
        return self.sorter(require_card_sorting(getattr(environment, "task", None)), rng)

    def agent_cost(self, task: Any, trials: int) -> Cost:
        """Estimate the memory and the work that one member needs for this many trials."""
        rules, streaks = _posterior_shape(require_card_sorting(task))
        states = rules * streaks
        slowdown = _LITERAL_SLOWDOWN if self.backend == "literal" else 1
        return Cost(member_bytes=0, thread_bytes=16 * states, flops=(4000 + 300 * states) * trials * slowdown)


class Observer(GreedySorter):
    """A sorter that keeps the posterior over the rule and the streak of right answers, as an array (rule, streak).

    False feedback hides the streak, so it has to be inferred too. Where rounds end at random, the streak does not
    matter, and the posterior has one column.
    """

    def __init__(self, task: CardSorting, rng: np.random.Generator) -> None:
        self.task = task
        self.rng = rng
        self.law = task.law
        self.trials = 0
        first_rules = task.rule_counts[0]
        self.posterior = np.zeros(_posterior_shape(task))
        self.posterior[:first_rules, 0] = 1 / first_rules
        self.ended = np.zeros(len(self.posterior))  # scratch for `_observe`, as a kernel cannot allocate

    def action_values(self, card: np.ndarray) -> np.ndarray:
        """Return the probability that each dimension is the rule."""
        dimensions_without_rule = len(card) - len(self.posterior)
        return np.pad(self.posterior.sum(axis=1), (0, dimensions_without_rule))

    def reinforce(self, dimension: int, reward: float) -> None:
        """Update the posterior with the feedback for picking this dimension."""
        self.trials += 1
        _observe(self.posterior, self.ended, self.law, dimension, reward, self.trials)


class FusedObserver(Observer):
    """An `Observer` that can also play many trials in one compiled loop."""

    def play_game(self, game: Game, until_round: int, until_trial: int) -> None:
        """Play and learn until the game reaches that round or that trial."""
        _play(self.posterior, self.ended, game, until_round, until_trial)
        self.trials = int(game.state[TRIAL])


def _posterior_shape(task: CardSorting) -> tuple[int, int]:
    """Return how many rules and how many lengths of streak the observer tells apart."""
    return max(task.rule_counts), 1 if task.block else task.streak


@kernel
def _play(posterior: np.ndarray, ended: np.ndarray, game: Game, until_round: int, until_trial: int) -> None:
    """Pick the likeliest rule and observe the feedback, trial after trial, until the game reaches a limit."""
    while is_unfinished(game, until_round, until_trial):
        deal(game)
        choice = 0
        for rule in range(len(posterior)):
            if posterior[rule].sum() > posterior[choice].sum():
                choice = rule
        reward = judge(game, choice)
        _observe(posterior, ended, game.law, choice, reward, game.state[TRIAL])


@inline
def _observe(posterior: np.ndarray, ended: np.ndarray, law: Law, choice: int, reward: float, trials: int) -> None:
    """Apply Bayes's rule to the feedback, and then allow for the chance that the rule has changed.

    `trials` counts the trials played, including this one.
    """
    rewarded = reward > (law.reward_right + law.reward_wrong) / 2
    rules_in_play = rules_at(law, trials)
    evidence = 0.0
    for rule in range(len(posterior)):
        evidence += posterior[rule].sum() * _likelihood(law, rule == choice, rewarded)
    for rule in range(len(posterior)):
        # Feedback that cannot happen teaches nothing.
        weight = _likelihood(law, rule == choice, rewarded) / evidence if evidence else 1.0
        ended[rule] = _advance_streaks(posterior[rule], weight, rule == choice, law.hazard, rule >= rules_in_play)
    _start_new_rounds(posterior, ended, rules_in_play)


@inline
def _likelihood(law: Law, was_right: bool, rewarded: bool) -> float:
    """Return the probability of this feedback after a right or a wrong choice."""
    return law.validity if was_right == rewarded else 1 - law.validity


@inline
def _advance_streaks(streaks: np.ndarray, weight: float, was_right: bool, hazard: float, is_removed: bool) -> float:
    """Move one rule's row of the posterior on by a trial, and return the probability that left it as its round ended.

    `weight` is the factor from Bayes's rule. `is_removed` says that the task's schedule has taken the rule out of play.
    """
    total = weight * streaks.sum()
    if is_removed:
        ended = total
    elif hazard:
        ended = hazard * total
    else:
        ended = weight * streaks[-1] if was_right else 0.0
    streak_grows = was_right and not hazard and not is_removed
    for streak in range(len(streaks) - 1, 0, -1):
        streaks[streak] = weight * streaks[streak - 1] if streak_grows else 0.0
    streaks[0] = 0.0 if streak_grows else total - ended
    return ended


@inline
def _start_new_rounds(posterior: np.ndarray, ended: np.ndarray, rules_in_play: int) -> None:
    """Share out the probability that each rule's round has ended among the other rules in play, at a streak of 0.

    A rule that is alone in play follows itself. `ended` is overwritten with the share that each successor gets.
    """
    all_shares = 0.0
    for rule in range(len(posterior)):
        successors = rules_in_play - 1 if rule < rules_in_play else rules_in_play
        ended[rule] /= max(successors, 1)
        all_shares += ended[rule]
    for rule in range(rules_in_play):
        posterior[rule, 0] += all_shares - ended[rule] if rules_in_play > 1 else all_shares
