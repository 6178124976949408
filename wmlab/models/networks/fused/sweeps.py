"""Order a trace's nodes into sweeps over the units, and decide which values the tape keeps.

A reduction needs all of a row's units before anything can use it. So a step has one sweep for each level of reductions
that depend on each other, and a last sweep for its results. A step forward also takes each level of costly operations
in a sweep of its own, as the processor overlaps short chains of operations better than long ones.

A value that a later sweep needs, or the step back, is read from the tape if it is worth saving, and is otherwise worked
out again.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from wmlab.models.networks.fused.graphs import Leaf, Nodes, Operation
from wmlab.models.networks.fused.operations import COSTLY_OPERATIONS, REDUCTIONS

_OVERWRITTEN_SOURCES = ("gate", "state", "noise")  # By the step back, their arrays hold other values.


class Sweep(NamedTuple):
    """One pass over the units of all rows. A node is *shared* if it has one value for all the units of a row."""

    shared: list[int]  # These shared nodes are worked out first, once for each row, and written to the tape.
    reductions: list[int]  # The pass gives these, and writes them to the tape. The last sweep has none.
    wanted: list[int]  # It works out these by unit: the reductions' operands, costly values or the results.
    on_tape: frozenset[int]  # The tape holds these before the sweep, if any sweep reads them.
    worth_saving: list[int]  # The pass comes by these, and writes those to the tape that a later sweep reads.


class StepPlan(NamedTuple):
    """The sweeps of a step forward and of a step back, and the nodes that the tape keeps for them."""

    forward: list[Sweep]
    backward: list[Sweep]
    saved_by_unit: list[int]
    saved_by_row: list[int]


def plan_step(nodes: Nodes, states: Iterable[int], gradients: Iterable[int]) -> StepPlan:
    """Plan the sweeps that give the new states, and those that give any gradients."""
    states, gradients = list(states), list(gradients)
    forward = _sweeps(nodes, states, frozenset(), _nodes_worth_saving(nodes))
    last = forward[-1]
    inputs = [index for index, node in enumerate(nodes) if _is_overwritten(node)]
    forward[-1] = last = last._replace(worth_saving=last.worth_saving + inputs)
    left_on_tape = last.on_tape.union(last.shared, last.worth_saving)
    backward = _sweeps(nodes, gradients, left_on_tape, worth_saving=set()) if gradients else []

    by_row: set[int] = set()
    read: set[int] = set()
    for sweep in forward + backward:
        by_row.update(sweep.shared, sweep.reductions)
        read |= sweep.on_tape.intersection(needed_nodes(nodes, sweep.wanted, sweep.on_tape.union(sweep.shared)))
    return StepPlan(forward, backward, saved_by_unit=sorted(read - by_row), saved_by_row=sorted(by_row))


def needed_nodes(nodes: Nodes, wanted: Iterable[int], known: Collection[int]) -> list[int]:
    """Return, in order, the wanted nodes and all that they are computed from. The search stops at a known node."""
    needed = set(wanted)
    for index in reversed(range(len(nodes))):
        if index in needed and index not in known:
            needed.update(_operands(nodes[index]))
    return sorted(needed)


def _sweeps(nodes: Nodes, results: list[int], on_tape: frozenset[int], worth_saving: set[int]) -> list[Sweep]:
    """Return the sweeps that give the results, given what is on the tape before them."""
    shared_nodes = _shared_nodes(nodes)
    all_reductions = {index for index, node in enumerate(nodes) if _is_reduction(node)}
    worth_saving = worth_saving - shared_nodes
    sweeps = []
    while True:
        reductions, _ = _ready_and_waiting(nodes, all_reductions, results, on_tape)
        wanted = [_operands(nodes[index])[0] for index in reductions] or results
        known = on_tape | shared_nodes
        first_costly, later_costly = _ready_and_waiting(nodes, worth_saving, wanted, known)
        if later_costly:
            reductions, wanted = [], first_costly
        fresh = [index for index in needed_nodes(nodes, wanted, known) if index not in on_tape]
        shared = [index for index in fresh if index in shared_nodes]
        to_save = [index for index in fresh if index in worth_saving]
        sweeps.append(Sweep(shared, reductions, wanted, on_tape, to_save))
        if wanted is results:
            return sweeps
        on_tape = on_tape.union(shared, reductions, to_save)


def _ready_and_waiting(
    nodes: Nodes, candidates: set[int], wanted: list[int], known: Collection[int]
) -> tuple[list[int], list[int]]:
    """Return the candidates that the wanted nodes still need: those that wait for no other, and those that do."""
    ready: list[int] = []
    waiting: set[int] = set()
    for index in needed_nodes(nodes, wanted, known):
        if index in known:
            continue
        if waiting.union(ready).intersection(_operands(nodes[index])):
            waiting.add(index)
        elif index in candidates:
            ready.append(index)
    return ready, sorted(waiting & candidates)


def _shared_nodes(nodes: Nodes) -> set[int]:
    """Return the reductions, and the nodes that are computed from reductions and constants alone."""
    shared: set[int] = set()
    by_unit: set[int] = set()
    for index, node in enumerate(nodes):
        if _is_reduction(node):
            shared.add(index)
        elif by_unit.intersection(_operands(node)) or (isinstance(node, Leaf) and node.source != "constant"):
            by_unit.add(index)
        elif shared.intersection(_operands(node)):
            shared.add(index)
    return shared


def _nodes_worth_saving(nodes: Nodes) -> set[int]:
    """Return the costly results, and the results of which a largest or a smallest is taken.

    The derivative of a maximum looks for the unit that equals it. Worked out again, that unit might round otherwise.
    """
    operations = {index: node for index, node in enumerate(nodes) if isinstance(node, Operation)}
    costly = {index for index, node in operations.items() if node.name in COSTLY_OPERATIONS}
    compared = {_operands(node)[0] for node in operations.values() if node.name in ("amax", "amin")}
    return costly | (compared & operations.keys())


def _operands(node: Leaf | Operation) -> list[int]:
    if isinstance(node, Leaf):
        return []
    return [argument for argument in node.arguments if isinstance(argument, int)]


def _is_reduction(node: Leaf | Operation) -> bool:
    return isinstance(node, Operation) and node.name in REDUCTIONS


def _is_overwritten(node: Leaf | Operation) -> bool:
    return isinstance(node, Leaf) and node.source in _OVERWRITTEN_SOURCES
