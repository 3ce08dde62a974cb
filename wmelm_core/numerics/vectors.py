"""Vectors of eight 64-bit numbers for compiled code, with the usual operators on each lane.

Numba does not keep a short array in registers. The code is portable, since LLVM splits a vector to
suit the processor. A vector is of floats if it came from floats, and else of bits. A number beside
a vector counts in every lane. Arrays are C-ordered, and no bounds are checked.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8

_intrinsic: Any = intrinsic  # its first argument is Numba's own, which type checkers cannot tell
_INDEX = ir.IntType(32)


class Vector(types.Type):
    """Numba's type for a vector, whose lanes are of the type `lane`."""

    def __init__(self, lane: Any) -> None:
        super().__init__(f"Vector({lane})")
        self.lane = lane


def _vector_for(kind: Any) -> Vector:
    return Vector(types.float64 if isinstance(kind, types.Float) else types.int64)


@register_model(Vector)
def _model(manager: Any, kind: Vector) -> Any:
    lane = manager.lookup(kind.lane).get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(lane, LANES))


def _pointer(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = context.get_value_type(_vector_for(array.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]])


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if kind == vector:
        return value
    lane = context.cast(builder, value, kind, vector.lane)
    first = builder.insert_element(context.get_value_type(vector)(None), lane, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


@_intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of the array's memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, arguments), align=1)

    return _vector_for(array.dtype)(array, types.int64), generate


@_intrinsic
def store(context: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, arguments), align=1)

    return types.void(array, types.int64, vector), generate


@_intrinsic
def repeated(context: Any, number: Any) -> Any:
    """The vector with this number in every lane."""
    vector = _vector_for(number)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(context, builder, arguments[0], number, vector)

    return vector(number), generate


def _define_operator(function: Any, instruction: str, *flags: str) -> None:
    @_intrinsic
    def apply(context: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            both = [_spread(context, builder, *pair, vector) for pair in pairs]
            return getattr(builder, instruction)(*both, flags=flags)

        return vector(left, right), generate

    @overload(function)
    def _(left, right):  # type: ignore[no-untyped-def]
        applies = isinstance(left, Vector) or isinstance(right, Vector)
        return (lambda left, right: apply(left, right)) if applies else None


def _define_function(function: Any, name: str) -> None:
    @_intrinsic
    def apply(context: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
            full = f"llvm.{name}.v{LANES}f64"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, full), arguments
            )

        return vector(vector), generate

    @overload(function)
    def _(vector):  # type: ignore[no-untyped-def]
        return (lambda vector: apply(vector)) if isinstance(vector, Vector) else None


_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "lshr")
_define_operator(operator.add, "fadd", "contract")
_define_operator(operator.sub, "fsub", "contract")
_define_operator(operator.mul, "fmul", "contract")
_define_operator(operator.truediv, "fdiv", "arcp")
_define_function(abs, "fabs")
_define_function(math.sqrt, "sqrt")
