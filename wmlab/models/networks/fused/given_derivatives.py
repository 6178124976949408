"""Two kernels that train on a loss which Python computes between them, such as a user's or an actor-critic's.

`run_batch` gives the outputs, and `descend_from` takes the derivative of the loss by them. A tape holds one shard, so
that memory does not grow with the batch, and `descend_from` therefore runs each shard but the last once more.
"""

import numpy as np

from wmlab.kernels.jit import inline, kernel
from wmlab.models.networks.fused.backward import backward
from wmlab.models.networks.fused.forward import load_states, run_steps, set_initial_states
from wmlab.models.networks.fused.kernels import activity_gain, add_up_shards
from wmlab.models.networks.fused.optimizer import OptimizerRule, descend
from wmlab.models.networks.fused.packing import pack, unpack
from wmlab.models.networks.fused.workspace import NetworkSpec, ShardDisturbance, Workspace, disturbance_at
from wmlab.models.networks.layout import SHARD_ROWS


@kernel
def run_batch(
    spec: NetworkSpec,
    workspace: Workspace,
    flat: np.ndarray,
    inputs: np.ndarray,
    states: np.ndarray,
    disturbance: ShardDisturbance,
    outputs: np.ndarray,
) -> None:
    """Run a batch and fill `outputs`: (sequence, scored step, output). Empty `states` stand for the initial ones."""
    _, scored_steps, output_count = outputs.shape
    pack(spec, flat, workspace.weights)
    for start in range(0, len(inputs), SHARD_ROWS):
        rows = _run_shard(spec, workspace, inputs, states, disturbance, start, scored_steps)
        for row in range(rows):
            for step in range(scored_steps):
                for k in range(output_count):
                    outputs[start + row, step, k] = workspace.deltas.outputs[step, row, k]


@kernel
def descend_from(
    spec: NetworkSpec,
    rule: OptimizerRule,
    workspace: Workspace,
    flat: np.ndarray,
    moments: np.ndarray,
    inputs: np.ndarray,
    states: np.ndarray,
    disturbance: ShardDisturbance,
    derivatives: np.ndarray,
    gradients: np.ndarray,
    lr: float,
    step: int,
) -> None:
    """Backpropagate the `derivatives` of the outputs that `run_batch` has just given, and take an optimiser step.

    `gradients` has a row of scratch space for each shard. Any further row holds a gradient that is to be added.
    """
    _, scored_steps, output_count = derivatives.shape
    gain = activity_gain(spec, rule, inputs, 1.0)
    last_shard = (len(inputs) - 1) // SHARD_ROWS
    for shard in range(last_shard, -1, -1):
        start = shard * SHARD_ROWS
        rows = min(SHARD_ROWS, len(inputs) - start)
        if shard != last_shard:
            _run_shard(spec, workspace, inputs, states, disturbance, start, scored_steps)
        for row in range(rows):
            for scored_step in range(scored_steps):
                for k in range(output_count):
                    workspace.deltas.outputs[scored_step, row, k] = derivatives[start + row, scored_step, k]
        backward(spec, workspace, rows, inputs.shape[1], scored_steps, gain)
        unpack(spec, workspace.deltas.weights, gradients[shard])
    add_up_shards(gradients, len(gradients))
    descend(rule, flat, moments, gradients[0], 1.0, lr, step)


@inline
def _run_shard(
    spec: NetworkSpec,
    workspace: Workspace,
    inputs: np.ndarray,
    states: np.ndarray,
    disturbance: ShardDisturbance,
    start: int,
    scored_steps: int,
) -> int:
    """Run the shard that starts at that sequence onto the tape, and return the number of its sequences."""
    weights, tape, deltas = workspace
    sequences = inputs[start : start + SHARD_ROWS]
    if len(states):
        load_states(spec, tape, states[start : start + SHARD_ROWS])
    else:
        set_initial_states(spec, tape)
    shard_disturbance = disturbance_at(disturbance, 0, start // SHARD_ROWS)
    run_steps(spec, weights, tape, sequences, shard_disturbance, deltas.outputs, scored_steps)
    return len(sequences)
