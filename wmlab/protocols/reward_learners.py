"""Agents on a sequence task of decisions: they learn from reward alone, and are then tested as networks are."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from wmlab.core.agents import Agent, StatesItsCost, TrainedByReward, kernel_of, python_cost
from wmlab.core.description import EXPERIENCE, Curve, Description, Measure
from wmlab.core.errors import Diverged
from wmlab.core.networks import TEST, NoiseAddress, Training, TrainingData, TrialSource
from wmlab.core.play import Play, environment_of
from wmlab.core.population import Population
from wmlab.core.protocol import Cost
from wmlab.core.python_work import map_in_python
from wmlab.core.result import DIVERGED, OK, Record, Result
from wmlab.core.sequences import Shape, Trials
from wmlab.protocols.agent_runs import result_of_agents, run_agent, steps_in_python
from wmlab.protocols.member_runs import MemberRun, run_members
from wmlab.protocols.practice import BatchPractice, describe_experience, unused_in_training_by_reward
from wmlab.protocols.repeatability import rehearsal_rng
from wmlab.tasks.batch_forms import scripts_of_symbols
from wmlab.tasks.environments.scripted_batch import ScriptedBatch, Scripts
from wmlab.tasks.sequences.decisions import SymbolTrials

_CURVE_POINTS = 50
_TRIALS_PER_STRETCH = 500  # an agent plays at most this many between checks for Ctrl-C
_LEAST_PROBABILITY = 1e-9  # keeps the cross-entropy of a sure and wrong answer finite
_DESCRIPTION = Description(
    measures=(
        Measure("training_errors", "Proportion of errors over all of training", "share", "lower"),
        Measure("accuracy", "Accuracy", "share", "higher", chance="chance", reference="chance", table="learning"),
    ),
    figures=(Curve("learning", "episode", "accuracy", "Learning from reward", name="reward_learning"),),
    facts=(EXPERIENCE,),
)


def describe_learning(model: Any) -> Description:
    """Describe what training by reward adds to the tables. A network describes its own learning curve."""
    return describe_experience("steps") if isinstance(model, TrainedByReward) else _DESCRIPTION


def unused_keys(model: Any) -> dict[str, str]:
    """Return the keys that have no effect on the way in which this model learns, each with the reason."""
    return unused_in_training_by_reward("protocol.episodes") if isinstance(model, TrainedByReward) else {}


@dataclass(frozen=True)
class RewardLearners:
    """A model of agents, made `Trainable` on the trials of a task of decisions."""

    model: Any
    task: Any
    episodes: int  # the number of trials that each member learns from, unless it is a network

    def cost(self, shape: Shape, tested_steps: int = 0) -> Cost:
        """Return the cost of one member's training and tests. Refuse a task and a model that do not fit."""
        steps = self.episodes * shape.steps + tested_steps
        if isinstance(self.model, StatesItsCost):
            environment_of(self.task)  # refuses a task that no agent can take
            return self.model.agent_cost(self.task, steps)
        Play.of_member(self.task, self.model, rehearsal_rng)  # refuses that too, and a model that does not fit
        return python_cost(steps)

    def fit(self, data: TrainingData, population: Population) -> Training:
        """Let every member learn from the rewards of its own trials."""
        train = self._train_network if isinstance(self.model, TrainedByReward) else self._train_member
        train_member = partial(train, data, population)
        run_member = partial(run_agent, run_member=train_member, row_if_diverged={"training_errors": np.nan})
        in_python = steps_in_python(self.task, self.model, "play_trials")
        finished = run_members(population, run_member, in_python)
        result = result_of_agents(population, finished)
        agents = TrainedAgents(population, [member.agent for member in finished], self.task, result, in_python)
        diverged = (result.tables["members"]["status"] == DIVERGED).to_numpy()
        return Training(agents, [{}] * len(population), diverged, {})

    def _train_network(self, data: TrainingData, population: Population, run: MemberRun) -> tuple[Agent, Record]:
        """Train one member's network on batches of its trials, and return it and its rows."""

        def start() -> BatchPractice:
            play = Play.of_member(self.task, self.model, partial(population.rng, run.member))
            scripts = _TrainingScripts(data.train, run.member, play.actions)
            batch = ScriptedBatch(scripts.draw, self.model.train.batch_size, self.task.inputs)
            return BatchPractice(play, batch, self.model.train.epochs)

        practice = run.restore_or_start(start)
        practice.complete(run, population)
        return practice.play.agent, {"members": {"status": OK}}

    def _train_member(self, data: TrainingData, population: Population, run: MemberRun) -> tuple[Agent, Record]:
        """Play one member's remaining training trials, and return its agent and its rows."""
        point_edges = np.unique(np.linspace(0, self.episodes, _CURVE_POINTS + 1).astype(int)).tolist()
        points = len(point_edges) - 1

        def start() -> _TrainingProgress:
            play = Play.of_member(self.task, self.model, partial(population.rng, run.member))
            return _TrainingProgress(play, wrong=np.zeros(points), due=np.zeros(points))

        progress = run.restore_or_start(start)
        for point, first_trial, count in _stretches(point_edges)[progress.stretches_done :]:
            run.pause(progress, first_trial / self.episodes)
            trials = SymbolTrials.of(data.train(run.member, first_trial, count))
            actions, _ = _play_trials(progress.play, trials, learns=True)
            progress.wrong[point] += (actions != trials.answers)[trials.due].sum()
            progress.due[point] += trials.due.sum()
            progress.steps += int((trials.symbols >= 0).sum())
            progress.stretches_done += 1
        training_errors = progress.wrong.sum() / progress.due.sum()
        members_row = {"status": OK, "training_errors": training_errors, EXPERIENCE: progress.steps}
        learning_rows = {"episode": point_edges[1:], "accuracy": 1 - progress.wrong / progress.due}
        return progress.play.agent, {"members": members_row, "learning": learning_rows}


@dataclass
class _TrainingProgress:
    """The state of one member's training, as a checkpoint saves it."""

    play: Play
    wrong: np.ndarray  # the number of wrong decisions, for each point of the learning curve
    due: np.ndarray  # the number of decisions that were due, for each point
    stretches_done: int = 0
    steps: int = 0


@dataclass
class _TrainingScripts:
    """A member's training trials in their order, as the scripts of episodes with that many `answers`."""

    source: TrialSource
    member: int
    answers: int
    drawn: int = 0

    def draw(self, count: int) -> Scripts:
        """Return the next `count` trials."""
        trials = self.source(self.member, self.drawn, count)
        self.drawn += count
        return scripts_of_symbols(SymbolTrials.of(trials), self.answers)


@dataclass(frozen=True)
class TrainedAgents:
    """The `Learners` that a population of agents becomes by training.

    The outputs are log probabilities, so each agent is tested on its likeliest answer, as a network is.
    """

    population: Population
    agents: list[Any]  # None for a member that diverged in training
    task: Any
    result: Result  # the tables and weights from their training
    in_python: bool  # whether they are played step by step

    @property
    def parameter_count(self) -> float:
        """The number of weights that one agent has, or NaN if the agents give none."""
        return sum(by_member[0].size for by_member in self.result.weights.values()) or np.nan

    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Return each row's log probabilities at every step of its trials, or NaN if its agent has diverged."""
        population = self.population
        purpose, position = stream
        tests = []
        for row, trials_of_row in zip(rows, trials, strict=True):
            rng = population.rng(population.members[row], f"{purpose} actions", position)
            tests.append((self.agents[row], SymbolTrials.of(trials_of_row), rng))
        map_tests = partial(map_in_python, population) if self.in_python else population.map
        tested = map_tests(partial(_test_agent, self.task), tests)
        for row, (agent, _) in zip(rows, tested, strict=True):
            self.agents[row] = agent  # a test may change an agent, and a worker has only a copy of it
        return [log_probabilities for _, log_probabilities in tested]

    def weights(self) -> dict[str, np.ndarray]:
        """Return the agents' weights, stacked over members."""
        return self.result.weights

    def add_training_tables(self, test_result: Result) -> Result:
        """Return the test's result with the tables from training, including what the agents recorded of themselves.

        A column or a table whose name the test has taken gets the prefix `model_`. The exception is `learning`, for
        which the test has no rows.
        """
        test_rows = test_result.tables["members"]
        training_rows = self.result.tables["members"].drop(columns=["member", "status"])
        training_rows = training_rows.rename(columns={name: f"model_{name}" for name in test_rows})
        tables = {}
        for name, table in self.result.tables.items():
            if name != "members":
                is_taken = name in test_result.tables and name != "learning"
                tables[f"model_{name}" if is_taken else name] = table
        tables["members"] = test_rows.drop(columns="epochs").join(training_rows)
        return test_result.with_tables(tables)


def _test_agent(task: Any, test: tuple[Any, SymbolTrials, np.random.Generator]) -> tuple[Any, np.ndarray]:
    """Let an agent play trials without learning, with a generator for its actions.

    Return the agent, and its log probabilities with the shape (trials, steps, actions).
    """
    agent, trials, rng = test
    if agent is not None:
        play = Play(environment_of(task), agent, rng)
        with suppress(Diverged), np.errstate(all="ignore"):
            _, probabilities = _play_trials(play, trials, learns=False)
            return agent, np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
    return agent, np.full((*trials.symbols.shape, task.outputs), np.nan)


def _stretches(point_edges: list[int]) -> list[tuple[int, int, int]]:
    """Cut training into stretches that each lie within one point of the learning curve.

    Return the point, the first trial and the number of trials of each stretch.
    """
    return [
        (point, first_trial, min(_TRIALS_PER_STRETCH, stop - first_trial))
        for point, (start, stop) in enumerate(pairwise(point_edges))
        for first_trial in range(start, stop, _TRIALS_PER_STRETCH)
    ]


def _play_trials(play: Play, trials: SymbolTrials, learns: bool) -> tuple[np.ndarray, np.ndarray]:
    """Play these trials. Return the action at each step of each, and the probabilities that it was drawn from."""
    actions = np.zeros(trials.symbols.shape, np.int64)
    probabilities = np.zeros((*actions.shape, play.actions))
    if kernel := kernel_of(play.agent, "play_trials"):
        kernel(trials, play.action_rng, learns, actions, probabilities)
        return actions, probabilities
    for row, (symbols, answers, due) in enumerate(zip(*trials, strict=True)):
        is_shown = symbols >= 0  # a shorter trial is padded with negative symbols
        trial = [symbols[is_shown], answers[is_shown], due[is_shown]]
        for t, (step, step_probabilities) in enumerate(play.episode(learns=learns, options={"trial": trial})):
            actions[row, t] = step.action
            probabilities[row, t] = step_probabilities
    return actions, probabilities
