"""Float32 vectors of any width as LLVM values, so that plain arithmetic in Python emits vector code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from llvmlite import ir

from wmlab.kernels.simd import call_llvm

_INT = ir.IntType(32)


@dataclass(frozen=True, eq=False)
class Vector:
    """A vector of floats, with the builder to which operations on it add their instructions.

    Its `pieces` are LLVM vectors, so a short last piece can have a narrow register, on which arithmetic costs less.
    A product may be fused with a sum. Nothing else is reordered, and NaN propagates.
    """

    builder: Any
    pieces: tuple[Any, ...]

    def like(self, operand: "Operand") -> "Vector":
        """Return the operand as a vector of this width. A number is copied into every lane."""
        if isinstance(operand, Vector):
            return operand
        return Vector(self.builder, tuple(piece.type(float(operand)) for piece in self.pieces))

    def __add__(self, operand: "Operand") -> "Vector":
        return self._arithmetic(self.builder.fadd, operand)

    def __sub__(self, operand: "Operand") -> "Vector":
        return self._arithmetic(self.builder.fsub, operand)

    def __mul__(self, operand: "Operand") -> "Vector":
        return self._arithmetic(self.builder.fmul, operand)

    def __truediv__(self, operand: "Operand") -> "Vector":
        return self._arithmetic(self.builder.fdiv, operand)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, number: float) -> "Vector":
        return self.like(number) - self

    def __rtruediv__(self, number: float) -> "Vector":
        return self.like(number) / self

    def __neg__(self) -> "Vector":
        return self._piece_by_piece(self.builder.fneg)

    def __abs__(self) -> "Vector":
        return self.intrinsic("fabs")

    def where(self, comparison: str, operand: "Operand", then: "Operand", otherwise: "Operand") -> "Vector":
        """Return `then` in the lanes where this vector compares so with `operand`, and `otherwise` in the rest.

        For example, `x.where("<", 0, -x, x)` is the absolute value of x. As in Python, only `!=` holds for NaN.
        """
        compare = self.builder.fcmp_unordered if comparison == "!=" else self.builder.fcmp_ordered

        def select(left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
            return self.builder.select(compare(comparison, left, right), if_true, if_false)

        return self._piece_by_piece(select, operand, then, otherwise)

    def intrinsic(self, name: str, *operands: "Operand") -> "Vector":
        """Apply one of LLVM's own functions, such as "sqrt", to this vector and any further operands."""
        return self._piece_by_piece(partial(call_llvm, self.builder, name), *operands)

    def bits(self, *steps: tuple[str, int], as_number: bool = False) -> "Vector":
        """Apply integer operations, such as `("shl", 23)`, to the bits of each lane in turn.

        The resulting integer is read as the bits of a float, or converted to a float if `as_number` is set.
        """
        to_float = self.builder.sitofp if as_number else self.builder.bitcast

        def apply_steps(piece: Any) -> Any:
            integer_type = ir.VectorType(_INT, piece.type.count)
            integers = self.builder.bitcast(piece, integer_type)
            for operation, operand in steps:
                integers = getattr(self.builder, operation)(integers, integer_type(operand))
            return to_float(integers, piece.type)

        return self._piece_by_piece(apply_steps)

    def _arithmetic(self, emit: Callable[..., Any], operand: "Operand") -> "Vector":
        """Emit a binary operation, with the flag that lets LLVM fuse a product with a sum."""
        return self._piece_by_piece(partial(emit, flags=["contract"]), operand)

    def _piece_by_piece(self, emit: Callable[..., Any], *operands: "Operand") -> "Vector":
        """Return the vector of what `emit` makes of each piece and of the operands' matching pieces."""
        pieces_of_operands = [self.like(operand).pieces for operand in operands]
        return Vector(self.builder, tuple(map(emit, self.pieces, *pieces_of_operands)))


Operand = Vector | float
