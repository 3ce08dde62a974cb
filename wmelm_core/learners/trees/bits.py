"""A vector of 512 bits for compiled code, with &, |, ^, << and >> on each of its 64-bit words.

Numba does not keep a short array in registers. The code is portable, since LLVM splits the vector
to suit the processor. Arrays are C-ordered, and no bounds are checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WORDS = 8

_VECTOR = ir.VectorType(ir.IntType(64), WORDS)
_intrinsic: Any = intrinsic  # its first argument is Numba's own, which type checkers cannot tell


class Bits(types.Type):
    """Numba's type for the vector."""


_BITS = Bits("Bits")
register_model(Bits)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


@_intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """Vector number `index` of the array's memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=1)

    return _BITS(array, types.int64), generate


@_intrinsic
def store(context: Any, array: Any, index: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=1)

    return types.void(array, types.int64, _BITS), generate


@_intrinsic
def repeated(context: Any, word: Any) -> Any:
    """The vector whose every word is this one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WORDS)(None))

    return _BITS(types.int64), generate


def _define(function: Any, instruction: str) -> None:
    @_intrinsic
    def apply(context: Any, left: Any, right: Any) -> Any:
        return _BITS(_BITS, _BITS), lambda _, builder, __, two: getattr(builder, instruction)(*two)

    @overload(function)
    def _(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if left == right == _BITS else None


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
