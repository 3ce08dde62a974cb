"""Two loops that must keep their sums in vector registers, which the compiler will not arrange.

They are written in LLVM's own language, so they run on any processor that it has vectors for. All
arrays are C-ordered, and no bounds are checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 512  # rows that `locate` takes: enough to hide the wait from one step to the next
ROWS, COLUMNS = 4, 16  # the block of a product that `affine` takes

_intrinsic: Any = intrinsic  # its first argument is Numba's own, which type checkers cannot tell
_INDEX = ir.IntType(32)


def _spread(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INDEX(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INDEX, count)(None))


def _pointer(builder: Any, array: Any, row: Any, column: Any, count: int) -> Any:
    """To `count` items from array[row, column] on, as one vector."""
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    first = builder.gep(array.data, [offset])
    return builder.bitcast(first, ir.VectorType(array.data.type.pointee, count).as_pointer())


def _unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


@_intrinsic
def locate(
    context: Any, ranks: Any, start: Any, parents: Any, inputs: Any, cuts: Any, cells: Any, at: Any
) -> Any:
    """The cells of one cluster of steps that a tile of rows is in. `cells` is of uint8.

    tile = 0
    for s in range(1, len(parents)):
        tile[(tile == uint8(parents[s])) & (ranks[inputs[s], start:][:TILE] > cuts[s])] = s
    cells[at, start:][:TILE] = tile
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        ranks, start, *steps, cells, at = _unpacked(context, builder, signature, arguments)
        byte = ir.IntType(8)
        tile = cgutils.alloca_once_value(builder, ir.VectorType(byte, TILE)(None))
        with cgutils.for_range(builder, steps[0].nitems, start=start.type(1)) as loop:
            parent, axis, cut = (builder.load(builder.gep(a.data, [loop.index])) for a in steps)
            parent, new = (
                _spread(builder, builder.trunc(v, byte), TILE) for v in (parent, loop.index)
            )
            column = _pointer(builder, ranks, builder.zext(axis, start.type), start, TILE)
            above = builder.icmp_unsigned(
                ">", builder.load(column, align=2), _spread(builder, cut, TILE)
            )
            now = builder.load(tile)
            moves = builder.and_(above, builder.icmp_unsigned("==", now, parent))
            builder.store(builder.select(moves, new, now), tile)
        builder.store(builder.load(tile), _pointer(builder, cells, at, start, TILE), align=1)

    return types.void(ranks, types.int64, parents, inputs, cuts, cells, types.int64), generate


@_intrinsic
def affine(context: Any, x: Any, matrix: Any, out: Any, row: Any, column: Any) -> Any:
    """The block at [row, column] of out = matrix[0] + x[:, : len(matrix) − 1] @ matrix[1:]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, matrix, out, row, column = _unpacked(context, builder, signature, arguments)
        rows, fused = [builder.add(row, row.type(i)) for i in range(ROWS)], ["contract"]
        shifts = builder.load(_pointer(builder, matrix, row.type(0), column, COLUMNS), align=8)
        sums = [cgutils.alloca_once_value(builder, shifts) for _ in rows]
        depth = builder.extract_value(matrix.shape, 0)
        with cgutils.for_range(builder, depth, start=row.type(1)) as loop:
            slopes = builder.load(_pointer(builder, matrix, loop.index, column, COLUMNS), align=8)
            for each, total in zip(rows, sums, strict=True):
                one = _pointer(builder, x, each, builder.sub(loop.index, row.type(1)), 1)
                value = builder.extract_element(builder.load(one), _INDEX(0))
                term = builder.fmul(slopes, _spread(builder, value, COLUMNS), flags=fused)
                builder.store(builder.fadd(builder.load(total), term, flags=fused), total)
        for each, total in zip(rows, sums, strict=True):
            builder.store(
                builder.load(total), _pointer(builder, out, each, column, COLUMNS), align=8
            )

    return types.void(x, matrix, out, types.int64, types.int64), generate
