"""Each vector function against float64, over all of float32's range."""

import ctypes

import numpy as np
import pytest
from scipy import special

from wmlab.kernels import functions
from wmlab.kernels.rows import RowFunction

EVERY_MAGNITUDE = np.arange(0, 2**32, 4099, dtype=np.uint32).view(np.float32)  # with denormals and NaNs
SPECIAL = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 88.72, 88.73, -87, 3.4e38]
X = np.concatenate([EVERY_MAGNITUDE, np.linspace(-100, 100, 400_001), SPECIAL], dtype=np.float32)
# name: (the true function, the error that is allowed however small the result)
TRUE = {
    "sigmoid": (special.expit, 1e-36),
    "levelled_sigmoid": (special.expit, 1e-13),
    "tanh": (np.tanh, 1e-37),
    "exp": (np.exp, 1e-37),
    "expm1": (np.expm1, 1e-37),
    "log": (np.log, 0),
    "log1p": (np.log1p, 1e-37),
    "softplus": (lambda x: np.logaddexp(0, x), 1e-36),
    "levelled_softplus": (lambda x: np.logaddexp(0, x), 1e-13),
}


def compiled(function, x):
    row_function = RowFunction(("x", "y"))
    row_function.for_units(len(x), lambda at: at.store("y", (0, 0), function(at.load("x", (0, 0)))))
    address = row_function.compile()
    y = np.full(len(x) + 1, 7, np.float32)
    ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)(address)(1, x.ctypes.data, y.ctypes.data)
    assert y[-1] == 7  # nothing is written past the end
    return y[:-1]


@pytest.mark.parametrize("name", TRUE)
@np.errstate(all="ignore")
def test_a_function_is_right_everywhere(name):
    true, floor = TRUE[name]
    expected = true(X.astype(float)).astype(np.float32)
    np.testing.assert_allclose(compiled(getattr(functions, name), X), expected, rtol=6e-7, atol=floor)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 20, 21, -1, -2, 0.3, -2.5, 2**24 + 2, np.inf, -np.inf, np.nan])
@np.errstate(all="ignore")
def test_a_power_has_the_sign_and_the_special_cases_of_pow(exponent):
    x = np.concatenate([np.linspace(-9, 9, 145), SPECIAL[:7]], dtype=np.float32)
    expected = np.power(x.astype(float), exponent).astype(np.float32)
    np.testing.assert_allclose(
        compiled(lambda base: functions.power(base, base.like(exponent)), x), expected, rtol=2e-5, atol=1e-37
    )


@pytest.mark.parametrize("length", [1, 3, 7, 13, 31])
def test_the_rest_of_a_row_gets_the_same_results(length):
    x = np.linspace(-3, 3, 64, dtype=np.float32)
    assert compiled(functions.tanh, x[:length].copy()) == pytest.approx(compiled(functions.tanh, x)[:length], rel=3e-7)
