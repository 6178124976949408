"""Sources of trials, which find each trial by its position in a random stream, whatever was asked for before."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from wmlab.core.networks import TrainingData, TrialSource
from wmlab.core.population import Population
from wmlab.core.sequences import SequenceTask, Shape, Trials

Sampler = Callable[[np.random.Generator, int], Trials]  # draws that many trials from the generator
SourceMaker = Callable[[Sampler, Population, str], TrialSource]  # `common_trials` or `individual_trials`
Value = TypeVar("Value")
_VALUES_PER_DRAW = 100_000  # trials × steps × inputs
_BYTES_PER_VALUE = 4


def training_trials(
    shape: Shape, population: Population, sampler_of: Callable[[int], Sampler], stream: Sequence[int] = ()
) -> TrialSource:
    """Return a source of endless fresh trials, which differ by member.

    The trials are drawn in blocks whose size depends on the task alone. So how they are asked for, as in batches of
    another size, never changes what they are. Sources that differ in `stream` share no random numbers.
    """
    block_size = _trials_per_draw(shape)
    latest_blocks: dict[int, tuple[int, Trials]] = {}  # by member: the block's first position, and its trials

    def block_at(member: int, block_start: int) -> Trials:
        if member not in latest_blocks or latest_blocks[member][0] != block_start:
            block = sampler_of(member)(population.rng(member, "training", block_start, *stream), block_size)
            latest_blocks[member] = (block_start, block)
        return latest_blocks[member][1]

    def trials(member: int, start: int, count: int) -> Trials:
        stop = start + count
        pieces = [
            block_at(member, block_start)[max(start - block_start, 0) : stop - block_start]
            for block_start in range(start - start % block_size, stop, block_size)
        ]
        return Trials.joined(pieces)

    return trials


def fresh_training_data(task: SequenceTask, population: Population, stream: Sequence[int] = ()) -> TrainingData:
    """Return a task's endless training trials, together with validation trials that all members share."""
    shape = Shape.of(task)
    training = training_trials(shape, population, lambda member: task.sample, stream)
    return TrainingData(shape, training, validation=common_trials(task.sample, population, "validation"))


def training_trial_bytes(shape: Shape) -> int:
    """Return the memory that `training_trials` holds for each member."""
    return _BYTES_PER_VALUE * _trials_per_draw(shape) * shape.steps * (shape.inputs + shape.outputs)


def common_trials(sample: Sampler, population: Population, purpose: str) -> TrialSource:
    """Return a source that gives the same trials to every member, and to every condition with this seed."""
    block_at = cache_latest(lambda start, count: sample(population.shared_rng(purpose, start), count))
    return lambda member, start, count: block_at(start, count)


def individual_trials(sample: Sampler, population: Population, purpose: str) -> TrialSource:
    """Return a source of trials that differ by member. A member has the same in every condition with this seed.

    If members shared their test trials, the luck of that one draw would be in no interval, and a paired test would take
    it for an effect.
    """
    return lambda member, start, count: sample(population.rng(member, purpose, start), count)


def cache_latest(function: Callable[[int, int], Value], size: int = 1) -> Callable[[int, int], Value]:
    """Return the function with a cache of its `size` latest results.

    Unlike a function under `lru_cache`, it can be sent to another process.
    """
    cache: dict[tuple[int, int], Value] = {}

    def cached_function(first: int, second: int) -> Value:
        nonlocal cache
        value = cache.get((first, second))
        if value is None:
            value = function(first, second)
            entries = [*cache.items(), ((first, second), value)]
            cache = dict(entries[-size:])  # replaced whole, as threads share it
        return value

    return cached_function


def _trials_per_draw(shape: Shape) -> int:
    """Return the number of training trials that are drawn at once."""
    return max(1, _VALUES_PER_DRAW // (shape.steps * shape.inputs))
