"""The prior of the hyperparameters, as a map from standard normal numbers.

Each number becomes a quantile, and then a value by linear interpolation. Where that map is flat,
the prior has an atom, such as an axis that is exactly logarithmic or noise that is exactly even.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from wmelm_core.learners.gaussian_process.bayesian.processes import Processes
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

SHARED, PER_INPUT = 14, 3  # numbers
STRAIGHT = 1e4  # times the largest value: a scale at which asinh is a straight line
TAIL = 4.0  # how far from the sigmoid's middle the nearer end may be, where it is an exponential


def n_dimensions(n_inputs: int) -> int:
    return SHARED + PER_INPUT * n_inputs


class Prior:
    """For these settings, whose targets have about unit spread."""

    def __init__(self, settings: Rows, origin: Floats) -> None:
        self.settings, self.origin = settings, origin
        self.x_warps = [_warp_prior(x, _log_chance(x)) for x in (settings.x - origin).T]
        self.y_warp = _warp_prior(settings.y, 0.3)
        sizes = abs(settings.y)
        self.y_range = np.log([sizes[sizes > 0].min() / 10, sizes.max()])

    def __call__(self, normal: Floats) -> Processes:
        settings, count, d = self.settings, len(normal), len(self.origin)
        q = ndtr(normal).T
        shape, signal, order, slope, middle, axis, y_warp = q[:7]
        level, power, floor, nugget, tilted, length, bend = q[7:SHARED]
        x_warps, own_lengths, tilts = np.split(normal[:, SHARED:], PER_INPUT, axis=1)

        # The trend is a polynomial, a sigmoid, both, or a polynomial with a corner.
        sizes = [np.exp(_map(signal, [0, 0.25, 0.5, 1], np.log([1e-6, 0.01, 0.3, 10])))]
        line, decay = (
            2.0 * ((shape < 0.45) | (shape > 0.8)),
            np.exp(_map(bend, [0.35, 0.36, 1], np.log([1e-9, 0.003, 0.5]))),
        )
        sizes += [line, line * decay, line * decay**2, 4.0 * (shape > 0.45)]
        steepness = np.exp(_map(slope, [0, 0.1, 0.9, 1], np.log([0.3, 1.5, 9, 30])))
        hinged = shape > 0.92
        steepness *= np.where(hinged, 10, 1)
        centre = _map(middle, [0.15, 0.85], [0, 1]) * steepness
        centre += TAIL * _map(middle, [0, 0.15, 0.85, 1], [-1, 0, 0, 1])
        along = (axis * d).astype(int)[:, None] == np.arange(d)

        # Noise is even, in proportion to the target, or between; it may also tilt along the inputs.
        power = _map(power, [0.5, 0.7], [0, 1])
        floor = np.exp(_map(floor, [0.4, 1], self.y_range))
        level = _map(level, [0, 0.1, 1], np.log([1e-7, 1e-3, 1.5]))
        level -= power * np.log(np.hypot(np.sqrt(np.mean(settings.y**2)), floor))
        tilts = 2 * tilts * (tilted > 0.75)[:, None]

        x_scales = [
            _map(ndtr(each), *warp) for each, warp in zip(x_warps.T, self.x_warps, strict=True)
        ]
        common = _map(length, [0, 0.15, 0.85, 1], np.log([0.02, 0.25, 1.5, 4]))
        return Processes(
            settings.x,
            settings.y,
            settings.w,
            self.origin,
            x_scales=np.exp(x_scales).T.copy(),
            y_scales=np.exp(_map(y_warp, *self.y_warp)),
            lengths=np.exp(common[:, None] + (0.2 if d == 1 else 0.7) * own_lengths),
            orders=np.digitize(order, [0.4, 0.8]),
            sizes=np.column_stack(sizes),
            sigmoids=np.column_stack([-centre, steepness[:, None] * along]),
            hinged=hinged.astype(np.int64),
            noise=np.column_stack([level, floor, power, tilts]).reshape(count, -1),
            nuggets=np.exp(_map(nugget, [0.8, 0.81, 0.95, 1], np.log([1e-9, 0.05, 100, 1e8]))),
        )


def _map(quantiles: Floats, knots: Sequence[float], values: Sequence[float] | Floats) -> Floats:
    return np.interp(quantiles, knots, values)


def looks_geometric(values: Floats) -> bool:
    """Whether the values span a tenfold range, and are more evenly spread on a log axis."""
    distinct = np.unique(values[values > 1e-12 * abs(values).max()])
    if len(distinct) < 3 or values.min() < -distinct[0] or distinct[-1] < 10 * distinct[0]:
        return False
    even = np.linspace(0, 1, len(distinct))
    plain, logged = (
        abs((v - v[0]) / np.ptp(v) - even).mean() for v in (distinct, np.log(distinct))
    )
    return bool(logged < plain)


def _log_chance(x: Floats) -> float:
    """Whoever spaced an input by ratios expects a log axis. Through zero, one is unlikely."""
    return 0.75 if looks_geometric(x) else 0.25 if x.min() > 0 else 0.03


def _warp_prior(values: Floats, log_chance: float) -> tuple[list[float], Floats]:
    """Quantiles and values of log s: a straight axis, those in between, and a logarithmic one."""
    sizes = abs(values)
    most = sizes.max()
    least = sizes[sizes > 1e-12 * most].min()
    # A zero or a change of sign must lie in the straight part of asinh, near the other values.
    smallest = least / (1000 if values.min() >= least or values.max() <= -least else 10)
    straight = 1 - min(1.3 * log_chance, (1 + log_chance) / 2)
    knots = [straight, straight + 1e-6, 1 - log_chance, 1 - 0.7 * log_chance, 1]
    scales = [STRAIGHT * most, most, least, least / 10 if smallest < least / 100 else least / 2]
    return knots, np.log([*scales, smallest])
