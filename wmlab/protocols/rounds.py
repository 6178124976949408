"""The protocol that plays card sorting, round after round."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from wmlab.core.agents import Agent, StatesItsCost, TrainedByReward, kernel_of, python_cost
from wmlab.core.description import Description
from wmlab.core.errors import Misfit, SettingError
from wmlab.core.networks import NetworkModel
from wmlab.core.play import Play
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Rebuild
from wmlab.core.result import Columns, Record, Result
from wmlab.core.sequences import Shape
from wmlab.core.settings import Count
from wmlab.protocols.adapters import card_agent, unwrapped
from wmlab.protocols.agent_runs import run_agents, steps_in_python
from wmlab.protocols.card_records import TRIALS_PER_ROUND_CAP, describe_games, game_record, row_if_diverged
from wmlab.protocols.closed_forms import refuse_closed_form
from wmlab.protocols.member_runs import MemberRun
from wmlab.protocols.practice import PracticeAndTest, PracticeSetting, after_practice, is_told_the_answers
from wmlab.protocols.repeatability import rehearsal_rng, require_repeatable_agent
from wmlab.protocols.window_sorter import WindowSorters, window_shape
from wmlab.tasks.environments import card_sorting
from wmlab.tasks.environments.card_sorting import ROUND, TRIAL, CardSorting, Game

_KERNEL_TRIALS_PER_STRETCH = 5000  # the trials between two pauses, for an agent with a kernel
_PYTHON_TRIALS_PER_STRETCH = 200  # the same for an agent that is played step by step
_PRACTICE_GAME_TRIALS = 600  # a game has no end, so practice is cut into games of this length
_UNLEARNING_TRIALS = 50  # after the first round, the agent's feature values are noted again this many trials later

# The memory of a game in progress, and then of the tables that are made of it.
_GAME_BYTES_PER_TRIAL = 6
_GAME_BYTES_PER_ROUND = 24
_TABLE_BYTES_PER_ROUND = 40
_TABLE_BYTES_PER_TRIAL = 32  # without the card
_TABLE_BYTES_PER_DIMENSION = 2  # of each trial's card

# The keys under `train` that mean nothing to a network that learns online.
_OFFLINE_KEYS = (
    "epochs",
    "epoch_size",
    "batch_size",
    "schedule",
    "warmup",
    "stop_below",
    "plateau_patience",
    "plateau_factor",
    "min_lr",
    "validation_size",
    "init_from",
)


@dataclass(frozen=True)
class Rounds(PracticeAndTest):
    """A protocol in which each member sorts cards until it has finished enough rounds, or used too many trials."""

    #: The number of rounds that each member plays. A round lasts until the rule changes. With `null`, only
    #: `protocol.max_trials` ends the run.
    rounds: Count | None = 100
    #: The number of trials after which a member stops, even if it has not finished its rounds. With `null`, the limit
    #: is 1,000 times `protocol.rounds`.
    max_trials: Count | None = None
    #: A supervised network, such as `model=rnn`, sees and learns from this many of the most recent trials.
    window: Count = 10
    #: Whether to save every trial of the test in the table `trials`.
    record_trials: bool = False

    def check(self) -> None:
        """Refuse a run that has no end."""
        if self.rounds is None and self.max_trials is None:
            raise SettingError("max_trials", "must be set when protocol.rounds is null, or the run never ends.")

    @property
    def trial_limit(self) -> int:
        """The most trials that a member plays."""
        return self.max_trials or TRIALS_PER_ROUND_CAP * (self.rounds or 0)

    def prepare(self, task: Any, model: Any) -> Cost:
        """Check that the model can play this game to its end, and return the cost of a member."""
        if not isinstance(task, CardSorting):
            raise Misfit("task", "this protocol plays card sorting.")
        refuse_closed_form(model)
        self._require_same_spaces(task)
        tested = self.tested(task)
        self._require_time_for_schedule(tested)
        playable = self._as_playable(task, model)
        trials = self._practice_steps(model) + self.trial_limit
        if isinstance(playable, StatesItsCost):
            cost = playable.agent_cost(tested, trials)
        else:
            Play.of_member(tested, playable, rehearsal_rng, card_agent)  # refuses a model that does not fit
            cost = python_cost(trials)
        cost = self._with_cost_of_game(cost, tested)
        return cost._replace(least_share=1) if self.practice or isinstance(model, TrainedByReward) else cost

    def require_repeatable(self, task: Any, model: Any, rebuild: Rebuild) -> None:
        """Refuse an agent that does not repeat itself at the same seed."""
        if not isinstance(model, NetworkModel):
            require_repeatable_agent(task, model, rebuild, card_agent)

    def run(self, task: CardSorting, model: Any, population: Population) -> Result:
        """Let every member play its game."""
        model = self._as_playable(task, model)
        run_member = partial(self._run_member, task, model, population)
        in_python = steps_in_python(task, model, "play_game", card_agent)
        return run_agents(population, run_member, row_if_diverged(self.tested(task)), in_python)

    def describe(self, task: Any, model: Any) -> Description:
        """Describe the tables that `run` makes."""
        description = describe_games(self.tested(task)) | self._describe_experience(model, "trials")
        return description | Description(test_keys=("protocol.record_trials",))

    def shape(self, task: CardSorting) -> Shape:
        """Return the shape of the window of cards that a network sees."""
        return window_shape(task, self.window)

    def unused_with(self, task: Any, model: Any) -> dict[str, str]:
        """Return the keys that have no effect on this model, each with the reason."""
        if not is_told_the_answers(model):
            window = {"protocol.window": "only a network that is told the answers learns from a window of trials"}
            return window | super().unused_with(task, model)
        return {f"train.{key}": "on card sorting a network takes one step a trial" for key in _OFFLINE_KEYS}

    def _require_time_for_schedule(self, task: CardSorting) -> None:
        """Refuse a run that could end before the last phase of the task's schedule does."""
        if not task.schedule:
            return
        scheduled_trials = len(task.schedule) * task.phase
        if self.rounds or self.trial_limit < scheduled_trials:
            overrides = f"protocol.rounds=null protocol.max_trials={scheduled_trials}"
            raise SettingError("task.schedule", f"the run must last through all its phases. Add: {overrides}")

    def _as_playable(self, task: CardSorting, model: Any) -> Any:
        """Return the model as it is, or wrapped to make sorters if its networks are told the answers."""
        if not is_told_the_answers(model):
            return model
        if min(task.validity, self.tested(task).validity) < 1:
            raise SettingError(
                "task.validity",
                "must be 1 for a network that is told the right answer. model=actor_critic learns from reward.",
            )
        return WindowSorters(model, self.window)

    def _with_cost_of_game(self, agent_cost: Cost, task: CardSorting) -> Cost:
        """Add the memory of a game and its tables to an agent's cost, and say how early the game could end."""
        trials = self.trial_limit
        most_rounds = self._most_rounds(task)
        shortest_round = task.block or task.streak
        game_bytes = _GAME_BYTES_PER_TRIAL * trials + _GAME_BYTES_PER_ROUND * most_rounds
        table_bytes = _TABLE_BYTES_PER_ROUND * min(most_rounds, 2 * trials / shortest_round)
        if self.record_trials:
            table_bytes += trials * (_TABLE_BYTES_PER_TRIAL + _TABLE_BYTES_PER_DIMENSION * task.dimensions)
        least_share = min(1, shortest_round * (self.rounds or trials) / trials)
        return agent_cost.with_member_bytes(game_bytes, table_bytes)._replace(least_share=least_share)

    def _most_rounds(self, task: CardSorting) -> int:
        """Return an upper bound on the rounds that a member plays."""
        fewest_trials_per_round = 1 if task.block else task.streak
        rounds_that_fit = self.trial_limit // fewest_trials_per_round + 1 + len(task.schedule)
        return min(self.rounds or self.trial_limit, rounds_that_fit)

    def _run_member(
        self, task: CardSorting, model: Any, population: Population, run: MemberRun
    ) -> tuple[Agent, Record]:
        """Play the rest of one member's game, and return its agent and its rows."""
        rng_for = partial(population.rng, run.member)
        tested = self.tested(task)

        def start_game(play: Play) -> _GameProgress:
            game = tested.game(rng_for("cards"), self._most_rounds(tested), self.trial_limit, self.record_trials)
            return _GameProgress(play, game, self.trial_limit)

        first_phase = replace(task, rules=task.rule_counts[0], schedule=[])
        setting = PracticeSetting(first_phase, _PRACTICE_GAME_TRIALS, card_agent)
        start_practice = partial(self._start_practice, task, model, population, run.member, setting)
        progress = after_practice(run, population, start_practice, start_game)
        game = progress.game
        all_rounds = len(game.tally)
        progress.play_to_moment("early", 1, self.trial_limit, run)
        unlearning_trial = min(game.state[TRIAL] + _UNLEARNING_TRIALS, self.trial_limit)
        progress.play_to_moment("unlearning", all_rounds, unlearning_trial, run)
        progress.play_to_moment("late", all_rounds, self.trial_limit, run)

        record = game_record(tested, game, self.rounds)
        record["members"] = {**record["members"], **self._experience_row(model)}
        if snapshots := [rows for rows in progress.feature_values.values() if rows]:
            record["feature_values"] = {
                name: np.concatenate([rows[name] for rows in snapshots]) for name in snapshots[0]
            }
        return progress.play.agent, record


@dataclass
class _GameProgress:
    """The state of one member's game, as a checkpoint saves it.

    The game is played from one moment to the next: `early`, `unlearning` and `late`. At each moment the value that the
    agent gives each feature is noted, if the agent can tell it.
    """

    play: Play
    game: Game
    trial_limit: int
    feature_values: dict[str, Columns] = field(default_factory=dict)  # for each moment that has passed
    # The trial at which each moment falls at the latest. A resumed run must keep the one that was first set.
    last_trials: dict[str, int] = field(default_factory=dict)

    def play_to_moment(self, moment: str, rounds: int, trials: int, run: MemberRun) -> None:
        """Play until the game has that many rounds or trials, and note the agent's feature values there."""
        if moment in self.feature_values:
            return
        last_trial = self.last_trials.setdefault(moment, int(trials))
        while card_sorting.is_unfinished(self.game, rounds, last_trial):
            rounds_spent = self.game.state[ROUND] / len(self.game.tally)
            run.pause(self, max(rounds_spent, self.game.state[TRIAL] / self.trial_limit))
            self._play_a_stretch(rounds, last_trial)
        player = unwrapped(self.play.agent)
        rows = player.feature_values() if isinstance(player, card_sorting.ValuesFeatures) else {}
        if rows:
            rows = {"moment": np.full(len(rows["value"]), moment), **rows}
        self.feature_values[moment] = rows

    def _play_a_stretch(self, rounds: int, last_trial: int) -> None:
        """Play until the next pause, or until the game reaches that round or trial."""
        trials_played = int(self.game.state[TRIAL])
        if kernel := kernel_of(unwrapped(self.play.agent), "play_game"):
            kernel(self.game, rounds, min(last_trial, trials_played + _KERNEL_TRIALS_PER_STRETCH))
            return
        if not trials_played:
            self.play.start(options={"game": self.game})
        end_of_stretch = min(last_trial, trials_played + _PYTHON_TRIALS_PER_STRETCH)
        while card_sorting.is_unfinished(self.game, rounds, end_of_stretch):
            self.play.step()
