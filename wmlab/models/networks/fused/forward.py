"""The compiled forward pass, whose readable form is `network.stacked_states`.

Outside the tape, the states of one sequence are one flat vector of `Layout.state_size` numbers.
"""

import numpy as np

from wmlab.kernels.jit import subroutine
from wmlab.kernels.matmul import multiply
from wmlab.kernels.native import call
from wmlab.models.networks.fused.workspace import NetworkSpec, PackedWeights, Tape, clear


@subroutine
def forward(
    spec: NetworkSpec,
    weights: PackedWeights,
    tape: Tape,
    inputs: np.ndarray,
    noise: np.ndarray,
    outputs: np.ndarray,
    scored_steps: int,
) -> None:
    """Run one shard of sequences from the initial states. The arguments are those of `run_steps`."""
    set_initial_states(spec, tape)
    run_steps(spec, weights, tape, inputs, noise, outputs, scored_steps)


@subroutine
def run_steps(
    spec: NetworkSpec,
    weights: PackedWeights,
    tape: Tape,
    inputs: np.ndarray,
    noise: np.ndarray,
    outputs: np.ndarray,
    scored_steps: int,
) -> None:
    """Run one shard of sequences from the tape's states, and write the outputs of the last `scored_steps` steps.

    `inputs` is (sequence, step, feature), `noise` is (step, draw, sequence, unit), and `outputs` is
    (scored step, sequence, output).
    """
    rows, steps, _ = inputs.shape
    first_scored_step = steps - scored_steps
    for t in range(steps):
        advance(spec, weights, tape, inputs[:, t], noise, t)
        if t >= first_scored_step:
            read_out(spec, weights, tape, outputs[t - first_scored_step], rows, t)


@subroutine
def set_initial_states(spec: NetworkSpec, tape: Tape) -> None:
    """Give every sequence of the tape the cell's initial states, ready for step 0."""
    clear(tape.sources[0])
    clear(tape.states)


@subroutine
def load_states(spec: NetworkSpec, tape: Tape, states: np.ndarray) -> None:
    """Give the tape's sequences these states, (sequence, state size), ready for step 0."""
    for row in range(len(states)):
        for unit in range(spec.hidden):
            tape.sources[0, row, unit] = states[row, unit]
            for state in range(len(tape.states)):
                tape.states[state, row, unit] = states[row, state * spec.hidden + unit]


@subroutine
def store_states(spec: NetworkSpec, tape: Tape, states: np.ndarray) -> None:
    """Copy the tape's present states to `states`, (sequence, state size). A backward pass overwrites the tape's."""
    for row in range(len(states)):
        for state in range(len(tape.states)):
            for unit in range(spec.hidden):
                states[row, state * spec.hidden + unit] = tape.states[state, row, unit]


@subroutine
def advance(spec: NetworkSpec, weights: PackedWeights, tape: Tape, x: np.ndarray, noise: np.ndarray, t: int) -> None:
    """Take step `t` on the inputs `x`, which are (sequence, feature). `noise` is that of the whole shard."""
    rows = len(x)
    slots = len(tape.sources)
    preactivation_count = len(spec.blocks) * spec.hidden
    # The step before wrote h into these sources, and this step writes its own h into the next.
    sources = tape.sources[t % slots]
    for row in range(rows):
        for feature in range(spec.inputs):
            # An unsigned index spares Numba its check for a negative one.
            sources[row, np.uint64(spec.hidden + feature)] = x[row, feature]
        sources[row, np.uint64(spec.hidden + spec.inputs)] = 1
    multiply(tape.preactivations, sources, weights.matrix, rows, len(weights.matrix), preactivation_count, False)
    cell_arrays = (
        tape.preactivations,
        tape.states,
        tape.saved[t % slots],
        weights.cell_parameters,
        spec.constants,
        noise[t],
        tape.sources[(t + 1) % slots],
    )
    call(spec.step_forward, rows, cell_arrays)


@subroutine
def read_out(spec: NetworkSpec, weights: PackedWeights, tape: Tape, outputs: np.ndarray, rows: int, t: int) -> None:
    """Write the outputs of step `t`, which was just taken, to the first `rows` rows of (sequence, output)."""
    h = tape.sources[(t + 1) % len(tape.sources)]
    multiply(tape.outputs, h, weights.readout, rows, spec.hidden, spec.outputs, False)
    for row in range(rows):
        for k in range(spec.outputs):
            outputs[row, k] = tape.outputs[row, k] + weights.readout_bias[k]
