"""Move a member's weights from its flat vector into the kernels' padded arrays, and their gradient back."""

import numpy as np

from wmlab.kernels.jit import inline, subroutine
from wmlab.kernels.matmul import multiply
from wmlab.models.networks.fused.workspace import NetworkSpec, PackedWeights, copy_values, source_count

# These are NumPy's truth values, because Numba would compile `_transfer_layer` once for each of Python's.
_PACKS, _UNPACKS = np.True_, np.False_


@subroutine
def pack(spec: NetworkSpec, flat: np.ndarray, weights: PackedWeights) -> None:
    """Copy a member's flat vector of weights into the padded arrays, multiply out any factors, and transpose."""
    hidden = spec.hidden
    preactivation_count = len(spec.blocks) * hidden
    for layer in range(spec.layers):
        _transfer_layer(spec, flat, weights, layer, _PACKS)
        matrix = weights.matrix[layer]
        if spec.rank:
            multiply(matrix, weights.left[layer], weights.right[layer], hidden, spec.rank, preactivation_count, False)
        for term in range(2 if layer else 1):  # No derivative is needed by the task's inputs.
            transposed = weights.transposed[layer, term]
            for column in range(preactivation_count):
                for unit in range(hidden):
                    transposed[column, unit] = matrix[np.uint64(term * hidden + unit), column]

    for unit in range(hidden):
        for output in range(spec.outputs):
            weight = flat[spec.readout_start + unit * spec.outputs + output]
            weights.readout[unit, output] = weight
            weights.readout_transposed[output, unit] = weight
    copy_values(weights.readout_bias, 0, flat, spec.readout_start + hidden * spec.outputs, spec.outputs)


@subroutine
def unpack(spec: NetworkSpec, gradient: PackedWeights, flat: np.ndarray) -> None:
    """Copy a gradient from the padded arrays into a flat vector. The readout's comes from `readout_transposed`."""
    for layer in range(spec.layers):
        _transfer_layer(spec, flat, gradient, layer, _UNPACKS)
    for unit in range(spec.hidden):
        for output in range(spec.outputs):
            flat[spec.readout_start + unit * spec.outputs + output] = gradient.readout_transposed[output, unit]
    copy_values(flat, spec.readout_start + spec.hidden * spec.outputs, gradient.readout_bias, 0, spec.outputs)


@subroutine
def _transfer_layer(spec: NetworkSpec, flat: np.ndarray, packed: PackedWeights, layer: int, packs: np.bool_) -> None:
    """Copy one layer's weights from the flat vector to the padded arrays if `packs` is set, and otherwise back."""
    hidden = spec.hidden
    recurrent_start, input_start, parameters_start = spec.starts[layer, 0], spec.starts[layer, 1], spec.starts[layer, 2]
    recurrent_rows = packed.matrix[layer, :hidden]
    if spec.rank:
        _transfer_rows(flat, recurrent_start, spec.rank, packed.left[layer], 0, spec.rank, packs)
        recurrent_start += hidden * spec.rank
        recurrent_rows = packed.right[layer]
    input_rows = packed.matrix[layer, hidden : source_count(spec, layer)]  # The bias is the last of these.
    stride = spec.gates * hidden
    for block in range(len(spec.blocks)):
        offset = spec.blocks[block, 0] * hidden
        if spec.blocks[block, 1]:
            _transfer_rows(flat, recurrent_start + offset, stride, recurrent_rows, block * hidden, hidden, packs)
        if spec.blocks[block, 2]:
            _transfer_rows(flat, input_start + offset, stride, input_rows, block * hidden, hidden, packs)
    _transfer_rows(flat, parameters_start, hidden, packed.cell_parameters[layer, : spec.parameters], 0, hidden, packs)


@inline
def _transfer_rows(
    flat: np.ndarray, start: int, stride: int, rows: np.ndarray, column: int, count: int, packs: np.bool_
) -> None:
    """Copy `count` numbers of each row, from `column` on, out of or into rows that lie `stride` apart in `flat`."""
    for row in range(len(rows)):
        if packs:
            copy_values(rows[row], column, flat, start + row * stride, count)
        else:
            copy_values(flat, start + row * stride, rows[row], column, count)
