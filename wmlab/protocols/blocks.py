"""The protocol in which an agent does blocks of the task `rlwm`, and is measured as a person is."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from wmlab.behaviour.rlwm import COLUMNS, KEYS, RLWM
from wmlab.core.agents import Agent, Step, TrainedByReward, python_cost
from wmlab.core.description import Description, Measure
from wmlab.core.errors import Diverged, Misfit
from wmlab.core.play import Play
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Rebuild
from wmlab.core.result import NOT_LEARNED, OK, Record, Result
from wmlab.core.settings import Count
from wmlab.protocols.agent_runs import run_agents
from wmlab.protocols.member_runs import MemberRun
from wmlab.protocols.practice import PracticeAndTest, PracticeSetting, after_practice
from wmlab.protocols.repeatability import rehearsal_rng, require_repeatable_agent
from wmlab.tasks.environments.key_learning import KeyLearning

_REHEARSED_STEPS = 3
_BYTES_PER_TRIAL = 64
_REDRAWS = 999
_ALPHA = 0.01


@dataclass
class _BlockProgress:
    """The state of one member's run, as a checkpoint saves it."""

    play: Play
    blocks: list[np.ndarray] = field(default_factory=list)  # each has a row for each trial, of the `COLUMNS`


@dataclass(frozen=True)
class Blocks(PracticeAndTest):
    """A protocol in which each member does some blocks of the task `rlwm`, and all its trials are scored."""

    #: The number of blocks that each member does.
    episodes: Count = 20
    #: Whether to save every trial of the test in the table `trials`.
    record_trials: bool = True

    def prepare(self, task: Any, model: Any) -> Cost:
        """Play a few trials to check that the agent fits the task, and return the cost of a member."""
        if not isinstance(task, KeyLearning):
            raise Misfit("protocol", "`blocks` runs task=rlwm only. For any other environment, use `episodes`.")
        self._require_same_spaces(task)
        tested = self.tested(task)
        most_trials = self.episodes * tested.longest_block
        if isinstance(model, TrainedByReward):
            cost = model.agent_cost(task, most_trials)
        else:
            with suppress(Diverged), np.errstate(all="ignore"):
                list(Play.of_member(tested, model, rehearsal_rng).episode(_REHEARSED_STEPS, seed=0))
            cost = python_cost(self._practice_steps(model) + most_trials)
        return cost.with_member_bytes(results=_BYTES_PER_TRIAL * most_trials)

    def require_repeatable(self, task: Any, model: Any, rebuild: Rebuild) -> None:
        """Refuse an agent that does not repeat itself at the same seed."""
        require_repeatable_agent(task, model, rebuild)

    def run(self, task: Any, model: Any, population: Population) -> Result:
        """Run every member, and make the same tables of their trials as of people's."""
        run_member = partial(self._run_member, task, model, population)
        result = run_agents(population, run_member, row_if_diverged={"correct": np.nan})
        if "trials" in result.tables:
            result = result.with_tables(RLWM.tabulate(result.tables["trials"]))
            if not self.record_trials:
                del result.tables["trials"]
        return result

    def describe(self, task: Any, model: Any) -> Description:
        """Describe the tables that `run` makes."""
        headline = Measure("correct", "Proportion correct", "share", "higher", headline=True, chance=1 / KEYS)
        return self._describe_experience(model, "trials") | Description(
            measures=(headline, *RLWM.measures),
            figures=RLWM.figures,
            axis_labels=dict(RLWM.axis_labels),
            test_keys=("protocol.record_trials",),
            criterion="it presses the correct key more often than chance (p < 0.01 in a randomisation test)",
        )

    def _run_member(self, task: Any, model: Any, population: Population, run: MemberRun) -> tuple[Agent, Record]:
        """Play one member's remaining blocks, and return its agent and its rows."""
        rng_for = partial(population.rng, run.member)
        setting = PracticeSetting(task, task.longest_block)
        start_practice = partial(self._start_practice, task, model, population, run.member, setting)
        progress = after_practice(run, population, start_practice, _BlockProgress)
        environment_seed = int(rng_for("environment").integers(2**31))
        for block in range(len(progress.blocks), self.episodes):
            run.pause(progress, block / self.episodes)
            episode = progress.play.episode(seed=None if block else environment_seed)
            progress.blocks.append(np.array([_trial_row(block, step) for step, _ in episode]))

        trials = dict(zip(COLUMNS, np.concatenate(progress.blocks).T, strict=True))
        is_correct = trials["choice"] == trials["correct_action"]
        has_learned = _beats_chance(progress.blocks, is_correct.sum(), rng_for("criterion"))
        members_row = {"status": OK if has_learned else NOT_LEARNED, "correct": is_correct.mean()}
        return progress.play.agent, {
            "members": {**members_row, **self._experience_row(model)},
            "trials": {"trial": np.arange(len(is_correct)), **trials},
        }


def _trial_row(block: int, step: Step) -> tuple[int, ...]:
    picture, set_size = step.observation
    correct_action = (step.info or {})["correct_action"]
    return block, set_size, picture, correct_action, step.action, int(step.reward)


def _beats_chance(blocks: list[np.ndarray], right_choices: int, rng: np.random.Generator) -> bool:
    """Test the number of right choices against that of the same choices, with each picture's key drawn anew.

    A binomial test would not do: a player who sticks to one key is right on all showings of a picture, or on none.
    """
    right_by_luck = np.zeros(_REDRAWS, int)
    for block in blocks:
        _, set_size, picture, _, choice, _ = block.T
        presses = np.bincount(picture * KEYS + choice, minlength=set_size[0] * KEYS).reshape(-1, KEYS)
        redrawn_keys = rng.integers(KEYS, size=(len(presses), _REDRAWS))
        right_by_luck += np.take_along_axis(presses, redrawn_keys, axis=1).sum(axis=0)
    p_value = (1 + np.count_nonzero(right_by_luck >= right_choices)) / (1 + _REDRAWS)
    return bool(p_value < _ALPHA)
