"""A vector type for Numba kernels, which holds as many float32 lanes as the processor has.

With `load`, `store` and the usual operators, a kernel reads like its scalar equations and is still sure to be
vectorised. No fast-math flag is set, so rounding follows the source, and NaN propagates.
"""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from wmlab.kernels.jit import LANES

Lanes = Any  # Annotations use this name for a vector inside a kernel.
CACHE_LINE_BYTES = 64
FLOAT_BYTES = 4

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)


def padded(size: int) -> int:
    """Return the size, rounded up to whole vectors."""
    return (size + LANES - 1) // LANES * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """Return a float32 array of zeros that starts on a cache line, so that no vector load straddles two lines."""
    size = math.prod(shape)
    buffer = np.zeros(size + CACHE_LINE_BYTES // FLOAT_BYTES, np.float32)
    bytes_to_next_line = -buffer.ctypes.data % CACHE_LINE_BYTES
    start = bytes_to_next_line // FLOAT_BYTES
    return buffer[start : start + size].reshape(shape)


class _LanesType(numba.types.Type):
    """The type that Numba infers for a vector."""

    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    """The data model that tells Numba to hold a vector as an LLVM vector of floats."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def broadcast(builder: Any, scalar: Any, width: int = LANES) -> Any:
    """Emit code that copies a number into every lane, and return the LLVM vector."""
    in_first_lane = builder.insert_element(ir.VectorType(scalar.type, width)(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(in_first_lane, in_first_lane, ir.VectorType(_INT, width)(None))


def call_llvm(builder: Any, name: str, *operands: Any) -> Any:
    """Emit a call of one of LLVM's own functions of vectors, such as "sqrt", and return its result."""
    vector_type = operands[0].type
    function_type = ir.FunctionType(vector_type, [vector_type] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{vector_type.count}f32")
    return builder.call(function, operands)


@contextmanager
def plain_loop(builder: Any, count: Any) -> Iterator[Any]:
    """Emit a loop that LLVM may not unroll around the code that the `with` block emits, and yield its index.

    If a loop already fills the registers, unrolling it spills them to memory, which can halve its speed.
    """
    with cgutils.for_range(builder, count) as loop:
        yield loop.index
        last_block = builder.block
    module = builder.module
    no_unrolling = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    # LLVM wants a loop's options to begin with a reference to themselves, which `add_metadata` cannot make.
    options = ir.MDValue(module, [], name=str(len(module.metadata)))
    options.operands = options, no_unrolling
    last_block.terminator.set_metadata("llvm.loop", options)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Turn `emit(builder, *vectors)` into a function of one to three operands that kernels can call.

    An operand that is a scalar is copied into every lane.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value if kind == _lanes else broadcast(builder, context.cast(builder, value, kind, numba.float32))
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    typing_by_operand_count = {
        1: lambda _, a: (_lanes(a), generate),
        2: lambda _, a, b: (_lanes(a, b), generate),
        3: lambda _, a, b, c: (_lanes(a, b, c), generate),
    }
    operand_count = emit.__code__.co_argcount - 1
    return intrinsic(typing_by_operand_count[operand_count])


# `splat(x)` has the scalar x in every lane, `fma(x, y, z)` is x·y + z, and `at_least(x, floor)` keeps a NaN in x.
splat = _lanewise(lambda builder, x: x)
fma = _lanewise(lambda builder, x, y, z: call_llvm(builder, "fmuladd", x, y, z))
sqrt = _lanewise(lambda builder, x: call_llvm(builder, "sqrt", x))
at_least = _lanewise(lambda builder, x, floor: builder.select(builder.fcmp_ordered(">", floor, x), floor, x))


def _overload_operators(operators: tuple[Any, ...], operation: Any) -> None:
    """Make these binary operators apply `operation` in kernels, whenever either operand is a vector."""

    def implementation_for(a: Any, b: Any) -> Any:
        if _lanes not in (a, b):
            return None
        return lambda a, b: operation(a, b)

    for binary_operator in operators:
        overload(binary_operator, jit_options={"forceinline": True}, strict=False)(implementation_for)


_overload_operators((operator.add, operator.iadd), _lanewise(lambda builder, x, y: builder.fadd(x, y)))
_overload_operators((operator.sub, operator.isub), _lanewise(lambda builder, x, y: builder.fsub(x, y)))
_overload_operators((operator.mul, operator.imul), _lanewise(lambda builder, x, y: builder.fmul(x, y)))
_overload_operators((operator.truediv,), _lanewise(lambda builder, x, y: builder.fdiv(x, y)))


def _vector_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return a pointer to the vector at `array[index]`, for an intrinsic whose first arguments are those two."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index_is_tuple = isinstance(index_type, numba.types.BaseTuple)
    indices = cgutils.unpack_tuple(builder, values[1]) if index_is_tuple else [values[1]]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at `array[index]` and runs along the last axis of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_address(context, builder, signature, values), align=4)

    return (_lanes(array, index), generate) if array.dtype == numba.float32 else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector along the last axis of a float32 array, starting at `array[index]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _vector_address(context, builder, signature, values), align=4)

    return (numba.void(array, index, _lanes), generate) if array.dtype == numba.float32 else None


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Return the sum of a vector's lanes, by adding its two halves until one lane is left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while sums.type.count > 1:
            half = sums.type.count // 2
            indices = ir.VectorType(_INT, half)
            lower = builder.shuffle_vector(sums, sums, indices(list(range(half))))
            upper = builder.shuffle_vector(sums, sums, indices(list(range(half, 2 * half))))
            sums = builder.fadd(lower, upper)
        return builder.extract_element(sums, _INT(0))

    return numba.float32(_lanes), generate
