"""Translate the graph that torch traced into a list of nodes, each with a value for every unit of a trial."""

import operator
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, fx

from wmlab.models.networks.fused.decompositions import aten_name, is_unit_axis
from wmlab.models.networks.fused.operations import BOOLEAN_OPERATIONS, OPERATIONS, REDUCTIONS, Exponent

LEADING_SHAPE = (2, 3)  # The traced tensors have axes for members and trials, as on the torch backend.
_COPIES = ("alias", "clone", "detach", "lift_fresh_copy", "_to_copy", "expand")
_RESHAPES = ("view", "_unsafe_view", "squeeze", "unsqueeze")
# These may give integers, which are exact as floats: counts of units, their places, and picks among constants.
_INTEGER_OPERATIONS = ("where", *REDUCTIONS, *_COPIES, *_RESHAPES)
_BINARY_FORMS = {"sum": "add", "amax": "maximum", "amin": "minimum"}

# A tensor is one node, or several if it holds several values for each unit side by side, as `torch.cat` makes it.
# A tensor with one value for each trial is a node that is the same for all units.
Parts = tuple[int, ...]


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
    """A node of a trace that applies one of the `OPERATIONS` or `REDUCTIONS` to earlier nodes."""

    name: str
    arguments: tuple[int | Exponent | None, ...]  # An int is the index of an earlier node.


Nodes = tuple[Leaf | Operation, ...]


class GraphReader:
    """A translator of one graph, whose inputs are the `leaves`. A method that adds a node returns its index.

    Attributes:
        nodes: The nodes so far, of which each depends only on earlier ones.
        constants: The values of the leaves whose source is "constant".
        fixed_parameters: The numbers for each unit that are not learned. Their leaves follow the learned ones.
    """

    def __init__(self, module: fx.GraphModule, leaves: list[Leaf], hidden: int) -> None:
        self.nodes: list[Leaf | Operation] = []
        self.constants: list[float] = []
        self.fixed_parameters: list[np.ndarray] = []
        self._module = module
        self._hidden = hidden
        self._indices: dict[Leaf | Operation, int] = {}
        self._known_values: dict[fx.Node, Any] = {}  # These are the values that depend on no input.
        placeholders = module.graph.find_nodes(op="placeholder")
        self._parts: dict[fx.Node, Parts] = {
            node: (self._add(leaf),) for node, leaf in zip(placeholders, leaves, strict=True)
        }

    def read(self) -> list[int]:
        """Translate the graph, and return the index of each of its results. Raise `NotCovered` if that fails."""
        for node in self._module.graph.nodes:
            if node.op == "get_attr":
                self._known_values[node] = getattr(self._module, node.target)
            elif node.op == "call_function":
                self._read_call(node)
        (output,) = self._module.graph.find_nodes(op="output")
        return [index for node in output.args[0] for index in self._parts_of(node, (*LEADING_SHAPE, self._hidden))]

    def _read_call(self, node: fx.Node) -> None:
        """Work out a call now if it depends on no input, and otherwise add it."""
        if all(argument in self._known_values for argument in node.all_input_nodes):
            # torch works out the constants, so they keep the precision and the type that the cell gave them.
            arguments, options = fx.node.map_arg((node.args, node.kwargs), self._known_values.__getitem__)
            self._known_values[node] = node.target(*arguments, **options)  # type: ignore[operator]
        elif aten_name(node.target) != "split_with_sizes":  # Each of its results is added by the call that picks it.
            self._parts[node] = self._add_call(node)

    def _add_call(self, node: Any) -> Parts:
        """Add a call, whose result must have its own values for each member and trial."""
        name = _name_of(node)
        result = node.meta.get("val")
        if name in REDUCTIONS:
            parts = self._add_reduction(name, *node.args[:2])
        elif not (torch.is_tensor(result) and self._is_covered_shape(result.shape)):
            raise NotCovered(f"`{name}`")
        elif name in ("cat", "slice", "split"):
            parts = self._regroup(name, node)
        elif name in _RESHAPES:
            parts = self._parts[node.args[0]]
        else:
            parts = self._add_elementwise(name, node)
        if not _has_covered_type(name, node):
            raise NotCovered(f"values of type {result.dtype}")
        if result.dtype == torch.bool and name not in BOOLEAN_OPERATIONS:  # In torch, True + True is True and not 2.
            return tuple(self._add(Operation("ne", (index, self._add_constant(0)))) for index in parts)
        return parts

    def _is_covered_shape(self, shape: tuple[int, ...]) -> bool:
        """Return whether a tensor of that shape has one value for each trial, or a whole number for each unit."""
        leading, rest = shape[:2], shape[2:]
        is_by_unit = len(rest) == 1 and rest[0] > 0 and rest[0] % self._hidden == 0
        return leading == LEADING_SHAPE and (is_by_unit or rest in ((), (1,)))

    def _add_reduction(self, name: str, operand: fx.Node, axes: list[int] | None = None) -> Parts:
        """Add a reduction, which must be over units alone."""
        tensor = operand.meta["val"]
        if not (axes and all(is_unit_axis(tensor, axis) for axis in axes)):
            raise NotCovered("a sum, mean or extreme over trials or members")
        if tensor.shape[-1] == 1:
            return self._parts[operand]
        total, *others = (self._add(Operation(name, (part,))) for part in self._parts[operand])
        for other in others:
            total = self._add(Operation(_BINARY_FORMS[name], (total, other)))
        return (total,)

    def _regroup(self, name: str, node: Any) -> Parts:
        """Return the parts that `cat` joins, or that a slice or a split picks. They must hold whole sets of units."""
        if name == "cat":
            operands, axis = _with_defaults(node.args, None, 0)
            shapes = [operand.meta["val"].shape for operand in operands]
            is_whole = all(shape[-1] % self._hidden == 0 for shape in shapes)
            if is_whole and is_unit_axis(node.meta["val"], axis):
                return tuple(chain.from_iterable(map(self._parts_of, operands, shapes)))
            raise NotCovered("`cat`")
        operand, axis, stretch = _picked_stretch(name, node)
        tensor = operand.meta["val"]
        start, stop, step = stretch.indices(tensor.shape[axis])
        if (start, stop, step) == (0, tensor.shape[axis], 1):
            return self._parts[operand]
        if not is_unit_axis(tensor, axis) or step != 1 or start % self._hidden or stop % self._hidden:
            raise NotCovered(f"`{name}`")
        return self._parts[operand][start // self._hidden : stop // self._hidden]

    def _add_elementwise(self, name: str, node: Any) -> Parts:
        """Add an operation for each part of a call's result. A fill becomes a constant, and a copy adds no node."""
        shape = node.meta["val"].shape
        if name == "full_like" or name.startswith("empty"):  # What is empty lends only its shape, to a fill.
            return self._parts_of(node.args[1] if name == "full_like" else 0, shape)
        if name in _COPIES:
            return self._parts_of(node.args[0], shape)
        if name not in OPERATIONS or set(node.kwargs) - {"alpha"}:
            raise NotCovered(f"`{name}`")
        arguments = [*node.args, *node.kwargs.values()]
        if name == "pow" and _is_multiple_of_half(arguments[1]):
            arguments[1] = Exponent(float(arguments[1]))
        parts_by_argument = [self._parts_of(argument, shape) for argument in arguments]
        return tuple(self._add(Operation(name, operands)) for operands in zip(*parts_by_argument, strict=True))

    def _parts_of(self, argument: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
        """Return the parts of an argument that is broadcast to that shape. None and an exponent stay as they are."""
        part_count = max(1, int(np.prod(shape[2:])) // self._hidden)
        if argument is None or isinstance(argument, Exponent):
            return (argument,) * part_count
        if not isinstance(argument, fx.Node):
            return (self._add_constant(argument),) * part_count
        if argument in self._known_values:
            return self._add_tensor(self._known_values[argument], shape, part_count)
        parts = self._parts[argument]
        return parts * (part_count // len(parts))

    def _add_tensor(self, tensor: Tensor, shape: tuple[int, ...], part_count: int) -> Parts:
        """Add a constant tensor, which must be the same for all members and trials, though it may differ by unit."""
        rows = tensor.detach().float().expand(shape).flatten(0, 1).numpy()
        if not all(np.array_equal(row, rows[0], equal_nan=True) for row in rows):
            raise NotCovered(f"a tensor of shape {tuple(tensor.shape)}")
        return tuple(map(self._add_fixed_values, rows[0].reshape(part_count, -1)))

    def _add_fixed_values(self, values: np.ndarray) -> int:
        """Add a number for each unit: as a constant if they are all the same, and otherwise as a fixed parameter."""
        if len(np.unique(values)) == 1:
            return self._add_constant(values[0])
        parameters = [index for node, index in self._indices.items() if node[0] == "parameter"]
        fixed_indices = parameters[len(parameters) - len(self.fixed_parameters) :]
        for index, earlier_values in zip(fixed_indices, self.fixed_parameters, strict=True):
            if np.array_equal(values, earlier_values):
                return index
        self.fixed_parameters.append(values.copy())
        return self._add(Leaf("parameter", len(parameters)))

    def _add_constant(self, value: float) -> int:
        self.constants.append(float(value))
        return self._add(Leaf("constant", len(self.constants) - 1))

    def _add(self, node: Leaf | Operation) -> int:
        """Add a node, unless the same one is there already."""
        if node not in self._indices:
            self._indices[node] = len(self.nodes)
            self.nodes.append(node)
        return self._indices[node]


def _name_of(node: fx.Node) -> str:
    """Return the name of a call's operation. Only a split has several results, so picking one is called "split"."""
    return "split" if node.target is operator.getitem else aten_name(node.target)


def _has_covered_type(name: str, node: fx.Node) -> bool:
    """Return whether a call gives float32, truth values, or integers that it did not round from floats."""
    dtype = node.meta["val"].dtype
    if dtype == torch.int64 and name in _INTEGER_OPERATIONS:
        return not any(operand.meta["val"].is_floating_point() for operand in node.all_input_nodes)
    return dtype in (torch.float32, torch.bool)


def _picked_stretch(name: str, node: Any) -> tuple[fx.Node, int, slice]:
    """Return the operand of a "slice" or a "split", the axis, and the stretch of that axis that is picked."""
    if name == "slice":
        operand, axis, *bounds = _with_defaults(node.args, None, 0, None, None, 1)
        return operand, axis, slice(*bounds)
    split, place = node.args
    operand, sizes, axis = _with_defaults(split.args, None, None, 0)
    edges = list(pairwise(accumulate(sizes, initial=0)))
    return operand, axis, slice(*edges[place])


def _with_defaults(arguments: tuple[Any, ...], *defaults: Any) -> tuple[Any, ...]:
    """Return a call's arguments, with the last ones that torch leaves out when they have their defaults."""
    return (*arguments, *defaults[len(arguments) :])


def _is_multiple_of_half(exponent: Any) -> bool:
    """Return whether an exponent is a plain number, and a whole multiple of ½."""
    return not isinstance(exponent, fx.Node) and float(2 * exponent).is_integer()
