"""The protocol in which an agent learns in any environment, episode after episode."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from wmlab.core.agents import Agent, BlindAgent, Step, TrainedByReward, python_cost
from wmlab.core.description import Curve, Description, Measure
from wmlab.core.errors import Diverged
from wmlab.core.play import Play, agent_for, flat
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Rebuild
from wmlab.core.result import NOT_LEARNED, OK, Columns, Record, Result
from wmlab.core.settings import Count
from wmlab.protocols.agent_runs import run_agents
from wmlab.protocols.blind_play import CRITERION, BlindReturns
from wmlab.protocols.member_runs import MemberRun
from wmlab.protocols.practice import PracticeAndTest, PracticeSetting, after_practice
from wmlab.protocols.repeatability import rehearsal_rng, require_repeatable_agent, require_repeatable_environment

_CURVE_POINTS = 40
_REHEARSED_STEPS = 3
_COST_PER_STEP = 4  # a step in an environment takes about as long as this many of `python_cost`'s steps
_BYTES_PER_EPISODE = 40  # of the table `episodes`
_BYTES_PER_STEP = 42  # of the table `trials`, without the observation
_BYTES_PER_OBSERVED_VALUE = 8
_RETURN = Measure(
    "reward", "Return", better="higher", chance="chance", reference="chance", bounds=("lowest_return", "highest_return")
)
DESCRIPTION = Description(
    measures=(
        replace(_RETURN, name="late_reward", label="Return, last tenth of the episodes", headline=True),
        Measure("late_steps", "Steps per episode, last tenth", "count"),
        replace(_RETURN, table="learning"),
    ),
    figures=(Curve("learning", "episode", "reward", "Mean return, in stretches of episodes"),),
    facts=("chance", "lowest_return", "highest_return"),
    test_keys=("protocol.record_trials",),
    criterion=CRITERION,
)


@dataclass
class _EpisodeProgress:
    """The state of one member's run, as a checkpoint saves it."""

    play: Play
    totals: list[tuple[int, float, int, bool]] = field(default_factory=list)  # the rows of `episodes` so far
    recorded: list[dict[str, np.ndarray]] = field(default_factory=list)  # each episode's steps, if they are recorded


@dataclass(frozen=True)
class Episodes(PracticeAndTest):
    """A protocol in which each member learns for some episodes, and is scored on the last tenth of them."""

    #: The number of episodes that each member plays.
    episodes: Count = 500
    #: The number of steps after which an episode is truncated, if the environment has not ended it.
    max_steps: Count = 1000
    #: Whether to save every step of the test in the table `trials`.
    record_trials: bool = False

    def prepare(self, task: Any, model: Any) -> Cost:
        """Play a few steps to check that the agent fits the environment, and return the cost of a member."""
        self._require_same_spaces(task)
        # A network fits whatever its cost can be stated for, and its first step would wait for the compiler.
        make_agent = _random_agent if isinstance(model, TrainedByReward) else agent_for
        play = Play.of_member(self.tested(task), model, rehearsal_rng, make_agent)
        observed_values = 1
        with suppress(Diverged), np.errstate(all="ignore"):
            observed_values = max(len(flat(step.observation)) for step, _ in play.episode(_REHEARSED_STEPS, seed=0))
        play.environment.close()

        most_steps = self.episodes * self.max_steps
        result_bytes = _BYTES_PER_EPISODE * self.episodes
        if self.record_trials:
            result_bytes += most_steps * (_BYTES_PER_STEP + _BYTES_PER_OBSERVED_VALUE * observed_values)
        if isinstance(model, TrainedByReward):
            cost = model.agent_cost(task, _COST_PER_STEP * most_steps)
        else:
            cost = python_cost(_COST_PER_STEP * (self._practice_steps(model) + most_steps))
        least_test_flops = python_cost(_COST_PER_STEP * self.episodes).flops  # if every episode ends at its first step
        spared_flops = least_test_flops * (self.max_steps - 1)
        return cost._replace(least_share=1 - spared_flops / cost.flops).with_member_bytes(results=result_bytes)

    def require_repeatable(self, task: Any, model: Any, rebuild: Rebuild) -> None:
        """Refuse an environment or an agent that does not repeat itself at the same seed."""
        require_repeatable_environment(task, rebuild)
        require_repeatable_agent(task, model, rebuild)

    def run(self, task: Any, model: Any, population: Population) -> Result:
        """Measure chance, and then run every member."""
        blind_returns = BlindReturns.measure(self.tested(task), population, self.max_steps)
        run_member = partial(self._run_member, task, model, population, blind_returns)
        row_if_diverged = {"late_reward": np.nan, "late_steps": np.nan, "chance": blind_returns.chance}
        return run_agents(population, run_member, row_if_diverged)

    def describe(self, task: Any, model: Any) -> Description:
        """Describe the tables that `run` makes."""
        return DESCRIPTION | self._describe_experience(model, "steps")

    def _run_member(
        self, task: Any, model: Any, population: Population, blind_returns: BlindReturns, run: MemberRun
    ) -> tuple[Agent, Record]:
        """Play one member's remaining episodes, and return its agent and its rows."""
        rng_for = partial(population.rng, run.member)
        setting = PracticeSetting(task, self.max_steps)
        start_practice = partial(self._start_practice, task, model, population, run.member, setting)
        progress = after_practice(run, population, start_practice, _EpisodeProgress)
        environment_seed = int(rng_for("environment").integers(2**31))
        for episode in range(len(progress.totals) + 1, self.episodes + 1):
            run.pause(progress, (episode - 1) / self.episodes)
            seed = environment_seed if episode == 1 else None
            steps = [step for step, _ in progress.play.episode(self.max_steps, seed=seed)]
            progress.totals.append((episode, sum(step.reward for step in steps), len(steps), steps[-1].truncated))
            if self.record_trials:
                progress.recorded.append(_step_rows(episode, steps))
        progress.play.environment.close()
        record = _member_record(progress, blind_returns, rng_for("criterion"))
        return progress.play.agent, {**record, "members": {**record["members"], **self._experience_row(model)}}


def _random_agent(model: Any, environment: Any, rng: np.random.Generator) -> Agent:
    return BlindAgent.at_random(environment)


def _member_record(progress: _EpisodeProgress, blind_returns: BlindReturns, rng: np.random.Generator) -> Record:
    """Turn a member's finished run into its rows of each table."""
    episodes, returns, steps, truncated = map(np.array, zip(*progress.totals, strict=True))
    last_tenth = slice(-max(len(returns) // 10, 1), None)
    all_returns = np.concatenate([returns, *blind_returns.by_policy])
    stretches = np.array_split(np.arange(len(returns)), min(len(returns), _CURVE_POINTS))
    record: dict[str, Columns] = {
        "members": {
            "status": OK if blind_returns.are_beaten_by(returns, rng) else NOT_LEARNED,
            "late_reward": returns[last_tenth].mean(),
            "late_steps": steps[last_tenth].mean(),
            "chance": blind_returns.chance,
            "lowest_return": all_returns.min(),
            "highest_return": all_returns.max(),
        },
        "learning": {
            "episode": [stretch[-1] + 1 for stretch in stretches],
            "reward": [returns[stretch].mean() for stretch in stretches],
        },
        "episodes": {"episode": episodes, "reward": returns, "steps": steps, "truncated": truncated},
    }
    if progress.recorded:
        record["trials"] = _trial_rows(progress.recorded)
    return record


def _step_rows(episode: int, steps: list[Step]) -> dict[str, np.ndarray]:
    """Return one episode's steps as columns. `observation` has the shape (steps, values)."""
    return {
        "episode": np.full(len(steps), episode),
        "observation": _stack_observations([flat(step.observation)[None] for step in steps]),
        "choice": np.array([step.action for step in steps]),
        "reward": np.array([step.reward for step in steps]),
        "terminated": np.array([step.terminated for step in steps]),
        "truncated": np.array([step.truncated for step in steps]),
    }


def _trial_rows(episodes: list[dict[str, np.ndarray]]) -> Columns:
    """Join the episodes' steps into the rows of `trials`, with a column for each value of an observation."""
    observations = _stack_observations([rows["observation"] for rows in episodes])
    width = observations.shape[1]
    observation_names = ["observation"] if width == 1 else [f"observation_{index}" for index in range(width)]
    step_columns = {
        name: np.concatenate([rows[name] for rows in episodes]) for name in episodes[0] if name != "observation"
    }
    leading_columns = {"trial": np.arange(len(observations)), "episode": step_columns["episode"]}
    return leading_columns | dict(zip(observation_names, observations.T, strict=True)) | step_columns


def _stack_observations(blocks: list[np.ndarray]) -> np.ndarray:
    """Stack blocks of shape (steps, values). Where observations vary in length, as a `Sequence`'s do, pad with NaN."""
    width = max(block.shape[1] for block in blocks)

    def padded(block: np.ndarray) -> np.ndarray:
        missing = width - block.shape[1]
        return np.hstack([block, np.full((len(block), missing), np.nan)]) if missing else block

    return np.concatenate([padded(block) for block in blocks])
