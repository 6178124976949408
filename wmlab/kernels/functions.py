"""Elementary functions of vectors, each with a relative error below 6e-7.

Calling one of them emits the LLVM code that computes it. Arithmetic on denormal numbers is very slow, so several of
them return zero, or level off, where the true result would be nearly denormal.
"""

import math
from collections.abc import Sequence

from wmlab.kernels.vectors import Operand, Vector

_MANTISSA_BITS = 23  # A float32 has this many bits below its exponent.
_EXPONENT_BIAS = 127
# Adding this to a float32 rounds it to an integer n, and leaves n + 127 in the low bits of the sum.
_ROUNDER = 1.5 * 2**_MANTISSA_BITS + _EXPONENT_BIAS
_LOG_2 = math.log(2)
_LOG_2_HIGH = 355 / 512  # This leading part of log 2 has so few bits that its multiples are exact.
_ROOT_HALF_BITS = 0x3F3504F3  # These are the bits of √½ as a float32.

_PADE_LIMIT = 83  # Beyond this argument, the products of `_pade`'s results overflow.
_LEVEL_LIMIT = 30  # e^−30 is 1e-13, and the product of two such numbers is not yet denormal.
_TANH_LIMIT = 10  # Beyond this argument, tanh rounds to ±1.
_EXP_FLOOR = -86  # Below this argument, e^x is nearly denormal.
_EXP_CEILING = 89  # At this argument, e^x has overflowed.
_EXPM1_SERIES_LIMIT = 0.35  # Nearer to zero than this, e^x − 1 would lose digits, so a series takes its place.
_TINY = 2**-100  # `log` first multiplies smaller numbers, which may be denormal, by 2^_TINY_SHIFT.
_TINY_SHIFT = 40
_LARGEST_ROUNDING_ERROR = 1e-6  # No relative error from rounding one float32 sum is as large as this.


def at_least(x: Vector, floor: Operand) -> Vector:
    """Return x, raised to `floor` where it is lower. A NaN in x is kept."""
    return x.where("<", floor, floor, x)


def at_most(x: Vector, ceiling: Operand) -> Vector:
    """Return x, lowered to `ceiling` where it is higher. A NaN in x is kept."""
    return x.where(">", ceiling, ceiling, x)


def sigmoid(x: Vector) -> Vector:
    """Return 1 / (1 + e^−x), or zero where that would be nearly denormal."""
    return x.where("<", -_PADE_LIMIT, 0, levelled_sigmoid(x, _PADE_LIMIT))


def levelled_sigmoid(x: Vector, limit: float = _LEVEL_LIMIT) -> Vector:
    """Return a sigmoid that falls no further below x = −limit. It takes a single division."""
    even, odd, scale = _pade(at_least(at_most(x, _LEVEL_LIMIT), -limit), 1)
    return (even + odd) / (even + odd + (even - odd) * scale)


def tanh(x: Vector) -> Vector:
    """Return (1 − e^−2x) / (1 + e^−2x), arranged so that nothing cancels near zero."""
    even, odd, scale = _pade(at_least(at_most(x, _TANH_LIMIT), -_TANH_LIMIT), 2)
    one_minus_scale = 1 - scale
    one_plus_scale = 1 + scale
    return (even * one_minus_scale + odd * one_plus_scale) / (even * one_plus_scale + odd * one_minus_scale)


def exp(x: Vector) -> Vector:
    """Return e^x, or zero where that would be nearly denormal.

    With x = n·log 2 + r for an integer n, e^x = 2e^r · 2^(n − 1). Taylor's series gives the first factor, and the
    second is written straight into a float's exponent. The factors are split so because 2^n alone can overflow.
    """
    bounded = at_least(at_most(x, _EXP_CEILING), _EXP_FLOOR)
    biased_n = bounded * (1 / _LOG_2) + _ROUNDER
    n = biased_n - _ROUNDER
    r = bounded - n * _LOG_2_HIGH - n * (_LOG_2 - _LOG_2_HIGH)
    twice_exp_r = _polynomial(r, [2 / math.factorial(k) for k in range(8)])
    return x.where("<", _EXP_FLOOR, 0, twice_exp_r * _power_of_two(biased_n - 1))


def log(x: Vector) -> Vector:
    """Return the natural logarithm, which is −∞ at zero and NaN below zero."""
    normal = x.where("<", _TINY, x * 2**_TINY_SHIFT, x)
    if_finite = log_of_ordinary(normal) - x.where("<", _TINY, _TINY_SHIFT * _LOG_2, 0)
    if_positive = x.where("<", math.inf, if_finite, x)
    if_not_positive = x.where("==", 0, -math.inf, math.nan)
    return x.where(">", 0, if_positive, if_not_positive)


def log_of_ordinary(x: Vector) -> Vector:
    """Return the natural logarithm of a positive number that is neither denormal nor infinite.

    With x = 2^n·m for an m between √½ and √2, log x = n·log 2 + 2·atanh((m − 1) / (m + 1)).
    """
    n = x.bits(("sub", _ROOT_HALF_BITS), ("ashr", _MANTISSA_BITS), as_number=True)
    m = x.bits(("sub", _ROOT_HALF_BITS), ("and_", 2**_MANTISSA_BITS - 1), ("add", _ROOT_HALF_BITS))
    return n * _LOG_2 + _twice_atanh((m - 1) / (m + 1), terms=5)


def log1p(x: Vector) -> Vector:
    """Return log(1 + x), corrected for what rounding takes from the sum 1 + x."""
    rounded_sum = 1 + x
    rounding_error = (x - (rounded_sum - 1)) / rounded_sum
    return log(rounded_sum) + abs(rounding_error).where("<", _LARGEST_ROUNDING_ERROR, rounding_error, 0)


def expm1(x: Vector) -> Vector:
    """Return e^x − 1, without losing digits near zero."""
    magnitude = abs(x)
    series = x * _polynomial(x, [1 / math.factorial(k + 1) for k in range(7)])
    return magnitude.where("<", _EXPM1_SERIES_LIMIT, series, exp(x) - 1)


def softplus(x: Vector) -> Vector:
    """Return log(1 + e^x), or zero where that would be nearly denormal."""
    return x.where("<", -_PADE_LIMIT, 0, levelled_softplus(x, _PADE_LIMIT))


def levelled_softplus(x: Vector, limit: float = _LEVEL_LIMIT) -> Vector:
    """Return a softplus, max(x, 0) + log(1 + e^−|x|), that falls no further below x = −limit."""
    even, odd, scale = _pade(at_most(abs(at_most(x, _LEVEL_LIMIT)), limit), 1)
    # With u = e^−|x| = numerator / (even + odd), log(1 + u) = 2·atanh(u / (2 + u)).
    numerator = (even - odd) * scale
    return at_least(x, 0) + _twice_atanh(numerator / (2 * (even + odd) + numerator), terms=7)


def power(x: Vector, y: Vector) -> Vector:
    """Return x^y, with the signs and special cases of C's `pow`. The error grows with the result's logarithm."""
    magnitude = abs(x).where("==", 1, 1, exp(log(abs(x)) * y))
    half = y * 0.5  # This is whole if y is even.
    if_whole = half.where("==", half.intrinsic("floor"), magnitude, magnitude.intrinsic("copysign", x))
    if_fractional = x.where("<", 0, x.where("==", -math.inf, magnitude, math.nan), magnitude)
    return y.where("==", 0, 1, y.where("==", y.intrinsic("floor"), if_whole, if_fractional))


def cosine_and_sine(x: Vector) -> tuple[Vector, Vector]:
    """Return cos x and sin x for x between −π and π, from the series for half that angle. The error is absolute."""
    square = x * x
    half_cosine = _polynomial(square, [(-1 / 4) ** k / math.factorial(2 * k) for k in range(7)])
    twice_half_sine = x * _polynomial(square, [(-1 / 4) ** k / math.factorial(2 * k + 1) for k in range(6)])
    return 1 - twice_half_sine * twice_half_sine * 0.5, twice_half_sine * half_cosine


def _pade(x: Vector, factor: int) -> tuple[Vector, Vector, Vector]:
    """Return `even`, `odd` and `scale`, such that e^(−factor·x) = scale·(even − odd) / (even + odd).

    `scale` is a power of two, and the quotient is Padé's [3/3] approximant of the rest. The division is left to the
    caller, who can merge it with a division of its own.
    """
    biased_n = x * (-factor / _LOG_2) + _ROUNDER
    r = (biased_n - _ROUNDER) * (_LOG_2 / factor) + x
    square = r * r
    even = square * (12 / factor) + 120 / factor**3
    odd = r * (square + 60 / factor**2)
    return even, odd, _power_of_two(biased_n)


def _power_of_two(biased_n: Vector) -> Vector:
    """Return 2^n from `n + _ROUNDER`, by shifting its low bits into the exponent."""
    return biased_n.bits(("shl", _MANTISSA_BITS))


def _twice_atanh(s: Vector, terms: int) -> Vector:
    """Return 2·atanh(s) for a small s, from the first terms of its series."""
    return s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(terms)])


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Evaluate a polynomial by Horner's rule. The constant coefficient comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total
