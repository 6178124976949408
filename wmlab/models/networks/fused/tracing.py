"""Trace a cell's step and its derivative with torch, into a list of operations on units."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from wmlab.models.networks.fused.decompositions import decompositions
from wmlab.models.networks.fused.graphs import LEADING_SHAPE, GraphReader, Leaf, Nodes, NotCovered
from wmlab.models.networks.wiring import Wiring

_NEGLIGIBLE = 1e-18  # Fading gradients are dropped below this, before their products turn denormal, which is very slow.


class Trace(NamedTuple):
    """A cell's step and its derivative, as a list of nodes in which each depends only on earlier ones."""

    nodes: Nodes
    states: tuple[int, ...]  # The index of the node that holds each new state.
    gradients: tuple[tuple[Leaf, int], ...]  # Each gate, state and learned parameter, with its gradient's node.
    constants: np.ndarray  # These stay out of the compiled code, so that another value needs no compiling.
    fixed_parameters: list[np.ndarray]  # Numbers for each unit that are not learned. They follow the learned ones.
    is_built_in: bool


class Traces(NamedTuple):
    """A cell's trace in each mode, as it may compute something else in a test than in training."""

    training: Trace
    testing: Trace  # This one needs no derivative.


def trace_both_modes(wiring: Wiring, hidden: int) -> Traces:
    """Trace the cell as it is trained and as it is tested, or raise `NotCovered`."""
    if wiring.is_built_in:
        return _built_in_traces(wiring, hidden)
    return Traces(_trace(wiring, hidden, training=True), _trace(wiring, hidden, training=False))


@lru_cache
def _built_in_traces(wiring: Wiring, hidden: int) -> Traces:
    """Trace once for all jobs and both modes, as a built-in cell is a frozen value that ignores the mode."""
    trace = _trace(wiring, hidden, training=True)
    return Traces(trace, trace)


@torch.inference_mode(False)
def _trace(wiring: Wiring, hidden: int, training: bool) -> Trace:
    """Trace the step in one mode, and in training its derivative too."""
    wiring = wiring.in_mode(training)
    constants = wiring.constants_like(torch.zeros(1, 1, hidden))
    leaf_counts = {
        "gate": len(wiring.gates) + len(wiring.apart),
        "state": len(wiring.states),
        "parameter": len(wiring.parameters),
        "noise": len(wiring.noises),
        "cotangent": len(wiring.states),
    }

    def step_and_derivative(*leaves_by_source: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        *differentiated, draws, cotangents = leaves_by_source

        def step(gate_terms: list[Tensor], states: list[Tensor], parameters: list[Tensor]) -> list[Tensor]:
            extras = dict(zip(wiring.parameters + wiring.noises, parameters + draws, strict=True))
            return list(wiring.step(_paired_gates(wiring, gate_terms), states, extras | constants))

        if not training:
            return step(*differentiated), []
        new_states, pull_back = torch.func.vjp(step, *differentiated)[:2]
        pairs = zip(cotangents, new_states, strict=True)
        cotangents = [_unless_negligible(cotangent, state, wiring.is_built_in) for cotangent, state in pairs]
        return new_states, [gradient for gradients in pull_back(cotangents) for gradient in gradients]

    examples = [[torch.full((*LEADING_SHAPE, hidden), 0.5) for _ in range(count)] for count in leaf_counts.values()]
    try:
        with torch.set_grad_enabled(training):
            module = graph_of(step_and_derivative, examples)
    except Exception as error:
        raise NotCovered("code that torch cannot trace, such as a branch on a tensor's value") from error
    leaves = [Leaf(source, place) for source, count in leaf_counts.items() for place in range(count)]
    reader = GraphReader(module, leaves, hidden)
    results = reader.read()
    state_count = len(wiring.states)
    return Trace(
        nodes=tuple(reader.nodes),
        states=tuple(results[:state_count]),
        gradients=tuple(zip(leaves, results[state_count:], strict=False)),
        constants=np.array(reader.constants, np.float32),
        fixed_parameters=reader.fixed_parameters,
        is_built_in=wiring.is_built_in,
    )


def graph_of(function: Callable[..., Any], examples: list[list[Tensor]]) -> fx.GraphModule:
    """Return the graph of the operations that a function's results need, none of which changes a tensor in place."""
    module = make_fx(torch.func.functionalize(function), decompositions())(*examples)
    schemas = [node.target._schema for node in module.graph.nodes if hasattr(node.target, "_schema")]
    if any(schema.is_mutable for schema in schemas):  # The first pass misses what `rms_norm` and its like do inside.
        module = make_fx(torch.func.functionalize(module), decompositions())(*examples)
    module.graph.eliminate_dead_code()
    return module


def _paired_gates(wiring: Wiring, gate_terms: list[Tensor]) -> list[Any]:
    """Return the gates as `step` takes them, where a gate that is `apart` is a pair of neighbouring terms."""
    terms = iter(gate_terms)
    return [(next(terms), next(terms)) if name in wiring.apart else next(terms) for name in wiring.gates]


def _unless_negligible(cotangent: Tensor, state: Tensor, is_built_in: bool) -> Tensor:
    """Return the derivative by a state, or zero where it has faded to nothing.

    A user's cell may divide one huge state by another, and then a tiny derivative by such a state still counts. So its
    derivatives are weighed by the size of their states.
    """
    effect = cotangent if is_built_in else cotangent * state.abs().clamp(min=1)
    return torch.where(effect.abs() < _NEGLIGIBLE, 0, cotangent)
