"""The graph's inputs, and the matrix that `Schema.encode` makes of them."""

import numpy as np

from wmelm_core.layers.onnx_graph import ML, Graph, Value, side_by_side
from wmelm_core.preprocessing.columns import ParseOptions, Schema
from wmelm_core.preprocessing.columns.cells.blanks import MISSING, code_numbers
from wmelm_core.preprocessing.columns.features import Category, Quantity
from wmelm_core.preprocessing.columns.table import as_table

ROWS = "rows"


def encoded(graph: Graph, schema: Schema) -> tuple[Value, Value]:
    """The matrix, (n, width), and whether each row is unsupported, (n,).

    A model of numbers alone takes `X`, (n, features). Any other takes each feature by its name.
    """
    if all(isinstance(feature, Quantity) for feature in schema.inputs):
        rows = graph.input("X", float, [ROWS, len(schema.inputs)])
        columns = [rows.columns(index) for index in range(len(schema.inputs))]
    else:
        columns = [
            graph.input(feature.name, float if isinstance(feature, Quantity) else object, [ROWS])
            for feature in schema.inputs
        ]
    parts, flags = [], []
    for feature, column in zip(schema.inputs, columns, strict=True):
        if isinstance(feature, Quantity):
            part, flag = _quantity(feature, column.unsqueeze(), schema.habits)
        else:
            part, flag = _category(feature, column, schema.habits)
        parts.append(part)
        flags += [flag] if flag else []
    matrix = side_by_side(parts)
    return matrix, side_by_side(flags or [matrix.op("IsNaN")]).any()


def _quantity(
    feature: Quantity, column: Value, options: ParseOptions
) -> tuple[Value, Value | None]:
    missing = column.op("IsNaN")
    for code in code_numbers(options.missing_values):
        missing |= column.op("Equal", float(code))
    filled = missing.where(float(feature.fill), column)
    marks = [missing.astype(float)] * feature.flagged
    if feature.words:  # an input of doubles holds none of them
        marks += [missing.astype(float) * 0.0] * len(feature.words)
    return side_by_side([filled, *marks]), None if feature.flagged else missing


def _category(feature: Category, column: Value, options: ParseOptions) -> tuple[Value, Value]:
    """ONNX matches text exactly, so the graph lists each label's usual spellings."""
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    labels = {case(level) for level in feature.levels for case in cases}
    spellings = sorted({*labels, *MISSING, *options.missing_values, ""})
    patterns = np.tile(feature.shares, (len(spellings) + 1, 1))  # the last is for any other text
    unseen = np.arange(len(patterns)) == len(spellings)
    for rows, _ in feature.encode(as_table(spellings).column(0), options, patterns[:-1]):
        unseen[rows] = True
    index = column.op(
        "LabelEncoder",
        domain=ML,
        keys_strings=spellings,
        values_int64s=range(len(spellings)),
        default_int64=len(spellings),
    )
    return index.look_up(patterns), index.look_up(unseen[:, None])
