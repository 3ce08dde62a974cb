"""Polynomial pieces as a C99 header."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from string import Template
from typing import Any

import numpy as np

from wmelm_core.export.device.pieces import Node, Pieces
from wmelm_core.export.device.wording import plain, units

LONGEST_NAME = 48  # with its suffix, within the 63 characters that C99 tells apart

# Nodes are numbered in preorder, so a node's first child follows it. A leaf has no `above`.
_HEADER = Template("""\
/* A model of "$target", exported by wmelm. C99, with no dependency and no allocation.
 *
$inputs
 *
 * Checked worst error against the model, within this range: $error
 * An input beyond its range counts as the nearer end.
 * Pieces: $n_pieces. Constants: $n_bytes bytes, in $precision precision.
 */
#ifndef ${name}_WMELM_H
#define ${name}_WMELM_H

#define ${NAME}_N_INPUTS $n_inputs
#define ${NAME}_MAX_ERROR $error

$arrays

/* Finds the piece that holds x, and sums its Chebyshev series. */
static inline $real $function(const $real *x)
{
    $real v[$n_inputs], low[$n_inputs], high[$n_inputs], basis[$n_inputs][$n_degrees], sum = 0;
    unsigned node = 0, i, k;

    for (i = 0; i < $n_inputs; i++) {
        low[i] = ${name}_low[i];
        high[i] = ${name}_high[i];
        v[i] = x[i] < low[i] ? low[i] : x[i] > high[i] ? high[i] : x[i];
    }
    while (${name}_above[node]) {
        i = ${name}_axis[node];
        if (v[i] < ${name}_numbers[${name}_first[node]]) {
            high[i] = ${name}_numbers[${name}_first[node]];
            node++;
        } else {
            low[i] = ${name}_numbers[${name}_first[node]];
            node = ${name}_above[node];
        }
    }
    for (i = 0; i < $n_inputs; i++) {
        basis[i][1] = (v[i] - low[i]) / (high[i] - low[i]) * 2 - 1;
        basis[i][0] = 1 + 0 * basis[i][1]; /* NaN gives NaN */
        for (k = 2; k < $n_degrees; k++)
            basis[i][k] = 2 * basis[i][1] * basis[i][k - 1] - basis[i][k - 2];
    }
    for (k = ${name}_first[node]; k < ${name}_first[node + 1]; k++) {
        $real term = ${name}_numbers[k];
        for (i = 0; i < $n_inputs; i++)
            term *= basis[i][(${name}_degrees[k] >> (4 * i)) & 15];
        sum += term;
    }
    return sum;
}
$wrapper
#endif
""")
_WRAPPER = Template("""
/* The same, for callers that hold doubles. */
static inline double ${name}_predict(const double *x)
{
    const float v[$n_inputs] = {$casts};
    return (double)${name}_predictf(v);
}
""")


def as_header(pieces: Pieces, error: float, name: str) -> str:
    """`NAME_predict(const double *x)`; in single precision it calls `NAME_predictf`."""
    name, single, n_inputs = identifier(name), pieces.dtype is np.float32, len(pieces.axes)
    nodes = _preorder(pieces.root)
    number = {node: i for i, node in enumerate(nodes)}
    # A branch has one number, its threshold. A leaf has its coefficients, each with its degrees.
    numbers = [[node.at] if node.children else node.coefficients for node in nodes]
    degrees = [[0] if n.children else n.degrees @ 16 ** np.arange(n_inputs) for n in nodes]
    arrays = {
        "low": pieces.root.low.astype(pieces.dtype),
        "high": pieces.root.high.astype(pieces.dtype),
        "numbers": np.concatenate(numbers).astype(pieces.dtype),
        "degrees": _unsigned(np.concatenate(degrees)),
        "first": _unsigned(np.cumsum([0, *map(len, numbers)])),
        "above": _unsigned([number[node.children[1]] if node.children else 0 for node in nodes]),
        "axis": _unsigned([node.axis for node in nodes]),
    }
    casts = ", ".join(f"(float)x[{i}]" for i in range(n_inputs))
    return _HEADER.substitute(
        name=name,
        NAME=name.upper(),
        target=plain(pieces.surface.target),
        inputs="\n".join(f" * {line}" for line in _inputs(pieces)),
        error=repr(error),
        n_inputs=n_inputs,
        n_pieces=(len(nodes) + 1) // 2,
        n_degrees=max(2, *(1 + node.degrees.max() for node in nodes if not node.children)),
        n_bytes=sum(array.nbytes for array in arrays.values()),
        precision="single" if single else "double",
        real="float" if single else "double",
        function=f"{name}_predict{'f' * single}",
        arrays="\n".join(_array(f"{name}_{part}", array) for part, array in arrays.items()),
        wrapper=_WRAPPER.substitute(name=name, n_inputs=n_inputs, casts=casts) if single else "",
    )


def identifier(name: str) -> str:
    """The letters and digits of `name`, as the start of a C identifier."""
    bare = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    joined = "_".join(re.findall(r"[A-Za-z0-9]+", bare[:LONGEST_NAME]))
    return joined if joined[:1].isalpha() else f"model_{joined}".rstrip("_")


def _inputs(pieces: Pieces) -> Iterable[str]:
    for i, axis in enumerate(pieces.axes):
        yield f'x[{i}] is "{plain(axis.name)}", from {axis.low!r} to {axis.high!r}{units(axis)}'
    for name, value in pieces.surface.fixed.items():
        yield f'"{plain(name)}" is fixed at "{plain(value)}"'


def _preorder(root: Node) -> list[Node]:
    nodes, pending = [], [root]
    while pending:
        nodes.append(pending.pop())
        pending += nodes[-1].children[::-1]
    return nodes


def _unsigned(values: Any) -> np.ndarray:
    return np.asarray(values).astype(np.min_scalar_type(max(values)))


def _array(name: str, array: np.ndarray) -> str:
    types = {"uint8": "unsigned char", "uint16": "unsigned short", "float32": "float"}
    suffix = "f" * (array.dtype == np.float32)
    cells = ", ".join(f"{cell!s}{suffix}" for cell in array)
    body = textwrap.indent(textwrap.fill(cells, 96, break_on_hyphens=False), "    ")
    kind = types.get(array.dtype.name, "double")
    return f"static const {kind} {name}[{len(array)}] = {{\n{body}\n}};"
