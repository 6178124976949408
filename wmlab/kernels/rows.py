"""Emit functions that loop over rows of units, and that may reduce each row to one number."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

from wmlab.kernels.native import compiled_address
from wmlab.kernels.simd import CACHE_LINE_BYTES, LANES, broadcast
from wmlab.kernels.vectors import Vector

# A place is a pair (stride, offset). The value for a row and a unit lies at `array[row * stride + offset + unit]`.
Place = tuple[int, int]

_FLOAT = ir.FloatType()
_LANE_NUMBER = ir.IntType(32)
_INDEX = ir.IntType(64)
_WHOLE_VECTOR = ir.VectorType(_FLOAT, LANES)
# A cell is one long chain of operations, and two vectors at a time hide each other's latency.
_BLOCK_WIDTH = 2 * LANES


class Reduction(NamedTuple):
    """A way to turn many numbers into one, such as their sum."""

    combine: Callable[[Vector, Vector], Vector]
    neutral: float  # Combining a number with this leaves it as it is.


class UnitBlock:
    """Some neighbouring units of one row, through which emitted code reads and writes a function's arrays by name.

    Its vectors have exactly one lane for each of those units, so padding is never read or written.
    """

    def __init__(self, builder: Any, arrays: dict[str, Any], row: Any, first_unit: Any, width: int) -> None:
        self._builder = builder
        self._arrays = arrays
        self._row = row
        self._first_unit = first_unit
        self._lanes_by_start = {start: min(LANES, width - start) for start in range(0, width, LANES)}

    def load(self, array: str, place: Place) -> Vector:
        """Return the values that an array holds for these units."""
        pieces = [self._builder.load(address, align=4) for address in self._piece_addresses(array, place)]
        return Vector(self._builder, tuple(pieces))

    def store(self, array: str, place: Place, vector: Vector) -> None:
        """Write the values of these units to an array."""
        for piece, address in zip(vector.pieces, self._piece_addresses(array, place), strict=True):
            self._builder.store(piece, address, align=4)

    def load_shared(self, array: str, place: Place) -> Vector:
        """Return the single number that an array holds for this row, repeated for each of these units."""
        number = self._builder.load(self.row_address(array, place))
        pieces = [broadcast(self._builder, number, lanes) for lanes in self._lanes_by_start.values()]
        return Vector(self._builder, tuple(pieces))

    def row_address(self, array: str, place: Place) -> Any:
        """Return a pointer to the start of this row in an array."""
        stride, offset = place
        index = self._builder.add(self._builder.mul(self._row, _INDEX(stride)), _INDEX(offset))
        return self._builder.gep(self._arrays[array], [index])

    def _piece_addresses(self, array: str, place: Place) -> Iterator[Any]:
        """Yield a pointer to each piece of these units' values in an array."""
        builder = self._builder
        block_address = builder.gep(self.row_address(array, place), [self._first_unit])
        for start, lanes in self._lanes_by_start.items():
            pointer_type = ir.VectorType(_FLOAT, lanes).as_pointer()
            yield builder.bitcast(builder.gep(block_address, [_INDEX(start)]), pointer_type)


class RowFunction:
    """A function `f(rows, *arrays)` that is being emitted. `arrays` names its arrays, of which no two may overlap."""

    def __init__(self, arrays: Sequence[str]) -> None:
        function_type = ir.FunctionType(ir.VoidType(), [_INDEX, *[_FLOAT.as_pointer()] * len(arrays)])
        self._function = ir.Function(ir.Module(), function_type, "over_rows")
        self._function.attributes.alignstack = CACHE_LINE_BYTES  # A spilled vector then straddles no two lines.
        self._function.attributes.add("nounwind")  # llvmlite writes the alignment only beside some other attribute.
        self._builder = ir.IRBuilder(self._function.append_basic_block())
        self._row_count, *pointers = self._function.args
        for pointer in pointers:
            pointer.add_attribute("noalias")
        self._arrays = dict(zip(arrays, pointers, strict=True))

    def for_units(
        self,
        units: int,
        emit: Callable[[UnitBlock], Sequence[Vector] | None],
        reductions: Sequence[tuple[Reduction, str, Place]] = (),
    ) -> None:
        """Emit a loop over all rows and units, whose body `emit` emits.

        If there are `reductions`, `emit` returns a vector for each. That is reduced over a row's units, and the
        result is written to the array and place that go with the reduction.
        """
        builder = self._builder
        # One loop takes the whole blocks, and the remaining units follow as one narrower block.
        remainder = units % _BLOCK_WIDTH
        end_of_blocks = units - remainder
        stretches = (0, end_of_blocks, _BLOCK_WIDTH), (end_of_blocks, units, remainder)
        with self._loop(0, self._row_count, 1) as row:
            running = [_RunningReduction(builder, reduction) for reduction, _, _ in reductions]
            for start, stop, width in stretches:
                if start == stop:
                    continue
                with self._loop(start, _INDEX(stop), width) as first_unit:
                    block = UnitBlock(builder, self._arrays, row, first_unit, width)
                    for running_reduction, vector in zip(running, emit(block) or (), strict=True):
                        running_reduction.include(vector)
            for running_reduction, (_, array, place) in zip(running, reductions, strict=True):
                builder.store(running_reduction.result(), block.row_address(array, place))

    def first_block(self, width: int) -> UnitBlock:
        """Return a block at the start of the first row, for code that runs once in each call."""
        return UnitBlock(self._builder, self._arrays, _INDEX(0), _INDEX(0), width)

    def compile(self) -> int:
        """End the function, compile it, and return its address."""
        self._builder.ret_void()
        return compiled_address(self._function)

    @contextmanager
    def _loop(self, start: int, stop: Any, step: int) -> Iterator[Any]:
        """Emit a loop around the code that the `with` block emits, and yield its index."""
        with cgutils.for_range_slice(self._builder, _INDEX(start), stop, _INDEX(step)) as (index, _):
            yield index


class _RunningReduction:
    """A reduction over one row's units, which keeps a partial result in each lane until the row ends."""

    def __init__(self, builder: Any, reduction: Reduction) -> None:
        self._builder = builder
        self._reduction = reduction
        self._partial_results = cgutils.alloca_once_value(builder, _WHOLE_VECTOR(reduction.neutral))

    def include(self, vector: Vector) -> None:
        """Combine a vector with the partial results. The lanes that a short piece lacks get the neutral number."""
        partial_results = self._builder.load(self._partial_results)
        for piece in vector.pieces:
            lanes = [min(lane, piece.type.count) for lane in range(LANES)]
            partial_results = self._combined(partial_results, self._lanes_of(piece, lanes))
        self._builder.store(partial_results, self._partial_results)

    def result(self) -> Any:
        """Return the row's result, by combining the two halves of the partial results until one lane is left."""
        results = self._builder.load(self._partial_results)
        while (count := results.type.count) > 1:
            lower, upper = range(count // 2), range(count // 2, count)
            results = self._combined(self._lanes_of(results, lower), self._lanes_of(results, upper))
        return self._builder.extract_element(results, _LANE_NUMBER(0))

    def _lanes_of(self, piece: Any, lanes: Sequence[int]) -> Any:
        """Return those lanes of an LLVM vector. A lane beyond its end holds the neutral number."""
        lane_numbers = ir.VectorType(_LANE_NUMBER, len(lanes))(list(lanes))
        return self._builder.shuffle_vector(piece, piece.type(self._reduction.neutral), lane_numbers)

    def _combined(self, first: Any, second: Any) -> Any:
        (piece,) = self._reduction.combine(Vector(self._builder, (first,)), Vector(self._builder, (second,))).pieces
        return piece
