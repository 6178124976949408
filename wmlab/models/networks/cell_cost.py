"""Rough upper bounds on the work and the memory that one recurrent network takes."""

from wmlab.core.protocol import Cost
from wmlab.core.sequences import Shape
from wmlab.models.networks.layout import SHARD_ROWS, Layout
from wmlab.models.networks.training_config import TrainingConfig

_FLOPS_PER_WEIGHT = 2  # A step forward has one multiply-add for each weight.
_FLOPS_PER_UNIT = 250  # A unit's step through the cell takes about as long as this much matrix work.
_PASSES_PER_TRAINING_STEP = 3  # The backward pass costs twice as much as the forward pass.
_TORCH_SLOWDOWN = 6  # The torch backend takes this many times as long as the fused one.

_FLOAT_BYTES = 4
_TAPED_VALUES_PER_UNIT = 8  # The backward pass needs this many values of each unit and step.
_PADDING_UNITS = 8  # Rows of units are padded to whole vectors.
_BYTES_PER_INPUT_VALUE = 16  # A batch's inputs exist in several copies.
_BLOCK_BYTES = 4e6  # This allows for a block of training trials, however small the batch is.
_WORKING_BYTES_PER_WEIGHT = 40  # This covers the weights, the optimiser's moments, and copies of them.
_WORKING_BYTES_PER_EPOCH = 160  # This and the next are for the learning curves.
_RESULT_BYTES_PER_EPOCH = 48
_WEIGHT_COPIES_PER_THREAD = 6  # A thread's workspace holds packed weights, their transposes and their gradients.
_TORCH_TAPES = 3  # Autograd keeps this many times as much as the fused backend's tape.
_TORCH_BYTES_PER_UNIT = 32_000


def flops_of_member(
    layout: Layout, train: TrainingConfig, shape: Shape, tested_steps: int, updates: int | None
) -> float:
    """Return the work of training one member and then testing it on `tested_steps` steps, on the fused backend.

    The member is trained as configured, or online for that many `updates`, each of which counts as one shard.
    """
    if updates is None:
        trained_sequences = train.epochs * train.sequences_per_epoch(shape)
        if train.needs_validation:
            tested_steps += train.epochs * train.validation_size * shape.steps
    else:
        trained_sequences = updates * SHARD_ROWS
    flops_per_step = _FLOPS_PER_WEIGHT * layout.dense_size + _FLOPS_PER_UNIT * layout.units
    return flops_per_step * (_PASSES_PER_TRAINING_STEP * trained_sequences * shape.steps + tested_steps)


def fused_cost(layout: Layout, train: TrainingConfig, shape: Shape, flops: float) -> Cost:
    """Return the cost on the fused backend, where the tape and the trials belong to a thread."""
    batch_size = _batch_size(train, shape)
    gradient_bytes = _FLOAT_BYTES * (
        _WEIGHT_COPIES_PER_THREAD * layout.dense_size + layout.size * batch_size / SHARD_ROWS
    )
    return Cost(
        member_bytes=_working_bytes(layout, train),
        thread_bytes=SHARD_ROWS * _tape_bytes(layout, shape) + _trial_bytes(batch_size, shape) + gradient_bytes,
        flops=flops,
        result_bytes=_result_bytes(layout, train),
        least_share=train.least_share,
    )


def torch_cost(layout: Layout, train: TrainingConfig, shape: Shape, flops: float, device_bytes: int) -> Cost:
    """Return the cost on the torch backend, where each member holds a whole batch's tape and trials."""
    batch_size = _batch_size(train, shape)
    member_bytes = (
        _working_bytes(layout, train)
        + _TORCH_TAPES * batch_size * _tape_bytes(layout, shape)
        + _trial_bytes(batch_size, shape)
        + _TORCH_BYTES_PER_UNIT * layout.units
        + _TORCH_TAPES * _FLOAT_BYTES * max(layout.dense_size - layout.size, 0)  # Any factors are multiplied out.
    )
    return Cost(
        member_bytes=member_bytes,
        thread_bytes=0,
        flops=_TORCH_SLOWDOWN * flops,
        result_bytes=_result_bytes(layout, train),
        device_bytes=device_bytes,
        least_share=train.least_share,
    )


def _batch_size(train: TrainingConfig, shape: Shape) -> int:
    """Return the number of sequences in a batch, which is never more than an epoch has."""
    return min(train.batch_size, train.sequences_per_epoch(shape))


def _tape_bytes(layout: Layout, shape: Shape) -> int:
    """Return the memory that the backward pass needs for one sequence."""
    padded_units = layout.layers * (layout.hidden + _PADDING_UNITS)
    values_per_step = _TAPED_VALUES_PER_UNIT * padded_units + shape.inputs + shape.outputs
    return _FLOAT_BYTES * shape.steps * values_per_step


def _trial_bytes(batch_size: int, shape: Shape) -> float:
    """Return the memory of the training trials that are held at one time."""
    return _BYTES_PER_INPUT_VALUE * batch_size * shape.steps * shape.inputs + _BLOCK_BYTES


def _working_bytes(layout: Layout, train: TrainingConfig) -> int:
    """Return the memory of one member's weights, optimiser and curves while it trains."""
    return _WORKING_BYTES_PER_WEIGHT * layout.size + _WORKING_BYTES_PER_EPOCH * train.epochs


def _result_bytes(layout: Layout, train: TrainingConfig) -> int:
    """Return the size of one member's final weights and learning curves."""
    return _FLOAT_BYTES * layout.size + _RESULT_BYTES_PER_EPOCH * train.epochs
