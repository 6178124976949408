"""The compiled forward pass, whose readable form is `network.stacked_states`.

Outside the tape, the states of one sequence are one flat vector of `Layout.state_size` numbers.
"""

import numpy as np

from wmlab.kernels.jit import inline, subroutine
from wmlab.kernels.matmul import multiply
from wmlab.kernels.native import call
from wmlab.kernels.noise import fill_normal
from wmlab.kernels.simd import LANES, fma, load, store
from wmlab.models.networks.fused.workspace import (
    NetworkSpec,
    PackedWeights,
    ShardDisturbance,
    Tape,
    clear,
    copy_values,
    source_count,
)
from wmlab.models.networks.layout import SHARD_ROWS


@subroutine
def run_steps(
    spec: NetworkSpec,
    weights: PackedWeights,
    tape: Tape,
    inputs: np.ndarray,
    disturbance: ShardDisturbance,
    outputs: np.ndarray,
    scored_steps: int,
) -> None:
    """Run one shard of sequences from the tape's states, and write the outputs of the last `scored_steps` steps.

    `inputs` is (sequence, step, feature), and `outputs` is (scored step, sequence, output).
    """
    rows, steps, _ = inputs.shape
    first_scored_step = steps - scored_steps
    for layer in range(len(disturbance.intact)):  # A silenced unit must not send its initial state either.
        _silence(tape.states[layer], disturbance.intact[layer], rows)
        _copy_units(spec, tape.sources[layer, 0], 0, tape.states[layer, spec.fed_back], rows)
    for t in range(steps):
        advance(spec, weights, tape, inputs[:, t], disturbance, t)
        if t >= first_scored_step:
            read_out(spec, weights, tape, outputs[t - first_scored_step], rows, t)


@subroutine
def set_initial_states(spec: NetworkSpec, tape: Tape) -> None:
    """Give every sequence of the tape the cell's initial states, ready for step 0."""
    clear(tape.states)  # The last backward pass may have left a NaN in the padding.
    for layer in range(spec.layers):
        for state in range(len(spec.initial_states)):
            for row in range(SHARD_ROWS):
                copy_values(tape.states[layer, state, row], 0, spec.initial_states[state], 0, spec.hidden)
        _copy_units(spec, tape.sources[layer, 0], 0, tape.states[layer, spec.fed_back], SHARD_ROWS)


@subroutine
def load_states(spec: NetworkSpec, tape: Tape, states: np.ndarray) -> None:
    """Give the tape's sequences these states, (sequence, state size), ready for step 0."""
    clear(tape.states)
    state_count = len(spec.initial_states)
    for layer in range(spec.layers):
        for state in range(state_count):
            start = (layer * state_count + state) * spec.hidden
            for row in range(len(states)):
                for unit in range(spec.hidden):
                    tape.states[layer, state, row, unit] = states[row, np.uint64(start + unit)]
        _copy_units(spec, tape.sources[layer, 0], 0, tape.states[layer, spec.fed_back], len(states))


@subroutine
def store_states(spec: NetworkSpec, tape: Tape, states: np.ndarray) -> None:
    """Copy the tape's present states to `states`, (sequence, state size). A backward pass overwrites the tape's."""
    state_count = len(spec.initial_states)
    for layer in range(spec.layers):
        for state in range(state_count):
            start = (layer * state_count + state) * spec.hidden
            for row in range(len(states)):
                for unit in range(spec.hidden):
                    states[row, np.uint64(start + unit)] = tape.states[layer, state, row, unit]


@inline
def advance(
    spec: NetworkSpec, weights: PackedWeights, tape: Tape, x: np.ndarray, disturbance: ShardDisturbance, t: int
) -> None:
    """Take step `t` on the inputs `x`, which are (sequence, feature)."""
    rows = len(x)
    slots = tape.sources.shape[1]
    slot, next_slot = t % slots, (t + 1) % slots
    preactivation_count = len(spec.blocks) * spec.hidden
    has_state_noise, has_lesions = len(disturbance.noise_sd) > 0, len(disturbance.intact) > 0
    layer_draws = spec.noises + (len(spec.initial_states) if has_state_noise else 0)
    if layer_draws:
        draws = tape.draws[: spec.layers * layer_draws]
        fill_normal(draws, disturbance.key, disturbance.position, disturbance.shard, t)
    for layer in range(spec.layers):
        sources = tape.sources[layer, slot]
        draws = tape.draws[layer * layer_draws :]  # The cell's noises come first, and then those of the states.
        _complete_sources(spec, tape, sources, x, layer)
        depth = source_count(spec, layer)
        multiply(tape.preactivations, sources, weights.matrix[layer], rows, depth, preactivation_count, False)
        cell_arrays = (
            tape.preactivations,
            tape.states[layer],
            tape.saved[layer, slot],
            weights.cell_parameters[layer],
            spec.constants,
            draws,
            tape.sources[layer, next_slot],
        )
        call(spec.step_forward, rows, cell_arrays)
        if has_state_noise:
            _add_noise(tape.states[layer], disturbance.noise_sd[layer], draws[spec.noises :], rows)
        if has_lesions:
            _silence(tape.states[layer], disturbance.intact[layer], rows)
        _record_states(spec, tape, layer, next_slot, rows, has_state_noise or has_lesions)


@inline
def read_out(spec: NetworkSpec, weights: PackedWeights, tape: Tape, outputs: np.ndarray, rows: int, t: int) -> None:
    """Write the outputs of step `t`, which was just taken, to the first `rows` rows of (sequence, output)."""
    activity = tape.read_out[spec.layers - 1, (t + 1) % tape.sources.shape[1]]
    multiply(tape.outputs, activity, weights.readout, rows, spec.hidden, spec.outputs, False)
    for row in range(rows):
        for k in range(spec.outputs):
            outputs[row, k] = tape.outputs[row, k] + weights.readout_bias[k]


@inline
def _complete_sources(spec: NetworkSpec, tape: Tape, sources: np.ndarray, x: np.ndarray, layer: int) -> None:
    """Write a layer's input and the 1 into its sources, where the step before wrote h."""
    if layer:
        _copy_units(spec, sources, spec.hidden, tape.states[layer - 1, spec.read_out], len(x))
    for row in range(len(x)):
        for feature in range(0 if layer else spec.inputs):
            # An unsigned index spares Numba its check for a negative one.
            sources[row, np.uint64(spec.hidden + feature)] = x[row, feature]
        sources[row, np.uint64(source_count(spec, layer) - 1)] = 1


@inline
def _add_noise(states: np.ndarray, noise_sd: np.ndarray, draws: np.ndarray, rows: int) -> None:
    """Add noise to a layer's states. Its derivative is the identity, so the backward pass need not know of it."""
    for state in range(len(states)):
        for unit in range(0, states.shape[2], LANES):
            sd = load(noise_sd[state], unit)  # Its padding is zero, which cancels the draws beyond a row's end.
            for row in range(rows):
                values = states[state, row]
                store(values, unit, fma(sd, load(draws[state, row], unit), load(values, unit)))


@inline
def _silence(states: np.ndarray, intact: np.ndarray, rows: int) -> None:
    """Zero a layer's states at the units that are not intact."""
    for state in range(len(states)):
        for row in range(rows):
            values = states[state, row]
            for unit in range(0, len(values), LANES):
                store(values, unit, load(values, unit) * load(intact, unit))


@inline
def _record_states(spec: NetworkSpec, tape: Tape, layer: int, slot: int, rows: int, are_disturbed: bool) -> None:
    """Write each of a layer's states that has a role to a slot of the tape."""
    states = tape.states[layer]
    if spec.fed_back != 0 or are_disturbed:  # The compiled cell has written its first state there.
        _copy_units(spec, tape.sources[layer, slot], 0, states[spec.fed_back], rows)
    if spec.read_out != spec.fed_back:
        _copy_units(spec, tape.read_out[layer, slot], 0, states[spec.read_out], rows)
    if spec.penalised not in (spec.fed_back, spec.read_out):
        _copy_units(spec, tape.penalised[layer, slot], 0, states[spec.penalised], rows)


@inline
def _copy_units(spec: NetworkSpec, target: np.ndarray, column: int, state: np.ndarray, rows: int) -> None:
    """Copy the first rows of a state, (sequence, unit), into those of `target` from that column on."""
    for row in range(rows):
        copy_values(target[row], column, state[row], 0, spec.hidden)
