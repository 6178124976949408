"""Checks of your own parts, for your tests. Each raises `wmlab.UserError` if the part breaks its contract.

Every run makes the same checks before it trains. These functions add the few that take longer: they train a tiny
population, and compare a member in it with the same member alone.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from wmlab.core.errors import SettingError
from wmlab.core.objectives import objective_of
from wmlab.core.play import environment_of
from wmlab.core.population import Population
from wmlab.core.protocol import Protocol
from wmlab.core.result import DIVERGED
from wmlab.core.sequences import best_constant_score, verified_sample
from wmlab.models.networks.model import RecurrentModel
from wmlab.models.networks.modules.model import ModuleModel
from wmlab.models.networks.torch_modes import torch_defaults
from wmlab.models.networks.training_config import TrainingConfig
from wmlab.protocols.episodes import Episodes
from wmlab.protocols.generalization import Generalization
from wmlab.protocols.load_probe import LoadProbe
from wmlab.protocols.repeatability import require_repeatable_environment
from wmlab.protocols.rounds import Rounds
from wmlab.tasks.environments.card_sorting import CardSorting
from wmlab.tasks.environments.sentences import SentenceTask
from wmlab.tasks.sequences.orientations import Orientations

_TRIALS = 4000  # on which a task's `chance` is measured
_CHANCE_TOLERANCE = 0.1  # the share by which the measured chance may differ from the stated one,
_ACCURACY_TOLERANCE = 0.01  # with this much more if it is an accuracy
_MEMBER_TOLERANCE = 1e-4  # the share by which a member's results may differ alone and in a population
_BRIEF_TRAINING = TrainingConfig(epochs=2, epoch_size=20, lr=1e-3)


def check_task(task: Any) -> None:
    """Check that a task's trials have the declared shape, depend only on the generator, and bear out its `chance`."""
    _check_as_a_run_does(task, RecurrentModel(), LoadProbe())
    trials = verified_sample(task, np.random.default_rng(0), _TRIALS)
    other_trials = verified_sample(task, np.random.default_rng(1), _TRIALS)
    if np.array_equal(trials.inputs, other_trials.inputs):
        raise SettingError("task", "`sample` gave the same trials from different generators. Draw from `rng`.")
    measured_chance = best_constant_score(trials, task)
    absolute_tolerance = _ACCURACY_TOLERANCE if objective_of(task).classifies else 0
    if not np.isclose(measured_chance, task.chance, rtol=_CHANCE_TOLERANCE, atol=absolute_tolerance):
        raise SettingError(
            "task",
            f"`chance` is {task.chance:.3g}, but the best constant answer scores {measured_chance:.3g}. "
            "Set `chance` to the score of that answer.",
        )


def check_cell(cell: Any) -> None:
    """Check that a cell's step has the right shapes and a gradient, trains without diverging, and mixes no trials."""
    model = RecurrentModel(hidden=6, gating=cell, train=_BRIEF_TRAINING)
    _check_members("gating", Orientations(distractors=4), model, LoadProbe(test_size=20))


def check_module(kind: type, **arguments: Any) -> None:
    """Check that a torch module's class has the right shape, never looks ahead, and depends only on its seed."""
    model = ModuleModel(kind, arguments, _BRIEF_TRAINING)
    _check_members("model", Orientations(distractors=4), model, LoadProbe(test_size=20))


def check_sorter(model: Any) -> None:
    """Check that the model's sorters play card sorting, and that each depends only on its own generator."""
    _check_members("model", CardSorting(), model, Rounds(rounds=3, max_trials=300))


def check_reader(model: Any) -> None:
    """Check that the model's readers answer sentences, and that each depends only on its own generator."""
    _check_members("model", SentenceTask(), model, Generalization(epochs=2, epoch_size=20))


def check_agent(model: Any, task: Any = None) -> None:
    """Check that the model's agents play in the task's environment, or on card sorting, and share nothing."""
    _check_members("model", task or CardSorting(), model, Episodes(episodes=3, max_steps=30))


def check_environment(task: Any) -> None:
    """Check that the environment has discrete actions, passes Gymnasium's own checker, and repeats itself."""
    from gymnasium.utils.env_checker import check_env

    try:
        check_env(environment_of(task).unwrapped, skip_render_check=True)
    except AssertionError as error:
        raise SettingError("task", f"Gymnasium's checker says: {error}") from error
    require_repeatable_environment(task, lambda key: task)


def _check_as_a_run_does(task: Any, model: Any, protocol: Protocol) -> None:
    """Make the checks that every run makes before it trains. A copy stands in for a part that a run would rebuild."""
    protocol.prepare(task, model)
    protocol.require_repeatable(task, model, lambda key: copy.deepcopy(task if key == "task" else model))


@torch_defaults()
def _check_members(key: str, task: Any, model: Any, protocol: Protocol) -> None:
    """Run three members together and the last of them alone, and require the same numbers of it both times.

    Errors blame the job's `key`.
    """
    _check_as_a_run_does(task, model, protocol)
    population = Population(seed=0, members=range(3))
    rows_together = protocol.run(task, model, population).tables["members"]
    rows_alone = protocol.run(task, model, replace(population, members=range(2, 3))).tables["members"]
    if (rows_together["status"] == DIVERGED).any():
        raise SettingError(key, "a member diverged within a few steps. Look for an overflow or a division by zero.")
    columns = rows_together.select_dtypes("number").columns
    numbers_together = rows_together[columns].iloc[-1]
    numbers_alone = rows_alone[columns].iloc[0]
    if not np.allclose(numbers_together, numbers_alone, rtol=_MEMBER_TOLERANCE, equal_nan=True):
        raise SettingError(key, "a member gave other results alone than in a population. Share no state or randomness.")
