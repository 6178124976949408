"""The tiled matrix product against NumPy's, for every shape of tile."""

from itertools import product

import numba
import numpy as np
import pytest

from wmlab.kernels.matmul import multiply
from wmlab.kernels.simd import padded


@numba.njit
def compiled_multiply(c, a, b, rows, depth, columns, accumulate):
    multiply(c, a, b, rows, depth, columns, accumulate)


@pytest.mark.slow
@pytest.mark.parametrize("order", "CF")
def test_every_tile_gives_the_product_and_writes_nothing_beyond_its_padding(order):
    rng = np.random.default_rng(0)
    for columns, depth, accumulate in product([*range(1, 58), 100], [0, 7, 12], [False, True]):
        a = np.array(rng.normal(size=(24, 13)), np.float32, order=order)
        b, before = rng.normal(size=(2, 24, padded(columns) + 1)).astype(np.float32)
        expected = a[:, :depth] @ b[:depth] + accumulate * before
        first_rows = []
        for rows in [*range(1, 12), 23]:
            c = before.copy()
            compiled_multiply(c, a, b, rows, depth, columns, accumulate)
            assert abs(c - expected)[:rows, :columns].max() < 1e-5, (rows, depth, columns)
            assert (c[rows:] == before[rows:]).all() and (c[:, -1] == before[:, -1]).all()
            first_rows.append(c[0])
        assert (first_rows == first_rows[0]).all()  # A row's bits do not depend on the rows beside it.
