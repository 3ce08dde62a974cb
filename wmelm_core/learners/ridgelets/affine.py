"""The small matrix product of ridgelet prediction, written in LLVM's intermediate language.

It keeps a block of sums in vector registers, which Numba does not do for a plain loop. It stays
because it is worth it: with BLAS in its place, which beat every plain loop tried, default models of
5,000 x 8 and 20,000 x 23 tables took 26% and 58% longer to predict 100,000 rows (one thread,
AVX-512). The code is portable. All arrays are C-ordered, and no bounds are checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, COLUMNS = 4, 16  # of the block that one call computes

_intrinsic: Any = intrinsic  # its first argument is Numba's own, which type checkers cannot tell
_INDEX = ir.IntType(32)


def _pointer(builder: Any, array: Any, row: Any, column: Any, count: int) -> Any:
    """To `count` items from array[row, column] on, as one vector."""
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    first = builder.gep(array.data, [offset])
    return builder.bitcast(first, ir.VectorType(array.data.type.pointee, count).as_pointer())


@_intrinsic
def affine(context: Any, x: Any, matrix: Any, out: Any, row: Any, column: Any) -> Any:
    """The block at [row, column] of out = matrix[0] + x[:, : len(matrix) − 1] @ matrix[1:]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, matrix, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(3)
        )
        row, column = arguments[3:]
        rows, fused = [builder.add(row, row.type(i)) for i in range(ROWS)], ["contract"]
        biases = builder.load(_pointer(builder, matrix, row.type(0), column, COLUMNS), align=8)
        sums = [cgutils.alloca_once_value(builder, biases) for _ in rows]
        depth = builder.extract_value(matrix.shape, 0)
        with cgutils.for_range(builder, depth, start=row.type(1)) as loop:
            weights = builder.load(_pointer(builder, matrix, loop.index, column, COLUMNS), align=8)
            axis = builder.sub(loop.index, row.type(1))
            for each, total in zip(rows, sums, strict=True):
                value = builder.load(_pointer(builder, x, each, axis, 1))
                copies = builder.shuffle_vector(value, value, ir.VectorType(_INDEX, COLUMNS)(None))
                term = builder.fmul(weights, copies, flags=fused)
                builder.store(builder.fadd(builder.load(total), term, flags=fused), total)
        for each, total in zip(rows, sums, strict=True):
            target = _pointer(builder, out, each, column, COLUMNS)
            builder.store(builder.load(total), target, align=8)

    return types.void(x, matrix, out, types.int64, types.int64), generate
