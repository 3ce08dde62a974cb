"""An inverse calibration: the value that gives a reading, from the curve of reading against value.

The noise is in the reading, and a curve is often simple where its inverse is not, as a sigmoid is.
So the curve is fitted forwards and then inverted by Bayes's rule. Before a reading is seen, the
value is as likely to lie in any one gap between set points as in any other.
"""

from dataclasses import dataclass

import numpy as np

from wmelm_core.learners.changepoints.layer import ORDER, PiecewisePolynomial
from wmelm_core.learners.gaussian_process.bayesian.layer import BayesianProcess
from wmelm_core.learners.gaussian_process.bayesian.prior import looks_geometric
from wmelm_core.learners.gaussian_process.bayesian.processes import OVERHANG
from wmelm_core.stored import Floats, Stored, expect

MONOTONE = 0.25  # how far a monotone curve strays from an interpolant, as a share of its rise
POINTS = 500  # at which the curve is tabulated
BEYOND = np.array([0.5, 1, 1.5, 2, 3, 5])  # further readings past each end, in standard deviations


@dataclass(frozen=True, eq=False)
class InverseVariance(Stored, kind="inverse_variance"):
    """`table`, (2, m), has the value's variance from the curve and from the noise at `readings`."""

    readings: Floats
    table: Floats

    def variances(self, x: Floats) -> Floats:
        return np.array([np.interp(x[:, 0], self.readings, row) for row in self.table])

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.readings, (None,))
        expect(self.table, (2, len(self.readings)))


Posterior = BayesianProcess | InverseVariance


def inverted(
    curve: BayesianProcess, offset: float, low: float, span: float
) -> tuple[PiecewisePolynomial, InverseVariance]:
    """For a reading of `offset` + curve(v), the posterior mean and variance of `low` + `span`·v."""
    from scipy.interpolate import PchipInterpolator

    levels = np.sort(curve.processes.x[:, 0])
    gaps = len(levels) - 1
    reach = min(0.8 * OVERHANG * gaps, 0.5)
    values = np.sort(
        _between(levels, curve.processes.origin[0], np.linspace(-reach, gaps + reach, POINTS))
    )
    means, parts = _monotone(curve, values)
    means += offset
    deviations = np.sqrt(parts.sum(axis=0)) + 1e-12

    first, last = means.argmin(), means.argmax()
    ends = np.r_[means[first] - BEYOND * deviations[first], means[last] + BEYOND * deviations[last]]
    readings = np.sort(np.r_[means, ends])
    readings = readings[np.diff(readings, prepend=-np.inf) > 1e-10]
    # The table cannot show a posterior that is narrower than its steps, so that is widened to them.
    steps = np.abs(np.gradient(means))
    widths = np.maximum(deviations, 0.6 * steps)
    logs = -(((readings[:, None] - means) / widths) ** 2) / 2 - np.log(widths)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    value, narrow = chances @ values, chances @ (deviations < widths)
    variance = (chances * (values - value[:, None]) ** 2) @ (deviations / widths) ** 2
    order = np.argsort(means)
    value += narrow * (np.interp(readings, means[order], values[order]) - value)

    coefs = np.zeros((len(readings), ORDER))
    spline = PchipInterpolator(readings, low + span * value)
    coefs[:, 0], coefs[:, 1] = spline(readings), spline(readings, 1)
    coefs[1:-1, 2] = np.diff(np.diff(coefs[:, 0]) / np.diff(readings)) / (
        readings[2:] - readings[:-2]
    )
    table = span**2 * variance * ((parts / parts.sum(axis=0)) @ chances.T)
    layer = PiecewisePolynomial(readings, coefs, np.zeros(len(readings), np.int64), 1e-8)
    return layer, InverseVariance(readings, table + 1e-18)


def _monotone(curve: BayesianProcess, values: Floats) -> tuple[Floats, Floats]:
    """The curve's means and variances, given that it is monotone if the set points' means are.

    The process does not know this, so on a nearly flat stretch it wavers by more than the rise.
    """
    from scipy.interpolate import PchipInterpolator

    means, parts = curve.hidden(values[:, None])[:, 0], curve.variances(values[:, None])
    order = np.argsort(curve.processes.x[:, 0])
    levels, readings = curve.processes.x[order, 0], curve.processes.y[order]
    rises = np.diff(readings) * np.sign(readings[-1] - readings[0])
    if (rises <= 0).any():
        return means, parts
    bound = (MONOTONE * rises[(np.searchsorted(levels, values) - 1).clip(0, len(rises) - 1)]) ** 2
    kept = bound / (bound + parts[0])
    u, at = (curve.processes.warped(v[:, None]).mean(axis=0)[:, 0] for v in (levels, values))
    plain = PchipInterpolator(u, readings)(at)
    # Without replicates the noise is a guess, and readings that are in order bound it too.
    noise = np.minimum(parts[1], bound) if curve.processes.w.max() < 1.5 else parts[1]
    return plain + kept * (means - plain), np.array([kept * parts[0], noise])


def _between(levels: Floats, origin: float, places: Floats) -> Floats:
    """A smooth curve through the levels, at fractional positions among them."""
    from scipy.interpolate import PchipInterpolator

    sizes = np.abs(levels - origin)
    least = sizes[sizes > 0].min() if looks_geometric(levels - origin) else 100 * sizes.max()
    warped = PchipInterpolator(np.arange(len(levels)), np.arcsinh((levels - origin) / least))
    inner = places.clip(0, len(levels) - 1)
    chord = np.where(
        places < 0, warped(1) - warped(0), warped(len(levels) - 1) - warped(len(levels) - 2)
    )
    return origin + least * np.sinh(warped(inner) + chord * (places - inner))
