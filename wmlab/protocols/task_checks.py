"""Checks, made before any training, for faults of a task that would otherwise be blamed on the networks."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from wmlab.core.authorship import is_built_in
from wmlab.core.errors import SettingError
from wmlab.core.networks import TEST, NoiseAddress
from wmlab.core.objectives import LossAlone, Objective
from wmlab.core.population import Population
from wmlab.core.scoring import Scores
from wmlab.core.sequences import (
    ScoresItsAnswers,
    SequenceTask,
    Shape,
    Tabulates,
    Trials,
    best_constant_score,
    verified_sample,
)
from wmlab.protocols.levels import Mixture
from wmlab.protocols.loss_checks import ENOUGH_ANSWERS, require_sound_loss
from wmlab.protocols.repeatability import sample_size
from wmlab.protocols.test_set import Tables, TestSet

MOST_TRIAL_VALUES = 10**7  # steps × inputs
_TRIALS_OF_USERS_TASK = 2000
_TRIALS_OF_BUILT_IN_TASK = 20  # fewer, as its `chance` and its scoring are not checked
_SCORED_TRIALS = 100
_GROSS_ERROR = 4  # if `chance` is off by this factor, a constant answer would count as learned


def require_testable(variant: SequenceTask, trained: SequenceTask, key: str) -> None:
    """Refuse a variant of a task unless a network that was made for `trained` can be tested on it.

    Errors blame the job's `key`, which is `task` if the variant is the task itself.
    """
    shape = Shape.of(variant)
    trained_shape = Shape.of(trained)
    trained_shape.check()
    if shape._replace(steps=trained_shape.steps) != trained_shape:
        raise SettingError(
            key, "changes the task's inputs or outputs, so a trained network cannot take it. Sweep that field instead."
        )
    if shape.steps * shape.inputs > MOST_TRIAL_VALUES:
        size = f"{shape.steps:,} steps of {shape.inputs} inputs"
        raise SettingError(key, f"{size} pass the limit of {MOST_TRIAL_VALUES:,} values. Make the trials shorter.")
    chance = variant.chance
    if not _is_valid_chance(chance, shape.objective, is_a_level=key != "task"):
        wanted = shape.objective.chance_words
        raise SettingError(key, f"in {type(variant).__name__}, `chance` must be {wanted}, but is {chance!r}.")
    if not is_built_in(variant):  # a user's task is tried out at every level
        verified_sample(variant, np.random.default_rng(0), 2)


def require_sound_task(mixture: Mixture) -> tuple[float, int]:
    """Refuse a task unless its trials are finite, roughly bear out its `chance`, and can be scored.

    Return the mean number of answers in a trial and the number of labels, which give the size of the table `trials`.
    """
    task = mixture.tasks[0]
    is_users_task = not is_built_in(task)
    wanted_trials = _TRIALS_OF_USERS_TASK if is_users_task else _TRIALS_OF_BUILT_IN_TASK
    count = sample_size(mixture, wanted_trials, MOST_TRIAL_VALUES)
    trials = mixture.sample(np.random.default_rng(0), count)
    require_sound_loss(mixture.tasks, trials)
    if is_users_task and count >= ENOUGH_ANSWERS:
        _require_plausible_chance(mixture, trials)
    if is_users_task and isinstance(task, ScoresItsAnswers | Tabulates):
        score_random_answers(trials[:_SCORED_TRIALS], mixture, task)
    return trials.mask.sum() / count, len(trials.labels)


def score_random_answers(trials: Trials, scorer: Any, task: Any) -> tuple[Scores, Tables]:
    """Have a task score and tabulate random answers to these trials. `scorer` is the task, or a mixture of it."""

    def source(member: int, start: int, count: int) -> Trials:
        return trials[start : start + count]

    shape = Shape.of(scorer)
    return TestSet(shape, source, len(trials), scorer, task, record_trials=False).run(_Guessers(shape.outputs))


def _is_valid_chance(chance: Any, objective: Objective, is_a_level: bool) -> bool:
    """Say whether `chance` leaves a network something to learn.

    One level of a task, unlike the task itself, may be so easy or hard that its chance is exactly 0 or 1.
    """
    if not isinstance(chance, Real):
        return False
    lowest, highest = objective.chance_range()
    return lowest < float(chance) < highest or (is_a_level and chance in (0, 1))


def _require_plausible_chance(mixture: Mixture, trials: Trials) -> None:
    """Refuse a task that asks for no answers, or whose `chance` is far from the score of the best constant answer."""
    task_name = type(mixture.tasks[0]).__name__
    if not trials.mask.any():
        raise SettingError(
            "task", f"in {task_name}, `mask` is never true, so no answer is ever due. Set it where an answer is scored."
        )
    if not trials.loss_weights().any():
        raise SettingError("task", f"in {task_name}, `weights` is 0 for every answer, so nothing would be learned.")
    if trials.mask.sum() < ENOUGH_ANSWERS or isinstance(mixture.objective, LossAlone):
        return
    measured_score = best_constant_score(trials, mixture)
    stated_score = mixture.chance
    measured_error = mixture.objective.as_error(measured_score)
    stated_error = mixture.objective.as_error(stated_score)
    # The levels of a mixture may differ in their means, which no network has to guess.
    is_understated = len(mixture.tasks) == 1 and measured_error > _GROSS_ERROR * stated_error
    is_overstated = stated_error > _GROSS_ERROR * measured_error
    if is_understated or is_overstated:
        raise SettingError(
            "task",
            f"in {task_name}, `chance` is {stated_score:.3g}, but the best constant answer scores "
            f"{measured_score:.3g}. Set `chance` to the score of that answer.",
        )


class _Guessers(NamedTuple):
    """`Answerers` that answer at random, so that a task's own scoring is tried before any training."""

    outputs: int
    population: Population = Population(0, range(2))

    def predict(self, rows: Sequence[int], trials: Sequence[Trials], stream: NoiseAddress = TEST) -> list[np.ndarray]:
        """Return uniform random outputs for each row's trials."""
        return [
            self.population.rng(place, "guess").random((*row_trials.mask.shape, self.outputs))
            for place, row_trials in enumerate(trials)
        ]
