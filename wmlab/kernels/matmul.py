"""Small matrix products, tiled so that the sums stay in registers.

At these sizes a BLAS call spends about as long packing its operands as multiplying them.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from wmlab.kernels.jit import inline, library_routine
from wmlab.kernels.simd import FLOAT_BYTES, LANES, broadcast, call_llvm, plain_loop

# `_MAX_HEIGHTS[vectors]` is the most rows in a tile that is so many vectors wide. The number of registers sets it:
# AVX2 has 16, and AVX-512 and NEON have 32.
_MAX_HEIGHTS = (0, 10, 6, 4) if LANES == 8 else (0, 10, 10, 5)
_MAX_WIDTH = (len(_MAX_HEIGHTS) - 1) * LANES
_USUAL_WIDTH = 2 * LANES  # Tiles have this many columns until the remaining columns fit into one tile.
# A tile's width is a multiple of this. With 16 lanes, AMD's processors take half the time for half a vector.
_WIDTH_STEP = min(LANES, 8)


@inline
def multiply(
    c: np.ndarray, a: np.ndarray, b: np.ndarray, rows: int, depth: int, columns: int, accumulate: bool
) -> None:
    """Write `a[:rows, :depth] @ b[:depth, :columns]` to `c[:rows, :columns]`, or add it there if `accumulate` is set.

    The columns may be rounded up to whole vectors, so the rows of `b` and `c` must be padded. `a` may have any strides,
    so its transpose is free. Each sum runs in order of depth whatever the tiling, so a row's result does not depend
    on the rows beside it.
    """
    _multiply_by_tiles(
        c.ctypes.data,
        c.strides[0],
        a.ctypes.data,
        a.strides[0],
        a.strides[1],
        b.ctypes.data,
        b.strides[0],
        rows,
        depth,
        columns,
        accumulate,
    )


@intrinsic
def _multiply_tile(_: Any, c: Any, a: Any, b: Any, extent: Any, accumulate: Any) -> Any:
    """Compute one tile of the product, by jumping to a loop that is unrolled for the tile's height and width.

    `extent` holds the tile's first row and column, its height and width, and the product's depth.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        matrices = [_Matrix(builder, address_and_strides) for address_and_strides in values[:3]]
        row, column, height, width, depth = cgutils.unpack_tuple(builder, values[3])
        accumulates = values[4]
        done = builder.append_basic_block()
        case_number = builder.add(builder.mul(height, height.type(_MAX_WIDTH)), width)
        switch = builder.switch(case_number, done)
        for case_width in range(_WIDTH_STEP, _MAX_WIDTH + 1, _WIDTH_STEP):
            offsets = range(0, case_width, LANES)
            for case_height in range(1, _MAX_HEIGHTS[len(offsets)] + 1):
                case = builder.append_basic_block()
                switch.add_case(case_height * _MAX_WIDTH + case_width, case)
                builder.position_at_end(case)
                rows = [builder.add(row, row.type(k)) for k in range(case_height)]
                spans = [(builder.add(column, row.type(k)), min(LANES, case_width - k)) for k in offsets]
                _emit_tile(builder, matrices, rows, spans, depth, accumulates)
                builder.branch(done)
        builder.position_at_end(done)

    return numba.void(c, a, b, numba.types.UniTuple(numba.intp, 5), numba.boolean), generate


def _emit_tile(builder: Any, matrices: Any, rows: Any, spans: Any, depth: Any, accumulate: Any) -> None:
    """Emit a loop over the depth that keeps a running sum for each vector of the tile, and then store the sums.

    `spans` holds the first column and the number of lanes of each of a row's vectors.
    """
    c, a, b = matrices
    zeros = [ir.VectorType(ir.FloatType(), lanes)(None) for _, lanes in spans]
    sums = [[cgutils.alloca_once_value(builder, zero) for zero in zeros] for _ in rows]
    with plain_loop(builder, depth) as index:
        b_vectors = [builder.load(b.vector_address(index, *span), align=4) for span in spans]
        for row, row_sums in zip(rows, sums, strict=True):
            a_entry = builder.load(a.entry_address(row, index))
            for b_vector, running_sum in zip(b_vectors, row_sums, strict=True):
                a_vector = broadcast(builder, a_entry, b_vector.type.count)
                builder.store(call_llvm(builder, "fmuladd", a_vector, b_vector, builder.load(running_sum)), running_sum)

    targets_and_sums = []
    for row, row_sums in zip(rows, sums, strict=True):
        for span, running_sum in zip(spans, row_sums, strict=True):
            targets_and_sums.append((c.vector_address(row, *span), running_sum))
    with builder.if_then(accumulate):
        for target, running_sum in targets_and_sums:
            builder.store(builder.fadd(builder.load(target, align=4), builder.load(running_sum)), running_sum)
    for target, running_sum in targets_and_sums:
        builder.store(builder.load(running_sum), target, align=4)


class _Matrix:
    """A matrix, as the code that is being emitted addresses it. It takes an address and two strides in bytes."""

    def __init__(self, builder: Any, address_and_strides: Any) -> None:
        self._builder = builder
        address, self._row_stride, self._column_stride = cgutils.unpack_tuple(builder, address_and_strides)
        self._first_byte = builder.inttoptr(address, cgutils.voidptr_t)

    def entry_address(self, row: Any, column: Any) -> Any:
        """Return a pointer to one number."""
        builder = self._builder
        offset = builder.add(builder.mul(row, self._row_stride), builder.mul(column, self._column_stride))
        return builder.bitcast(builder.gep(self._first_byte, [offset]), ir.FloatType().as_pointer())

    def vector_address(self, row: Any, column: Any, lanes: int) -> Any:
        """Return a pointer to the vector that starts at an entry and runs along its row."""
        return self._builder.bitcast(self.entry_address(row, column), ir.VectorType(ir.FloatType(), lanes).as_pointer())


@library_routine(numba.void(*[numba.intp] * 10, numba.boolean))
def _multiply_by_tiles(
    c_address: int,
    c_stride: int,
    a_address: int,
    a_row_stride: int,
    a_depth_stride: int,
    b_address: int,
    b_stride: int,
    rows: int,
    depth: int,
    columns: int,
    accumulate: bool,
) -> None:
    """Do what `multiply` does, given where the matrices lie."""
    c = c_address, c_stride, FLOAT_BYTES
    a = a_address, a_row_stride, a_depth_stride
    b = b_address, b_stride, FLOAT_BYTES
    column = 0
    while column < columns:
        columns_left = (columns - column + _WIDTH_STEP - 1) // _WIDTH_STEP * _WIDTH_STEP
        width = columns_left if columns_left <= _MAX_WIDTH else _USUAL_WIDTH
        max_height = _MAX_HEIGHTS[(width + LANES - 1) // LANES]
        row = 0
        while row < rows:
            rows_left = rows - row
            height = min(rows_left, max_height)
            if max_height < rows_left < 2 * max_height:  # A low tile is slow, so the last two share their rows evenly.
                height = (rows_left + 1) // 2
            _multiply_tile(c, a, b, (row, column, height, width, depth), accumulate)
            row += height
        column += width
