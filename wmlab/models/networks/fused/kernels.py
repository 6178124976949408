"""The kernels that Python calls. Each works on one member, whose weights are the vector `flat`.

A batch is taken in *shards* of a fixed number of sequences. A kernel gets the `disturbance` of its first shard.
"""

import numpy as np

from wmlab.kernels.jit import inline, kernel
from wmlab.models.networks.fused.backward import backward
from wmlab.models.networks.fused.forward import advance, run_steps, set_initial_states
from wmlab.models.networks.fused.loss import LossSpec, differentiate_loss
from wmlab.models.networks.fused.optimizer import OptimizerRule, descend
from wmlab.models.networks.fused.packing import pack, unpack
from wmlab.models.networks.fused.workspace import NetworkSpec, ShardDisturbance, Workspace, disturbance_at
from wmlab.models.networks.layout import SHARD_ROWS

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]  # Some trials' inputs, targets and weights in the loss.
ShardSums = tuple[np.ndarray, np.ndarray]  # Each shard's gradient, (shard, weight), and its loss, (shard,).


@kernel
def predict(
    spec: NetworkSpec,
    workspace: Workspace,
    flat: np.ndarray,
    inputs: np.ndarray,
    disturbance: ShardDisturbance,
    outputs: np.ndarray,
) -> None:
    """Run the inputs shard by shard, and fill `outputs`: (shard, scored step, sequence in the shard, output)."""
    shards, scored_steps, shard_rows, _ = outputs.shape
    pack(spec, flat, workspace.weights)
    for shard in range(shards):
        sequences = inputs[shard * shard_rows : (shard + 1) * shard_rows]
        shard_disturbance = disturbance_at(disturbance, 0, shard)
        set_initial_states(spec, workspace.tape)
        run_steps(spec, workspace.weights, workspace.tape, sequences, shard_disturbance, outputs[shard], scored_steps)


@kernel
def sum_states(
    spec: NetworkSpec,
    workspace: Workspace,
    flat: np.ndarray,
    inputs: np.ndarray,
    disturbance: ShardDisturbance,
    sums: np.ndarray,
) -> None:
    """Run the inputs, and add every step's states and their squares to `sums`: (2, layer, state, unit)."""
    weights, tape, _ = workspace
    pack(spec, flat, weights)
    for shard in range(_shard_count(len(inputs))):
        sequences = inputs[shard * SHARD_ROWS : (shard + 1) * SHARD_ROWS]
        set_initial_states(spec, tape)
        for t in range(inputs.shape[1]):
            advance(spec, weights, tape, sequences[:, t], disturbance_at(disturbance, 0, shard), t)
            for layer, state, row in np.ndindex(spec.layers, len(spec.initial_states), len(sequences)):
                for unit in range(spec.hidden):
                    value = np.float64(tape.states[layer, state, row, unit])
                    sums[0, layer, state, unit] += value
                    sums[1, layer, state, unit] += value * value


@kernel
def differentiate(
    spec: NetworkSpec,
    loss_spec: LossSpec,
    workspace: Workspace,
    flat: np.ndarray,
    batch: Batch,
    disturbance: ShardDisturbance,
    gain: float,
    gradients: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Write the summed loss of each shard of a batch to `losses`, and its gradient to `gradients`.

    `gain` is the batch's `activity_gain`. The cost on activity enters the gradients, but not the losses.
    """
    inputs, targets, loss_weights = batch
    weights, tape, deltas = workspace
    scored_steps = loss_weights.shape[1]
    pack(spec, flat, weights)
    for shard in range(_shard_count(len(inputs))):
        start = shard * SHARD_ROWS
        stop = min(start + SHARD_ROWS, len(inputs))
        shard_disturbance = disturbance_at(disturbance, 0, shard)
        set_initial_states(spec, tape)
        run_steps(spec, weights, tape, inputs[start:stop], shard_disturbance, deltas.outputs, scored_steps)
        losses[shard] = differentiate_loss(
            loss_spec, deltas.outputs, targets[start:stop], loss_weights[start:stop], tape.outputs
        )
        backward(spec, workspace, stop - start, inputs.shape[1], scored_steps, gain)
        unpack(spec, deltas.weights, gradients[shard])


@inline
def activity_gain(spec: NetworkSpec, rule: OptimizerRule, inputs: np.ndarray, divisor: float) -> float:
    """Return the factor by which an activity h gives the derivative of the cost on activity.

    The cost is on the mean of h² over all sequences, steps and units. The whole gradient is later divided by
    `divisor`, so the factor is multiplied by it here.
    """
    activity_count = len(inputs) * inputs.shape[1] * spec.hidden
    return 2 * rule.activity_cost * divisor / activity_count


@kernel
def total_weight(loss_weights: np.ndarray) -> float:
    """Return what a batch's summed loss is divided by: the sum of its answers' weights, or 1 if none counts."""
    total = 0.0
    for weight in loss_weights.flat:
        total += weight
    return total if total > 0 else 1.0


@inline
def add_up_shards(gradients: np.ndarray, shards: int) -> None:
    """Add up the first `shards` rows in the first. The order is fixed, whichever threads filled them."""
    for shard in range(1, shards):
        for i in range(gradients.shape[1]):
            gradients[0, i] += gradients[shard, i]


@kernel
def update(
    rule: OptimizerRule,
    flat: np.ndarray,
    moments: np.ndarray,
    gradients: np.ndarray,
    losses: np.ndarray,
    divisor: float,
    lr: float,
    step: int,
) -> float:
    """Take one optimiser step on the gradients of a batch's shards, and return the batch's mean loss."""
    add_up_shards(gradients, len(losses))
    descend(rule, flat, moments, gradients[0], divisor, lr, step)
    return losses.sum() / divisor


@kernel
def learn(
    spec: NetworkSpec,
    loss_spec: LossSpec,
    rule: OptimizerRule,
    workspace: Workspace,
    flat: np.ndarray,
    moments: np.ndarray,
    block: Batch,
    disturbance: ShardDisturbance,
    batch_size: int,
    shard_sums: ShardSums,
    rates: np.ndarray,
    steps_taken: int,
    batch_losses: np.ndarray,
) -> None:
    """Take one optimiser step for each batch in a block of trials, and write each mean loss to `batch_losses`.

    `rates` has each batch's learning rate. `shard_sums` is scratch space for one batch.
    """
    inputs, targets, loss_weights = block
    gradients, losses = shard_sums
    for index in range(len(batch_losses)):
        start = index * batch_size
        stop = min(start + batch_size, len(inputs))
        batch = inputs[start:stop], targets[start:stop], loss_weights[start:stop]
        divisor = total_weight(loss_weights[start:stop])
        gain = activity_gain(spec, rule, inputs[start:stop], divisor)
        batch_disturbance = disturbance_at(disturbance, index, 0)
        differentiate(spec, loss_spec, workspace, flat, batch, batch_disturbance, gain, gradients, losses)
        shard_losses = losses[: _shard_count(stop - start)]
        step = steps_taken + index + 1
        batch_losses[index] = update(rule, flat, moments, gradients, shard_losses, divisor, rates[index], step)


@inline
def _shard_count(sequences: int) -> int:
    """Return the number of shards that this many sequences fill, of which the last may be short."""
    return (sequences + SHARD_ROWS - 1) // SHARD_ROWS
