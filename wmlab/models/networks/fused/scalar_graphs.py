"""Turn a graph that torch traced on small tensors into operations on single numbers.

Each tensor is stood in for by one of the same shape that holds, for each element, the index of the node that computes
it. torch itself then does whatever only moves elements about, such as slicing and stacking.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor, fx

from wmlab.models.networks.fused.decompositions import aten_name
from wmlab.models.networks.fused.graphs import Leaf, NotCovered, Operation
from wmlab.models.networks.fused.operations import OPERATIONS, Exponent

# Beside a cell's operations, a loss may use these, which LLVM leaves to the C library.
LOSS_OPERATIONS = OPERATIONS | {name: operator.methodcaller("intrinsic", name) for name in ("sin", "cos")}
_MOST_NODES = 20_000  # A longer function takes LLVM more than a second or so.
_MOVES = {
    *("alias", "clone", "detach", "lift_fresh_copy", "view", "_unsafe_view", "squeeze", "unsqueeze", "expand"),
    *("permute", "select", "slice", "split_with_sizes", "select_scatter", "slice_scatter", "cat", "flip", "getitem"),
}
_FOLDS = {"sum": "add", "amax": "maximum", "amin": "minimum"}


class ScalarReader:
    """A translator of one graph. Its methods take and return tensors of the indices of nodes.

    Attributes:
        nodes: The nodes so far, of which each depends only on earlier ones. A float is a constant.
    """

    def __init__(self, module: fx.GraphModule) -> None:
        self.nodes: list[Leaf | Operation | float] = []
        self._module = module
        self._indices: dict[str, int] = {}
        self._known_values: dict[fx.Node, Any] = {}  # These are the values that depend on no input.
        self._tensors: dict[fx.Node, Any] = {}

    def read(self, sources: list[str]) -> list[list[int]]:
        """Translate the graph, whose inputs come from these sources. Return the nodes of each of its results."""
        for node, source in zip(self._module.graph.find_nodes(op="placeholder"), sources, strict=True):
            example = node.meta["val"]
            leaves = [self._add(Leaf(source, place)) for place in range(example.numel())]
            self._tensors[node] = torch.tensor(leaves).view(example.shape)
        for node in self._module.graph.nodes:
            if node.op == "get_attr":
                self._known_values[node] = getattr(self._module, node.target)
            elif node.op == "call_function" and set(node.all_input_nodes) <= self._known_values.keys():
                arguments, options = fx.node.map_arg((node.args, node.kwargs), self._known_values.__getitem__)
                self._known_values[node] = node.target(*arguments, **options)
            elif node.op == "call_function":
                self._tensors[node] = self._read_call(node)
        (output,) = self._module.graph.find_nodes(op="output")
        return [self._tensor_of(result).flatten().tolist() for result in output.args[0]]

    def _read_call(self, node: Any) -> Any:
        """Add the nodes of a call that depends on the inputs."""
        name = aten_name(node.target)
        arguments = fx.node.map_arg(node.args, self._tensor_of)
        special_forms: dict[str, Callable[..., Tensor]] = {
            "_to_copy": partial(self._converted, node),
            "full_like": lambda like, value: self._tensor_of(value).expand(like.shape),
            "gather": self._gathered,
            "scatter": partial(self._scattered, False),
            "scatter_add": partial(self._scattered, True),
            "mm": lambda left, right: self._folded("add", self._applied("mul", left[..., None], right), [1]),
            **{reduction: partial(self._folded, fold) for reduction, fold in _FOLDS.items()},
        }
        if name in _MOVES:
            return node.target(*arguments, **node.kwargs)
        if name in special_forms:
            return special_forms[name](*arguments)
        if name not in LOSS_OPERATIONS or set(node.kwargs) - {"alpha"}:
            raise NotCovered(f"`{name}`")
        if name == "pow" and not torch.is_tensor(arguments[1]) and float(2 * arguments[1]).is_integer():
            arguments = arguments[0], Exponent(float(arguments[1]))
        result = self._applied(name, *arguments, *node.kwargs.values())
        return self._applied("ne", result, 0) if node.meta["val"].dtype == torch.bool else result

    def _converted(self, node: Any, values: Tensor) -> Tensor:
        """Return values in another type. Integers and truth values are kept as floats, in which they are exact."""
        old_type, new_type = node.args[0].meta["val"].dtype, node.meta["val"].dtype
        if new_type == torch.bool:
            return self._applied("ne", values, 0)
        if new_type == torch.float32 or not (old_type.is_floating_point or new_type.is_floating_point):
            return values
        raise NotCovered(f"values of type {new_type}")

    def _applied(self, name: str, *arguments: Any) -> Tensor:
        """Apply an operation to each element of its broadcast arguments. None and an exponent stay as they are."""
        operands = {
            place: argument if torch.is_tensor(argument) else self._tensor_of(argument)
            for place, argument in enumerate(arguments)
            if not isinstance(argument, Exponent | None)
        }
        broadcast = torch.broadcast_tensors(*operands.values())
        results = []
        for element in zip(*(operand.flatten().tolist() for operand in broadcast), strict=True):
            by_place = dict(enumerate(arguments)) | dict(zip(operands, element, strict=True))
            results.append(self._add(Operation(name, tuple(by_place.values()))))
        return torch.tensor(results, dtype=torch.int64).view(broadcast[0].shape)

    def _folded(self, name: str, values: Tensor, axes: list[int] | None = None, keepdim: bool = False) -> Tensor:
        """Reduce values along these axes, or along all, with an operation that takes two."""
        for axis in axes or range(values.dim()):
            values = reduce(partial(self._applied, name), values.split(1, axis))
        return values if keepdim else values.squeeze(tuple(axes or range(values.dim())))

    def _gathered(self, values: Tensor, axis: int, index: Tensor) -> Tensor:
        """Return `torch.gather`, by asking of each place whether the index names it."""
        result = self._tensor_of(float("nan"))
        for place, candidates in enumerate(values.split(1, axis)):
            result = self._applied("where", self._applied("eq", index, place), candidates, result)
        return result

    def _scattered(self, adds: bool, values: Tensor, axis: int, index: Tensor, source: Tensor | float) -> Tensor:
        """Return `torch.scatter` or `torch.scatter_add`, for one index along the axis."""
        if index.shape[axis] != 1:
            raise NotCovered("`scatter`")
        new_values = self._applied("add", values, source) if adds else source
        is_named = torch.cat([self._applied("eq", index, place) for place in range(values.shape[axis])], axis)
        return self._applied("where", is_named, new_values, values)

    def _tensor_of(self, argument: Any) -> Any:
        """Return the nodes of a value in the graph, or of a number."""
        if isinstance(argument, fx.Node) and argument in self._tensors:
            return self._tensors[argument]
        constant = torch.as_tensor(self._known_values[argument] if isinstance(argument, fx.Node) else argument)
        indices = [self._add(float(value)) for value in constant.flatten().tolist()]
        return torch.tensor(indices, dtype=torch.int64).view(constant.shape)

    def _add(self, node: Leaf | Operation | float) -> int:
        """Add a node, unless the same one is there already, and return its index."""
        key = repr(node)  # Unlike the numbers themselves, this tells 0 from −0, and finds a NaN again.
        if key not in self._indices:
            if len(self.nodes) == _MOST_NODES:
                raise NotCovered(f"more than {_MOST_NODES:,} operations for each answer")
            self._indices[key] = len(self.nodes)
            self.nodes.append(node)
        return self._indices[key]
