"""Trace a cell's step and its derivative with torch, into a list of elementwise operations."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from wmlab.models.networks.fused.operations import BOOLEAN_OPERATIONS, OPERATIONS
from wmlab.models.networks.wiring import Wiring

_LEADING_SHAPE = (2, 3)  # The traced tensors have axes for members and trials, as on the torch backend.
_COPYING_OPERATIONS = ("alias", "clone", "detach", "lift_fresh_copy", "_to_copy", "expand")


class NotCovered(Exception):
    """The cell does something that has no compiled form. The message is a phrase that names it."""


class Leaf(NamedTuple):
    """A node of a trace whose value comes from outside the cell's step.

    Its `source` is one of these:

    - "gate": a gate's pre-activation. A gate that is `apart` counts as two, its input term and its recurrent term.
    - "state": a state before the step.
    - "parameter": a number for each unit, either learned or fixed.
    - "noise": a standard normal draw.
    - "constant": one number for all units.
    - "cotangent": the derivative of the loss by a state after the step.
    """

    source: str
    place: int  # The leaves of each source are numbered from 0.


class Operation(NamedTuple):
    """A node of a trace that applies one of the `OPERATIONS` to earlier nodes."""

    name: str
    # An int is the index of an earlier node. None stands for itself, and so does a float, which is an exponent.
    arguments: tuple[Any, ...]


class Trace(NamedTuple):
    """A cell's step and its derivative, as a list of nodes in which each depends only on earlier ones."""

    nodes: tuple[Leaf | Operation, ...]
    states: tuple[int, ...]  # The index of the node that holds each new state.
    gradients: tuple[tuple[Leaf, int], ...]  # Each gate, state and learned parameter, with its gradient's node.
    constants: np.ndarray  # These stay out of the compiled code, so that another value needs no compiling.
    fixed_parameters: list[np.ndarray]  # Numbers for each unit that are not learned. They follow the learned ones.
    is_built_in: bool


class Traces(NamedTuple):
    """A cell's trace in each mode, as it may compute something else in a test than in training."""

    training: Trace
    testing: Trace  # This one needs no derivative.


def trace_both_modes(wiring: Wiring, hidden: int, noise: float) -> Traces:
    """Trace the cell as it is trained and as it is tested, or raise `NotCovered`.

    `noise` is the standard deviation of the noise that is added to each new state.
    """
    if wiring.is_built_in:
        return _built_in_traces(wiring, hidden, noise)
    return Traces(_trace(wiring, hidden, noise, training=True), _trace(wiring, hidden, noise, training=False))


@lru_cache
def _built_in_traces(wiring: Wiring, hidden: int, noise: float) -> Traces:
    """Trace once for all jobs and both modes, as a built-in cell is a frozen value that ignores the mode."""
    trace = _trace(wiring, hidden, noise, training=True)
    return Traces(trace, trace)


@torch.inference_mode(False)
def _trace(wiring: Wiring, hidden: int, noise: float, training: bool) -> Trace:
    """Trace the step in one mode, and in training its derivative too."""
    wiring = wiring.in_mode(training)
    constants = wiring.constants_like(torch.zeros(1, 1, hidden))
    leaf_counts = {
        "gate": len(wiring.gates) + len(wiring.apart),
        "state": len(wiring.states),
        "parameter": len(wiring.parameters),
        "noise": wiring.draws_per_step(has_state_noise=bool(noise)),
        "cotangent": len(wiring.states),
    }

    def step_and_derivative(*leaves_by_source: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        *differentiated, draws, cotangents = leaves_by_source

        def step(gate_terms: list[Tensor], states: list[Tensor], parameters: list[Tensor]) -> list[Tensor]:
            extras = dict(zip(wiring.parameters + wiring.noises, parameters + draws, strict=False))
            new_states = wiring.step(_paired_gates(wiring, gate_terms), states, extras | constants)
            return _with_noise(new_states, noise, draws)

        if not training:
            return step(*differentiated), []
        new_states, pull_back = torch.func.vjp(step, *differentiated)[:2]
        return new_states, [gradient for gradients in pull_back(cotangents) for gradient in gradients]

    examples = [[torch.full((*_LEADING_SHAPE, hidden), 0.5) for _ in range(count)] for count in leaf_counts.values()]
    try:
        with torch.set_grad_enabled(training):
            module = make_fx(torch.func.functionalize(step_and_derivative), _decompositions())(*examples)
    except Exception as error:
        raise NotCovered("code that torch cannot trace, such as a branch on a tensor's value") from error
    module.graph.eliminate_dead_code()
    leaves = [Leaf(source, place) for source, count in leaf_counts.items() for place in range(count)]
    return _GraphReader(module, leaves, hidden).read(len(wiring.states), wiring.is_built_in)


def _paired_gates(wiring: Wiring, gate_terms: list[Tensor]) -> list[Any]:
    """Return the gates as `step` takes them, where a gate that is `apart` is a pair of neighbouring terms."""
    terms = iter(gate_terms)
    return [(next(terms), next(terms)) if name in wiring.apart else next(terms) for name in wiring.gates]


def _with_noise(states: Sequence[Tensor], noise: float, draws: list[Tensor]) -> list[Tensor]:
    """Add noise of that standard deviation to each state. The last draws are the states' own."""
    if not noise:
        return list(states)
    return [state + noise * draw for state, draw in zip(states, draws[-len(states) :], strict=True)]


class _GraphReader:
    """A translator from the graph that torch traced to a `Trace`.

    The methods that add a node to the trace return its index there.
    """

    def __init__(self, module: fx.GraphModule, leaves: list[Leaf], hidden: int) -> None:
        self._module = module
        self._leaves = leaves
        self._shape = (*_LEADING_SHAPE, hidden)
        self._nodes: list[Leaf | Operation] = [*leaves]
        self._indices = dict(zip(module.graph.find_nodes(op="placeholder"), range(len(leaves)), strict=True))
        self._known_values: dict[fx.Node, Any] = {}  # These are the values that depend on no input.
        self._constants: list[float] = []
        self._fixed_parameters: list[np.ndarray] = []

    def read(self, state_count: int, is_built_in: bool) -> Trace:
        """Return the trace of the graph, whose results are the new states and then any gradients."""
        for node in self._module.graph.nodes:
            if node.op == "get_attr":
                self._known_values[node] = getattr(self._module, node.target)
            elif node.op == "call_function":
                self._read_call(node)
        (output,) = self._module.graph.find_nodes(op="output")
        results = [self._index_of(node) for node in output.args[0]]
        return Trace(
            nodes=tuple(self._nodes),
            states=tuple(results[:state_count]),
            gradients=tuple(zip(self._leaves, results[state_count:], strict=False)),
            constants=np.array(self._constants, np.float32),
            fixed_parameters=self._fixed_parameters,
            is_built_in=is_built_in,
        )

    def _read_call(self, node: fx.Node) -> None:
        """Work out a call now if it depends on no input, and otherwise add it to the trace."""
        if all(argument in self._known_values for argument in node.all_input_nodes):
            # torch works out the constants, so they keep the precision and the type that the cell gave them.
            arguments, options = fx.node.map_arg((node.args, node.kwargs), self._known_values.__getitem__)
            self._known_values[node] = node.target(*arguments, **options)  # type: ignore[operator]
        else:
            self._indices[node] = self._add_call(node)

    def _add_call(self, node: fx.Node) -> int:
        """Add a call, or raise `NotCovered` unless it gives state-shaped float32, bool, or integers from `where`."""
        name = _aten_name(node.target)
        result: Any = node.meta.get("val")
        if not (torch.is_tensor(result) and result.shape == self._shape):
            raise NotCovered(f"`{name}`")
        picks_integer_constants = name == "where" and result.dtype == torch.int64  # logsigmoid's derivative does so.
        if not (result.dtype in (torch.float32, torch.bool) or picks_integer_constants):
            raise NotCovered(f"values of type {result.dtype}")
        index = self._add_operation(name, [*node.args], node.kwargs)
        if result.dtype == torch.bool and name not in BOOLEAN_OPERATIONS:  # In torch, True + True is True and not 2.
            return self._add(Operation("ne", (index, self._add_constant(0))))
        return index

    def _add_operation(self, name: str, arguments: list[Any], options: dict[str, Any]) -> int:
        """Add a torch operation, or raise `NotCovered`. A fill becomes a constant, and a copy adds no node."""
        if name.startswith("empty"):  # Only its shape is used, by a fill.
            return self._add_constant(0)
        if name == "full_like":
            return self._add_constant(arguments[1])
        if name in _COPYING_OPERATIONS:
            return self._index_of(arguments[0])
        if name not in OPERATIONS or set(options) - {"alpha"}:
            raise NotCovered(f"`{name}`")
        arguments += options.values()
        if name == "pow" and _is_multiple_of_half(arguments[1]):
            # Such an exponent goes into the code, where the power becomes a few products and at most one root.
            base, exponent = arguments[:2]
            return self._add(Operation(name, (self._add_argument(base), float(exponent))))
        return self._add(Operation(name, tuple(map(self._add_argument, arguments))))

    def _add_argument(self, argument: Any) -> int | None:
        """Return the index of an operation's argument, which is a graph node or a number. None stays None."""
        if argument is None:
            return None
        return self._index_of(argument) if isinstance(argument, fx.Node) else self._add_constant(argument)

    def _index_of(self, node: fx.Node) -> int:
        """Return a graph node's index in the trace. A value that depends on no input is added on its first use."""
        if node not in self._indices:
            self._indices[node] = self._add_tensor(self._known_values[node])
        return self._indices[node]

    def _add_tensor(self, tensor: Tensor) -> int:
        """Add a constant tensor, which must be the same for all members and trials, though it may differ by unit."""
        rows = tensor.detach().float().expand(self._shape).flatten(0, 1).numpy()
        if len(np.unique(rows)) == 1:
            return self._add_constant(rows[0, 0])
        if not all(np.array_equal(row, rows[0], equal_nan=True) for row in rows):
            raise NotCovered(f"a tensor of shape {tuple(tensor.shape)}")
        learned_count = sum(leaf.source == "parameter" for leaf in self._leaves)
        leaf = Leaf("parameter", learned_count + len(self._fixed_parameters))
        self._fixed_parameters.append(rows[0].copy())
        return self._add(leaf)

    def _add_constant(self, value: float) -> int:
        self._constants.append(float(value))
        return self._add(Leaf("constant", len(self._constants) - 1))

    def _add(self, node: Leaf | Operation) -> int:
        self._nodes.append(node)
        return len(self._nodes) - 1


def _is_multiple_of_half(exponent: Any) -> bool:
    """Return whether an exponent is a plain number, and a whole multiple of ½."""
    return not isinstance(exponent, fx.Node) and float(2 * exponent).is_integer()


def _aten_name(operation: Any) -> str:
    """Return the name of a torch operation without its overload, such as "add" for `add.Tensor`."""
    return getattr(operation, "__name__", "").partition(".")[0]


@cache
def _decompositions() -> dict[Any, Any]:
    """Return torch's rules for reducing an operation to simpler ones, for the operations with no compiled form."""
    from torch._decomp import core_aten_decompositions

    rules = core_aten_decompositions()
    return {operation: rule for operation, rule in rules.items() if _aten_name(operation) not in OPERATIONS}
