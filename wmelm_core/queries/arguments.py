"""Reading and checking what a question says about the inputs."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns import Schema, find_column
from wmelm_core.preprocessing.columns.faults import CellError, quote
from wmelm_core.preprocessing.columns.features import Category, Quantity
from wmelm_core.preprocessing.columns.names import listed
from wmelm_core.preprocessing.columns.table import as_table
from wmelm_core.queries.axes import Axis, Levels, Range
from wmelm_core.stored import Floats

LARGEST = 1e100  # differences and squares must stay finite


def invalid(message: str) -> InputError:
    return InputError(message, "invalid_question")


def one_of(argument: str, value: Any, choices: Collection[Any]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        raise invalid(f"{argument} must be {' or '.join(map(repr, choices))}; got {quote(value)}.")


def check_share(interval: Any) -> None:
    if not (isinstance(interval, Real) and 0 < float(interval) < 1):
        message = f"interval must lie between 0 and 1, such as 0.9; got {quote(interval)}."
        raise InputError(message, "invalid_interval")


def find_input(schema: Schema, name: Any) -> str:
    """The input that `name` means."""
    found = _find_given(schema, name)
    for entry in schema.left_out:
        if entry["column"] == found:
            raise invalid(
                f"The model does not use {quote(found)} ({entry['reason']} in training), so it "
                f"cannot vary. The inputs are {listed(schema.features)}."
            )
    return found


def by_column(schema: Schema, argument: str, given: Any) -> dict[str, Any]:
    """The mapping `given`, by the names that training knew."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise invalid(f"{argument} must map the names of inputs to values; got {quote(given)}.")
    found = {_find_given(schema, name): value for name, value in given.items()}
    if len(found) < len(given):
        raise invalid(f"{argument} names an input twice: {listed(list(given))}.")
    return found


def encoded(schema: Schema, feature: Quantity | Category, argument: str, values: list) -> Floats:
    """The feature's columns for each of `values`, which are read as a table's cells are."""
    out = np.empty((len(values), len(feature.roles)))
    about = f"{argument} gives {quote(feature.name)} the value"
    try:
        column = as_table({feature.name: values}).column(0)
        unsupported = feature.encode(column, schema.habits, out)
    except CellError as error:
        _, _, value, fault, code = error.parts
        raise InputError(f"{about} {quote(value)}, which {fault}", code) from None
    for rows, _ in unsupported:
        known = f" It had {listed(feature.levels)}." if isinstance(feature, Category) else ""
        raise invalid(f"{about} {quote(values[rows[0]])}, which training never had.{known}")
    if abs(out).max() > LARGEST:
        raise invalid(f"{about} {abs(out).max():g} in size; the limit is {LARGEST:g}.")
    return out


def bounded(schema: Schema, axis: Axis, bounds: Any) -> Axis:
    """The axis within `bounds`: [low, high], either of them None, or a category's levels."""
    feature = schema.inputs[schema.features.index(axis.name)]
    given = list(bounds) if isinstance(bounds, list | tuple | np.ndarray) else []
    if isinstance(axis, Levels):
        if not given:
            raise invalid(f"bounds for {quote(axis.name)} must list the levels that it may take.")
        patterns, first = np.unique(encoded(schema, feature, "bounds", given), True, axis=0)
        return replace(axis, labels=[given[i] for i in first], patterns=patterns)
    if len(given) != 2:
        raise invalid(f"bounds for {quote(axis.name)} must be [low, high]; got {quote(bounds)}.")
    low, high = (
        default if end is None else float(encoded(schema, feature, "bounds", [end])[0, 0])
        for end, default in zip(given, (axis.low, axis.high), strict=True)
    )
    if low > high:
        raise InputError(
            f"bounds for {quote(axis.name)} are empty: the low end, {axis.said(low)}, is above the "
            f"high end, {axis.said(high)}.",
            "empty_bounds",
        )
    return axis.within(low, high)


def stepped(axis: Axis, whole: bool) -> Axis:
    """A number's axis, kept to whole numbers or freed of them."""
    if not (isinstance(axis, Range) and axis.feature.holds == "number"):
        return axis
    if not whole:
        return replace(axis, step=0.0)
    low, high = float(np.ceil(axis.low)), float(np.floor(axis.high))
    if low > high:
        message = f"No whole number lies within the bounds of {quote(axis.name)}."
        raise InputError(message, "empty_bounds")
    return replace(axis, low=low, high=high, step=1.0)


def _find_given(schema: Schema, name: Any) -> str:
    if not isinstance(name, str):
        raise invalid(f"Inputs go by name: {listed(schema.features)}. Got {quote(name)}.")
    return find_column(name, schema.given)
