"""Seeded random expressions over every operation that the compiler accepts, against torch in value and gradient."""

import ctypes
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from wmlab.kernels.simd import padded
from wmlab.models.networks.fused.compiler import Strides, _compiled, compile_cell
from wmlab.models.networks.fused.graphs import Operation
from wmlab.models.networks.fused.operations import OPERATIONS
from wmlab.models.networks.fused.tracing import trace_both_modes
from wmlab.models.networks.layout import SHARD_ROWS
from wmlab.models.networks.wiring import Wiring

TERMS = {
    "sigmoid": lambda a, b: a.sigmoid(),
    "tanh": lambda a, b: a.tanh(),
    "exp": lambda a, b: a.exp(),
    "expm1": lambda a, b: a.expm1(),
    "log": lambda a, b: a.log(),
    "log1p": lambda a, b: a.log1p(),
    "softplus": lambda a, b: functional.softplus(a),
    "steep softplus": lambda a, b: functional.softplus(a, beta=3, threshold=3),
    "log of a sigmoid": lambda a, b: a.sigmoid().log(),
    "log of a softplus": lambda a, b: functional.softplus(a).log(),
    "share of two sigmoids": lambda a, b: a.sigmoid() / (a.sigmoid() + b.sigmoid()),
    "log-sigmoid": lambda a, b: functional.logsigmoid(a),
    "silu": lambda a, b: functional.silu(a),
    "divide": torch.div,
    "reciprocal": lambda a, b: a.reciprocal(),
    "sqrt": lambda a, b: a.sqrt(),
    "rsqrt": lambda a, b: a.rsqrt(),
    "cube": lambda a, b: a**3,
    "zeroth power": lambda a, b: a**0 * b,
    "negative power": lambda a, b: a**-2,
    "half power": lambda a, b: a**-1.5,
    "fractional power": lambda a, b: a**0.3,
    "high even power": lambda a, b: a**20,
    "high odd power": lambda a, b: a**17,
    "power in a tensor": lambda a, b: a ** torch.tensor(2.0),
    "power in a whole tensor": lambda a, b: a ** torch.tensor(3),
    "power of a number": lambda a, b: 2**a,
    "power": torch.pow,
    "add": lambda a, b: torch.add(a, b, alpha=0.5),
    "subtract": lambda a, b: torch.sub(a, b, alpha=2),
    "from one": lambda a, b: 1 - a,
    "multiply": torch.mul,
    "negate": lambda a, b: -a,
    "abs": lambda a, b: a.abs(),
    "sign": lambda a, b: a.sign() * b,
    "lerp": lambda a, b: a.lerp(b, 0.3),
    "lerp to the end": lambda a, b: (1e9 * a).lerp(b, 1.0),
    "gated lerp": lambda a, b: a.lerp(b, b.sigmoid()),
    "relu": lambda a, b: a.relu(),
    "clamp": lambda a, b: a.clamp(-1, 2),
    "clamp from below": lambda a, b: a.clamp(min=0.5),
    "clamp to a tensor": lambda a, b: a.clamp(min=b),
    "clamp between tensors": lambda a, b: a.clamp(-b, b),
    "hardtanh": lambda a, b: functional.hardtanh(a),
    "relu6": lambda a, b: functional.relu6(a),
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "leaky relu": lambda a, b: functional.leaky_relu(a, 0.2),
    "elu": lambda a, b: functional.elu(a, 0.7),
    "selu": lambda a, b: functional.selu(a),
    "where": lambda a, b: torch.where(a > b, a, 0.5 * b),
    "isnan": lambda a, b: (a / b).detach().isnan() * b,
    "isinf": lambda a, b: (a / b).detach().isinf() * b,
    "orders": lambda a, b: (a >= b) * a + (a < 1) * b + (a <= 0) * 2.0,
    "equalities": lambda a, b: (a == b) * a + (a != 1) * b,
    "sum of truths": lambda a, b: ((a > 0) + (b > 0)) * a,
    "product of truths": lambda a, b: ((a > 0) * (b > 0)) * a,
    "cast to truth": lambda a, b: a.bool() * b,
    "filled truth": lambda a, b: torch.full_like(a, 2, dtype=torch.bool) * b,
    "logic": lambda a, b: (a.logical_and(b) * 2.0 + a.logical_or(b) * 3.0 + a.logical_not()) * b,
    "bits": lambda a, b: (((a > 0) & (b > 0)) | ~(a > b)) * a,
    "straight through": lambda a, b: a + ((a > 0).float() - a).detach(),
    "in place": lambda a, b: a.clone().mul_(b).add_(1),
}
# Every pair of these occurs, so there are ties, zeros and the corners of the clamps.
LEVELS = [-300, -60, -35, -7.3, -3, -2, -1, -0.5, -1e-3, 0, 1e-6, 0.5, 1, 2, 3, 6, 21, 45, 1e4]
PAIRS = np.concatenate([list(product(LEVELS, LEVELS)), 3 * np.random.default_rng(0).normal(size=(39, 2))])
A, B = np.ascontiguousarray(PAIRS.T, np.float32)
UNITS = len(A)


@dataclass(frozen=True)
class Expression:
    """Each term takes the latest value and an earlier one."""

    terms: tuple
    gates = ("a",)

    def step(self, a, h):
        values = [h, a]
        for name, other in self.terms:
            values.append(TERMS[name](values[-1], values[other]))
        return values[-1]


class OtherRounding(TorchDispatchMode):
    """Rounds each inexact operation in another way, which shows how far two right results may be apart."""

    transcendental = ("sigmoid", "tanh", "exp", "expm1", "log", "log1p", "softplus", "pow", "rsqrt", "elu", "silu")
    arithmetic = ("mul", "mul_", "div", "lerp", "reciprocal", "sqrt")

    def __init__(self, seed):
        super().__init__()
        self.rng = np.random.default_rng(seed)

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        name = operation.__name__.partition(".")[0]
        if name not in self.transcendental + self.arithmetic or not result.is_floating_point():
            return result
        errors = torch.tensor(self.rng.choice([-1, 1], result.shape) * self.rng.uniform(2e-7, 1e-6, result.shape))
        flushed = result.masked_fill(result.abs() < 1e-36, 0)
        return result.copy_(flushed * (1 + errors))


def on_torch(cell):
    a, h = (torch.tensor(values, requires_grad=True) for values in (A, B))
    new = cell.step(a, h)
    gradients = torch.autograd.grad(new.sum(), (a, h), materialize_grads=True)
    return torch.stack([new.detach(), *gradients]).numpy()


def call(address, *arrays):
    kind = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * len(arrays))
    kind(address)(1, *(array.ctypes.data for array in arrays))


def compiled(trace):
    width = padded(UNITS)
    cell = compile_cell(trace, Strides(UNITS, width, width, width))
    gate, state, h, own, noise, own_gradient = np.zeros((6, SHARD_ROWS * width), np.float32)
    saved = np.zeros(SHARD_ROWS * cell.saved * width, np.float32)
    gate[:UNITS] = A
    state[:UNITS] = B
    call(cell.forward, gate, state, saved, own, trace.constants, noise, h)
    state[:] = 1
    call(cell.backward, gate, state, saved, own, trace.constants, own_gradient)
    return np.stack([h, gate, state])[:, :UNITS]


@np.errstate(all="ignore")
def assert_agree(cell):
    """Compare wherever rounding does not decide, and return the operations that were compiled."""
    trace = trace_both_modes(Wiring.of(cell), UNITS).training
    actual, expected = compiled(trace), on_torch(cell)
    others = []
    for seed in range(6):
        with OtherRounding(seed):
            others.append(on_torch(cell))
    is_same = (others == expected) | (np.isnan(others) & np.isnan(expected))
    spread = np.where(is_same, 0, np.abs(others - expected)).max(axis=0)
    is_decided = np.isfinite(spread)
    assert is_decided.mean() > 0.7
    is_decided[1:, np.isnan(expected[0])] = False  # NaN has no derivative
    is_right = np.isclose(actual, expected, rtol=1e-4, atol=1e-30 + 10 * np.nan_to_num(spread), equal_nan=True)
    wrong = [
        f"{('value', 'd/da', 'd/dh')[row]} at a={A[unit]}, h={B[unit]}: {actual[row, unit]}, not {expected[row, unit]}"
        for row, unit in np.argwhere(is_decided & ~is_right)
    ]
    assert not wrong, f"{cell.terms}: {len(wrong)} wrong, such as {wrong[:4]}"
    return {node.name for node in trace.nodes if isinstance(node, Operation)}


def test_each_term_agrees_and_together_they_reach_every_operation():
    reached = set()
    for name in TERMS:
        reached |= assert_agree(Expression(((name, 0),)))
    assert reached == set(OPERATIONS)


def random_expressions(seed):
    """Deal all the terms out, four to an expression."""
    rng = np.random.default_rng(seed)
    names = rng.permutation(list(TERMS)).tolist()
    for start in range(0, len(names), 4):
        terms = enumerate(names[start : start + 4])
        yield Expression(tuple((name, int(rng.integers(depth + 2))) for depth, name in terms))


@pytest.mark.parametrize("seed", range(2))
def test_random_expressions_agree(seed):
    reached = set()
    for cell in random_expressions(seed):
        reached |= assert_agree(cell)
    assert reached == set(OPERATIONS)


def test_a_wrong_operation_is_noticed(monkeypatch):
    monkeypatch.setitem(OPERATIONS, "ge", OPERATIONS["gt"])  # which differs only at ties
    monkeypatch.setattr("wmlab.models.networks.fused.compiler._compiled", _compiled.__wrapped__)
    with pytest.raises(AssertionError, match="wrong, such as"):
        assert_agree(Expression((("orders", 0),)))
