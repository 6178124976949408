"""The torch operations that a compiled cell may use, by their ATen names.

Each takes the arguments of its torch namesake, in the same order, and emits vector code. A truth value is 0 or 1.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

from wmlab.kernels import functions
from wmlab.kernels.functions import at_least, at_most
from wmlab.kernels.rows import Reduction
from wmlab.kernels.vectors import Vector

Operations = dict[str, Callable[..., Vector]]

_COMPARISONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}
# These operations give only 0 or 1.
BOOLEAN_OPERATIONS = (*_COMPARISONS, "isnan", "isinf", "logical_and", "logical_or", "logical_not")
_MAX_MULTIPLIED_EXPONENT = 16


class Exponent(NamedTuple):
    """An exponent that is a multiple of ½. Unlike any other constant, it goes into the compiled code."""

    value: float


def _power(x: Vector, power: Vector | Exponent) -> Vector:
    """Return x^power. A small multiple of ½ takes only products and at most one square root."""
    if isinstance(power, Vector):
        return functions.power(x, power)
    exponent = power.value
    if abs(exponent) > _MAX_MULTIPLIED_EXPONENT:
        return functions.power(x, x.like(exponent))
    is_whole = exponent.is_integer()
    if not is_whole and abs(exponent) > 1:  # `pow` ignores the sign of infinity, where a square root does not.
        x = x.where("==", -math.inf, math.inf, x)
    factors = [x] * int(abs(exponent))
    if not is_whole:
        factors.append(x.intrinsic("sqrt"))
    product = reduce(Vector.__mul__, factors) if factors else x.like(1)
    return 1 / product if exponent < 0 else product


def _maximum(a: Vector, b: Vector) -> Vector:
    """Return the larger of a and b, or NaN if either is NaN."""
    return b.where("==", b, at_least(a, b), b)


def _minimum(a: Vector, b: Vector) -> Vector:
    """Return the smaller of a and b, or NaN if either is NaN."""
    return b.where("==", b, at_most(a, b), b)


def _clamp(x: Vector, low: Vector | None = None, high: Vector | None = None) -> Vector:
    """Return x within whichever bounds are given."""
    if low is not None:
        x = _maximum(x, low)
    if high is not None:
        x = _minimum(x, high)
    return x


def _lerp(start: Vector, end: Vector, weight: Vector) -> Vector:
    """Interpolate from the nearer end, as torch does, so that a weight of 1 leaves nothing of a large start."""
    span = end - start
    return abs(weight).where("<", 0.5, start + weight * span, end - (1 - weight) * span)


def _elu(x: Vector, alpha: Any = 1.0, scale: Any = 1.0, input_scale: Any = 1.0) -> Vector:
    """Return scale·x where x is positive, and scale·alpha·(e^(input_scale·x) − 1) elsewhere."""
    return x.where(">", 0, x, functions.expm1(x * input_scale) * alpha) * scale


def _softplus(softplus: Callable[[Vector], Vector], x: Vector, beta: Any = 1.0, threshold: Any = 20.0) -> Vector:
    """Return softplus(beta·x) / beta, or x itself where beta·x exceeds the threshold."""
    return (x * beta).where(">", threshold, x, softplus(x * beta) * (1 / beta))


def _softplus_backward(
    sigmoid: Callable[[Vector], Vector], gradient: Vector, x: Vector, beta: Vector, threshold: Vector
) -> Vector:
    """Return the gradient by the argument of `_softplus`, given the gradient by its result."""
    return (x * beta).where(">", threshold, gradient, gradient * sigmoid(x * beta))


def _compare(comparison: str, a: Vector, b: Vector) -> Vector:
    """Return 1 where the comparison of a with b holds, and 0 elsewhere."""
    return a.where(comparison, b, 1, 0)


def _logical_and(a: Vector, b: Vector) -> Vector:
    return a.where("!=", 0, b.where("!=", 0, 1, 0), 0)


def _logical_or(a: Vector, b: Vector) -> Vector:
    return a.where("!=", 0, 1, b.where("!=", 0, 1, 0))


def _logical_not(x: Vector) -> Vector:
    return x.where("==", 0, 1, 0)


# These are slow enough that the backward pass reads their results from the tape, and does not work them out again.
COSTLY_OPERATIONS: Operations = {
    "sigmoid": functions.sigmoid,
    "tanh": functions.tanh,
    "exp": functions.exp,
    "expm1": functions.expm1,
    "log": functions.log,
    "log1p": functions.log1p,
    "softplus": partial(_softplus, functions.softplus),
    "div": Vector.__truediv__,
    "reciprocal": lambda x: 1 / x,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "rsqrt": lambda x: 1 / x.intrinsic("sqrt"),
    "pow": _power,
}
OPERATIONS: Operations = COSTLY_OPERATIONS | {
    "add": lambda a, b, alpha=1.0: a + b * alpha,
    "sub": lambda a, b, alpha=1.0: a - b * alpha,
    "mul": Vector.__mul__,
    "neg": Vector.__neg__,
    "abs": abs,
    "sign": lambda x: x.where(">", 0, 1, x.where("<", 0, -1, 0)),
    "lerp": _lerp,
    "relu": lambda x: at_least(x, 0),
    "clamp": _clamp,
    "hardtanh": lambda x, low=-1.0, high=1.0: at_most(at_least(x, low), high),
    "maximum": _maximum,
    "minimum": _minimum,
    "leaky_relu": lambda x, slope=0.01: x.where(">", 0, x, x * slope),
    "elu": _elu,
    "where": lambda condition, a, b: condition.where("!=", 0, a, b),
    "isnan": lambda x: _compare("!=", x, x),
    "isinf": lambda x: abs(x).where("==", math.inf, 1, 0),
    "sigmoid_backward": lambda gradient, y: gradient * (y - y * y),
    "tanh_backward": lambda gradient, y: gradient * (1 - y * y),
    "softplus_backward": partial(_softplus_backward, functions.sigmoid),
    **{name: partial(_compare, comparison) for name, comparison in _COMPARISONS.items()},
    "logical_and": _logical_and,
    "bitwise_and": _logical_and,
    "logical_or": _logical_or,
    "bitwise_or": _logical_or,
    "logical_not": _logical_not,
    "bitwise_not": _logical_not,
}
# Each of these gives one number for all the units of a trial.
REDUCTIONS = {
    "sum": Reduction(Vector.__add__, -0.0),
    "amax": Reduction(_maximum, -math.inf),
    "amin": Reduction(_minimum, math.inf),
}
# The built-in cells use these quicker forms, which differ only where a result is tiny. No built-in cell magnifies
# such a result, but a user's cell may take its logarithm.
FOR_BUILT_IN_CELLS: Operations = {
    "sigmoid": functions.levelled_sigmoid,
    "softplus": partial(_softplus, functions.levelled_softplus),
    "softplus_backward": partial(_softplus_backward, functions.levelled_sigmoid),
    "lerp": lambda start, end, weight: start + weight * (end - start),
}
