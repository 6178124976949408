"""Float32 vectors of any width as LLVM values, so that plain arithmetic in Python emits vector code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from wmlab.kernels.simd import call_llvm

_FLOAT = ir.FloatType()
_INT = ir.IntType(32)


@dataclass(frozen=True, eq=False)
class Vector:
    """An LLVM vector of floats, with the builder to which operations on it add their instructions.

    A product may be fused with a sum. Nothing else is reordered, and NaN propagates.
    """

    builder: Any
    value: Any

    def like(self, operand: "Operand") -> "Vector":
        """Return the operand as a vector of this width. A number is copied into every lane."""
        if isinstance(operand, Vector):
            return operand
        vector_type = ir.VectorType(_FLOAT, self.value.type.count)
        return Vector(self.builder, vector_type([float(operand)] * vector_type.count))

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
        return Vector(self.builder, self.builder.fneg(self.value))

    def __abs__(self) -> "Vector":
        return self.intrinsic("fabs")

    def where(self, comparison: str, operand: "Operand", then: "Operand", otherwise: "Operand") -> "Vector":
        """Return `then` in the lanes where this vector compares so with `operand`, and `otherwise` in the rest.

        For example, `x.where("<", 0, -x, x)` is the absolute value of x. As in Python, only `!=` holds for NaN.
        """
        compare = self.builder.fcmp_unordered if comparison == "!=" else self.builder.fcmp_ordered
        holds = compare(comparison, self.value, self.like(operand).value)
        return Vector(self.builder, self.builder.select(holds, self.like(then).value, self.like(otherwise).value))

    def intrinsic(self, name: str, *operands: "Operand") -> "Vector":
        """Apply one of LLVM's own functions, such as "sqrt", to this vector and any further operands."""
        values = [self.like(operand).value for operand in operands]
        return Vector(self.builder, call_llvm(self.builder, name, self.value, *values))

    def bits(self, *steps: tuple[str, int], as_number: bool = False) -> "Vector":
        """Apply integer operations, such as `("shl", 23)`, to the bits of each lane in turn.

        The resulting integer is read as the bits of a float, or converted to a float if `as_number` is set.
        """
        integer_type = ir.VectorType(_INT, self.value.type.count)
        integers = self.builder.bitcast(self.value, integer_type)
        for operation, operand in steps:
            integers = getattr(self.builder, operation)(integers, integer_type([operand] * integer_type.count))
        to_float = self.builder.sitofp if as_number else self.builder.bitcast
        return Vector(self.builder, to_float(integers, self.value.type))

    def _arithmetic(self, emit: Callable[..., Any], operand: "Operand") -> "Vector":
        """Emit a binary operation, with the flag that lets LLVM fuse a product with a sum."""
        return Vector(self.builder, emit(self.value, self.like(operand).value, flags=["contract"]))


Operand = Vector | float
