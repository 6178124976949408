"""Standard normal draws that are computed from their address, so that a kernel needs no generator's state.

The random bits are those of Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011), which scrambles a counter of four
words under a key of two. The Box–Muller transform turns each pair of words into two draws, which lie within ±6.66.
"""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from wmlab.kernels import functions
from wmlab.kernels.jit import kernel, subroutine
from wmlab.kernels.simd import broadcast
from wmlab.kernels.vectors import Vector

_ROUNDS = 10
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_INCREMENTS = 0x9E3779B9, 0xBB67AE85
_WORD_BITS = 32

# Counters are scrambled in groups of this many on every processor, so that no draw depends on its vector width.
_COUNTERS_PER_GROUP = 16
_DRAWS_PER_GROUP = 4 * _COUNTERS_PER_GROUP
# Each word lies in the lower half of a 64-bit lane, which has room for a product. The upper half is ignored.
_WIDE_WORDS = ir.VectorType(ir.IntType(2 * _WORD_BITS), _COUNTERS_PER_GROUP)
_WORDS = ir.VectorType(ir.IntType(_WORD_BITS), _COUNTERS_PER_GROUP)
_FLOATS = ir.VectorType(ir.FloatType(), _COUNTERS_PER_GROUP)


def noise_key(rng: np.random.Generator) -> int:
    """Draw a key. Each key gives noise that is independent of any other key's."""
    return int(rng.integers(2**63))


def standard_normal(key: int, position: int, shards: range, steps: range, shape: Sequence[int]) -> np.ndarray:
    """Return what `fill_normal` writes to an array of that shape, for each shard and step: (shard, step, *shape)."""
    draws = np.empty((len(shards), len(steps), math.prod(shape)), np.float32)
    _fill_shards_and_steps(draws, key, position, shards.start, steps.start)
    return draws.reshape(len(shards), len(steps), *shape)


@subroutine
def fill_normal(draws: np.ndarray, key: int, position: int, shard: int, step: int) -> None:
    """Fill a contiguous float32 array, such as one step's (draw, sequence, unit), with standard normal draws.

    A draw depends only on the key, on `position`, `shard` and `step`, which must each be below 2³², and on its index
    in the flattened array. So a larger array begins with the draws of a smaller one.
    """
    for start in range(0, draws.size, _DRAWS_PER_GROUP):
        first_counter = start // _DRAWS_PER_GROUP * _COUNTERS_PER_GROUP
        _write_group(draws, start, key, (first_counter, step, shard, position))


@kernel
def _fill_shards_and_steps(draws: np.ndarray, key: int, position: int, first_shard: int, first_step: int) -> None:
    """Fill an array (shard, step, draw), whose first two axes start at that shard and step."""
    for shard in range(draws.shape[0]):
        for step in range(draws.shape[1]):
            fill_normal(draws[shard, step], key, position, first_shard + shard, first_step + step)


@intrinsic
def _write_group(_: Any, draws: Any, start: Any, key: Any, counter: Any) -> Any:
    """Write a group's draws from the flat index `start` on, as far as the array reaches.

    `counter` is the group's first counter. The others follow it in their first word.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, values[0])
        first_index = values[1]
        key_words = [values[2], builder.lshr(values[2], values[2].type(_WORD_BITS))]
        counters = [broadcast(builder, word, _COUNTERS_PER_GROUP) for word in cgutils.unpack_tuple(builder, values[3])]
        counters[0] = builder.add(counters[0], _WIDE_WORDS(list(range(_COUNTERS_PER_GROUP))))
        words = _philox(builder, counters, [broadcast(builder, word, _COUNTERS_PER_GROUP) for word in key_words])
        normals = [*_box_muller(builder, *words[:2]), *_box_muller(builder, *words[2:])]
        _store_within(builder, array, first_index, normals)

    if draws.dtype != numba.float32 or draws.layout != "C":
        return None
    return numba.void(draws, numba.int64, numba.int64, numba.types.UniTuple(numba.int64, 4)), generate


def _philox(builder: Any, counter: list[Any], key: list[Any]) -> list[Any]:
    """Emit Philox4x32 for vectors of four counter words and two key words, and return its four words."""

    def product(word: Any, multiplier: int) -> Any:
        return builder.mul(builder.and_(word, _WIDE_WORDS(2**_WORD_BITS - 1)), _WIDE_WORDS(multiplier))

    def upper_half(wide_word: Any) -> Any:
        return builder.lshr(wide_word, _WIDE_WORDS(_WORD_BITS))

    for _ in range(_ROUNDS):
        first = product(counter[0], _MULTIPLIERS[0])
        second = product(counter[2], _MULTIPLIERS[1])
        counter = [
            builder.xor(builder.xor(counter[1], key[0]), upper_half(second)),
            second,
            builder.xor(builder.xor(counter[3], key[1]), upper_half(first)),
            first,
        ]
        key = [builder.add(word, _WIDE_WORDS(increment)) for word, increment in zip(key, _KEY_INCREMENTS, strict=True)]
    return [builder.trunc(word, _WORDS) for word in counter]


def _box_muller(builder: Any, radius_bits: Any, angle_bits: Any) -> tuple[Any, ...]:
    """Emit the transform of two vectors of random words into two vectors of standard normal draws."""
    # Processors convert signed integers fastest, so the radius takes 31 bits, and the angle has a sign.
    whole_number = Vector(builder, (builder.sitofp(builder.lshr(radius_bits, _WORDS(1)), _FLOATS),))
    uniform = whole_number * 2.0**-31 + 2.0**-32
    radius = (functions.log_of_ordinary(uniform) * -2).intrinsic("sqrt")
    angle = Vector(builder, (builder.sitofp(angle_bits, _FLOATS),)) * (math.pi * 2.0**-31)
    cosine, sine = functions.cosine_and_sine(angle)
    return (radius * cosine).pieces + (radius * sine).pieces


def _store_within(builder: Any, array: Any, first_index: Any, vectors: list[Any]) -> None:
    """Emit code that writes the vectors one after another from that flat index on, and drops what does not fit."""
    room = builder.sub(array.nitems, first_index)
    target = builder.gep(array.data, [first_index])

    def store_all(pointer: Any) -> None:
        vector_pointer = builder.bitcast(pointer, _FLOATS.as_pointer())
        for place, vector in enumerate(vectors):
            builder.store(vector, builder.gep(vector_pointer, [room.type(place)]), align=4)

    with builder.if_else(builder.icmp_signed(">=", room, room.type(_DRAWS_PER_GROUP))) as (if_all_fit, otherwise):
        with if_all_fit:
            store_all(target)
        with otherwise:
            buffer = cgutils.alloca_once(builder, ir.FloatType(), size=_DRAWS_PER_GROUP)
            store_all(buffer)
            cgutils.raw_memcpy(builder, target, buffer, room, array.itemsize)
