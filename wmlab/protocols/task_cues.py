"""The check that a mixture of levels tells the network which rule holds in each trial."""

import hashlib
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from wmlab.core.authorship import is_built_in
from wmlab.core.errors import SettingError
from wmlab.core.objectives import objective_of
from wmlab.core.sequences import SequenceTask, verified_sample
from wmlab.protocols.levels import Mixture
from wmlab.protocols.probe_levels import TRAIN_ON_KEY, MixedLevels
from wmlab.protocols.repeatability import sample_size

_TRIALS = 500
_MOST_COMPARED_LEVELS = 12  # of one field, spread over all of them
_FEWEST_MATCHES = 20  # with fewer answers to the same inputs, two levels are not judged
# Two levels have different rules if their answers to the same inputs differ by this share of what unrelated answers do.
_LEAST_DISAGREEMENT = 0.25
_REMEDY = "Give the task an input that shows it, or train with task=multi, which adds one."

_TargetsByInputs = dict[bytes, np.ndarray]  # by a digest of all the inputs up to the answer


def require_cued_mixture(task: SequenceTask, train_on: MixedLevels) -> None:
    """Refuse a field whose levels are mixed in training, if they ask for different answers and no input says which.

    A task may name such fields in `uncued_fields`. For a user's task, the trials are compared too.
    """
    declared: dict[str, str] = task.uncued_fields() if hasattr(task, "uncued_fields") else {}
    for name, levels in train_on.items():
        if len(levels) < 2:
            continue
        key = f"{TRAIN_ON_KEY}.{name}"
        if name in declared:
            raise SettingError(key, f"mixes different tasks, and no input says which one a trial is. {declared[name]}")
        if is_built_in(task):
            continue
        first_levels = {other_name: values[:1] for other_name, values in train_on.items()}
        mixture = Mixture.of(task, key, first_levels | {name: _spread_out(list(levels))})
        for first, second in _levels_with_different_rules(mixture, name):
            raise SettingError(
                key,
                f"task.{name}={first} and task.{name}={second} ask for different answers to the same inputs, and no "
                f"input says which one a trial is. {_REMEDY}",
            )


def _spread_out(levels: list[Any]) -> list[Any]:
    """Return all the levels, or if they are too many to compare, an even choice of them."""
    places = np.linspace(0, len(levels) - 1, min(len(levels), _MOST_COMPARED_LEVELS)).round()
    return [levels[int(place)] for place in places]


def _levels_with_different_rules(mixture: Mixture, name: str) -> Iterator[tuple[Any, Any]]:
    """Yield each pair of the field's levels whose answers to the same inputs disagree."""
    count = sample_size(mixture, _TRIALS)
    answers = {
        levels[name]: _targets_by_inputs(task, count)
        for task, levels in zip(mixture.tasks, mixture.levels, strict=True)
    }
    for first, second in combinations(answers, 2):
        shared_inputs = [inputs for inputs in answers[first] if inputs in answers[second]]
        if len(shared_inputs) < min(_FEWEST_MATCHES, len(answers[first]), len(answers[second])) or not shared_inputs:
            continue
        first_targets, second_targets = (
            np.array([answers[level][inputs] for inputs in shared_inputs]) for level in (first, second)
        )
        if _disagree(first_targets, second_targets):
            yield first, second


def _targets_by_inputs(task: SequenceTask, count: int) -> _TargetsByInputs:
    """Draw trials from a fixed seed, and return the mean target after each run of inputs that ends in an answer.

    A class is a one-hot target. Levels that draw alike meet the same inputs, and so do tasks with few possible inputs.
    """
    trials = verified_sample(task, np.random.default_rng(0), count)
    classifies = objective_of(task).classifies
    unscored_steps = task.steps - trials.scored_steps
    seen: dict[bytes, list[np.ndarray]] = {}
    for inputs, targets, mask in zip(trials.inputs, trials.targets, trials.mask, strict=True):
        digest = hashlib.sha256()
        digested_steps = 0
        for scored_step in np.flatnonzero(mask).tolist():
            stop = unscored_steps + scored_step + 1
            digest.update(inputs[digested_steps:stop].tobytes())
            digested_steps = stop
            target = np.arange(task.outputs) == targets[scored_step, 0] if classifies else targets[scored_step]
            seen.setdefault(digest.digest(), []).append(target)
    return {inputs: targets[0] if len(targets) == 1 else np.mean(targets, axis=0) for inputs, targets in seen.items()}


def _disagree(first: np.ndarray, second: np.ndarray) -> bool:
    """Say whether two levels' targets for the same inputs, (answer, value), differ nearly as unrelated ones would."""
    first, second = first.astype(float), second.astype(float)
    matched_gap = np.square(first - second).mean(axis=0).sum()
    unrelated_gap = (first.var(axis=0) + second.var(axis=0) + np.square(first.mean(axis=0) - second.mean(axis=0))).sum()
    return bool(matched_gap > _LEAST_DISAGREEMENT * unrelated_gap)
