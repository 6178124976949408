"""The sizes that the kernels are told, and the scratch arrays that one thread gives them.

The *sources* of a layer's step are the vector [h, x, 1]: the state that is fed back, the input, and a 1 for the bias.
One product of the sources with one matrix gives the pre-activations of all the gates. The input x of a further layer
is the read-out state of the layer below.
"""

from math import ceil
from typing import NamedTuple, Self

import numpy as np

from wmlab.kernels.jit import inline
from wmlab.kernels.simd import LANES, aligned_zeros, load, padded, store
from wmlab.models.networks.fused.compiler import Strides, compile_cell
from wmlab.models.networks.fused.tracing import Trace
from wmlab.models.networks.layout import CELL_PREFIX, SHARD_ROWS, Layout, by_layer
from wmlab.models.networks.wiring import Wiring

_STEPS_PER_GRADIENT_PRODUCT = 10  # One matrix product gives the weight gradient of this many steps of a shard.
_CLASHING_STRIDE = 128  # Rows with a multiple of this many floats (512 bytes) compete for the same few cache sets.
_FLOATS_PER_CACHE_LINE = 16
_SPARE_DRAWS = ceil(LANES / SHARD_ROWS)  # These leave room to read the last row of draws by whole vectors.
RECURRENT, INPUT = 0, 1  # These index the two terms of a pre-activation, R h and W x.


class NetworkSpec(NamedTuple):
    """What the kernels need to know of a network: its sizes and its compiled cell."""

    inputs: int
    hidden: int
    outputs: int
    layers: int
    rank: int  # This is 0 if the recurrent weights are not a product of factors.
    gates: int
    parameters: int  # The cell learns this many numbers for each unit.
    noises: int  # The cell takes this many standard normal draws for each unit and step.
    fed_back: int  # This and the next two are the indices of the states that have these roles.
    read_out: int
    penalised: int
    step_forward: int  # This and the next are the addresses of the compiled cell's functions.
    step_back: int
    blocks: np.ndarray  # A row for each block of `hidden` pre-activations: (its gate, has R h, has W x + b).
    starts: np.ndarray  # A row for each layer: where its recurrent weights, input weights and parameters start.
    readout_start: int  # This and `starts` are places in a member's flat vector.
    constants: np.ndarray
    initial_states: np.ndarray  # (state, unit)


class PackedWeights(NamedTuple):
    """A member's weights, or their gradient, with rows padded to whole vectors. The padding is zero and stays zero."""

    matrix: np.ndarray  # (layer, source, pre-activation)
    transposed: np.ndarray  # (layer, term, pre-activation, unit), for the weights from units; empty in a gradient
    left: np.ndarray  # (layer, unit, rank); under a rank, the matrix's rows for h are `left @ right`
    right: np.ndarray  # (layer, rank, pre-activation)
    readout: np.ndarray  # (unit, output)
    readout_transposed: np.ndarray  # (output, unit)
    readout_bias: np.ndarray  # (output,)
    cell_parameters: np.ndarray  # (layer, parameter, unit), with the learned parameters before the fixed ones


class Tape(NamedTuple):
    """What the forward pass writes for one shard of sequences.

    In training each step has a slot of its own, which the backward pass reads. Prediction alternates between two.
    A state that has several roles is kept once, so `read_out` and `penalised` are often `sources` itself.
    """

    sources: np.ndarray  # (layer, slot, sequence, source)
    read_out: np.ndarray  # (layer, slot, sequence, unit), with the read-out state before each step
    penalised: np.ndarray  # (layer, slot, sequence, unit), with the penalised state before each step
    saved: np.ndarray  # (layer, slot, value), with the values that the cell's derivative needs
    source_rows: np.ndarray  # (layer, slot × sequence, source), a view of `sources`
    preactivations: np.ndarray  # (sequence, pre-activation) at the present step
    states: np.ndarray  # (layer, state, sequence, unit); the backward pass keeps the states' derivatives here
    outputs: np.ndarray  # (sequence, output) at the present step
    draws: np.ndarray  # (draw, sequence, unit), the standard normal values of the present step, without padding


class ShardDisturbance(NamedTuple):
    """The address of one shard's noise, and what is done to its states after each step."""

    key: int  # This names the member and the purpose of the trials.
    position: int
    shard: int
    noise_sd: np.ndarray  # (layer, state, unit); it is empty if the states have no noise
    intact: np.ndarray  # (layer, unit), with 0 for a silenced unit and 1 for any other; it is empty without lesions


class Deltas(NamedTuple):
    """The derivatives of one shard's loss."""

    outputs: np.ndarray  # (scored step, sequence, output)
    preactivations: np.ndarray  # (layer, step, sequence, pre-activation) for the latest few steps
    preactivation_rows: np.ndarray  # (layer, step × sequence, pre-activation), a view of `preactivations`
    weights: PackedWeights


class Workspace(NamedTuple):
    """All the scratch arrays of one thread."""

    weights: PackedWeights
    tape: Tape
    deltas: Deltas


class WorkspacePlan(NamedTuple):
    """The sizes of a workspace, with the cell compiled for them."""

    spec: NetworkSpec
    strides: Strides
    trace: Trace
    saved: int  # The tape keeps this many values for each unit and step.

    @classmethod
    def of(cls, layout: Layout, trace: Trace) -> Self:
        """Work out the sizes for a network, and compile its cell."""
        wiring = layout.wiring
        blocks = _preactivation_blocks(wiring)
        widest_input = max(shapes["input"][0] for shapes in by_layer(layout.shapes))
        strides = Strides(
            hidden=layout.hidden,
            units=padded(layout.hidden),
            gates=_row_stride(len(blocks) * layout.hidden),
            sources=_row_stride(layout.hidden + widest_input + 1),
        )
        cell = compile_cell(trace, strides)
        spec = NetworkSpec(
            inputs=layout.inputs,
            hidden=layout.hidden,
            outputs=layout.outputs,
            layers=layout.layers,
            rank=layout.rank or 0,
            gates=len(wiring.gates),
            parameters=len(wiring.parameters),
            noises=len(wiring.noises),
            fed_back=wiring.fed_back,
            read_out=wiring.read_out,
            penalised=wiring.penalised,
            step_forward=cell.forward,
            step_back=cell.backward,
            blocks=blocks,
            starts=_starts_of_layers(layout),
            readout_start=layout.starts["readout"],
            constants=trace.constants,
            initial_states=wiring.initial_states(layout.hidden).astype(np.float32),
        )
        return cls(spec, strides, trace, cell.saved)

    def allocate(self, slots: int) -> Workspace:
        """Return a new workspace whose tape has that many slots. It is zero but for the cell's fixed parameters."""
        spec = self.spec
        weights = self._allocate_weights(transposed_rows=len(spec.blocks) * spec.hidden)
        for row, values in enumerate(self.trace.fixed_parameters, start=spec.parameters):
            weights.cell_parameters[:, row, : spec.hidden] = values
        return Workspace(weights, self._allocate_tape(slots), self._allocate_deltas(slots))

    def _allocate_weights(self, transposed_rows: int) -> PackedWeights:
        spec, strides = self.spec, self.strides
        most_sources = max(source_count(spec, layer) for layer in range(spec.layers))
        terms_from_units = 1 if spec.layers == 1 else 2
        parameter_count = spec.parameters + len(self.trace.fixed_parameters)
        return PackedWeights(
            matrix=aligned_zeros(spec.layers, most_sources, strides.gates),
            transposed=aligned_zeros(spec.layers, terms_from_units, transposed_rows, _row_stride(spec.hidden)),
            left=aligned_zeros(spec.layers, spec.hidden, spec.rank),
            right=aligned_zeros(spec.layers, spec.rank, strides.gates),
            readout=aligned_zeros(spec.hidden, padded(spec.outputs)),
            readout_transposed=aligned_zeros(spec.outputs, strides.units),
            readout_bias=aligned_zeros(spec.outputs),
            cell_parameters=aligned_zeros(spec.layers, parameter_count, strides.units),
        )

    def _allocate_tape(self, slots: int) -> Tape:
        spec, strides = self.spec, self.strides
        sources = aligned_zeros(spec.layers, slots, SHARD_ROWS, strides.sources)
        most_draws = spec.layers * (spec.noises + len(self.trace.states))
        histories = {spec.fed_back: sources}
        for state in {spec.read_out, spec.penalised} - {spec.fed_back}:
            histories[state] = aligned_zeros(spec.layers, slots, SHARD_ROWS, strides.units)
        return Tape(
            sources=sources,
            read_out=histories[spec.read_out],
            penalised=histories[spec.penalised],
            saved=aligned_zeros(spec.layers, slots, SHARD_ROWS * self.saved * strides.units),
            source_rows=sources.reshape(spec.layers, -1, strides.sources),
            preactivations=aligned_zeros(SHARD_ROWS, strides.gates),
            states=aligned_zeros(spec.layers, len(self.trace.states), SHARD_ROWS, strides.units),
            outputs=aligned_zeros(SHARD_ROWS, padded(spec.outputs)),
            draws=aligned_zeros(most_draws + _SPARE_DRAWS, SHARD_ROWS, spec.hidden),
        )

    def _allocate_deltas(self, slots: int) -> Deltas:
        layers = self.spec.layers
        preactivations = aligned_zeros(layers, _STEPS_PER_GRADIENT_PRODUCT, SHARD_ROWS, self.strides.gates)
        return Deltas(
            outputs=aligned_zeros(slots, SHARD_ROWS, self.spec.outputs),
            preactivations=preactivations,
            preactivation_rows=preactivations.reshape(layers, -1, self.strides.gates),
            weights=self._allocate_weights(transposed_rows=0),
        )


def _preactivation_blocks(wiring: Wiring) -> np.ndarray:
    """Return the gate of each block of `hidden` pre-activations, whether it has R h, and whether it has W x + b.

    A gate that is `apart` has two blocks, one from [x, 1] and one from h. Each has zero weights at the other's sources.
    """
    blocks = []
    for gate, name in enumerate(wiring.gates):
        if name in wiring.apart:
            blocks.append((gate, False, True))
            blocks.append((gate, True, False))
        else:
            blocks.append((gate, True, True))
    return np.array(blocks)


def _starts_of_layers(layout: Layout) -> np.ndarray:
    """Return where each layer's recurrent weights, input weights and cell's parameters start in a flat vector."""
    rows = []
    for starts in by_layer(layout.starts):
        parameter_starts = [starts[CELL_PREFIX + name] for name in layout.wiring.parameters]
        rows.append((min(starts.values()), starts["input"], min(parameter_starts, default=0)))
    return np.array(rows)


def _row_stride(length: int) -> int:
    """Return the stride for rows of that length: whole vectors, and a cache line more if the rows would clash."""
    stride = padded(length)
    return stride + _FLOATS_PER_CACHE_LINE if stride % _CLASHING_STRIDE == 0 else stride


@inline
def disturbance_at(first: ShardDisturbance, batches: int, shards: int) -> ShardDisturbance:
    """Return the disturbance of the shard that comes this many batches and shards after the `first`."""
    return ShardDisturbance(first.key, first.position + batches, first.shard + shards, first.noise_sd, first.intact)


@inline
def source_count(spec: NetworkSpec, layer: int) -> int:
    """Return the length of a layer's sources, [h, x, 1]."""
    return spec.hidden + (spec.hidden if layer else spec.inputs) + 1


@inline
def clear(array: np.ndarray) -> None:
    """Fill an array with zeros."""
    for i in range(array.size):
        array.flat[i] = 0


@inline
def copy_values(target: np.ndarray, target_start: int, source: np.ndarray, source_start: int, count: int) -> None:
    """Copy `count` numbers, by whole vectors if there are enough, without touching any beyond them."""
    if count < LANES:
        for i in range(count):
            target[target_start + i] = source[source_start + i]
    else:
        for i in range(0, count, LANES):
            offset = min(i, count - LANES)  # The last vector overlaps the one before it.
            store(target, target_start + offset, load(source, source_start + offset))
