"""Checks of your own tasks and models, for use in your tests.

Each function returns nothing if all is well, and otherwise raises a `wmlab.UserError` that says what to mend. Every
sweep makes most of these checks before it trains. The functions here add the slower ones. For a model, they train three
members briefly, and check that a member gets the same results alone as it does beside the others.

Example:
    >>> import wmlab
    >>> class RecallFirst:
    ...     steps, inputs, outputs, objective = 5, 1, 1, "mse"
    ...     chance = 0.5  # wrong: always responding 0.5 has a mean squared error of 1/12
    ...
    ...     def sample(self, rng, n):
    ...         values = rng.random((n, self.steps, self.inputs))
    ...         return wmlab.Trials(values, targets=values[:, 0, 0])
    >>> try:
    ...     wmlab.testing.check_task(RecallFirst())
    ... except wmlab.UserError as error:
    ...     print(str(error).split(",")[0])
    task: `chance` is 0.5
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

__all__ = [
    "check_agent",
    "check_cell",
    "check_environment",
    "check_module",
    "check_reader",
    "check_sorter",
    "check_task",
]

_TRIALS = 4000  # on which a task's `chance` is measured
_CHANCE_TOLERANCE = 0.1  # the share by which the measured chance may differ from the stated one,
_ACCURACY_TOLERANCE = 0.01  # with this much more if it is an accuracy
_MEMBER_TOLERANCE = 1e-4  # the share by which a member's results may differ alone and in a population
_BRIEF_TRAINING = TrainingConfig(epochs=2, epoch_size=20, lr=1e-3)


def check_task(task: Any) -> None:
    """Check that a task's trials have the declared shape, draw only from `rng`, and agree with the task's `chance`.

    Args:
        task: A task whose method `sample` draws trials for a network.
    """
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
    """Check that a cell has the right shapes and a gradient, does not diverge, and treats each trial separately.

    Args:
        cell: A recurrent cell, as you would pass it to `wmlab.run` as `gating`.
    """
    model = RecurrentModel(hidden=6, gating=cell, train=_BRIEF_TRAINING)
    _check_members("gating", Orientations(distractors=4), model, LoadProbe(test_size=20))


def check_module(kind: type, **arguments: Any) -> None:
    """Check that a torch module has the right shapes, never looks at later steps, and depends only on its seed.

    Args:
        kind: The module's class, which is called as `kind(inputs, outputs, **arguments)`.
        arguments: Further arguments of the class.
    """
    model = ModuleModel(kind, arguments, _BRIEF_TRAINING)
    _check_members("model", Orientations(distractors=4), model, LoadProbe(test_size=20))


def check_sorter(model: Any) -> None:
    """Check that a model can play card sorting, and that each member depends only on its own random generator.

    Args:
        model: A model with the method `sorter(task, rng)`, for `task=wcst`.
    """
    _check_members("model", CardSorting(), model, Rounds(rounds=3, max_trials=300))


def check_reader(model: Any) -> None:
    """Check that a model can do the sentence task, and that each member depends only on its own random generator.

    Args:
        model: A model with the method `reader(task, rng)`, for `task=sentence`.
    """
    _check_members("model", SentenceTask(), model, Generalization(epochs=2, epoch_size=20))


def check_agent(model: Any, task: Any = None) -> None:
    """Check that a model's agents can play in an environment, and that they share no state with each other.

    Args:
        model: A model with the method `agent(environment, rng)`.
        task: The task whose environment they play in. The default is card sorting.
    """
    _check_members("model", task or CardSorting(), model, Episodes(episodes=3, max_steps=30))


def check_environment(task: Any) -> None:
    """Check that an environment has discrete actions, passes Gymnasium's checker, and is determined by its seed.

    Args:
        task: A Gymnasium environment, or a task that makes one, as you would pass it to `wmlab.run`.
    """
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
