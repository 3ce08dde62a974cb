"""The setting with the best prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wmelm_core.model.model import Model
from wmelm_core.queries import arguments
from wmelm_core.queries.search import minimise
from wmelm_core.queries.surface import Surface, even_places
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

SIGNS = {"min": 1.0, "max": -1.0}
STARTS = 2048


@dataclass(frozen=True)
class Optimum:
    """The inputs `x`, by name. `lower` and `upper` are for a new reading there."""

    x: dict[str, Any]
    prediction: float
    lower: float
    upper: float
    warnings: list[str]


def optimize(
    model: Model,
    goal: str = "min",
    bounds: Any = None,
    at: Any = None,
    interval: float = 0.9,
    whole: Any = None,
    target: str | None = None,
) -> Optimum:
    arguments.one_of("goal", goal, SIGNS)
    arguments.check_share(interval)
    surface = Surface.of(model, target, at, bounds, whole)
    surface.require_free()
    place = minimise(
        lambda unit: SIGNS[goal] * surface.predict(surface.points(unit)), starts(surface)
    )
    point = surface.points(place[None])
    answer, (lower, upper) = surface.answer(point), surface.band(point, interval)
    warnings = ["This setting lies outside the data. Confirm it with a run."] * len(answer.outside)
    prediction = answer.predictions.item()
    return Optimum(surface.row(point[0]), prediction, float(lower[0]), float(upper[0]), warnings)


def starts(surface: Surface, count: int = STARTS) -> Floats:
    """Places all over the cube, and those of the runs, where a narrow peak would be."""
    runs = surface.places(subsample(surface.runs, count))
    return np.vstack([even_places(count, len(surface.axes)), runs])
