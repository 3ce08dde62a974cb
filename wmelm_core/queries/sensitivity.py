"""Sobol indices: the share of the prediction's variance that each input causes.

With two samples A and B of the inputs, and Aᵢ the first with input i taken from the second,
    firstᵢ = mean(f(B)·(f(Aᵢ) − f(A))) / var f        (Saltelli's estimator)
    totalᵢ = mean((f(Aᵢ) − f(A))²) / (2 var f)        (Jansen's)
The inputs are independent, and each is uniform on its own scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wmelm_core.model.model import Model
from wmelm_core.queries.surface import Surface, even_places

PREDICTIONS = 100_000  # to spend in all, unless that leaves too few for each input
SAMPLES = (256, 8192)  # the least and the most rows in A
PROBES = 256  # rows of A that are checked against the data


@dataclass(frozen=True)
class Sensitivity:
    """By input: the share that it causes alone (`first`), and with its interactions (`total`)."""

    first: dict[str, float]
    total: dict[str, float]
    warnings: list[str]


def sensitivity(
    model: Model, bounds: Any = None, at: Any = None, target: str | None = None
) -> Sensitivity:
    surface = Surface.of(model, target, at, bounds)
    surface.require_free()
    names = [axis.name for axis in surface.axes]
    count = int(np.clip(2 ** int(np.log2(PREDICTIONS / (len(names) + 2))), *SAMPLES))
    a, b = map(surface.points, np.hsplit(even_places(count, 2 * len(names)), 2))
    both = surface.predict(np.vstack([a, b]))
    if np.ptp(both) <= 1e-12 * abs(both).max():
        zeros = dict.fromkeys(names, 0.0)
        return Sensitivity(zeros, dict(zeros), ["The prediction is the same all over the bounds."])

    mean, spread = both.mean(), abs(both - both.mean()).max()
    f_a, f_b = np.split((both - mean) / spread, 2)
    variance, first, total = np.mean(f_a**2 + f_b**2) / 2, {}, {}
    for i, name in enumerate(names):
        mixed = np.where(np.arange(len(names)) == i, b, a)
        change = (surface.predict(mixed) - mean) / spread - f_a
        total[name] = float(min(np.mean(change**2) / 2 / variance, 1))
        first[name] = float(np.clip(np.mean(f_b * change) / variance, 0, total[name]))

    warnings = []
    if (share := len(surface.answer(a[:PROBES]).outside) / PROBES) > 0.5:
        warnings.append(
            f"The indices treat the inputs as independent, which puts {share:.0%} of their "
            "combinations outside the data. Narrow the bounds, or fix related inputs by at."
        )
    return Sensitivity(first, total, warnings)
