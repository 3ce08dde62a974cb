"""The runs to make next.

With a goal, each run has the greatest expected improvement on the best prediction at the runs so
far. Without one, it removes the most variance from the whole box.

A batch is chosen one run at a time, as if each had been made and had come out as predicted. The
model is not refitted for that: a run at distance d is taken to remove the share exp(−d²/ℓ²) of the
variance, where ℓ is its own distance from the runs before it.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.queries import arguments
from wmelm_core.queries.axes import Levels
from wmelm_core.queries.optimize import SIGNS, starts
from wmelm_core.queries.search import explore
from wmelm_core.queries.surface import Surface, even_places
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats

MAX_RUNS = 100  # in a batch
CANDIDATES = 1024  # without a goal, every pair of them is compared
MOVES = 12  # fewer than usual: a standard deviation can cost as much as fifty predictions
MOST_PAST = 4096  # runs that distances are measured to
# The share of the curve's deviation that a search for an optimum heeds. With all of it, searches on
# seven test functions took 9% more runs; a quarter gained nothing more.
DOUBT = 0.5
# These are distances in the unit cube.
REPEAT = 1e-4  # a setting this near a run is that run again
APART = 0.01  # the least ℓ in a batch with a goal


@dataclass(frozen=True)
class Suggestion:
    """`X` has the inputs of each run, by name, the most useful run first."""

    X: list[dict[str, Any]]
    warnings: list[str]


def suggest(
    model: Model,
    n: int = 1,
    goal: str | None = None,
    bounds: Any = None,
    at: Any = None,
    whole: Any = None,
    target: str | None = None,
) -> Suggestion:
    arguments.one_of("goal", goal, [*SIGNS, None])
    if isinstance(n, bool) or not (isinstance(n, Integral) and 1 <= int(n) <= MAX_RUNS):
        raise arguments.invalid(f"n must be a whole number from 1 to {MAX_RUNS}; got {quote(n)}.")
    surface = Surface.of(model, target, at, bounds, whole)
    surface.require_free()
    batch = _Learning(surface, n) if goal is None else _Improving(surface, SIGNS[goal])
    chosen, n_repeats = [], 0
    while len(chosen) < n and batch.open.any():
        new = batch.open & (batch.gaps > REPEAT)
        n_repeats += not new.any()
        among = np.flatnonzero(new if new.any() else batch.open)
        chosen.append(among[batch.worth()[among].argmax()])
        batch.run(chosen[-1])

    warnings = []
    if n_repeats:
        warnings.append(f"No new setting is left, so {n_repeats} of these runs repeat old ones.")
    if len(chosen) < n:
        warnings.append(f"Only {len(chosen)} different settings lie within the bounds.")
    return Suggestion([surface.row(point) for point in batch.points[chosen]], warnings)


class _Batch:
    """Candidate `points`, each with the curve's variance there and its gap to the nearest run."""

    def __init__(self, surface: Surface, unit: Floats, least_length: float) -> None:
        from scipy.spatial import KDTree  # slow to import

        self._surface, self._least_length = surface, least_length
        self.points = np.unique(surface.points(unit), axis=0)
        self.places = surface.places(self.points)
        self.variances = surface.std(self.points) ** 2
        self.open = np.ones(len(self.points), bool)
        past = subsample(surface.places(surface.runs[surface.was_run()]), MOST_PAST)
        self.gaps = np.minimum(KDTree(past).query(self.places)[0], np.sqrt(len(surface.axes)))

    def removed(self, runs: Any) -> Floats:
        """(runs, points): the share of each point's variance that each of these runs removes."""
        lengths = np.maximum(self.gaps[runs], self._least_length)
        return np.exp(-self._squared_distances(runs) / lengths[:, None] ** 2)

    def run(self, chosen: int) -> None:
        self.variances *= 1 - self.removed([chosen])[0]
        distances = np.sqrt(self._squared_distances([chosen])[0])
        self.gaps = np.minimum(self.gaps, distances)
        self.open &= distances > REPEAT

    def _squared_distances(self, runs: Any) -> Floats:
        """Any two levels of a category are 1 apart."""
        from scipy.spatial.distance import cdist

        levels = np.array([isinstance(axis, Levels) for axis in self._surface.axes])
        numbers = self.places * ~levels
        squares = cdist(numbers[runs], numbers, "sqeuclidean")
        for column in self.places.T[levels]:
            squares += column[runs, None] != column
        return squares


class _Learning(_Batch):
    def __init__(self, surface: Surface, n: int) -> None:
        n_axes = len(surface.axes)
        super().__init__(surface, even_places(CANDIDATES, n_axes), 0.5 * (n + 1) ** (-1 / n_axes))
        self._removed = self.removed(slice(None))

    def worth(self) -> Floats:
        """A run can teach only as much as is still unknown where it is made."""
        return (self._removed @ self.variances) * np.sqrt(self.variances)


class _Improving(_Batch):
    def __init__(self, surface: Surface, sign: float) -> None:
        self._best = (sign * surface.predict(subsample(surface.runs, MOST_PAST))).min()

        def cost(unit: Floats) -> Floats:
            points = surface.points(unit)
            gain = self._best - sign * surface.predict(points)
            return -log_expected_improvement(gain, DOUBT * surface.std(points))

        tried = explore(cost, starts(surface, CANDIDATES), moves=MOVES)[0]
        # They come best first. The rest of a batch needs others too.
        super().__init__(
            surface, np.vstack([tried[: CANDIDATES // 4], subsample(tried, CANDIDATES)]), APART
        )
        self._means = sign * surface.predict(self.points)

    def worth(self) -> Floats:
        return log_expected_improvement(self._best - self._means, DOUBT * np.sqrt(self.variances))

    def run(self, chosen: int) -> None:
        super().run(chosen)
        self._best = min(self._best, self._means[chosen])


def log_expected_improvement(gain: Floats, std: Floats) -> Floats:
    """log E[max(g, 0)] for g ~ N(gain, std²). It still ranks points where that mean underflows.

    The mean is std·(φ(z) + z·Φ(z)) for z = gain / std. Below 0 that is std·φ(z)·(1 + z·Φ(z)/φ(z)),
    whose last factor tends to 1 / z².
    """
    from scipy.special import erfcx, ndtr

    std = np.maximum(std, 1e-12 * abs(gain) + 1e-300)
    z = gain / std
    log_density, low = -(z**2) / 2 - np.log(2 * np.pi) / 2, np.clip(z, -1e4, 0)
    below = log_density + np.log1p(low * np.sqrt(np.pi / 2) * erfcx(-low / np.sqrt(2)))
    high = np.maximum(z, 0)
    above = np.log(np.exp(-(high**2) / 2) / np.sqrt(2 * np.pi) + high * ndtr(high))
    return np.log(std) + np.where(z < 0, below, above)
