"""Compile a traced cell into the two inner loops of the kernels: one step forward, and one step back."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

from wmlab.kernels.rows import Place, RowFunction, UnitBlock
from wmlab.kernels.vectors import Vector
from wmlab.models.networks.fused.graphs import Leaf, Nodes, Operation
from wmlab.models.networks.fused.operations import FOR_BUILT_IN_CELLS, OPERATIONS, REDUCTIONS
from wmlab.models.networks.fused.sweeps import Sweep, needed_nodes, plan_step
from wmlab.models.networks.fused.tracing import Trace
from wmlab.models.networks.layout import SHARD_ROWS

Gradients = tuple[tuple[Leaf, int], ...]
Values = dict[int, Vector]  # The values of some nodes, by their index in the trace.

# The kernels pass the compiled functions their arrays in these orders. A leaf is read from the array of its source.
_FORWARD_ARRAYS = ("gate", "state", "saved", "parameter", "constant", "noise", "h")
_BACKWARD_ARRAYS = ("gate", "state", "saved", "parameter", "constant", "parameter_gradient")


class Strides(NamedTuple):
    """The lengths of the rows of the arrays that a step works on. A row belongs to one sequence."""

    hidden: int  # A row of noise has one number for each unit.
    units: int  # A row of a state or a parameter is padded to whole vectors.
    gates: int  # A row of pre-activations holds all the gates side by side.
    sources: int  # A row of sources holds [h, x, 1].

    def place_of(self, leaf: Leaf) -> Place:
        """Return where a leaf's values lie in the array of its source."""
        if leaf.source == "gate":
            return self.gates, leaf.place * self.hidden
        if leaf.source == "parameter":  # All sequences read the same row.
            return 0, leaf.place * self.units
        if leaf.source == "noise":
            return self.hidden, leaf.place * SHARD_ROWS * self.hidden
        return self.units, leaf.place * SHARD_ROWS * self.units


class CompiledCell(NamedTuple):
    """The addresses of a cell's compiled functions, and the room that they need on the tape."""

    forward: int
    backward: int  # This is 0 for a trace without a derivative.
    saved: int  # The tape keeps this many values for each unit and step.


def compile_cell(trace: Trace, strides: Strides) -> CompiledCell:
    """Compile a trace for arrays with these strides. Traces that differ only in their constants share their code."""
    return _compiled(trace.nodes, trace.states, trace.gradients, trace.is_built_in, strides)


@cache
def _compiled(
    nodes: Nodes, states: tuple[int, ...], gradients: Gradients, is_built_in: bool, strides: Strides
) -> CompiledCell:
    """Compile the parts of a trace that decide its code, once for each distinct set of them."""
    emitter = _CellEmitter(nodes, states, gradients, is_built_in, strides)
    return CompiledCell(emitter.compile_forward(), emitter.compile_backward() if gradients else 0, emitter.saved)


class _CellEmitter:
    """The source of a cell's two functions. It refers to a node by its index in the trace.

    A step's tape has a row for each sequence, with the values of its units. After those rows come the values that all
    the units of a row share, with each node's rows side by side.
    """

    def __init__(
        self, nodes: Nodes, states: tuple[int, ...], gradients: Gradients, is_built_in: bool, strides: Strides
    ) -> None:
        self._nodes = nodes
        self._states = states
        self._gradients = gradients
        self._strides = strides
        self._operations = OPERATIONS | FOR_BUILT_IN_CELLS if is_built_in else OPERATIONS
        self._plan = plan_step(nodes, states, [index for _, index in gradients])
        by_unit, by_row = self._plan.saved_by_unit, self._plan.saved_by_row
        slot_length = strides.units
        row_length = len(by_unit) * slot_length
        self._unit_places = {index: (row_length, slot * slot_length) for slot, index in enumerate(by_unit)}
        self._row_places = {index: (1, (row_length + slot) * SHARD_ROWS) for slot, index in enumerate(by_row)}
        self.saved = math.ceil((row_length + len(by_row)) / strides.units)

    def compile_forward(self) -> int:
        """Compile a step that overwrites the states, copies the first to `h`, and saves what the derivative needs."""
        return self._compile(_FORWARD_ARRAYS, self._plan.forward, self._store_states)

    def compile_backward(self) -> int:
        """Compile a step back, in which the arrays `gate` and `state` hold derivatives of the loss.

        It reads the derivatives by the new states, and overwrites them with those by the old states. It writes the
        derivatives by the gates, and adds those by the parameters to `parameter_gradient`.
        """
        return self._compile(_BACKWARD_ARRAYS, self._plan.backward, self._store_gradients)

    def _store_states(self, block: UnitBlock, values: Values) -> None:
        for state, index in enumerate(self._states):
            block.store("state", self._strides.place_of(Leaf("state", state)), values[index])
        block.store("h", (self._strides.sources, 0), values[self._states[0]])

    def _store_gradients(self, block: UnitBlock, values: Values) -> None:
        for leaf, index in self._gradients:
            place = self._strides.place_of(leaf)
            if leaf.source == "parameter":
                block.store("parameter_gradient", place, block.load("parameter_gradient", place) + values[index])
            else:
                block.store(leaf.source, place, values[index])

    def _compile(
        self, arrays: Sequence[str], sweeps: list[Sweep], store_results: Callable[[UnitBlock, Values], None]
    ) -> int:
        """Compile a function that takes these sweeps. Only the last overwrites anything but the tape."""

        def emit_sweep(sweep: Sweep, block: UnitBlock) -> list[Vector]:
            to_save = [index for index in sweep.worth_saving if index in self._unit_places]
            values = self._evaluate(block, sweep.wanted + to_save, sweep.on_tape.union(sweep.shared))
            for index in to_save:
                block.store("saved", self._unit_places[index], values[index])
            if sweep is sweeps[-1]:
                store_results(block, values)
            return [values[index] for index in sweep.wanted] if sweep.reductions else []

        function = RowFunction(arrays)
        for sweep in sweeps:
            self._emit_shared(function.first_block(SHARD_ROWS), sweep)
            reductions = [
                (REDUCTIONS[self._nodes[index][0]], "saved", self._row_places[index]) for index in sweep.reductions
            ]
            function.for_units(self._strides.hidden, partial(emit_sweep, sweep), reductions)
        return function.compile()

    def _emit_shared(self, rows: UnitBlock, sweep: Sweep) -> None:
        """Emit the code that works out a sweep's shared nodes, with a row in each lane, and writes them to the tape."""
        values = self._evaluate(rows, sweep.shared, sweep.on_tape, has_rows_in_lanes=True)
        for index in sweep.shared:
            rows.store("saved", self._row_places[index], values[index])

    def _evaluate(
        self, block: UnitBlock, wanted: list[int], on_tape: Collection[int], has_rows_in_lanes: bool = False
    ) -> Values:
        """Emit the code that computes the wanted nodes from the leaves and the tape, and return all the values."""
        load_by_row = block.load if has_rows_in_lanes else block.load_shared
        values: Values = {}
        for index in needed_nodes(self._nodes, wanted, on_tape):
            node = self._nodes[index]
            if index in on_tape and index in self._row_places:
                values[index] = load_by_row("saved", self._row_places[index])
            elif index in on_tape:
                values[index] = block.load("saved", self._unit_places[index])
            elif isinstance(node, Operation):
                operands = [values[argument] if isinstance(argument, int) else argument for argument in node.arguments]
                values[index] = self._operations[node.name](*operands)
            elif node.source == "constant":
                values[index] = block.load_shared("constant", (0, node.place))
            else:
                array = "state" if node.source == "cotangent" else node.source
                values[index] = block.load(array, self._strides.place_of(node))
        return values
