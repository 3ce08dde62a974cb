"""Fitted state as plain data: arrays and JSON-like values, never pickled classes."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_KINDS: dict[str, type["Stored"]] = {}


@dataclass(frozen=True, eq=False)
class Stored:
    """An immutable bundle that can be saved: `class Foo(Stored, kind="foo")`.

    Fields hold numeric arrays, JSON-like values, other bundles, or tuples of these. The kind and
    the field names are the file format, so the class itself is free to move or be renamed.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind = kind
            _KINDS[kind] = cls

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone, without tables derived from them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def to_plain(value: Any) -> Any:
    """`value` as nested dicts, lists, scalars and arrays. Each dict is tagged with what it was."""
    if isinstance(value, Stored):
        return {"kind": value.kind, "fields": _map_values(to_plain, value.__getstate__())}
    if isinstance(value, dict):
        return {"kind": "dict", "fields": _map_values(to_plain, value)}
    if isinstance(value, tuple):
        return {"kind": "tuple", "items": [to_plain(item) for item in value]}
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_plain(value: Any) -> Any:
    """The inverse of `to_plain`."""
    if isinstance(value, np.ndarray):
        return np.require(value, requirements=["C", "W"])
    if isinstance(value, list):
        return [from_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value["kind"] == "tuple":
        return tuple(from_plain(item) for item in value["items"])
    members = _map_values(from_plain, value["fields"])
    return members if value["kind"] == "dict" else _KINDS[value["kind"]](**members)


def _map_values(function: Any, mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: function(value) for key, value in mapping.items()}


def expect(array: Any, shape: tuple[int | None, ...], dtype: DTypeLike = np.float64) -> None:
    """Raise ValueError unless `array` has this type and shape (None: any length) and no NaN."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        raise ValueError(f"expected an array of {np.dtype(dtype)}")
    if array.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"expected an array of shape {shape}, got {array.shape}")
    if np.isnan(array).any():
        raise ValueError("an array holds NaN")


def count_bytes(value: Any) -> int:
    """The size of all the arrays within `value`."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, tuple | list):
        return sum(map(count_bytes, value))
    return sum(map(count_bytes, getattr(value, "__dict__", {}).values()))
