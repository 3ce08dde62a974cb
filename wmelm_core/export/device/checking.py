"""Refining an approximation until a search for its worst error finds none above the tolerance."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.queries.arguments import invalid
from wmelm_core.queries.axes import Range
from wmelm_core.queries.search import explore
from wmelm_core.queries.surface import Surface, even_places
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

SHARE_OF_RMSE = 0.25  # the default tolerance, which adds at most 3% to the model's error
SHARES_OF_RANGE = np.array([1e-4, 5e-3])  # the least and the most that the default may be
# Multiples of the default to try in turn, each with its share of the limits on size.
LOOSER = ((1, 0.1), (4, 1.0), (16, 1.0))
# Approximations aim below the tolerance, and the error is stated above the worst that was found.
AIM, ALLOWANCE = 0.85, 1.08
LEAST_STATED = 0.1  # of the tolerance; beside a jump, the search can miss a ripple that is smaller
CHECKS = 1 << 15  # fresh points in each round
ROUNDS = 12
MOST_RUNS = 4096  # training rows among the points checked


class Approximation(ABC):
    """A stand-in for `surface` that errs by at most `aim` at the points that it has been shown.

    It computes in `dtype`, and may use the share `room` of its limits on size.
    """

    def __init__(self, surface: Surface, aim: float, dtype: Any, room: float) -> None:
        self.surface, self.aim, self.dtype, self.room = surface, aim, dtype, room
        self.axes = [axis for axis in surface.axes if isinstance(axis, Range)]

    @abstractmethod
    def refine(self, points: Floats, values: Floats) -> None:
        """Meet the aim at these points too, or raise the error that `unmet` makes."""

    @abstractmethod
    def errors(self, points: Floats, values: Floats) -> Floats:
        """By how much the exported file misses these values."""

    def unmet(self, reason: str, point: Floats | None = None) -> InputError:
        pairs = () if point is None else zip(self.axes, point, strict=True)
        where = ", ".join(f"{quote(axis.name)} = {axis.said(value)}" for axis, value in pairs)
        return _unmet(f"near {where}, {reason}" if where else reason)

    def rounded(self, points: Any) -> Floats:
        """The nearest numbers that the device can hold."""
        return np.asarray(points).astype(self.dtype).astype(np.float64)


Kind = TypeVar("Kind", bound=Approximation)


def approximate(
    kind: type[Kind], surface: Surface, tolerance: Any, dtype: Any
) -> tuple[Kind, float]:
    """An approximation that computes in `dtype`, and its worst error, at most `tolerance`."""
    points = surface.points(np.vstack([_places(surface, 0), _runs(surface)]))
    values = surface.predict(points)
    *first, last = _tolerances(surface, values, tolerance)
    for each in first:
        with suppress(InputError):
            return _within(kind, surface, points, values, dtype, *each)
    return _within(kind, surface, points, values, dtype, *last)


def _within(
    kind: type[Kind],
    surface: Surface,
    points: Floats,
    values: Floats,
    dtype: Any,
    tolerance: float,
    room: float,
) -> tuple[Kind, float]:
    rounding = _rounding(surface, points, values, tolerance, dtype)
    found = kind(surface, AIM * (tolerance - rounding), dtype, room)
    points = found.rounded(points)
    found.refine(points, surface.predict(points) if rounding else values)
    for seed in range(1, ROUNDS + 1):
        places, costs = explore(partial(_cost, found), _places(surface, seed), seed)
        if (worst := rounding - ALLOWANCE * costs[0]) <= tolerance:
            worst = max(worst, rounding + ALLOWANCE * -_cost(found, _runs(surface)).min())
            return found, min(_rounded_up(max(worst, LEAST_STATED * tolerance)), tolerance)
        points = found.rounded(surface.points(places[-costs > found.aim]))
        found.refine(points, surface.predict(points))
    raise found.unmet(f"an error of {worst:.2g} remains, where the model is rough", points[0])


def _cost(found: Approximation, places: Floats) -> Floats:
    points = found.rounded(found.surface.points(places))
    return -found.errors(points, found.surface.predict(points))


def _places(surface: Surface, seed: int) -> Floats:
    """Places all over the unit cube. A tenth of the coordinates lie on its faces, if it has any."""
    places = even_places(CHECKS, len(surface.axes), seed)
    overhang = 0.05 if len(surface.axes) > 1 else 1 / CHECKS
    return (places * (1 + 2 * overhang) - overhang).clip(0, 1)


def _runs(surface: Surface) -> Floats:
    return surface.places(subsample(surface.runs, MOST_RUNS))


def _tolerances(surface: Surface, values: Floats, given: Any) -> list[tuple[float, float]]:
    """Those to try in turn, each with its room."""
    if given is None:
        rmse = surface.model.metrics.get("rmse") or 0.0
        size = max(np.ptp(values), 1e-9 * abs(values).max()) if np.ptp(values) else abs(values[0])
        default = np.clip(SHARE_OF_RMSE * rmse, *SHARES_OF_RANGE * (size or 1.0))
        return [(_rounded_up(default * factor), room) for factor, room in LOOSER]
    if isinstance(given, bool) or not (isinstance(given, Real) and 0 < float(given) < math.inf):
        raise invalid(f"tolerance must be above 0, in the target's units; got {quote(given)}.")
    return [(float(given), 1.0)]


def _rounding(
    surface: Surface, points: Floats, values: Floats, tolerance: float, dtype: Any
) -> float:
    """How far predictions move when inputs are rounded to `dtype`, apart from at a jump."""
    limits, precision = np.finfo(dtype), "double" if dtype is np.float64 else "single"
    size, moved = abs(values).max(), 0.0
    if max(size, abs(points).max()) > math.sqrt(limits.max):
        raise _unmet(f"the numbers are too large for {precision} precision")
    if precision == "single":
        changes = abs(surface.predict(points.astype(dtype).astype(np.float64)) - values)
        moved = 1.5 * float(np.quantile(changes, 0.999))
    if tolerance < (least := 2 * moved + max(16 * limits.eps * size, math.sqrt(limits.tiny))):
        raise _unmet(f"rounding in {precision} precision allows no less than about {least:.2g}")
    return moved


def _unmet(reason: str) -> InputError:
    message = f"The tolerance cannot be met: {reason}. Raise tolerance, or narrow the bounds."
    return InputError(message, "tolerance_not_met")


def _rounded_up(value: float) -> float:
    """To two significant digits."""
    if not value:
        return 0.0
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / unit) * unit:.2g}")
