"""The `monotone` setting, as a direction for each encoded column."""

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.preprocessing.columns.names import match_columns, nearest
from wmelm_core.settings import Recipe
from wmelm_core.stored import Ints

SIGNS = {"increasing": 1, "decreasing": -1}


def directions_for(schema: Schema, recipe: Recipe) -> Ints | None:
    """1 where the target must rise, −1 where it must fall and else 0; or None if all are free.

    A column that was left out needs no direction, since no prediction depends on it.
    """
    if not (asked := recipe.params.get("monotone")):
        return None
    directions = np.zeros(schema.width, np.int64)
    for name, place in zip(asked, match_columns(list(asked), schema.given), strict=True):
        if place is None:
            hint = nearest(name, schema.given)
            raise InputError(
                f"monotone names {quote(name)}, which is no input. {hint}", "unknown_column"
            )
        if schema.given[place] not in schema.features:
            continue
        feature = schema.features.index(schema.given[place])
        if isinstance(schema.inputs[feature], Category):
            raise InputError(
                f"monotone names {quote(name)}, which is a category, and labels have no order. "
                "Give it as numbers, or leave it out of monotone.",
                "invalid_params",
            )
        directions[np.searchsorted(schema.source, feature)] = SIGNS[asked[name]]
    return directions
