"""Compiled backpropagation through time."""

import numpy as np

from wmlab.kernels.jit import inline, subroutine
from wmlab.kernels.matmul import multiply
from wmlab.kernels.native import call
from wmlab.kernels.simd import LANES, fma, load, splat, total
from wmlab.models.networks.fused.workspace import (
    INPUT,
    RECURRENT,
    NetworkSpec,
    PackedWeights,
    Workspace,
    clear,
    source_count,
)
from wmlab.models.networks.layout import SHARD_ROWS


@subroutine
def backward(
    spec: NetworkSpec, workspace: Workspace, rows: int, steps: int, scored_steps: int, activity_gain: float
) -> None:
    """Backpropagate `deltas.outputs` along the tape of `rows` sequences, and write the gradient to `deltas.weights`.

    `activity_gain`·h would be the derivative of a cost on the activity h if there were one layer. Below, `ds`, `da`
    and `dy` are the derivatives of the loss by the states, the pre-activations and the outputs.
    """
    weights, tape, deltas = workspace
    gradient = deltas.weights
    ds = tape.states
    top = spec.layers - 1
    preactivation_count = len(spec.blocks) * spec.hidden
    window = deltas.preactivations.shape[1]  # One product gives a matrix's gradient for this many steps.
    first_scored_step = steps - scored_steps
    gain = np.float32(activity_gain / spec.layers)
    _clear_for_backward(spec, workspace, rows, steps)
    for t in range(steps - 1, -1, -1):
        if t >= first_scored_step:
            dy = deltas.outputs[t - first_scored_step]
            multiply(ds[top, spec.read_out], dy, weights.readout_transposed, rows, spec.outputs, spec.hidden, True)
            multiply(
                gradient.readout_transposed, dy.T, tape.read_out[top, t + 1], spec.outputs, rows, spec.hidden, True
            )
            _add_rows(gradient.readout_bias, dy, rows)
        for layer in range(top, -1, -1):
            if gain:
                _add_multiple(spec, ds[layer, spec.penalised], gain, tape.penalised[layer, t + 1], rows)
            da = deltas.preactivations[layer, t % window]
            cell_arrays = (
                da,
                ds[layer],
                tape.saved[layer, t],
                weights.cell_parameters[layer],
                spec.constants,
                gradient.cell_parameters[layer],
            )
            call(spec.step_back, rows, cell_arrays)
            transposed = weights.transposed[layer]
            multiply(ds[layer, spec.fed_back], da, transposed[RECURRENT], rows, preactivation_count, spec.hidden, True)
            if layer:
                below = ds[layer - 1, spec.read_out]
                multiply(below, da, transposed[INPUT], rows, preactivation_count, spec.hidden, True)
            if t % window == 0:
                _add_matrix_gradient(spec, workspace, layer, t, steps)
    if spec.rank:
        _differentiate_factors(spec, weights, gradient)


@inline
def _add_matrix_gradient(spec: NetworkSpec, workspace: Workspace, layer: int, t: int, steps: int) -> None:
    """Add the gradient of a layer's matrix over the window of steps that starts at `t`."""
    _, tape, deltas = workspace
    window = deltas.preactivations.shape[1]
    sources = tape.source_rows[layer, t * SHARD_ROWS :].T
    da = deltas.preactivation_rows[layer]
    depth = min(window, steps - t) * SHARD_ROWS
    columns = len(spec.blocks) * spec.hidden
    accumulate = t + window < steps  # The first product overwrites the gradient of the shard before.
    multiply(deltas.weights.matrix[layer], sources, da, source_count(spec, layer), depth, columns, accumulate)


@subroutine
def _differentiate_factors(spec: NetworkSpec, weights: PackedWeights, gradient: PackedWeights) -> None:
    """Turn the gradient dR of the recurrent weights R = left·right into leftᵀ·dR for right, and dR·rightᵀ for left."""
    columns = len(spec.blocks) * spec.hidden
    for layer in range(spec.layers):
        matrix_gradient = gradient.matrix[layer]
        multiply(gradient.right[layer], weights.left[layer].T, matrix_gradient, spec.rank, spec.hidden, columns, False)
        for unit in range(spec.hidden):
            for k in range(spec.rank):
                gradient.left[layer, unit, k] = _dot(matrix_gradient[unit], weights.right[layer, k])


@inline
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    """Return the dot product of two rows that are padded with zeros to whole vectors."""
    sums = splat(0.0)
    for i in range(0, len(first), LANES):
        sums = fma(load(first, i), load(second, i), sums)
    return total(sums)


@inline
def _clear_for_backward(spec: NetworkSpec, workspace: Workspace, rows: int, steps: int) -> None:
    """Zero the derivatives that the backward pass adds to, and the rows that a short shard leaves unused.

    With zeros in those rows, the product for the matrix's gradient can run over whole slots.
    """
    _, tape, deltas = workspace
    for layer in range(spec.layers):
        for unused_row in range(rows, SHARD_ROWS):
            for t in range(steps):
                clear(tape.sources[layer, t, unused_row])
            for slot in range(deltas.preactivations.shape[1]):
                clear(deltas.preactivations[layer, slot, unused_row])
    clear(tape.states)
    clear(deltas.weights.readout_transposed)
    clear(deltas.weights.readout_bias)
    clear(deltas.weights.cell_parameters)


@inline
def _add_multiple(spec: NetworkSpec, target: np.ndarray, gain: np.float32, activity: np.ndarray, rows: int) -> None:
    """Add `gain * activity` to the first rows of `target`. Both are (sequence, unit)."""
    for row in range(rows):
        for unit in range(spec.hidden):
            target[row, unit] += gain * activity[row, unit]


@inline
def _add_rows(sums: np.ndarray, matrix: np.ndarray, rows: int) -> None:
    """Add each of the first `rows` rows of a matrix to `sums`."""
    for row in range(rows):
        for k in range(len(sums)):
            sums[k] += matrix[row, k]
